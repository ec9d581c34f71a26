"""How alike texts are by their vectors. A search by keyword alone does not load this."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import structs

from eventlog.keys import text_hash
from projections.catalog.records import Filters, Span
from projections.embedders.embedder import Embedder, Vectors
from projections.embedders.hub import DEFAULT_MODEL
from projections.reader import Reader
from projections.text.analysis import terms_of
from projections.vectors.brute_force import cosines
from projections.vectors.index import VectorIndex

# Any question would do that few memories are about.
PROBE = "How deep do moraines lie beneath a retreating glacier?"
# Above this the probe is taken to have met texts on its own subject.
MOST_UNRELATED = 0.85
WIDENING = 6
# A neighbour from the graph, checked against the scope, costs as much as scanning this many.
SCANS_PER_NEIGHBOUR = 12

Neighbours = list[tuple[int, float]]  # hashes and cosines, the nearest first

_probes: dict[tuple[str, int], Vectors] = {}  # by the model's identity and dimension


def unrelated_cosine(embedder: Embedder, texts: Vectors) -> float:
    """What these vectors score with a question that has nothing to do with them: about 0 with the
    default model, but 0.7 with E5."""
    if embedder.name == DEFAULT_MODEL or not len(texts):
        return 0.0
    if (model := (embedder.identity, texts.shape[1])) not in _probes:
        _probes[model] = embedder.embed_query(PROBE)
    typical = float(np.median(cosines(texts, _probes[model])))
    return min(max(typical, 0.0), MOST_UNRELATED)


def nearest_spans(
    vectors: VectorIndex,
    reader: Reader,
    query: Vectors,
    filters: Filters,
    least: int,
    most: int,
    neighbours: Neighbours | None = None,  # the `2 * most` nearest, if they are known
) -> list[tuple[Span, float]]:
    """The scope applies before the cut: the graph, or a wing's vectors, are asked for more until
    `least` in scope are found, unless the scope is so narrow that an exact scan is quicker."""

    def in_scope(neighbours: Neighbours) -> list[tuple[Span, float]]:
        near = dict(neighbours)
        embedded = structs.replace(filters, spoken=not vectors.machine_text)
        # "Continue" may have been said ten thousand times.
        spans = reader.saying(list(near), embedded, least, most)
        spans.sort(key=lambda span: (-near[span.text_hash], -span.at, span.id))
        return [(span, near[span.text_hash]) for span in spans]

    wanted, size, wing = 2 * most, None, reader.wing_texts(vectors, filters)
    while True:
        neighbours = neighbours or vectors.graph.nearest(query, wanted, wing)
        found = in_scope(neighbours)
        if len(found) >= least or len(neighbours) < wanted:
            return found
        if size is None:
            size = reader.keywords.count(filters, machine_text=vectors.machine_text)
        wanted, neighbours = wanted * WIDENING, None
        if size <= wanted * SCANS_PER_NEIGHBOUR:
            hashes = reader.keywords.text_hashes(filters, size, machine_text=vectors.machine_text)
            return in_scope(vectors.graph.exact(query, hashes, 2 * most))


def similarities(text: str, stored: Sequence[str], vectors: VectorIndex | None) -> list[float]:
    """Cosines, which the rest of the store does not sway: of vectors, else of word counts."""
    hashes = [text_hash(other) for other in stored]
    near: dict[int, float] = {}
    if vectors and stored:
        near = dict(vectors.graph.exact(vectors.embedder.embed_query(text), hashes, len(hashes)))
    words = Counter(terms_of(text))
    return [
        min(1.0, near[digest] if digest in near else _cosine(words, Counter(terms_of(other))))
        for digest, other in zip(hashes, stored, strict=True)
    ]


def _cosine(first: Counter[str], second: Counter[str]) -> float:
    lengths = math.hypot(*first.values()) * math.hypot(*second.values())
    return sum(count * second[word] for word, count in first.items()) / (lengths or 1.0)
