"""Notices other weights behind an endpoint's model name, before their vectors are stored."""

from contextlib import suppress

import numpy as np

from eventlog.disk import Disk
from eventlog.errors import ModelUnavailableError
from projections.catalog.catalog import Catalog
from projections.embedders.embedder import OtherWeightsError, RefusedTextsError
from projections.embedders.endpoint import EndpointEmbedder
from projections.vectors.cache import EmbeddingCache

PROBE_FILE = "probe"  # in the cache's folder
# Another quantisation or server stays above 0.9, and even a related model far below this.
LEAST_COSINE = 0.8
_OLDEST = 32  # vectors, of which the shortest texts are asked for again
_SAMPLES = 5  # so that a stray vector decides nothing


def require_same_weights(
    embedder: EndpointEmbedder, cache: EmbeddingCache, catalog: Catalog
) -> None:
    """By the vector of one word, which is kept beside the cache."""
    probe, file = embedder.probe(), cache.folder / PROBE_FILE
    if (dimension := cache.dimension()) not in (0, probe.size):
        return  # the cache itself refuses those
    known = probe[:0]
    with suppress(OSError):
        known = np.fromfile(file, "<f4") if dimension else known
    is_known = known.size == probe.size and np.isclose(np.linalg.norm(known), 1, atol=0.01)
    likeness = known @ probe if is_known else _likeness(embedder, cache, catalog)
    if likeness is None:
        return
    if likeness < LEAST_COSINE:
        raise OtherWeightsError(
            f"the server has another model behind the name {embedder.name} than the one whose "
            "vectors are stored. Put that one back, or give the new one a name of its own with "
            "`mnemolog rebuild --model NAME --endpoint URL`, or, unless you sync, delete "
            f"{cache.folder}"
        )
    if not is_known:
        with suppress(OSError):  # a search needs no room on the disk
            Disk().replace(file, probe.astype("<f4").tobytes())


def _likeness(embedder: EndpointEmbedder, cache: EmbeddingCache, catalog: Catalog) -> float | None:
    """Of stored vectors and the server's now, where sync or an older release left no probe."""
    oldest = cache.rows_after(0, _OLDEST)
    with catalog.reading() as view:
        texts = view.texts_by_hash(oldest.hashes) if oldest.hashes else {}
    if not (keys := sorted(texts, key=lambda key: len(texts[key]))[:_SAMPLES]):
        return 1.0
    try:
        now = embedder.embed_documents([texts[key] for key in keys])
    except RefusedTextsError as error:
        keys, now = [key for n, key in enumerate(keys) if n not in error.refused], error.vectors
    except ModelUnavailableError:  # whose words may quote a text that the caller may not see
        return None
    stored = oldest.vectors[[oldest.hashes.index(key) for key in keys]]
    return float(np.median((now * stored).sum(axis=1))) if keys else None
