"""The facts that a wake-up states."""

from typing import NamedTuple

from eventlog import times
from eventlog.folding import FOREVER
from projections.catalog.records import Scope
from projections.store import Store
from projections.triples import terms
from query.facts.fact import Fact
from query.facts.related import current_facts, facts_named_in
from query.stack.memories import Line

CANDIDATES = 60
SHARED_CANDIDATES = 200  # read from all wings, of which only those without one are kept


class FactLines(NamedTuple):
    lines: list[Line]
    next_change: int


def fact_lines(store: Store, scope: Scope, wing: str | None) -> FactLines:
    """A wing's own facts, then those of no wing that name it, then the others of no wing."""
    as_of, known_at = scope.as_of, scope.known_at
    facts = current_facts(store, as_of=as_of, known_at=known_at, wing=wing, limit=CANDIDATES)
    if wing and scope.wing is None:
        named = facts_named_in(
            store, wing, as_of=as_of, known_at=known_at, wing=None, limit=CANDIDATES
        )
        latest = current_facts(
            store, as_of=as_of, known_at=known_at, wing=None, limit=SHARED_CANDIDATES
        )
        facts += [fact for fact in (*named, *latest) if fact.wing is None][:CANDIDATES]
    ends = [times.from_datetime(fact.valid_to) for fact in facts if fact.valid_to]
    return FactLines([_line(fact, wing) for fact in facts], min([*ends, _next_start(store, scope)]))


def _line(fact: Fact, wing: str | None) -> Line:
    statement = f"{fact.subject} {fact.predicate.replace('_', ' ')} {fact.object}"
    details = [fact.when]
    if fact.wing not in (None, wing):
        details.append(f"in {fact.wing}")
    if fact.conflicts_with:
        details.append(f"conflicts with {', '.join(fact.conflicts_with)}")
    source = f" [{fact.sources[0]}]" if fact.sources else ""
    return Line.saying(f"{statement} ({'; '.join(details)}).{source}")


def _next_start(store: Store, scope: Scope) -> int:
    """Reads the list of beginnings from its far end back to `as_of`."""
    with store.triples.reading(known_at=scope.known_at, wing=scope.wing) as graph:
        ahead: list[int] = []
        listed = graph.pointers(terms.recent_term(None, scope.wing), times.LATEST, CANDIDATES)
        for pointers in () if graph.is_empty else listed:
            ahead = [-rank for rank, _ in pointers if -rank > scope.as_of]
            if len(ahead) < len(pointers):
                break
    return min(ahead, default=FOREVER)
