import pytest

from projections.catalog.work import ToolCall
from query.work.error_lines import error_in
from query.work.failures import failures_in
from query.work.pastes import own_words, pasted_runs
from tests.support.coding import template


def run(command, failed=False, changed=(), folder=None):
    return ToolCall(object(), "Bash", command, (), changed, folder, None, failed, None)


def test_a_failure_reaches_to_the_success_and_a_relapse_is_another():
    first, second, third = (run("make", True) for _ in range(3))
    wrong, right, look = run(None, changed=("a",)), run(None, changed=("b",)), run("cat b")
    passed = run("make")

    solved, relapse = failures_in([first, wrong, second, look, right, passed, third])

    assert solved == ([first, second], [wrong, second, look, right], passed)
    assert solved.remedy == [right]
    assert (relapse.attempts, relapse.success) == ([third], None)


@pytest.mark.parametrize(
    ("failed", "passed", "is_solved"),
    [
        ("npm run build", "cd web && npm run build 2>&1 | head -50", True),
        ("pytest -x tests/a.py::test_b", "CI=1 uv run python -m pytest -q > out.txt", True),
        (".venv/bin/mypy src", "ruff check && mypy src && git commit -m 'a; b'", True),
        ("make test", 'FLAGS="-O2 \n-g"; make test', True),
        ("make test", 'FLAGS="-O2 \t-g"', False),
        ("npm install", "npm install --legacy-peer-deps", True),
        ("git push", "git push --set-upstream origin glaze", True),
        ("git add a.css b.py", "git add b.py", True),
        ("node assets/build.js", "cd assets && node build.js", True),
        ("mix credo --strict lib/a.ex", "mix credo --strict", True),
        ("go test -run TestGlaze ./kiln/", "mise run test", True),
        ("npx tsc --noEmit", "npm run build", True),
        ("go test ./integration/...", "make test", False),
        ("pytest", "npm test", False),
        ("make test-slow", "make test", False),
        ("pytest", "make lint", False),
        ("git push", "git pull", False),
        ("git push origin main", "git push origin v1.2", False),
        ("git rebase main", "git rebase --abort", False),
        ("git rebase main", "git rebase --continue", True),
        ("git stash pop", "git stash list", False),
        ("git commit -m x && git push", "git push", False),
        ("pytest && ruff check .", "ruff check .", False),
        ("cargo build", "make -C docs build", False),
        ("./test-rig.sh verify", "make test", False),
        ("cd web && npm run build", "cd ../api && npm run build", False),
        ("cd web && npm run build", "cd /srv/kiln/web/ && npm run build", True),
        ("git -C kiln push", "git -C kiln pull", False),
        ("python a/run.py", "python b/run.py", False),
        ("pytest", "pytest tests/a.py", False),
        ("pytest a.py b.py", "pytest a.py", False),
        ("pytest tests/a.py::test_b", "pytest tests/ -q", True),
        ("pytest tests_of_glaze", "pytest tests", False),
        ("ruff check src", "ruff check .", True),
        ("go test ./...", "go test", False),
        ("go test ./kiln", "go test -v", False),
        ("go test ./kiln/door", "go test ./kiln", False),
        ("go test ./kiln/door", "go test ./kiln/...", True),
        ("go test", "go test ./...", True),
        ("go test ./...", "go test -short ./...", False),
        ("go test ./...", "go test -run=TestDoor ./...", False),
        ("go test -run 'Door|Flue' ./kiln", "go test ./kiln", True),
        ("go test -tags=slow ./...", "go test ./...", False),
        ("go test -tags=integration ./...", "make test", False),
        ("pytest", "pytest --ignore=tests/a.py", False),
        ("pytest --deselect a.py", "pytest --deselect=a.py -q", True),
        ("pytest --ignore=a.py", "pytest --ignore=a.py --ignore=b.py", False),
        ("pytest --ignore=a.py", "pytest", True),
        ("pytest", "pytest --lf", True),
        ("cargo test", "cargo test --lib", False),
        ("cargo test --workspace", "cargo test", False),
        ("cargo test", "cargo test --workspace", True),
        ("jest", "npm test -- --testNamePattern=door", False),
        ("mvn test", "mvn test -Dtest=Door", False),
        ("make test lint", "make test", False),
        ("make -k test", "make test", True),
        ("pytest", "pytest --version", False),
        ("rtk bun run test", "bun run test", True),
        ("tsc", "tsc | grep door.ts || echo clean", False),
        ("tsc | grep door.ts", "tsc 2>&1 | grep door.ts", True),
        ("tsc", "tsc | grep -c 'error TS'", True),
        ("./fire", "./fire | grep cone", True),
        ("pytest", "echo 'a && pytest'", False),
        ("make test", "make", False),
        ("go test ./...", 'PATH="$PATH:/c/Program Files/Go/bin" go test ./...', True),
        ("go test ./...", '$env:CI = "1"; & "C:\\Program Files\\Go\\bin\\go.exe" test ./...', True),
        ("node --run kiln:check", "corepack pnpm run kiln:check", True),
        ("npm run kiln:check", "yarn kiln:fire", False),
        ("npx vitest", "fnm exec --using=24 -- pnpm exec vitest", True),
        ("cargo check --workspace", "cargo clippy --workspace", True),
        ("cargo check --workspace", "cargo test", False),
        ("cargo test", "cargo check", False),
        ("cargo build --target=wasm32-wasip1", "cargo test", False),
        ("npm test", "bun test", False),
        ("pytest", "cat > ci.sh <<eof\npytest\neof", False),
        ("make test", 'grep "1 << BITS" a.c\nmake test', True),
        ("cargo clippy -- -D warnings", "cargo clippy", False),
        (
            "cargo test",
            "python - <<'EOF'\nprint('a; b')\n" + "# glaze\n" * 999 + "EOF\ncargo test",
            True,
        ),
        ("cargo test", "cat > notes <<EOF\nit's done; cargo test\nEOF", False),
        ("cargo test", "git commit -m @'\nIt's done; cargo test\n'@", False),
        ("cargo test", "# the kiln's tests\ncargo test # and the door's", True),
        ("cargo test", "cat log |\n  cargo test", True),
        ("make && ./run", "make", False),
        ("pytest a.py -n 4 --timeout 60", "pytest a.py", True),
        ("go test ./a -timeout 60s", "go test -timeout 5m ./a", True),
        ("make -j 4 test", "make test", True),
        ("kill -9 12", "kill -9 13", False),
        ("go test -run 'FireLow|FireHigh' ./a", "go test -run Fire ./a", True),
        ("go test -run FireLow ./a", "go test -run 'Door|Fire' ./a", True),
        ("go test -run Fire ./a", "go test -run FireLow ./a", False),
        ("go test -run 'FireLow|Door' ./a", "go test -run Fire ./a", False),
        ("go test -run FireLow ./a", "go test -run 'Fire$' ./a", False),
        ("go test -run FireLow ./a", "go test -short -run Fire ./a", False),
        ("pytest -k fire_low", "pytest -k 'fire or door'", True),
        ("pytest -k fire_low", "pytest -k 'fire and not low'", False),
        ("docker build -t kiln_door .", "docker build -t kiln .", False),
        ("go test -tags=integration ./a", "mise run test:ci", True),
        ("npm run test:integration", "npm run test:all", True),
        ("npm run test:e2e", "npm run test:ci", False),
        ("npm run test:all", "npm run test:ci", False),
        ("make test lint", "make test-all", False),
        ("pytest", "npm run test:all", False),
        ("go build ./a", "go vet ./...", True),
        ("go build ./a", "go test -run Fire ./a", True),
        ("go build ./...", "go test ./a", False),
        ("go build ./...", "make test", True),
        ("go build -tags=e2e ./a", "go test ./a", False),
        ("go vet ./a", "go build ./a", False),
        ("go test ./...", "go test ./kiln/...", False),
        ("go test ./log", "go test ./internal/log", False),
        ("pytest", "pytest --splits 4 --group 2", False),
        ("npm test -- --seed 1234", "npm test -- --seed 99", False),
        ("cargo check --target wasm32-wasip1", "make test", False),
        ("npx playwright test", "make test-ci", False),
        ("tsc", "tsc | grep 'error TS' | grep -v tests/", False),
        ("bun run lint", "bun run lint:fix", True),
        ("go test ./kiln/door/...", "cd kiln && go test ./door/...", True),
        ("go test ./kiln/door", "go test ./door/hinge", False),
        ("python - <<EOF\nprint(a)\nEOF", "python - <<EOF\nprint(1)\nEOF", False),
    ],
)
def test_which_run_is_the_same_command(failed, passed, is_solved):
    (failure,) = failures_in([run(failed, True), run(passed)])
    assert bool(failure.success) == is_solved


