"""The live rows of MemPalace's Chroma database, read without Chroma."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from eventlog import times
from eventlog.errors import InvalidInputError
from ingest.sources.values import as_dict, as_text, parse_time

TEXT = "chroma:document"
DEFAULT_COLLECTION = "mempalace_drawers"

_ADD, _UPDATE, _UPSERT, _DELETE = range(4)
_MINUTE = 60_000_000
_QUARTER_HOUR = 15 * _MINUTE
_WIDEST_OFFSET = 14 * 60 * _MINUTE


class Row(NamedTuple):
    id: str
    metadata: dict[str, Any]
    offset: int | None  # of the clock that its zoneless times were read from, where that is known


def live_rows(database: sqlite3.Connection, collection: str) -> Iterator[Row]:
    """The queue also keeps deleted and overwritten text, so only its unapplied end is read."""
    segment, collection_id = _segment(database, collection)
    waiting = _unapplied(database, segment, collection_id)
    offsets = _clock_offsets(database, segment)
    columns = {row[1] for row in database.execute("PRAGMA table_info(embedding_metadata)")}
    flag = "bool_value" if "bool_value" in columns else "NULL"  # older Chroma has none
    values = database.execute(
        f"SELECT embedding_id, key, coalesce(string_value, int_value, float_value, {flag}) "
        "FROM embeddings LEFT JOIN embedding_metadata USING (id) "
        "WHERE +segment_id = ? ORDER BY embeddings.id",
        (segment,),
    )
    for row_id, group in groupby(values, key=lambda value: value[0]):
        stored = {key: value for _, key, value in group if not isinstance(value, bytes) and key}
        if (metadata := _after(stored, waiting.pop(row_id, []))) is not None:
            yield Row(str(row_id), metadata, offsets.get(row_id))
    for row_id, changes in waiting.items():
        if (metadata := _after(None, changes)) is not None:
            yield Row(str(row_id), metadata, None)


def _segment(database: sqlite3.Connection, collection: str) -> tuple[str, str]:
    found = {
        name: (segment, collection_id)
        for name, segment, collection_id in database.execute(
            "SELECT c.name, s.id, c.id FROM collections c "
            "JOIN segments s ON s.collection = c.id AND s.scope = 'METADATA'"
        )
    }
    if chosen := found.get(collection) or found.get(DEFAULT_COLLECTION):
        return chosen
    raise InvalidInputError(
        f"it has no collection {collection or DEFAULT_COLLECTION!r}, only {sorted(found)[:10]}"
    )


def _unapplied(
    database: sqlite3.Connection, segment: str, collection_id: str
) -> dict[str, list[tuple[int, dict[str, Any]]]]:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if not {"embeddings_queue", "max_seq_id"} <= tables:
        return {}
    marks = database.execute("SELECT seq_id FROM max_seq_id WHERE segment_id = ?", (segment,))
    applied = (marks.fetchone() or [None])[0]
    if applied is None:  # no telling what was applied, so the rows stand as they are
        return {}
    waiting: dict[str, list[tuple[int, dict[str, Any]]]] = {}
    for row_id, operation, metadata in database.execute(
        "SELECT id, operation, metadata FROM embeddings_queue "
        "WHERE seq_id > ? AND topic LIKE '%' || ? ORDER BY seq_id",
        (int.from_bytes(applied) if isinstance(applied, bytes) else applied, collection_id),
    ):
        try:
            waiting.setdefault(row_id, []).append(
                (operation, as_dict(json.loads(metadata or "{}")))
            )
        except (ValueError, TypeError, RecursionError) as error:
            raise InvalidInputError(f"the queued change to {row_id} is not JSON") from error
    return waiting


def _after(
    metadata: dict[str, Any] | None, changes: list[tuple[int, dict[str, Any]]]
) -> dict[str, Any] | None:
    for operation, changed in changes:
        if operation == _DELETE:
            metadata = None
        elif operation in (_UPSERT, _ADD if metadata is None else _UPDATE):
            metadata = (metadata or {}) | changed
    return metadata


def _clock_offsets(database: sqlite3.Connection, segment: str) -> dict[str, int]:
    """MemPalace writes local times without a zone, but Chroma stamps the same row in UTC.

    A repair stamps rows anew, so an offset counts only if a good share of the rows show it.
    """
    offsets, rows = {}, 0
    for row_id, created, filed in database.execute(
        "SELECT embedding_id, created_at, string_value FROM embeddings JOIN embedding_metadata "
        "USING (id) WHERE segment_id = ? AND key = 'filed_at'",
        (segment,),
    ):
        rows += 1
        stamped, local = parse_time(created), zoneless(filed)
        if stamped and local:
            difference = times.from_datetime(local) - stamped
            offset = round(difference / _QUARTER_HOUR) * _QUARTER_HOUR
            if abs(difference - offset) <= _MINUTE and abs(offset) <= _WIDEST_OFFSET:
                offsets[row_id] = offset
    shares = Counter(offsets.values())
    return {row_id: offset for row_id, offset in offsets.items() if shares[offset] * 4 >= rows}


def zoneless(value: object) -> datetime | None:
    """An ISO time that names no zone; None for anything else."""
    try:
        moment = datetime.fromisoformat(as_text(value))
    except ValueError:
        return None
    return moment if moment.tzinfo is None and 1970 < moment.year < 9999 else None
