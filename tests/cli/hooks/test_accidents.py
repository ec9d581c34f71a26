"""Hooks lose nothing, and let nothing in, when a store goes, a save fails or the clock is wrong."""

import json
import shutil
import time
from datetime import UTC, datetime
from unittest.mock import Mock

import pytest

from cli.hooks import entry, pause_tracker, queue, worker
from cli.hooks.call import Call
from cli.hooks.capture import switch_capture
from cli.hooks.pause_tracker import track_pauses
from cli.hooks.repeated_dates import note_session
from cli.hooks.switches import read_pauses, read_switches
from eventlog.hook_folder import FAILURES_KEPT, HookFolder
from eventlog.pauses import FILE_NAME
from tests.support.hosts import PROJECT
from tests.support.stores import found
from tests.support.transcripts import claude_session, write, write_jsonl

HOUR, YEAR = 3600, 365 * 86_400


@pytest.fixture
def talk(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "SETTLE_SECONDS", 0)
    return Talk(memory, tmp_path / "talk.jsonl", monkeypatch)


class Talk:
    """A session on a machine whose clock can be set."""

    def __init__(self, memory, path, monkeypatch):
        self.memory, self.path, self.hooks = memory, path, HookFolder(memory.path)
        self.off_by, real = 0, time.time_ns
        self.now = lambda: real() + self.off_by * 10**9
        self._patch = monkeypatch
        self.waited, uptime = 0, pause_tracker._uptime
        monkeypatch.setattr(pause_tracker, "_uptime", lambda: uptime() + self.waited * 10**6)

    def wait(self, seconds):
        self.off_by, self.waited = self.off_by + seconds, self.waited + seconds

    def say(self, text):
        time.sleep(0.002)
        at = datetime.fromtimestamp(self.now() / 1e9, UTC).isoformat()
        line = {"type": "user", "uuid": text, "sessionId": "s", "timestamp": at, "cwd": PROJECT}
        with self.path.open("a") as file:
            print(json.dumps(line | {"message": {"role": "user", "content": text}}), file=file)
        time.sleep(0.002)

    def hook(self):
        payload = json.dumps({"transcript_path": str(self.path), "cwd": PROJECT}).encode()
        with self._patch.context() as patch:
            patch.setattr(time, "time_ns", self.now)
            track_pauses(self.hooks, read_switches(self.hooks), call := Call("stop", None, payload))
            note_session(self.hooks, call)

    def capture(self, action):
        with self._patch.context() as patch:
            patch.setattr(time, "time_ns", self.now)
            switch_capture(self.memory, action, None)

    def save(self):
        queue.enqueue(
            self.hooks, queue.SaveRequest(str(self.path), "stop", "s", PROJECT, time.time())
        )
        with self._patch.context() as patch:
            patch.setattr(time, "time_ns", self.now)
            worker.main(str(self.memory.path))

    def pause_two_hours_ahead(self):
        """For an hour. The clock is then put right, and comes to the middle of that hour."""
        self.hook()
        self.off_by = 2 * HOUR
        self.capture("pause")
        for seconds in (60, 1730, 1810):
            self.wait(seconds)
            self.say(f"kiln secret {self.off_by}")
        self.capture("resume")
        self.off_by -= 2 * HOUR
        self.wait(HOUR + 1800)


@pytest.mark.parametrize(
    "clocks",
    [(YEAR, 0, 0), (0, 0, YEAR), (0, 0, -YEAR), (0, YEAR, 0), (0, -YEAR, 0), (YEAR, YEAR, YEAR)],
    ids=str,
)
def test_a_pause_holds_whatever_the_clock_says(talk, memory, clocks):
    at_the_pause, while_talking, at_the_end = clocks
    talk.say("kiln before")
    if while_talking != at_the_pause and while_talking != at_the_end:
        talk.hook()  # only the transcript can tell of such a clock, so it must be known
    talk.off_by = at_the_pause
    talk.capture("pause")
    talk.off_by = while_talking
    talk.say("kiln secret")
    talk.off_by = at_the_end
    talk.capture("resume")
    talk.off_by = 0
    talk.hook()
    talk.say("kiln after")
    talk.save()
    assert sorted(found(memory, "kiln", as_of="2200")) == ["kiln after", "kiln before"]


