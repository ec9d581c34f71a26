"""The spans in scope whose meaning is nearest to the query's."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from projections.catalog.records import MACHINE_KINDS, Scope, Span
from projections.text.searching import TextSearcher

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from projections.vectors.index import VectorIndex

WIDENING = 6
# A neighbour from the graph, checked against the scope, costs as much as scanning this many.
SCANS_PER_NEIGHBOUR = 12


def nearest_spans(
    vectors: VectorIndex,
    searcher: TextSearcher,
    query: NDArray[np.float32],
    scope: Scope,
    *,
    least: int,
    most: int,
) -> list[tuple[Span, float]]:
    """The scope applies before the cut: the graph is asked for more until `least` in scope are
    found, unless the scope is narrow enough for an exact scan to be quicker."""

    def in_scope(neighbours: list[tuple[int, float]]) -> list[tuple[Span, float]]:
        condition, values = scope.sql(indexed=False)
        if not vectors.machine_text:
            condition += f" AND +kind NOT IN {MACHINE_KINDS}"
        # "Continue" may have been said ten thousand times.
        copies = f"SELECT span FROM spans WHERE text_hash = value AND {condition}"
        chosen = (
            "SELECT copy.span FROM json_each(?) AS nearest CROSS JOIN spans AS copy "
            f"ON copy.span IN ({copies} ORDER BY span DESC LIMIT ?) LIMIT ?"
        )
        cosines = dict(neighbours)
        hashes = msgspec.json.encode(list(cosines)).decode()
        spans = searcher.view.spans(None, f"span IN ({chosen})", [hashes, *values, least, most])
        spans.sort(key=lambda span: (-cosines[span.text_hash], -span.at, span.id))
        return [(span, cosines[span.text_hash]) for span in spans]

    wanted, size = 2 * most, None
    while True:
        neighbours = vectors.graph.nearest(query, wanted)
        found = in_scope(neighbours)
        if len(found) >= least or len(neighbours) < wanted:
            return found
        if size is None:
            size = searcher.count(scope, machine_text=vectors.machine_text)
        wanted *= WIDENING
        if size <= wanted * SCANS_PER_NEIGHBOUR:
            hashes = searcher.text_hashes(scope, size, machine_text=vectors.machine_text)
            return in_scope(vectors.graph.exact(query, hashes, 2 * most))
