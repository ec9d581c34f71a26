"""Who may see what, and when: both time axes, undo, forgetting, erasure and confinement.

Confinement is a right, and `--wing` is a filter:

                texts        facts                   tunnels
    confined    the wing's   the wing's              both ends in it
    --wing      the wing's   those of no wing too    an end in it

Spans already reflect undo, forgetting and erasure (catalog/spans.py), so for them a `Scope` is
enough. Everything else passes through a method here.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from msgspec import Struct, structs

from eventlog import times
from eventlog.errors import InvalidInputError, NotFoundError
from eventlog.events import (
    ChunkRetired,
    FileVersion,
    InferenceDismissed,
    Moved,
    Payload,
    Pinned,
    TunnelCreated,
    TunnelRemoved,
    Unpinned,
    key_of,
    type_name,
)
from eventlog.keys import KEY_LENGTH
from eventlog.times import BEGINNING, FOREVER
from projections.catalog.dismissals import Dismissal
from projections.catalog.items import Item, fate_of, item_of, versions_of
from projections.catalog.records import EVER, Entry, Filters, Scope, Span
from projections.catalog.stretches import TunnelStretch, all_stretches
from projections.catalog.view import IN_LIST, CatalogView, listed
from projections.facts.intervals import FactEvent

ALL_RECORDED = FOREVER - 1
SHORTEST_ID = 4
_ID_START = re.compile(f"[0-9a-f]{{{SHORTEST_ID},{KEY_LENGTH - 1}}}")
_IDS_TRIED = 1000
_IDS_NAMED = 5


class Access(Struct, frozen=True, kw_only=True):
    """What a caller may do."""

    wing: str | None = None  # the only one that it may see and change
    read_only: bool = False

    def wing_for(self, named: str | None) -> str | None:
        """The wing that a call is about, given the one that it names."""
        named = named.strip().encode(errors="replace").decode() if named else None
        if named and self.wing not in (None, named):
            raise InvalidInputError(f"only the wing {self.wing!r} is accessible here")
        return named or self.wing

    def require_whole_store(self, action: str) -> None:
        if self.wing is not None:
            raise InvalidInputError(f"{action} needs access to every wing")

    def require_writable(self) -> None:
        if self.read_only:
            raise InvalidInputError("this memory is read-only")


OWNER = Access()


class AskedTime(Struct, frozen=True, kw_only=True):
    """The point on both time axes that a question is about."""

    as_of: int
    known_at: int
    zone: str = "UTC"
    read_as: dict[str, str] = {}  # for each option given, how it was understood

    @property
    def is_present(self) -> bool:
        return not ({"as_of", "known_at"} & self.read_as.keys())


class EventColumns(NamedTuple):
    """Those that say whose an event is."""

    type: str
    key: str
    target: str | None
    wing: str | None
    target_wing: str | None
    valid_from: int | None

    @classmethod
    def of(cls, payload: Payload) -> "EventColumns":
        others = (getattr(payload, name, None) for name in cls._fields[2:])
        return cls._make((type_name(payload), payload.key, *others))


def present(zone: str = "UTC") -> AskedTime:
    return AskedTime(as_of=times.now(), known_at=ALL_RECORDED, zone=zone)


def is_id_start(given: str) -> bool:
    return bool(_ID_START.fullmatch(given))


def completed(given: str, ids: Iterable[str]) -> str:
    """The one id that begins with `given`. If none does, `given` itself."""
    found = sorted({id for id in ids if id.startswith(given)}) if is_id_start(given) else []
    if len(found) > 1:
        named = ", ".join(found[:_IDS_NAMED]) + ", ..." * (len(found) > _IDS_NAMED)
        raise InvalidInputError(f"several ids begin with {given}: {named}")
    return found[0] if found else given


class Visibility:
    def __init__(self, view: CatalogView, access: Access, when: AskedTime) -> None:
        self.view = view
        self.access = access
        self.when = when
        self._own_chunks = lru_cache(maxsize=256)(self._chunks_of_own_versions)
        self._filing = lru_cache(maxsize=256)(self._filing_of)
        self._owns = lru_cache(maxsize=4096)(lambda key: bool(self._recorded(key)))

    # Spans

    def scope(self, filters: Filters) -> Scope:
        wanted = structs.asdict(filters)
        wanted["wing"] = self.access.wing_for(filters.wing)
        return Scope(**wanted, as_of=self.when.as_of, known_at=self.when.known_at)

    def spans(
        self,
        filters: Filters,
        where: str | None = None,
        parameters: Sequence[object] = (),
        *,
        order: str = "",
        limit: int = -1,
    ) -> list[Span]:
        """With `where`, its index is the one used."""
        found = self.view.spans(
            self.scope(filters),
            where or "1",
            parameters,
            order=order,
            limit=limit,
            by_scope=not where,
        )
        return self._all_masked(found)

    def numbered(self, numbers: Collection[int], filters: Filters, limit: int = -1) -> list[Span]:
        """The first of these that are in scope, in the order given."""
        condition, values = self.scope(filters).sql(indexed=False)
        source = f"json_each(?) CROSS JOIN spans ON span = value WHERE {condition} LIMIT ?"
        return self._recurring(source, [listed(numbers), *values, limit]) if numbers else []

    def saying(self, hashes: Sequence[int], filters: Filters, each: int, limit: int) -> list[Span]:
        """The chunks with these texts, the first texts first: the `each` latest of each."""
        condition, values = self.scope(filters).sql(indexed=False)
        copies = f"SELECT span FROM spans WHERE text_hash = value AND {condition}"
        source = f"json_each(?) CROSS JOIN spans ON span IN ({copies} ORDER BY 1 DESC LIMIT ?)"
        return self._recurring(f"{source} LIMIT ?", [listed(hashes), *values, each, limit])

    def _recurring(self, source: str, parameters: Sequence[object]) -> list[Span]:
        return self._all_masked(self.view.recurring_spans(source, parameters))

    def _all_masked(self, spans: list[Span]) -> list[Span]:
        return list(map(self.masked, spans)) if self.access.wing else spans

    def masked(self, span: Span) -> Span:
        """A confined caller learns that a note was superseded, but no id of another wing."""
        return span if self._may_name(span.replaced_by) else span._replace(replaced_by=None)

    # Events in the catalog

    @cached_property
    def undone(self) -> set[str]:
        return self.view.reverts.undone(self.when.known_at)

    def standing(self, entries: Iterable[Entry]) -> list[Entry]:
        return self.view.standing(entries, self.when.known_at)

    def entries_of_type(self, *kinds: type[Payload]) -> list[Entry]:
        """Of every wing, so the caller must pass their keys through `item` or `spans`."""
        return self.view.entries_of_type(*kinds, known_at=self.when.known_at)

    def supersessions(self) -> list[ChunkRetired]:
        """Of every wing too."""
        return self.view.retirements("superseded", self.when.known_at)

    # Whole messages, notes and files

    def item(self, key: str) -> Item | None:
        """Also one that is forgotten, or not said yet: `spans` tells whether it shows."""
        item = self.view.item(key, self.when.known_at)
        if item is None or self.access.wing is None:
            return item
        item = item.within(self.access.wing)
        if item and not self._may_name(item.fate.replaced_by):
            return item._replace(fate=item.fate._replace(replaced_by=None))
        return item

    def full_id(self, given: str) -> str:
        """From an id or its start. One of another wing is as absent as one that never existed."""
        id = given.strip().encode(errors="replace").decode()
        if is_id_start(id) and not self.view.owner_of(id):
            id = completed(id, filter(self._may_name, self.view.keys_starting(id, _IDS_TRIED)))
        if not (self.view.owner_of(id) and self._may_name(id)):
            raise _no_memory(given)
        return id

    def find(self, given: str) -> Item:
        """By the id of any of its chunks."""
        if item := self.item(self.view.owner_of(self.full_id(given)) or ""):
            return item
        raise _no_memory(given)

    def find_to_change(self, given: str) -> Item:
        """A change reaches every version of a file, so it needs the right to them all."""
        item = self.find(given)
        if self.access.wing and (whole := self.view.item(item.key)) and len(whole.wings) > 1:
            raise InvalidInputError(f"changing {given} needs access to every wing")
        return item

    def history(self, given: str) -> list[Entry]:
        """Everything recorded about it, undone or not."""
        entries = self._recorded(self.view.owner_of(self.full_id(given)) or "")
        if not entries:
            raise _no_memory(given)
        return [
            entry._replace(payload=structs.replace(entry.payload, target=None))
            if isinstance(entry.payload, ChunkRetired) and not self._may_name(entry.payload.target)
            else entry
            for entry in entries
            if not (isinstance(entry.payload, Moved) and self._is_foreign(entry.payload.wing))
            and not (isinstance(entry.payload, InferenceDismissed) and self._lacks(entry.payload))
        ]

    def dismissals(self, keys: Collection[str]) -> list[Dismissal]:
        """Those that stand, of replacements of these keys, in the order of their recording."""
        return [
            Dismissal(dismissed.key, dismissed.target, entry.recorded_at)
            for entry in self.standing(self.view.entries_about(keys, InferenceDismissed))
            if isinstance(dismissed := entry.payload, InferenceDismissed)
            and not self._lacks(dismissed)
        ]

    def _lacks(self, dismissed: InferenceDismissed) -> bool:
        """Whether an end of it is erased, or out of the caller's sight."""
        is_erased = dismissed.target is not None and self.view.is_erased(dismissed.target)
        return is_erased or not self.belongs(EventColumns.of(dismissed))

    def pins(self) -> list[list[str]]:
        """For each pin, the latest first: its key, then the newer notes that inherit it."""
        pinned: dict[str, None] = {}
        for entry in self.entries_of_type(Pinned, Unpinned):
            pinned.pop(entry.payload.key, None)
            if isinstance(entry.payload, Pinned):
                pinned[entry.payload.key] = None
        return [self._lineage(key) for key in reversed(pinned)]

    def _lineage(self, key: str) -> list[str]:
        keys = [key]
        while newer := fate_of(self.view.entries(keys[-1], self.when.known_at)).replaced_by:
            if newer in keys:
                break
            keys.append(newer)
        return keys

    # Facts and tunnels

    def fact_wings(self, wing: str | None) -> tuple[str | None, ...] | None:
        """Whose facts count under this filter. None is every wing; a None among them, no wing."""
        wing = self.access.wing_for(wing)
        return None if wing is None else (wing,) if self.access.wing else (wing, None)

    def fact_events(self, stored: Iterable[FactEvent], *, undone_too: bool) -> list[FactEvent]:
        """Of events from `fact_wings`. facts/whole_graph.py applies the same in bulk."""
        events = [
            event
            for event in stored
            if event.recorded_at <= self.when.known_at
            and (undone_too or event.operation not in self.undone)
        ]
        sql = f"SELECT key, horizon FROM erased WHERE key {IN_LIST}"
        horizons = dict(self.view.rows(sql, [listed(e.key for e in events)])) if events else {}
        return [event for event in events if event.recorded_at > horizons.get(event.key, BEGINNING)]

    def tunnels(self, wing: str | None = None) -> list[TunnelStretch]:
        """Every interval of each."""
        wing = self.access.wing_for(wing)
        return [
            stretch
            for stretch in all_stretches(self.entries_of_type(TunnelCreated, TunnelRemoved))
            if wing in (None, *(ends := (stretch.tunnel.wing, stretch.tunnel.target_wing)))
            and not any(map(self._is_foreign, ends))
        ]

    # Events in the log

    @cached_property
    def erasures(self) -> dict[str, int]:
        """For each key, the recording time up to which its events are erased."""
        return dict(self.view.rows("SELECT key, horizon FROM erased"))

    def is_erased(self, kind: str, recorded_at: int, keys: Collection[str | None]) -> bool:
        """`keys` are the event's own, and its file's if it is a file's chunk.

        A segment can still hold an erased payload: after a crash, or from another copy.
        """
        horizons = (self.erasures[key] for key in keys if key in self.erasures)
        return kind != "erased" and any(recorded_at <= horizon for horizon in horizons)

    def belongs(self, event: EventColumns) -> bool:
        """Whether an event is about something in the caller's wing."""
        own, (kind, key, target, wing, target_wing, valid_from) = self.access.wing, event
        match kind:
            case _ if own is None:
                return True
            case "chunk_added" if target:
                return key in self._own_chunks(target)
            case "file_version":
                return self.version_wing(key, valid_from, wing) == own
            case "fact_asserted" | "fact_invalidated":
                return wing == own
            case "tunnel_created" | "tunnel_removed":
                return wing == target_wing == own
            case "duplicate_marked" | "inference_dismissed":
                return self._may_name(key) and self._may_name(target)
            case "chunk_added" if key in self._filed:
                return self._filed[key] == own
            case (
                "chunk_added" | "chunk_retired" | "chunk_restored" | "moved" | "pinned" | "unpinned"
            ):
                return self._owns(key)
        return False  # about the store as a whole

    def admits(self, event: EventColumns) -> bool:
        """Whether the caller may see the event: a move to another wing would name that wing."""
        leaves = event.type == "moved" and self._is_foreign(event.wing)
        return not leaves and self.belongs(event)

    def shown_target(self, target: str | None) -> str | None:
        return target if self._may_name(target) else None

    def file_chunks_begun(self) -> set[str]:
        """A file's chunk has no date of its own, but that of the first version that holds it."""
        entries = self.view.all_entries_of_type(FileVersion)
        return {
            key
            for entry in entries
            if isinstance(file := entry.payload, FileVersion)
            and entry.recorded_at <= self.when.known_at
            and file.valid_from <= self.when.as_of
            and self.belongs(EventColumns.of(file))
            for key in file.chunk_keys
        }

    @cached_property
    def _filed(self) -> dict[str, str]:
        """The wings of all messages and notes that show, which saves folding each of them."""
        scope = Scope(**structs.asdict(EVER), as_of=FOREVER, known_at=self.when.known_at)
        condition, values = scope.sql(indexed=False)
        sql = f"SELECT key, wing FROM spans WHERE kind != 'file' AND {condition}"
        return dict(self.view.rows(sql, values))

    # What belongs to a wing

    def version_wing(self, key: str, start: int | None, stated_in: str | None) -> str | None:
        """Where a version of a file is now, whichever event states it, undone or not.

        One version moves by being stated again, and its earlier statement goes with it.
        """
        moved_to, by_start = self._filing(key)
        return moved_to or by_start.get(start, stated_in)

    def _filing_of(self, key: str) -> tuple[str | None, dict[int | None, str]]:
        entries = self.view.entries(key, self.when.known_at)
        files = (version.file for version in versions_of(entries))
        return fate_of(entries).wing, {file.valid_from: file.wing for file in files}

    def _is_foreign(self, wing: str | None) -> bool:
        return self.access.wing is not None and wing not in (None, self.access.wing)

    def _may_name(self, id: str | None) -> bool:
        if id is None or self.access.wing is None:
            return True
        if (owner := self.view.owner_of(id)) is None or not self._owns(owner):
            return False
        chunks = self._own_chunks(owner)
        return not chunks or key_of(id) == owner or key_of(id) in chunks

    def _recorded(self, key: str) -> Sequence[Entry]:
        """An item's events, undone ones too, as far as they are in the caller's wing."""
        entries = [e for e in self.view.all_entries(key) if e.recorded_at <= self.when.known_at]
        if self.access.wing is None:
            return entries
        standing = self.standing(entries)
        item = item_of(key, standing) or item_of(key, entries)
        if item is None:
            return []
        if item.revision:
            item = item._replace(fate=fate_of(standing))
            return entries if item.wing == self.access.wing else []
        own = [
            entry
            for entry in entries
            if not isinstance(file := entry.payload, FileVersion)
            or self.version_wing(key, file.valid_from, file.wing) == self.access.wing
        ]
        return own if any(isinstance(entry.payload, FileVersion) for entry in own) else []

    def _chunks_of_own_versions(self, file_key: str) -> set[str]:
        payloads = (entry.payload for entry in self._recorded(file_key))
        return {key for p in payloads if isinstance(p, FileVersion) for key in p.chunk_keys}


def _no_memory(given: str) -> NotFoundError:
    return NotFoundError(f"no memory has the id {given[:100]!r}")
