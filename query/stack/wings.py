"""The wing that a working folder stands for."""

import os
from pathlib import Path

from eventlog.events import WingRenamed
from projections.catalog.view import CatalogView


def wing_of(view: CatalogView, folder: Path) -> str:
    """Conversations are filed under the folder's name, and project files under the repository's."""
    roots = [folder, *[root for root in folder.parents if os.path.exists(root / ".git")][:1]]
    names = [root.name.encode(errors="replace").decode() or "root" for root in roots]
    for entry in view.entries_of_type(WingRenamed):
        if isinstance(rename := entry.payload, WingRenamed):
            names = [rename.target_wing if name == rename.wing else name for name in names]
    return next((n for n in names if view.spans(None, "wing = ?", [n], limit=1)), names[0])
