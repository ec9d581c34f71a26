"""How a command ended, where its first result does not simply say."""

import json

import pytest

from ingest import batches
from mnemolog import NotFoundError
from tests.support import histories, queries
from tests.support.transcripts import (
    SESSION,
    assistant,
    codex_call,
    codex_line,
    codex_script,
    codex_session,
    gemini_message,
    gemini_session,
    iso,
    tool_call,
    tool_result,
    user,
    write,
    write_jsonl,
)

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
    [call] = queries.rows(memory, "SELECT id FROM tool_calls WHERE command = 'make'")
    earlier = memory.show(call[0]).metadata["earlier_results"]
    texts = dict(queries.rows(memory, "SELECT key, text FROM chunks"))
    assert [texts[key].split()[-1] for key in earlier] == ["mixing", "firing"]
    assert (
        queries.rows(memory, "SELECT count(*) FROM tool_calls WHERE failed", as_of=iso(3))[0][0]
        == 0
    )
    assert memory.mine(write_jsonl(tmp_path / "shorter.jsonl", lines[:6])).operation is None


def test_a_secret_is_not_looked_for_in_the_keys_of_a_running_commands_output(memory, tmp_path):
    memory.mine(write_jsonl(tmp_path / "s", [*started(), *polled(2, RUNNING, "firing")]))
    [call] = queries.rows(memory, "SELECT id FROM tool_calls WHERE command = 'make'")
    [key] = memory.show(call[0]).metadata["earlier_results"]
    with pytest.raises(NotFoundError):
        memory.erase(text=key[4:12])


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


def claude_code(output, summary=None, **arguments):
    call = tool_call("a", "Bash", {"command": "make"} | arguments)
    return [call, tool_result("r", output, toolUseResult=summary)]


def in_background(ending, *between):
    """A command, and its notification as it is queued and as it is delivered."""
    summary = f'<summary>Background command "Fire" {ending}</summary>'
    notice = f"<task-notification>\n<task-id>b1</task-id>\n{summary}\n</task-notification>"
    notice += "\nRead the output file to retrieve the result: /tmp/b1.output"
    queued = {"type": "queue-operation", "operation": "enqueue", "sessionId": SESSION}
    return [
        *claude_code("Command running in background with ID: b1.", run_in_background=True),
        *between,
        queued | {"content": notice, "timestamp": iso(5)},
        user("n", notice, at=iso(5)),
    ]


@pytest.mark.parametrize("is_idle", [False, True])
def test_a_background_command_fails_when_its_notice_comes(memory, tmp_path, monkeypatch, is_idle):
    between = [assistant("w", "It is firing.")] * is_idle
    lines = in_background("failed with exit code 2", *between)
    monkeypatch.setattr("ingest.mining.bookmarks.SMALLEST_BYTES", 0)
    running, failed = (None, None), (True, 2)
    for length, ending in ((-2, running), (-1, running if is_idle else failed), (None, failed)):
        memory.mine(write_jsonl(tmp_path / "s.jsonl", lines[:length]))
        assert outcomes(memory)[0][1:3] == ending
    assert outcomes(memory)[0][3].endswith("failed with exit code 2</summary>")
    [failure] = memory.conversations(SESSION).failed
    assert failure.error.endswith("failed with exit code 2") and "<" not in failure.error
    assert queries.rows(memory, "SELECT exit_code FROM tool_calls", as_of=iso(4))[0][0] is None


def test_a_piped_background_command_settles_no_failure(memory, tmp_path):
    lines = in_background("completed (exit code 0)")
    lines[0]["message"]["content"][0]["input"]["command"] = "make | tail"
    memory.mine(
        write_jsonl(tmp_path / "s.jsonl", [user("u", "Fire the kiln.", at=iso(-1)), *lines])
    )
    assert memory.conversations(SESSION).ended[-1].text == "`make | tail`, with no outcome"


@pytest.mark.parametrize(
    ("ending", "meanwhile", "codes"),
    [
        ("completed (exit code 0)", "pkill serve", [0]),
        ("failed with exit code 139", "ls", [139]),
        ("failed with exit code 143", "ls", []),
        ("failed with exit code 1", "taskkill /F /PID 7", []),
        ("was killed", "ls", []),
    ],
)
def test_a_background_command_that_was_stopped_did_not_fail(read, ending, meanwhile, codes):
    other = tool_call("k", "Bash", {"command": meanwhile}, call="call-2")
    assert [each.exit_code for each in read(in_background(ending, other)).outcomes] == codes


def gemini_cli(output):
    result = [{"functionResponse": {"response": {"output": output}}}]
    call = {"name": "run_shell_command", "args": {"command": "make"}, "result": result}
    return [*gemini_session(["fire it"]), gemini_message("a", "gemini", "", toolCalls=[call])]


def opencode(notice, exit=None):
    [export] = histories.opencode_export(["fire it", "ok"], work=True)
    output = f"mixing\n\n<shell_metadata>\n{notice}\n</shell_metadata>"
    export["messages"][1]["parts"][1]["state"] |= {"output": output, "metadata": {"exit": exit}}
    return [export]


def cline(output):
    messages = histories.cline_task(["fire it", "ok"], work=True)
    messages[2]["content"][1]["text"] = output
    return messages


