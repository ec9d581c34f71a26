"""Reads and checks a JSONL export."""

from collections.abc import Iterator
from typing import Any

from eventlog import times
from eventlog.errors import InvalidInputError
from eventlog.events import ChunkAdded
from eventlog.portable import HEADER_KEY, TRAILER_KEY, from_json
from eventlog.rows import require_known
from eventlog.writer import Carried
from ingest.importing.files import Faults
from ingest.sources.json_stream import read_objects
from ingest.sources.records import Problem
from ingest.sources.source import SourceFile

MOST_AHEAD = 86_400_000_000


class ExportReader:
    """Exports that were joined with `cat` read as one."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self.faults = Faults(file.path)
        self.headers: list[dict[str, Any]] = []
        self._counted: int | None = None  # events since the header; None outside an export
        self._latest = times.now() + MOST_AHEAD

    def messages(self) -> Iterator[list[Carried]]:
        """All the chunks of a message together, and every other event alone."""
        held: list[Carried] = []
        first_line = 0
        for line, event in self._events():
            if held and not _continues(held, event):
                self.faults.add(f"line {first_line}: the message's other chunks do not follow")
                held = []
            payload = event.payload
            if not held:
                first_line = line
                if isinstance(payload, ChunkAdded) and (payload.part or payload.parts < 1):
                    self.faults.add(f"line {line}: the message's earlier chunks are missing")
                    continue
            held.append(event)
            if not isinstance(payload, ChunkAdded) or len(held) == payload.parts:
                yield held
                held = []
        if self._counted is not None:
            self.faults.add("the file is cut short: it lacks the line that ends an export")
        elif held:
            self.faults.add(f"line {first_line}: the message's other chunks do not follow")

    def _events(self) -> Iterator[tuple[int, Carried]]:
        for item in read_objects(self._file):
            if isinstance(item, Problem):
                self.faults.add(item.reason)
                if self._counted is not None:
                    self._counted += 1
                continue
            try:
                if event := self._read(item.value, item.line):
                    yield item.line, event
            except InvalidInputError as error:
                self.faults.add(f"line {item.line}: {error}")

    def _read(self, record: dict[str, Any], line: int) -> Carried | None:
        if HEADER_KEY in record:
            self._begin(record)
            return None
        if self._counted is None:
            raise InvalidInputError("it stands outside an export's first and last line")
        if TRAILER_KEY in record:
            counted, self._counted = self._counted, None
            if record[TRAILER_KEY] != counted:
                stated = str(record[TRAILER_KEY])[:20]
                raise InvalidInputError(f"the export had {stated} events, but {counted} are here")
            return None
        self._counted += 1
        if not isinstance(record.get("type"), str):
            raise InvalidInputError("it has no type")
        require_known([], [record["type"][:80]], f"line {line} of {self._file.path}")
        event = from_json(record)
        if event.recorded_at > self._latest:
            raise InvalidInputError(
                f"it was recorded at {times.iso(event.recorded_at)}, more than a day ahead of "
                "this machine's clock"
            )
        return event

    def _begin(self, header: dict[str, Any]) -> None:
        unfinished, self._counted = self._counted is not None, 0
        number = header[HEADER_KEY]
        if type(number) is not int or number < 1:
            raise InvalidInputError(f"{str(number)[:20]!r} is not the number of a format")
        require_known([number], [], str(self._file.path))
        if unfinished:
            raise InvalidInputError("the export before it is cut short")
        if header.get("timezone") is not None:
            times.zone_named(str(header["timezone"]))
        self.headers.append(header)


def _continues(held: list[Carried], event: Carried) -> bool:
    first, chunk = held[0].payload, event.payload
    return (
        isinstance(first, ChunkAdded)
        and isinstance(chunk, ChunkAdded)
        and (chunk.key, chunk.revision, chunk.parts) == (first.key, first.revision, first.parts)
        and (chunk.part, event.recorded_at) == (len(held), held[0].recorded_at)
    )
