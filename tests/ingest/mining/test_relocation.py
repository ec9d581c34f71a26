import os
import shutil

import pytest

from eventlog import times
from eventlog.times import FOREVER
from mnemolog import NotFoundError
from tests.support.coding import Coding
from tests.support.repositories import Repository
from tests.support.transcripts import iso, write

FILES = {"a.md": "port 1", "docs/b.md": "port b", "docs/c.md": "port c", ".nvmrc": "18"}


@pytest.fixture
def repo(tmp_path):
    made = Repository(tmp_path / "kiln")
    made.commit("2023-01-10", FILES, "start")
    return made


def moved(repo, name):
    target = repo.path.parent / name
    target.parent.mkdir(exist_ok=True)
    repo.path = repo.path.rename(target)
    return repo.path


def found(memory, **options):
    hits = memory.search("port", limit=100, **options).results
    return sorted((hit.wing, hit.text) for hit in hits)


def in_wing(wing, *texts):
    return [(wing, f"port {text}") for text in texts]


@pytest.mark.parametrize("name", ["oven", "archive/kiln", "archive/oven"])
@pytest.mark.parametrize("by_hand", [True, False])
@pytest.mark.parametrize("leaves_link", [True, False])
def test_a_project_goes_on_in_its_new_folder(memory, repo, name, by_hand, leaves_link):
    memory.mine(old := repo.path, git_history=True)
    moved(repo, name)
    if leaves_link:
        old.symlink_to(repo.path)
    repo.commit("2024-01-10", {"a.md": "port 2", "new.md": "port new"})
    report = memory.mine(repo.path, git_history=True) if by_hand else memory.refresh(repo.path)
    assert report.commits == 1 and f"that was at {old}" in report.notices[0]
    assert found(memory) == in_wing("kiln", "2", "b", "c", "new")
    assert found(memory, as_of="2023-06") == in_wing("kiln", "1", "b", "c")

    repo.commit("2024-02-10", {".nvmrc": "20", "docs/b.md": None})
    assert not memory.refresh(repo.path).notices
    assert found(memory) == in_wing("kiln", "2", "c", "new")
    assert [fact.object for fact in memory.kg_query("node").facts if fact.subject == "node"] == [
        "20"
    ]


def test_the_new_folder_has_the_wing_before_any_file_changes(memory, repo):
    memory.mine(repo.path)
    memory.add("Always fire at dawn.", wing="kiln")
    assert memory.refresh(moved(repo, "oven")).added == 0
    assert memory.wing_of(repo.path) == "kiln"
    assert memory.refresh(repo.path).operation is None


@pytest.mark.parametrize("name", ["{}.md", "2024-03-1{}.md"])
def test_so_does_a_folder_of_notes(memory, tmp_path, name):
    for number in range(3):
        write(tmp_path / "notes" / name.format(number), f"port {number}")
    memory.mine(tmp_path / "notes")
    diary = (tmp_path / "notes").rename(tmp_path / "diary")
    memory.mine(write(diary / name.format(0), "port 9").parent)
    assert found(memory) == in_wing("notes", 1, 2, 9)


def test_only_the_folder_that_was_mined_is_followed(memory, repo):
    memory.mine(repo.path / "docs", wing="kiln")
    moved(repo, "oven")
    repo.commit("2024-01-10", {"a.md": "port 2", "docs/d.md": "port d"})
    memory.refresh(repo.path)
    assert found(memory) == in_wing("kiln", "b", "c", "d")


def test_a_new_project_in_the_old_folder_is_another(memory, repo, tmp_path):
    memory.mine(repo.path)
    memory.mine(moved(repo, "oven"))
    fresh = write(tmp_path / "kiln" / "a.md", "port fresh").parent
    assert memory.refresh(fresh).operation is None
    assert memory.prune().retired == 0
    for folder in (fresh, repo.path, fresh):
        memory.mine(folder)
        assert found(memory) == in_wing("kiln", "1", "b", "c", "fresh")
    memory.erase(source=str(fresh))
    assert found(memory) == in_wing("kiln", "1", "b", "c")


