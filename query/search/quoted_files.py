"""Which chunks of a session are really a file's text: one that the assistant read or wrote."""

import re
from collections.abc import Sequence

from projections.catalog.work import ToolCall
from query.search.candidates import Candidate
from query.search.question import files_named

_LOOKS_FOR_FILES = re.compile(r"grep|glob|list|search|find|^ls$", re.IGNORECASE)  # a tool's name
# Not after a pipe, where these only trim another program's output.
_PRINTS = re.compile(
    r"""(?:^|&& |; |-l?c ['"]?)(?:cat|head|nl|sed -n|tail) ([^|&;<>\n]+)(?![^|&;\n])"""
)


def trace_calls(calls: Sequence[ToolCall], candidates: Sequence[Candidate]) -> None:
    """Gives each its files, and each result its call."""
    files: dict[str, Sequence[str]] = {}
    for call in calls:
        if call.changed:
            files[call.span.key] = call.changed
        elif call.result and not call.failed:
            files[call.result.key] = _read_by(call)
    answered = {call.result.key: call.span.span for call in calls if call.result}
    for c in candidates:
        c.files, c.call = files.get(c.span.key, ()), answered.get(c.span.key)


def _read_by(call: ToolCall) -> Sequence[str]:
    if call.command:
        return files_named(" ".join(_PRINTS.findall(call.command)))
    return () if _LOOKS_FOR_FILES.search(call.tool) else call.paths
