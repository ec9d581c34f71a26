"""The hooks mine a project while another branch is checked out."""

from datetime import UTC, datetime

import pytest

from tests.support.repositories import Repository


@pytest.fixture
def repo(tmp_path):
    made = Repository(tmp_path / "kiln")
    made.commit("2023-01-10", {"a.md": "port 1", "old.md": "port old"})
    made.git("switch", "-c", "release", date="2023-04-01")
    made.commit("2023-04-10", {"a.md": "port 1 mended", "2023-04-10-fix.md": "port fix"})
    made.git("switch", "main", date="2023-04-11")
    made.commit("2023-03-10", {"a.md": "port 2", "old.md": None})
    return made


def texts(memory, as_of=None):
    hits = memory.search("port", kind="file", as_of=as_of).results
    return {hit.text for hit in hits}


def visit(memory, repo, *target):
    repo.git("checkout", *target, date=datetime.now(UTC).isoformat(timespec="seconds"))
    memory.refresh(repo.path)


@pytest.mark.parametrize("git_history", [False, True])
@pytest.mark.parametrize("how", ["branch", "detached", "merged since", "main under another name"])
def test_a_visit_leaves_the_past_as_it_was(memory, repo, git_history, how):
    if how == "merged since":
        repo.git("merge", "-s", "ours", "release", "-m", "merge", date="2023-06-01")
    repo.git("branch", "develop/mend", "release")
    home = "kiln-2" if how == "main under another name" else "main"
    if home != "main":
        repo.git("branch", "-m", home)
        repo.git("symbolic-ref", "refs/remotes/origin/HEAD", f"refs/heads/{home}")
    memory.mine(repo.path, git_history=git_history)
    visit(memory, repo, *["--detach"] * (how == "detached"), "release")
    assert texts(memory) == {"port 1 mended", "port fix", "port old"}
    visit(memory, repo, home)
    assert texts(memory) == texts(memory, "2023-05") == {"port 2"}


def test_its_commits_are_stored_and_a_mine_by_hand_stores_its_past_too(memory, repo):
    memory.mine(repo.path, git_history=True)
    visit(memory, repo, "release")
    assert memory.blame("2023-04-10-fix.md").files[0].commits == 1
    memory.mine(repo.path, git_history=True)
    assert "port fix" in texts(memory, "2023-05")


def test_work_on_a_branch_and_what_the_main_line_gained_keep_their_dates(memory, repo):
    memory.mine(repo.path, git_history=True)
    repo.commit("2023-05-10", {"a.md": "port 3"})
    repo.git("switch", "-c", "wider", date="2023-06-01")
    made = repo.commit("2023-06-10", {"a.md": "port 4"})
    (repo.path / "a.md").write_text("port 5")
    repo.git("stash", date="2023-07-01")
    memory.refresh(repo.path)
    assert [texts(memory, f"2023-0{month}") for month in (4, 5, 6)] == [
        {f"port {number}"} for number in (2, 3, 4)
    ]
    assert [patch.path for patch in memory.show(made).patches] == ["a.md"]


@pytest.mark.parametrize("name", ["main", "no-main-line"])
def test_so_does_what_is_pulled_into_the_main_line_after_a_switch(memory, repo, name):
    repo.git("branch", "-m", name)
    memory.mine(repo.path)
    repo.commit("2023-04-01", {"a.md": "port 3"})
    memory.refresh(repo.path)
    assert texts(memory, "2023-04") == {"port 3"}


def test_a_branch_that_the_main_line_moves_on_to_gets_its_past(memory, repo):
    memory.mine(repo.path, git_history=True)
    repo.git("switch", "-c", "wider")
    repo.commit("2023-05-10", {"a.md": "port 3"})
    repo.git("switch", "main")
    visit(memory, repo, "wider")
    assert texts(memory, "2023-06") == {"port 2"}
    repo.git("branch", "-f", "main")
    visit(memory, repo, "main")
    assert texts(memory, "2023-06") == {"port 3"}


def test_a_reset_to_another_branch_is_a_visit_too(memory, repo):
    memory.mine(repo.path, git_history=True)
    repo.git("switch", "-c", "scratch", date="2023-03-20")
    repo.git("reset", "--hard", "release", date="2024-01-01")
    memory.refresh(repo.path)
    assert texts(memory, "2023-05") == {"port 2"}


@pytest.mark.parametrize("target", ["HEAD~1", "@~", None])
def test_taking_back_a_commit_is_no_visit(memory, repo, target):
    memory.mine(repo.path, git_history=True)
    repo.git("switch", "-c", "scratch", date="2023-03-20")
    kept = repo.commit("2023-05-10", {"a.md": "port kept"})
    repo.commit("2023-06-10", {"a.md": "port oops"})
    repo.git("reset", "--hard", target or kept, date="2024-01-01")
    memory.refresh(repo.path)
    assert texts(memory, "2023-05") == {"port kept"}
