import json

import pytest

from tests.support.coding import Coding
from tests.support.transcripts import codex_script, codex_session, write_jsonl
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
        ("Caused by: java.io.IOException: expected\n[INFO] BUILD SUCCESS", "passed"),
        ("Tests run: 5, Failures: 1, Errors: 0\n[INFO] BUILD SUCCESS", "failed"),
        ("Ran 3 tests in 1s\n\nFAILED (failures=1)", "failed"),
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


@pytest.mark.parametrize(
    ("command", "output", "outcome"),
    [
        ("npm test -- --grep 'door|flue'", "ERROR: no extension", "passed"),
        ("ls | grep flue && make", "error: provoked", "passed"),
        ("git stash; cargo test; git stash pop", "thread 'a' panicked at a.rs:1:2:", "failed"),
        ("./fire --check\ncd ..", "error: no cone", "with no outcome"),
        ("make test\ngit diff", "+    error: the cone bent", "with no outcome"),
        ("git add -A; git commit -m 'Fix 3 failing tests'", "Fix 3 failing tests", "no outcome"),
        ("go test -v | grep -E 'PASS|FAIL' | wc -l", "254", "passed"),
        ("pytest --co | grep -c test_error", "3", "passed"),
        ("mvn test | tail", "[INFO] BUILD FAILURE", "failed"),
        ("python fire.py || true", "ValueError: no cone", "failed"),
        ("ssh shed 'pytest; echo done'", "1 failed", "failed"),
        ("python load.py | tail", "Imported: 900, Failed: 2.", "passed"),
        ("set -e; ./fire; ./cool", "error: provoked", "passed"),
        ("ssh shed './fire | tail'", "error: no cone", "failed"),
        ("tsc | grep -c 'error TS'", "58", "failed"),
        ("tsc | grep error | wc -l", "      3", "failed"),
        ("tsc | grep error | wc -l", "      0", "passed"),
        ("pytest -v | grep -c PASSED", "58", "passed"),
        ("docker ps || echo 'No docker here'", "No docker here", "with no outcome"),
        ("docker ps || echo 'No docker here'", "CONTAINER ID", "passed"),
    ],
)
def test_what_an_exit_of_0_says(memory, tmp_path, command, output, outcome):
    memory.mine(Coding("s").ask("Test the kiln.").run(command, output).write(tmp_path))
    assert memory.conversations("s").ended[-1].text.endswith(outcome)


def test_a_long_command_is_shown_from_the_step_that_counts(memory, tmp_path):
    script = "python - <<'EOF'\n" + "print('cone')\n" * 20 + "EOF\n"
    session = Coding("s").ask("Test the kiln.")
    session.run(f"{script}cargo test door", "error: no cone", exit_code=1)
    memory.mine(session.run(f"{script}cargo fmt && cargo test -q").write(tmp_path))
    (failed,) = memory.conversations("s").failed
    assert (failed.command, failed.passed_as) == ("… cargo test door", "… cargo test -q")


@pytest.mark.parametrize(("command", "is_unsolved"), [("./fire --con 6", False), ("make", True)])
def test_a_mistyped_command_failed_but_is_not_unsolved(memory, tmp_path, command, is_unsolved):
    session = Coding("s").ask("Fire the kiln.")
    session.run(command, "error: unexpected argument '--con' found", exit_code=2)
    memory.mine(session.write(tmp_path))
    assert len(memory.conversations("s").failed) == 1
    assert any(line.startswith("- Unsolved") for line in stopped(memory)) == is_unsolved


def test_a_lookup_that_finds_nothing_does_not_fail_a_script_of_codex(memory, tmp_path):
    source = "\n".join(f'text(await tools.exec_command({{cmd: "{c}"}}));' for c in ("rg a", "tsc"))
    printed = "\n".join(f'{{"chunk_id":"a","exit_code":{code},"output":""}}' for code in (1, 0))
    script = codex_script(source, f"Script completed\nWall time 1 seconds\nOutput:\n{printed}")
    lines = [*codex_session(["Build it."], session="s"), *script]
    memory.mine(write_jsonl(tmp_path / "rollout.jsonl", lines))
    assert memory.sql("SELECT command, failed FROM tool_calls").rows == [["rg a\ntsc", False]]


