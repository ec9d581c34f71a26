"""Removes erased payloads from segments. Envelopes and digests stay, so the chain verifies."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import get_args

from eventlog.disk import STAGED, keyed_paths
from eventlog.errors import DamagedLogError
from eventlog.events import (
    EntityAliased,
    Erased,
    Payload,
    Ranged,
    WingRenamed,
    erasure_horizon,
    type_name,
)
from eventlog.log import REWRITING, EventLog
from eventlog.reader import rows_of
from eventlog.schema import Row, blanked, is_blank
from eventlog.segments import Segment, list_segments, uncovered
from eventlog.time_corrections import Corrections, corrected_time, read_corrections
from eventlog.times import BEGINNING
from eventlog.writer import Carried

# For each erased key, the recording time up to which its events lose their payload.
Erasures = Mapping[str, int]

ERASED = type_name(Erased)
_NOT_TEXT = Ranged | EntityAliased | WingRenamed  # facts, tunnels and names
_MAY_RETURN = {type_name(kind) for kind in get_args(Payload) if issubclass(kind, _NOT_TEXT)}
_DECIDING_COLUMNS = ("type", "key", "recorded_at", "operation", "salt")


def united(*several: Iterable[tuple[str, int]]) -> dict[str, int]:
    erasures: dict[str, int] = {}
    for pairs in several:
        for key, horizon in pairs:
            erasures[key] = max(horizon, erasures.get(key, horizon))
    return erasures


def erasure_of(key: str, types: Iterable[str]) -> Erased:
    """Text stays erased, so that mining cannot bring it back. A fact may be asserted again."""
    return Erased(key=key, forever=_MAY_RETURN.isdisjoint(types))


def erasures_among(rows: Iterable[Row], corrections: Corrections) -> dict[str, int]:
    erasing = (row for row in rows if row["type"] == ERASED)
    dated = ((row, corrected_time(row, "recorded_at", corrections)) for row in erasing)
    return united((row["key"], erasure_horizon(at, row.get("forever", False))) for row, at in dated)


def erasures_carried(events: Iterable[Carried]) -> dict[str, int]:
    return united(
        (event.payload.key, erasure_horizon(event.recorded_at, event.payload.forever))
        for event in events
        if isinstance(event.payload, Erased)
    )


def read_erasures(log: EventLog) -> dict[str, int]:
    """Those of every readable segment."""
    columns = ["key", "recorded_at", "operation", "forever"]
    rows = rows_of(log.folder, log.origins(), columns, of_type=ERASED)
    return erasures_among(rows, read_corrections(log.folder))


def is_doomed(row: Row, erasures: Erasures, corrections: Corrections) -> bool:
    """Whether the row still has a payload that it must lose."""
    return (
        not is_blank(row)
        and row["type"] != ERASED
        and corrected_time(row, "recorded_at", corrections) <= erasures.get(row["key"], BEGINNING)
    )


def scrubbed(
    segment: Segment, rows: Iterable[Row], erasures: Erasures, corrections: Corrections
) -> tuple[Segment, bytes]:
    """The segment without erased payloads, under the name that counts its blank rows."""
    from eventlog import parquet

    kept = [blanked(row) if is_doomed(row, erasures, corrections) else row for row in rows]
    renamed, table = segment._replace(erased=sum(map(is_blank, kept))), parquet.to_table(kept)
    return renamed, parquet.encode_checked(table, renamed)


def scrub(log: EventLog, erasures: Erasures) -> list[str]:
    """Rewrites the segments that hold erased payloads. Call it while maintaining.

    Returns what is wrong with those that could not be read.
    """
    log.sync()  # no payload may go before its `erased` event is durable
    problems, corrections = [], read_corrections(log.folder)
    for origin in log.origins():
        files = list_segments(log.folder, origin)
        while files:
            outermost = uncovered(files)
            files = [file for file in files if file not in outermost]
            for segment in outermost:
                inside = [file for file in files if segment.covers(file)]
                try:
                    _scrub_segment(log, segment, inside, erasures, corrections)
                except DamagedLogError as error:
                    problems.append(str(error))  # the files that it covers stand in for it
                else:
                    files = [file for file in files if file not in inside]
    return problems


def _scrub_segment(
    log: EventLog,
    segment: Segment,
    covered: list[Segment],
    erasures: Erasures,
    corrections: Corrections,
) -> None:
    from eventlog import parquet

    keys = parquet.read_table(segment, ["key"])["key"].to_pylist()
    is_due = not erasures.keys().isdisjoint(keys) and any(
        is_doomed(row, erasures, corrections)
        for row in parquet.to_rows(parquet.read_table(segment, _DECIDING_COLUMNS))
    )
    if not (is_due or covered):
        return
    rows = parquet.checked_rows(parquet.read_table(segment), segment)
    log.note_erasure(REWRITING)
    log.drop_covered(segment, covered)
    if is_due:
        log.swap([segment], *scrubbed(segment, rows, erasures, corrections))


def unsearchable(copy: Path) -> str:
    return f"erased text may remain in {copy}, a copy that cannot be searched: delete it"


def clear_leftovers(log: EventLog, *, set_aside: bool) -> None:
    """Deletes files that may hold any text and cannot be rewritten. Call it while maintaining."""
    with log.writing():
        _delete(log, log.scratch, keyed_paths(log.scratch, STAGED))
    if set_aside:
        _delete(log, log.set_aside, log.damaged_files())
    log.sync()  # or a power cut could bring back the files that were replaced


def _delete(log: EventLog, folder: Path, files: list[Path]) -> None:
    for path in files:
        log.disk.remove(path)
    if folder.is_dir():
        log.disk.sync_folder(folder)
