"""Writes a stretch of the log into the catalog: each key's events are replayed into spans."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, islice
from operator import itemgetter

import msgspec

from eventlog.details import details_in
from eventlog.events import (
    Blank,
    ChunkAdded,
    ChunkRestored,
    ChunkRetired,
    Erased,
    Event,
    FactChange,
    FileVersion,
    Moved,
    Reverted,
    TimeCorrected,
    erasure_horizon,
)
from eventlog.keys import chunk_id, text_hash
from eventlog.times import BEGINNING, FOREVER
from projections.catalog import packs
from projections.catalog.file_spans import FileReplay, recent_past
from projections.catalog.items import (
    Fate,
    Revision,
    fate_of,
    revisions_of,
    slicing_of,
    winning_revision,
)
from projections.catalog.paths import name_hash
from projections.catalog.records import COMMIT, NAME_SEPARATOR, SOURCE, Entry, Span, stored_span
from projections.catalog.view import IN_LIST, CatalogView, listed
from projections.facts.fact_rows import add_facts
from projections.labels.labeller import Labeller

# Turns the events of one key into spans, by replaying them along the recording axis.

KEYS_AT_ONCE = 200
_FILES_AMONG = """SELECT value FROM json_each(?)
    WHERE EXISTS (SELECT 1 FROM versions WHERE versions.key = value)
    AND NOT EXISTS (SELECT 1 FROM chunk_rows WHERE chunk_rows.key = value)"""
_INSERT = f"INSERT INTO span_rows VALUES (NULL{', ?' * (len(Span._fields) - 1)})"

# A span without its number and its recording interval.
State = tuple[object, ...]


_NO_FATE = Fate()
Parts = list[tuple[int, int, int, str]]  # as `CatalogView.parts` gives them


class _NewMessage(msgspec.Struct, frozen=True):
    """One whose only events are its chunks, which is nearly every one that is mined."""

    revision: Revision
    parts: Parts


class SpanWriter:
    def __init__(self, connection: sqlite3.Connection, labeller: Labeller) -> None:
        self._connection = connection
        self._view = CatalogView(connection, None)
        self._labeller = labeller

    def add(self, messages: Iterable[_NewMessage]) -> None:
        """The spans that `refold` would give these, without reading back what was just written."""
        rows = [
            (new.revision.recorded_at, FOREVER, *state)
            for new in messages
            for state in self._message_states(new.revision, _NO_FATE, new.parts)
        ]
        self._insert(rows)

    def refold(self, changed: Mapping[str, int]) -> None:
        """Brings each key's spans up to date with its events recorded from its time on."""
        keys = iter(changed)
        while some := list(islice(keys, KEYS_AT_ONCE)):
            files = {key for (key,) in self._view.rows(_FILES_AMONG, [listed(some)])}
            for key in sorted(files):
                if recent := recent_past(self._view, key, changed[key]):
                    self._replace(recent[0], self._wanted(*recent, changed[key]))
                    some.remove(key)
            stored = defaultdict(list)
            for span in self._view.spans_in(None, "key", some):
                stored[span.key].append(span)
            entries = self._view.all_entries_of(some)
            for key in some:
                self._replace(stored[key], self._wanted(stored[key], entries[key], changed[key]))
                self._note_rewind(key, entries[key])

    def _note_rewind(self, key: str, entries: Sequence[Entry]) -> None:
        ends = (entry.payload for entry in entries if isinstance(entry.payload, ChunkRetired))
        if any(end.reason == "abandoned" for end in ends):
            conversations = {revision.header.conversation for revision in revisions_of(entries)}
            rows = [(text_hash(name), key) for name in conversations if name]
            self._connection.executemany("INSERT OR IGNORE INTO rewinds VALUES (?, ?)", rows)

    def _wanted(self, stored: Sequence[Span], entries: Sequence[Entry], since: int) -> list[State]:
        wanted: list[State] = [span[1:] for span in stored if span.recorded_to < since]
        opened: dict[State, int] = {
            span[3:]: span.recorded_from
            for span in stored
            if span.recorded_from < since <= span.recorded_to
        }
        turns: set[int] = set()
        for operation in {entry.operation for entry in entries}:
            turns |= {at for at in self._view.reverts.turning_points(operation) if at >= since}
        files = (entry.payload for entry in entries if isinstance(entry.payload, FileVersion))
        if (file := next(files, None)) and not revisions_of(entries):
            replay = FileReplay(self._connection, self._view, self._labeller, file.source)
            held = {Span._make((0, 0, 0, *state)): start for state, start in opened.items()}
            changes = replay.changes(held, entries, turns, since)
            return wanted + [(start, end, *span[3:]) for span, start, end in changes]
        moments = {since, *turns, *(entry.recorded_at for entry in entries)}
        for moment in sorted(moment for moment in moments if moment >= since):
            states = dict.fromkeys(self._fold(self._view.standing(entries, moment)))
            wanted += [(start, moment, *s) for s, start in opened.items() if s not in states]
            opened = {state: opened.get(state, moment) for state in states}
        return wanted + [(start, FOREVER, *state) for state, start in opened.items()]

    def _replace(self, stored: Sequence[Span], wanted: Sequence[State]) -> None:
        if stored:
            keep, have = set(wanted), {span[1:] for span in stored}
            dropped = [(span.span, span.key) for span in stored if span[1:] not in keep]
            deletion = "DELETE FROM span_rows WHERE span = ? AND key = ?"
            self._connection.executemany(deletion, dropped)
            self._connection.executemany("INSERT INTO dropped_spans VALUES (NULL, ?, ?)", dropped)
            wanted = [row for row in wanted if row not in have]
        self._insert(wanted)

    def _insert(self, rows: Sequence[State]) -> None:
        sources = {row[SOURCE] for row in rows}
        named = [(text_hash(source), source) for source in sources if isinstance(source, str)]
        self._connection.executemany("INSERT OR IGNORE INTO sources VALUES (?, ?)", named)
        self._connection.executemany(_INSERT, map(stored_span, rows))

    def _fold(self, entries: Sequence[Entry]) -> list[State]:
        fate, revision = fate_of(entries), winning_revision(revisions_of(entries))
        if fate.hidden or not revision:
            return []
        return self._message_states(revision, fate, self._view.parts(revision.header))

    def _message_states(self, revision: Revision, fate: Fate, parts: Parts) -> list[State]:
        header, key = revision.header, revision.header.key
        name = (header.revision, header.kind, header.role, header.speaker)
        foreseen = self._labeller.foreseen.get(name) if len(parts) == header.parts else None
        labels = foreseen or self._labeller.label(
            "".join([text for _, _, _, text in parts]),
            kind=header.kind,
            role=header.role,
            speaker=header.speaker,
            source=header.source,
        )
        # The fields of `Span` from `kind` on. By name, they would take four times as long.
        shared = (
            header.kind,
            header.role,
            header.speaker,
            fate.wing or header.wing or "",
            fate.room or header.room or labels.room,
            labels.hall,
            NAME_SEPARATOR.join(labels.people),
            NAME_SEPARATOR.join(labels.projects),
            header.source,
            header.conversation,
            header.position or 0,
            revision.recorded_at if header.valid_from is None else header.valid_from,
            header.from_precision,
            header.from_zone,
            int(header.inferred),
            fate.valid_to,
            fate.replaced_by,
            revision.recorded_at,
            "",
        )
        return [
            (chunk, chunk_id(key, part), key, part, header.parts, digest, *shared)
            for chunk, part, digest, _ in parts
        ]


