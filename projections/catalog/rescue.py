"""Finds the events that an old catalog holds and the log has lost, before that catalog goes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import msgspec
from msgspec import structs

from eventlog.events import MOVED, ChunkAdded, Erased, FactChange, FileVersion
from eventlog.writer import Carried
from projections.catalog import database
from projections.catalog.view import CatalogView
from projections.facts.fact_rows import fact_events, readable_facts
from projections.facts.names import entity_id, predicate_id

_BATCHES = "SELECT origin, batch, appended_at FROM batches"
_ENTRIES = "SELECT * FROM entries ORDER BY recorded_at, event_id"
_UNREADABLE = (*database.FAILURES, msgspec.DecodeError, TypeError)


def lost_events(old_folder: Path, new: CatalogView, catch_up: Callable[[], None]) -> list[Carried]:
    """As many as can be read: the old catalog may itself be damaged.

    `catch_up` brings `new` level with the log, since other processes still feed the old one.
    """
    found: list[Carried] = []
    path = old_folder / database.FILE_NAME
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(closing(database.connect(path, mode="ro")))
            connection.execute("BEGIN")
            batches = set(connection.execute(_BATCHES))
        except _UNREADABLE:
            return []
        catch_up()
        if batches <= set(new.rows(_BATCHES)):
            return []
        old = CatalogView(connection, old_folder)
        with suppress(*_UNREADABLE):  # release 0.1 kept none there
            found += _lost_facts(old, new)
        stack.enter_context(suppress(*_UNREADABLE))
        rows = connection.execute(_ENTRIES)
        has_checksums = rows.description[0][0] == "checksum"  # release 0.1 wrote none
        for row in rows:
            with suppress(*_UNREADABLE):
                [values] = database.checked([row]) if has_checksums else [row]
                key, event_id, _, recorded_at, operation, actor, packed = values
                if not _has_entry(new, key, event_id):
                    entry = Carried(
                        event_id=event_id,
                        recorded_at=recorded_at,
                        operation=operation,
                        actor=actor,
                        payload=old.payload(packed),
                    )
                    found += [event for event in _with_texts(old, entry) if is_lacking(new, event)]
    return found


def is_lacking(view: CatalogView, event: Carried) -> bool:
    """Whether the catalog has neither this event nor an erasure of it."""
    payload = event.payload
    erased = "SELECT 1 FROM erased WHERE key = ? AND horizon >= ?"
    if not isinstance(payload, Erased) and view.value(erased, [payload.key, event.recorded_at]):
        return False
    if isinstance(payload, ChunkAdded) and (payload.part or payload.kind == "file"):
        return payload.part not in [part for _, part, _, _ in view.parts(payload)]
    if isinstance(payload, FactChange):
        names = (
            entity_id(payload.subject),
            predicate_id(payload.predicate),
            entity_id(payload.object),
        )
        held = fact_events(view, "subject_id = ? AND predicate_id = ? AND object_id = ?", names)
        same = (fact.event_id for fact in held if fact.key == payload.key)
        return not any(event.event_id in (id, id.partition(MOVED)[0]) for id in same)
    return not _has_entry(view, payload.key, event.event_id)


def _lost_facts(old: CatalogView, new: CatalogView) -> Iterator[Carried]:
    held = {(fact.key, fact.event_id) for fact in readable_facts(new)}
    for fact in readable_facts(old):
        if (fact.key, fact.event_id) not in held:
            actor = old.value("SELECT actor FROM operations WHERE operation = ?", [fact.operation])
            event = Carried(
                event_id=fact.event_id,
                recorded_at=fact.recorded_at,
                operation=fact.operation,
                actor=actor if isinstance(actor, str) else "mnemolog",
                payload=fact.as_change(),
            )
            if is_lacking(new, event):
                yield event


def _has_entry(view: CatalogView, key: str, event_id: str) -> bool:
    """Also under the id that it got by leaving a forked origin."""
    ids = view.rows("SELECT event_id FROM entries WHERE key = ? AND event_id >= ?", [key, event_id])
    return any(event_id in (held, held.partition(MOVED)[0]) for (held,) in ids)


def _with_texts(old: CatalogView, entry: Carried) -> Iterator[Carried]:
    """The catalog keeps one entry for all the chunks of a message or of a file's version."""

    def beside(number: int, chunk: ChunkAdded) -> Carried:
        return structs.replace(entry, event_id=f"{entry.event_id}.{number:06d}", payload=chunk)

    match entry.payload:
        case ChunkAdded() as header:
            for _, part, _, text in old.parts(header):
                chunk = structs.replace(header, text=text, part=part)
                rest = structs.replace(chunk, extra=None, aliases=None, redactions=0)
                yield beside(part, rest) if part else structs.replace(entry, payload=chunk)
        case FileVersion() as file:
            for number, key in enumerate(dict.fromkeys(file.chunk_keys)):
                for *_, text in old.chunk_rows(key):
                    about = {"target": file.key, "wing": file.wing, "source": file.source}
                    chunk = ChunkAdded(key=key, revision=key, text=text, kind="file", verb="mine")
                    yield beside(number, structs.replace(chunk, **about))
            yield entry
        case _:
            yield entry
