"""Codex gives a slow command's output in parts, and any of them may hold what matters."""

import json

import pytest

from tests.support.repositories import Repository
from tests.support.transcripts import (
    codex_call,
    codex_line,
    codex_script,
    codex_session,
    iso,
    write_jsonl,
)

RUNNING = "running with session ID 7"


def slow(command, first, code):
    lines = codex_session(["Fire the kiln."])
    lines += codex_call("run", "exec_command", {"cmd": command}, RUNNING, first, 1)
    for minute, status in enumerate([*[RUNNING] * 5, f"exited with code {code}"], 2):
        lines += codex_call(f"p{minute}", "write_stdin", {"session_id": 7}, status, "hot", minute)
    return lines


@pytest.mark.parametrize(
    ("command", "error", "code"),
    [
        ("make", "error: the glaze ran", 2),
        ("make | tee log", "error: the glaze ran", 0),
        ("make | grep glaze", "error: the glaze ran", 1),
        ("make", "cannot glaze", 2),
    ],
)
def test_an_error_is_quoted_from_the_part_that_holds_it(memory, tmp_path, command, error, code):
    memory.mine(write_jsonl(tmp_path / "s", slow(command, error, code)))
    [listed] = memory.conversations().conversations
    [failure] = memory.conversations(listed.conversation).failed
    assert failure.error == error and error in memory.show(failure.id).text


def test_a_commit_is_known_by_its_hash_in_an_early_part(memory, tmp_path):
    repository = Repository(tmp_path / "kiln")
    made = repository.commit(iso(2).replace(".000", ""), {"flue.py": "wide"}, "Widen")
    memory.mine(repository.path, git_history=True)
    lines = slow("git commit -F message && git push", f"[main {made[:7]}] Widen", 0)
    memory.mine(write_jsonl(tmp_path / "s", lines))
    assert memory.blame("flue.py").changes[0].request.text == "Fire the kiln."


START = 'const r = await tools.exec_command({cmd: "make"}); '
POLL = 'const r = await tools.write_stdin({session_id: 7, chars: ""}); '
OUTCOME = "SELECT failed, exit_code FROM tool_calls WHERE command = 'make'"
PLAIN = "text(r.output)"
AS_JSON = "text(JSON.stringify(r))"
AS_LINES = "text(r.output); text(r.session_id ? `SESSION=${r.session_id}` : `exit:${r.exit_code}`)"
WITHOUT_EXIT = "text(r.output); if (r.session_id) text(`session_id=${r.session_id}`)"
DONE, WAITING = "Script completed\nWall time 3 seconds\nOutput:\n", "Script running with cell ID 4"


def printed(style, output, code=None):
    if style == AS_JSON:
        state = {"session_id": 7} if code is None else {"exit_code": code}
        result = {"chunk_id": "a1", **state, "output": output}
        return DONE + json.dumps(result, separators=(",", ":"))
    running, ended = {AS_LINES: ("SESSION=7", f"exit:{code}")}.get(style, ("session_id=7", ""))
    return f"{DONE}{output}\n{running if code is None else ended}"


def wait(call, output):
    items = [
        {"type": "function_call", "name": "wait", "arguments": '{"cell_id":"4"}'},
        {"type": "function_call_output", "output": output},
    ]
    return [codex_line("response_item", item | {"call_id": call}) for item in items]


def scripted(style, first, code, poll=POLL):
    return [
        *codex_session(["Fire the kiln."]),
        *codex_script(START + style, WAITING, "run"),
        *wait("w1", printed(style, first)),
        *codex_script(poll + style, printed(style, "warm"), "p1"),
        *codex_script(POLL + style, WAITING, "p2"),
        *wait("w2", WAITING),
        *wait("w3", printed(style, "hot", code)),
    ]


@pytest.mark.parametrize("style", [AS_JSON, AS_LINES, WITHOUT_EXIT])
@pytest.mark.parametrize(("first", "code"), [("error: the glaze ran", 2), ("glazed", 0)])
@pytest.mark.parametrize("is_mined_while_it_grows", [False, True])
def test_a_scripts_command_ends_in_a_later_script_or_wait(
    memory, tmp_path, style, first, code, is_mined_while_it_grows
):
    lines = scripted(style, first, code)
    for end in range(2 if is_mined_while_it_grows else len(lines), len(lines) + 1):
        memory.mine(write_jsonl(tmp_path / "s", lines[:end]))
    rows = memory.sql("SELECT exit_code FROM tool_calls WHERE command = 'make'").rows
    assert list(map(tuple, rows)) == [(None if style == WITHOUT_EXIT else code,)]
    [listed] = memory.conversations().conversations
    failed = memory.conversations(listed.conversation).failed
    assert [each.error for each in failed] == [first] * bool(code)


def test_one_that_a_script_interrupts_has_no_outcome(memory, tmp_path):
    lines = scripted(AS_JSON, "error: the glaze ran", 130, POLL.replace('""', '"\\u0003"'))
    memory.mine(write_jsonl(tmp_path / "s", lines))
    assert memory.sql(OUTCOME).rows == [[False, None]]


