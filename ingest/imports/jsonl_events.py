"""Reads and checks a JSONL export, and appends the events that the store lacks."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, cast

from msgspec import structs

from eventlog import times
from eventlog.erasure import erasures_carried, united
from eventlog.errors import DamagedLogError, InvalidInputError
from eventlog.events import MOVED, ChunkAdded, Erased, FactAsserted, key_of, type_name
from eventlog.interchange import HEADER_KEY, TRAILER_KEY, from_json
from eventlog.schema import Row, require_known
from eventlog.time_corrections import Corrections, corrected_time
from eventlog.times import BEGINNING
from eventlog.writer import Carried
from ingest.batches import is_full
from ingest.erasure.purge import enforce
from ingest.imports.run import Faults, ImportRun
from ingest.sources.json_stream import read_objects
from ingest.sources.source import Problem, SourceFile
from projections.catalog.records import Entry
from projections.catalog.view import CatalogView

_IDENTITY = ("event_id", "recorded_at", "operation")

Message = list[Carried]  # all the chunks of a message, or one other event


class _ExportReader:
    """Exports that were joined with `cat` read as one."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self.faults = Faults(file.path)
        self.headers: list[dict[str, Any]] = []
        self._counted: int | None = None  # events since the header; None outside an export
        self._latest = times.now() + times.MOST_AHEAD

    def messages(self) -> Iterator[Message]:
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
            with self.faults.at(f"line {item.line}"):
                if event := self._read(item.value, item.line):
                    yield item.line, event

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


