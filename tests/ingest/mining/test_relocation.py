import os
import shutil

import pytest

from eventlog.times import FOREVER
from mnemolog import Memory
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


def test_a_repository_is_known_after_most_of_its_files_have_changed(memory, repo):
    memory.mine(repo.path)
    moved(repo, "oven")
    repo.commit("2024-01-10", {"a.md": "port 2", "docs/b.md": "port 3", "docs/c.md": "port 4"})
    memory.refresh(repo.path)
    assert found(memory) == in_wing("kiln", 2, 3, 4)


def test_a_package_is_not_taken_for_its_deleted_sibling(memory, repo):
    alike = {f"{name}/LICENSE": "free" for name in ("cone", "glaze")}
    repo.commit("2024-01-10", alike | {"cone/x.md": "port cone", "glaze/x.md": "port glaze"})
    memory.mine(repo.path / "cone")
    shutil.rmtree(repo.path / "cone")
    assert memory.refresh(repo.path / "glaze").operation is None


def twin_from_a_template(repo, tmp_path):
    twin = Repository(tmp_path / "oven")
    twin.commit("2023-01-11", FILES)
    return twin.path


def files_in_a_larger_folder(repo, tmp_path):
    shutil.copytree(repo.path, tmp_path / "oven")
    for number in range(10):
        write(tmp_path / "oven" / f"private{number}.md", "not to be mined")
    return tmp_path / "oven"


@pytest.mark.parametrize("make", [twin_from_a_template, files_in_a_larger_folder])
def test_a_folder_that_only_looks_like_it_is_not_followed(memory, repo, tmp_path, make):
    other = make(repo, tmp_path)
    memory.mine(repo.path)
    shutil.rmtree(repo.path)
    assert memory.refresh(other).operation is None
    memory.mine(other)
    assert found(memory, wing="oven") == in_wing("oven", "1", "b", "c")


def test_nor_is_a_later_clone_or_a_copy_beside_it(memory, repo, tmp_path):
    memory.mine(repo.path)
    shutil.copytree(repo.path, tmp_path / "copy")
    assert memory.refresh(tmp_path / "copy").operation is None
    repo.git("clone", "-q", ".", "../clone")
    shutil.rmtree(repo.path)
    assert memory.refresh(tmp_path / "clone").operation is None


def test_nor_what_another_machine_mined(memory, repo, tmp_path):
    memory.mine(repo.path)
    shutil.copytree(memory.path, tmp_path / "elsewhere")
    with Memory(tmp_path / "elsewhere") as other:
        assert other.refresh(moved(repo, "oven")).operation is None
    assert memory.refresh(repo.path).operation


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


@pytest.mark.parametrize("name", ["kiln", "oven"])
def test_either_folder_names_all_of_it_for_erasure(memory, repo, tmp_path, name):
    repo.commit("2023-02-10", {"docs/c.md": None}, "port goes")
    memory.mine(repo.path, git_history=True)
    memory.refresh(moved(repo, "oven"))
    memory.erase(source=str(tmp_path / name))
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
