"""The views that a query can name."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from msgspec import structs

from eventlog.times import FOREVER
from projections.catalog.records import split_names
from projections.reader import Reader
from query.answers import shown_time
from query.sql import work_views
from query.tunnels.links import tunnels_at

TEXT, INTEGER, TIME = pa.string(), pa.int64(), pa.timestamp("us", tz="UTC")
TEXTS = pa.list_(TEXT)

BATCH_ROWS = 10_000
# Each scan has a thread, and all share one connection. SQLite calls Python functions while it holds
# its own lock, for which another thread would wait without letting go of Python's.
CATALOG_IN_USE = threading.Lock()
CHUNKS = pa.schema(
    {
        "id": TEXT,
        "text": TEXT,
        "wing": TEXT,
        "room": TEXT,
        "hall": TEXT,
        "kind": TEXT,
        "role": TEXT,
        "speaker": TEXT,
        "source": TEXT,
        "line": INTEGER,
        "conversation": TEXT,
        "position": INTEGER,
        "at": TIME,
        "date": TEXT,
        "inferred": pa.bool_(),
        "valid_to": TIME,
        "recorded_at": TIME,
        "people": TEXTS,
        "projects": TEXTS,
        "key": TEXT,
        "part": INTEGER,
        "parts": INTEGER,
    }
)
FACTS = pa.schema(
    {
        **dict.fromkeys(("subject", "predicate", "object"), TEXT),
        **dict.fromkeys(("valid_from", "valid_to", "recorded_at"), TIME),
        "sources": TEXTS,
        "confidence": pa.float64(),
        "wing": TEXT,
    }
)
TUNNELS = pa.schema(
    {
        **dict.fromkeys(("id", "wing", "room", "target_wing", "target_room", "label"), TEXT),
        **dict.fromkeys(("valid_from", "valid_to", "recorded_at"), TIME),
        "sources": TEXTS,
    }
)

CONVERSATIONS = pa.schema(
    {
        **dict.fromkeys(("conversation", "assistant", "wing", "title", "branch"), TEXT),
        **dict.fromkeys(("started_at", "ended_at"), TIME),
        **dict.fromkeys(("messages", "tool_calls", "failures", "files"), INTEGER),
        "paths": TEXTS,
        "folder": TEXT,
    }
)
TOOL_CALLS = pa.schema(
    {
        **dict.fromkeys(("id", "conversation", "wing"), TEXT),
        "at": TIME,
        **dict.fromkeys(("tool", "command"), TEXT),
        "paths": TEXTS,
        "failed": pa.bool_(),
        "exit_code": INTEGER,
        "changed": TEXTS,
        "result": TEXT,
    }
)
USAGE = pa.schema(
    {
        **dict.fromkeys(("conversation", "wing"), TEXT),
        "at": TIME,
        "model": TEXT,
        **dict.fromkeys(("input_tokens", "output_tokens"), INTEGER),
        **dict.fromkeys(("cache_read_tokens", "cache_write_tokens"), INTEGER),
        "cache_write_1h_tokens": INTEGER,
    }
)
COMMITS = pa.schema(
    {
        **dict.fromkeys(("wing", "commit"), TEXT),
        "at": TIME,
        **dict.fromkeys(("author", "message"), TEXT),
        "paths": TEXTS,
        "id": TEXT,
    }
)


class LazyView(ds.Dataset):  # type: ignore[misc]
    """Reads nothing until DuckDB scans it, and then only the columns that it asks for."""

    def __init__(self, schema: Any, read: Callable[[list[str]], Iterable[Any]]) -> None:
        """Given the names of some columns, `read` yields Arrow tables that have them."""
        self._schema = schema
        self._read = read
        self.failure: Exception | None = None

    @property
    def schema(self) -> Any:
        return self._schema

    def scanner(self, columns: list[str] | None = None, filter: Any = None, **_: object) -> Any:
        needed = [
            name
            for name in self._schema.names
            if columns is None or name in columns or self._tests(filter, name)
        ]
        schema = pa.schema([self._schema.field(name) for name in needed])
        return ds.Scanner.from_batches(
            self._batches(schema), schema=schema, columns=columns, filter=filter, batch_readahead=1
        )

    def _tests(self, condition: Any, name: str) -> bool:
        """Arrow does not list an expression's columns, but it refuses one that lacks any."""
        if condition is None:
            return False
        others = self._schema.remove(self._schema.get_field_index(name))
        try:
            ds.Scanner.from_batches(iter(()), schema=others, filter=condition)
        except pa.ArrowInvalid:
            return True
        return False

    def _batches(self, schema: Any) -> Iterator[Any]:
        try:
            for table in _in_turn(partial(self._read, schema.names)):
                yield from table.select(schema.names).cast(schema).to_batches()
        except Exception as error:  # DuckDB passes on only its text
            self.failure = error
            raise


