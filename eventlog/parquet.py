"""The Arrow schema of the log, and segments as Parquet. Importing this imports Arrow."""

import errno
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from eventlog.errors import DamagedLogError, StorageError
from eventlog.events import EVENT_TYPES
from eventlog.schema import Columns, Row, first_fault, require_known
from eventlog.segments import Segment

_TEXT, _INT, _TIME = pa.string(), pa.int64(), pa.timestamp("us", tz="UTC")
_TEXTS = pa.list_(pa.field("element", _TEXT))

COLUMNS = {
    "format": _INT,
    "origin": _TEXT,
    "seq": _INT,
    "batch": _INT,
    "appended_at": _TIME,
    "event_id": _TEXT,
    "recorded_at": _TIME,
    "operation": _TEXT,
    "actor": _TEXT,
    "type": _TEXT,
    "key": _TEXT,
    "salt": pa.binary(),
    "digest": pa.binary(),
    "hash": pa.binary(),
    "text": _TEXT,
    "kind": _TEXT,
    "verb": _TEXT,
    "revision": _TEXT,
    "part": _INT,
    "parts": _INT,
    "length": _INT,
    "role": _TEXT,
    "speaker": _TEXT,
    "wing": _TEXT,
    "room": _TEXT,
    "source": _TEXT,
    "source_format": _TEXT,
    "parser": _INT,
    "chunker": _INT,
    "conversation": _TEXT,
    "position": _INT,
    "inferred": pa.bool_(),
    "redactions": _INT,
    "aliases": _TEXTS,
    "valid_from": _TIME,
    "valid_to": _TIME,
    "from_precision": _TEXT,
    "to_precision": _TEXT,
    "from_zone": _TEXT,
    "to_zone": _TEXT,
    "reason": _TEXT,
    "target": _TEXT,
    "project": _TEXT,
    "root": _TEXT,
    "chunk_keys": _TEXTS,
    "lines": pa.list_(pa.field("element", _INT)),
    "deleted": pa.bool_(),
    "subject": _TEXT,
    "predicate": _TEXT,
    "object": _TEXT,
    "confidence": pa.float64(),
    "sources": _TEXTS,
    "target_wing": _TEXT,
    "target_room": _TEXT,
    "label": _TEXT,
    "forever": pa.bool_(),
    "extra": _TEXT,
}
SCHEMA = pa.schema(COLUMNS)
ROW_GROUP = 20_000

_UNIQUE_VALUES = {"event_id", "salt", "digest", "hash", "text", "seq"}
# Statistics copy values into the footer, which no checksum covers, so user text gets none.
_WITH_STATISTICS = ["seq", "batch", "type", "recorded_at", "valid_from"]


def to_table(rows: Sequence[Row]) -> Any:
    """Faster than `from_pylist`, as `to_rows` is."""
    used = set[str]().union(*rows)
    fields = [(name, kind) for name, kind in COLUMNS.items() if name in used]
    filled = pa.array(rows, pa.struct(fields))
    columns = [
        filled.field(name) if name in used else pa.nulls(len(rows), kind)
        for name, kind in COLUMNS.items()
    ]
    return pa.Table.from_arrays(columns, schema=SCHEMA)


def table_of(columns: Columns) -> Any:
    def array(values: tuple[Any, ...], kind: Any) -> Any:
        is_null = values[0] is None and values.count(None) == len(values)
        return pa.nulls(len(values), kind) if is_null else pa.array(values, kind)

    arrays = [array(columns[name], kind) for name, kind in COLUMNS.items()]
    return pa.Table.from_arrays(arrays, schema=SCHEMA)


def to_rows(table: Any) -> list[Row]:
    """Six times as fast as `to_pylist`, since most columns are null throughout."""
    rows: list[Row] = [{} for _ in range(table.num_rows)]
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count == len(rows):
            continue
        if column.type == _TIME:
            column = pa.chunked_array([chunk.view(_INT) for chunk in column.chunks])
        for row, value in zip(rows, column.to_pylist(), strict=True):
            if value is not None:
                row[name] = value
    return rows


