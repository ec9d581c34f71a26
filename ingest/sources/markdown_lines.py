"""A transcript in Markdown, one section at a time."""

import re
from collections.abc import Iterator

from eventlog.errors import InvalidInputError
from ingest.sources import limits
from ingest.sources.source import SourceFile


def sections(
    file: SourceFile, header: re.Pattern[str] | None = None
) -> Iterator[tuple[re.Match[str] | None, list[str]]]:
    """Each header with the lines after it, without their endings. The first section has none."""
    opened: re.Match[str] | None = None
    lines: list[str] = []
    size = 0
    with file.open_text() as stream:
        while line := stream.readline(limits.MAX_RECORD_CHARACTERS + 1):
            if (size := size + len(line)) > limits.MAX_RECORD_CHARACTERS:
                raise InvalidInputError(limits.TOO_LARGE)
            line = line.rstrip("\r\n")
            if header and (found := header.fullmatch(line)):
                yield opened, lines
                opened, lines, size = found, [], 0
            else:
                lines.append(line)
    yield opened, lines


def without_margins(lines: list[str], *fillers: str) -> str:
    """Joined, without the empty lines and `fillers` at either end."""
    filled = [index for index, line in enumerate(lines) if line.strip() not in ("", *fillers)]
    return "\n".join(lines[filled[0] : filled[-1] + 1]) if filled else ""