class JsonlImport:
    def __init__(self, run: ImportRun) -> None:
        self._run = run
        self._stored: dict[str, int] = {}  # when each event of the log was recorded, by id
        self._reached: dict[str, int] = {}  # the last batch of each origin that is in `_stored`
        self._erasures: list[Carried] = []

    def read(self, file: SourceFile) -> None:
        """Reads the file twice: to check all of it, then to store it."""
        reader = _ExportReader(file)
        self._erasures = [m[0] for m in reader.messages() if isinstance(m[0].payload, Erased)]
        reader.faults.raise_if_any()
        if reader.headers[0].get("wing") is None:
            self._run.report.timezone = reader.headers[0].get("timezone")
        # Erasures go first, so that an interruption leaves no text that the export had erased.
        self._commit([[erasure] for erasure in self._erasures])
        if not self._run.report.dry_run and self._erasures:
            enforce(self._run.operation.store)
        for batch in _batches(self._second_reading(file)):
            self._commit(batch)

    def _second_reading(self, file: SourceFile) -> Iterator[Message]:
        reader = _ExportReader(file)
        yield from (m for m in reader.messages() if not isinstance(m[0].payload, Erased))
        if reader.faults.count:
            raise InvalidInputError(
                f"{file.path} changed while it was read; {self._run.report.added} of its events "
                "were stored, and importing it again adds the rest"
            )

    def _commit(self, batch: list[Message]) -> None:
        report = self._run.report
        fresh: list[Carried] = []
        erased = redactions = 0

        def plan(view: CatalogView) -> list[Carried]:
            nonlocal erased, redactions
            self._follow_log(view)
            new, is_erased = list(_not_stored(batch, self._stored)), self._erasure_test(view)
            kept = [message for message in new if not is_erased(message[0])]
            before = self._run.cleaner.redactions
            fresh[:] = self._cleaned(kept)
            redactions = self._run.cleaner.redactions - before
            erased = sum(map(len, new)) - len(fresh)
            return [] if report.dry_run else fresh

        self._run.operation.commit(plan)
        self._stored.update((event.event_id, event.recorded_at) for event in fresh)
        self._run.arrivals.note(event.payload for event in fresh)
        report.added += len(fresh)
        report.erased += erased
        report.redactions += redactions
        report.unchanged += sum(map(len, batch)) - len(fresh) - erased
        for event in fresh:
            report.count(type_name(event.payload))
        self._run.progress(report.added)

    def _follow_log(self, view: CatalogView) -> None:
        """The catalog lists only some of the ids."""
        from eventlog import parquet

        log, reached = self._run.operation.store.log, self._reached
        corrections = view.corrections()
        for origin in log.origins():
            while unread := [s for s in log.segments(origin) if s.last > reached.get(origin, 0)]:
                with suppress(FileNotFoundError):  # a compaction took it away: list again
                    for segment in unread:
                        with suppress(DamagedLogError):  # the export can then restore its events
                            for row in parquet.to_rows(parquet.read_table(segment, _IDENTITY)):
                                self._note_stored(row, corrections)
                        reached[origin] = segment.last

    def _note_stored(self, row: Row, corrections: Corrections) -> None:
        """An export may have it under its id of before a move, or at its corrected time."""
        self._stored[row["event_id"]] = row["recorded_at"]
        plain, at = (
            row["event_id"].partition(MOVED)[0],
            corrected_time(row, "recorded_at", corrections),
        )
        if (plain, at) != (row["event_id"], row["recorded_at"]):
            self._stored.update((f"{plain}.{each}", each) for each in (at, row["recorded_at"]))

    def _erasure_test(self, view: CatalogView) -> Callable[[Carried], bool]:
        known = view.rows("SELECT key, horizon FROM erased")
        horizons = united(known, erasures_carried(self._erasures).items())
        erasures: list[Entry | Carried] = [*view.entries_of_type(Erased), *self._erasures]
        erased_at = united((erasure.payload.key, erasure.recorded_at) for erasure in erasures)

        def is_erased(event: Carried) -> bool:
            payload, moment = event.payload, event.recorded_at
            owner = payload.target if isinstance(payload, ChunkAdded) else None
            if any(horizons.get(key or "", BEGINNING) >= moment for key in (payload.key, owner)):
                return not isinstance(payload, Erased)
            # The erasure would have taken this fact along, had the store held it then.
            return (
                isinstance(payload, FactAsserted)
                and bool(payload.sources)
                and all(erased_at.get(key_of(s), BEGINNING) >= moment for s in payload.sources)
            )

        return is_erased

    def _cleaned(self, messages: Iterable[Message]) -> Iterator[Carried]:
        events = (event for message in messages for event in message)
        for owner, group in groupby(events, _text_owner):
            run = list(group)
            payloads = [self._run.cleaner.fields(event.payload) for event in run]
            if owner:
                payloads = [*self._run.cleaner.texts(cast(list[ChunkAdded], payloads))]
            for event, payload in zip(run, payloads, strict=True):
                actor = self._run.cleaner.clean(event.actor).text
                yield structs.replace(event, actor=actor, payload=payload)


def _not_stored(messages: Iterable[Message], stored: dict[str, int]) -> Iterator[Message]:
    """Clones of one store give the same id to different events. The later comer gets a new one."""
    taken = ChainMap({}, stored)
    for message in messages:
        first = message[0]
        suffix = f".{first.recorded_at}"
        plain = first.event_id.removesuffix(suffix).partition(MOVED)[0]
        if first.recorded_at in map(taken.get, (first.event_id, plain, plain + suffix)):
            continue
        events = [
            structs.replace(e, event_id=e.event_id + suffix) if e.event_id in taken else e
            for e in message
        ]
        taken.update((event.event_id, event.recorded_at) for event in events)
        yield events


def _text_owner(event: Carried) -> tuple[object, ...]:
    """The same for the chunks that were cut from one text; empty for other events."""
    chunk = event.payload
    if not isinstance(chunk, ChunkAdded):
        return ()
    return event.recorded_at, chunk.target or (chunk.key, chunk.revision)


def _batches(messages: Iterable[Message]) -> Iterator[list[Message]]:
    """What was recorded together is stored together, so an interruption splits no change."""
    batch: list[Message] = []
    characters = 0
    for _, recorded_together in groupby(messages, lambda message: message[0].recorded_at):
        for message in recorded_together:
            batch.append(message)
            characters += sum(len(getattr(event.payload, "text", "")) for event in message)
        if is_full(len(batch), characters):
            yield batch
            batch, characters = [], 0
    yield batch
