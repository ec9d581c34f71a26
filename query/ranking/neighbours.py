"""The speech just before and after a chunk, in its conversation."""

from collections.abc import Iterable

import msgspec

from projections.catalog.records import MACHINE_KINDS, Scope
from projections.catalog.view import CatalogView

# How many chunks of machine text, or outside the scope, may lie between two neighbours.
REACH = 48

_ORDER = ("at", "position", "key", "part")


def adjacent_pairs(view: CatalogView, scope: Scope, spans: Iterable[int]) -> set[tuple[int, int]]:
    """The numbers of an earlier and a later span, one of them among `spans`, both in scope."""
    condition, values = scope.sql(indexed=False)

    def beside(comparison: str, direction: str) -> str:
        own, others = (", ".join(f"{table}.{c}" for c in _ORDER) for table in ("seed", "near"))
        order = ", ".join(f"near.{column} {direction}" for column in _ORDER)
        # CROSS JOIN keeps the rows in the order of the inner query, and stops at the first fit.
        return f"""(SELECT spans.span FROM (
            SELECT near.span AS number FROM spans AS near
            WHERE near.conversation = seed.conversation AND ({others}) {comparison} ({own})
            ORDER BY {order} LIMIT {REACH}
        ) CROSS JOIN spans ON spans.span = number
        WHERE spans.kind NOT IN {MACHINE_KINDS} AND spans.wing = seed.wing AND {condition}
        LIMIT 1)"""

    rows = view.rows(
        f"SELECT {beside('<', 'DESC')}, seed.span, {beside('>', 'ASC')} FROM spans AS seed "
        "WHERE seed.span IN (SELECT value FROM json_each(?))",
        [*values, *values, msgspec.json.encode(list(spans)).decode()],
    )
    pairs = (pair for before, seed, after in rows for pair in ((before, seed), (seed, after)))
    return {pair for pair in pairs if None not in pair}
