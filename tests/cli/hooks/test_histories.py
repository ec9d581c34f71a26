import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from cli.hooks.capture import switch_capture
from cli.hooks.histories import pick_up
from cli.hooks.wake_cache import remember_project
from eventlog.hook_folder import HookFolder
from eventlog.pauses import Pause, save_pauses
from mnemolog.settings import update_settings
from tests.support import histories
from tests.support.histories import FOLDER, aider_history, continue_session, pi_session
from tests.support.hosts import wait_until
from tests.support.servers import server
from tests.support.transcripts import claude_session, write, write_jsonl


@pytest.fixture
def hooks(store, home):
    update_settings(store, {"hooks.pick_up": True})
    return HookFolder(store)


def stored(memory):
    return {chunk.text for chunk in memory.recall(limit=1000).results}


def talk_to_pi(home, session, *timed_texts, folder=FOLDER):
    header, *entries = pi_session([text for _, text in timed_texts], session=session)
    for entry, (at, _) in zip(entries, timed_texts, strict=True):
        entry["timestamp"] = at.isoformat()
        entry["message"].pop("timestamp", None)
    write_jsonl(home / f".pi/agent/sessions/{session}.jsonl", [header | {"cwd": folder}, *entries])


def now():
    return datetime.now(UTC)


def test_only_histories_without_hooks_are_picked_up_and_only_when_changed(
    hooks, memory, home, monkeypatch
):
    write_jsonl(home / ".claude/projects/-kiln/s.jsonl", claude_session(["has hooks"]))
    write(home / "kiln/.aider.chat.history.md", aider_history(["in a project"]))
    remember_project(hooks, str(home / "kiln"))
    talk_to_pi(home, "a", (now(), "first"))
    assert pick_up(hooks, memory) == 2
    mined, mine = [], memory.mine
    monkeypatch.setattr(memory, "mine", lambda *p, **k: mined.extend(p) or mine(*p, **k))

    assert (pick_up(hooks, memory), mined) == (0, [])
    talk_to_pi(home, "b", (now(), "second"))
    assert (pick_up(hooks, memory), mined) == (1, [home / ".pi/agent/sessions"])

    assert stored(memory) == {"in a project", "first", "second"}
    update_settings(memory.path, {"hooks.pick_up": False})
    talk_to_pi(home, "c", (now(), "third"))
    assert pick_up(hooks, memory) == 0


def test_capture_settings_hold_for_each_conversations_own_folder(hooks, memory, home):
    before = now() - timedelta(hours=1)
    switch_capture(memory, "off", "/home/ada/diary")
    talk_to_pi(home, "a", (before, "private"), folder="/home/ada/diary/2026")
    switch_capture(memory, "pause", None)
    during = now()
    talk_to_pi(home, "b", (before, "before"), (during, "during"))
    write(home / ".continue/sessions/c.json", json.dumps(continue_session(["undated"])[0]))
    assert pick_up(hooks, memory) == 0
    switch_capture(memory, "resume", None)
    talk_to_pi(home, "b", (before, "before"), (during, "during"), (now(), "after"))

    pick_up(hooks, memory)

    assert stored(memory) == {"before", "after"}
    memory.mine(home / ".pi/agent/sessions", mode="convos")
    assert stored(memory) == {"before", "during", "after", "private"}


def test_a_pause_under_a_fast_clock_keeps_out_only_what_was_said_in_it(hooks, memory, home):
    start, hour = time.time_ns() // 1000, 3600 * 10**6
    save_pauses(hooks.path, [Pause("", start - hour, start + hour)])
    said = [(now() - timedelta(seconds=1), "paused"), (now() + timedelta(minutes=9), "paused too")]
    talk_to_pi(home, "a", *said)
    pick_up(hooks, memory)
    talk_to_pi(home, "a", *said, (now(), "after"))
    talk_to_pi(home, "fork", *said, (now(), "forked"))
    pick_up(hooks, memory)
    assert {chunk.text for chunk in memory.recall(as_of="2200").results} == {"after", "forked"}


def test_a_history_that_cannot_be_read_is_named_until_it_can(hooks, memory, home):
    whole = histories.database(histories.cursor_tables(["glaze"]))
    path = write(home / ".config/Cursor/User/globalStorage/state.vscdb", whole[:700])
    pick_up(hooks, memory)
    assert "state.vscdb" in hooks.status()["failures"][0]["reason"]
    write(path, whole)
    pick_up(hooks, memory)
    assert "glaze" in stored(memory) and hooks.status()["failures"] == []


def test_a_server_or_another_hosts_hook_starts_the_pick_up(hooks, host, memory, home, store):
    talk_to_pi(home, "a", (now(), "first"))
    with server(store):
        wait_until(hooks.picked_up.exists)
    host.settle()
    talk_to_pi(home, "b", (now(), "second"))
    host("session-start")
    host.settle()
    assert stored(memory) == {"first", "second"}


def test_opencodes_hook_saves_one_session_of_its_database(host, memory, tmp_path):
    exports = [histories.opencode_export([f"said in {name}"], session=name) for name in "abc"]
    path = write(tmp_path / "opencode.db", histories.database(histories.opencode_tables(*exports)))
    for name in "ab":
        host("stop", path, session_id=name, cwd=FOLDER, flags=["--harness", "opencode"])
    host.settle()
    assert stored(memory) == {"said in a", "said in b"}
    assert memory.mine(path, mode="convos").added == 1
