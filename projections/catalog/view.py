"""One snapshot of the catalog, whole. It is for writers and indexes; queries get a `Reader`."""

import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec

from eventlog.events import (
    ChunkAdded,
    ChunkRetired,
    DuplicateMarked,
    Payload,
    Revert,
    Reverted,
    Reverts,
    key_of,
    type_name,
)
from eventlog.keys import KEY_LENGTH, text_hash
from eventlog.reader import Position
from eventlog.time_corrections import Corrections
from eventlog.times import FOREVER
from projections.catalog import packs
from projections.catalog.database import checked, read_meta, retired_as
from projections.catalog.items import Item, item_of, slicing_of
from projections.catalog.records import Entry, Scope, Span, stored_span
from projections.kept import Kept
from projections.projection import DamagedProjectionError

_decode_payload = msgspec.msgpack.Decoder(Payload).decode
IN_LIST = "IN (SELECT value FROM json_each(?))"
SPANS_AT_ONCE = 200
SPAN_TEXT = packs.unpacked_sql("spans.chunk")


def listed(values: Iterable[object]) -> str:
    return msgspec.json.encode(list(values)).decode()


class Recurring:
    """What the searches of one generation have read. It goes with each purge."""

    def __init__(self, folder: Path | None, purges: int = 0) -> None:
        self.folder, self.purges = folder, purges
        self.spans = Kept[tuple[int, int], Span]()  # by checksum and number
        self.texts = Kept[int, str]()  # by hash