def test_a_script_may_wait_for_its_command_itself(memory, tmp_path):
    code = f"{START}{AS_JSON}; r = await tools.write_stdin({{session_id: r.session_id}}); {AS_JSON}"
    output = f"{printed(AS_JSON, 'warm')}\n{printed(AS_JSON, 'hot', 2).removeprefix(DONE)}"
    memory.mine(write_jsonl(tmp_path / "s", codex_session(["Fire."]) + codex_script(code, output)))
    assert list(map(tuple, memory.sql("SELECT exit_code FROM tool_calls").rows)) == [(2,)]


def test_a_command_that_codex_would_not_start_did_not_fail(memory, tmp_path):
    output = "Script failed\nOutput:\n\nScript error:\nexec_command failed for `make`: rejected"
    memory.mine(write_jsonl(tmp_path / "s", codex_session(["Fire."]) + codex_script(START, output)))
    [listed] = memory.conversations().conversations
    assert (listed.failures, memory.conversations(listed.conversation).failed) == (1, [])


RUNS_ON, PASSES = printed(AS_JSON, "warm"), printed(AS_JSON, "hot", 0)
OF_ANOTHER = "const r = await tools.exec_command({cmd}); " + AS_JSON


@pytest.mark.parametrize(
    "steps",
    [
        [(START + PLAIN, WAITING), (None, DONE)],
        [(START + AS_JSON, RUNS_ON), (POLL + PLAIN, DONE)],
        [(START + AS_JSON, RUNS_ON), (f"{POLL}await tools.other(); {AS_JSON}", PASSES)],
        [(START + "text(`busy as ${r.session_id}`)", DONE + "busy as 7")],
        [(START + 'text("took " + 3 + " session=" + r.session_id)', DONE + "took 3 session=7")],
        [(START + "text(JSON.stringify({session_id: r.session_id}))", DONE + '{"session_id":7}')],
        [(START + AS_JSON, WAITING), (OF_ANOTHER, WAITING), (None, PASSES)],
        [(START + AS_JSON, f"{WAITING}\n{PASSES}"), (None, PASSES)],
    ],
)
def test_a_run_whose_end_is_not_known_settles_nothing(memory, tmp_path, steps):
    lines = codex_session(["Fire."]) + codex_script(START + AS_JSON, printed(AS_JSON, "cold", 2))
    for number, (code, output) in enumerate(steps):
        lines += codex_script(code, output, f"s{number}") if code else wait(f"w{number}", output)
    memory.mine(write_jsonl(tmp_path / "s", lines))
    [listed] = memory.conversations().conversations
    assert [each.passed for each in memory.conversations(listed.conversation).failed] == [None]


@pytest.mark.parametrize(
    ("style", "output", "code"),
    [
        ('text(r.output); text("\\nexit code: " + r.exit_code)', "exit 0\nexit code: 2", 2),
        ("text(r.output); text(`EXIT=${r.exit_code}`)", "exit: 1\nEXIT=undefined", None),
        ("text(r.output); text(`exit ${r.exit_code}`)", "exit 1 is fine\nexit undefined", None),
        ("text(`exit ${r.exit_code}: ${r.output}`)", "exit 2: no\nexit 1 is fine", 2),
        ("text(`exit ${r.exit_code}`)", "exit 2\r\n", 2),
        (PLAIN, 'exit: 1\n{"exit_code":1,"cone":6}', None),
    ],
)
def test_only_the_scripts_own_print_is_an_exit_code(memory, tmp_path, style, output, code):
    lines = codex_session(["Fire."]) + codex_script(START + style, DONE + output)
    memory.mine(write_jsonl(tmp_path / "s", lines))
    assert memory.sql(OUTCOME).rows == [[bool(code), code]]


def test_a_process_id_that_is_used_again_is_another_commands(memory, tmp_path):
    lines = scripted(AS_JSON, "glazed", 0) + codex_script(OF_ANOTHER, RUNS_ON, "other")
    lines += codex_script(POLL + AS_JSON, printed(AS_JSON, "cold", 2), "last")
    memory.mine(write_jsonl(tmp_path / "s", lines))
    assert memory.sql(OUTCOME).rows == [[False, 0]]


def test_a_slow_command_that_has_an_event_fails_once(memory, tmp_path):
    ending = {"type": "exec_command_end", "call_id": "e", "command": ["make"], "exit_code": 2}
    lines = codex_session(["Fire."]) + codex_script(START + AS_JSON, WAITING)
    lines += [codex_line("event_msg", ending), *wait("w", printed(AS_JSON, "cold", 2))]
    memory.mine(write_jsonl(tmp_path / "s", lines))
    assert memory.conversations().conversations[0].failures == 1


def test_a_failure_that_was_printed_before_the_script_went_on_stands(memory, tmp_path):
    lines = codex_script(START + AS_JSON, f"{WAITING}\n{printed(AS_JSON, 'cold', 2)}")
    memory.mine(write_jsonl(tmp_path / "s", codex_session(["Fire."]) + lines + wait("w", PASSES)))
    assert memory.sql(OUTCOME).rows == [[True, 2]]