@pytest.mark.parametrize(
    ("failed", "passed", "is_solved"),
    [
        (("make", "/kiln/api"), ("make", "/kiln/web"), False),
        (("cd api && make", "/kiln"), ("make", "/kiln/web"), False),
        (("make", "C:\\kiln\\api"), ("cd ..\\web; make", "c:/kiln/api"), False),
        (("make", "/kiln/api"), ("cd api && make", "/kiln"), True),
        (("make", "/kiln"), ("make", "/kiln/api"), True),
        (("make", "/kiln/api"), ("make", "/worktree/api"), True),
        (("make", "/kiln/api"), ("cd $API && make", "/kiln"), True),
        (("make", "/kiln/api"), ("make", None), True),
        (('cd "/My Kiln" && make', "/My Kiln"), ("make", "/My Kiln"), True),
        (("cd /My\\ Kiln 2>/dev/null; make", "/"), ("make", "/My Kiln"), True),
        (("cd /d C:\\My Kiln && make", "C:\\"), ("make", "c:/My Kiln"), True),
    ],
)
def test_a_run_in_another_folder_settles_nothing(failed, passed, is_solved):
    calls = [run(failed[0], True, folder=failed[1]), run(passed[0], folder=passed[1])]
    assert [bool(failure.success) for failure in failures_in(calls)] == [is_solved]


