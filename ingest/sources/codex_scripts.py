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
_DEFAULT_PATIENCE_MS, _DEFAULT_POLL_MS = 10_000, 250
_POLL = re.compile(r'\btools\.write_stdin\([^)]{0,200}?\bsession_id"?\s*:\s*(\d{1,10})\b')
_CTRL_C = re.compile(r"\\u0003|\\x03")
# As in `EXIT=${r.exit_code}` or "EXIT=" + r.exit_code
_LABELLED = re.compile(
    r"""["'`](?:\\n)*([\w =:-]{1,40})(?:\$\{|["'] ?\+ ?)\w+\.(exit_code|session_id)\b"""
    r"(?:\}([^$`\\\n]{0,10}))?"
)
_CELL = re.compile(r"Script running with cell ID (\S+)")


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


def cell_in(output: str) -> str | None:
    cell = _CELL.match(output)
    return cell[1] if cell else None


def progress_of(script: str, output: str, *, is_late: bool = False) -> Progress:
    """`is_late` if a `wait` gave the output, whose time is then not that of the whole script."""
    codes = list(map(int, _printed("exit_code", script, output)))
    if (cell := cell_in(output)) and not any(codes):
        return Progress(cell=None if codes else cell)  # or the last of a loop would speak for all
    commands = script.count("tools.exec_command(")
    if len(codes) == (commands or 1) and len(set(codes)) == 1:  # or else one may be a lookup
        return Progress(exit_code=codes[0], has_ended=True)
    if sessions := _printed("session_id", script, output):
        return Progress(session=sessions[-1] if commands <= 1 else None)
    if not (took := _DURATION.match(output)):
        return Progress()
    # A command that outlasts the time that it was given returns as if it had ended.
    default = _DEFAULT_PATIENCE_MS if commands else _DEFAULT_POLL_MS
    patience = min(map(int, _PATIENCE.findall(script)), default=default)
    was_quick = not is_late and float(took[1]) * 1000 < patience
    return Progress(has_ended=was_quick or bool(_label_of("session_id", script)))


def _printed(field: str, script: str, output: str) -> list[str]:
    """That number of each result, if the script prints it behind a label or the result as JSON."""
    number = r"(-?\d{1,10})"
    if label := _label_of(field, script):
        # A session that is missed would count as ended, and output may begin like an exit.
        before, after = map(re.escape, label)
        line = "{}" if field == "session_id" else "(?m)^{}" + ("{}" if after else r"[ \r]*$")
        return re.findall(line.format(before + number, after), output)
    start = r'"chunk_id":[^{}\n]{0,200}?' + "|" * (field in script)
    return re.findall(rf'(?m)^\{{(?:{start})"{field}":{number}[,}}]', output)


def _label_of(field: str, script: str) -> tuple[str, str] | None:
    """What the script prints before it, and after it on the same line."""
    labels = _LABELLED.findall(script)
    return next(((before, after.rstrip()) for before, its, after in labels if its == field), None)
