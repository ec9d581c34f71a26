"""Which folder is which project's, after some have been moved or renamed.

The log marks a project's arrival in a folder with a deleted file version that has no path. A mark
speaks only for the machine that made it.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from eventlog.events import FileVersion
from eventlog.keys import derive_key
from eventlog.times import FOREVER
from projections.catalog.paths import name_hash
from projections.catalog.view import CatalogView


class Arrival(Struct):
    """The `extra` of a mark. It holds only numbers, which name nothing that erasure must find."""

    # Either tells the machine: a host may be renamed, and a folder cloned again.
    host: int
    inode: int | None
    came_from: tuple[int, ...]  # the roots that this very folder has had


class Home(NamedTuple):
    root: str
    since: int
    came_from: tuple[int, ...]


def number_of(name: str) -> int:
    return int(derive_key(name)[:12], 16)


def this_host() -> int:
    import platform

    return number_of(platform.node())


def inode_of(folder: str | os.PathLike[str]) -> int | None:
    try:
        return os.lstat(folder).st_ino or None
    except (OSError, ValueError):
        return None


def arrival_marks(view: CatalogView) -> Iterator[FileVersion]:
    """Of all machines, in order."""
    nameless = "key IN (SELECT key FROM file_names WHERE name_hash = ?)"
    for entry in view.standing(view.entries_where(nameless, name_hash("")), FOREVER):
        if isinstance(entry.payload, FileVersion) and not entry.payload.source:
            yield entry.payload


def homes(view: CatalogView) -> dict[str, Home]:
    """Of the projects that have moved on this machine."""
    found = {}
    for mark in arrival_marks(view):
        with suppress(msgspec.DecodeError):  # an import may hold anything
            host, inode, came_from = astuple(msgspec.json.decode(mark.extra or "", type=Arrival))
            if host == this_host() or (inode and inode == inode_of(mark.root)):
                found[mark.project] = Home(mark.root, mark.valid_from, came_from)
    return found


def roots_ever(view: CatalogView) -> list[tuple[str, str]]:
    """With their projects, on any machine."""
    return view.rows("SELECT root, project FROM projects")


def project_roots(view: CatalogView) -> list[tuple[str, str]]:
    """Without those that a project has left."""
    now_at = {project: home.root for project, home in homes(view).items()}
    return [(root, name) for root, name in roots_ever(view) if now_at.get(name, root) == root]
