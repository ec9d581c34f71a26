"""The branch that a session switches to, for hosts that name only the one that it began on."""

import re

from ingest.sources.tool_calls import full_path

_LONGEST_COMMAND = 4000
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_STEP = r"(?:^|[;&|(\n]) *"
_CHECKOUT = re.compile(rf"{_STEP}(?:git (?:checkout|switch)|gh pr checkout) ")
_MOVE = re.compile(rf"{_STEP}(?:cd|pushd|Set-Location)\b([^;&|)\n]*)")
_SWITCHED = re.compile(r"^Switched to (?:a new |and reset )?branch '(\S+)'\r?$", re.MULTILINE)


class Checkouts:
    """Only those in the session's own folder count: one below it may be another repository."""

    def __init__(self, *, has_one_shell: bool = False) -> None:
        self._has_one_shell = has_one_shell  # so that a `cd` outlasts its command
        self._folder: str | None = None  # of that shell, once it has moved
        self._expected: dict[str, int] = {}  # how many each call makes

    def note_call(self, call_id: str, command: str, folder: str, home: str) -> None:
        script = command[:_LONGEST_COMMAND].partition("<<")[0]  # the rest may be a file's text
        folder = self._folder if self._folder is not None and folder == home else folder
        places, done = [], 0  # of its checkouts
        steps = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), script)
        for move in _MOVE.finditer(steps):
            places += [folder] * len(_CHECKOUT.findall(steps, done, move.start()))
            target = script[move.start(1) : move.end()].strip().strip("\"'")
            folder, done = full_path(target or "~", folder), move.end()
            self._folder = folder if self._has_one_shell else None
        places += [folder] * len(_CHECKOUT.findall(steps, done))
        if set(places) == {home}:
            self._expected[call_id] = len(places)

    def branch_in(self, call_id: str, output: str) -> str | None:
        """Git's own line is the proof, even if a later step failed."""
        expected = self._expected.pop(call_id, 0)
        named: list[str] = _SWITCHED.findall(output) if expected else []
        return named[-1] if 0 < len(named) <= expected else None
