"""Every interval of every fact, for the exports that hold no history."""

from typing import NamedTuple

from eventlog import times
from eventlog.folding import FOREVER
from eventlog.keys import derive_key
from projections.store import Store
from query.facts.asking import Question, answer


class ExportedFact(NamedTuple):
    id: str
    subject: str
    predicate: str
    object: str
    wing: str | None
    start: str | None  # as it was given; a year, month or day is included whole
    end: str | None
    sources: list[str]
    confidence: float | None
    recorded_at: int


def exported_facts(store: Store, wing: str | None) -> list[ExportedFact]:
    with store.triples.reading(known_at=FOREVER - 1, wing=wing) as graph:
        facts = answer(graph, Question(entity=None, as_of=None), {}).facts
    return [
        ExportedFact(
            derive_key("amcp", f.subject, f.predicate, f.object, f.wing or "", f.from_date or ""),
            *(f.subject, f.predicate, f.object, f.wing, f.from_date, f.to_date),
            *(f.sources, f.confidence, times.from_datetime(f.recorded_at)),
        )
        for f in facts
    ]
