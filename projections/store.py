"""A store's log together with its projections."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from eventlog.disk import keyed_paths, make_private_folder, storage_errors
from eventlog.errors import StorageError
from eventlog.log import EventLog
from projections.catalog.catalog import Catalog
from projections.catalog.database import is_damage
from projections.catalog.view import CatalogView
from projections.projection import DamagedProjectionError, Projection
from projections.reader import Reader
from projections.visibility import (
    Access,
    AskedTime,
    Visibility,
)

if TYPE_CHECKING:
    from projections.catalog.traces import Traces
    from projections.embedders.embedder import Embedder
    from projections.text.text_index import TextIndex
    from projections.vectors.index import VectorIndex

Result = TypeVar("Result")


class Store:
    """Safe to share between threads. It holds no lock between calls."""

    def __init__(
        self,
        log: EventLog,
        *,
        zone: str = "UTC",
        rooms: Mapping[str, Sequence[str]] | None = None,
        embed_machine_text: bool = False,
    ) -> None:
        self.log = log
        self.path: Path = log.store
        self.zone = zone
        self.notices: list[str] = []
        self.catalog = Catalog(
            log, rooms or {}, self.notices, lambda *generations: self.text.build_in(*generations)
        )
        self._embed_machine_text = embed_machine_text
        self._vectors: dict[str, VectorIndex] = {}

    @cached_property
    def text(self) -> "TextIndex":
        from projections.text.text_index import TextIndex

        return TextIndex(self.catalog, self.notices)

    def vectors(self, embedder: "Embedder", *, dimension: int | None = None) -> "VectorIndex":
        """Each model has a cache and a graph of its own, so vectors of two models never meet.

        So has each of its dimensions. Without `dimension`, it is the one in use.
        """
        from projections.vectors.cache import name_for_dimension
        from projections.vectors.dimensions import name_in_use
        from projections.vectors.index import VectorIndex
        from projections.vectors.stored import CACHES, GRAPHS

        self._borrow(CACHES, GRAPHS)
        workspace = self.log.workspace
        if dimension is None:
            name = name_in_use(workspace / CACHES, embedder.identity)
        else:
            name = name_for_dimension(workspace / CACHES, embedder.identity, dimension)
        if name not in self._vectors:
            self._vectors[name] = VectorIndex(
                workspace, self.catalog, embedder, name, self.notices, self._embed_machine_text
            )
        return self._vectors[name]

    @contextmanager
    def read(self, access: Access, when: AskedTime, *, searching: bool = False) -> Iterator[Reader]:
        """A snapshot with every batch that was acknowledged before the call.

        With `searching`, the keyword index is first brought near enough to rank with.
        """
        self._borrow(Path("projections", "catalog"))
        while searching:
            applied = self.catalog.catch_up()
            with self.text.searching() as (view, index):
                if view.folder == applied:
                    yield Reader(self, Visibility(view, access, when), index)
                    return
        with self.reading() as view:
            yield Reader(self, Visibility(view, access, when))

    @contextmanager
    def reading(self) -> Iterator[CatalogView]:
        """The whole catalog, with every batch that was acknowledged before. For writers."""
        while True:
            applied = self.catalog.catch_up()
            with self.catalog.reading() as view:
                if view.folder == applied:
                    yield view
                    return

    def projections(self) -> Iterator[Projection]:
        """All that is derived from the log, each after what it is derived from. Loads no model.

        Rebuilding, verifying, erasing and the contract suite reach whatever is listed here.
        """
        from projections.vectors.stored import ModelVectors, models_used

        yield self.catalog
        yield self.text
        workspace = self.log.workspace
        for name in models_used(workspace):
            with closing(ModelVectors(workspace, self.catalog, name, self.notices)) as vectors:
                yield vectors

    def rebuild(self, *, keep_graphs: bool = False) -> None:
        """Embeds nothing. `keep_graphs` saves the slowest step, linking the cached vectors anew."""
        from projections.vectors.stored import ModelVectors

        self._drop_retired()
        for projection in self.projections() if self.log.origins() else ():
            if keep_graphs and isinstance(projection, ModelVectors):
                projection.apply()
            else:
                projection.rebuild()

    def verify(self) -> None:
        for projection in self.projections():
            projection.verify()

    def purge(self) -> None:
        self._drop_retired()
        for projection in self.projections():
            projection.purge()

    def purge_in_place(self, traces: "Traces") -> bool:
        """Quicker than `purge`, and needs no `verify`. If it returns False, both must follow."""
        self._drop_retired()
        return all(projection.purge_in_place(traces) for projection in self.projections())

    def _borrow(self, *folders: Path) -> None:
        """A read-only store's own indexes, since copying them is quicker than making them."""
        for folder in folders if self.log.workspace != self.path else ():
            if (self.path / folder).is_dir() and not (self.log.workspace / folder).exists():
                # Not `copytree`, which would make the copy read-only too. A bad copy heals.
                for source in filter(Path.is_file, (self.path / folder).rglob("*")):
                    target = self.log.workspace / source.relative_to(self.path)
                    with suppress(OSError):
                        make_private_folder(target.parent)
                        shutil.copyfile(source, target)

    def _drop_retired(self) -> None:
        """Release 0.1 kept facts in a folder of their own."""
        for generation in keyed_paths(self.path / "projections" / "triples"):
            with suppress(FileNotFoundError):
                shutil.rmtree(generation)

    def healing(self, action: Callable[[], Result]) -> Result:
        """Runs `action`, once more after a rebuild if it meets a damaged catalog."""
        with storage_errors(f"use the store {self.path}"):
            generation = self.catalog.current_folder()
            try:
                try:
                    return action()
                except (DamagedProjectionError, sqlite3.Error) as error:
                    if not is_damage(error):
                        raise
                    self.catalog.heal(generation, str(error))
                return action()
            except (DamagedProjectionError, sqlite3.Error) as error:
                raise StorageError(f"cannot use the catalog of {self.path}: {error}") from error

    def take_notices(self) -> list[str]:
        """What the user should hear about: repairs since the last call, and holes in the log."""
        taken = [self.catalog.leap.warning] if self.catalog.leap else []
        while self.notices:
            taken.append(self.notices.pop(0))
        return list(dict.fromkeys([*taken, *self.catalog.log_warnings()]))

    def close(self) -> None:
        self.catalog.close()
        self.__dict__.pop("text", None)
        for index in self._vectors.values():
            index.close()
        self._vectors.clear()
