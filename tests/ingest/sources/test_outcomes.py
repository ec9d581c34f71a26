"""How a command ended, where its first result does not simply say."""

import pytest

from ingest import batches
from tests.support.transcripts import codex_call, codex_line, codex_session, iso, write_jsonl

RUNNING = "running with session ID 7"
ERROR = "error: the glaze ran"


def outcomes(memory, **when):
    """Of each call: its command or tool, whether it failed, its code, and its output's end."""
    [listed] = memory.conversations().conversations
    messages = memory.transcript(listed.conversation, **when).messages
    ends = {each.id: each.text.rpartition("\n")[2] for each in messages}
    calls = [each.call for each in messages if each.call]
    return [(c.command or c.tool, c.failed, c.exit_code, ends.get(c.result)) for c in calls]


def started(command="make", output="mixing"):
    call = codex_call("run", "exec_command", {"cmd": command}, RUNNING, output, 1)
    return [*codex_session(["fire it"]), *call]


def polled(minute, status, output="", chars=""):
    arguments = {"session_id": 7, "chars": chars}
    return codex_call(f"poll{minute}", "write_stdin", arguments, status, output, minute)


def exited(code, minute):
    event = {"type": "exec_command_end", "call_id": "run", "exit_code": code}
    return [codex_line("event_msg", event, minute)]


@pytest.mark.parametrize("event", [[], exited(2, 3)])
@pytest.mark.parametrize("way", ["whole", "growing", "in small batches"])
def test_a_slow_command_of_codex_ends_in_a_later_call(memory, tmp_path, monkeypatch, way, event):
    lines = [*started(), *polled(2, RUNNING, "firing"), *polled(3, RUNNING), *event]
    lines += polled(4, "exited with code 2", ERROR)
    monkeypatch.setattr("ingest.mining.bookmarks.SMALLEST_BYTES", 0)
    if way == "in small batches":
        monkeypatch.setattr(batches, "BATCH_CHANGES", 1)
    for length in range(3 if way == "growing" else len(lines), len(lines) + 1):
        memory.mine(write_jsonl(tmp_path / "rollout.jsonl", lines[:length]))
    command, *polls = outcomes(memory)
    assert command == ("make", True, 2, ERROR)
    assert polls[-1] == ("write_stdin", False, None, ERROR)
    [call] = memory.sql("SELECT id FROM tool_calls WHERE command = 'make'").rows
    earlier = memory.show(call[0]).metadata["earlier_results"]
    texts = dict(memory.sql("SELECT key, text FROM chunks").rows)
    assert [texts[key].split()[-1] for key in earlier] == ["mixing", "firing"]
    assert memory.sql("SELECT count(*) FROM tool_calls WHERE failed", as_of=iso(3)).rows[0][0] == 0
    assert memory.mine(write_jsonl(tmp_path / "shorter.jsonl", lines[:6])).operation is None


@pytest.mark.parametrize("event", [[], exited(1, 2)])
def test_a_command_that_codex_stops_has_no_outcome(memory, tmp_path, event):
    call, output = polled(2, "exited with code 1", "bye", chars="\x03")
    memory.mine(write_jsonl(tmp_path / "s", [*started("serve"), call, *event, output]))
    assert [each[:3] for each in outcomes(memory)] == [
        ("serve", None, None),
        ("write_stdin", False, None),
    ]


def test_a_refused_interrupt_stops_nothing(memory, tmp_path):
    refused = polled(2, None, "write_stdin failed: stdin is closed", chars="\x03")
    lines = [*started(), *refused, *polled(3, "exited with code 0", "fired")]
    memory.mine(write_jsonl(tmp_path / "s", lines))
    assert [each[1:3] for each in outcomes(memory)] == [(False, 0), (True, None), (False, None)]


def test_the_late_output_of_a_recall_is_left_out(read):
    lines = [*started("mnemolog search gate"), *polled(2, "exited with code 0", "gate code")]
    assert not any("gate" in text for text in read(lines).texts)