# Writes a stretch of the log into the catalog's tables, inside the caller's transaction.

_encode = msgspec.msgpack.Encoder().encode
_NOT_KEPT = Blank | FactChange | TimeCorrected
_SHAPES_SPANS = (ChunkRetired, ChunkRestored, FileVersion, Moved)
_ADD_ENTRY = "INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)"


def apply_events(
    connection: sqlite3.Connection, events: Sequence[Event], labeller: Labeller
) -> None:
    applier, frees_sources = _Applier(connection), _may_free_sources(connection, events)
    for _, batch in groupby(events, key=lambda event: (event.origin, event.batch)):
        applier.add_batch(list(batch))
    changed, writer = applier.changed_keys(), SpanWriter(connection, labeller)
    writer.add(applier.new_messages.values())
    writer.refold({key: at for key, at in changed.items() if key not in applier.new_messages})
    if frees_sources:
        used = "SELECT source FROM span_rows WHERE source IS NOT NULL"
        connection.execute(f"DELETE FROM sources WHERE source_hash NOT IN ({used})")


def _may_free_sources(connection: sqlite3.Connection, events: Sequence[Event]) -> bool:
    """Finding those that are no longer used reads every span, and most notes have none."""
    view = CatalogView(connection, None)
    erased = (event.payload.key for event in events if isinstance(event.payload, Erased))
    return any(
        not entries or any(getattr(entry.payload, "source", None) for entry in entries)
        for entries in map(view.all_entries, erased)
    )


