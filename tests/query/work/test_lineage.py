import pytest

from tests.support.coding import Coding
from tests.support.repositories import Repository
from tests.support.transcripts import iso

CODE = "".join(f"step_{number} = 'fire slowly'\n" for number in range(20))


@pytest.fixture
def repo(tmp_path):
    made = Repository(tmp_path / "kiln")
    made.commit("2024-01-01", {"src/flue.py": CODE, "src/door.py": "iron"}, "begin")
    return made


def rename(repo, date, old, new, more=""):
    text = (repo.path / old).read_text() + more
    repo.commit(date, {old: None, new: text}, f"to {new}")


def told(blame):
    return [(change.message or change.request.text, change.path) for change in blame.changes]


def test_a_file_is_followed_to_its_earlier_names(memory, mnemolog, repo, tmp_path):
    session = Coding("early", cwd=str(repo.path)).ask("Line it with clay.").edit("src/flue.py")
    rename(repo, iso(9000), "src/flue.py", "src/vent.py", "one more line\n")
    rename(repo, iso(9001), "src/vent.py", "lib/stack.py")
    memory.mine(session.write(tmp_path))
    memory.mine(repo.path, git_history=True)
    blame = memory.blame("stack.py")
    assert told(blame) == [
        ("to lib/stack.py", "lib/stack.py"),
        ("to src/vent.py", "src/vent.py"),
        ("Line it with clay.", "src/flue.py"),
        ("begin", "src/flue.py"),
    ]
    [file] = blame.files
    assert (file.earlier_paths, file.edits, file.commits) == (["src/vent.py", "src/flue.py"], 1, 3)
    printed = mnemolog("blame", "stack.py").stdout
    assert "earlier src/vent.py, src/flue.py\n" in printed and "  src/flue.py in kiln" in printed
    assert memory.blame("flue.py").notices == ["src/flue.py was renamed to src/vent.py"]
    assert memory.blame("flue.py", as_of="2024").notices == []


@pytest.mark.parametrize("folders", [["lib"], ["app", "lib"], ["lib", "src"]])
@pytest.mark.parametrize("typed", ["flue.py", "{}/flue.py"])
def test_one_that_was_moved_is_one_file(memory, repo, folders, typed):
    for month, (old, new) in enumerate(zip(["src", *folders], folders, strict=False), 2):
        rename(repo, f"2024-0{month}-01", f"{old}/flue.py", f"{new}/flue.py")
    memory.mine(repo.path, git_history=True)
    blame = memory.blame(typed.format(folders[-1]))
    assert [file.path for file in blame.files] == [f"{folders[-1]}/flue.py"]
    assert (len(blame.changes), blame.notices) == (1 + len(folders), [])


@pytest.mark.parametrize("is_rebased", [False, True])
def test_a_new_file_at_the_old_path_is_another(memory, repo, tmp_path, is_rebased):
    rename(repo, "2024-02-01", "src/flue.py", "lib/flue.py")
    repo.commit("2024-03-01", {"src/flue.py": "a stub"}, "anew")
    if is_rebased:
        repo.git("rebase", "--force-rebase", "HEAD~2", date="2024-04-01")
    memory.mine(Coding("late", cwd=str(repo.path)).edit("src/flue.py").write(tmp_path))
    memory.mine(repo.path, git_history=True)
    blame = memory.blame("lib/flue.py")
    assert told(blame) == [("to lib/flue.py", "lib/flue.py"), ("begin", "src/flue.py")]
    assert blame.notices == ["other files of that name were changed: src/flue.py in kiln"]


def test_a_rename_on_a_merged_branch_counts(memory, repo):
    repo.git("switch", "-c", "tidy")
    rename(repo, "2024-02-01", "src/flue.py", "src/vent.py")
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "tidy", "-m", "merge", date="2024-03-01")
    memory.mine(repo.path, git_history=True)
    assert told(memory.blame("vent.py"))[-1] == ("begin", "src/flue.py")


def test_an_ignored_name_is_not_kept_as_an_earlier_one(memory, repo):
    rename(repo, "2024-02-01", "src/flue.py", "src/vent.py")
    repo.commit("2024-03-01", {".mnemologignore": "flue.py\n"})
    memory.mine(repo.path, git_history=True)
    assert memory.blame("vent.py").files[0].earlier_paths == []
    assert memory.sql("SELECT count(*) FROM events WHERE extra LIKE '%flue%'").rows == [[0]]


def test_a_partial_clone_keeps_its_commits_though_git_cannot_compare(memory, repo, tmp_path):
    rename(repo, "2024-02-01", "src/flue.py", "src/vent.py", "one more line\n")
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--filter=blob:none", repo.path.as_uri(), str(tmp_path / "oven"))
    assert memory.mine(tmp_path / "oven", git_history=True).commits == 2
    assert told(memory.blame("vent.py")) == [("to src/vent.py", "src/vent.py")]


def test_a_rename_on_a_branch_that_was_only_visited_hides_no_file(memory, repo):
    repo.commit("2024-01-02", {"src/Öfen.py": "two kilns"}, "add")
    repo.git("switch", "-c", "tidy")
    rename(repo, "2024-02-01", "src/Öfen.py", "lib/Öfen.py")
    memory.mine(repo.path, git_history=True)
    repo.git("switch", "main")
    memory.mine(repo.path, git_history=True)
    blame = memory.blame("Öfen.py")
    assert [file.path for file in blame.files] == ["lib/Öfen.py", "src/Öfen.py"]
    assert told(blame).count(("add", "src/Öfen.py")) == 1
    assert "renamed" not in str(memory.blame("src/Öfen.py").notices)
