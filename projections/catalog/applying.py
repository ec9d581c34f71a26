"""Writes a stretch of the log into the catalog's tables, inside the caller's transaction."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import msgspec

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
    Payload,
    Reverted,
)
from eventlog.folding import BEGINNING, erasure_horizon
from eventlog.keys import text_hash
from projections.catalog.rules import slicing_of
from projections.catalog.spans import SpanWriter
from projections.catalog.view import CatalogView
from projections.labels import Labeller

_encode = msgspec.msgpack.Encoder().encode
_NOT_KEPT = Blank | FactChange
_SHAPES_SPANS = (ChunkRetired, ChunkRestored, FileVersion, Moved)


def apply_events(
    connection: sqlite3.Connection, events: Sequence[Event], labeller: Labeller
) -> None:
    applier = _Applier(connection)
    for _, batch in groupby(events, key=lambda event: (event.origin, event.batch)):
        applier.add_batch(list(batch))
    SpanWriter(connection, labeller).refold(applier.changed_keys())


class _Applier:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._run = connection.execute
        self._changed: dict[str, int] = {}
        self._reverts: list[Event] = []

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
        for event in events:
            if not isinstance(event.payload, _NOT_KEPT):
                self._add(event)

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
        self._changed[key] = min(since, self._changed.get(key, since))

    def _add(self, event: Event) -> None:
        payload = event.payload
        if isinstance(payload, Erased):
            self._erase(payload.key, erasure_horizon(event.recorded_at, payload.forever))
        elif self._is_erased(event):
            return
        if isinstance(payload, ChunkAdded):
            self._add_chunk(event, payload)
            return
        self._add_entry(event, payload)
        if isinstance(payload, _SHAPES_SPANS):
            self._mark(payload.key, event.recorded_at)
        if isinstance(payload, FileVersion):
            row = (payload.project, payload.source, payload.key)
            self._run("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", row)
            self._run(
                "INSERT OR IGNORE INTO projects VALUES (?, ?)", (payload.root, payload.project)
            )
        elif isinstance(payload, Reverted):
            self._reverts.append(event)
            self._run("DELETE FROM fingerprints")  # so that an undone mine can be mined again

    def _is_erased(self, event: Event) -> bool:
        query = "SELECT 1 FROM erased WHERE key = ? AND horizon >= ?"
        return self._run(query, (event.payload.key, event.recorded_at)).fetchone() is not None

    def _add_entry(self, event: Event, payload: Payload) -> None:
        envelope = (event.event_id, event.type, event.recorded_at, event.operation, event.actor)
        self._run(
            "INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)",
            (payload.key, *envelope, _encode(payload)),
        )

    def _add_chunk(self, event: Event, chunk: ChunkAdded) -> None:
        owner = chunk.target or chunk.key
        self._run(
            "INSERT OR IGNORE INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (chunk.key, slicing_of(chunk), chunk.part, owner, text_hash(chunk.text), chunk.text),
        )
        if chunk.kind == "file":
            if self._run("DELETE FROM awaited WHERE key = ?", (chunk.key,)).rowcount:
                self._mark(owner, BEGINNING)
            return
        self._mark(owner, event.recorded_at)
        if chunk.part == 0:
            self._add_entry(event, msgspec.structs.replace(chunk, text=""))
            for alias in chunk.aliases or ():
                self._run("INSERT OR IGNORE INTO aliases VALUES (?, ?)", (alias, chunk.key))

    def _erase(self, key: str, horizon: int) -> None:
        self._run(
            "INSERT INTO erased VALUES (?, ?) "
            "ON CONFLICT (key) DO UPDATE SET horizon = max(horizon, excluded.horizon)",
            (key, horizon),
        )
        self._run(
            "DELETE FROM entries WHERE key = ? AND recorded_at <= ? AND type != 'erased'",
            (key, horizon),
        )
        self._mark(key, BEGINNING)
        for (owner,) in self._run("DELETE FROM chunks WHERE key = ? RETURNING owner", (key,)):
            self._mark(owner, BEGINNING)
