"""Aider's `.aider.chat.history.md`: `####` before prompts, and `>` before the program's output."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby, pairwise
from typing import Literal

from eventlog.keys import derive_key
from ingest.sources.conversation import by_user
from ingest.sources.markdown_lines import sections, without_margins
from ingest.sources.prompts import HOST
from ingest.sources.source import Abandoned, Ignored, Message, Record, Source, SourceFile
from ingest.sources.turns import Turns, mark_of

Voice = Literal["prompt", "output", "reply"]

HISTORY_FILE = ".aider.chat.history.md"
_HEADER = re.compile(r"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\s*")
_PROMPT = re.compile(r"####(?: |$)")
_OUTPUT = re.compile(r">(?: |$)")
_HARD_BREAK = "  "  # ends every line that Aider writes itself, unless an editor has trimmed it
_NUMBERED = re.compile(r"#### \W*(?:Step |Option )?\d")
_COMMAND = re.compile(r"(/[a-z][a-z-]*(?!\S)|!)\s*")
_SPEAKING = ("/ask", "/code", "/architect", "/context", "/help", "/ok")
_RUNNING = {"/run": "", "/test": "", "!": "", "/git": "git "}
_FED_BACK = ("# Fix any errors below", "I ran this command:", "Here is the content of http")
_MODEL = re.compile(r"(?:Main model|Models?): (\S+)")
_TOKENS = re.compile(r"([\d,.]{1,15})(k?) (sent|cache write|cache hit|received)")
_EDITED, _RUNS = "Applied edit to ", "Running "
_COMMITTED = re.compile(r"Commit ([0-9a-f]{7,40}) ")
_UNDONE = re.compile(r"(?:Removed: |Commit `(?=\w+` was reset and removed))([0-9a-f]{7,40})\b")
_ROUTINE = (
    *(
        "Aider v",
        "Weak model: ",
        "Editor model: ",
        "Git repo: ",
        "Repo-map: ",
        "Use /help",
        "Cost: ",
    ),
    *("^C ", "You can use /undo", "Restored previous", "VSCode terminal detected"),
)


def _recognises(file: SourceFile) -> bool:
    return file.path.name == HISTORY_FILE or bool(_HEADER.match(file.head.lstrip()))


def _read(file: SourceFile) -> Iterator[Record]:
    folder = file.path.parent.as_posix() if file.path.name.startswith(".aider") else ""
    for header, lines in sections(file, _HEADER):
        runs = [
            (voice, [line for _, line in run]) for voice, run in groupby(_voiced(lines), _voice)
        ]
        opening = next(("\n".join(run) for voice, run in runs if voice == "prompt"), "")
        started = header[1] if header else ""
        id = derive_key("aider", started, mark_of(opening))
        turns = Turns(id, cwd=folder.removeprefix("."), started=_from_local(started))
        yield from _session(turns, runs)
        yield from turns.finish()


def _from_local(written: str) -> float | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(written).timestamp()
    return None


def _voice(line: tuple[Voice, str]) -> Voice:
    return line[0]


def _voiced(lines: list[str]) -> Iterator[tuple[Voice, str]]:
    """Each line without its marker. A reply may have headings and quotations of its own."""
    after_breaks = {
        following.strip()
        for line, following in pairwise([*lines, ""])
        if line.startswith(("#### ", ">")) and line.endswith(_HARD_BREAK)
    }
    is_exact = "" in after_breaks  # a formatter keeps only those inside a paragraph
    voice: Voice = "output"
    before = spoken = ""
    is_open = is_fenced = False  # inside output of several lines, of which only the first is marked
    for line in _rejoined(lines) if after_breaks and not is_exact else lines:
        is_own = line.endswith(_HARD_BREAK) if is_exact else not is_fenced
        may_be_heading = not is_exact and (spoken.endswith(":") or _NUMBERED.match(line))
        may_prompt = voice == "prompt" or (not before.strip() and not (spoken and may_be_heading))
        goes_on = voice != "reply" or line.startswith(("> Tokens: ", "> Commit "))
        if is_own and _PROMPT.match(line) and (may_prompt or not spoken):
            voice, text, is_open = "prompt", line[5:], False
        elif is_open or (_OUTPUT.match(line) and (is_own or (is_exact and goes_on))):
            voice, text, is_open = "output", line if is_open else line[2:], not is_own
        else:
            voice, text = "reply", line
        if voice == "reply":
            is_fenced ^= line.lstrip().startswith("```")
            spoken = line.strip() or spoken
        else:
            text, spoken = text.removesuffix(_HARD_BREAK), ""
        before = line
        yield voice, text


def _rejoined(lines: list[str]) -> Iterator[str]:
    """A formatter takes each line of a prompt for a heading, and puts a blank line after it."""
    opening = ""  # of the prompt
    for line, following in pairwise([*lines, ""]):
        if line.strip():
            opening = (opening or line) if _PROMPT.match(line) else ""
        elif opening and not _COMMAND.match(opening, 5) and _PROMPT.match(following):
            continue
        else:
            opening = ""
        yield line


class _Commits:
    """The edits in each of Aider's commits, which `/undo` takes back."""

    def __init__(self) -> None:
        self.pending: list[str] = []  # ids
        self._edits: dict[str, list[str]] = {}

    def note(self, line: str) -> Iterator[Record]:
        if made := _COMMITTED.match(line):
            self._edits[made[1]], self.pending = self.pending, []
        elif undone := _UNDONE.match(line):
            yield from map(Abandoned, self._edits.pop(undone[1], ()))


