"""The branch that a session switches to, for hosts that name only the one that it began on."""

import re

from ingest.sources.tool_calls import full_path

_LONGEST_COMMAND = 4000
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_STEP = re.compile(
    r"[()]|(?:^|(?<=[;&|({\n]))[ \t]*(?:(?:do|then|else|if) +)?"
    r"(?:(?P<checkout>git (?:checkout|switch)|gh pr checkout)|(?P<cd>cd|Set-Location)"
    r"|(?P<push>pushd|Push-Location)|(?P<pop>popd|Pop-Location))(?![\w-])(?P<words>[^;&|()\n]*)",
    re.IGNORECASE,
)
_QUIET = re.compile(r"(?:^| )(?:-q|--quiet)\b|/dev/null")
_SWITCHED = re.compile(r"^Switched to (?:a new |and reset )?branch '(\S+)'\r?$", re.MULTILINE)


class Checkouts:
    """Only those in the session's own folder count: one below it may be another repository."""

    def __init__(self, *, has_one_shell: bool = False) -> None:
        self._has_one_shell = has_one_shell  # so that a `cd` outlasts its command
        self._folders: list[str] = []  # of that shell: those to return to, then the present one
        self._expected: dict[str, int] = {}  # by call: how many of git's lines may still come

    def note_call(self, call_id: str, command: str, folder: str, home: str) -> None:
        script = command[:_LONGEST_COMMAND].partition("<<")[0]  # the rest may be a file's text
        folders = self._folders if self._folders and _is_same(folder, home) else [folder]
        before, at_home, words = folders.copy(), [], ""
        for step in _STEP.finditer(_QUOTED.sub(lambda quoted: "_" * len(quoted[0]), script)):
            given = script[step.start("words") : step.end("words")].strip()
            if step["checkout"]:
                at_home.append(_is_same(folders[-1], home))
                words = given
            if step["push"] or step[0] == "(":
                folders.append(folders[-1])
            if step["push"] or step["cd"]:
                folders[-1] = full_path(given.strip("\"'") or "~", folders[-1])
            if (step["pop"] or step[0] == ")") and len(folders) > 1:
                folders.pop()
        if self._has_one_shell and folders != before:
            self._folders = folders
        self._expected.pop(call_id, None)
        if at_home and all(at_home) and not _QUIET.search(words):
            self._expected[call_id] = len(at_home)

    def branch_in(self, call_id: str, output: str) -> str | None:
        """Git's own last line is the proof, even if a later step failed. It may come in parts."""
        named: list[str] = _SWITCHED.findall(output) if self._expected.get(call_id) else []
        if not named or len(named) > self._expected[call_id]:
            return None
        self._expected[call_id] -= len(named)
        return named[-1]


def _is_same(folder: str, other: str) -> bool:
    """Windows ignores case."""
    return folder.lower() == other.lower() if folder[1:2] == ":" else folder == other