def test_a_project_may_move_again_and_back(memory, repo):
    memory.mine(repo.path)
    for number, name in enumerate(["oven", "forge", "kiln", "oven"], 2):
        moved(repo, name)
        repo.commit(f"2024-0{number}-10", {"a.md": f"port {number}"})
        memory.refresh(repo.path)
        assert found(memory) == in_wing("kiln", number, "b", "c")


def test_one_untouched_file_is_enough(memory, repo):
    for number in range(9):
        write(repo.path / f"{number}.png", b"\0")
    memory.mine(repo.path)
    moved(repo, "oven")
    repo.commit("2024-01-10", {"a.md": "port 2", "docs/b.md": "port 3", "docs/c.md": "port 4"})
    memory.refresh(repo.path)
    assert found(memory) == in_wing("kiln", 2, 3, 4)


@pytest.mark.parametrize("way", ["clone", "worktree", "copy", "files"])
def test_a_folder_that_only_looks_like_it_is_not_followed(memory, repo, tmp_path, way):
    other = tmp_path / "oven"
    if way == "copy":
        shutil.copytree(repo.path, other)
    elif way != "files":
        repo.git(*(("clone", "-q", ".") if way == "clone" else ("worktree", "add")), "../oven")
    memory.mine(repo.path)
    for path in repo.path.iterdir() if way == "files" else ():
        other.mkdir(exist_ok=True)
        path.rename(other / path.name)
    shutil.rmtree(repo.path)
    assert memory.refresh(other).operation is None


@pytest.mark.parametrize("is_refreshed", [True, False])
def test_nor_is_one_that_was_put_aside_for_a_new_clone(memory, repo, is_refreshed):
    memory.mine(old := repo.path)
    moved(repo, "kiln.old")
    repo.git("clone", "-q", ".", "../kiln")
    if is_refreshed:
        memory.refresh(old)
    assert memory.refresh(repo.path).operation is None
    memory.refresh(write(old / "a.md", "port 2").parent)
    assert found(memory) == in_wing("kiln", "2", "b", "c")


def test_one_that_takes_another_projects_place_is_that_project(memory, repo, tmp_path):
    memory.mine(repo.path, write(tmp_path / "oven" / "old.md", "port old").parent)
    shutil.rmtree(tmp_path / "oven")
    assert "`mine` it" in memory.refresh(moved(repo, "oven")).notices[0]
    memory.mine(repo.path)
    memory.refresh(write(repo.path / "a.md", "port 2").parent)
    assert found(memory, wing="oven") == in_wing("oven", "2", "b", "c")


def test_nor_is_one_that_was_given_its_inode(memory, repo):
    memory.mine(repo.path)
    for name, text in FILES.items():
        (repo.path / name).unlink()
        write(repo.path / name, text)
    assert memory.refresh(moved(repo, "oven")).operation is None


@pytest.mark.parametrize("way", ["moved back", "cloned back"])
def test_a_folder_that_it_has_left_again_is_not_its_own(memory, repo, tmp_path, way):
    memory.mine(repo.path)
    memory.refresh(moved(repo, "oven"))
    if way == "cloned back":
        repo.git("clone", "-q", ".", "../kiln")
        shutil.rmtree(repo.path)
    else:
        moved(repo, "kiln")
    memory.mine(tmp_path / "kiln")
    private = write(tmp_path / "oven" / "a.md", "port private").parent
    assert memory.refresh(private).operation is None
    memory.mine(private, wing="oven")
    assert found(memory) == in_wing("kiln", "1", "b", "c") + in_wing("oven", "private")


def test_a_move_on_another_machine_leaves_this_ones_folders_alone(memory, repo, tmp_path):
    memory.mine(repo.path)
    shutil.copytree(repo.path, tmp_path / "this machine's")
    memory.refresh(moved(repo, "oven"))
    moved(repo, "out of reach")
    (tmp_path / "this machine's").rename(tmp_path / "kiln")
    assert memory.refresh(write(tmp_path / "oven" / "a.md", "port private").parent).added == 0
    memory.refresh(write(tmp_path / "kiln" / "a.md", "port 2").parent)
    assert found(memory) == in_wing("kiln", "2", "b", "c")