def _session(turns: Turns, runs: list[tuple[Voice, list[str]]]) -> Iterator[Record]:
    asked: str | None = None  # the last prompt, until it is answered
    has_begun = is_running = False
    commits = _Commits()
    for voice, lines in runs:
        text = without_margins(lines)
        if voice == "output":
            kept: list[str] = []
            yield from _output(turns, lines, kept, commits)
            if is_running:
                yield from turns.answer("typed", without_margins(kept), failed=None)
            elif has_begun:  # what comes before the first prompt may name API keys
                yield from turns.note(without_margins(kept), HOST)
        elif voice == "reply" and text:
            yield from turns.raw_reply(text)
            asked = None
        elif voice == "prompt":
            found = _COMMAND.match(text)
            command, words = (found[1], text[found.end() :]) if found else ("", text)
            has_begun, is_running = True, command in _RUNNING
            if words == asked and not command:
                continue  # `/ask` and its like write their words a second time
            turns.begin_with(text)
            commits.pending.clear()
            asked = words if command else None
            if is_running:
                yield from by_user(
                    turns.use("typed", "shell", {"command": _RUNNING[command] + words})
                )
            elif text.startswith(_FED_BACK):
                yield from turns.note(text, HOST)
            elif command in ("", *_SPEAKING) and words != "<blank>":
                yield from turns.typed(words, command=command)
            else:
                yield Ignored("command")


def _output(
    turns: Turns, lines: Iterable[str], kept: list[str], commits: _Commits
) -> Iterator[Record]:
    may_run = False
    for line in lines:
        may_run |= line.startswith("Run shell command")
        if model := _MODEL.match(line):
            turns.model = model[1]
        elif line.startswith("Tokens: "):
            counts = {name: _count(number, k) for number, k, name in _TOKENS.findall(line)}
            tokens = map(counts.get, ("sent", "received", "cache hit", "cache write"))
            yield from turns.spent_in_all(f"{turns.turn}/{turns.position}", *tokens)
        elif line.startswith(_EDITED):
            edit = list(turns.used("edit", {"path": line.removeprefix(_EDITED).strip()}))
            commits.pending += (record.id for record in edit if isinstance(record, Message))
            yield from edit
        elif may_run and line.startswith(_RUNS):  # Aider keeps neither its output nor its outcome
            yield from turns.used("shell", {"command": line.removeprefix(_RUNS)}, failed=None)
        elif line.startswith(_ROUTINE):
            yield Ignored("status line")
        else:
            kept.append(line)
            yield from commits.note(line)


def _count(number: str, thousands: str) -> int:
    with suppress(ValueError):
        return round(float(number.replace(",", "")) * (1000 if thousands else 1))
    return 0


SOURCE = Source(format="aider", version=3, recognises=_recognises, read=_read)
