"""Lookups in the graph as one caller may see it. None reads more than the names asked for."""

import copy
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, Self

from eventlog.events import EntityAliased
from eventlog.times import FOREVER
from projections.catalog.view import IN_LIST, listed
from projections.facts.fact_rows import fact_columns, fact_events, rank_of
from projections.facts.intervals import FactEvent, Interval, Triple, fold, fold_order
from projections.facts.names import Aliases, entity_id, predicate_id, source_key, wording
from projections.visibility import (
    Visibility,
)

if TYPE_CHECKING:
    from projections.facts.whole_graph import WholeGraph

SIDES = ("subject", "object")
_PAGE = 64  # events read at a time, in looking for one that shows
_SPELLINGS = 4  # events tried for one, since some may have been undone

Family = tuple[str, str]  # a subject and a predicate, as in `Triple`


def list_order(interval: Interval) -> tuple[int, str, str, str]:
    """Most recently begun first, then the undated ones. The catalog's indexes have this order."""
    first = interval.support[0]
    rank = rank_of(interval.start.at, first.recorded_at)
    return rank, first.subject_id, first.predicate_id, first.event_id


class Graph:
    """Under the filter `wing`, if given. Events come once each, in the order of folding."""

    def __init__(self, visibility: Visibility, wing: str | None = None) -> None:
        self.visibility = visibility
        self.as_of = visibility.when.as_of
        self.wing = visibility.access.wing_for(wing)
        self.wings = visibility.fact_wings(wing)
        self.undone_too = False
        self._view = visibility.view

    def with_undone(self) -> Self:
        other = copy.copy(self)
        other.undone_too = True
        return other

    def by_wing(self) -> list[Self]:
        """Under a filter, the wing's own facts and then those of no wing, as graphs."""
        parts = [copy.copy(self) for _ in self.wings or [None]]
        for part, wing in zip(parts, self.wings or (), strict=False):
            part.wings = (wing,)
        return parts

    @property
    def whole(self) -> "WholeGraph":
        """For questions that read every fact. It loads DuckDB, so ask `is_empty` first."""
        from projections.facts.whole_graph import WholeGraph

        return WholeGraph(self)

    def wings_used(self) -> set[str]:
        named = self._view.distinct("facts", "wing") if self.wings is None else self.wings
        return {wing for wing in named if wing and self._has_any_in(wing)}

    def _has_any_in(self, wing: str) -> bool:
        for offset in count(0, _PAGE):
            page = fact_events(self._view, "wing = ? LIMIT ? OFFSET ?", [wing, _PAGE, offset])
            if not page or self._visible(page):
                break
        return bool(page)

    @property
    def is_empty(self) -> bool:
        return not self._view.value("SELECT 1 FROM facts")

    @cached_property
    def aliases(self) -> Aliases:
        entries = self.visibility.entries_of_type(EntityAliased)
        return Aliases(e.payload for e in entries if isinstance(e.payload, EntityAliased))

    @property
    def alias_spellings(self) -> dict[str, str]:
        """For a confined caller an alias merges but does not rename: the name may be foreign."""
        return {} if self.visibility.access.wing else self.aliases.spellings

    def entity(self, name: str) -> str:
        return self.aliases.leader(entity_id(name))

    def triple_of(self, event: FactEvent) -> Triple:
        leader = self.aliases.leader
        return Triple(
            leader(event.subject_id), event.predicate_id, leader(event.object_id), event.wing
        )

    def names_of(self, interval: Interval) -> tuple[str, str, str]:
        first, triple = interval.support[0], interval.triple
        spellings = self.alias_spellings
        return (
            spellings.get(triple.subject, first.subject),
            first.predicate,
            spellings.get(triple.object, first.object),
        )

    def intervals(self, events: Iterable[FactEvent]) -> list[Interval]:
        by_triple: dict[Triple, list[FactEvent]] = {}
        for event in events:
            by_triple.setdefault(self.triple_of(event), []).append(event)
        return [found for triple, own in by_triple.items() for found in fold(triple, own)]

    def about(
        self, entities: Collection[str], sides: Sequence[str] = SIDES, predicate: str | None = None
    ) -> list[FactEvent]:
        """The events that have one of these entities on one of these sides."""
        names = {name for entity in entities for name in self.aliases.members(entity)}
        return self._visible(self._naming(names, sides, predicate))

    def of_families(self, families: Collection[Family]) -> list[FactEvent]:
        wanted = {(name, p) for subject, p in families for name in self.aliases.members(subject)}
        return self._visible(self._find("subject_id = ? AND predicate_id = ?", wanted))

    def events_of(self, subject: str, predicate: str, object: str) -> list[FactEvent]:
        family, value = (self.entity(subject), predicate_id(predicate)), self.entity(object)
        return [e for e in self.of_families([family]) if self.triple_of(e).object == value]

    def events_citing(self, sources: Iterable[str]) -> list[FactEvent]:
        """The events of each triple that has cited one of these messages or texts."""
        cited = f"fact IN (SELECT fact FROM citations WHERE source {IN_LIST})"
        events = self._visible(self._find(cited, [[listed(map(source_key, sources))]]))
        citing = set(map(self.triple_of, events))
        families = self.of_families({triple[:2] for triple in citing})
        return [event for event in families if self.triple_of(event) in citing]

    def latest(
        self, words: str | None, as_of: int, limit: int, budget: int = FOREVER
    ) -> list[Interval]:
        """The first `limit` that hold at `as_of`, in `list_order`; with `words`, of that `wording`.
        Without `words` only typed ones, since a repository's many would always be the latest.

        Reads ever more beginnings, until none that is left could be among them or past `budget`.
        """
        found: dict[Triple, Interval] = {}
        visited: set[Family] = set()
        best: list[Interval] = []
        most = limit
        while most > 0:
            beginnings = self._beginnings(words, as_of, most)
            families = {(self.aliases.leader(s), p) for _, s, p in beginnings} - visited
            visited |= families
            for interval in self.intervals(self.of_families(families)):
                fits = words == wording(interval.triple.predicate) if words else interval.is_typed
                if fits and interval.holds(as_of):
                    found[interval.triple] = interval
            best = sorted(found.values(), key=list_order)[:limit]
            if len(beginnings) < most or most >= budget:
                break
            if len(best) == limit and list_order(best[-1])[:3] <= beginnings[-1]:
                break
            most *= 4
        return best

    def next_start(self, after: int) -> int:
        """The first moment after `after` at which a fact may begin to hold."""
        starts = [FOREVER]
        for wing, values in self._each_wing():
            where, most = f"{wing} AND rank < ? ORDER BY rank DESC LIMIT ?", 1
            while True:
                ahead = fact_events(self._view, where, [*values, -after, most])
                if (known := self._visible(ahead)) or len(ahead) < most:
                    break
                most *= 4
            starts += (event.valid_from if event.asserted else event.valid_to for event in known)
        return min(starts)

    def in_use(self, values: Collection[str], *columns: str) -> set[str]:
        """Those that any stored event has in such a column. One lookup spares one for each."""
        uses = " OR ".join(f"EXISTS (SELECT 1 FROM facts WHERE {name} = value)" for name in columns)
        rows = self._view.rows(f"SELECT value FROM json_each(?) WHERE {uses}", [listed(values)])
        return {value for (value,) in rows}

    def sample(
        self, entities: Collection[str], most: int, predicate: str | None = None
    ) -> list[FactEvent]:
        """Some of the events under each name: enough to find it, too few to fold."""
        order = f"ORDER BY predicate_id, rank LIMIT {most}"
        events = self._naming(entities, SIDES, predicate, order)
        if crowded := {e.subject_id for e in events if not e.is_typed}.intersection(entities):
            events += self._naming(crowded, SIDES[:1], predicate, order, typed=True)
        return self._visible(events)

    def spellings(self, entities: Collection[str]) -> dict[str, str]:
        """Writers reuse a stored spelling, so any one event shows the first."""
        found: dict[str, str] = {}
        for sides, most in ((SIDES[:1], 1), (SIDES, _SPELLINGS)):  # mostly the first try does
            missing = [entity for entity in entities if entity not in found]
            for event in self._visible(self._naming(missing, sides, None, f"LIMIT {most}")):
                found.setdefault(event.subject_id, event.subject)
                found.setdefault(event.object_id, event.object)
        return {entity: found[entity] for entity in entities if entity in found}

    def predicate_spellings(self, predicates: Collection[str]) -> dict[str, str]:
        wanted = [(wording(name), name) for name in predicates]
        events = self._find("wording = ? AND predicate_id = ?", wanted, f"LIMIT {_SPELLINGS}")
        return {event.predicate_id: event.predicate for event in reversed(self._visible(events))}

    def columns(self, names: Sequence[str] | None = None) -> Any:
        """Every stored event as Arrow, visible or not."""
        return fact_columns(self._view, names)

    def _each_wing(self) -> list[tuple[str, list[str | None]]]:
        """Conditions that an index answers in order, and that together select `wings`."""
        return [("1", [])] if self.wings is None else [("wing IS ?", [w]) for w in self.wings]

    def _beginnings(self, words: str | None, as_of: int, most: int) -> list[tuple[int, str, str]]:
        worded, values = ("is_typed", []) if words is None else ("wording = ?", [words])
        rows = []
        for wing, wings in self._each_wing():
            rows += self._view.rows(
                f"SELECT rank, subject_id, predicate_id FROM facts WHERE {wing} AND {worded} "
                "AND rank >= ? ORDER BY 1, 2, 3 LIMIT ?",
                [*wings, *values, -as_of, most],
            )
        return sorted(rows)[:most]

    def _naming(
        self,
        names: Collection[str],
        sides: Sequence[str],
        predicate: str | None,
        rest: str = "",
        *,
        typed: bool = False,
    ) -> list[FactEvent]:
        also, more = ("", ()) if predicate is None else ("AND predicate_id = ?", (predicate,))
        also += " AND is_typed" * typed
        wanted = [(name, *more) for name in names]
        return [e for side in sides for e in self._find(f"{side}_id = ? {also}", wanted, rest)]

    def _find(self, where: str, each: Iterable[Sequence[str]], rest: str = "") -> list[FactEvent]:
        """One lookup in `wings` for each row of values. The `+` keeps it on the index of names."""
        wings = self.wings or ()
        in_wings = "1" if self.wings is None else " OR ".join(["0", *["+wing IS ?"] * len(wings)])
        where = f"{where} AND ({in_wings}) {rest}"
        return [e for values in each for e in fact_events(self._view, where, [*values, *wings])]

    def _visible(self, stored: Iterable[FactEvent]) -> list[FactEvent]:
        events = {event.event_id: event for event in stored}.values()
        return sorted(
            self.visibility.fact_events(events, undone_too=self.undone_too), key=fold_order
        )
