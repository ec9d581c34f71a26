import pytest

from query.work.error_lines import error_in, has_passed

TRACEBACK = 'Traceback (most recent call last):\n  File "kiln.py", line 1, in <module>\n    fire()'


@pytest.mark.parametrize(
    ("before", "reason", "after"),
    [
        ("Summary: 0 error(s)", "12:4 error The cone is missing", "1 problem"),
        ("1 failing", "AssertionError [ERR_ASSERTION]: no cone", ""),
        ("2 failing", "Error: Timeout of 2000ms exceeded.", ""),
        ("", "Diff in src/kiln.rs:32:", "- Error {"),
        ("Error: deadline exceeded", "--- FAIL: TestDoor (0.01s)", "FAIL"),
        ("error: queue is full", "(fail) kiln > fires [2ms]", "1 fail"),
        ("# kiln", "door.go:60:16: hinge undefined", ""),
        ("", "go: The term 'go' is not recognized as a name of a cmdlet", ""),
        ("Auto-merging kiln.py", "CONFLICT (content): Merge conflict in kiln.py", ""),
        (
            "",
            "test result: FAILED. 5 passed; 1 failed",
            "error: test failed, to rerun it",
        ),
        ("[INFO] BUILD FAILURE", "[ERROR] Kiln.java:[3,4] cannot find symbol", ""),
        ("", "KilnTest > fires() FAILED", "BUILD FAILED in 3s"),
        ("Traceback (most recent call last):", "AssertionError: cold", "FAILED (failures=1)"),
        ("", "/opt/bin/python: No module named kiln", ""),
        ("", "The following paths are ignored by one of your .gitignore files:", "dist"),
    ],
)
def test_the_line_that_says_why(before, reason, after):
    assert error_in(f"{before}\n  {reason}\n{after}", failed=True) == reason


@pytest.mark.parametrize(
    ("before", "reason", "after"),
    [
        (
            "",
            'Exception in thread "main" java.lang.IllegalStateException: cold',
            "\tat K.f(K.java:1)",
        ),
        (
            'Exception in thread "main" java.lang.IllegalStateException: cold',
            'Caused by: java.lang.NumberFormatException: For input string: "x"',
            "\tat K.f(K.java:1)",
        ),
        ("", "Unhandled exception. System.InvalidOperationException: cold", "   at Kiln.Main()"),
        ("", "kiln.rb:1:in '<main>': undefined method 'fire' for nil (NoMethodError)", "nil.fire"),
        ("", "kiln.rb:1:in `read': No such file or directory - cone (Errno::ENOENT)", ""),
        ("", "kiln.rb:2: syntax errors found (SyntaxError)", "    | ^ unexpected end-of-input"),
        (TRACEBACK, "Exception: cold", ""),
        (TRACEBACK, "kiln.models.Cone.DoesNotExist: Cone matching query is gone", ""),
        (TRACEBACK, "StopIteration", "done"),
        (
            "# kiln [kiln.test]",
            "./door_test.go:3:29: undefined: hinge",
            "FAIL\tkiln [build failed]",
        ),
        ("", "[lint] door.go:2:14: hinge is unused (unused)", "[lint] ERROR task failed"),
        ("$ biome check --error-on-warnings", "Found 2 errors.", ""),
        ("", "ERR_PNPM_NO_SCRIPT Missing script: fire", ""),
        ("", "Error response from daemon: ports are not available", ""),
        ("", "** TEST FAILED **", ""),
        ("", "2 files would be reformatted", ""),
        ("# [kiln]", "vet: ./door.go:2:14: undefined: hinge", ""),
        ("", "kiln.c:(.text+0xa): undefined reference to `fire'", "collect2: error: ld returned 1"),
        ("", "make: *** No rule to make target 'glaze'.  Stop.", ""),
        ("", "bash: line 1: 17866 Segmentation fault      ./kiln", ""),
        ("", "thread 'main' panicked at src/kiln.rs:1:37:\nno cone", "stack backtrace:"),
        ("", "CMake Error at CMakeLists.txt:3 (message):\n  no cone", ""),
        ("", "terminate called after throwing an instance of 'cold'\n  what():  no cone", ""),
        (
            "FAILURE: Build failed with an exception.",
            "* What went wrong:\nNo cone.",
            "BUILD FAILED",
        ),
    ],
)
@pytest.mark.parametrize("failed", [True, False])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_crash_shows_without_its_exit(before, reason, after, failed, newline):
    output = f"{before}\n{reason}\n{after}".replace("\n", newline)
    assert error_in(output, failed=failed) == " ".join(reason.split())


def test_an_error_whose_text_is_on_the_next_line():
    assert error_in("Error: \n   0: no cone\n", failed=True) == "Error: 0: no cone"


def test_also_if_that_is_a_task_runners():
    output = "terminate called after throwing an instance of 'int'\nmake: *** [fire] Error 134"
    assert error_in(output, failed=True) == " ".join(output.split())


def test_errors_that_a_linter_has_fixed_are_none():
    assert error_in("Found 3 errors (3 fixed, 0 remaining).") is None
    assert error_in("Found 12 errors (2 fixed, 10 remaining).")


def test_output_that_windows_wrote_as_utf_16():
    output = "Access is denied.\r\n".encode("utf-16-le").decode()
    assert error_in(output, failed=True) == "Access is denied."


@pytest.mark.parametrize(
    "source",
    [
        "error: {",
        "  error: DetailedError;",
        'error: "cold",',
        "/// A missing file is not an error: it is skipped",
        '"test": "echo \\"Error: no test specified\\" && exit 1",',
    ],
)
def test_source_that_was_printed_is_no_error(source):
    assert error_in(source) is None


@pytest.mark.parametrize(
    "tally",
    [
        "{} Error(s)",
        "Tests: 3, Assertions: 3, Failures: {}.",
        "Tests run: 3, Failures: {}, Errors: 0",
        "Tests run: 3, Failures: 0, Errors: {}, Skipped: 0",
        "Failed: {}, Passed: 2",
        "3 examples, {} failures",
        "3 runs, 3 assertions, {} failures, 0 errors, 0 skips",
        "50% tests passed, {} tests failed out of 4",
    ],
)
def test_a_tally_counts_unless_it_is_zero(tally):
    assert error_in(tally.format(2)) == tally.format(2)
    assert error_in(tally.format(0)) is None


def test_what_go_says_of_its_optimisations_is_no_error():
    remarks = ["can inline fire", "moved to heap: cone", "... argument does not escape"]
    output = "".join(f"./kiln.go:3:6: {remark}\n" for remark in remarks)
    assert error_in(output) is None
    assert error_in(output + "./kiln.go:9:2: undefined: x") == "./kiln.go:9:2: undefined: x"


@pytest.mark.parametrize(
    "tally",
    [
        " 0 fail",
        " 1 fail",
        " 0 fail\n 1 error",
        "Tests 2 failed | 9 passed",
        "Suite 2 failed | 9 passed",
        " 0 fail\n2 failed, 9 passed",
    ],
)
def test_a_runners_own_tally_outweighs_what_its_tests_log(tally):
    assert has_passed(f"error: Item 3 failed\n\n 12 pass\n{tally}\n") == (tally == " 0 fail")
