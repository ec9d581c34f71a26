"""Which memories are pinned."""

from eventlog.events import Pinned, Unpinned
from eventlog.folding import FOREVER
from projections.catalog.rules import fate_of
from projections.catalog.view import CatalogView


def pin_lineages(view: CatalogView, known_at: int = FOREVER) -> list[list[str]]:
    """For each pin, the latest first: its key, then the notes that superseded it and inherit it."""
    pinned: dict[str, None] = {}
    for entry in view.entries_of_type(Pinned, Unpinned, known_at=known_at):
        pinned.pop(entry.payload.key, None)
        if isinstance(entry.payload, Pinned):
            pinned[entry.payload.key] = None
    return [_lineage(view, key, known_at) for key in reversed(pinned)]


def _lineage(view: CatalogView, key: str, known_at: int) -> list[str]:
    keys = [key]
    while (newer := fate_of(view.entries(keys[-1], known_at)).replaced_by) and newer not in keys:
        keys.append(newer)
    return keys