def _in_turn(read: Callable[[], Iterable[Any]]) -> Iterator[Any]:
    with CATALOG_IN_USE:
        tables = iter(read())
    while True:
        with CATALOG_IN_USE:
            table = next(tables, None)
        if table is None:
            return
        yield table


class NotLoadedError(Exception):
    """Call `load` and run the query again."""

    def __init__(self, load: Callable[[], None]) -> None:
        self.load = load


def _loaded_whole(schema: Any, make_table: Callable[[], Any]) -> LazyView:
    """For a table that DuckDB itself computes, which crashes on the thread of a scan."""
    tables: list[Any] = []

    def read(_: list[str]) -> list[Any]:
        if not tables:
            raise NotLoadedError(lambda: tables.append(make_table()))
        return tables

    return LazyView(schema, read)


def all_views(reader: Reader) -> dict[str, LazyView]:
    return {
        "events": LazyView(reader.event_table.schema, reader.event_table.read),
        "chunks": LazyView(CHUNKS, partial(_chunks, reader)),
        "facts": _loaded_whole(FACTS, lambda: reader.facts.whole.table(reader.when.as_of)),
        "tunnels": LazyView(TUNNELS, lambda _: [_tunnels(reader)]),
        "conversations": _of_rows(CONVERSATIONS, lambda: work_views.conversation_rows(reader)),
        "tool_calls": _of_rows(TOOL_CALLS, lambda: work_views.tool_call_rows(reader)),
        "usage": _of_rows(USAGE, lambda: work_views.usage_rows(reader)),
        "commits": _of_rows(COMMITS, lambda: work_views.commit_rows(reader)),
    }


def _of_rows(schema: Any, make_rows: Callable[[], work_views.Rows]) -> LazyView:
    def read(_: list[str]) -> Iterator[Any]:
        rows = make_rows()
        while some := list(islice(rows, BATCH_ROWS)):
            yield pa.Table.from_pylist(some, schema)

    return LazyView(schema, read)


def _tunnels(reader: Reader) -> Any:
    return pa.Table.from_pylist(list(map(structs.asdict, tunnels_at(reader))), TUNNELS)


def _chunks(reader: Reader, names: list[str]) -> Iterator[Any]:
    def line(kind: str, key: str, chunk_id: str) -> int | None:
        return reader.files.line(key, chunk_id) if kind == "file" else None

    def date(at: int, precision: str | None, zone: str | None) -> str:
        return shown_time(at, precision, zone or reader.zone)

    # The columns that are not a span's own: what each is made from, and how.
    made: dict[str, tuple[Sequence[str], Callable[..., object]]] = {
        "line": (["kind", "key", "id"], line),
        "date": (["at", "precision", "zone"], date),
        "inferred": (["inferred"], bool),
        "valid_to": (["valid_to"], lambda end: None if end == FOREVER else end),
        "people": (["people"], split_names),
        "projects": (["projects"], split_names),
    }
    needed = [source for name in names for source in (made[name][0] if name in made else [name])]
    for batch in reader.columns(needed, BATCH_ROWS):
        arrays = {}
        for name in names:
            cells = batch.get(name)
            if name in made:
                cells = list(map(made[name][1], *(batch[source] for source in made[name][0])))
            arrays[name] = pa.array(cells, CHUNKS.field(name).type)
        yield pa.table(arrays)
