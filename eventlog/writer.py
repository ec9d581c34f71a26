"""Appends batches. A batch is one new file, so it is stored whole or not at all.

The head of the origin that this copy writes to is kept outside the store. A store that was copied,
restored or has lost its last segment does not match it, and must not continue a chain that lives
on elsewhere.
"""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct, structs

from eventlog import times
from eventlog.disk import Disk, storage_errors
from eventlog.errors import DamagedLogError, InvalidInputError
from eventlog.events import Erased, Event, Payload, TimeCorrected, event_id_at
from eventlog.keys import derive_key
from eventlog.reader import Cursor, Position, Stretch
from eventlog.schema import FIRST_HASH, seal
from eventlog.segments import (
    ORIGIN_DIGITS,
    Segment,
    last_segment,
    list_segments,
    origin_folder,
    uncovered,
)
from eventlog.time_corrections import CORRECTING, wrong_times
from eventlog.whereabouts import Whereabouts, default_state_folder

if TYPE_CHECKING:
    from eventlog.log import EventLog

CARRIED = ("event_id", "recorded_at", "operation", "actor")  # the envelope that travels
_carried_of = attrgetter(*CARRIED)
LONGEST_SILENCE = 366 * 86_400 * 10**6  # between two writes, before the clock is doubted


class Carried(Struct, frozen=True, kw_only=True):
    """An event from an export. It keeps its identity and its place on the recording axis."""

    event_id: str
    recorded_at: int
    operation: str
    actor: str
    payload: Payload


class Head(Struct, frozen=True):
    """The last event of an origin."""

    origin: str
    seq: int
    batch: int
    hash: bytes
    appended_at: int


class HeadRecord(Struct, frozen=True):
    store: str
    head: Head
    unmatched: tuple[Head, ...] = ()  # earlier heads that the log fell short of; verify names them


class HeadFile:
    def __init__(self, store: Path, disk: Disk, state_folder: Path | None = None) -> None:
        self._store = store
        self._disk = disk
        self._state_folder = state_folder

    def _paths(self) -> list[Path]:
        """Where the home folder is read-only, the head lies in the store, named for this copy."""
        import platform

        place = str(self._store.resolve())
        outside = (self._state_folder or default_state_folder()) / "heads"
        this_copy = derive_key(platform.node(), place, str(self._store.stat().st_ino))
        return [
            outside / f"{derive_key(platform.node(), place)}.json",
            self._store / "heads" / f"{this_copy}.json",
        ]

    def read(self) -> HeadRecord | None:
        records = []
        for path in self._paths():
            with suppress(OSError, msgspec.DecodeError, UnicodeError):
                records.append(msgspec.json.decode(path.read_bytes(), type=HeadRecord))
        return max(records, key=lambda record: record.head.appended_at, default=None)

    def heads(self) -> list[Head]:
        """The last event that this machine wrote under each of its origins."""
        record = self.read()
        return [*record.unmatched, record.head] if record else []

    def write(self, head: Head, unmatched: tuple[Head, ...]) -> None:
        """Never fails: the batch is already durable, and a head that lags still matches."""
        place = os.fsencode(self._store).decode(errors="replace")
        content = msgspec.json.encode(HeadRecord(place, head, unmatched))
        for path in self._paths():
            with suppress(OSError):
                self._disk.make_folder(path.parent)
                self._disk.replace(path, content)
                return

    def leave(self, origin: str, after: int) -> None:
        """Forgets the batches beyond `after`, which go on under another origin."""
        if record := self.read():
            kept = [head for head in self.heads() if head.origin != origin or head.batch <= after]
            fresh = structs.replace(_first_head(), appended_at=record.head.appended_at + 1)
            head = kept.pop() if record.head in kept else fresh
            self.write(head, tuple(kept))

    def forget(self) -> None:
        """For a new store at the path of a deleted one."""
        for path in self._paths():
            with suppress(OSError):
                self._disk.remove(path)


class Appended(NamedTuple):
    """The batch just written, kept so that this process's projections need not decode it."""

    before: Head
    events: list[Event]
    segment: Segment
    stamp: str

    def following(self, position: Position) -> Stretch | None:
        cursor = position.cursors.get(self.before.origin, Cursor(hash=FIRST_HASH.hex()))
        with suppress(FileNotFoundError):
            if cursor.hash == self.before.hash.hex() and self.segment.stamp() == self.stamp:
                reached = Cursor(self.segment.last, self.events[-1].hash.hex(), self.stamp)
                return Stretch(self.events, position.advanced(self.before.origin, reached))
        return None


