"""The events that carry a wing's facts to another wing."""

from typing import Any

from eventlog.events import FactAsserted, FactInvalidated
from projections.store import Store
from projections.triples.fold import standing_pieces
from projections.triples.names import fact_key
from projections.triples.records import FactEvent, fold_order


def moved_facts(store: Store, old: str, new: str) -> list[FactAsserted | FactInvalidated]:
    """Each is retracted in `old`, and what still stood of it is asserted in `new`."""
    with store.triples.reading(wing=old) as graph:
        if graph.is_empty:
            return []
        rows = store.triples.all_events(wing=old).to_pylist()
        events = [FactEvent(**row) for row in rows if row["operation"] not in graph.undone]
        histories: dict[object, list[FactEvent]] = {}
        for event in sorted(events, key=fold_order):
            histories.setdefault(graph.triple_of(event), []).append(event)
    pieces = [piece for history in histories.values() for piece in standing_pieces(history)]
    pieces.sort(key=lambda piece: fold_order(piece[2]))
    retractions = [
        FactInvalidated(**_triple(event, old), verb="retract")
        for event in {event.key: event for *_, event in pieces}.values()
    ]
    assertions = [
        FactAsserted(
            **_triple(event, new),
            verb=event.verb,
            valid_from=start.closed_at,
            from_precision=start.precision,
            from_zone=start.zone,
            valid_to=end.closed_at,
            to_precision=end.precision,
            to_zone=end.zone,
            sources=tuple(event.sources),
            confidence=event.confidence,
        )
        for start, end, event in pieces
    ]
    return [*retractions, *assertions]


def _triple(event: FactEvent, wing: str) -> dict[str, Any]:
    names = {"subject": event.subject, "predicate": event.predicate, "object": event.object}
    return names | {
        "wing": wing,
        "key": fact_key(event.subject, event.predicate, event.object, wing),
    }
