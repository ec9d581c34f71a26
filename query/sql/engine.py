"""The child process that answers one query, on a connection that can reach only the views."""

import math
import os
import re
import signal
import sqlite3
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb.sqltypes import VARCHAR, DuckDBPyType

from eventlog.errors import InvalidInputError, MnemologError
from eventlog.log import EventLog
from projections.catalog.database import is_damage
from projections.projection import DamagedProjectionError
from projections.store import Store
from query.sql.supervisor import READY, Limits, SqlReply, SqlRequest
from query.sql.views import CATALOG_IN_USE, LazyView, NotLoadedError, all_views

_ORPHAN_SECONDS = 5
_FETCHED_ROWS = 256
_ARROW_BATCH_ROWS = 2048
_LONGEST_MESSAGE = 400
_AT_AS_A_NAME = re.compile(rb"at\b(?!\s*\(|\s+time\s+zone\b)", re.IGNORECASE)
_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "hugeint")
_NATIVE = {"boolean", "varchar", *_INTEGERS, *(f"u{name}" for name in _INTEGERS)}
_ALTERED_BY_ARROW = frozenset(
    ["uhugeint", "bignum", "bit", "time with time zone", "variant", "geometry", "type"]
)
_NOT_IN_PARQUET = _ALTERED_BY_ARROW | {"interval", "union"}
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d) ([\d:]+)(\.\d+)?(\+00)?")

Converter = Callable[[Any], Any] | None  # None for a value that is JSON as it is


def main() -> None:
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a query can make DuckDB print
    channel.write(READY)
    channel.flush()
    request = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=SqlRequest)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold the user's text
        signal.alarm(math.ceil(request.limits.seconds) + _ORPHAN_SECONDS)  # if the parent is gone
    channel.write(msgspec.msgpack.encode(answer(request)))
    channel.flush()
    os._exit(0)  # Arrow's threads may still be reading ahead


def answer(request: SqlRequest) -> SqlReply:
    log = EventLog(
        Path(os.fsdecode(request.store)),
        workspace=Path(os.fsdecode(request.workspace or request.store)),
    )
    store = Store(log, zone=request.asked.zone, rooms=request.rooms)
    try:
        with store.read(request.access, request.asked) as reader:
            reply = execute(request, all_views(reader))
        return msgspec.structs.replace(reply, notices=store.take_notices())
    except InvalidInputError as error:
        return SqlReply(fault="query", message=str(error))
    except (DamagedProjectionError, sqlite3.Error, MnemologError, OSError) as error:
        is_corrupt = isinstance(error, sqlite3.Error) and is_damage(error)
        is_damaged = is_corrupt or isinstance(error, DamagedProjectionError)
        message = str(error).encode(errors="replace").decode()
        return SqlReply(fault="projection" if is_damaged else "storage", message=message)


def execute(request: SqlRequest, views: Mapping[str, LazyView]) -> SqlReply:
    connection = locked_connection(views, request.limits)
    try:
        return _run(connection, _with_at_quoted(request.query), request)
    except (duckdb.Error, pa.ArrowException, OSError, MemoryError) as error:
        for view in views.values():
            if isinstance(view.failure, NotLoadedError):
                with CATALOG_IN_USE:
                    view.failure.load()
                view.failure = None
                return execute(request, views)
            if view.failure:
                raise view.failure from error
        raise InvalidInputError(_explained(error, request.limits, list(views))) from error


def locked_connection(views: Mapping[str, LazyView], limits: Limits) -> duckdb.DuckDBPyConnection:
    """No path is allowed, because DuckDB lets a query overwrite whatever it may read."""
    connection = duckdb.connect()
    for name, view in views.items():
        connection.register(name, view)
    for setting in (
        "threads = 1",  # several would give groups, joins and ties in the order that they finish
        "TimeZone = 'UTC'",
        "enable_progress_bar = false",
        "autoinstall_known_extensions = false",
        "autoload_known_extensions = false",
        "python_enable_replacements = false",
        "secret_directory = ''",
        "temp_directory = ''",
        f"memory_limit = '{limits.megabytes:d}MB'",
        f"max_execution_time = {math.ceil(limits.seconds * 1000)}",
        "enable_external_access = false",
        "lock_configuration = true",
    ):
        connection.execute(f"SET {setting}")
    return connection


def _with_at_quoted(query: str) -> str:
    """`at` is a column of every result, but DuckDB reserves the word."""
    text = query.encode()
    for start, kind in reversed(duckdb.tokenize(query)):
        if kind == duckdb.token_type.keyword and _AT_AS_A_NAME.match(text, start):
            text = b'%b"at"%b' % (text[:start], text[start + 2 :])
    return text.decode()