def test_a_clone_in_the_new_folder_is_its_home_as_on_a_new_machine(memory, repo, tmp_path):
    memory.mine(repo.path)
    memory.refresh(moved(repo, "oven"))
    repo.git("clone", "-q", ".", "../clone")
    shutil.rmtree(repo.path)
    (tmp_path / "clone").rename(repo.path)
    memory.rebuild()
    memory.refresh(write(repo.path / "a.md", "port 2").parent)
    assert memory.refresh(write(tmp_path / "kiln" / "a.md", "port private").parent).added == 0
    assert found(memory) == in_wing("kiln", "2", "b", "c")


def test_erasure_goes_by_the_new_folder_after_that_is_deleted(memory, repo, tmp_path):
    memory.mine(repo.path)
    memory.mine(moved(repo, "oven"))
    memory.mine(fresh := write(tmp_path / "kiln/a.md", "port fresh").parent)
    shutil.rmtree(repo.path)
    memory.erase(source=str(fresh))
    assert found(memory) == in_wing("kiln", "1", "b", "c")
    memory.erase(source=str(repo.path))
    assert not found(memory)


def test_the_mark_is_erased_with_the_wing_of_the_files(memory, repo):
    memory.mine(repo.path)
    memory.mine(moved(repo, "oven"))
    memory.rename_wing("kiln", "shed")
    memory.add("port note", wing="kiln")
    assert "folder" not in {match.kind for match in memory.erase(wing="kiln").matches}
    assert "folder" in {match.kind for match in memory.erase(wing="shed").matches}


def test_a_confined_caller_does_not_see_where_it_went(memory, repo):
    memory.mine(repo.path)
    memory.mine(moved(repo, "oven"))
    query = "SELECT DISTINCT root FROM events WHERE root LIKE '%oven'"
    assert memory.sql(query).rows and not memory.restricted(wing="kiln").sql(query).rows


def test_it_is_not_refreshed_as_widely_as_a_namesake_was_mined(memory, repo, tmp_path):
    memory.mine(repo.path)
    shutil.rmtree(repo.path)
    write(tmp_path / "home/kiln/tax.md", "port private")
    memory.mine(write(tmp_path / "home/kiln/one.md", "port one"))
    papers = (tmp_path / "home/kiln").rename(tmp_path / "papers")
    memory.refresh(write(papers / "two.md", "port private too").parent)
    memory.refresh(write(papers / "one.md", "port changed").parent)
    assert found(memory) == in_wing("kiln", "1", "b", "c", "changed")


def test_a_project_behind_a_link_keeps_its_name_from_a_namesake(memory, repo, tmp_path):
    memory.mine(old := repo.path)
    old.symlink_to(moved(repo, "disk/kiln"))
    memory.mine(write(tmp_path / "client/kiln/a.md", "port other").parent, wing="kiln")
    assert found(memory) == in_wing("kiln", "1", "b", "c", "other")


def test_a_later_pause_of_the_old_folder_is_not_its_own(memory, repo):
    memory.mine(old := repo.path)
    memory.refresh(moved(repo, "oven"))
    write(repo.path / "a.md", "port 2")
    began = times.now()
    memory.refresh(repo.path, pauses=lambda at: [(began, FOREVER)] * at.startswith(str(old)))
    assert found(memory) == in_wing("kiln", "2", "b", "c")


def test_blame_and_move_go_by_the_new_folder(memory, repo, tmp_path):
    memory.mine(repo.path, git_history=True)
    memory.refresh(moved(repo, "oven"))
    assert [c.message for c in memory.blame(str(repo.path / "docs/b.md")).changes] == ["start"]
    memory.mine(fresh := write(tmp_path / "kiln" / "a.md", "port fresh").parent)
    memory.move(source=str(fresh / "a.md"), wing="shed")
    assert found(memory, wing="shed") == in_wing("shed", "fresh")