def copilot_cli(output):
    events = histories.copilot_events(["fire it", "ok"], work=True)
    events[4]["data"]["result"] = {"content": output}
    return events


def copilot_chat(output):
    snapshot, push = histories.copilot_chat(["fire it", "ok"], work=True)
    del push["v"][0]["response"][1]["toolSpecificData"]["terminalCommandState"]
    push["v"][0]["result"]["metadata"]["toolCallResults"]["a__vscode-1"] = output
    return [snapshot, push]


def cursor(**result):
    tables = histories.cursor_tables(["fire it", "ok"], work=True)
    [row] = [row for row in tables["cursorDiskKV"] if row["key"].endswith(":b97")]
    row["value"]["toolFormerData"]["result"] = json.dumps({"notInterrupted": True} | result)
    return histories.database(tables)


def pi(**fields):
    ran = histories.pi_entry("ran", "e1", 2, role="bashExecution", command="make", **fields)
    return [*histories.pi_session(["fire it", "ok"]), ran]


TIMEOUT = "shell tool terminated command after exceeding timeout 9 ms."
MOVED = "Command moved to background (PID: 7). Output hidden."
LONG = "mixing\n" * 1000


@pytest.mark.parametrize(
    ("content", "failed"),
    [
        (claude_code("", run_in_background=True), None),
        (claude_code("mixing", {"backgroundTaskId": "b1"}), None),
        (claude_code("mixing", {"interrupted": True}), None),
        (claude_code("mixing\nCommand was manually backgrounded by user with ID: b1."), None),
        (claude_code("Command running in background with ID: b1", {"stdout": "a log"}), False),
        (gemini_cli(MOVED), None),
        (gemini_cli("Command is running in background. PID: 7. Initial output:\nOutput: a"), None),
        (gemini_cli("Command was automatically cancelled because it exceeded the timeout"), True),
        (gemini_cli(f"Output: a log\n{MOVED}"), False),
        (opencode(TIMEOUT), True),
        (opencode(TIMEOUT, exit=0), False),
        (opencode("User aborted the command"), None),
        (cline("Command is still running in the user's terminal.\n" + LONG), None),
        (cline("Command timed out after 30 seconds. Running in background."), None),
        (cline("The command was terminated after exceeding a user-configured 9s timeout."), True),
        (cline("Command executed.\nOutput:\nCommand is still running"), False),
        (copilot_cli(LONG + "<command with shellId: 4 is still running after 9 seconds.>"), None),
        (copilot_cli("<command started in background with shellId: 4>"), None),
        (copilot_chat("Command is running in terminal with ID=4"), None),
        (copilot_chat("Note: Command timed out after 9ms. It may still be running."), None),
        (cursor(output="mixing", poppedOutIntoBackground=True), None),
        (pi(output="mixing", cancelled=True), None),
    ],
    ids=lambda value: "" if isinstance(value, list | bytes) else None,
)
def test_a_command_that_did_not_finish_did_not_pass(memory, tmp_path, content, failed):
    memory.mine((write if isinstance(content, bytes) else write_jsonl)(tmp_path / "s", content))
    assert outcomes(memory)[0][1] is failed


@pytest.mark.parametrize(
    ("answer", "changed"),
    [
        ("Removed: bbbbbbb glaze it", ["kiln.py"]),
        ("Commit `bbbbbbb` was reset and removed from git.", ["kiln.py"]),
        ("The last commit was not made by aider in this chat session.", ["glaze.py", "kiln.py"]),
    ],
)
def test_an_edit_that_aider_took_back_is_no_change(memory, tmp_path, answer, changed):
    def edit(file, commit):
        return f"\n#### mend it  \n\nDone.\n\n> Applied edit to {file}  \n> Commit {commit} it  \n"

    before = histories.aider_history([]) + edit("kiln.py", "a" * 7) + edit("glaze.py", "b" * 7)
    after = f"{before}\n#### /undo  \n> {answer}  \n"
    for name, text in (("before", before), ("after", after), ("older copy", before)):
        memory.mine(write(tmp_path / name, text))
    paths = queries.rows(memory, "SELECT unnest(changed) FROM tool_calls ORDER BY 1")
    assert [path for (path,) in paths] == changed


@pytest.mark.parametrize(
    ("arguments", "seconds", "command", "failed"),
    [
        ('{"cmd":"make \\"a\\"","workdir":"/w","yield_time_ms":30000}', 12.5, 'make "a"', [False]),
        ('{workdir: "/w", cmd: "make", yield_time_ms: 1000}', 1.0, "make", []),
        ('{cmd: "make " + target}', 0.1, None, [False]),
    ],
)
def test_a_codex_script_without_events_has_the_command_that_it_names(
    read, arguments, seconds, command, failed
):
    code = f"const r = await tools.exec_command({arguments}); text(r.output);"
    code += '\n// await tools.exec_command({cmd: "rm -r build"})'
    output = f"Script completed\nWall time {seconds} seconds\nOutput:\nok"
    reading = read([*codex_session(["build it"]), *codex_script(code, output)])
    [call] = (m for m in reading.messages if m.kind == "tool_call")
    assert (call.text, call.details.command) == (f"exec\n{code}", command)
    assert (call.details.cwd == "/w") is bool(command)
    assert [outcome.failed for outcome in reading.outcomes] == failed
