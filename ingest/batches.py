"""Changes that are planned against the store and appended in batches, by mining and by imports."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from eventlog.events import Payload
from eventlog.times import FOREVER
from ingest.operation import Operation
from ingest.text.chunker import Cleaned
from projections.catalog.items import Version, versions_of
from projections.catalog.records import Entry
from projections.catalog.view import CatalogView

BATCH_CHARACTERS = 3_000_000
BATCH_CHANGES = 4_000


class StoredState(NamedTuple):
    """The catalog, plus the events planned so far."""

    view: CatalogView
    planned: dict[str, list[Entry]]
    unheard_of: Container[str] = ()  # keys that the catalog need not be asked about
    operation: str = ""  # the one under way

    def entries(self, key: str) -> list[Entry]:
        stored = () if key in self.unheard_of else self.view.entries(key)
        return [*stored, *self.planned.get(key, ())]

    def is_new(self, key: str) -> bool:
        """False also if that is not known without asking the catalog."""
        return key in self.unheard_of and key not in self.planned

    def is_erased(self, key: str) -> bool:
        return key not in self.unheard_of and self.view.is_erased(key)

    def last_versions(self, key: str) -> list[Version]:
        """A file's last two, or as many as it has."""
        return versions_of([*self.view.last_versions(key, 2), *self.planned.get(key, ())])[-2:]

    def plan(self, payload: Payload) -> None:
        self.planned.setdefault(payload.key, []).append(Entry(FOREVER, "", "", "", payload))


class Effect(Struct, frozen=True):
    """The events of one change, and what a report counts of it."""

    payloads: Sequence[Payload]
    added: int = 0
    retired: int = 0
    wing: str | None = None
    cleaned: Cleaned | None = None
    versions: int = 0  # from git's history
    commits: int = 0
    facts: int = 0
    counted_as: str = ""
    erased: bool = False  # it has no events, because what it would add was erased


class Mutation(Protocol):
    def effect(self, state: StoredState) -> Effect | None:
        """What the log needs in order to hold this; None if there is nothing to store or count."""


class Batcher:
    """Gives `on_stored` the effect of each change of a batch, once that is durable."""

    def __init__(
        self,
        operation: Operation,
        on_stored: Callable[[list[Effect | None]], None],
        *,
        dry_run: bool,
    ) -> None:
        self.written: str | None = None  # the operation's id, once it has events
        self._operation = operation
        self._on_stored = on_stored
        self._dry_run = dry_run
        self._changes: list[Mutation] = []
        self._keys: set[str] = set()
        self._characters = 0
        self._rehearsed: dict[str, list[Entry]] = {}  # what a dry run would have stored

    def add(self, change: Mutation, characters: int = 0, key: str = "") -> None:
        """With the `key` that it is about, that is looked up together with the others."""
        self._changes.append(change)
        self._keys.add(key)
        self._characters += characters
        if is_full(len(self._changes), self._characters):
            self.flush()

    def flush(self) -> None:
        effects: list[Effect | None] = []

        def plan(view: CatalogView) -> list[Payload]:
            planned = self._rehearsed if self._dry_run else {}
            state = StoredState(view, planned, view.unheard_of(self._keys), self._operation.id)
            effects[:] = [change.effect(state) for change in self._changes]
            payloads = [payload for effect in effects if effect for payload in effect.payloads]
            return [] if self._dry_run else payloads

        if self._operation.commit(plan):
            self.written = self._operation.id
        self._changes, self._keys, self._characters = [], set(), 0
        self._on_stored(effects)


def is_full(changes: int, characters: int) -> bool:
    return changes >= BATCH_CHANGES or characters >= BATCH_CHARACTERS
