"""The spans in scope whose meaning is nearest to the query's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from projections.catalog.records import Scope, Span
from projections.text.searching import TextSearcher

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from projections.vectors.index import VectorIndex

EXACT_SCAN_LIMIT = 50_000
WIDENING = 8


def nearest_spans(
    vectors: VectorIndex, searcher: TextSearcher, query: NDArray[np.float32], scope: Scope, k: int
) -> list[tuple[Span, float]]:
    """The scope applies before the cut: the graph is asked for more until `k` in scope are found,
    and a narrow scope is scanned exactly."""

    def in_scope(neighbours: list[tuple[int, float]]) -> list[tuple[Span, float]]:
        cosines = dict(neighbours)
        spans = searcher.view.spans_in(scope, "text_hash", cosines)
        spans.sort(key=lambda span: (-cosines[span.text_hash], -span.at, span.id))
        return [(span, cosines[span.text_hash]) for span in spans if vectors.embeds(span)][:k]

    wanted = 2 * k
    while True:
        neighbours = vectors.graph.nearest(query, wanted)
        found = in_scope(neighbours)
        if len(found) == k or len(neighbours) < wanted:
            return found
        if wanted == 2 * k and len(found) * WIDENING < k:
            hashes = searcher.text_hashes(
                scope, EXACT_SCAN_LIMIT, machine_text=vectors.machine_text
            )
            if hashes is not None:
                return in_scope(vectors.graph.exact(query, hashes, wanted))
        wanted *= WIDENING