def test_it_is_followed_again_after_the_mark_was_erased(memory, repo):
    memory.mine(repo.path)
    memory.refresh(moved(repo, "oven"))
    assert [match.kind for match in memory.erase(text="oven").matches] == ["folder"]
    memory.mine(moved(repo, "kiln"))
    memory.refresh(write(moved(repo, "forge") / "a.md", "port 2").parent)
    assert found(memory) == in_wing("kiln", "2", "b", "c")


@pytest.mark.parametrize(
    ("end", "expected"), [(FOREVER, ["1", "b", "c"]), (2**51, ["2", "b", "c"])]
)
def test_it_takes_its_pauses_along(memory, repo, end, expected):
    memory.mine(old := repo.path, git_history=True)
    repo.commit("2024-01-10", {"a.md": "port 2"}, "port paused")

    def pauses(folder):
        return [(0, end)] if folder.startswith(str(old)) else []

    memory.refresh(moved(repo, "oven"), pauses=pauses)
    assert found(memory) == in_wing("kiln", *expected)


def test_the_first_session_after_a_rename_is_saved_with_the_earlier_ones(memory, repo, host):
    memory.mine(repo.path)
    folder = str(moved(repo, "oven"))
    host("session-start", cwd=folder)
    host.settle()
    session = Coding("s", cwd=folder).ask("Make it port 2 in a.md.").edit(f"{folder}/a.md")
    repo.commit(iso(60).replace(".000", ""), {"a.md": "port 2"})
    host("stop", session.reply("Done.").write(repo.path.parent), session_id="s", cwd=folder)
    host.settle()
    assert {wing for wing, _ in found(memory)} == {"kiln"}
    assert found(memory, kind="file") == in_wing("kiln", "2", "b", "c")
    assert not memory.search("make it port").results[0].changed_files
    assert not host.failures()


def test_undoing_the_mine_ends_the_refreshing_there_too(memory, repo):
    first = memory.mine(repo.path).operation
    memory.refresh(moved(repo, "oven"))
    memory.undo(first)
    write(repo.path / "new.md", "port new")
    assert memory.refresh(repo.path).operation is None
    assert not found(memory)


def test_the_new_folder_names_all_of_it_for_erasure(memory, repo):
    repo.commit("2023-02-10", {"docs/c.md": None}, "port goes")
    memory.mine(old := repo.path, git_history=True)
    memory.refresh(moved(repo, "oven"))
    for path in (old, old / "a.md"):
        with pytest.raises(NotFoundError, match=f"is now at {repo.path}"):
            memory.erase(source=str(path))
    memory.erase(source=str(repo.path))
    assert not found(memory) and not found(memory, as_of="2023-01-20")
    files = (path for path in memory.path.rglob("*") if path.is_file())
    assert not [path for path in files if os.fsencode(repo.path) in path.read_bytes()]


def test_what_was_forgotten_stays_forgotten(memory, repo):
    memory.mine(repo.path)
    memory.forget(memory.search("port 1").results[0].id)
    memory.mine(moved(repo, "oven"))
    assert found(memory) == in_wing("kiln", "b", "c")


def test_a_dry_run_only_says_so(memory, repo):
    memory.mine(repo.path)
    report = memory.mine(moved(repo, "oven"), dry_run=True)
    assert report.notices and (report.added, report.operation) == (0, None)


def test_erasure_spares_an_earlier_namesake(memory, tmp_path):
    for owner, year in (("acme", 2022), ("globex", 2023)):
        shutil.rmtree(tmp_path / "acme", ignore_errors=True)
        (tmp_path / owner).mkdir()
        repo = Repository(tmp_path / owner / "api")
        repo.commit(f"{year}-01-10", {f"{owner}.md": f"port {owner}"}, f"port by {owner}")
        memory.mine(repo.path, git_history=True)
    memory.refresh(moved(repo, "shipping"))
    assert memory.erase(source=str(tmp_path / "globex")).matches
    assert found(memory, as_of="2023-06") == in_wing("api", "acme", "by acme")
    memory.erase(source=str(tmp_path / "acme"))
    assert not found(memory, as_of="2023-06")


