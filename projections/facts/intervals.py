"""From one triple's events to the intervals in which it is true. whole_graph.py has it in SQL."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from eventlog import times
from eventlog.events import FactAsserted, FactChange, FactInvalidated
from eventlog.times import BEGINNING, FOREVER
from projections.facts.names import declaring_file, entity_id, predicate_id


class Bound(NamedTuple):
    """One end of a range, with the precision and zone that it was given in."""

    at: int
    precision: str | None = None
    zone: str | None = None

    @property
    def closed_at(self) -> int | None:
        return self.at if BEGINNING < self.at < FOREVER else None


OPEN_START, OPEN_END = Bound(BEGINNING), Bound(FOREVER)


class FactEvent(Struct, frozen=True, array_like=True, gc=False):
    """Open ends are BEGINNING and FOREVER. The ids are the names normalised, before aliases."""

    recorded_at: int
    event_id: str
    operation: str
    key: str
    asserted: bool
    verb: str
    subject: str
    predicate: str
    object: str
    subject_id: str
    predicate_id: str
    object_id: str
    wing: str | None
    valid_from: int
    valid_to: int
    from_precision: str | None
    from_zone: str | None
    to_precision: str | None
    to_zone: str | None
    confidence: float | None
    sources: tuple[str, ...]

    @property
    def is_typed(self) -> bool:
        """As opposed to mined from a repository."""
        return not declaring_file(self.sources)

    @property
    def start(self) -> Bound:
        return Bound(self.valid_from, self.from_precision, self.from_zone)

    @property
    def end(self) -> Bound:
        return Bound(self.valid_to, self.to_precision, self.to_zone)

    def as_change(self) -> FactAsserted | FactInvalidated:
        """The payload that it was made from."""
        shared = set(FactChange.__struct_fields__).intersection(self.__struct_fields__)
        fields = {name: getattr(self, name) for name in shared}
        fields |= {"valid_from": self.start.closed_at, "valid_to": self.end.closed_at}
        return (FactAsserted if self.asserted else FactInvalidated)(**fields)


def fold_order(event: FactEvent) -> tuple[int, str]:
    return event.recorded_at, event.event_id


def fact_event(change: FactChange, recorded_at: int, event_id: str, operation: str) -> FactEvent:
    return FactEvent(
        recorded_at=recorded_at,
        event_id=event_id,
        operation=operation,
        key=change.key,
        asserted=isinstance(change, FactAsserted),
        verb=change.verb,
        subject=change.subject,
        predicate=change.predicate,
        object=change.object,
        subject_id=entity_id(change.subject),
        predicate_id=predicate_id(change.predicate),
        object_id=entity_id(change.object),
        wing=change.wing,
        valid_from=BEGINNING if change.valid_from is None else change.valid_from,
        valid_to=FOREVER if change.valid_to is None else change.valid_to,
        from_precision=change.from_precision,
        from_zone=change.from_zone,
        to_precision=change.to_precision,
        to_zone=change.to_zone,
        confidence=change.confidence,
        sources=change.sources,
    )


class Triple(NamedTuple):
    """Normalised names, after aliases. The same names in two wings are two triples."""

    subject: str
    predicate: str
    object: str
    wing: str | None

    def rivals(self, other: "Triple") -> bool:
        """Whether `other` gives another value. Two wings may each have their own."""
        same_place = None in (self.wing, other.wing) or self.wing == other.wing
        return self[:2] == other[:2] and self.object != other.object and same_place


class Interval(NamedTuple):
    """A longest stretch of time in which a triple is true."""

    triple: Triple
    start: Bound
    end: Bound
    support: tuple[FactEvent, ...]  # the assertions that still hold somewhere in it, in order

    def holds(self, moment: int) -> bool:
        return self.start.at <= moment < self.end.at

    def overlaps(self, start: int, end: int) -> bool:
        return self.start.at < end and start < self.end.at

    @property
    def is_typed(self) -> bool:
        return any(event.is_typed for event in self.support)

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(source for event in self.support for source in event.sources))

    @property
    def confidence(self) -> float | None:
        given = (event.confidence for event in reversed(self.support))
        return next((confidence for confidence in given if confidence is not None), None)


def fold(triple: Triple, events: Sequence[FactEvent]) -> list[Interval]:
    """`events` are in order; the later one wins where two overlap."""
    runs: list[tuple[Bound, Bound, dict[str, FactEvent]]] = []
    for start, end, event in sorted(standing_pieces(events), key=_piece_order):
        if runs and start.at <= runs[-1][1].at:
            first, last, support = runs[-1]
            support[event.event_id] = event
            runs[-1] = first, end if end.at > last.at else last, support
        else:
            runs.append((start, end, {event.event_id: event}))
    return [
        Interval(triple, start, end, tuple(sorted(support.values(), key=fold_order)))
        for start, end, support in runs
    ]


def standing_pieces(events: Sequence[FactEvent]) -> Iterator[tuple[Bound, Bound, FactEvent]]:
    """What later invalidations have left of each assertion."""
    starts: list[Bound] = []  # of the disjoint ranges invalidated so far, going backwards
    ends: list[Bound] = []
    for event in reversed(events):
        start, end = event.start, event.end
        if start.at >= end.at:
            continue
        first, stop = bisect_left(ends, start.at, key=_at), bisect_right(starts, end.at, key=_at)
        if not event.asserted:
            starts[first:stop] = [min([*starts[first:stop], start], key=_at)]
            ends[first:stop] = [max([*ends[first:stop], end], key=_at)]
            continue
        for hole_start, hole_end in zip(starts[first:stop], ends[first:stop], strict=True):
            if start.at < hole_start.at:
                yield start, min(end, hole_start, key=_at), event
            start = max(start, hole_end, key=_at)
        if start.at < end.at:
            yield start, end, event


def shown(bound: Bound, *, end: bool = False) -> str | None:
    """As it was given. An end that is a period shows the last period included."""
    if bound.closed_at is None:
        return None
    return times.display(bound.at, bound.precision, bound.zone, end=end)


def describe_range(start: str | None, end: str | None) -> str:
    """Such as `2021 to 2022`, from two `shown` bounds."""
    if start and end:
        return f"in {start}" if start == end else f"from {_short(start)} to {_short(end)}"
    return f"since {_short(start)}" if start else f"until {_short(end)}" if end else "undated"


def describe_interval(interval: Interval) -> str:
    return describe_range(shown(interval.start), shown(interval.end, end=True))


def _short(moment: str) -> str:
    """Without the microseconds of a time that defaulted to now."""
    whole, point, rest = moment.partition(".")
    return whole + rest.lstrip("0123456789") if point else moment


def _at(bound: Bound) -> int:
    return bound.at


def _piece_order(piece: tuple[Bound, Bound, FactEvent]) -> tuple[int, int, str]:
    return piece[0].at, *fold_order(piece[2])
