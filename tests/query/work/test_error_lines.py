import pytest

from query.work.error_lines import error_in


@pytest.mark.parametrize(
    ("before", "reason", "after"),
    [
        ("Summary: 0 error(s)", "12:4 error The cone is missing", "1 problem"),
        ("1 failing", "AssertionError [ERR_ASSERTION]: no cone", ""),
        ("2 failing", "Error: Timeout of 2000ms exceeded.", ""),
        ("", "Diff in src/kiln.rs:32:", "- Error {"),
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
    ],
)
def test_the_line_that_says_why(before, reason, after):
    assert error_in(f"{before}\n  {reason}\n{after}", failed=True) == reason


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
        "Failed: {}, Passed: 2",
        "3 examples, {} failures",
    ],
)
def test_a_tally_counts_unless_it_is_zero(tally):
    assert error_in(tally.format(2)) == tally.format(2)
    assert error_in(tally.format(0)) is None
