"""Reads the log from a position, while other processes append and compact."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from eventlog.errors import DamagedLogError
from eventlog.events import Event
from eventlog.schema import Row, to_event
from eventlog.segments import Segment, last_segment, list_origins, list_segments, uncovered
from eventlog.times import FOREVER


class Cursor(Struct, frozen=True):
    """The last batch read from one origin."""

    batch: int = 0
    hash: str = ""  # of that batch's last event; empty after a gap
    stamp: str = ""  # of the segment it ended, so that an unchanged log need not be opened


class Gap(Struct, frozen=True):
    """Batches that were missing or damaged. Every read tries them again."""

    origin: str
    first: int
    last: int
    reason: str


class Position(Struct, frozen=True):
    cursors: dict[str, Cursor] = {}
    gaps: tuple[Gap, ...] = ()

    @property
    def batches(self) -> dict[str, int]:
        return {origin: cursor.batch for origin, cursor in self.cursors.items()}

    def advanced(self, origin: str, cursor: Cursor) -> "Position":
        return Position({**self.cursors, origin: cursor}, self.gaps)


class Stretch(Struct, frozen=True):
    """Whole batches, and the position to commit together with their effects."""

    events: list[Event]
    position: Position


class PositionLostError(Exception):
    """The log no longer holds what the reader had read, so the reader must start over."""


STRETCH_EVENTS = 5_000
# A listing taken during a compaction can miss both the old files and the new one.
LISTING_TRIES = 3

Run = tuple[list[Event], Cursor]
Damaged = dict[Segment, str]


def read_stretches(
    log: Path, position: Position, damaged: Damaged | None = None
) -> Iterator[Stretch]:
    """Everything after `position`, checked against the chain. Damage becomes a `Gap`.

    `damaged` gains each file that fails a check, also if those that it covers stand in for it.
    """
    damaged = {} if damaged is None else damaged
    for gap in position.gaps:
        for stretch in _retry_gap(log, position, gap, damaged):
            position = stretch.position
            yield stretch
    for origin in sorted({*list_origins(log), *position.cursors}):
        cursor = position.cursors.get(origin, Cursor())
        if _is_at_end(log, origin, cursor):
            continue
        for found in _read_origin(log, origin, cursor, damaged):
            if isinstance(found, Gap):
                position = Position(position.cursors, (*position.gaps, found))
                yield Stretch([], position := position.advanced(origin, Cursor(found.last)))
            else:
                yield Stretch(found[0], position := position.advanced(origin, found[1]))


def rows_of(
    log: Path, origins: Iterable[str], columns: Sequence[str], *, of_type: str | None = None
) -> Iterator[Row]:
    """Some columns of all that is readable, unchecked. A row may come twice."""
    from eventlog import parquet

    for origin in origins:
        tried: set[Segment] = set()
        unreadable: set[Segment] = set()  # the files that they cover stand in for them
        while unread := [
            segment
            for segment in uncovered(set(list_segments(log, origin)) - unreadable)
            if segment not in tried
        ]:
            tried.update(unread)
            for segment in unread:
                if of_type and parquet.sole_type(segment) not in (None, of_type):
                    continue
                try:
                    table = parquet.read_table(segment, ["type", *columns])
                except (FileNotFoundError, DamagedLogError):
                    unreadable.add(segment)
                    continue
                if of_type is None or of_type in table["type"].to_pylist():
                    yield from (r for r in parquet.to_rows(table) if of_type in (None, r["type"]))


def missing(origin: str, first: int, last: int) -> Gap:
    return Gap(origin, first, last, f"batches {first}-{last} of origin {origin} are missing")


def _retry_gap(log: Path, position: Position, gap: Gap, damaged: Damaged) -> Iterator[Stretch]:
    remaining = []
    for found in _read_origin(log, gap.origin, Cursor(gap.first - 1), damaged, last=gap.last):
        if isinstance(found, Gap):
            remaining.append(found)
        elif events := [event for event in found[0] if event.batch <= gap.last]:
            yield Stretch(events, position)
    if remaining != [gap]:
        others = [other for other in position.gaps if other != gap]
        yield Stretch([], Position(position.cursors, (*others, *remaining)))


def _is_at_end(log: Path, origin: str, cursor: Cursor) -> bool:
    last = last_segment(log, origin)
    if last is None:
        return cursor.batch == 0
    try:
        return last.last == cursor.batch and (not cursor.hash or last.stamp() == cursor.stamp)
    except FileNotFoundError:
        return False


def _read_origin(
    log: Path, origin: str, cursor: Cursor, damaged: Damaged, last: int = FOREVER
) -> Iterator[Run | Gap]:
    while True:
        files = _list_from(log, origin, cursor.batch)
        end = max((file.last for file in files), default=0)
        if cursor.hash and end < cursor.batch:
            raise PositionLostError(f"origin {origin} no longer reaches batch {cursor.batch}")
        broken = {file: damaged[file] for file in files if file in damaged}
        try:
            for segment in uncovered(file for file in files if file not in broken):
                if segment.first > last:
                    break
                if segment.first > cursor.batch + 1:
                    yield from _gaps(origin, cursor.batch + 1, segment.first - 1, broken)
                    cursor = Cursor(segment.first - 1)
                if segment.last == cursor.batch and (
                    not cursor.hash or (segment.last != end and segment.stamp() == cursor.stamp)
                ):
                    continue
                for events, reached in _read_segment(segment, cursor):
                    cursor = reached
                    yield events, cursor
        except FileNotFoundError:
            if segment.path.is_symlink():  # dangling, so listing again would not help
                damaged[segment] = f"{segment.path} is a link to nothing"
        except DamagedLogError as error:
            damaged[segment] = str(error).encode(errors="replace").decode()
        else:
            yield from _gaps(origin, cursor.batch + 1, end if last == FOREVER else last, broken)
            return


def _gaps(origin: str, first: int, last: int, broken: Damaged) -> Iterator[Gap]:
    """Splits unreadable batches by cause."""
    for file in uncovered(broken):
        if first < file.first <= last:
            yield missing(origin, first, file.first - 1)
            first = file.first
        if file.first <= first <= min(file.last, last):
            yield Gap(origin, first, min(file.last, last), broken[file])
            first = file.last + 1
    if first <= last:
        yield missing(origin, first, last)


def _list_from(log: Path, origin: str, batch: int) -> list[Segment]:
    """The files that reach `batch`, covered ones too."""
    for _ in range(LISTING_TRIES):
        files = [s for s in list_segments(log, origin, reaching=batch) if s.last >= batch]
        segments = uncovered(files)
        ends = [batch, *(segment.last for segment in segments)]
        if segments and all(s.first <= end + 1 for s, end in zip(segments, ends, strict=False)):
            break
    return files


def _read_segment(segment: Segment, cursor: Cursor) -> Iterator[Run]:
    from bisect import bisect_right

    from eventlog import parquet

    stamp = segment.stamp()
    only_checking = segment.last == cursor.batch
    table = parquet.read_table(segment, ["hash"] if only_checking else None)
    batches = table["batch"].to_pylist()
    start = bisect_right(batches, cursor.batch)
    previous = bytes.fromhex(cursor.hash) or None
    if previous and start and table["hash"][start - 1].as_py() != previous:
        raise PositionLostError(f"batch {cursor.batch} of origin {segment.origin} has changed")
    if only_checking:
        yield [], Cursor(cursor.batch, cursor.hash, stamp)
    while start < len(batches):
        stop = bisect_right(batches, batches[min(start + STRETCH_EVENTS, len(batches)) - 1])
        rows = parquet.checked_rows(table.slice(start, stop - start), segment, previous)
        events = [to_event(row) for row in rows]
        previous, start = events[-1].hash, stop
        yield events, Cursor(events[-1].batch, previous.hex(), stamp * (stop == len(batches)))
