"""The commands of a script, for the versions of Codex that record no event for them."""

import re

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
_PRINTED_EXIT = re.compile(r'^\{"chunk_id":[^{}\n]{0,200}?"exit_code":(-?\d{1,10}),', re.MULTILINE)


def commands_in(script: str) -> Json:
    """As the arguments of one call, since they share one output."""
    literals = filter(None, _COMMAND.findall(script))  # a comment gives none
    commands = "\n".join(as_text(parse_json(each)) for each in literals).strip()
    folder = _FOLDER.search(script)
    return {"cmd": commands, "workdir": folder and parse_json(folder[1])} if commands else {}


def may_run_on(script: str, output: str) -> bool:
    """A command that outlasts the time that it was given returns as if it had ended."""
    took = _DURATION.match(output)
    patience = min(map(int, _PATIENCE.findall(script)), default=_DEFAULT_PATIENCE_MS)
    return not took or float(took[1]) * 1000 >= patience


def printed_exit_code(script: str, output: str) -> int | None:
    """If the script printed its commands' results whole, and they agree: one may be a lookup."""
    codes = list(map(int, _PRINTED_EXIT.findall(output)))
    is_of_all = len(codes) == script.count("tools.exec_command(")
    return codes[0] if is_of_all and len(set(codes)) == 1 else None
