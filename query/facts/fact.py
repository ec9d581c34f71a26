"""A fact as results show it."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct

from eventlog import times
from projections.triples.fold import Interval, describe_range, shown
from projections.triples.graph import Family, Graph
from projections.triples.records import FactEvent
from query.chunks import optional_time


class Fact(Struct, frozen=True, kw_only=True):
    subject: str
    predicate: str
    object: str
    valid_from: datetime | None
    valid_to: datetime | None  # exclusive
    recorded_at: datetime
    sources: list[str]
    confidence: float | None
    wing: str | None
    from_date: str | None  # `valid_from` as it was given, such as 2024
    to_date: str | None  # likewise; a year, month or day is the last one included
    conflicts_with: list[str]  # other values at the same time, though the predicate was `set`

    @property
    def when(self) -> str:
        """Such as `since 2024`, `from 2021 to 2022` or `undated`."""
        return describe_range(self.from_date, self.to_date)

    def __str__(self) -> str:
        return f"{self.subject} {self.predicate} {self.object} ({self.when})"


class Families:
    """Every value that some subjects have had for some predicates."""

    def __init__(self, graph: Graph, events: Sequence[FactEvent]) -> None:
        self._graph = graph
        self.intervals: dict[Family, list[Interval]] = {}
        for interval in graph.intervals(events):
            self.intervals.setdefault(interval.triple[:2], []).append(interval)
        self.single_valued = {graph.triple_of(e)[:2] for e in events if e.verb == "set"}

    def all(self) -> Iterable[Interval]:
        return (interval for family in self.intervals.values() for interval in family)

    def fact(self, interval: Interval, as_of: int | None) -> Fact:
        """Conflicts are those at `as_of`, or at any time in the interval."""
        subject, predicate, value = self._graph.names_of(interval)
        return Fact(
            subject=subject,
            predicate=predicate,
            object=value,
            valid_from=optional_time(interval.start.at),
            valid_to=optional_time(interval.end.at),
            recorded_at=times.to_datetime(interval.support[0].recorded_at),
            sources=interval.sources,
            confidence=interval.confidence,
            wing=interval.triple.wing,
            from_date=shown(interval.start),
            to_date=shown(interval.end, end=True),
            conflicts_with=self._conflicts(interval, as_of),
        )

    def _conflicts(self, interval: Interval, as_of: int | None) -> list[str]:
        own = interval.triple
        if own[:2] not in self.single_valued:
            return []
        start, end = (interval.start.at, interval.end.at) if as_of is None else (as_of, as_of + 1)
        rivals = {
            self._graph.names_of(other)[2]
            for other in self.intervals.get(own[:2], ())
            if other.overlaps(start, end) and own.rivals(other.triple)
        }
        return sorted(rivals)


def facts_of(graph: Graph, intervals: Sequence[Interval], as_of: int | None) -> list[Fact]:
    families = Families(graph, graph.of_families({interval.triple[:2] for interval in intervals}))
    return [families.fact(interval, as_of) for interval in intervals]
