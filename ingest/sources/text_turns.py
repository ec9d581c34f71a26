"""Cutting plain text or Markdown into turns and conversations."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from eventlog.errors import InvalidInputError
from ingest.sources import limits
from ingest.sources.records import Role
from ingest.sources.values import parse_time

_USERS = ("User", "Human", "You", "Me", "Prompt")
_ASSISTANTS = (
    "Assistant",
    "AI",
    "ChatGPT",
    "Claude",
    "Gemini",
    "Copilot",
    "Codex",
    "GPT",
    "Bot",
    "Model",
    "Response",
)
_NAMES = [*_USERS, *_ASSISTANTS]
_STAMP = r"[^\]\)\n]{0,30}\d[^\]\)\n]{0,30}"
_BEFORE = rf"(?:\[(?P<before>{_STAMP})\] ?|(?P<bare>\d{{4}}-\d\d-\d\d[ T][\d:.]+Z?) (?:- )?)?"
_AFTER = rf"(?: ?[\[(](?P<after>{_STAMP})[\])])?"
_WHO = rf"(?P<name>{'|'.join([*_NAMES, *map(str.upper, _NAMES)])}|user|human|assistant){_AFTER}"
_COLOUR = r"(?:\x1b\[[\d;]{0,20}m){0,4}"  # as in a captured terminal
_END = r"[ \t]*\r?$"

# A file uses one style. The others, inside its messages, are just text.
STYLES = {
    "said": re.compile(rf"(?:#{{1,6}} )?(?:\*\*)?{_WHO} said:(?:\*\*)? ?"),
    "heading": re.compile(rf"#{{1,6}} (?:[^\w\s]{{1,3}} )?(?:\*\*)?{_WHO}:?(?:\*\*)?:?{_END}"),
    "bold": re.compile(rf"{_BEFORE}\*\*{_WHO}(?::\*\*|\*\*:|\*\*{_END}) ?"),
    "plain": re.compile(rf"{_COLOUR}{_BEFORE}{_COLOUR}{_WHO}{_COLOUR}[:：](?!//|:){_COLOUR} ?"),
    "quote": re.compile(r"[>❯] "),
}
BANNER = re.compile(r"^[^\w>]*(?:Claude Code v\d|Welcome to Claude Code)")
SESSION_HEADER = re.compile(
    r"(?:#{1,3}|[=\-*]{3,}) ?(?:new )?(?:conversation|session|chat|transcript)\b", re.IGNORECASE
)
DETAIL = re.compile(r"[-*_ ]*[A-Z][\w ]{1,20}[*_]*:[*_]* +(.{1,100}?)\s*$")
RULE = re.compile(r"\s*(?:-{3,}|={3,}|\*{3,}|_{3,})\s*$")

_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
_CHANGING_DATE = re.compile("exported|updated|modified", re.IGNORECASE)
_HEADER_LINES = 16


@dataclass
class Turn:
    role: Role  # "system" for what stands before a conversation's first marker
    marker: str = ""
    timestamp: str = ""
    lines: list[str] = field(default_factory=list)  # as written, marker included
    code_until: int = 0  # how many of them reach to the end of the last code block
    size: int = 0

    def text(self) -> str:
        """Without the marker, and without the blank lines and the rule that part turns."""
        if STYLES["quote"].fullmatch(self.marker):
            lines = [line[2:] if line[1:2] == " " else line[1:] for line in self.lines]
        else:
            lines = ["".join(self.lines[:1])[len(self.marker) :], *self.lines[1:]]
        filled = [index for index, line in enumerate(lines) if line.strip()]
        if len(filled) > 1 and RULE.match(lines[filled[-1]]):
            filled.pop()
        return "".join(lines[filled[0] : filled[-1] + 1]).rstrip("\r\n") if filled else ""

    def date(self) -> str:
        """A date among the lines of a header, such as `Date: 2026-03-05`."""
        for line in self.lines[:_HEADER_LINES]:
            if _CHANGING_DATE.search(line[:200]):
                continue
            detail = DETAIL.match(line[:200])
            stamp = re.search(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[\d:.+Z-]*)?", line[:200])
            for text in (detail and detail[1], stamp and stamp[0]):
                if text and not text.isdigit() and parse_time(text):
                    return text
        return ""


def read_turns(lines: Iterable[str], style: str) -> Iterator[Turn]:
    """Every line lands in one turn. Each conversation opens with a system turn, maybe empty."""
    turn = Turn("system")
    titled = False
    fence = ""
    for line in lines:
        following = None if fence else _turn_opened_by(line, style, turn)
        if following:
            if turn.role == "system":
                titled = turn.text().startswith("# ")
            header = _cut_header(turn, titled) if following.role == "user" else None
            yield from filter(None, (turn, header))
            turn = following
        turn.lines.append(line)
        turn.size += len(line)
        if turn.size > limits.MAX_RECORD_CHARACTERS:
            raise InvalidInputError(f"a message is {limits.TOO_LARGE}")
        if mark := _FENCE.match(line[len(turn.marker) :] if following else line):
            if not fence and turn.marker not in ("> ", "❯ "):
                fence = mark[1]
            elif fence and mark[1].startswith(fence) and line.strip() == mark[1]:
                fence, turn.code_until = "", len(turn.lines)
    yield turn


def _turn_opened_by(line: str, style: str, current: Turn) -> Turn | None:
    marker = STYLES[style].match(line)
    if style == "quote":
        if current.role == "user":
            return None if line.startswith((">", "  ")) or marker else Turn("assistant")
        return Turn("user", marker[0]) if marker else None
    if not marker:
        return None
    role: Role = "user" if marker["name"].capitalize() in _USERS else "assistant"
    stamps = (marker.groupdict().get(group) for group in ("before", "bare", "after"))
    return Turn(role, marker[0], next(filter(None, stamps), ""))


def _cut_header(turn: Turn, titled: bool) -> Turn | None:
    """Take the next conversation's header off the end of a turn, if it has one."""
    if turn.role == "system":
        return None
    floor = max(1, turn.code_until, len(turn.lines) - _HEADER_LINES)
    start = None
    only_details = True
    for index in reversed(range(floor, len(turn.lines))):
        line = turn.lines[index][:200]
        is_title = SESSION_HEADER.match(line) or (titled and line.startswith("# "))
        if BANNER.match(line) or (only_details and is_title):
            start = index
            break
        only_details &= not line.strip() or bool(RULE.match(line) or DETAIL.match(line))
    if start is None:
        return None
    if start > floor and turn.lines[start - 1].startswith("╭"):
        start -= 1
    header = Turn("system", lines=turn.lines[start:])
    del turn.lines[start:]
    return header
