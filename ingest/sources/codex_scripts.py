"""The commands of a script, for the versions of Codex that record no event for them."""

import re
from typing import NamedTuple

from ingest.sources.values import Json, as_text, parse_json

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
# Only a literal: a command that the script puts together is not known.
_COMMAND = re.compile(
    rf'^ *//.*|\btools\.exec_command\(\s*\{{\s*(?:"?\w+"?\s*:\s*(?:{_STRING}|\w+)\s*,\s*)*?'
    rf'"?cmd"?\s*:\s*({_STRING})\s*[,}}]',
    re.MULTILINE,
)
_FOLDER = re.compile(rf'[{{,]\s*"?workdir"?\s*:\s*({_STRING})')
_PATIENCE = re.compile(r'\byield_time_ms"?\s*:\s*(\d{1,9})')
_DURATION = re.compile(r"Script completed\nWall time (\d{1,9}(?:\.\d+)?) seconds")
_DEFAULT_PATIENCE_MS = 10_000
_POLL = re.compile(r'\btools\.write_stdin\([^)]{0,200}?\bsession_id"?\s*:\s*(\d{1,10})\b')
_CTRL_C = re.compile(r"\\u0003|\\x03")
_CELL = re.compile(r"Script running with cell ID (\S+)")


class _Forms(NamedTuple):
    json: re.Pattern[str]
    line: re.Pattern[str]


def _forms(word: str, ending: str) -> _Forms:
    start = r'^\{(?:"chunk_id":[^{}\n]{0,200}?)?'
    return _Forms(
        re.compile(rf'{start}"{word}{ending}":(-?\d{{1,10}}),', re.MULTILINE),
        re.compile(rf"(?im)^{word}(?:{ending})?[ =:]+(-?\d{{1,10}})$"),
    )


_EXITS, _SESSIONS = _forms("exit", "_code"), _forms("session", "_id")


class Progress(NamedTuple):
    """How far a script's commands have come."""

    cell: str | None = None  # the script runs on, and a `wait` will name this
    session: str | None = None  # its command runs on, and a `write_stdin` will name this
    exit_code: int | None = None
    has_ended: bool = False


def commands_in(script: str) -> Json:
    """As the arguments of one call, since they share one output."""
    literals = filter(None, _COMMAND.findall(script))  # a comment gives none
    commands = "\n".join(as_text(parse_json(each)) for each in literals).strip()
    folder = _FOLDER.search(script)
    return {"cmd": commands, "workdir": folder and parse_json(folder[1])} if commands else {}


def session_polled_by(script: str) -> str | None:
    """The id of the process that it waits for or writes to, if it does nothing else."""
    poll = _POLL.search(script)
    return poll[1] if poll and script.count("tools.") == 1 else None


def interrupts(script: str) -> bool:
    return bool(_CTRL_C.search(script))


def progress_of(script: str, output: str, *, is_late: bool = False) -> Progress:
    """`is_late` if a `wait` gave the output, whose time is then not that of the whole script."""
    if cell := _CELL.match(output):
        return Progress(cell=cell[1])
    commands = script.count("tools.exec_command(") or 1  # or else it polls one
    codes = list(map(int, _printed(_EXITS, "exit_code", script, output)))
    if len(codes) == commands and len(set(codes)) == 1:  # or else one may be a lookup
        return Progress(exit_code=codes[0], has_ended=True)
    if session := _printed(_SESSIONS, "session_id", script, output):
        return Progress(session=session[-1] if commands == 1 else None)
    if not (took := _DURATION.match(output)):
        return Progress()
    # A command that outlasts the time that it was given returns as if it had ended.
    patience = min(map(int, _PATIENCE.findall(script)), default=_DEFAULT_PATIENCE_MS)
    was_quick = not is_late and float(took[1]) * 1000 < patience
    return Progress(has_ended=was_quick or ".session_id" in script)


def _printed(forms: _Forms, field: str, script: str, output: str) -> list[str]:
    """From the results as JSON, or from lines of their own if the script prints that field."""
    return forms.json.findall(output) or (
        forms.line.findall(output) if f".{field}" in script else []
    )
