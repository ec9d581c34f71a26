"""Notices other weights behind an endpoint's model name, before their vectors are stored."""

from contextlib import suppress

import numpy as np

from eventlog.disk import Disk
from eventlog.errors import ModelUnavailableError
from projections.embedders.embedder import Vectors
from projections.vectors.cache import EmbeddingCache

PROBE_FILE = "probe"  # in the cache's folder
# Another quantisation or server stays above 0.9, and even a related model far below this.
LEAST_COSINE = 0.8


def require_same_weights(model: str, probe: Vectors, cache: EmbeddingCache) -> None:
    """`probe` is the vector that it gives one word now. The cache keeps the first such."""
    if (dimension := cache.dimension()) not in (0, probe.size):
        return  # the cache itself refuses those
    file, known = cache.folder / PROBE_FILE, probe[:0]
    with suppress(OSError):
        known = np.fromfile(file, "<f4") if dimension else known
    if known.size != probe.size or not np.isclose(np.linalg.norm(known), 1, atol=0.01):
        with suppress(OSError):  # a search needs no room on the disk
            Disk().replace(file, probe.astype("<f4").tobytes())
    elif known @ probe < LEAST_COSINE:
        raise ModelUnavailableError(
            f"the server has another model behind the name {model} than the one whose vectors "
            "are stored. Put that one back, or give the new one a name of its own with "
            f"`mnemolog rebuild --model NAME --endpoint URL`, or delete {cache.folder}"
        )
