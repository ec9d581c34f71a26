import os
from datetime import UTC, datetime

import pytest

from cli.hooks.capture import switch_capture
from eventlog.times import FOREVER
from ingest.erasure.late_text import ERASE_AGAIN
from mnemolog.settings import update_settings
from tests.support.repositories import Repository
from tests.support.transcripts import claude_session, jsonl, write


@pytest.fixture
def repo(tmp_path):
    made = Repository(tmp_path / "kiln")
    made.commit("2023-01-10", {"a.md": "port 1", "docs/b.md": "port b"}, "port start")
    return made


def texts(memory, **options):
    return {hit.text for hit in memory.search("port", limit=100, **options).results}


@pytest.mark.parametrize(
    ("mined", "git_history", "expected"),
    [
        (".", True, {"port 2", "port c", "port new", "port start", "port moves"}),
        (".", False, {"port 2", "port c", "port new"}),
        ("docs", False, {"port c"}),
        ("a.md", False, {"port 2"}),
    ],
)
def test_only_what_was_mined_is_refreshed(memory, repo, mined, git_history, expected):
    memory.mine(repo.path / mined, wing="oven", room="firing", git_history=git_history)
    changes = {"a.md": "port 2", "docs/b.md": None, "docs/c.md": "port c", "new.md": "port new"}
    repo.commit("2024-01-10", changes, "port moves")
    write(repo.path / "docs/chat.jsonl", jsonl(claude_session(["port talk"])))
    memory.refresh(repo.path)
    assert texts(memory) == texts(memory, wing="oven", room="firing") == expected
    assert memory.refresh(repo.path / "docs").operation is None


def test_an_undone_or_erased_mine_is_not_refreshed(memory, repo):
    plain = memory.mine(repo.path).operation
    history = memory.mine(repo.path, git_history=True).operation
    repo.commit("2024-01-10", {"a.md": "port 2"}, "port moves")
    assert memory.refresh(repo.path).commits == 1
    memory.undo(history)
    assert memory.refresh(repo.path).commits == 0
    memory.undo(plain)
    assert memory.refresh(repo.path).operation is None
    memory.mine(repo.path, git_history=True)
    memory.erase(source=str(repo.path))
    repo.commit("2024-02-10", {"new.md": "port new"}, "port again")
    memory.refresh(repo.path)
    assert not texts(memory)


def test_a_file_that_was_moved_stays_and_new_ones_join_the_rest(memory, repo):
    write(repo.path / "c.md", "port c")
    memory.mine(repo.path, wing="oven")
    memory.move(source="a.md", wing="shed")
    repo.commit("2024-01-10", {"a.md": "port 2", "new.md": "port new"})
    memory.refresh(repo.path)
    assert texts(memory, wing="shed") == {"port 2"}
    assert texts(memory, wing="oven") == {"port b", "port c", "port new"}


def test_what_capture_is_or_was_off_for_stays_out_until_it_is_mined_by_hand(memory, repo):
    memory.mine(repo.path, git_history=True)
    repo.commit("2024-01-10", {"a.md": "port 2"}, "port paused")
    repo.commit("2025-01-10", {"docs/b.md": None, "docs/c.md": "port c"}, "port excluded")
    repo.commit("2025-02-10", {"a.md": "port 3"}, "port captured")
    year = tuple(int(datetime(y, 1, 1, tzinfo=UTC).timestamp()) * 10**6 for y in (2024, 2025))
    memory.refresh(repo.path, pauses=lambda f: [year, *[(0, FOREVER)] * f.endswith("docs")])
    assert texts(memory) == {"port 3", "port b", "port start", "port captured"}
    assert "port 2" not in texts(memory, as_of="2024")
    assert memory.mine(repo.path, git_history=True).commits == 2
    assert "port 2" in texts(memory, as_of="2024")


def test_a_merge_under_way_is_waited_for(memory, repo):
    memory.mine(repo.path)
    repo.git("bisect", "start")
    write(repo.path / "a.md", "port 2")
    assert "waits" in memory.refresh(repo.path).notices[0]
    repo.git("bisect", "reset")
    assert memory.refresh(repo.path).added == 1


def test_the_hooks_keep_a_project_current_within_the_settings(memory, repo, host):
    def start():
        host("session-start", cwd=str(repo.path))
        was_started = not host.is_idle()
        host.settle()
        return was_started

    memory.mine(repo.path, git_history=True)
    repo.commit("2024-01-10", {"a.md": "port 2"}, "port moves")
    switch_capture(memory, "off", str(repo.path))
    assert not start()
    switch_capture(memory, "on", str(repo.path))
    update_settings(memory.path, {"hooks.refresh_projects": False})
    assert not start()
    update_settings(memory.path, {"hooks.refresh_projects": None})
    start()
    assert texts(memory) == {"port 2", "port b", "port start", "port moves"}
    assert not start()
    write(repo.path / "a.md", "port 3")
    transcript = write(repo.path.parent / "s.jsonl", jsonl(claude_session(["hello"])))
    host("stop", transcript, cwd=str(repo.path))
    host.settle()
    assert "port 3" in texts(memory)
    assert not host.failures()


def test_a_notice_is_given_once_for_all_projects(memory, tmp_path):
    projects = [write(tmp_path / "yard" / name / "a.md", name).parent for name in ("kiln", "loom")]
    memory.mine(*projects)
    memory.erase(memory.add("The gate code.").id)
    for project in projects:
        os.utime(write(project / "old.md", f"Older {project.name}."), (1e9, 1e9))
    report = memory.refresh(tmp_path / "yard")
    assert (report.added, report.notices) == (2, [ERASE_AGAIN])
