"""Every place where a predicate that was `set` has two values at once."""

from collections.abc import Collection

from msgspec import Struct

from projections.triples.fold import Interval
from projections.triples.graph import Family, Graph
from query.facts.fact import Fact, Families


class Conflict(Struct, frozen=True, kw_only=True):
    subject: str
    predicate: str
    facts: list[Fact]


def open_conflicts(graph: Graph, now: int, new_events: Collection[str]) -> list[Conflict]:
    """Those that last beyond `now`, and past ones that one of `new_events` takes part in."""
    if graph.is_empty:
        return []

    def matters(one: Interval, other: Interval) -> bool:
        start, end = max(one.start.at, other.start.at), min(one.end.at, other.end.at)
        # The `set` that settles a conflict supports one of its intervals too, but only afterwards.
        return end > now or any(
            event.event_id in new_events and event.valid_from < end and start < event.valid_to
            for event in (*one.support, *other.support)
        )

    families = Families(graph, graph.of_families(_candidates(graph)))
    conflicts = []
    for family in sorted(families.single_valued):
        clashing = {
            (interval.start.at, interval.triple.object, interval.triple.wing or ""): interval
            for pair in _clashes(families.intervals.get(family, []))
            if matters(*pair)
            for interval in pair
        }
        if facts := [families.fact(clashing[key], None) for key in sorted(clashing)]:
            first = facts[0]
            conflicts.append(
                Conflict(subject=first.subject, predicate=first.predicate, facts=facts)
            )
    return conflicts


def _candidates(graph: Graph) -> set[Family]:
    """The families that were ever `set`, and have ever had two values."""
    columns = graph.columns(["verb", "subject_id", "predicate_id", "object_id"]).to_pydict()
    values: dict[Family, set[str]] = {}
    were_set = set()
    for verb, subject, predicate, value in zip(*columns.values(), strict=True):
        family = graph.aliases.leader(subject), predicate
        values.setdefault(family, set()).add(value)
        if verb == "set":
            were_set.add(family)
    return {family for family in were_set if len(values[family]) > 1}


def _clashes(intervals: list[Interval]) -> list[tuple[Interval, Interval]]:
    pairs = []
    holding: list[Interval] = []
    for interval in sorted(intervals, key=lambda interval: interval.start.at):
        holding = [earlier for earlier in holding if earlier.end.at > interval.start.at]
        pairs += [(one, interval) for one in holding if one.triple.rivals(interval.triple)]
        holding.append(interval)
    return pairs
