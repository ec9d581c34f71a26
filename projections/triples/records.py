"""A fact event as the projection keeps it."""

from typing import NamedTuple

from msgspec import Struct

from eventlog.events import FactAsserted, FactChange
from eventlog.folding import BEGINNING, FOREVER
from projections.triples.names import entity_id, predicate_id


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
    def start(self) -> Bound:
        return Bound(self.valid_from, self.from_precision, self.from_zone)

    @property
    def end(self) -> Bound:
        return Bound(self.valid_to, self.to_precision, self.to_zone)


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
