"""Nearest neighbours in an embedding cache: a saved graph, plus the rows that came after it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eventlog.disk import make_private_folder, storage_errors
from eventlog.errors import StorageError
from eventlog.locks import try_hold
from projections.extras import install_command
from projections.generations import LOCK, POINTER, Generations
from projections.vectors.cache import DimensionError, EmbeddingCache, Rows
from projections.vectors.saved_graph import (
    MANIFEST,
    SavedGraph,
    UnusableGraphError,
    has_hnswlib,
    write_graph,
    write_thinned,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from projections.vectors.brute_force import Hit, Subset, Tail

SEARCH_BREADTH = 256
# Loading the graph costs as much as dozens of scans, so a command that asks once never does.
SCANS_BEFORE_LOADING = 3
# Up to this many vectors, holding and comparing them all is quicker than a walk.
FEW_ROWS = 6_000
# From here on a scan is felt, so a process that would have loaded the graph says why it cannot.
SLOW_SCAN_ROWS = 100_000
# Up to this many vectors are read straight from the cache.
FEW_HASHES = 256
MIN_TAIL, MAX_TAIL, TAIL_SHARE = 256, 20_000, 20


class _EpochChangedError(Exception):
    """The cache lost or discarded rows while they were being read."""


class VectorGraph:
    """Safe to share between threads. Each call sees every vector put before it, by any process.

    `notices` gains a line for each graph found unusable; clear it once they are shown.
    """

    def __init__(self, folder: Path, cache: EmbeddingCache) -> None:
        self.notices: list[str] = []
        self._cache = cache
        self._generations = Generations(folder)
        self._lock = threading.Lock()
        self._generation: Path | None = None
        self._epoch = ""
        self._saved: SavedGraph | None = None
        self._index: Any = None
        self._tail: Tail | None = None
        self._scans = 0
        self._saving = False

    def nearest(self, query: NDArray[np.float32], k: int, among: Subset | None = None) -> list[Hit]:
        """Up to `k` pairs of hash and cosine, best first."""
        if among is None:
            return self._search(query, k, lambda saved: self._walk(saved, query, k))
        if len(among.hashes) <= FEW_HASHES:
            return self.exact(query, among.hashes.tolist(), k)

        def scan(saved: SavedGraph) -> list[Hit]:
            rows = saved.codes().likely_rows(among, query, k)
            return self._score(query, saved.codes().candidates(query, k, rows), k)

        return self._search(query, k, scan, among.hashes)

    def exact(self, query: NDArray[np.float32], hashes: Collection[int], k: int) -> list[Hit]:
        """Like `nearest`, but comparing each of `hashes` that has a vector, and no others."""
        import numpy as np

        from projections.vectors.brute_force import distinct

        if len(hashes) <= max(k, FEW_HASHES):
            self._cache.epoch()  # as `_search` does, which drops the vectors kept before an erasure
            return self._score(query, hashes, k)
        is_array = isinstance(hashes, np.ndarray)
        among = distinct(
            np.asarray(hashes, np.int64) if is_array else np.fromiter(hashes, np.int64)
        )

        def scan(saved: SavedGraph) -> list[Hit]:
            rows = saved.codes().rows(among)
            return self._score(query, saved.codes().candidates(query, k, rows), k)

        return self._search(query, k, scan, among)

    def save(self, force: bool = False) -> bool:
        """Adds the tail to the graph if it is long enough, or with `force` if there is any, and
        replaces an unusable graph. Returns whether it did; not if another process is saving."""
        if not self._is_due(force):
            return False
        with storage_errors(f"save the vector graph in {self._generations.folder}"):
            make_private_folder(self._generations.folder)
            with try_hold(self._generations.folder / LOCK) as taken:
                if not (taken and self._is_due(force)):
                    return False
                self._build(extend=True)
        return True

    def rebuild(self) -> None:
        """Builds anew from the cache, after any save in progress, and removes older graphs."""
        action = f"save the vector graph in {self._generations.folder}"
        with storage_errors(action), self._generations.exclusive():
            self._build(extend=False)

    def discard(self, hashes: Collection[int], *, in_place: bool = False) -> tuple[str, str]:
        """Leaves no file with these vectors, nor with any that the cache has discarded before.

        Returns the cache's epoch before and after.
        """
        action = f"erase from {self._generations.folder}"
        with storage_errors(action), self._generations.exclusive():
            base = self._usable()
            cursor = self._cache.cursor_without(hashes, base.manifest.cursor) if base else 0
            before, after = self._cache.discard(hashes, in_place=in_place)
            if base and base.manifest.epoch == before != after:
                with suppress(UnusableGraphError), self._generations.aside() as folder:
                    write_thinned(folder, base, hashes, after, cursor)
            if self._usable() is None and self._generation is not None:
                self._build(extend=False)
            self._generations.sweep()
        return before, after

    def _usable(self) -> SavedGraph | None:
        with self._lock:
            self._refresh(expecting_change=True)
            return self._saved

    def verify(self) -> None:
        """Reads every file, also those that opening trusts, and builds a damaged graph again."""
        with self._lock:
            self._refresh()
            try:
                for name in self._saved.manifest.files if self._saved else ():
                    assert self._saved is not None
                    self._saved.check(name)
            except UnusableGraphError as problem:
                self._reject(problem)
        if self._saved is None and (self._generations.folder / POINTER).exists():
            self.rebuild()

    def _search(
        self,
        query: NDArray[np.float32],
        k: int,
        search_saved: Callable[[SavedGraph], list[Hit]],
        among: NDArray[np.int64] | None = None,
    ) -> list[Hit]:
        if k <= 0:
            return []
        with self._lock:
            while True:
                self._refresh()
                try:
                    hits = []
                    if (saved := self._saved) and not self._holds_all(saved):
                        _check_dimension(query, saved.manifest.dimension)
                        hits = search_saved(saved)
                    tail = self._caught_up_tail()
                    break
                except UnusableGraphError as problem:
                    self._reject(problem)
                except _EpochChangedError:
                    continue
            if tail.dimension:
                _check_dimension(query, tail.dimension)
                hits = sorted(hits + tail.nearest(query, k, among), key=itemgetter(1), reverse=True)
        return hits[:k]

    def _holds_all(self, saved: SavedGraph) -> bool:
        """Whether the tail begins at the first row, as it does for a small graph in steady use."""
        from projections.vectors.brute_force import Tail

        is_whole = self._tail is not None and not self._tail.start
        if not is_whole and saved.manifest.rows <= FEW_ROWS and self._scans >= SCANS_BEFORE_LOADING:
            self._tail, is_whole = Tail(0), True
        return is_whole or not saved.manifest.rows

    def _walk(self, saved: SavedGraph, query: NDArray[np.float32], k: int) -> list[Hit]:
        if self._index is None and self._scans >= SCANS_BEFORE_LOADING and not self._saving:
            if saved.is_walkable:
                self._index = saved.load_index()
            elif self._scans == SCANS_BEFORE_LOADING and saved.manifest.rows >= SLOW_SCAN_ROWS:
                self.notices += scan_notices()
        if self._index is not None and k < saved.manifest.rows:
            self._index.set_ef(max(k, SEARCH_BREADTH))
            # Raised if fewer than k vectors can be reached, as among many identical ones.
            with suppress(RuntimeError):
                labels, distances = self._index.knn_query(query, k, num_threads=1)
                return list(zip(labels[0].tolist(), (1 - distances[0]).tolist(), strict=True))
        self._scans += 1
        return self._score(query, saved.codes().candidates(query, k), k)

    def _score(self, query: NDArray[np.float32], hashes: Collection[int], k: int) -> list[Hit]:
        import numpy as np

        from projections.vectors.brute_force import best, cosines

        found, vectors = self._cache.get(hashes)
        if not found or k <= 0:
            return []
        _check_dimension(query, vectors.shape[1])
        return best(np.array(found, np.int64), cosines(vectors, query), k)

    def _refresh(self, *, expecting_change: bool = False) -> None:
        """Follows other processes' saves and the cache's epoch."""
        while True:
            # In this order, a graph is never newer than the epoch it is compared with.
            generation, epoch = self._generations.current(), self._cache.epoch()
            if (generation, epoch) == (self._generation, self._epoch):
                return
            self._generation, self._epoch = generation, epoch
            self._saved = self._index = self._tail = None
            try:
                if generation:
                    saved = SavedGraph(generation)
                    if (
                        saved.manifest.epoch != epoch
                        or saved.manifest.cursor > self._cache.cursor()
                    ):
                        raise UnusableGraphError("is out of date (the embedding cache changed)")
                    self._saved = saved
                elif (self._generations.folder / POINTER).exists():
                    raise UnusableGraphError(f"is damaged ({POINTER} names no graph)")
            except (UnusableGraphError, FileNotFoundError) as problem:
                if not expecting_change:
                    self._reject(problem)

    def _reject(self, problem: Exception) -> None:
        def is_in_use() -> bool:
            """Or else a save has just removed it."""
            return self._generation == self._generations.current()

        # Asking takes the lock, which can cost a writer its save. The answer may lapse at any time.
        is_quiet = is_in_use() and self._is_being_replaced()
        if is_in_use():
            if not is_quiet:
                self.notices.append(f"the vector graph {problem}; scanning until it is built again")
            if self._saved:
                # Others check only the size of a large file; this tells whoever saves next.
                with suppress(OSError):
                    (self._saved.folder / MANIFEST).unlink()
        self._saved = self._index = self._tail = None

    def _is_being_replaced(self) -> bool:
        """By someone else. An erasure takes the graph apart before the next one is in use."""
        with suppress(StorageError), try_hold(self._generations.folder / LOCK) as taken:
            return not (taken or self._saving)
        return False

    def _caught_up_tail(self) -> Tail:
        from projections.vectors.brute_force import Tail

        if self._tail is None:
            self._tail = Tail(self._saved.manifest.cursor if self._saved else 0)
        for rows in self._rows_after(self._tail.cursor, self._epoch):
            self._tail.extend(rows.hashes, rows.vectors, rows.cursor)
        return self._tail

    def _rows_after(self, cursor: int, epoch: str) -> Iterator[Rows]:
        end = self._cache.cursor()  # or a busy writer could keep this going
        while cursor < end:
            rows = self._cache.rows_after(cursor)
            if rows.epoch != epoch:
                raise _EpochChangedError
            if not rows.hashes:
                return
            yield rows
            cursor = rows.cursor

    def _is_due(self, force: bool) -> bool:
        with self._lock:
            self._refresh()
            if self._saved is None:
                return self._generation is not None or self._cache.cursor() > 0
            if self._saved.awaits_graph:
                return True
            manifest = self._saved.manifest
        worthwhile = max(MIN_TAIL, min(manifest.rows // TAIL_SHARE, MAX_TAIL))
        return self._cache.cursor() - manifest.cursor >= (1 if force else worthwhile)

    def _build(self, *, extend: bool) -> None:
        """Needs the folder's lock."""
        try:
            while not self._try_build(extend):
                extend = False
        finally:
            self._saving = False

    def _try_build(self, extend: bool) -> bool:
        with self._lock:
            self._refresh()
            epoch, base = self._epoch, self._saved if extend else None
            if base and base.awaits_graph:
                base = None
            # The loaded index is taken over, not held twice; meanwhile searches here scan.
            index = self._index if base else None
            self._index, self._saving = None, True
        try:
            if base and base.is_walkable and index is None:
                index = base.load_index()
            with self._generations.aside() as folder:
                batches = self._rows_after(base.manifest.cursor if base else 0, epoch)
                index = write_graph(folder, batches, epoch, base, index)
        except UnusableGraphError as problem:
            with self._lock:
                self._reject(problem)
            return False
        except _EpochChangedError:
            return False
        with self._lock:
            self._refresh()
            if self._saved and self._saved.folder == folder:
                self._index = index
            return self._epoch == epoch


def scan_notices() -> list[str]:
    """Why every search compares all vectors, if it does."""
    if has_hnswlib():
        return []
    return [
        f"hnswlib is not installed, so a search compares every vector, which is slower above "
        f"{SLOW_SCAN_ROWS:,} chunks; with a C++ compiler: {install_command('hnswlib')}"
    ]


def _check_dimension(query: NDArray[np.float32], dimension: int) -> None:
    if query.shape != (dimension,):
        raise DimensionError(query.size, dimension)