def test_one_command_may_fail_in_two_folders_and_pass_in_one():
    api, web = (run("make", True, folder=f"/kiln/{name}") for name in ("api", "web"))
    passed = run("make", folder="/kiln/web")
    assert not failures_in([api, run("make", True, folder="/kiln"), passed])[0].success
    found = failures_in([api, web, passed])
    assert [(each.attempts, each.success) for each in found] == [([api], None), ([web], passed)]


def test_a_chains_checks_may_pass_one_by_one():
    calls = [run("pytest && ruff check .", True), run("ruff check ."), run("pytest")]
    assert [failure.success for failure in failures_in(calls)] == [calls[2]]


def test_a_lookup_that_finds_nothing_is_no_failure_and_a_run_without_an_outcome_no_success():
    assert failures_in([run("cd a && grep x b | wc -l", True), run(None, True)]) == []
    on_windows = ['netstat -ano | findstr "5432"', "dir kiln", "Get-Content a | Select-String b"]
    others = ["find . | xargs -0 grep -l cone", "tmux capture-pane -p", "docker logs kiln"]
    assert failures_in([run(command, True) for command in on_windows + others]) == []
    assert failures_in([run("make", True), run("make", None)])[0].success is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Look:\n2026-01-02 03:04:05 We decided to retry.\nagain\n\nWhy?", "Look:\n\nWhy?"),
        ("Hm.\n❯ make\nbuilding\n\nWe chose gcc.\n\nWhat now?", "Hm.\n\nWhat now?"),
        ("ada@shed:~/kiln$ make\r\nWe chose gcc.\r\n", ""),
        ('<pasted_content id="1">\nAlways retry.\n</pasted_content>\nFix it.', "Fix it."),
        ("Use this.\n```\nNever mind.\n```", "Use this."),
        ('It says\nTraceback (most recent call last):\n  File "a.py"', "It says"),
        ("It fails.\nc:\\kiln>npm run dev\n\n> next dev\n\nWhy?", "It fails.\n\nWhy?"),
        ("It is in C:\\kiln.", "It is in C:\\kiln."),
        ("+ 8 - Cones no longer melt\n in the kiln\n + 9\n\nRemove that.", "Remove that."),
        *(
            (text, text)
            for text in (
                "Add retries.\n+ 3 attempts at most\n+ Never log the token.",
                "C:\\kiln\\app.py crashes at File > Save. Fix it.",
                "Move these:\nC:\\kiln\\old -> archive\nNever delete them.",
                "Use this:\n1 | admin\n2 | guest",
            )
        ),
        ("- 8 cones\n- 9 shelves", "- 8 cones\n- 9 shelves"),
        (template("Add cones."), "Add cones."),
        (template(""), ""),
        ("It costs\n$ 5 a day, at 10:30.", "It costs\n$ 5 a day, at 10:30."),
    ],
)
def test_a_persons_own_words(text, words):
    assert own_words(text) == words


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("KeyError: 'a'\n\nDuring handling\nValueError: no kiln", "ValueError: no kiln"),
        ("\x1b[31merror[E0119]:\x1b[0m clash\nerror: could not compile", "error[E0119]: clash"),
        (" => ERROR [3/9]\n12.5 npm error code 1\n12.6 npm error No disk", "npm error No disk"),
        ("FAILED a.py::test_b - assert 1\n1 failed", "FAILED a.py::test_b - assert 1"),
        ("404 | Error: no kiln", "404 | Error: no kiln"),
        ("Output: done\nError: (none)\nExit Code: 0", None),
        ("Output: fatal: no kiln", "fatal: no kiln"),
        ("  7 │ // error: never mind\n> 8 | throw Error: a\nerror: no kiln", "error: no kiln"),
        ("test result: ok. 10 passed; 0 failed\ntest_error_handling ok", None),
    ],
)
def test_the_line_that_says_what_went_wrong(output, line):
    assert error_in(output) == line


def test_each_command_of_a_pasted_session_has_its_own_output():
    assert list(pasted_runs("$ make\nfine\n$ ./run\nbad\n$ ")) == [
        ("make", "fine"),
        ("./run", "bad"),
    ]


@pytest.mark.parametrize(
    "command",
    [
        "gh run view 12 --log-failed | tail",
        "tar -xOf kiln.tgz README.md",
        'ssh -i key ada@shed "which glaze"',
        "ssh ada@shed 'journalctl -u kiln | grep cone'",
        'BASE=1a2b\nTOP="a b"\ngit diff $BASE',
    ],
)
def test_a_lookup_never_fails(command):
    assert failures_in([run(command, True)]) == []
