"""All that a query can read: one snapshot of the store, as one caller may see it at one time.

    with store.read(access, when) as reader:
        reader.spans(filters)

visibility.py decides; this module only fetches. `query/` imports nothing else of the store.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec
from msgspec import structs

from eventlog.events import Blank, ChunkAdded, Event, Payload, TimeCorrected
from eventlog.reader import Position
from eventlog.time_corrections import corrected
from eventlog.times import BEGINNING
from projections.catalog.conversations import Conversations
from projections.catalog.dismissals import Dismissal
from projections.catalog.files import Files
from projections.catalog.items import Item
from projections.catalog.records import ALL, EVER, Entry, Filters, Span
from projections.catalog.stretches import TunnelStretch
from projections.catalog.view import IN_LIST, SPAN_TEXT, CatalogView, checked_text, listed
from projections.visibility import EventColumns, Visibility

if TYPE_CHECKING:
    from projections.catalog.wings import Wings
    from projections.catalog.work import Work
    from projections.event_table import EventTable
    from projections.facts.graph import Graph
    from projections.store import Store
    from projections.text.searcher import Committed, TextSearcher
    from projections.vectors.brute_force import Subset
    from projections.vectors.index import VectorIndex

Order = Literal["any", "said", "written", "reading"]
Group = Literal["wing", "room", "hall", "kind", "speaker", "people", "projects", "quarter_hour"]

_ORDERS: dict[Order, str] = {
    "any": "",
    # The latest first, but the chunks of one text stay in order.
    "said": "at DESC, CASE kind WHEN 'file' THEN 0 ELSE position END DESC, key, position, part",
    "written": "at DESC, recorded_at DESC, key",
    "reading": "position, part",
}
# Every zone's midnight falls on a quarter of an hour.
_QUARTER_HOUR = 900_000_000


class Tally(NamedTuple):
    group: tuple[Any, ...]
    chunks: int
    first_at: int
    last_at: int


class LoggedBatch(NamedTuple):
    origin: str
    batch: int
    appended_at: int
    operation: str
    actor: str
    events: dict[str, int]  # by type


class Reader:
    """Valid inside `Store.read`."""

    def __init__(
        self, store: Store, visibility: Visibility, index: Committed | None = None
    ) -> None:
        self.access = visibility.access
        self.when = visibility.when
        self.zone = visibility.when.zone
        self.conversations = Conversations(visibility)
        self.files = Files(visibility)
        self._store = store
        self._visibility = visibility
        self._view: CatalogView = visibility.view
        self._index = index
        self._lacking: dict[VectorIndex, bool] = {}

    def within(self, wing: str | None) -> Reader:
        """The same snapshot for a caller who is confined to that wing."""
        access = structs.replace(self.access, wing=self.access.wing_for(wing))
        return Reader(self._store, Visibility(self._view, access, self.when), self._index)

    def at(self, as_of: int) -> Reader:
        """The same snapshot at another time."""
        if as_of == self.when.as_of:
            return self
        when = structs.replace(self.when, as_of=as_of)
        return Reader(self._store, Visibility(self._view, self.access, when), self._index)

    @property
    def is_empty(self) -> bool:
        """Whether nothing was ever written."""
        return self._view.folder is None

    @property
    def has_gaps(self) -> bool:
        """Whether part of the log could not be read."""
        return bool(self._store.catalog.gaps)

    # Chunks

    def spans(self, filters: Filters, order: Order = "any", limit: int = -1) -> list[Span]:
        return self._visibility.spans(filters, order=_ORDERS[order], limit=limit)

    def spans_of(self, keys: Iterable[str], filters: Filters = ALL, limit: int = -1) -> list[Span]:
        """The chunks of these messages, notes and files, in reading order."""
        where, order = f"key {IN_LIST}", _ORDERS["reading"]
        return self._visibility.spans(filters, where, [listed(keys)], order=order, limit=limit)

    def spans_of_texts(self, keys: Collection[str], filters: Filters) -> list[Span]:
        """Like `spans_of`, but a file's chunk stands for itself alone."""
        where = (
            f"key IN (SELECT owner FROM chunks WHERE chunks.key {IN_LIST}) "
            f"AND (kind != 'file' OR id {IN_LIST})"
        )
        return self._visibility.spans(filters, where, [listed(keys)] * 2)

    def numbered(self, numbers: Iterable[int], filters: Filters) -> list[Span]:
        return self._visibility.numbered(sorted(set(numbers)), filters)

    def saying(self, hashes: Sequence[int], filters: Filters, each: int, limit: int) -> list[Span]:
        """The chunks with these texts, the first texts first: the `each` latest of each."""
        return self._visibility.saying(hashes, filters, each, limit)

    def latest(self, filters: Filters, limit: int, *, among: int) -> list[Span]:
        """Of one kind. It looks at `among` chunks at most, so a rare match costs no full scan."""
        wing = self.access.wing_for(filters.wing)
        # Mined text is many times more than notes, so there the wing's index is the narrower.
        by_wing = wing is not None and filters.kind in ("message", "attachment", "file")
        indexed = f"{'wing' if by_wing else 'kind'} = ? AND at <= ?"
        values = [wing if by_wing else filters.kind, self.when.as_of]
        floor = self._view.value(
            f"SELECT at FROM spans WHERE {indexed} ORDER BY at DESC LIMIT 1 OFFSET ?",
            [*values, among],
        )
        return self._visibility.spans(
            filters,
            f"{indexed} AND at >= ?",
            [*values, BEGINNING if floor is None else floor],
            order="at DESC, position DESC, id",
            limit=limit,
        )

    def ended(self, after: int, filters: Filters) -> list[Span]:
        """The chunks that held once, and stopped between that time and the asked one."""
        where = "valid_to > ? AND valid_to <= ? AND +at < valid_to"
        filters = structs.replace(filters, with_ended=True)
        return self._visibility.spans(filters, where, [after, self.when.as_of])

    def next_start(self, kind: str) -> int | None:
        """When the first chunk that is dated ahead will show."""
        filters, values = Filters(with_future=True), [kind, self.when.as_of]
        ahead = self._visibility.spans(filters, "kind = ? AND at > ?", values, order="at", limit=1)
        return ahead[0].at if ahead else None

    def scan(self, filters: Filters) -> Iterator[tuple[Span, str]]:
        """Streams each chunk with its text."""
        for span, text in self._view.spans_with_text(self._visibility.scope(filters)):
            yield self._visibility.masked(span), text

    def columns(self, names: Sequence[str], rows: int) -> Iterator[dict[str, Sequence[Any]]]:
        """Fields of `Span`, or `text`, for the chunks that hold, so many rows at a time."""
        fields = [name for name in Span._fields if name in names and name != "replaced_by"]
        selected = ["span", *fields, *(["text_hash", SPAN_TEXT] if "text" in names else [])]
        condition, values = self._visibility.scope(ALL).sql(indexed=False)
        sql = f"SELECT {', '.join(selected)} FROM spans WHERE span > ? AND {condition} "
        last = 0
        while found := self._view.rows(sql + "ORDER BY span LIMIT ?", [last, *values, rows]):
            last = found[-1][0]
            batch: dict[str, Sequence[Any]] = dict(
                zip(selected, zip(*found, strict=True), strict=True)
            )
            if "text" in names:
                batch["text"] = list(map(checked_text, batch["text_hash"], batch[SPAN_TEXT]))
            yield batch

    def count(self, filters: Filters) -> int:
        return self._view.count(self._visibility.scope(filters))

    def tally(self, filters: Filters, *by: Group) -> list[Tally]:
        scope = self._visibility.scope(filters)
        condition, values = scope.sql(indexed=bool(scope.wing or scope.kind or scope.kinds))
        groups = ", ".join(f"at / {_QUARTER_HOUR}" if n == "quarter_hour" else f"+{n}" for n in by)
        rows = self._view.rows(
            f"SELECT {groups}, count(*), min(at), max(at) FROM spans WHERE {condition} "
            f"GROUP BY {groups}",
            values,
        )
        return [Tally(row[:-3], *row[-3:]) for row in rows]

    def wings_used(self) -> set[str]:
        """By chunks that ever show. Unlike `tally`, it reads a row or so of each wing."""
        names = [self.access.wing] if self.access.wing else self._view.distinct("spans", "wing")
        return {name for name in names if self.spans(structs.replace(EVER, wing=name), limit=1)}

    def texts(self, spans: Collection[Span]) -> dict[int, str]:
        """By `Span.chunk`."""
        texts = self._view.recurring_texts(spans)
        return {span.chunk: texts[span.text_hash] for span in spans}

    # Whole messages, notes and files

    def item(self, id: str) -> Item:
        """By the id of any of its chunks, or the start of one. Raises NotFoundError."""
        return self._visibility.find(id)

    def item_by_key(self, key: str) -> Item | None:
        return self._visibility.item(key)

    def full_id(self, id: str) -> str:
        return self._visibility.full_id(id)

    def items(self) -> Iterator[Item]:
        """All that ever show, wing by wing: conversations in order, then notes, then files."""
        scope = self._visibility.scope(structs.replace(EVER, first_parts=True))
        condition, values = scope.sql(indexed=False)
        rows = self._view.rows(
            f"""SELECT key, wing FROM (
                SELECT key, wing, at, position, kind = 'file' AS is_file, source, conversation,
                    min(at) OVER (PARTITION BY wing, conversation) AS began
                FROM spans WHERE {condition}
            ) ORDER BY wing, is_file, conversation IS NULL, began, conversation,
                iif(is_file, source, ''), at, position, key""",
            values,
        )
        for key, wing in dict.fromkeys(rows):
            if (item := self.item_by_key(key)) and (item := item.within(wing)):
                yield item

    def whole_text(self, header: ChunkAdded) -> str:
        """Of a revision that `item` or `history` gave."""
        return self._view.whole_text(header)

    def history(self, id: str) -> list[Entry]:
        """Everything recorded about an item, undone or not."""
        return self._visibility.history(id)

    def is_undone(self, operation: str) -> bool:
        return operation in self._visibility.undone

    def pins(self) -> list[list[str]]:
        """For each pin, the latest first: its key and its heirs', to be passed to `spans_of`."""
        return self._visibility.pins()

    def superseded(self) -> dict[str | None, list[str]]:
        """For each note, the keys of what it supersedes, to be passed to `item_by_key`."""
        older: dict[str | None, list[str]] = {}
        for end in self._visibility.supersessions():
            older.setdefault(end.target, []).append(end.key)
        return older

    def dismissals(self, keys: Collection[str]) -> list[Dismissal]:
        """The inferred replacements of these messages and notes that someone has called wrong."""
        return self._visibility.dismissals(keys)

    def marks_around(self, keys: Collection[str]) -> list[Entry]:
        """The duplicate marks from or to these keys, to be passed to `spans_of_texts`."""
        has_any = keys and self._view.totals().get("duplicate_marked")
        return self._visibility.standing(self._view.marks_around(keys)) if has_any else []

    @cached_property
    def work(self) -> Work:
        from projections.catalog.work import Work

        return Work(self._visibility)

    # The other projections

    @cached_property
    def keywords(self) -> TextSearcher:
        """Ranking needs `read(..., searching=True)`; without it, the index may be far behind."""
        from projections.text.searcher import TextSearcher

        return TextSearcher(self._visibility, self._index or self._store.text.committed(self._view))

    def lacks_vectors(self, vectors: VectorIndex) -> bool:
        if vectors not in self._lacking:
            self._lacking[vectors] = bool(vectors.backlog(self._view, 1))
        return self._lacking[vectors]

    def wing_texts(self, vectors: VectorIndex, filters: Filters) -> Subset | None:
        """Where to look for neighbours, if not everywhere. Hits must still pass `saying`."""
        wing = self.access.wing_for(filters.wing)
        return None if wing is None else vectors.wings.of(self._view, wing)

    def vector_coverage(self, vectors: VectorIndex) -> tuple[int, int]:
        """How many chunks have a vector, and how many still need one."""
        return vectors.coverage(self._view, self._visibility.scope(ALL))

    @cached_property
    def facts(self) -> Graph:
        return self.facts_in(None)

    def facts_in(self, wing: str | None) -> Graph:
        from projections.facts.graph import Graph

        return Graph(self._visibility, wing)

    def tunnels(self, wing: str | None = None) -> list[TunnelStretch]:
        """Every interval of those that reach the wing."""
        return self._visibility.tunnels(wing)

    # The log

    def events(self, gaps: list[str]) -> Iterator[Event]:
        """Each once, at its right time, and none that is erased. `gaps` is told of what is lost."""
        # Only as far as the catalog has read, so that its erasures are all of them.
        reached, position = self._view.position().batches, Position()
        # Two histories of one origin give the same ids to different events.
        seen, corrections = set[tuple[str, str]](), self._view.corrections()
        for stretch in self._store.log.read(position):
            position = stretch.position
            for event in (corrected(each, corrections) for each in stretch.events):
                identity = event.event_id, event.payload.key
                is_new = event.batch <= reached.get(event.origin, 0) and identity not in seen
                if is_new and self._shows(event):
                    seen.add(identity)
                    yield event
        gaps += (gap.reason for gap in position.gaps)

    @cached_property
    def event_table(self) -> EventTable:
        """The same as Arrow, in which an erased event is a blank row."""
        from projections.event_table import EventTable

        return EventTable(self._store.log, self._visibility, self._store.notices)

    def belongs(self, payload: Payload) -> bool:
        """Whether an event is about something in the wing that the caller is confined to."""
        return self._visibility.belongs(EventColumns.of(payload))

    @cached_property
    def wings(self) -> Wings:
        from projections.catalog.wings import Wings

        self.access.require_whole_store("choosing a folder's wing")
        return Wings(self._visibility)

    def batches(self, limit: int) -> list[LoggedBatch]:
        """The latest first."""
        self.access.require_whole_store("reading the log")
        rows = self._view.rows(
            "SELECT origin, batch, appended_at, operation, actor, counts FROM batches "
            "WHERE appended_at <= ? ORDER BY appended_at DESC LIMIT ?",
            [self.when.known_at, limit],
        )
        return [LoggedBatch._make((*row[:-1], msgspec.json.decode(row[-1]))) for row in rows]

    def event_count(self) -> int | None:
        """None for a confined caller."""
        return None if self.access.wing else sum(self._view.totals().values())

    def _shows(self, event: Event) -> bool:
        payload = event.payload
        file = payload.target if isinstance(payload, ChunkAdded) else None
        return (
            not isinstance(payload, Blank | TimeCorrected)
            and event.recorded_at <= self.when.known_at
            and not self._visibility.is_erased(event.type, event.recorded_at, (payload.key, file))
            and self._visibility.admits(EventColumns.of(payload))
        )
