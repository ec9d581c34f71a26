"""Work on the vectors of every model that a store has used, without loading any model."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from projections.catalog.catalog import Catalog
from projections.vectors.cache import EmbeddingCache
from projections.vectors.graph import VectorGraph
from projections.vectors.index import CACHES, GRAPHS, restore_marks, unknown_hashes


def discard_erased(store: Path, catalog: Catalog) -> None:
    """Removes from the disk every vector whose text the catalog does not hold."""
    for cache, graph in _models(store):
        hashes = cache.hashes()  # first, so that the text of each is in the view
        catalog.apply()
        with catalog.reading() as view:
            erased = unknown_hashes(view, hashes)
        cache.discard(erased)
        graph.purge()
        restore_marks(catalog, cache)


def verify_vectors(store: Path) -> list[str]:
    """Reads every cache and graph, heals them, and says what was wrong."""
    notices = []
    for cache, graph in _models(store):
        cache.verify()
        graph.verify()
        notices += [*cache.notices, *graph.notices]
    return notices


def _models(store: Path) -> Iterator[tuple[EmbeddingCache, VectorGraph]]:
    folders = [*(store / CACHES).glob("*"), *(store / GRAPHS).glob("*")]
    for identity in sorted({folder.name for folder in folders if folder.is_dir()}):
        with closing(EmbeddingCache(store / CACHES / identity)) as cache:
            yield cache, VectorGraph(store / GRAPHS / identity, cache)
