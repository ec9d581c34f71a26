"""What a command line does to the exits and the output of its steps."""

import re
from itertools import pairwise

from query.work.commands import FILTER, Step, acts, is_check, kind_of, steps_of
from query.work.shell import STOPS_AT_A_FAILURE, pipelines_of, run_remotely

_HEAD = re.compile(
    r"head(?: (?:-n ?|--lines[= ]|-)(\d{1,9}))?$"
    r"|(?i:select(?:-object)? -first) (\d{1,9})$"
)
_HEAD_LINES = 10  # unless it is told
_SEEKS_FAULTS = re.compile(r"(?i)(?!.* -\w*v).*(?:error|fail|warn)")
_COUNTS = re.compile(r"(?:e?grep|rg)(?: .*)? -[a-zA-Z]*c|wc -l$")
_ECHO = re.compile(r"echo [\"']?([^\"'$]+)")
_NONZERO = re.compile(r"^ *[1-9]\d*\s*\Z", re.MULTILINE)
_QUOTES_TEXT = re.compile(r"(?:cat|head|tail|sed|nl|e?grep|rg|git (?:commit|diff|grep|log|show))\b")
_SEEKS_ERRORS = re.compile(r"(?i)(?!.* -\w*v|.*pass).*\b(?:error|fail)")  # and counts nothing else


def hides_an_exit(command: str) -> bool:
    """Whether a step is followed by a pipe or `||`, so that the exit is another's."""
    return any(
        any(map(acts, lines if then == "||" else lines[:-1]))
        or any(map(hides_an_exit, filter(None, map(run_remotely, lines))))
        for lines, then in pipelines_of(command)
    )


def steps_passed_over(command: str) -> list[Step]:
    """Those whose failure would not end it, as in `make; ls`."""
    pipelines = pipelines_of(command)
    stops = any(STOPS_AT_A_FAILURE.match(lines[0]) for lines, _ in pipelines)
    going_on = ("||", "&") if stops else ("||", "&", ";", "\n")
    end = max((n + 1 for n, each in enumerate(pipelines) if each.then in going_on), default=0)
    remote = filter(None, (run_remotely(lines[-1]) for lines, _ in pipelines))
    own = (step for lines, _ in pipelines[:end] for step in steps_of(lines[-1]))
    return [*own, *(step for each in remote for step in steps_passed_over(each))]


def hides_a_check(command: str) -> bool:
    """And prints no file or message, in which an error may only be mentioned."""
    quotes = any(_QUOTES_TEXT.match(lines[0]) for lines, _ in pipelines_of(command))
    return not quotes and any(map(kind_of, steps_passed_over(command)))


def fell_back(command: str, output: str) -> bool:
    """Whether a step's `|| echo` has spoken."""
    said = output.splitlines()
    for (lines, then), (following, _) in pairwise(pipelines_of(command)):
        echo = then == "||" and acts(lines[-1]) and _ECHO.match(following[0])
        if echo and any(line.strip().startswith(echo[1].strip()) for line in said):
            return True
    return False


def ends_in_a_filter(command: str) -> bool:
    """Whether its exit says only if a line matched. It has steps."""
    *before, last = (lines for lines, _ in pipelines_of(command))
    return bool(FILTER.match(last[-1])) and not any(acts(s) for lines in before for s in lines)


def seeks_faults(command: str) -> bool:
    """Of one that ends in a filter: whether finding nothing is good news."""
    return bool(_SEEKS_FAULTS.match(pipelines_of(command)[-1].commands[-1]))


def counted_faults(command: str, output: str) -> bool:
    """Whether it ends by counting a check's lines of error, and found some. It has steps."""
    first, *later = pipelines_of(command)[-1].commands
    seeks = any(FILTER.match(line) and _SEEKS_ERRORS.match(line) for line in later)
    checks = any(map(is_check, steps_of(first)))
    return bool(checks and seeks and _COUNTS.match(later[-1]) and _NONZERO.search(output))


def lines_kept(command: str) -> int | None:
    """How many a `head` lets through of what a step prints."""
    later = (s for lines, _ in pipelines_of(command) if any(map(acts, lines)) for s in lines[1:])
    heads = filter(None, map(_HEAD.match, later))
    return min((int(head[1] or head[2] or _HEAD_LINES) for head in heads), default=None)