def test_it_stays_in_the_very_folder_when_its_files_move_and_a_clone_has_them(memory, repo):
    memory.mine(repo.path)
    memory.refresh(moved(repo, "oven"))
    repo.git("clone", "-q", ".", "../kiln")
    repo.git("mv", "docs", "manual")
    memory.refresh(write(repo.path / "manual/b.md", "port 2").parents[1])
    assert found(memory) == in_wing("kiln", "1", "2", "c")


@pytest.mark.parametrize("has_fingerprints", [True, False])
def test_another_machines_move_stops_no_refresh_here(memory, repo, tmp_path, has_fingerprints):
    (tmp_path / "here").mkdir()
    memory.mine(repo.path)
    repo.git("clone", "-q", ".", "../clone")
    moved(repo, "out of reach")
    here = (tmp_path / "clone").rename(tmp_path / "here/kiln")
    memory.mine(write(here / "a.md", "port 2").parent)
    moved(repo, "kiln")
    memory.mine(repo.path)
    memory.refresh(moved(repo, "oven"))
    moved(repo, "out of reach")
    if has_fingerprints:
        memory.refresh(here)
    (here / "docs").rename(here / "manual")
    memory.refresh(write(here / "a.md", "port 3").parent)
    assert found(memory) == in_wing("kiln", "3", "b", "c")


def test_nor_does_that_machines_new_project_at_this_path_take_its_files(memory, repo, tmp_path):
    memory.mine(old := repo.path)
    shutil.copytree(old, tmp_path / "this machine's")
    memory.refresh(moved(repo, "oven"))
    memory.mine(write(old / "plan.md", "port plan").parent)
    moved(repo, "out of reach")
    shutil.rmtree(old)
    (tmp_path / "this machine's").rename(old)
    memory.refresh(write(old / "a.md", "port 2").parent)
    assert found(memory) == in_wing("kiln", "2", "b", "c", "plan")


def test_a_transcript_in_the_folder_is_erased_with_it(memory, repo):
    def mine_chat(folder, day, text):
        chat = f"\n# aider chat started at 2024-03-0{day} 10:00:00\n\n#### port {text}\n"
        memory.mine(write(folder / ".aider.chat.history.md", chat).parent)

    mine_chat(old := repo.path, 1, "chat")
    memory.refresh(moved(repo, "oven"))
    mine_chat(old, 2, "later")
    memory.refresh(moved(repo, "forge"))
    memory.erase(source=str(repo.path))
    assert found(memory) == in_wing("kiln", "later")


def test_an_undo_does_not_move_it_back(memory, repo):
    memory.mine(repo.path)
    memory.undo(memory.mine(write(moved(repo, "oven") / "a.md", "port 2").parent).operation)
    memory.mine(repo.path)
    memory.erase(source=str(repo.path))
    assert not found(memory)


def test_one_file_of_the_same_name_does_not_hold_it_at_the_old_path(memory, repo):
    memory.mine(old := repo.path)
    moved(repo, "oven")
    write(old / "a.md", "port unrelated")
    memory.refresh(write(repo.path / "a.md", "port 2").parent)
    memory.refresh(old)
    assert found(memory) == in_wing("kiln", "2", "b", "c")


def test_a_new_project_at_the_old_path_may_have_a_wing_of_its_own(memory, repo):
    memory.mine(old := repo.path)
    memory.refresh(moved(repo, "oven"))
    assert memory.wing_of(old) == "kiln"
    memory.mine(write(old / "new.md", "port new").parent, wing="fresh")
    assert (memory.wing_of(old), memory.wing_of(repo.path)) == ("fresh", "kiln")