def test_a_result_that_a_script_of_codex_printed_as_json(memory, tmp_path):
    def script(code, output, call):
        result = {"chunk_id": "a1", "wall_time_seconds": 0, "exit_code": code, "output": output}
        printed = json.dumps(result, separators=(",", ":"))
        source = 'text(JSON.stringify(await tools.exec_command({cmd: "tsc"})));'
        return codex_script(
            source, f"Script completed\nWall time 1 seconds\nOutput:\n{printed}", call=call
        )

    runs = [*script(2, 'Checking\nNo "cone" found: cannot go on\n', "a"), *script(0, "", "b")]
    memory.mine(
        write_jsonl(tmp_path / "rollout.jsonl", [*codex_session(["Build it."], session="s"), *runs])
    )
    (failed,) = memory.conversations("s").failed
    assert failed.error == 'No "cone" found: cannot go on' and failed.passed
    assert memory.sql("SELECT exit_code FROM tool_calls ORDER BY 1").rows == [[0], [2]]


@pytest.mark.parametrize(
    ("closing", "is_left"),
    [
        ("The worktree remains unchanged.", False),
        ("The headers show the remaining limits.", False),
        ("Two remaining failures are in the door.", True),
        ("Only the chimney remains.", True),
        ("The flue remains untested.", True),
    ],
)
def test_what_remains_is_not_always_work(memory, tmp_path, closing, is_left):
    memory.mine(Coding("s").ask("Build the kiln.").reply(closing).write(tmp_path))
    assert [each.text for each in memory.conversations("s").left] == [closing] * is_left


@pytest.mark.parametrize(
    ("command", "output", "exit_code", "outcome"),
    [
        ("pytest >log 2>&1; tail log", "1 failed", 0, "failed"),
        ("pytest 2>&1 > /tmp/log\necho $?\ntail -n 5 /tmp/log", "1\n1 failed", 0, "failed"),
        ("pytest &>log; cat log | tail", "ValueError: expected\n2 passed", 0, "passed"),
        ("pytest >log; grep FAILED log", "", 1, "passed"),
        ("pytest >log; grep -c FAILED log", "2", 0, "failed"),
        ("pytest >log; head -1 log", "collecting", 0, None),
        ("pytest >log; tail notes", "1 failed", 0, None),
        ("pytest >log && tail log", "1 failed last time", 0, "passed"),
        ("pytest >log & tail log", "1 failed", 0, None),
        ("pytest 2>err >out; tail -1 out", "1 failed", 0, "failed"),
        ("pytest >log; head -1 log; tail -1 log", "collecting\n[100%]", 0, "passed"),
        ("pytest >log; grep -c PASSED log; grep FAILED log", "12", 1, "passed"),
        ("pytest >log; rc=$?; tail log; exit $rc", "error: on purpose", 0, None),
        ("set -e; pytest >log; tail log", "error: on purpose", 0, "passed"),
    ],
)
def test_a_log_that_is_read_back_is_the_commands_output(
    memory, tmp_path, command, output, exit_code, outcome
):
    session = Coding("s").ask("Test the kiln.").run("pytest", "3 failed", exit_code=1)
    memory.mine(session.run(command, output, exit_code=exit_code).write(tmp_path))
    (failure,) = memory.conversations("s").failed
    assert (failure.attempts, bool(failure.passed)) == (
        1 + (outcome == "failed"),
        outcome == "passed",
    )


@pytest.mark.parametrize(
    ("command", "output", "exit_code"),
    [
        ("go test", "[Request interrupted by user for tool use]\n=== RUN   TestKiln", 137),
        ("gh pr checks 7", "lint\tpending\t0", 8),
        ("curl example.com/crashes >all.txt; grep start all.txt", "fatal: no start", 0),
        ("./list >catalog.json; cat catalog.json", "fatal: no start", 0),
        ("./fire >>kiln.log 2>&1; tail kiln.log", "fatal: yesterday\nfired", 0),
        ("git fetch && rg cone | head", 'fire.sh:3: echo "ERROR: no cone"', 0),
    ],
)
def test_what_was_stopped_or_only_quotes_an_error_did_not_fail(
    memory, tmp_path, command, output, exit_code
):
    session = Coding("s").ask("Test the kiln.").run(command, output, exit_code=exit_code)
    memory.mine(session.write(tmp_path))
    assert not memory.conversations("s").failed