class _Applier:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._run = connection.execute
        self._changed: dict[str, int] = {}
        self._reverts: list[Event] = []
        self._chunks: list[tuple[Event, ChunkAdded]] = []  # they wait, to be written together
        self.new_messages: dict[str, _NewMessage] = {}

    def add_batch(self, events: Sequence[Event]) -> None:
        first, counts = events[0], Counter(event.type for event in events)
        summary = msgspec.json.encode(counts).decode()
        is_new = self._run(
            "INSERT OR IGNORE INTO batches VALUES (?, ?, ?, ?, ?, ?)",
            (first.origin, first.batch, first.appended_at, first.operation, first.actor, summary),
        ).rowcount
        if not is_new:
            return
        self._connection.executemany(
            "INSERT INTO totals VALUES (?, ?) "
            "ON CONFLICT (type) DO UPDATE SET events = events + excluded.events",
            counts.items(),
        )
        self._connection.executemany(
            "INSERT INTO operations VALUES (?, ?, ?) ON CONFLICT (operation) "
            "DO UPDATE SET recorded_at = min(recorded_at, excluded.recorded_at)",
            {(event.operation, event.actor, event.recorded_at) for event in events},
        )
        add_facts(self._connection, events)
        for event in events:
            if isinstance(event.payload, ChunkAdded):
                self._chunks.append((event, event.payload))
            elif not isinstance(event.payload, _NOT_KEPT):
                self._add(event)
        self._add_chunks()

    def changed_keys(self) -> dict[str, int]:
        """Each key whose spans may have changed, and from what recording time."""
        reverts = CatalogView(self._connection, None).reverts
        for revert in self._reverts:
            for operation in reverts.affected_by(revert.payload.key):
                for (key,) in self._run(
                    "SELECT key FROM entries WHERE operation = ?", (operation,)
                ):
                    self._mark(key, revert.recorded_at)
        return self._changed

    def _mark(self, key: str, since: int) -> None:
        if since <= self._changed.get(key, since):
            self._changed[key] = since
        self.new_messages.pop(key, None)

    def _add(self, event: Event) -> None:
        payload = event.payload
        if isinstance(payload, Erased):
            self._add_chunks()
            self._erase(payload.key, erasure_horizon(event.recorded_at, payload.forever))
        elif self._is_erased(event):
            return
        self._run(_ADD_ENTRY, _entry_row(event, _encode(payload)))
        if isinstance(payload, _SHAPES_SPANS):
            self._mark(payload.key, event.recorded_at)
        if isinstance(payload, FileVersion):
            version = (payload.key, payload.valid_from, event.event_id, event.recorded_at)
            self._run("INSERT OR IGNORE INTO versions VALUES (?, ?, ?, ?)", version)
            row = (payload.project, payload.source, payload.key)
            self._run("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", row)
            named = (name_hash(payload.source), payload.project, payload.key)
            self._run("INSERT OR IGNORE INTO file_names VALUES (?, ?, ?)", named)
            self._run(
                "INSERT OR IGNORE INTO projects VALUES (?, ?)", (payload.root, payload.project)
            )
        elif isinstance(payload, Reverted):
            self._reverts.append(event)
            self._run("DELETE FROM fingerprints")  # so that an undone mine can be mined again

    def _is_erased(self, event: Event) -> bool:
        query = "SELECT 1 FROM erased WHERE key = ? AND horizon >= ?"
        return self._run(query, (event.payload.key, event.recorded_at)).fetchone() is not None

    def _add_chunks(self) -> None:
        waiting, self._chunks = self._chunks, []
        if not waiting:
            return
        keys = listed({chunk.key for _, chunk in waiting})

        def select(what: str) -> sqlite3.Cursor:
            return self._run(f"SELECT {what} WHERE key {IN_LIST}", [keys])

        if horizons := dict(select("key, horizon FROM erased")):
            waiting = [(e, c) for e, c in waiting if e.recorded_at > horizons.get(c.key, BEGINNING)]
        rows = set(select("key, slicing, part FROM chunk_rows"))
        entries = set(select("key, event_id FROM entries"))
        known = {key for key, *_ in (*rows, *entries)}
        parts = self._add_texts([chunk for _, chunk in waiting], rows)
        headers: dict[tuple[str, str], tuple[Event, ChunkAdded]] = {}
        for event, chunk in waiting:
            if chunk.kind != "file":
                self._mark(chunk.target or chunk.key, event.recorded_at)
                if chunk.part == 0 and (name := (chunk.key, event.event_id)) not in entries:
                    headers.setdefault(name, (event, msgspec.structs.replace(chunk, text="")))
            elif self._run("DELETE FROM awaited WHERE key = ?", (chunk.key,)).rowcount:
                self._mark(chunk.target or chunk.key, BEGINNING)
        self._add_headers(list(headers.values()))
        copies = Counter(key for key, _ in headers)
        reverts = CatalogView(self._connection, None).reverts
        undone = set(filter(reverts.turning_points, {event.operation for event, _ in waiting}))
        for (key, _), (event, header) in headers.items():
            if copies[key] == 1 and key not in known and event.operation not in undone:
                revision = Revision(event.recorded_at, header)
                own = sorted(parts[key, slicing_of(header)], key=itemgetter(1))
                self.new_messages[key] = _NewMessage(revision, own)

    def _add_texts(
        self, chunks: Sequence[ChunkAdded], stored: set[tuple[str, str, int]]
    ) -> dict[tuple[str, str], Parts]:
        """Returns those that were not stored, by key and slicing."""
        new: dict[tuple[str, str, int], ChunkAdded] = {}
        for chunk in chunks:
            if (name := (chunk.key, slicing_of(chunk), chunk.part)) not in stored:
                new.setdefault(name, chunk)
        references = packs.pack(self._connection, [chunk.text for chunk in new.values()])
        rows, parts = [], defaultdict(list)
        for (name, chunk), reference in zip(new.items(), references, strict=True):
            digest = text_hash(chunk.text)
            rows.append((*name, reference, chunk.target, digest))
            parts[name[:2]].append((reference, chunk.part, digest, chunk.text))
        self._connection.executemany("INSERT INTO chunk_rows VALUES (?, ?, ?, ?, ?, ?)", rows)
        return parts

    def _add_headers(self, headers: Sequence[tuple[Event, ChunkAdded]]) -> None:
        inline, packed = list[tuple[Event, bytes]](), list[tuple[Event, bytes]]()
        for event, header in headers:
            extra = header.extra or ""
            is_searched = header.kind == COMMIT or '"refiled_from"' in extra
            (inline if is_searched else packed).append((event, _encode(header)))
            for alias in header.aliases or ():
                self._run("INSERT OR IGNORE INTO aliases VALUES (?, ?)", (alias, header.key))
            if header.kind in ("tool_call", COMMIT):
                self._add_touches(header)
            if '"requests"' in extra:
                self._run("INSERT OR IGNORE INTO spenders VALUES (?)", (header.key,))
        formats = {(header.source_format,) for _, header in headers if header.verb == "mine"}
        self._connection.executemany("INSERT OR IGNORE INTO formats VALUES (?)", formats)
        references = packs.pack(self._connection, [payload for _, payload in packed])
        rows: list[tuple[Event, bytes | int]] = [*inline]
        rows += zip((event for event, _ in packed), references, strict=True)
        self._connection.executemany(_ADD_ENTRY, (_entry_row(*row) for row in rows))

    def _add_touches(self, chunk: ChunkAdded) -> None:
        details = details_in(chunk.extra)
        for path in details.paths if chunk.kind == COMMIT else details.edited:
            self._run("INSERT OR IGNORE INTO touches VALUES (?, ?)", (name_hash(path), chunk.key))

    def _erase(self, key: str, horizon: int) -> None:
        self._run(
            "INSERT INTO erased VALUES (?, ?) "
            "ON CONFLICT (key) DO UPDATE SET horizon = max(horizon, excluded.horizon)",
            (key, horizon),
        )
        entries = self._run(
            "DELETE FROM entries WHERE key = ? AND recorded_at <= ? AND type != 'erased' "
            "RETURNING payload",
            (key, horizon),
        )
        packed = [payload for (payload,) in entries if isinstance(payload, int)]
        self._run("DELETE FROM versions WHERE key = ? AND recorded_at <= ?", (key, horizon))
        owners = {key}
        deletion = "DELETE FROM chunk_rows WHERE key = ? RETURNING chunk, file"
        for chunk, file in self._run(deletion, (key,)).fetchall():
            packed.append(chunk)
            owners.add(file or key)
        for owner in sorted(owners):
            self._mark(owner, BEGINNING)
            self._run("INSERT OR IGNORE INTO erased_from VALUES (?)", (owner,))
        packs.blank(self._connection, packed)


def _entry_row(event: Event, payload: bytes | int) -> tuple[object, ...]:
    envelope = (event.event_id, event.type, event.recorded_at, event.operation, event.actor)
    return event.payload.key, *envelope, payload
