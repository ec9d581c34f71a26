"""Chooses the events that one wing needs, and none that holds another wing's words."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from eventlog.events import (
    ChunkAdded,
    DuplicateMarked,
    EntityAliased,
    Erased,
    Event,
    FactChange,
    Payload,
    Reverted,
    TunnelChange,
    WingRenamed,
)
from projections.catalog.items import Item, load_item
from projections.catalog.rules import fate_of, revisions_of, versions_of, winning_revision
from projections.catalog.view import CatalogView
from projections.triples.names import entity_id


class WingFilter:
    """A message, note or file belongs, with its whole history, to the wing that it is in now."""

    def __init__(self, view: CatalogView, wing: str, notices: list[str]) -> None:
        self._view = view
        self._wing = wing
        self._notices = notices
        self._holds = lru_cache(maxsize=4096)(self._is_in_wing)
        self._entities: set[str] = set()
        self._leaving: set[str] = set()

    def select(self, events: Iterable[Event]) -> Iterator[Event]:
        operations: set[str] = set()
        aliases: list[tuple[Event, set[str]]] = []
        reverts: list[Event] = []
        for event in events:
            payload = event.payload
            if isinstance(payload, EntityAliased):
                aliases.append((event, {entity_id(payload.subject), entity_id(payload.object)}))
            elif isinstance(payload, Reverted):
                reverts.append(event)
            elif self._wants(payload):
                operations.add(event.operation)
                yield event
        for event in self._needed_aliases(aliases):
            operations.add(event.operation)
            yield event
        while touching := [event for event in reverts if event.payload.key in operations]:
            reverts = [event for event in reverts if event.payload.key not in operations]
            operations.update(event.operation for event in touching)
            yield from touching
        if self._leaving:
            self._notices.append(f"tunnels to other wings are left out: {len(self._leaving)}")

    def _wants(self, payload: Payload) -> bool:
        match payload:
            case Erased():  # its wing is no longer known, and it holds only a key
                return True
            case WingRenamed():
                return False
            case FactChange():
                if payload.wing == self._wing:
                    self._entities.update(map(entity_id, (payload.subject, payload.object)))
                return payload.wing == self._wing
            case TunnelChange():
                wings = {payload.wing, payload.target_wing}
                if self._wing in wings and len(wings) > 1:
                    self._leaving.add(payload.key)
                return wings == {self._wing}
            case DuplicateMarked():
                return self._holds(payload.key) and self._holds(payload.target)
            case ChunkAdded():
                return self._holds(payload.target or payload.key)
        return self._holds(payload.key)

    def _is_in_wing(self, key: str) -> bool:
        item = load_item(self._view, key) or _undone_item(self._view, key)
        return item is not None and item.wing == self._wing

    def _needed_aliases(self, aliases: list[tuple[Event, set[str]]]) -> Iterator[Event]:
        while linked := [alias for alias in aliases if alias[1] & self._entities]:
            aliases = [alias for alias in aliases if not alias[1] & self._entities]
            for event, names in linked:
                self._entities |= names
                yield event


def _undone_item(view: CatalogView, key: str) -> Item | None:
    """Earlier known-at views still show it."""
    entries = view.all_entries(key)
    revision, versions = winning_revision(revisions_of(entries)), versions_of(entries)
    if revision is None and not versions:
        return None
    return Item(key, entries, fate_of(view.entries(key)), revision, versions)
