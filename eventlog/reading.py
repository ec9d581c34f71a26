"""Reads the log from a position, while other processes append and compact."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eventlog.errors import DamagedLogError
from eventlog.events import Event
from eventlog.position import Cursor, Gap, Position, PositionLostError, Stretch
from eventlog.rows import first_fault, to_event
from eventlog.segments import Segment, last_segment, list_origins, list_segments, uncovered

STRETCH_EVENTS = 5_000
# A listing taken during a compaction can miss both the old files and the new one.
LISTING_TRIES = 3

Run = tuple[list[Event], Cursor]


def read_stretches(log: Path, position: Position) -> Iterator[Stretch]:
    """Everything after `position`, checked against the chain. Damage becomes a `Gap`."""
    for gap in position.gaps:
        for stretch in _retry_gap(log, position, gap):
            position = stretch.position
            yield stretch
    for origin in sorted({*list_origins(log), *position.cursors}):
        cursor = position.cursors.get(origin, Cursor())
        if _is_at_end(log, origin, cursor):
            continue
        for found in _read_origin(log, origin, cursor):
            if isinstance(found, Gap):
                position = Position(position.cursors, (*position.gaps, found))
                yield Stretch([], position := position.advanced(origin, Cursor(found.last)))
            else:
                yield Stretch(found[0], position := position.advanced(origin, found[1]))


def _retry_gap(log: Path, position: Position, gap: Gap) -> Iterator[Stretch]:
    remaining = []
    for found in _read_origin(log, gap.origin, Cursor(gap.first - 1), last=gap.last):
        if isinstance(found, Gap):
            remaining.append(found)
        elif found[0]:
            yield Stretch(found[0], position)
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
    log: Path, origin: str, cursor: Cursor, last: int | None = None
) -> Iterator[Run | Gap]:
    while True:
        segments = _list_from(log, origin, cursor.batch)
        if cursor.hash and (not segments or segments[-1].last < cursor.batch):
            raise PositionLostError(f"origin {origin} no longer reaches batch {cursor.batch}")
        try:
            for segment in segments:
                if last is not None and segment.first > last:
                    break
                if segment.first > cursor.batch + 1:
                    yield _missing(origin, cursor.batch + 1, segment.first - 1)
                    cursor = Cursor(segment.first - 1)
                if segment.last == cursor.batch and (segment != segments[-1] or not cursor.hash):
                    continue
                try:
                    for events, reached in _read_segment(segment, cursor):
                        cursor = reached
                        yield events, cursor
                except DamagedLogError as error:
                    yield Gap(origin, min(cursor.batch + 1, segment.last), segment.last, str(error))
                    cursor = Cursor(segment.last)
        except FileNotFoundError:
            continue
        if last is not None and cursor.batch < last:
            yield _missing(origin, cursor.batch + 1, last)
        return


def _missing(origin: str, first: int, last: int) -> Gap:
    return Gap(origin, first, last, f"batches {first}-{last} of origin {origin} are missing")


def _list_from(log: Path, origin: str, batch: int) -> list[Segment]:
    for _ in range(LISTING_TRIES):
        segments = [
            s for s in uncovered(list_segments(log, origin, reaching=batch)) if s.last >= batch
        ]
        ends = [batch, *(segment.last for segment in segments)]
        if segments and all(s.first <= end + 1 for s, end in zip(segments, ends, strict=False)):
            break
    return segments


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
        events = _checked_events(segment, table.slice(start, stop - start), previous)
        previous, start = events[-1].hash, stop
        yield events, Cursor(events[-1].batch, previous.hex(), stamp * (stop == len(batches)))


def _checked_events(segment: Segment, table: Any, previous: bytes | None) -> list[Event]:
    from eventlog import parquet

    rows = parquet.to_rows(table)
    if fault := first_fault(rows, previous):
        raise DamagedLogError(f"{segment.path} is damaged: {fault}")
    return [to_event(row) for row in rows]
