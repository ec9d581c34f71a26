"""Which folder is which project's, after some have been moved or renamed.

The log marks a project's arrival in a folder with a deleted file version that has no path. It has
the folder's inode, so it speaks only for the machine that has that very folder.
"""

import os
from typing import NamedTuple

import msgspec
from msgspec import Struct

from eventlog.events import FileVersion
from eventlog.times import FOREVER
from projections.catalog.paths import name_hash
from projections.catalog.view import CatalogView


class Folder(Struct):
    """The `extra` of an arrival."""

    inode: int | None


class Arrival(NamedTuple):
    root: str
    at: int


def inode_of(folder: str | os.PathLike[str]) -> int | None:
    try:
        return os.lstat(folder).st_ino or None
    except (OSError, ValueError):
        return None


def moved_projects(view: CatalogView) -> dict[str, Arrival | None]:
    """Each with its latest arrival in a folder that is still here."""
    marks = "key IN (SELECT key FROM file_names WHERE name_hash = ?)"
    found: dict[str, Arrival | None] = {}
    for entry in view.standing(view.entries_where(marks, name_hash("")), FOREVER):
        if isinstance(mark := entry.payload, FileVersion) and not mark.source:
            is_here = mark.extra == msgspec.json.encode(Folder(inode_of(mark.root))).decode()
            arrival = Arrival(mark.root, mark.valid_from)
            found[mark.project] = arrival if is_here else found.get(mark.project)
    return found


def roots_ever(view: CatalogView) -> list[tuple[str, str]]:
    """With their projects, on any machine."""
    return view.rows("SELECT root, project FROM projects")


def project_roots(view: CatalogView) -> list[tuple[str, str]]:
    """Without those that a project has left."""
    homes = {project: home.root for project, home in moved_projects(view).items() if home}
    return [(root, name) for root, name in roots_ever(view) if homes.get(name, root) == root]


def has_files(folder: str) -> bool:
    """A link that was left in a folder's place has none of its own."""
    try:
        return os.path.realpath(folder) == folder and bool(os.listdir(folder))
    except OSError:
        return False