def _run(connection: duckdb.DuckDBPyConnection, query: str, request: SqlRequest) -> SqlReply:
    # `query()` takes one SELECT, and refuses a statement that writes even inside a CTE.
    described = connection.execute("SELECT * FROM query(?) LIMIT 0", [query]).description
    columns, kinds = [column[0] for column in described], [column[1] for column in described]
    limits, as_rows = request.limits, request.form == "rows"
    as_text = _NOT_IN_PARQUET if request.form == "parquet" else _ALTERED_BY_ARROW
    casts = [_for_json(k)[0] if as_rows else VARCHAR if _holds(k, as_text) else k for k in kinds]
    selected = ", ".join(
        f"#{number}" if cast == kind else f"CAST(#{number} AS {cast})"
        for number, (kind, cast) in enumerate(zip(kinds, casts, strict=True), 1)
    )
    # The limit only stops the fetching. As a LIMIT it would change the plan, and so the order of
    # ties: pages asked for with different limits would repeat and lose rows.
    statement = f"SELECT {selected} FROM query(?)"
    if as_rows:
        connection.execute(statement, [query])
        content, count, truncated = _as_json(_rows(connection, kinds), limits)
    else:
        fetched = _table(connection.sql(statement, params=[query]), limits.rows)
        table = fetched.rename_columns(columns).slice(0, limits.rows)
        content, count = _serialised(table, request.form), len(table)
        truncated = count < len(fetched)
    return SqlReply(columns, list(map(str, kinds)), content, count, truncated)


def _rows(connection: duckdb.DuckDBPyConnection, kinds: Sequence[DuckDBPyType]) -> Iterator[bytes]:
    readers = [_for_json(kind)[1] for kind in kinds]
    while fetched := connection.fetchmany(_FETCHED_ROWS):
        for row in fetched:
            yield msgspec.json.encode(list(map(_read, readers, row)))


def _table(result: duckdb.DuckDBPyRelation, limit: int | None) -> Any:
    """The first rows: more than `limit`, if there are more."""
    reader, batches, count = result.to_arrow_reader(_ARROW_BATCH_ROWS), [], 0
    for batch in reader:
        batches.append(batch)
        count += len(batch)
        if limit is not None and count > limit:
            break
    return pa.Table.from_batches(batches, reader.schema)


def _as_json(rows: Iterator[bytes], limits: Limits) -> tuple[bytes, int, bool]:
    kept: list[bytes] = []
    room = math.inf if limits.result_bytes is None else limits.result_bytes
    for row in islice(rows, limits.rows):
        if (room := room - len(row) - 1) < 0:
            break
        kept.append(row)
    return b"[%b]" % b",".join(kept), len(kept), room < 0 or next(rows, None) is not None


def _serialised(table: Any, form: str) -> bytes:
    sink = pa.BufferOutputStream()
    if form == "parquet":
        pq.write_table(table, sink, compression="zstd")
    else:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
    return bytes(sink.getvalue())


def _explained(error: Exception, limits: Limits, names: list[str]) -> str:
    # The rest of DuckDB's message quotes the wrapper around the query.
    text = " ".join(str(error).partition("\n\nLINE ")[0].split())
    if isinstance(error, duckdb.InterruptException) or text.startswith("INTERRUPT"):
        return limits.too_slow()
    if isinstance(error, duckdb.OutOfMemoryException | MemoryError) or "Out of Memory" in text:
        return limits.too_big()
    views = ", ".join(names)
    if isinstance(error, duckdb.PermissionException):
        return f"a query can read only the views {views}, and no file or address"
    if "single SELECT statement" in text:
        return f"give one SELECT statement; the views {views} are read-only"
    if missing := re.match(r"Catalog Error: Table with name (.{1,100}?) does not exist", text):
        return f"there is no view {missing[1]}; the views are {views}"
    return text[:_LONGEST_MESSAGE]


def _for_json(kind: DuckDBPyType) -> tuple[DuckDBPyType, Converter]:
    """The type to cast a column to, and what makes a fetched value that is not null into JSON.

    What a form cannot hold exactly goes as DuckDB's own text: Python's types would turn a month
    into 30 days, and `infinity` into a date.
    """
    inner = _children(kind)
    if kind.id in ("list", "array"):
        item, read = _for_json(inner["child"])
        return duckdb.list_type(item), lambda items: [_read(read, each) for each in items]
    if kind.id == "map":
        value, read = _for_json(inner["value"])
        return duckdb.map_type(VARCHAR, value), lambda m: {k: _read(read, v) for k, v in m.items()}
    if kind.id == "struct" and inner and all(inner):
        fields = {name: _for_json(child) for name, child in inner.items()}
        shape = duckdb.struct_type({name: cast for name, (cast, _) in fields.items()})
        return shape, lambda struct: {k: _read(fields[k][1], v) for k, v in struct.items()}
    if kind.id in _NATIVE:
        return kind, None
    readers: dict[str, Converter] = {
        "float": _real,
        "double": _real,
        "decimal": _exact,
        "bignum": int,
    }
    return VARCHAR, _iso if kind.id.startswith("timestamp") else readers.get(kind.id)


def _holds(kind: DuckDBPyType, names: frozenset[str]) -> bool:
    inner = _children(kind)
    is_empty = kind.id == "struct" and not inner
    return is_empty or kind.id in names or any(_holds(child, names) for child in inner.values())


def _children(kind: DuckDBPyType) -> dict[str, DuckDBPyType]:
    if kind.id not in ("list", "array", "map", "struct", "union"):
        return {}
    return {name: child for name, child in kind.children if isinstance(child, DuckDBPyType)}


def _read(reader: Converter, value: Any) -> Any:
    return value if reader is None or value is None else reader(value)


def _real(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _exact(text: str) -> int | float | str:
    if "." not in text:
        return int(text)
    return number if Decimal(repr(number := float(text))) == Decimal(text) else text


def _iso(text: str) -> str:
    if not (match := _TIMESTAMP.fullmatch(text)):
        return text
    day, clock, fraction, zone = match.groups()
    return f"{day}T{clock}{fraction.ljust(7, '0') if fraction else ''}{'Z' if zone else ''}"
