"""Codex gives a slow command's output in parts, and any of them may hold what matters."""

import pytest

from tests.support.repositories import Repository
from tests.support.transcripts import codex_call, codex_session, iso, write_jsonl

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
