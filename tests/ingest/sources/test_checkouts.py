"""The branch of a session whose host names only the first one."""

import json

import pytest

from tests.support import histories
from tests.support.transcripts import codex_call, codex_line, codex_script, codex_session, iso

SWITCHED = "Switched to branch 'glaze'\n"
POLL = codex_call("b", "write_stdin", {"session_id": 7}, "exited with code 0", SWITCHED)


def rollout(
    command, output=SWITCHED, status="exited with code 0", home="/home/ada/kiln", **arguments
):
    lines = codex_session(["switch"])
    lines[0]["payload"] |= {"git": {"branch": "main"}, "cwd": home}
    arguments["cmd"] = command
    return lines + codex_call("a", "exec_command", arguments, status, output)


def scripted(command):
    code = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
    return rollout("ls", "") + codex_script(code, f"Script completed\nOutput:\n{SWITCHED}")


@pytest.mark.parametrize(
    ("lines", "branch"),
    [
        (rollout("git checkout glaze"), "glaze"),
        (scripted("git checkout glaze"), "glaze"),
        (scripted("cat build.log"), "main"),
        (rollout("git fetch && git switch -c glaze", "Switched to a new branch 'glaze'"), "glaze"),
        (rollout('cd "/home/ada/kiln" && git checkout glaze && cd ui && make'), "glaze"),
        (rollout("git switch tin; git switch -", f"Switched to branch 'tin'\n{SWITCHED}"), "glaze"),
        (rollout("git checkout main && git pull && git checkout -b glaze"), "glaze"),
        (rollout("git checkout glaze && git checkout main -- a.py"), "glaze"),
        (rollout("git checkout main && gh pr checkout 12"), "glaze"),
        (rollout("(cd ui && make) && git checkout glaze"), "glaze"),
        (rollout("gh pr checkout 12", "", "running with session ID 7") + POLL, "glaze"),
        (rollout("git checkout glaze", home="c:\\src\\kiln", workdir="C:\\src\\kiln"), "glaze"),
        (rollout("git checkout glaze && make; git checkout -q main"), "main"),
        (rollout("for d in vendor/*; do cd $d; git checkout glaze; done"), "main"),
        (rollout("Push-Location ..\\wheel; git checkout glaze; Pop-Location"), "main"),
        (rollout("git checkout glaze", "error: pathspec 'glaze' did not match"), "main"),
        (rollout("git checkout glaze", workdir="/home/ada/wheel"), "main"),
        (rollout("cd vendor/clay && git checkout glaze"), "main"),
        (rollout("git -C ../wheel checkout glaze"), "main"),
        (rollout("ssh shed 'git fetch; git checkout glaze'"), "main"),
        (rollout("ssh shed <<EOF\ngit checkout glaze\nEOF"), "main"),
        (rollout("cat build.log"), "main"),
    ],
)
def test_codex_follows_a_checkout_in_its_own_folder(read, lines, branch):
    messages = read(lines).messages
    assert (messages[0].details.branch, messages[-1].details.branch) == ("main", branch)


def test_a_fork_begins_on_its_own_branch(read):
    meta = {"id": "fork", "forked_from_id": "session-1", "git": {"branch": "tin"}}
    header = codex_line("session_meta", meta | {"timestamp": iso(0), "cwd": "/home/ada/kiln"})
    later = codex_line("event_msg", {"type": "user_message", "message": "go on"}, 5)
    last = read([header, *rollout("git checkout glaze"), later]).messages[-1]
    assert (last.conversation, last.details.branch) == ("fork", "tin")


@pytest.mark.parametrize(
    ("before", "branch"),
    [
        ("ls", "glaze"),
        ("cd ../wheel", None),
        ("(cd ui && make)", "glaze"),
        ("pushd ui; make; popd", "glaze"),
        ("pushd ui", None),
    ],
)
def test_cursor_stays_in_the_folder_that_it_changed_to(read, before, branch):
    tables = histories.cursor_tables(["switch", "ok"], work=True)
    values = (row["value"] or {} for row in tables["cursorDiskKV"])
    second, first = (value["toolFormerData"] for value in values if "toolFormerData" in value)
    for call, command, output in ((first, before, ""), (second, "git switch glaze", SWITCHED)):
        call |= {"name": "run_terminal_cmd", "params": json.dumps({"command": command})}
        call["result"] = json.dumps({"output": output})
    assert read(histories.database(tables)).messages[-1].details.branch == branch
