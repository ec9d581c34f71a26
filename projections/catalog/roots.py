"""Which folder is which project's, after some have been moved or renamed.

The log marks a project's arrival in another folder with a deleted file version that has no path.
"""

import os
from collections import Counter
from collections.abc import Iterable

from eventlog.events import FileVersion
from eventlog.keys import derive_key
from projections.catalog.view import CatalogView


def arrival_key(project: str) -> str:
    return derive_key("file", project, "")


def arrivals(view: CatalogView, project: str) -> list[str]:
    """The folders that it has moved to, in order."""
    payloads = (entry.payload for entry in view.entries(arrival_key(project)))
    return [payload.root for payload in payloads if isinstance(payload, FileVersion)]


def project_roots(view: CatalogView) -> list[tuple[str, str]]:
    """Roots with their projects. One that a project has left counts until it is used again."""
    pairs: list[tuple[str, str]] = view.rows("SELECT root, project FROM projects")
    roots, users = roots_by_project(pairs), Counter(root for root, _ in pairs)

    def is_given_up(root: str, project: str) -> bool:
        moved_to = arrivals(view, project) if len(roots[project]) > 1 else []
        if not moved_to or moved_to[-1] == root:
            return False
        return users[root] > 1 or (has_files(root) and has_files(moved_to[-1]))

    return [pair for pair in pairs if not is_given_up(*pair)]


def roots_by_project(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    roots: dict[str, list[str]] = {}
    for root, project in pairs:
        roots.setdefault(project, []).append(root)
    return roots


def has_files(folder: str) -> bool:
    """A link that was left in a folder's place has none of its own."""
    try:
        return os.path.realpath(folder) == folder and bool(os.listdir(folder))
    except OSError:
        return False
