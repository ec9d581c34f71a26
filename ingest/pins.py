"""Pinning a memory, so that every wake-up has it."""

from eventlog.errors import InvalidInputError
from eventlog.events import Payload, Pinned, Unpinned
from ingest.notes import Written
from ingest.operation import Operation
from projections.catalog.items import find_item
from projections.catalog.pins import pin_lineages
from projections.catalog.view import CatalogView


def pin(operation: Operation, chunk_id: str, *, confined_to: str | None) -> Written:
    def plan(view: CatalogView) -> list[Payload]:
        item = find_item(view, chunk_id, wing=confined_to)
        if item.fate.hidden:
            raise InvalidInputError(f"{chunk_id} was {item.fate.hidden}, so it cannot be pinned")
        return [] if _pins_on(view, item.key) else [Pinned(key=item.key)]

    if operation.commit(plan):
        return Written(id=chunk_id, operation=operation.id)
    return Written(id=chunk_id, changed=False, notices=[f"{chunk_id} was already pinned"])


def unpin(operation: Operation, chunk_id: str, *, confined_to: str | None) -> Written:
    def plan(view: CatalogView) -> list[Payload]:
        item = find_item(view, chunk_id, wing=confined_to)
        return [Unpinned(key=key) for key in _pins_on(view, item.key)]

    if operation.commit(plan):
        return Written(id=chunk_id, operation=operation.id)
    return Written(id=chunk_id, changed=False, notices=[f"{chunk_id} was not pinned"])


def _pins_on(view: CatalogView, key: str) -> list[str]:
    return [lineage[0] for lineage in pin_lineages(view) if key in lineage]
