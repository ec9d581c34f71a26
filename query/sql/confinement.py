"""Which events a caller who is confined to one wing may see, and how much of them."""

from functools import cached_property
from typing import Any

import pyarrow as pa

from eventlog.events import Moved
from projections.catalog.items import load_item
from projections.catalog.view import CatalogView
from query.sql.lazy import TEXT

# Gaps in these would count the events of other wings.
_POSITIONS = ("seq", "batch", "hash")


class Confinement:
    NEEDS = ("type", "key", "target", "wing", "target_wing")

    def __init__(self, view: CatalogView, wing: str, known_at: int) -> None:
        self._view = view
        self._wing = wing
        self._known_at = known_at
        self._owned: dict[str, bool] = {}

    def narrowed(self, table: Any) -> Any:
        rows = zip(*(table[name].to_pylist() for name in self.NEEDS), strict=True)
        table = table.filter(pa.array([self._may_see(*row) for row in rows], pa.bool_()))
        columns = dict(zip(table.column_names, table.columns, strict=True))
        columns |= {n: pa.nulls(len(table), columns[n].type) for n in _POSITIONS if n in columns}
        # What was moved here still names the wing it came from.
        columns["wing"] = pa.array([self._wing] * len(table), TEXT)
        targets = zip(table["type"].to_pylist(), table["target"].to_pylist(), strict=True)
        columns["target"] = pa.array(
            [to if kind == "chunk_added" or self._owns(to) else None for kind, to in targets], TEXT
        )
        return pa.table(columns)

    def _may_see(
        self, kind: str, key: str, target: str | None, wing: str | None, target_wing: str | None
    ) -> bool:
        match kind:
            case "chunk_added" | "file_version":
                return wing is not None and self._moves.get(target or key, wing) == self._wing
            case "fact_asserted" | "fact_invalidated":
                return wing == self._wing
            case "tunnel_created" | "tunnel_removed":
                return wing == target_wing == self._wing
            case "moved":
                return wing in (None, self._wing) and self._owns(key)
            case "duplicate_marked":
                return self._owns(key) and self._owns(target)
            case "chunk_retired" | "chunk_restored" | "pinned" | "unpinned":
                return self._owns(key)
        return False  # about the store as a whole

    @cached_property
    def _moves(self) -> dict[str, str]:
        entries = self._view.entries_of_type(Moved, known_at=self._known_at)
        moves = (entry.payload for entry in entries)
        return {move.key: move.wing for move in moves if isinstance(move, Moved) and move.wing}

    def _owns(self, key: str | None) -> bool:
        if key is None:
            return False
        if key not in self._owned:
            owner = self._view.owner_of(key)
            item = load_item(self._view, owner, self._known_at) if owner else None
            self._owned[key] = item is not None and item.wing == self._wing
        return self._owned[key]
