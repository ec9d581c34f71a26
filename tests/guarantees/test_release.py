"""A program written against a release keeps working: things may be added, but none may go.

`recorder.py` wrote `releases/`. When a test here fails, mend the code and not the recording.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib

import httpx2
import mcp
import pytest

from mnemolog import Memory
from tests.guarantees import interfaces, meanings, replies
from tests.guarantees.interfaces import run
from tests.guarantees.leftovers import unpack
from tests.guarantees.snapshot import RELEASES, breaks, read_snapshot
from tests.support.hosts import wait_until
from tests.support.processes import MNEMOLOG
from tests.support.servers import connected
from tests.support.transcripts import claude_session, write_jsonl
from tests.support.webserver import bearer, web_server

PARTS = {
    "python-names": lambda folder: interfaces.python_names(),
    "result-types": replies.result_types,
    "command-replies": replies.command_replies,
    "failures": replies.failures,
    "native-server": replies.native_server,
    "palace-server": replies.palace_server,
    "meanings": meanings.meanings,
}
HOSTS = ("claude-code", "codex", "gemini", "cursor", "claude-desktop")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it was recorded on Linux")


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def machine(tmp_path):
    with interfaces.scratch_machine(tmp_path) as folder:
        yield folder


def assert_kept(path, current):
    found = breaks(read_snapshot(path), current)
    assert not found, "\n".join(found)


def answer(*words):
    return json.loads(run(*words, "--json").out)


def hook(words, **payload):
    """What a hook tells the assistant. It always exits 0, and complains on stderr."""
    done = subprocess.run(words, input=json.dumps(payload), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), words
    return json.loads(done.stdout).get("hookSpecificOutput", {})


def texts_once_stored():
    wait_until(lambda: answer("status")["hooks"]["queued"] == 0)
    with Memory() as memory:
        return {chunk.text for chunk in memory.recall(limit=100).results}


def test_command_lines_are_accepted(release, machine):
    path = release / "command-lines.txt"
    assert_kept(path, interfaces.command_lines(read_snapshot(path)))


@pytest.mark.slow
def test_the_recorder_finds_every_command_line_of_the_release(release):
    # In a process of its own, since the recorder replaces the package `tests`.
    code = "import json, recorder; print(json.dumps(recorder.declared_commands(), default=list))"
    found = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=RELEASES.parent))
    assert_kept(release / "command-lines.txt", {line: set(found[line]) for line in found})


@pytest.mark.parametrize("part", PARTS)
def test_nothing_is_lost(release, machine, part):
    assert_kept(release / f"{part}.txt", PARTS[part](machine))


def test_only_additions_pass():
    released = {"add": {"text", "needs text", "wing=None"}, "pin": {"id"}}
    grown = {"add": {"text", "wing=None", "room=None"}, "pin": {"id:text"}, "unpin": {"needs id"}}
    assert breaks(released, grown) == []
    assert breaks(released, {"add": {"text", "needs text", "needs room"}}) == [
        "add: lost wing=None",
        "add: newly needs room",
        "pin: is gone",
    ]


@pytest.fixture
def installed(release, machine):
    """The assistants' settings, as the release's `install` wrote them."""
    return unpack(release / "installed-settings.txt", machine)


def parsed(path):
    return (tomllib if path.suffix == ".toml" else json).loads(path.read_text("utf-8"))


def test_installed_hooks_run(installed, machine):
    run("identity", "I tend the kiln.")
    saved = set()
    commands = [
        (host_event, shlex.split(handler["command"]))
        for path in installed
        for host_event, groups in parsed(path).get("hooks", {}).items()
        for group in groups
        for handler in group["hooks"]
    ]
    assert len(commands) >= 18
    for number, (host_event, words) in enumerate(commands):
        session, text = f"session-{number}", shlex.join(words[-3:])
        talk = write_jsonl(machine / f"{session}.jsonl", claude_session([text], session=session))
        told = hook(words, session_id=session, cwd=str(machine), transcript_path=str(talk))
        if host_event == "SessionStart":
            assert told["hookEventName"] == host_event
            assert "I tend the kiln." in told["additionalContext"]
        elif {"stop", "precompact", "session-end"}.intersection(words):
            saved.add(text)
    assert len(saved) >= 9
    assert saved <= texts_once_stored()


@pytest.mark.parametrize(
    "line",
    [
        "hook session-start --store other",
        "--palace=other hook run --hook session-start --harness codex",
        "hook --json --hook=session-start --palace other --harness=gemini-cli",
    ],
)
def test_other_spellings_of_a_hook(machine, line):
    run("identity", "I tend the kiln.", "--store", "other")
    assert "I tend the kiln." in hook([*MNEMOLOG, *line.split()])["additionalContext"]


def test_installed_servers_run(installed):
    run("add", "The kiln burns gas.")
    settings = [parsed(path) for path in installed]
    tables = [each.get("mcpServers") or each.get("mcp_servers") for each in settings]
    entries = [table["mnemolog"] for table in tables if table]
    assert len(entries) == len(HOSTS)
    variables = {name: value for name, value in os.environ.items() if name != "MNEMOLOG_STORE"}
    for command, *words in {(entry["command"], *entry["args"]) for entry in entries}:
        with connected(
            mcp.StdioServerParameters(command=command, args=words, env=variables)
        ) as call:
            assert call("search", query="kiln")["results"][0]["text"] == "The kiln burns gas."


@linux_only
def test_installed_settings_are_recognised(installed):
    def states():
        checks = answer("doctor")["checks"]
        return [(each["subject"], each["state"]) for each in checks if each["subject"] in HOSTS]

    def entries():
        return [len(re.findall(r'-m"?,?\s+"?mnemolog', path.read_text())) for path in installed]

    before = entries()
    assert all(before)
    assert sorted(states()) == [(host, "ok") for host in sorted(HOSTS)]
    assert [run("install", host).status for host in HOSTS] == [0] * len(HOSTS)
    assert entries() == before
    assert sorted(states()) == [(host, "ok") for host in sorted(HOSTS)]


@linux_only
def test_installed_settings_are_removed(installed):
    assert [run("uninstall", host).status for host in HOSTS] == [0] * len(HOSTS)
    assert [path for path in installed if path.exists() and "mnemolog" in path.read_text()] == []


def test_hook_files_are_taken_up(release, machine):
    unpack(release / "hook-files.txt", machine)
    hooks = answer("status")["hooks"]
    assert hooks["queued"] == 3
    assert hooks["last_saved_at"]
    assert [failure["hook"] for failure in hooks["failures"]] == ["stop"]

    third = hook([*MNEMOLOG, "hook", "prompt"], session_id="waiting", cwd=str(machine / "kiln"))
    assert "reminder" in third["additionalContext"]
    assert texts_once_stored() == {"taken by a killed worker", "waiting in the queue"}
    assert answer("status")["hooks"]["failures"] == hooks["failures"]


def test_tokens_still_sign_in(release, machine):
    token = unpack(release / "hook-files.txt", machine)[machine / "token"]
    with web_server(machine / "store") as web:
        grant = httpx2.get(f"{web.base}/api/whoami", headers=bearer(token), trust_env=False).json()
    assert (grant["name"], grant["access"], grant["wings"]) == ("ada", "read", ["kiln"])
