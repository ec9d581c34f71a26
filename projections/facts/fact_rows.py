"""Fact events in the catalog: as indexed rows for lookups, and as columns for the whole graph.

Undo, erasure and aliases are applied on reading, so only a purge rewrites a row.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import structs

from eventlog.events import Event, FactChange
from eventlog.times import BEGINNING, FOREVER
from projections.catalog.database import FAILURES, checked
from projections.catalog.view import CatalogView
from projections.facts.intervals import FactEvent, fact_event
from projections.facts.names import source_key, wording

# Reading 100,000 events as Arrow takes 740 ms from their rows, and 25 ms from blocks.
BLOCK_EVENTS = 4096

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(FactEvent).decode
_KEY_FIELD = FactEvent.__struct_fields__.index("key")
_PACKED = "SELECT coalesce(max(last_fact), 0) FROM fact_blocks"
_UNPACKED = f"fact > ({_PACKED})"


def rank_of(begun: int, recorded_at: int) -> int:
    """Latest first, then the undated ones by when they were recorded."""
    return -(begun if begun > BEGINNING else BEGINNING + recorded_at)


def add_facts(connection: sqlite3.Connection, events: Iterable[Event]) -> None:
    """Keeps the fact events among `events`, inside the caller's transaction."""
    facts = [
        fact_event(event.payload, event.recorded_at, event.event_id, event.operation)
        for event in events
        if isinstance(event.payload, FactChange)
    ]
    if not facts:
        return
    view = CatalogView(connection, None)
    last = max(view.value("SELECT max(fact) FROM facts") or 0, view.value(_PACKED))
    numbered = list(enumerate(facts, last + 1))
    connection.executemany(
        "INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        ((number, *_indexed(fact), _encode(fact)) for number, fact in numbered),
    )
    connection.executemany(
        "INSERT OR IGNORE INTO citations VALUES (?, ?)",
        ((source_key(source), number) for number, fact in numbered for source in fact.sources),
    )
    if last + len(facts) - view.value(_PACKED) >= BLOCK_EVENTS:
        block = _packed(_table(fact_events(view, _UNPACKED)))
        connection.execute("INSERT INTO fact_blocks VALUES (?, ?)", (last + len(facts), block))


def drop_erased_facts(connection: sqlite3.Connection) -> None:
    """Inside the caller's transaction. Only the blocks that hold one are packed again."""
    import pyarrow as pa

    view = CatalogView(connection, None)
    horizons = dict(view.rows("SELECT key, horizon FROM erased"))

    def drop(after: int, last: int) -> list[FactEvent]:
        """Returns the events that stay."""
        rows = view.rows("SELECT * FROM facts WHERE fact > ? AND fact <= ?", [after, last])
        kept = []
        for number, *_, stored in checked(rows):
            if (event := _decode(stored)).recorded_at > horizons.get(event.key, BEGINNING):
                kept.append(event)
                continue
            connection.execute("DELETE FROM facts WHERE fact = ?", [number])
            cited = [(source_key(source), number) for source in event.sources]
            connection.executemany("DELETE FROM citations WHERE source = ? AND fact = ?", cited)
        return kept

    after = 0
    options = pa.ipc.IpcReadOptions(included_fields=[_KEY_FIELD], use_threads=False)
    for last, block in checked(view.rows("SELECT * FROM fact_blocks ORDER BY last_fact")):
        keys = pa.ipc.open_stream(block, options=options).read_all()["key"]
        if not horizons.keys().isdisjoint(keys.to_pylist()):
            update = "UPDATE fact_blocks SET block = ? WHERE last_fact = ?"
            connection.execute(update, (_packed(_table(drop(after, last))), last))
        after = last
    drop(after, FOREVER)


def fact_events(view: CatalogView, where: str, values: Sequence[object] = ()) -> list[FactEvent]:
    """As stored: in no order, whoever may see them, and perhaps twice."""
    rows = view.rows(f"SELECT * FROM facts WHERE {where}", values)
    return [_decode(row[-1]) for row in checked(rows)]


def readable_facts(view: CatalogView) -> Iterator[FactEvent]:
    """Those whose rows pass their checksums, from a catalog that may be damaged."""
    for row in view.stream("SELECT * FROM facts ORDER BY fact"):
        with suppress(*FAILURES, msgspec.DecodeError, TypeError):
            yield _decode(checked([row])[0][-1])


def fact_columns(view: CatalogView, names: Sequence[str] | None = None) -> Any:
    """Every stored event, as an Arrow table with these fields of `FactEvent`."""
    import pyarrow as pa

    tail = _table(fact_events(view, _UNPACKED))
    fields = sorted(map(tail.schema.get_field_index, names or tail.column_names))
    options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    blocks = [
        pa.ipc.open_stream(block, options=options).read_all()
        for _, block in checked(view.rows("SELECT * FROM fact_blocks"))
    ]
    return pa.concat_tables([*blocks, tail.select(fields)]).select(names or tail.column_names)


def _indexed(fact: FactEvent) -> tuple[object, ...]:
    # Where an invalidation stops, an older assertion may hold again.
    rank = rank_of(fact.valid_from if fact.asserted else fact.valid_to, fact.recorded_at)
    names = fact.subject_id, fact.predicate_id, fact.object_id
    return *names, fact.wing, wording(fact.predicate_id), rank, fact.is_typed


def _table(events: Iterable[FactEvent]) -> Any:
    import pyarrow as pa

    types = {
        **dict.fromkeys(FactEvent.__struct_fields__, pa.string()),
        **dict.fromkeys(("recorded_at", "valid_from", "valid_to"), pa.int64()),
        "asserted": pa.bool_(),
        "confidence": pa.float64(),
        "sources": pa.list_(pa.field("element", pa.string())),
    }
    rows = [structs.astuple(event) for event in events]
    columns = zip(*rows, strict=True) if rows else [()] * len(types)
    arrays = [pa.array(values, kind) for values, kind in zip(columns, types.values(), strict=True)]
    return pa.Table.from_arrays(arrays, names=list(types))


def _packed(table: Any) -> bytes:
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())
