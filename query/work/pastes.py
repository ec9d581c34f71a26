"""Tells what a person typed from the output that they pasted, and finds the error in output."""

import re
from collections.abc import Iterator

LONGEST_ERROR = 160
_LONGEST_LINE = 400  # of output that is searched; minified code is not

_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_PROMPT = re.compile(
    r"^[ ]{0,3}(?:\([\w.-]+\) )?"
    r"(?:[$%❯λ]|➜ +\S+(?: git:\(\S+\))?(?: ✗)?|[\w.-]+@[\w.-]+[: ]\S{0,200} ?[$#%]"
    r"|(?:PS )?[A-Za-z]:\\[^>\n]{0,200}(?<![ =-])>)"
    r"(?:(?: +|(?<=>))(?P<command>[A-Za-z./~][^\n]*)| *)$",
    re.MULTILINE,
)
_BLOCK = re.compile(
    r"^ *(```|~~~).*?(?:^ *\1|\Z)|^<([A-Za-z][\w-]{2,40})(?: [^<>\n]*)?>.*?(?:</\2>|\Z)",
    re.MULTILINE | re.DOTALL,
)
# Spec Kit's prompts, of which a host without slash commands keeps the whole template.
_TEMPLATE = re.compile(r"\s*## User Input\s+```text\n(.*?)\n?```\s+You \*\*MUST", re.DOTALL)
_OUTPUT = re.compile(
    r"\W{0,2}(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} +\d+ )?\d\d:\d\d:\d\d"  # a log's time
    r"|\W{0,2}(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|FAIL|FAILED|PASS|PASSED)\b"
    r"|\[(?i:trace|debug|info|warn|warning|error)\]|(?:time|ts|level)="
    r"|Traceback \(|\s+File \"|\s+at \S+.*:\d+|[\w./\\-]+\.\w+[:(]\d+[:,)]"
    r"|diff --git|@@ |[{}\]]|\s*\"[\w-]+\": |\s*=> |.*[{};]$"
)
# The most telling kind first. Of a traceback it is the last, and of a compiler's list the first.
_EXCEPTION = re.compile(r"(?:FAILED \S+|(?:E +)?(?:[a-z_]+\.)*[A-Z]\w+(?:Error|Exception)(?::|$))")
_ERROR = re.compile(
    r"(?i:\b(?:error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+)?: )|\bnpm (?:error|ERR!) (?!code )"
    r"|\bpanicked at |^(?:--- )?FAIL\b|(?<![\d.])[1-9]\d* (?:failed|failing)\b"
    r"|: command not found|\*\*\* .*Error \d"
)
_COMPLAINT = re.compile(
    r"(?i)\b(?:error|failed|cannot|can't|denied|not found|no such|unable"
    r"|timed out|exceeding timeout)\b"
)
_LISTED = re.compile(r"(?:> *)?\d+ [│|] ")  # source, around an error's place
_NUMBERED = re.compile(r" ?\+ +(\d{1,6})(?: |$)|\s*(\d{1,6}) │ ")  # by a terminal, if they run on
_PASSES = re.compile(r"(?<![\d.])[1-9]\d* (?:passed|passing|pass)\b|Ran \d+ tests? .*\s+OK\b")
_FAILS = re.compile(r"(?<![\d.])[1-9]\d* (?:failed|failing|fail|failures?|errors?)\b|\bFAIL")
_PREFIX = re.compile(r"^(?:(?:#\d+ )?\d+\.\d+|Output:) ")  # a build's seconds, a host's label


def own_words(text: str) -> str:
    """Without code blocks, tagged blocks, shell sessions, and paragraphs of a program's output."""
    text = text.replace("\r\n", "\n")
    text = _BLOCK.sub("\n\n", filled[1] if (filled := _TEMPLATE.match(text)) else text)
    if prompts := list(_PROMPT.finditer(text)):
        # Output has paragraphs of its own, so only a last one can be the person's again.
        output, _, after = text[prompts[-1].end() :].rstrip().rpartition("\n\n")
        if not prompts[-1]["command"]:
            after = f"{output}\n\n{after}"
        elif not output or after.startswith((" ", ">")):
            after = ""
        text = f"{text[: prompts[0].start()]}\n\n{after}"
    return "\n\n".join(filter(None, map(_before_output, text.split("\n\n"))))


def is_template(text: str) -> bool:
    return bool(_TEMPLATE.match(text.replace("\r\n", "\n")))


def _before_output(paragraph: str) -> str:
    kept, lines = [], paragraph.split("\n")
    numbers = {int(found[1] or found[2]) for line in lines if (found := _NUMBERED.match(line))}
    is_listing = any(number + 1 in numbers for number in numbers)
    for line in lines:
        start = line[:_LONGEST_LINE].rstrip()
        if is_listing and _NUMBERED.match(start):
            break
        if _OUTPUT.match(start) or _EXCEPTION.match(start) or _ERROR.match(start):
            break
        kept.append(line)
    return "\n".join(kept).strip()


def pasted_runs(text: str) -> Iterator[tuple[str, str]]:
    """Each command of a pasted shell session, with its output."""
    prompts = list(_PROMPT.finditer(text := text.replace("\r\n", "\n")))
    for prompt, end in zip(prompts, [*(p.start() for p in prompts[1:]), len(text)], strict=False):
        if prompt["command"] and (output := text[prompt.end() : end].strip(" \n`")):
            yield prompt["command"].strip(), output


def has_passed(output: str) -> bool:
    """By a tally of tests after its last error: tests provoke errors on purpose."""
    output = _COLOUR.sub("", output)
    tallies = list(_PASSES.finditer(output))
    return bool(tallies) and not _FAILS.search(output) and not error_in(output[tallies[-1].end() :])


def is_typed(error: str, text: str) -> bool:
    """Whether that line of a message is among the person's own words."""
    return error.removesuffix("…") in " ".join(own_words(text).split())


def error_in(output: str, *, failed: bool = False) -> str | None:
    """The line that best says what went wrong. Of a run that `failed`, a weaker sign will do."""
    lines = [line[:_LONGEST_LINE].strip() for line in _COLOUR.sub("", output).splitlines()]
    unlisted = [line for line in lines if not _LISTED.match(line)]
    lines = unlisted if len(unlisted) < len(lines) - 1 else lines  # one is no listing
    found = [next(filter(_EXCEPTION.match, reversed(lines)), None)]
    found += [next(filter(sign.search, lines), None) for sign in (_ERROR, _COMPLAINT)[: 1 + failed]]
    if not (line := next(filter(None, found), None)):
        return None
    line = _PREFIX.sub("", " ".join(line.split()))
    return line[:LONGEST_ERROR] + "…" * (len(line) > LONGEST_ERROR)
