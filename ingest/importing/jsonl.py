"""Appends the events of a JSONL export that the store lacks."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import cast

from msgspec import structs

from eventlog.errors import DamagedLogError, InvalidInputError
from eventlog.events import ChunkAdded, Erased, FactAsserted, type_name
from eventlog.folding import BEGINNING, erasure_horizon, key_of
from eventlog.log import EventLog
from eventlog.writer import Carried
from ingest.erasure import enforce
from ingest.importing.jsonl_reading import ExportReader
from ingest.importing.run import Run
from ingest.mining.batching import BATCH_CHANGES, BATCH_CHARACTERS
from ingest.sources.source import SourceFile
from projections.catalog.records import Entry
from projections.catalog.view import CatalogView

Message = list[Carried]  # all the chunks of a message, or one other event


class JsonlImport:
    def __init__(self, run: Run) -> None:
        self._operation = run.operation
        self._cleaner = run.cleaner
        self._report = run.report
        self._progress = run.progress
        self._stored = _StoredIds(run.operation.store.log)
        self._erasures: list[Carried] = []

    def read(self, file: SourceFile) -> None:
        """Reads the file twice: to check all of it, then to store it."""
        reader = ExportReader(file)
        self._erasures = [m[0] for m in reader.messages() if isinstance(m[0].payload, Erased)]
        reader.faults.raise_if_any()
        if reader.headers[0].get("wing") is None:
            self._report.timezone = reader.headers[0].get("timezone")
        # Erasures go first, so that an interruption leaves no text that the export had erased.
        self._commit([[erasure] for erasure in self._erasures])
        if not self._report.dry_run and self._erasures:
            enforce(self._operation.store)
        for batch in _batches(self._second_reading(file)):
            self._commit(batch)

    def _second_reading(self, file: SourceFile) -> Iterator[Message]:
        reader = ExportReader(file)
        yield from (m for m in reader.messages() if not isinstance(m[0].payload, Erased))
        if reader.faults:
            raise InvalidInputError(
                f"{file.path} changed while it was read; {self._report.added} of its events were "
                "stored, and importing it again adds the rest"
            )

    def _commit(self, batch: list[Message]) -> None:
        report = self._report
        fresh: list[Carried] = []
        erased = redactions = 0

        def plan(view: CatalogView) -> list[Carried]:
            nonlocal erased, redactions
            stored, is_erased = self._stored.current(), self._erasure_test(view)
            new = list(_not_stored(batch, stored))
            kept = [message for message in new if not is_erased(message[0])]
            before = self._cleaner.redactions
            fresh[:] = self._cleaned(kept)
            redactions = self._cleaner.redactions - before
            erased = sum(map(len, new)) - len(fresh)
            return [] if report.dry_run else fresh

        self._operation.commit(plan)
        self._stored.ids.update((event.event_id, event.recorded_at) for event in fresh)
        report.added += len(fresh)
        report.erased += erased
        report.redactions += redactions
        report.unchanged += sum(map(len, batch)) - len(fresh) - erased
        for event in fresh:
            report.count(type_name(event.payload))
        self._progress(report.added)

    def _erasure_test(self, view: CatalogView) -> Callable[[Carried], bool]:
        horizons: dict[str, int] = {}
        erased_at: dict[str, int] = {}
        erasures: list[Entry | Carried] = [*view.entries_of_type(Erased), *self._erasures]
        for entry in erasures:
            key, forever = entry.payload.key, cast(Erased, entry.payload).forever
            horizon = erasure_horizon(entry.recorded_at, forever)
            horizons[key] = max(horizon, horizons.get(key, horizon))
            erased_at[key] = max(entry.recorded_at, erased_at.get(key, BEGINNING))
        for key, horizon in view.rows("SELECT key, horizon FROM erased"):
            horizons[key] = max(horizon, horizons.get(key, horizon))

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
            payloads = [self._cleaner.fields(event.payload) for event in run]
            if owner:
                payloads = [*self._cleaner.texts(cast(list[ChunkAdded], payloads))]
            for event, payload in zip(run, payloads, strict=True):
                actor = self._cleaner.clean(event.actor).text
                yield structs.replace(event, actor=actor, payload=payload)


def _not_stored(messages: Iterable[Message], stored: dict[str, int]) -> Iterator[Message]:
    """Clones of one store give the same id to different events. The later comer gets a new one."""
    taken = ChainMap({}, stored)
    for message in messages:
        first = message[0]
        suffix = f".{first.recorded_at}"
        plain = first.event_id.removesuffix(suffix)
        if first.recorded_at in (taken.get(plain), taken.get(plain + suffix)):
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
        if characters >= BATCH_CHARACTERS or len(batch) >= BATCH_CHANGES:
            yield batch
            batch, characters = [], 0
    yield batch


class _StoredIds:
    """When each event of the log was recorded, by id. The catalog lists only some."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._reached: dict[str, int] = {}
        self.ids: dict[str, int] = {}

    def current(self) -> dict[str, int]:
        for origin in self._log.origins():
            while not self._follow(origin):
                pass
        return self.ids

    def _follow(self, origin: str) -> bool:
        """False if a compaction took a segment away meanwhile."""
        from eventlog import parquet

        for segment in self._log.segments(origin):
            if segment.last > self._reached.get(origin, 0):
                try:
                    with suppress(DamagedLogError):  # the export can then restore its events
                        table = parquet.read_table(segment, ["event_id", "recorded_at"])
                        moments = table["recorded_at"].cast("int64").to_pylist()
                        self.ids.update(zip(table["event_id"].to_pylist(), moments, strict=True))
                except FileNotFoundError:
                    return False
                self._reached[origin] = segment.last
        return True
