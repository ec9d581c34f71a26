"""What is stored for one model: its cache, its graph, and a mark of how far embedding has come."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from eventlog import times
from eventlog.disk import names_in
from eventlog.reader import Position
from projections.catalog.catalog import Catalog
from projections.catalog.records import MACHINE_KINDS
from projections.catalog.view import CatalogView
from projections.vectors.cache import EmbeddingCache
from projections.vectors.neighbours import VectorGraph

if TYPE_CHECKING:
    from projections.catalog.traces import Traces

CACHES, GRAPHS = Path("cache", "embeddings"), Path("projections", "vectors")
# Before each retry: a passing fault is soon made good, and a lasting one does not slow every hook.
RETRY_SECONDS = (0, 600, 3600, 86_400)


class Mark(Struct, frozen=True):
    """Every span up to `last_span` had its vector in this epoch of the cache, but the refused."""

    epoch: str = ""
    last_span: int = 0
    position: Position = Position()
    refused: tuple[int, ...] = ()
    retries: int = 0  # since a text was last added to those
    tried_at: int = 0

    def is_retry_due(self) -> bool:
        pause = RETRY_SECONDS[min(self.retries, len(RETRY_SECONDS) - 1)]
        return abs(times.now() - self.tried_at) >= pause * 1_000_000  # the clock may have gone back


class ModelVectors:
    """Looking after them needs no model, so nothing here embeds."""

    def __init__(self, store: Path, catalog: Catalog, name: str, notices: list[str]) -> None:
        self.cache = EmbeddingCache(store / CACHES / name)
        self.graph = VectorGraph(store / GRAPHS / name, self.cache)
        self.graph.notices = self.cache.notices = notices
        self._catalog = catalog
        self._mark_name = mark_name(name, machine_text=False)

    def position(self) -> Position:
        with self._catalog.reading() as view:
            return self._mark(view).position

    def apply(self) -> None:
        self._restore_marks()
        self.graph.save()

    def rebuild(self) -> None:
        self._restore_marks()
        self.graph.rebuild()

    def verify(self) -> None:
        self.cache.verify()
        self.graph.verify()

    def purge(self) -> None:
        hashes = self.cache.hashes_unchecked()  # first, so that the text of each is in the view
        self._catalog.apply()
        with self._catalog.reading() as view:
            erased = unknown_hashes(view, hashes)
        if self.cache.missing(erased):  # damage, and the graph may have the true hash
            self.cache.verify()
        self._renew_marks(*self.graph.discard(erased))

    def purge_in_place(self, traces: "Traces") -> bool:
        hashes = self.cache.hashes_unchecked(by_index=True)  # sorted, so quick to look up
        self._catalog.apply()
        with self._catalog.reading() as view:
            # Not simply the traces' own, since the same words may have been added since.
            erased = set(unknown_hashes(view, [*hashes, *traces.hashes]))
        if erased - traces.hashes:  # as an embedder leaves that is killed
            return False
        self._renew_marks(*self.graph.discard(erased, in_place=True))
        return True

    def _renew_marks(self, before: str, after: str) -> None:
        """After a discard, with the cache's epoch before and after it."""
        names = [mark_name(self.cache.folder.name, machine_text) for machine_text in (False, True)]
        with self._catalog.reading() as view:
            marks = {
                name: mark for name in names if (mark := _read_mark(view, name)).epoch == before
            }
        if not marks:
            self._restore_marks()
        for name, mark in marks.items():  # no text that stays has lost its vector
            write_mark(self._catalog, name, msgspec.structs.replace(mark, epoch=after), view.folder)

    def close(self) -> None:
        self.cache.close()

    def _restore_marks(self) -> None:
        self._catalog.apply()
        restore_marks(self._catalog, self.cache)

    def _mark(self, view: CatalogView) -> Mark:
        mark = _read_mark(view, self._mark_name)
        return mark if mark.epoch and mark.epoch == self.cache.epoch() else Mark()


def unknown_hashes(view: CatalogView, hashes: Iterable[int]) -> list[int]:
    """Those that belong to no text in the catalog, on either axis."""
    known = "SELECT 1 FROM spans WHERE text_hash = value"
    sql = f"SELECT value FROM json_each(?) WHERE NOT EXISTS ({known})"
    return [key for (key,) in view.rows(sql, [msgspec.json.encode(list(hashes)).decode()])]


def restore_marks(catalog: Catalog, cache: EmbeddingCache, *, checked: bool = True) -> None:
    """Works out how far embedding had come, for a new catalog or a new epoch of the cache."""
    epoch = cache.epoch()  # which whoever meets damage renews, and these marks lapse with it
    have = set(cache.hashes() if checked else cache.hashes_unchecked(by_index=True))
    for machine_text in (False, True):
        with catalog.reading() as view:
            sql = f"SELECT span, text_hash FROM spans WHERE {embeddable(machine_text)}"
            waiting = min((span for span, key in view.rows(sql) if key not in have), default=None)
            if waiting is None:
                mark = Mark(epoch, view.last_span(), view.position())
            else:
                mark = Mark(epoch, waiting - 1)
        write_mark(catalog, mark_name(cache.folder.name, machine_text), mark, view.folder)


def write_mark(catalog: Catalog, name: str, mark: Mark, generation: Path | None) -> None:
    catalog.write_meta(name, msgspec.json.encode(mark).decode(), generation=generation)


def _read_mark(view: CatalogView, name: str) -> Mark:
    try:
        return msgspec.json.decode(view.meta(name) or "{}", type=Mark)
    except msgspec.DecodeError:
        return Mark()


def mark_name(cache: str, machine_text: bool) -> str:
    return f"vectors:{cache}:{machine_text}"


def embeddable(machine_text: bool) -> str:
    return "1" if machine_text else f"+kind NOT IN {MACHINE_KINDS}"


def models_used(store: Path) -> list[str]:
    """The name of every cache or graph in the store: as a rule, its model's identity."""
    # Not `glob`, which finds nothing in a folder that it may not read: erasing would pass it by.
    folders = [store / kind / name for kind in (CACHES, GRAPHS) for name in names_in(store / kind)]
    return sorted({folder.name for folder in folders if folder.is_dir()})
