"""Finds the line of a program's output that says what went wrong."""

import re

LONGEST_ERROR = 160
LONGEST_LINE = 400  # of output that is searched; minified code is not
_LINES_ABOVE = 10  # a task runner's, among which the cause is looked for

# Windows' own programs write UTF-16, which hosts keep with a zero after each letter.
_UNSEEN = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|\x1b\(B|\x00")
# The most telling kind first. Of a traceback it is the last, and of a compiler's list the first.
_EXCEPTION = re.compile(
    r"FAILED [^\s(]"
    r"|(?:E +|Caused by: )?(?:[a-z_]+\.)*[A-Z]\w+(?:Error|Exception)(?: \[\w+\])?(?::|$)"
    r'|Exception in thread "|Unhandled exception\. '  # Java, .NET
    r"|\S+:\d+:(?:in [`'].* \([A-Z][\w:]+| .* \(SyntaxError)\)$"  # Ruby
)
# Python's may have any name, such as `DoesNotExist`.
_RAISED = re.compile(
    r"^Traceback \(most recent call last\):\r?\n(?: .*\n)++([\w.]+(?::.*)?)\r?$", re.M
)
# What `-gcflags=-m` prints has the form of an error.
_GO_REMARK = (
    r"(?:can(?:not)? inline|inlining call to|moved to heap:|leaking param|zero-copy string)"
    r"|.* (?:escapes to heap|does not escape)"
)
# In Go and Bun. It comes before any other error, since tests that pass log those too.
_FAILED_TEST = re.compile(r"^(?:--- FAIL:|\(fail\)) ")
_ERROR = re.compile(
    r"(?i:\b(?:error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+)?: )|\bnpm (?:error|ERR!) (?!code )"
    r"|\bpanicked at |^(?:--- )?FAIL\b|: command not found|\*\*\* .*Error \d"
    r"|^\d+:\d+ +error |^Diff in \S+|\bis not recognized as "
    rf"|^(?:vet: |\[\S+\] )?\S+\.go:\d+:\d+: (?!{_GO_REMARK})|: import cycle not allowed"
    r"|\): undefined reference to |^CMake Error\b|^\* What went wrong:|^terminate called after "
    r"|: \*\*\* .*  Stop\.$|\d Segmentation fault  |: No module named \S+$"
    r"|^ERR_PNPM_|^Error response from daemon: |^CONFLICT \("
)
# These say where, and the next line says what.
_HEADING = re.compile(
    r"(?:panicked at \S+:|^CMake Error .*:|^\* What went wrong:|^terminate called .*|^Error:)$"
)
_TALLY = re.compile(
    r"(?<![\d.])[1-9]\d* (?:failed\b|failing\b|[eE]rror\(s\))"
    r"|\b(?:Failures|\d, Errors): [1-9]\d*[,.]|\bFailed: +[1-9]\d*, Passed"
    r"|\d (?:example|test|assertion)s?, [1-9]\d* failures?\b|\b[1-9]\d* tests failed out of "
)
# That of a build tool, a test runner or a linter, which says least.
_VERDICT = re.compile(
    r"\bBUILD FAIL(?:ED|URE)|\] ERROR task failed|^Found [1-9]\d* errors?\b(?!.* 0 remaining)"
    r"|^FAILED \(\w+=\d|^\*\* \w+ FAILED \*\*|^\d+ files? would be reformatted"
)
# The others count only in a run that is known to have failed.
_COMPLAINT = re.compile(
    r"(?i)\b(?:(?<!\b0 )(?<!-)error|(?<!\b0 )failed|cannot|can't|denied|not found|no such|unable"
    r"|does(?: not|n't) exist|timed out|exceeding timeout)\b"
)
_HINT = re.compile(
    r"(?i:\b(?:invalid|unknown|unexpected|unrecogni[sz]ed|could not|no matches found"
    r"|unbound variable|nothing to commit|paths are ignored|issues found)\b)"
    r"|\bERR_\w+|\tfail\t|\bFAIL: |^(?:[❌✗✘]|gh:|GraphQL:) "
)
# A task runner's line says only that a step failed. The step's own lines say why.
_RELAYED = re.compile(
    r"\*\*\* .*Error \d|^npm (?:error|ERR!) Lifecycle script|ELIFECYCLE"
    r"|^error:? (?:Command failed with exit|script .* exited with|Recipe .* failed|test failed)"
)
_NO_ERROR = "Error: (none)"  # Gemini CLI ends each command's output with it
_LISTED = re.compile(r"(?:> *)?\d+ [│|] ")  # source, around an error's place
_SOURCE = re.compile(
    r'//|.*(?:\berror: (?:\{|[\w."]+[;,])$|\berror: \w+(?: \}|\))|": "echo '
    r'|\b(?:echo |print\(f?)"(?i:error): )'
)
_PASSES = re.compile(
    r"(?<![\d.])[1-9]\d* (?:passed|passing|pass)\b|Ran \d+ tests? .*\s+OK\b|\bBUILD SUCCESS"
)
_FAILS = re.compile(
    r"(?<![\d.])[1-9]\d* (?:failed|failing|fail|failures?|errors?)\b|\bFAIL"
    r"|\b(?:Failures|Errors): [1-9]"
)
# A test may log "Task 2 failed". A count follows a plural, or has the passes beside it.
_NUMBERED = re.compile(r"\b[A-Z][a-z]*[a-rt-z] \d+ failed\b(?!.*\d pass)")
_PREFIX = re.compile(r"^(?:(?:#\d+ )?\d+\.\d+|Output:) ")  # a build's seconds, a host's label
_NAMED = re.compile(r"""['"`]([\w:=,-]{2,})['"`]|(?<!\S)(--?\w[\w-]*)""")
_MISTYPED = re.compile(
    r"(?i)\b(?:un(?:known|recogni[sz]ed|expected) (?:argument|option|flag|linter|(?:sub)?command)s?"
    r"|parameter cannot be found|script not found|missing script)\b"
)
# These blame how or where it was run, whatever words they name.
_MISAIMED = re.compile(r"error: no library targets|go: cannot find main module|Unknown JSON field")
_NO_PROGRAM = re.compile(
    r"(?:zsh|\(eval\))(?::\d+)?: (?:command not found|no such file or directory): (\S+)"
    r"|\S*sh: (?:line \d+: )?(\S+): command not found"
)


def opens_with_an_error(line: str) -> bool:
    return any(sign.match(line) for sign in (_EXCEPTION, _ERROR, _TALLY))


def is_about_usage(error: str, command: str) -> bool:
    """Whether it finds fault with the command itself. Then nothing is broken."""
    named = (quoted or option for quoted, option in _NAMED.findall(error))
    is_mistyped = _MISTYPED.search(error) and any(word in command for word in named)
    return bool(is_mistyped or _MISAIMED.match(error))


def missing_program(error: str) -> str | None:
    found = _NO_PROGRAM.fullmatch(error)
    return found and (found[1] or found[2])


def has_passed(output: str) -> bool:
    """By a tally of tests after its last error: tests provoke errors on purpose."""
    output = _UNSEEN.sub("", output)
    tallies = list(_PASSES.finditer(output))
    has_failures = _FAILS.search(_NUMBERED.sub("", output))
    return bool(tallies) and not has_failures and not error_in(output[tallies[-1].end() :])


def error_in(output: str, *, failed: bool = False) -> str | None:
    """The line that best says what went wrong. Of a run that `failed`, a weaker sign will do."""
    output = _UNSEEN.sub("", output)
    lines = [line[:LONGEST_LINE].strip() for line in output.splitlines()]
    lines = [line for line in lines if line != _NO_ERROR]
    unlisted = [line for line in lines if not _LISTED.match(line)]
    lines = unlisted if len(unlisted) < len(lines) - 1 else lines  # one is no listing
    signs = (_FAILED_TEST, _ERROR, _TALLY, *((_COMPLAINT, _HINT) if failed else ()), _VERDICT)
    others = (each for s in signs for each in filter(s.search, lines) if not _SOURCE.match(each))
    raised = {line[:LONGEST_LINE].strip() for line in _RAISED.findall(output)}
    exceptions = (line for line in reversed(lines) if line in raised or _EXCEPTION.match(line))
    if not (line := next(exceptions, None) or next(others, None)):
        return None
    if _HEADING.search(line):
        line = " ".join(lines[lines.index(line) :][:2])
    elif failed and _RELAYED.search(line):
        above = reversed(lines[: lines.index(line)][-_LINES_ABOVE:])
        line = next((s for s in above if _COMPLAINT.search(s) and not _RELAYED.search(s)), line)
    line = _PREFIX.sub("", " ".join(line.split()))
    return line[:LONGEST_ERROR] + "…" * (len(line) > LONGEST_ERROR)
