"""Which chunks of a session are really a file's text: one that the assistant read or wrote."""

import re
from collections.abc import Sequence

from projections.catalog.records import Span
from projections.catalog.work import ToolCall
from projections.reader import Reader
from query.search.question import files_named

_LOOKS_FOR_FILES = re.compile(r"grep|glob|list|search|find|^ls$", re.IGNORECASE)  # a tool's name
# Not after a pipe, where these only trim another program's output.
_PRINTS = re.compile(
    r"""(?:^|&& |; |-l?c ['"]?)(?:cat|head|nl|sed -n|tail) ([^|&;<>\n]+)(?![^|&;\n])"""
)


def quoted_files(reader: Reader, spans: Sequence[Span]) -> dict[str, Sequence[str]]:
    """The files' paths, by the key of a call or a result."""
    files: dict[str, Sequence[str]] = {}
    for call in reader.work.calls_behind(spans):
        if call.changed:
            files[call.span.key] = call.changed
        elif call.result and not call.failed:
            files[call.result.key] = _read_by(call)
    return files


def _read_by(call: ToolCall) -> Sequence[str]:
    if call.command:
        return files_named(" ".join(_PRINTS.findall(call.command)))
    return () if _LOOKS_FOR_FILES.search(call.tool) else call.paths
