"""How alike two texts are, on a scale that does not depend on the rest of the store."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from eventlog.keys import text_hash
from projections.text.analysis import terms_of

if TYPE_CHECKING:
    from projections.vectors.index import VectorIndex


def similarities(text: str, stored: Sequence[str], vectors: VectorIndex | None) -> list[float]:
    """Cosines: of the model's vectors where a text has one, else of word counts."""
    hashes = [text_hash(other) for other in stored]
    cosines: dict[int, float] = {}
    if vectors and stored:
        cosines = dict(vectors.graph.exact(vectors.embedder.embed_query(text), hashes, len(hashes)))
    words = Counter(terms_of(text))
    return [
        min(1.0, cosines[digest] if digest in cosines else _cosine(words, Counter(terms_of(other))))
        for digest, other in zip(hashes, stored, strict=True)
    ]


def _cosine(first: Counter[str], second: Counter[str]) -> float:
    lengths = math.hypot(*first.values()) * math.hypot(*second.values())
    return sum(count * second[word] for word, count in first.items()) / (lengths or 1.0)
