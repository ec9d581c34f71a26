"""Tells what a person typed from the output that they pasted."""

import re
from collections.abc import Iterator

from query.work.error_lines import LONGEST_LINE, opens_with_an_error

_PROMPT = re.compile(
    r"(?:^[ ]{0,3}(?:\([\w.-]+\) ){0,2}"
    r"(?:[$%❯λ]|➜ +\S+(?: git:\(\S+\))?(?: ✗)?|[\w.-]+@[\w.-]+[: ]\S{0,200} ?[$#%]"
    r"|(?:PS )?[A-Za-z]:\\[^>\n]{0,200}(?<![ =-])>)"
    # A paste may begin on the line of the person's words, if its prompt is unmistakable.
    r"|(?<=[ :])(?:\([\w.-]{1,40}\) ){0,2}"
    r"(?:[\w.-]{1,40}@[\w.-]{1,80}:[~/]\S{0,200}[$#]|PS [A-Z]:\\[^>\n]{0,200}>)"
    r"(?! (?:and|but|or|so|is|in|on|when|with|then|which|that)\b)(?=.{1,400}(?<!\w[.?!])\n.))"
    r"(?:(?: +|(?<=>))(?P<command>[A-Za-z./~][^\n]*)| *)$",
    re.MULTILINE,
)
# Test runners put a prompt's sign before a stack frame, and before a file with its tally.
_REPORTED_PLACE = re.compile(r"(?:\S+ ){0,2}\S+\.\w+:\d+:\d+\s*$|\S+\.\w+ +\(\d")
_CLAUDES_SCREEN = ("⏺", "⎿")  # whose prompt stands before a request, not a command
_BLOCK = re.compile(
    r"^ *(```|~~~).*?(?:^ *\1|\Z)|^<([A-Za-z][\w-]{2,40})(?: [^<>\n]*)?>.*?(?:</\2>|\Z)",
    re.MULTILINE | re.DOTALL,
)
# Spec Kit's prompts, of which a host without slash commands keeps the whole template.
_TEMPLATE_HEADING = "## User Input"
_TEMPLATE = re.compile(rf"\s*{_TEMPLATE_HEADING}\s+```text\n(.*?)\n?```\s+You \*\*MUST", re.DOTALL)
_OUTPUT = re.compile(
    r"\W{0,2}(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} +\d+ )?\d\d:\d\d:\d\d"  # a log's time
    r"|\W{0,2}(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|FAIL|FAILED|PASS|PASSED)\b"
    r"|\[(?i:trace|debug|info|warn|warning|error)\]|(?:time|ts|level)="
    r"|Traceback \(|\s+File \"|\s+at \S+.*:\d+|[\w./\\-]+\.\w+[:(]\d+[:,)]"
    r"|diff --git|@@ |[{}\]]|\s*\"[\w-]+\": |\s*=> |.*[{};]$"
    r"|=== (?:RUN|NAME|PAUSE|CONT) |⏺ |\s*⎿"  # Go's tests, Claude Code's screen
)
# A log that begins on the line of the person's words.
_TAGGED_LOG = re.compile(r"(?<=[^\s\]]) (?:\[[\w:. -]{2,30}\] .{0,400}(?:\n|\Z)){3}")
_NUMBERED = re.compile(r" ?\+ +(\d{1,6})(?: |$)|\s*(\d{1,6}) │ ")  # by a terminal, if they run on


def own_words(text: str) -> str:
    """Without code blocks, tagged blocks, shell sessions, and paragraphs of a program's output."""
    text = text.replace("\r\n", "\n")
    text = _BLOCK.sub("\n\n", filled[1] if (filled := _TEMPLATE.match(text)) else text)
    if prompts := list(_PROMPT.finditer(text)):
        # Output has paragraphs of its own, so only a last one can be the person's again.
        output, _, after = text[prompts[-1].end() :].rstrip().rpartition("\n\n")
        if not prompts[-1]["command"]:
            after = f"{output}\n\n{after}"
        elif not output or after.startswith((" ", ">")) or _repeats(after, output):
            after = ""
        text = f"{text[: prompts[0].start()]}\n\n{after}"
    return "\n\n".join(filter(None, map(_before_output, text.split("\n\n"))))


def _repeats(paragraph: str, output: str) -> bool:
    """As the log of a program that restarts does."""
    return paragraph.partition("\n")[0] in output.split("\n")


def is_template(text: str) -> bool:
    return bool(_TEMPLATE.match(text.replace("\r\n", "\n")))


def opens_a_template(start: str) -> bool:
    return start.lstrip().startswith(_TEMPLATE_HEADING)


def _before_output(paragraph: str) -> str:
    kept, lines = [], _TAGGED_LOG.split(paragraph, 1)[0].split("\n")
    numbers = {int(found[1] or found[2]) for line in lines if (found := _NUMBERED.match(line))}
    is_listing = any(number + 1 in numbers for number in numbers)
    for line in lines:
        start = line[:LONGEST_LINE].rstrip()
        if is_listing and _NUMBERED.match(start):
            break
        if _OUTPUT.match(start) or opens_with_an_error(start):
            break
        kept.append(line)
    return "\n".join(kept).strip()


def pasted_runs(text: str) -> Iterator[tuple[str, str]]:
    """Each command of a pasted shell session, with its output."""
    signs = _PROMPT.finditer(text := text.replace("\r\n", "\n"))
    prompts = [sign for sign in signs if not _is_a_report(sign)]
    for prompt, end in zip(prompts, [*(p.start() for p in prompts[1:]), len(text)], strict=False):
        output = text[prompt.end() : end].strip(" \n`")
        if prompt["command"] and output and not output.startswith(_CLAUDES_SCREEN):
            yield prompt["command"].strip(), output


def _is_a_report(sign: re.Match[str]) -> bool:
    return sign[0].lstrip().startswith("❯") and bool(_REPORTED_PLACE.match(sign["command"] or ""))


def is_typed(error: str, text: str) -> bool:
    """Whether that line of a message is among the person's own words."""
    return error.removesuffix("…") in " ".join(own_words(text).split())