def test_it_is_followed_from_a_renamed_folder_above(memory, repo, tmp_path):
    memory.mine(moved(repo, "work/kiln"))
    jobs = (tmp_path / "work").rename(tmp_path / "jobs")
    write(jobs / "kiln/a.md", "port 2")
    memory.refresh(jobs)
    assert found(memory) == in_wing("kiln", "2", "b", "c")


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_move_in_its_repository_brings_none_of_the_new_paths_past(memory, repo, is_committed):
    repo.commit("2023-02-10", {"web/b.md": "port legacy"}, "port legacy")
    repo.commit("2023-03-10", {"web/b.md": None, "docs/c.md": "port 2"})
    memory.mine(repo.path / "docs", git_history=True, wing="kiln")
    (repo.path / "web").rmdir()
    repo.git("mv", "docs", "web")
    if not is_committed:
        assert memory.refresh(repo.path).notices
    repo.commit("2024-01-10", {"web/c.md": "port 3"})
    for name in ("kiln", "oven"):
        moved(repo, name)
        memory.refresh(repo.path)
        assert found(memory) == in_wing("kiln", "3", "b")
        assert found(memory, as_of="2023-02-20") == in_wing("kiln", "b", "c")
        assert found(memory, as_of="2023-06") == in_wing("kiln", "2", "b")
        memory.rebuild()
        memory.refresh(repo.path)


@pytest.mark.parametrize("place", ["web", "packages/docs"])
def test_nor_does_a_later_commit_to_the_old_path_hide_its_own(memory, repo, place):
    memory.mine(repo.path / "docs", git_history=True, wing="kiln")
    (repo.path / "packages").mkdir()
    repo.git("mv", "docs", place)
    repo.commit("2024-01-10", {f"{place}/c.md": "port 2"})
    repo.commit("2024-02-10", {f"{place}/c.md": "port 3"})
    repo.commit("2024-03-10", {"docs/moved.txt": "gone"})
    assert memory.refresh(repo.path).commits == 2
    assert found(memory, as_of="2024-01-20") == in_wing("kiln", "2", "b")


def test_an_editors_file_at_the_old_path_ends_nothing(memory, repo):
    memory.mine(old := repo.path)
    moved(repo, "oven")
    write(old / ".idea/workspace.xml", "port of an editor")
    write(old / "private.md", "port private")
    assert memory.refresh(old).operation is None
    memory.refresh(write(repo.path / "a.md", "port 2").parent)
    assert found(memory) == in_wing("kiln", "2", "b", "c")


def test_one_mine_of_both_paths_keeps_two_projects(memory, repo):
    memory.mine(old := repo.path)
    moved(repo, "oven")
    memory.mine(write(old / "new.md", "port new").parent, repo.path)
    assert found(memory) == in_wing("kiln", "1", "b", "c", "new")
    memory.erase(source=str(repo.path))
    assert found(memory) == in_wing("kiln", "new")


def test_a_transcript_does_not_go_with_a_project_that_only_passed_through(memory, repo, tmp_path):
    chat = "\n# aider chat started at 2024-03-01 10:00:00\n\n#### port chat\n"
    memory.mine(write(repo.path / ".aider.chat.history.md", chat).parent)
    memory.mine(moved(repo, "aside"))
    memory.mine(passing := write(tmp_path / "kiln/new.md", "port new").parent)
    memory.mine(passing := passing.rename(tmp_path / "trial"))
    memory.mine(moved(repo, "kiln"))
    memory.erase(source=str(passing))
    assert found(memory) == in_wing("kiln", "1", "b", "c", "chat")
    memory.erase(source=str(repo.path))
    assert not found(memory)


def test_its_commits_go_with_the_folder_after_its_files(memory, repo):
    memory.mine(repo.path, git_history=True)
    memory.refresh(moved(repo, "oven"))
    for name in (*FILES, ""):
        memory.erase(source=str(repo.path / name))
    assert memory.sql("SELECT text FROM chunks").rows == []


def test_a_move_and_back_that_git_never_saw_costs_no_history(memory, repo):
    memory.mine(docs := repo.path / "docs")
    memory.refresh(aside := docs.rename(repo.path / "aside"))
    memory.refresh(aside.rename(docs))
    assert memory.mine(docs, git_history=True).commits == 1