class Writer:
    """Valid only while the append lock is held."""

    def __init__(self, log: EventLog, erasure_note: str | None) -> None:
        self._log = log
        self._erasure_note = erasure_note
        self.notices: list[str] = []

    def append(
        self, drafts: Sequence[Payload | Carried], *, operation: str, actor: str, after: int = 0
    ) -> list[Event]:
        """Returns once the batch is durable, dated later than `after`. No drafts, no batch."""
        if not drafts:
            return []
        log = self._log
        with storage_errors(f"write to the log in {log.folder}"):
            heads = {origin: find_head(log.folder, origin) for origin in log.origins()}
            head, unmatched = self._own_head(heads)
            now, seen = times.now(), {other.appended_at for other in heads.values() if other}
            if max(seen, default=0) > now:
                seen -= wrong_times(log.folder)
            if head.batch and head.appended_at not in seen:  # an origin's times only rise
                head = _first_head()
            elif head.batch and now - head.appended_at > LONGEST_SILENCE:
                self.notices.append(
                    f"the clock says {times.iso(now)[:10]}, and the last write here was on "
                    f"{times.iso(head.appended_at)[:10]}: if the clock is wrong, set it and run "
                    "`mnemolog repair`"
                )
            seen.update(draft.recorded_at for draft in drafts if isinstance(draft, Carried))
            moment = max(now, max(seen, default=0) + 1, after + 1)
            content, events = _encode_batch(drafts, head, moment, operation, actor)
            if any(isinstance(event.payload, Erased) for event in events):
                log.note_erasure(self._erasure_note)
            if not head.batch:  # or a writer killed after publishing would leave a stray origin
                log.head_file.write(structs.replace(head, appended_at=moment), unmatched)
            segment = self._publish(head, moment, content)
        last = events[-1]
        log.head_file.write(Head(last.origin, last.seq, last.batch, last.hash, moment), unmatched)
        with suppress(OSError):
            log.last_appended = Appended(head, events, segment, segment.stamp())
            log.written.append((segment.origin, log.last_appended.stamp))
        return events

    def append_corrections(
        self, drafts: Sequence[TimeCorrected], *, operation: str, actor: str
    ) -> None:
        """As the only batch of a new origin, dated after the times that they give."""
        head, moment = _first_head(CORRECTING), max(draft.valid_to for draft in drafts) + 1
        self._publish(head, moment, _encode_batch(drafts, head, moment, operation, actor)[0])

    def _publish(self, head: Head, moment: int, content: bytes) -> Segment:
        log, month = self._log, times.to_datetime(moment).strftime("month=%Y-%m")
        folder = origin_folder(log.folder, head.origin) / month
        previous = last_segment(log.folder, head.origin)
        if previous is None or previous.folder != folder:
            log.disk.make_folder(folder)
            log.disk.sync_path(folder.parent)
            if previous:  # its writer may have been killed before syncing it
                log.disk.sync_folder(previous.folder)
        segment = Segment(folder, head.origin, head.batch + 1, head.batch + 1)
        log.disk.publish(segment.path, content, log.scratch)
        return segment

    def _own_head(self, heads: dict[str, Head | None]) -> tuple[Head, tuple[Head, ...]]:
        record = self._log.head_file.read()
        unmatched = record.unmatched if record else ()
        if record and not record.head.batch:  # nothing is known to have been written under it
            if stored := heads.get(record.head.origin):
                return stored, unmatched
        elif record:
            stored = heads.get(record.head.origin)
            if stored and (stored == record.head or reaches(self._log.folder, record.head)):
                return stored, unmatched
            unmatched += (record.head,)
            self.notices.append(
                f"the log does not reach batch {record.head.batch} of origin {record.head.origin}, "
                "which this machine wrote: it was restored or has lost its last segment. "
                "Writing goes on under a new origin; run `mnemolog verify`"
            )
        elif any(heads.values()) and not Whereabouts(self._log.store).is_known():
            self.notices.append(
                "this store was copied or moved here, so it writes under a new origin"
            )
        return _first_head(), unmatched


def _first_head(start: str = "o") -> Head:
    """The letter stops readers of hive partitions from taking an origin for a number."""
    return Head(start + os.urandom(ORIGIN_DIGITS // 2).hex(), 0, 0, FIRST_HASH, 0)


def find_head(log: Path, origin: str) -> Head | None:
    """The origin's last event; None if it has none or its last segment is damaged."""
    while segment := last_segment(log, origin):
        with suppress(FileNotFoundError):
            return _head_of(segment, segment.stamp(), segment.last)
    return None


def reaches(log: Path, head: Head) -> bool:
    """Whether the log holds this very event."""
    while True:
        with suppress(FileNotFoundError):
            for segment in uncovered(list_segments(log, head.origin, reaching=head.batch)):
                if segment.first <= head.batch <= segment.last:
                    return _head_of(segment, segment.stamp(), head.batch) == head
            return False


@lru_cache(maxsize=256)
def _head_of(segment: Segment, _stamp: str, batch: int) -> Head | None:
    from eventlog import parquet

    try:
        table = parquet.read_table(segment, ["hash", "appended_at"])
    except DamagedLogError:
        return None
    (row,) = parquet.to_rows(table.slice(bisect_right(table["batch"].to_pylist(), batch) - 1, 1))
    return Head(segment.origin, row["seq"], batch, row["hash"], row["appended_at"])


def _encode_batch(
    drafts: Sequence[Payload | Carried], head: Head, moment: int, operation: str, actor: str
) -> tuple[bytes, list[Event]]:
    from eventlog import parquet

    origin, batch, placed = head.origin, head.batch + 1, []
    for seq, draft in enumerate(drafts, head.seq + 1):
        if isinstance(draft, Carried):
            carried, payload = _carried_of(draft), draft.payload
        else:
            carried, payload = (event_id_at(origin, seq), moment, operation, actor), draft
        placed.append(((origin, seq, batch, moment, *carried), payload))
    try:
        events, columns = seal(placed, head.hash)
    except UnicodeEncodeError as error:
        raise InvalidInputError(f"{error.object[:80]!a} is not valid Unicode") from error
    return parquet.encode(parquet.table_of(columns)), events