class CatalogView:
    def __init__(
        self, connection: sqlite3.Connection, folder: Path | None, kept: Recurring | None = None
    ) -> None:
        self._connection = connection
        self._kept = kept or Recurring(folder)
        self.folder = folder  # None while the log is empty

    def renewed_after(self, wait: Callable[[], bool]) -> bool:
        """Lets go of its snapshot while it waits, so that writers can empty the write-ahead log."""
        self._connection.execute("COMMIT")
        answer = wait()
        self._connection.execute("BEGIN DEFERRED")
        self.__dict__.pop("reverts", None)
        return answer

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def stream(self, sql: str, parameters: Sequence[object] = ()) -> Iterator[Any]:
        """Rows that are read only as far as they are asked for."""
        return self._connection.execute(sql, parameters)

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        row = self._connection.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def distinct(self, table: str, column: str) -> list[str]:
        """Of a column that leads an index, which is entered once for each."""
        after = f"SELECT min({column}) FROM {table} WHERE {column} >"
        sql = f"WITH each(name) AS ({after} '' UNION SELECT ({after} name) FROM each) "
        return [name for (name,) in self.rows(sql + "SELECT name FROM each") if name]

    def meta(self, name: str) -> str | None:
        return read_meta(self._connection, name)

    def position(self) -> Position:
        return msgspec.json.decode(self.meta("position") or "{}", type=Position)

    def totals(self) -> dict[str, int]:
        """Events in the log, by type."""
        return dict(self.rows("SELECT type, events FROM totals"))

    def last_appended_at(self) -> int:
        """Also of a batch whose segment has been damaged since it was read."""
        last = checked(self.rows("SELECT * FROM batches ORDER BY appended_at DESC LIMIT 1"))
        return max((at for _, _, at, *_ in last), default=0)

    def corrections(self, operations: Iterable[str] | None = None) -> Corrections:
        """Of those operations' times, or of all."""
        sql, values = "SELECT * FROM corrections", []
        if operations is not None:
            sql, values = f"{sql} WHERE operation {IN_LIST}", [listed(operations)]
        return {(operation, wrong): at for operation, wrong, at in checked(self.rows(sql, values))}

    def all_entries(self, key: str) -> list[Entry]:
        """Undone ones too."""
        return self.entries_where("key = ?", key)

    def all_entries_of(self, keys: Collection[str]) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {key: [] for key in keys}
        for entry in self.entries_where(f"key {IN_LIST}", listed(keys)):
            if entry.payload.key not in found:
                raise DamagedProjectionError("an event in the catalog is under the wrong key")
            found[entry.payload.key].append(entry)
        return found

    def entries(self, key: str, known_at: int = FOREVER) -> list[Entry]:
        """The events about `key` that stood at that recording time, in order."""
        return self.standing(self.all_entries(key), known_at)

    def item(self, key: str, known_at: int = FOREVER) -> Item | None:
        return item_of(key, self.entries(key, known_at))

    def versions_from(self, key: str, start: int, earlier: Iterable[int] = ()) -> list[Entry]:
        """A file's versions that begin from `start` on or at an `earlier` time. Undone ones too."""
        events = "SELECT event_id FROM versions WHERE key = ?1 AND valid_from"
        wanted = f"{events} >= ?2 UNION ALL {events} {IN_LIST}"
        return self.entries_where(
            f"key = ?1 AND event_id IN ({wanted})", key, start, listed(earlier)
        )

    def last_versions(self, key: str, count: int) -> list[Entry]:
        """The versions that stand, at the file's `count` latest starts."""
        starts: set[int] = set()
        for start, operation in self.stream(
            "SELECT valid_from, operation FROM versions CROSS JOIN entries USING (key, event_id) "
            "WHERE key = ? ORDER BY valid_from DESC",
            [key],
        ):
            starts |= {start} if self.reverts.stands(operation) else set()
            if len(starts) == count:
                break
        return self.standing(self.versions_from(key, min(starts)), FOREVER) if starts else []

    def marks_around(self, keys: Collection[str]) -> list[Entry]:
        """The duplicate marks from or to these keys, undone ones too."""
        mark, around = type_name(DuplicateMarked), listed(keys)
        # A mark's payload ends with its target; see the index `entries_by_mark_target`.
        target = f"substr(payload, -{KEY_LENGTH}) IN (SELECT CAST(value AS BLOB) FROM json_each(?))"
        own = self.entries_where(f"key {IN_LIST} AND +type = '{mark}'", around)
        return own + self.entries_where(f"type = '{mark}' AND {target}", around)

    def entries_about(self, keys: Collection[str], kind: type[Payload]) -> list[Entry]:
        """Of a type that many stores never have. Undone ones too."""
        name = type_name(kind)
        if not (keys and self.value("SELECT 1 FROM totals WHERE type = ?", [name])):
            return []
        return self.entries_where(f"key {IN_LIST} AND +type = '{name}'", listed(keys))

    def all_entries_of_type(self, *kinds: type[Payload]) -> list[Entry]:
        """Undone ones too."""
        return self.entries_where(f"type {IN_LIST}", listed(type_name(kind) for kind in kinds))

    def entries_of_type(self, *kinds: type[Payload], known_at: int = FOREVER) -> list[Entry]:
        return self.standing(self.all_entries_of_type(*kinds), known_at)

    def retirements(
        self, reason: Literal["forgotten", "superseded"], known_at: int = FOREVER
    ) -> list[ChunkRetired]:
        entries = self.standing(self.entries_where(retired_as(reason)), known_at)
        payloads = (entry.payload for entry in entries)
        return [p for p in payloads if isinstance(p, ChunkRetired) and p.reason == reason]

    def standing(self, entries: Iterable[Entry], known_at: int) -> list[Entry]:
        return [
            entry
            for entry in entries
            if entry.recorded_at <= known_at and self.reverts.stands(entry.operation, known_at)
        ]

    def entries_where(self, condition: str, *values: object) -> list[Entry]:
        """Undone ones too."""
        sql = f"SELECT * FROM entries WHERE {condition} ORDER BY recorded_at, event_id"
        return [
            Entry(at, event, operation, actor, self.payload(payload))
            for _, event, _, at, operation, actor, payload in checked(self.rows(sql, values))
        ]

    def payload(self, stored: bytes | int) -> Payload:
        """From the column of `entries`."""
        packed = packs.fetch(self._connection, stored) if isinstance(stored, int) else stored
        payload: Payload = _decode_payload(packed)
        return payload

    @cached_property
    def reverts(self) -> Reverts:
        entries = self.entries_where("type = ?", type_name(Reverted))
        return Reverts(Revert(e.payload.key, e.operation, e.recorded_at) for e in entries)

    def is_erased(self, key: str) -> bool:
        """Whether nothing may ever be stored under this key again."""
        return bool(self.value("SELECT horizon FROM erased WHERE key = ?", (key,)) == FOREVER)

    def unheard_of(self, keys: set[str]) -> set[str]:
        """Those that have neither an entry nor an erasure."""
        sql = " UNION ".join(
            f"SELECT key FROM {t} WHERE key {IN_LIST}" for t in ("entries", "erased")
        )
        return keys.difference(key for (key,) in self.rows(sql, [listed(keys)] * 2))

    def owner_of(self, chunk_id: str) -> str | None:
        """The key of the message, note or file that has this id, or had it in another tool."""
        key = key_of(chunk_id)
        is_ours = chunk_id == key or (
            chunk_id[len(key)] == "-" and chunk_id[len(key) + 1 :].isdigit()
        )
        owner = is_ours and (
            self.value("SELECT owner FROM chunks WHERE key = ?", (key,))
            or self.value("SELECT key FROM entries WHERE key = ? AND type = 'file_version'", (key,))
        )
        return owner or self.value(  # type: ignore[no-any-return]
            "SELECT key FROM aliases WHERE alias = ? AND key IN (SELECT key FROM chunks)",
            (chunk_id,),
        )

    def keys_starting(self, start: str, limit: int) -> list[str]:
        """Of messages, notes, files and their chunks."""
        rows = self.rows(
            "SELECT key FROM chunks WHERE key BETWEEN ?1 AND ?2 UNION SELECT key FROM entries "
            "WHERE key BETWEEN ?1 AND ?2 AND +type = 'file_version' LIMIT ?3",
            (start, start + "~", limit),
        )
        return [key for (key,) in rows]

    def parts(self, header: ChunkAdded) -> list[tuple[int, int, int, str]]:
        """Row, part, hash and text of each chunk of a revision."""
        return self.chunk_rows(header.key, slicing_of(header))

    def chunk_rows(self, key: str, slicing: str = "") -> list[tuple[int, int, int, str]]:
        rows = self.rows(
            "SELECT chunk, part, text_hash, text FROM chunks WHERE key = ? AND slicing = ? "
            "ORDER BY part",
            (key, slicing),
        )
        return [
            (chunk, part, digest, checked_text(digest, text)) for chunk, part, digest, text in rows
        ]

    def whole_text(self, header: ChunkAdded) -> str:
        return "".join(text for *_, text in self.parts(header))

    def texts(self, spans: Collection[Span]) -> dict[int, str]:
        """By `Span.chunk`."""
        numbers = listed({span.chunk >> packs.SLOT_BITS for span in spans})
        found = dict(self.rows(f"SELECT pack, content FROM packs WHERE pack {IN_LIST}", [numbers]))
        texts = (packs.unpacked(found.get(s.chunk >> packs.SLOT_BITS, b""), s.chunk) for s in spans)
        return {
            span.chunk: checked_text(span.text_hash, text)
            for span, text in zip(spans, texts, strict=True)
        }

    def recurring_texts(self, spans: Collection[Span]) -> Mapping[int, str]:
        """By hash, among others. Each is read once for many questions."""
        wanted = {span.text_hash: span for span in spans}

        def load(hashes: list[int]) -> dict[int, str]:
            texts = self.texts([wanted[digest] for digest in hashes])
            return {digest: texts[wanted[digest].chunk] for digest in hashes}

        return self._kept.texts.holding(wanted, load)

    def texts_by_hash(self, hashes: Iterable[int]) -> dict[int, str]:
        rows = self.rows(
            f"SELECT value, {SPAN_TEXT} FROM json_each(?) JOIN spans ON span = "
            "(SELECT span FROM spans WHERE text_hash = value) ORDER BY json_each.key",
            [listed(hashes)],
        )
        return {digest: checked_text(digest, text) for digest, text in rows}

    def spans(
        self,
        scope: Scope | None,
        where: str = "1",
        parameters: Sequence[object] = (),
        *,
        order: str = "",
        limit: int = -1,
        by_scope: bool = False,
    ) -> list[Span]:
        """Spans in scope that meet `where`, whose index is used unless `by_scope` is set."""
        condition, values = scope.sql(indexed=by_scope) if scope else ("1", [])
        rows = self.rows(
            f"SELECT * FROM spans WHERE ({where}) AND {condition} "
            f"{order and 'ORDER BY ' + order} LIMIT ?",
            [*parameters, *values, limit],
        )
        return _checked_spans(rows)

    def recurring_spans(self, source: str, parameters: Sequence[object]) -> list[Span]:
        """Those of `SELECT ... FROM source`. A whole row is read once for many questions."""

        def load(keys: list[tuple[int, int]]) -> dict[tuple[int, int], Span]:
            rows = self.rows(
                f"SELECT * FROM spans WHERE span {IN_LIST}", [listed(n for _, n in keys)]
            )
            return dict(zip((row[:2] for row in rows), _checked_spans(rows), strict=True))

        keys = self.rows(f"SELECT spans.checksum, spans.span FROM {source}", parameters)
        return list(map(self._kept.spans.holding(keys, load).__getitem__, keys))

    def spans_in(self, scope: Scope | None, column: str, values: Iterable[int | str]) -> list[Span]:
        return self.spans(scope, f"{column} {IN_LIST}", [listed(values)])

    def spans_with_text(
        self, scope: Scope | None, where: str = "1", parameters: Sequence[object] = ()
    ) -> Iterator[tuple[Span, str]]:
        """Streams, in the order that the spans were made."""
        condition, values = scope.sql(indexed=False) if scope else ("1", [])
        sql = f"SELECT * FROM spans WHERE ({where}) AND {condition} ORDER BY span"
        rows = self._connection.execute(sql, [*parameters, *values])
        while spans := _checked_spans(rows.fetchmany(SPANS_AT_ONCE)):
            texts = self.texts(spans)
            yield from [(span, texts[span.chunk]) for span in spans]

    def count(self, scope: Scope, where: str = "1", parameters: Sequence[object] = ()) -> int:
        condition, values = scope.sql()
        sql = f"SELECT count(*) FROM spans WHERE ({where}) AND {condition}"
        return int(self.value(sql, [*parameters, *values]))

    def last_span(self) -> int:
        return int(self.value("SELECT seq FROM sqlite_sequence WHERE name = 'span_rows'") or 0)

    def last_drop(self) -> int:
        return int(self.value("SELECT max(drop_number) FROM dropped_spans") or 0)

    def fingerprints(self, path: Path) -> dict[bytes, tuple[str, str]]:
        """Fingerprint and outcome of a file, or of each file in a folder, by encoded path."""
        inside = os.fsencode(os.path.join(path, ""))
        beyond = inside[:-1] + bytes([inside[-1] + 1])
        rows = self.rows(
            "SELECT * FROM fingerprints WHERE path = ? OR (path > ? AND path < ?)",
            (os.fsencode(path), inside, beyond),
        )
        return {file: (fingerprint, outcome) for file, fingerprint, outcome in checked(rows)}


def _checked_spans(rows: Sequence[Any]) -> list[Span]:
    checked(map(stored_span, rows))
    return [Span._make(row[1:]) for row in rows]


def checked_text(expected_hash: int, text: object) -> str:
    if not isinstance(text, str) or text_hash(text) != expected_hash:
        raise DamagedProjectionError("a text in the catalog does not match its hash")
    return text