def test_a_pause_in_which_the_clock_leapt_and_came_back_ends_when_it_is_ended(talk, memory):
    talk.capture("pause")
    for talk.off_by in (0, YEAR, YEAR, 0):
        talk.hook()
        talk.say(f"kiln secret {talk.now()}")
    talk.capture("resume")
    talk.say("kiln after")
    talk.save()
    assert found(memory, "kiln", as_of="2200") == ["kiln after"]


def test_a_pause_that_lasted_longer_than_the_clock_was_ahead_keeps_its_middle(talk, memory):
    talk.off_by = HOUR
    talk.capture("pause")
    for _ in range(8):
        talk.wait(HOUR // 4)
        talk.say(f"kiln secret {talk.off_by}")
    talk.capture("resume")
    talk.off_by -= HOUR
    talk.hook()
    talk.say("kiln after")
    talk.save()
    assert found(memory, "kiln", as_of="2200") == ["kiln after"]


@pytest.mark.parametrize("ends_ahead", [True, False])
def test_a_pause_gives_up_the_years_that_the_clock_skipped_and_no_others(talk, memory, ends_ahead):
    talk.capture("pause")
    for talk.off_by in (YEAR, 0, 2 * HOUR, 0, 3 * YEAR):
        talk.hook()
        talk.say(f"kiln secret {talk.now()}")
    talk.off_by *= ends_ahead
    talk.capture("resume")
    talk.off_by = 0
    talk.hook()
    talk.save()
    assert found(memory, "kiln", as_of="2200") == []
    assert sum(end - start for start, end in read_pauses(talk.hooks)(PROJECT)) < HOUR * 10**6


def test_what_is_said_when_a_pauses_dates_come_again_is_saved(talk, memory):
    talk.pause_two_hours_ahead()
    for text in ("kiln again", "kiln still"):
        talk.hook()
        talk.say(text)
        talk.save()
    talk.off_by = 4 * HOUR
    talk.say("kiln later")
    talk.save()
    assert sorted(found(memory, "kiln", as_of="2200")) == ["kiln again", "kiln later", "kiln still"]


def test_without_a_note_from_before_the_pause_holds_for_all_its_dates(talk, memory):
    talk.pause_two_hours_ahead()
    talk.hook()
    talk.say("kiln in doubt")
    [note] = talk.hooks.aside().sessions.glob("*.dates")
    note.write_text(note.read_text().replace("[]", '["?"]'))
    talk.save()
    assert found(memory, "kiln", as_of="2200") == []


@pytest.mark.parametrize("keeps_original", [True, False])
def test_a_fork_of_a_paused_session_brings_none_of_the_pause(talk, memory, keeps_original):
    talk.pause_two_hours_ahead()
    original, talk.path = talk.path, talk.path.with_name("fork.jsonl")
    talk.off_by += 0 if keeps_original else 100  # else only its date speaks against a copy
    talk.hook()
    shutil.copy(original, talk.path) if keeps_original else original.rename(talk.path)
    talk.say("kiln again")
    talk.save()
    talk.off_by = 4 * HOUR
    talk.save()
    assert found(memory, "kiln", as_of="2200") == ["kiln again"]


def test_a_pause_that_a_new_store_took_over_ends_when_it_is_ended(talk, memory, monkeypatch):
    monkeypatch.setattr(
        pause_tracker, "_uptime", lambda: YEAR * 10**6 + time.monotonic_ns() // 1000
    )
    memory.add("a note")
    talk.capture("pause")
    memory.close()
    shutil.rmtree(memory.path)
    memory.add("a new beginning")
    for talk.off_by in (7200, 0):
        talk.hook()
        talk.say(f"kiln secret {talk.off_by}")
    talk.capture("resume")
    talk.say("kiln after")
    talk.save()
    assert found(memory, "kiln", as_of="2200") == ["kiln after"]


def test_a_pause_follows_the_clock_while_an_older_copy_stands_in(talk, memory):
    memory.add("a note")
    talk.capture("pause")
    talk.capture("resume")
    older = {p: p.read_bytes() for p in (memory.path / "config.toml", talk.hooks.path / FILE_NAME)}
    talk.off_by = HOUR
    talk.capture("pause")
    for path, content in older.items():
        path.write_bytes(content)
    talk.off_by = 0
    talk.hook()
    talk.say("kiln secret")
    talk.save()
    assert found(memory, "kiln", as_of="2200") == []


def test_a_pause_follows_the_clock_while_the_store_is_away(talk, memory, tmp_path, monkeypatch):
    memory.add("a note")
    talk.capture("pause")
    away = memory.path.rename(tmp_path / "away")
    payload = json.dumps({"transcript_path": str(talk.path), "cwd": PROJECT}).encode()
    talk.off_by = YEAR
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", talk.now)
        patch.setattr(entry, "_read_input", lambda: payload)
        patch.setattr(entry, "is_work_due", lambda _: False)
        talk.say("kiln secret")
        entry._HookRun({"event": "stop", "store": str(memory.path)}).attempt()
    talk.off_by = 0
    away.rename(memory.path)
    talk.capture("resume")
    talk.say("kiln after")
    talk.save()
    assert found(memory, "kiln", as_of="2200") == ["kiln after"]


def test_a_failed_save_is_tried_again_and_told_of_until_it_succeeds(talk, memory):
    memory.add("a note")
    talk.path.mkdir()
    talk.save()
    for number in range(FAILURES_KEPT + 1):
        talk.hooks.note_failure("stop", f"another failure, {number}")
    [failure] = [each for each in talk.hooks.status()["failures"] if each["is_retried"]]
    assert str(talk.path) in failure["reason"] and not queue.is_work_due(talk.hooks)
    assert "is not saved" in memory.wake_up().notices[0]

    talk.path.rmdir()
    write(talk.path, "\0" * 100)
    worker.main(str(memory.path))
    assert talk.hooks.status()["queued"] == 1

    talk.path.unlink()
    talk.say("kiln at last")
    worker.main(str(memory.path))
    assert found(memory, "kiln") == ["kiln at last"] and memory.wake_up().notices == []
    assert talk.hooks.status()["queued"] == 0


def test_a_worker_that_is_interrupted_makes_way_for_the_next(talk, memory, monkeypatch):
    talk.say("kiln at last")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(worker, "drop_old_sessions", Mock(side_effect=KeyboardInterrupt))
        talk.save()
    talk.save()
    assert found(memory, "kiln") == ["kiln at last"]


def test_damaged_pauses_stop_the_saving_and_lose_no_request(talk, memory):
    memory.add("a note")
    talk.capture("pause")
    talk.say("kiln secret")
    talk.capture("resume")
    talk.say("kiln after")
    write(talk.hooks.path / "pauses.json", "{")
    talk.save()
    assert found(memory, "kiln") == []
    memory.repair()
    worker.main(str(memory.path))
    assert found(memory, "kiln") == ["kiln after"]


def test_so_do_settings_that_cannot_be_read(talk, memory, monkeypatch):
    def hook(event):
        (run := entry._HookRun({"event": event, "store": str(memory.path)})).attempt()
        return run.reply

    memory.add("a note")
    talk.say("kiln kept")
    payload = json.dumps({"transcript_path": str(talk.path), "cwd": PROJECT}).encode()
    monkeypatch.setattr(entry, "_read_input", lambda: payload)
    monkeypatch.setattr(entry, "start_worker", lambda _: worker.main(str(memory.path)))
    (settings := memory.path / "config.toml").unlink()
    settings.mkdir()
    hook("stop")
    assert "not being saved" in hook("session-start")["systemMessage"]
    settings.rmdir()
    assert "systemMessage" not in hook("session-start")
    assert found(memory, "kiln") == ["kiln kept"] and talk.hooks.status()["failures"] == []


def test_requests_wait_for_a_store_that_has_gone(host, memory, tmp_path):
    memory.add("a note")
    switch_capture(memory, "off", "/p/secret")
    away = memory.path.rename(tmp_path / "away")
    host("stop", write_jsonl(tmp_path / "a.jsonl", claude_session(["kiln kept"])))
    host("stop", write_jsonl(tmp_path / "b.jsonl", claude_session(["kiln no"])), cwd="/p/secret")
    assert f"mnemolog reconnect {away}" in host("session-start")
    assert "not being saved" in host.told
    assert not memory.path.exists() and host.folder.status()["queued"] == 1

    away.rename(memory.path)
    host("session-start")
    host.settle()
    assert found(memory, "kiln") == ["kiln kept"] and host.told is None