def encode(table: Any) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        write_page_checksum=True,
        row_group_size=ROW_GROUP,
        use_dictionary=[name for name in COLUMNS if name not in _UNIQUE_VALUES],
        write_statistics=_WITH_STATISTICS,
        store_schema=False,
    )
    return bytes(sink.getvalue())


def encode_checked(table: Any, segment: Segment) -> bytes:
    """For a file that is to replace others."""
    content = encode(table)
    if not decode(content, segment).equals(table):
        raise DamagedLogError(f"{segment.path} would not hold the same events, so it was not made")
    return content


def checked_rows(table: Any, segment: Segment, previous: bytes | None = None) -> list[Row]:
    """The rows, checked against their digests and the chain that leads up to `previous`."""
    rows = to_rows(table)
    if fault := first_fault(rows, previous):
        raise DamagedLogError(f"{segment.path} is damaged: {fault}")
    return rows


def decode_checked(content: bytes, segment: Segment) -> list[Row]:
    return checked_rows(decode(content, segment), segment)


def sole_type(segment: Segment) -> str | None:
    """That of all its events, as a mine's segments have. Only the footer is read."""
    with suppress(OSError, ValueError, pa.ArrowException), segment.path.open("rb") as file:
        footer, place = pq.read_metadata(file), SCHEMA.get_field_index("type")
        groups = map(footer.row_group, range(footer.num_row_groups))
        ranges = (group.column(place).statistics for group in groups)
        # Each stands there twice, so damage cannot pass one type off as another.
        [name] = {end for each in ranges for end in (each and each.min, each and each.max)}
        return name if name in EVENT_TYPES else None
    return None


def read_table(segment: Segment, columns: Sequence[str] | None = None) -> Any:
    """The segment's rows. Raises FileNotFoundError if compaction has just replaced it."""
    try:
        content = segment.path.read_bytes()
    except FileNotFoundError:
        raise
    except OSError as error:
        kind = DamagedLogError if error.errno in (errno.EIO, errno.EISDIR) else StorageError
        raise kind(f"cannot read {segment.path}: {error.strerror}") from error
    return decode(content, segment, columns)


def decode(content: bytes, segment: Segment, columns: Sequence[str] | None = None) -> Any:
    """Checks pages, format, schema, and that `content` holds the batches that `segment` names."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        _require_readable(file, segment)
        wanted = None if columns is None else list({"origin", "seq", "batch", *columns})
        table = file.read(wanted, use_threads=False)
        table.validate(full=True)
    except (OSError, ValueError, pa.ArrowException) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DamagedLogError(f"{segment.path} is damaged: {cause}") from error
    _require_named_range(table, segment)
    return table


def _require_readable(file: Any, segment: Segment) -> None:
    if {"format", "type"} <= set(file.schema_arrow.names):
        kinds = file.read(["format", "type"], use_threads=False)
        formats = [number for number in _runs(kinds["format"]) if isinstance(number, int)]
        types = [name for name in _runs(kinds["type"]) if isinstance(name, str)]
        require_known(formats, types, str(segment.path))
    if not file.schema_arrow.equals(SCHEMA):
        raise ValueError("its columns are not those of a mnemolog log")


def _runs(column: Any) -> list[Any]:
    """Its values, without repeats in a row. Arrow's own ways need its compute module loaded."""
    if column[1:].equals(column[:-1]):
        return list(column[:1].to_pylist())
    return [value for value, _ in groupby(column.to_pylist())]


def _require_named_range(table: Any, segment: Segment) -> None:
    seqs, batches = table["seq"].to_pylist(), _runs(table["batch"])
    whole = (
        bool(seqs)
        and seqs[0] is not None
        and seqs == list(range(seqs[0], seqs[0] + len(seqs)))
        and list(dict.fromkeys(batches)) == list(range(segment.first, segment.last + 1))
        and _runs(table["origin"]) == [segment.origin]
    )
    if not whole:
        raise DamagedLogError(f"{segment.path} is damaged: it does not hold the batches it names")