@pytest.mark.parametrize(
    ("output", "later", "is_unsolved"),
    [
        ("CONFLICT (content): Merge conflict in flue.py", "git add . && git commit", False),
        ("CONFLICT (content): Merge conflict in flue.py", "git add .", True),
        ("fatal: Could not resolve host", "git commit", True),
    ],
)
def test_a_commit_ends_a_merge_conflict(memory, tmp_path, output, later, is_unsolved):
    session = Coding("s").ask("Update the kiln.").run("git pull", output, exit_code=1).run(later)
    memory.mine(session.write(tmp_path))
    assert any(line.startswith("- Unsolved") for line in stopped(memory)) == is_unsolved
    assert bool(memory.conversations("s").failed[0].passed) != is_unsolved


@pytest.mark.parametrize("later", ["git merge --abort", "git reset --hard"])
def test_a_commit_does_not_finish_a_merge_that_was_given_up(memory, tmp_path, later):
    conflict = "CONFLICT (content): Merge conflict in flue.py"
    session = Coding("s").ask("Update the kiln.").run("git pull", conflict, exit_code=1)
    memory.mine(session.run(later).run("git commit -m door").write(tmp_path))
    assert not memory.conversations("s").failed[0].passed


@pytest.mark.parametrize(
    ("command", "output", "is_unsolved"),
    [
        ("make lint", "error: no cone", True),
        ("git stash && make lint; git stash pop", "error: no cone", False),
        ("golangci-lint run --enable=cone,flue", "Error: unknown linters: 'cone,flue'", False),
        ("git stash && git pull && git stash pop && make lint", "error: no cone", True),
        ("pytest", "FAILED a.py::test_b - ValueError: Unknown JSON field 'id'", True),
        ("cargo test --lib", "error: no library targets found in package `kiln`", False),
        ("gh api repos/a/kiln/pulls/7 --jq .body", "gh: Not Found (HTTP 404)", False),
        ("gh api repos/a/kiln/pulls/7 -f body=done", "gh: Not Found (HTTP 404)", True),
    ],
)
def test_a_probe_leaves_nothing_unsolved(memory, tmp_path, command, output, is_unsolved):
    memory.mine(Coding("s").ask("Lint the kiln.").run(command, output, exit_code=1).write(tmp_path))
    assert any(line.startswith("- Unsolved") for line in stopped(memory)) == is_unsolved


@pytest.mark.parametrize(
    ("command", "missing", "later", "is_unsolved"),
    [
        ("python fire.py", "python", "./fire.sh", False),
        ("python fire.py", "python", "ls", True),
        ("pytest", "pytest", "make test", False),
        ("pytest", "pytest", "git commit -m door", True),
        ("make test", "protoc", "git commit -m door", True),
    ],
)
def test_a_missing_program_is_unsolved_until_another_does_its_work(
    memory, tmp_path, command, missing, later, is_unsolved
):
    output = f"zsh:1: command not found: {missing}"
    session = Coding("s").ask("Fire it.").run(command, output, exit_code=127).run(later)
    memory.mine(session.write(tmp_path))
    assert any(line.startswith("- Unsolved") for line in stopped(memory)) == is_unsolved


def test_a_call_that_was_denied_did_not_fail(memory, tmp_path):
    denied = "Permission for this tool use was denied."
    session = Coding("s").ask("Build it.").call("Bash", {"command": "make"}, denied, failed=True)
    memory.mine(session.write(tmp_path))
    assert not memory.conversations("s").failed


def test_a_pasted_error_is_settled_by_the_tests_that_pass_after_the_edits(memory, tmp_path):
    session = Coding("s").ask("See this:\n\nValueError: no cone").edit("fire.py")
    memory.mine(session.write(tmp_path))
    assert not memory.conversations("s").failed[0].passed
    memory.mine(session.run("make test").write(tmp_path))
    assert memory.conversations("s").failed[0].passed_as == "make test"
    memory.mine(session.run("pytest", "ValueError: no cone", exit_code=1).write(tmp_path))
    assert not any(failure.passed for failure in memory.conversations("s").failed)
