"""The wing that a working folder stands for."""

import os
from collections import Counter
from pathlib import Path

from eventlog.events import WingRenamed
from eventlog.folding import FOREVER
from projections.catalog.view import CatalogView

# Enough to outvote a few files that were moved, and few enough for a hook on a huge project.
_FILES_ASKED = 50


def folder_wing(folder: Path) -> str:
    return folder.name.encode(errors="replace").decode() or "root"


def wing_of(view: CatalogView, folder: Path) -> str:
    """The wing that its files were mined into, else its own name, else its repository's."""
    lineage = [folder, *folder.parents]
    depth = next((n for n, path in enumerate(lineage) if os.path.exists(path / ".git")), 0)
    for root in lineage[: depth + 1]:
        if wing := _mined_into(view, root):
            return wing
    names = [folder_wing(folder), folder_wing(lineage[depth])]
    for entry in view.entries_of_type(WingRenamed):
        if isinstance(rename := entry.payload, WingRenamed):
            names = [rename.target_wing if name == rename.wing else name for name in names]
    return next((n for n in names if view.spans(None, "wing = ?", [n], limit=1)), names[0])


def conversation_wing(view: CatalogView, conversation: str) -> str | None:
    """None unless its first and last messages are in the same one."""
    values = [conversation.encode(errors="replace").decode(), FOREVER]
    wings = {
        span.wing
        for order in ("at, position", "at DESC, position DESC")
        for span in view.spans(
            None, "conversation = ? AND recorded_to = ?", values, order=order, limit=1
        )
    }
    return wings.pop() if len(wings) == 1 else None


def _mined_into(view: CatalogView, root: Path) -> str | None:
    wings = view.rows(
        "SELECT (SELECT wing FROM spans WHERE spans.key = files.key AND recorded_to = ?1 "
        "AND valid_to = ?1) AS wing FROM projects CROSS JOIN files USING (project) "
        "WHERE root = ?2 AND wing IS NOT NULL LIMIT ?3",
        [FOREVER, os.path.realpath(root).encode(errors="replace").decode(), _FILES_ASKED],
    )
    return Counter[str](wing for (wing,) in wings).most_common(1)[0][0] if wings else None
