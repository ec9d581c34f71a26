"""Commits one change to a fact, or an alias."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TypeVar

from msgspec import Struct, field

from eventlog import times
from eventlog.errors import InvalidInputError, NotFoundError, StorageError
from eventlog.events import EntityAliased, Payload
from ingest.facts.claims import Claim
from ingest.facts.draft import Draft
from ingest.facts.verbs import VERBS, Outcome
from ingest.operation import Operation
from projections.catalog.items import find_item
from projections.catalog.view import CatalogView
from projections.store import Store
from projections.triples.names import alias_key, cited_key, entity_id
from projections.triples.records import Bound

Result = TypeVar("Result")


class FactWritten(Struct, frozen=True, kw_only=True):
    changed: bool
    operation: str | None = None  # None if no event was written
    made_true: list[str] = field(default_factory=list)  # each a fact and its range, in words
    made_false: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # other values, where one was `set`
    redactions: int = 0
    read_as: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def now_bound(store: Store) -> Bound:
    return Bound(times.now(), "instant", store.zone)


def commit_draft(
    operation: Operation,
    claims: Collection[Claim],
    fill: Callable[[Draft], Result],
    confined_to: str | None,
) -> tuple[Result, bool]:
    """Stores what `fill` drafts as one batch. Gives its result, and whether there were events."""
    store, results = operation.store, []

    def plan(view: CatalogView) -> Sequence[Payload]:
        with store.triples.reading(wing=confined_to) as graph:
            draft = Draft(graph, claims)
            results.append(fill(draft))
            if draft.changes and not store.triples.is_near(view):
                store.triples.apply()  # skips what was mined since, which it can do only now
        return draft.changes

    events = operation.commit(plan)
    if events:
        with suppress(OSError, StorageError):  # the batch is safe; the next reader catches up
            store.triples.apply()
    return results[-1], bool(events)


def write_fact(
    operation: Operation,
    verb: str,
    claim: Claim,
    *,
    confined_to: str | None,
    redactions: int,
    read_as: dict[str, str],
) -> FactWritten:
    def fill(draft: Draft) -> Outcome:
        outcome = VERBS[verb](draft, claim, now_bound(operation.store))
        outcome.notices += _unknown_sources(draft.graph.view, claim, confined_to)
        return outcome

    outcome, is_written = commit_draft(operation, [claim], fill, confined_to)
    if outcome.made_true and claim.start and claim.start.at > times.now():
        outcome.notices.append("it starts in the future, so it is not current yet")
    return FactWritten(
        changed=outcome.changed,
        operation=operation.id if is_written else None,
        made_true=outcome.made_true,
        made_false=outcome.made_false,
        conflicts=outcome.conflicts,
        redactions=redactions,
        read_as=read_as,
        notices=outcome.notices,
    )


def write_alias(operation: Operation, name: str, other: str) -> FactWritten:
    """Makes `name` another name of `other`."""
    if entity_id(name) == entity_id(other):
        raise InvalidInputError(
            f"{name!r} and {other!r} are one name: case and spacing never count"
        )
    notices: list[str] = []

    def plan(view: CatalogView) -> list[Payload]:
        with operation.store.triples.reading() as graph:
            if graph.entity(name) == graph.entity(other):
                notices[:] = [f"{name} and {other} are already one entity, so nothing changed"]
                return []
            ids = entity_id(name), entity_id(other)
            known = graph.aliases.spellings | graph.spellings(ids)
        is_new = known.keys().isdisjoint(ids)
        notices[:] = [f"no fact names {name} or {other} yet"] * is_new
        subject, leader = known.get(ids[0], name), known.get(ids[1], other)
        return [EntityAliased(key=alias_key(name, other), subject=subject, object=leader)]

    if not operation.commit(plan):
        return FactWritten(changed=False, notices=notices)
    made = [f"{name} is another name of {other}"]
    return FactWritten(changed=True, operation=operation.id, made_true=made, notices=notices)


def _unknown_sources(view: CatalogView, claim: Claim, wing: str | None) -> list[str]:
    notices = []
    for source in filter(cited_key, claim.sources):
        try:
            find_item(view, source, wing=wing)
        except NotFoundError:
            notices.append(f"no memory has the id {source}, so that source is kept as plain text")
    return notices
