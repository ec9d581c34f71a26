import pytest

from tests.support.coding import Coding
from tests.support.wake_ups import stopped


@pytest.mark.parametrize(
    ("command", "output", "is_unsolved"),
    [
        ("npx tsc 2>&1 | grep 'a|b'", "", False),
        ('npx tsc | findstr /i "flue"', "Command failed with exit code 1.", False),
        ("npx tsc | grep flue", "error: no compiler", True),
        ("ls | grep flue && npx tsc", "", True),
        ("npm run build && ls dist | grep main", "Failed to compile.", True),
        ("npx tsc || grep flue log", "", True),
    ],
)
def test_a_filter_that_finds_nothing_is_no_failure(memory, tmp_path, command, output, is_unsolved):
    memory.mine(
        Coding("s").ask("Build the kiln.").run(command, output, exit_code=1).write(tmp_path)
    )
    assert any(line.startswith("- Unsolved") for line in stopped(memory)) == is_unsolved


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("error: no database\n\n 12 pass\n 0 fail", "passed"),
        ("error: no database\n\n 11 pass\n 1 fail", "failed"),
        ("12 passed\nerror: no coverage", "failed"),
        ("FAIL Too little is covered\n12 passed", "failed"),
        ("ValueError: expected\nRan 2 tests in 1s\n\nOK", "passed"),
    ],
)
def test_behind_a_pipe_a_tally_outweighs_an_earlier_error(memory, tmp_path, output, outcome):
    memory.mine(Coding("s").ask("Test the kiln.").run("bun test | tail", output).write(tmp_path))
    assert stopped(memory)[-1] == f"- Cut off after: `bun test | tail`, which {outcome}"
    assert bool(memory.conversations("s").failed) == (outcome == "failed")


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "is_solved"),
    [
        ("tsc | grep error", "", 1, True),
        ("tsc | grep -v error", "", 1, False),
        ("tsc | grep passed", "", 1, False),
        ("cd kiln && tsc | grep error", "cd: kiln: No such file or directory", 1, False),
        ("tsc | tail; vitest | tail", "a.ts: error TS2322: no cone\n12 passed", 0, False),
        ("git diff --name-only | xargs tsc", "", 0, False),
    ],
)
def test_which_piped_run_settles_a_failure(memory, tmp_path, command, output, exit_code, is_solved):
    session = Coding("s").ask("Build the kiln.").run("tsc", "error: no cone", exit_code=2)
    memory.mine(session.run(command, output, exit_code=exit_code).write(tmp_path))
    assert bool(memory.conversations("s").failed[0].passed) == is_solved


def test_an_error_fails_a_command_whose_host_gives_no_exit_code(memory, tmp_path):
    session = Coding("s").ask("Push the kiln.")
    memory.mine(
        session.call("run_terminal_cmd", {"command": "git push"}, "fatal: no").write(tmp_path)
    )
    assert memory.sql("SELECT failed, exit_code FROM tool_calls").rows == [[False, None]]
    assert [each.error for each in memory.conversations("s").failed] == ["fatal: no"]


def test_a_long_instruction_about_an_error_is_no_pasted_error(memory, tmp_path):
    words = "Read the recipe, and if it is missing, say Error: no recipe" + " and stop there" * 9
    memory.mine(Coding("s").ask(words).write(tmp_path))
    assert memory.conversations("s").failed == []


def test_a_cancelled_command_was_refused(memory, tmp_path):
    session = Coding("s").ask("Build the kiln.")
    session.call("Bash", {"command": "make"}, "[Operation Cancelled] Reason: none", failed=True)
    memory.mine(session.write(tmp_path))
    assert stopped(memory)[2:] == ["- Cut off after: `make`, which was refused"]


@pytest.mark.parametrize(
    ("pipe", "output", "is_solved"),
    [
        ("head -3", "one\ntwo\nthree", False),
        ("head -n 3", "one\ntwo\nthree", False),
        ("head", "line\n" * 10, False),
        ("Select-Object -First 3", "one\ntwo\nthree", False),
        ("head -3", "one\ntwo", True),
        ("head -3", "one\ntwo\n12 passed", True),
        ("tail -3", "one\ntwo\nthree", True),
    ],
)
def test_a_run_that_head_cut_short_proves_nothing(memory, tmp_path, pipe, output, is_solved):
    session = Coding("s").ask("Fire the kiln.").run("node fire.js", "Error: cold", exit_code=1)
    memory.mine(session.run(f"node fire.js 2>&1 | {pipe}", output).write(tmp_path))
    assert bool(memory.conversations("s").failed[0].passed) == is_solved
