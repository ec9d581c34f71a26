"""Cosines on one scale: unrelated texts have about 0 with the default model, but 0.7 with E5."""

from __future__ import annotations

from typing import TYPE_CHECKING

from projections.models.hub import DEFAULT_MODEL

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from projections.models.embedder import Embedder

# Any question would do that few memories are about.
PROBE = "How deep do moraines lie beneath a retreating glacier?"
# Above this the probe is taken to have met texts on its own subject.
MOST_UNRELATED = 0.85

_probes: dict[tuple[str, int], NDArray[np.float32]] = {}  # by the model's identity and dimension


def unrelated_cosine(embedder: Embedder, texts: NDArray[np.float32]) -> float:
    """What these vectors score with a question that has nothing to do with them."""
    import numpy as np

    from projections.vectors.scanning import cosines

    if embedder.name == DEFAULT_MODEL or not len(texts):
        return 0.0
    if (model := (embedder.identity, texts.shape[1])) not in _probes:
        _probes[model] = embedder.embed_query(PROBE)
    typical = float(np.median(cosines(texts, _probes[model])))
    return min(max(typical, 0.0), MOST_UNRELATED)


def likeness(cosine: float, unrelated: float) -> float:
    """0 for unrelated texts, 1 for equal ones."""
    return (cosine - unrelated) / (1 - unrelated)
