"""Which folder is which project's, after some have been moved or renamed.

The log marks a project's arrival in a folder with a deleted file version that has no path and no
wing. It may have moved on another machine only, so the disk has the last word.
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct

from eventlog.events import FileVersion
from eventlog.times import FOREVER
from projections.catalog.paths import name_hash
from projections.catalog.view import CatalogView

FILES_SAMPLED = 40
_SOME_FILES = f"""SELECT source FROM files WHERE project = ?1 AND EXISTS (
    SELECT 1 FROM spans WHERE key = files.key AND kind = 'file'
    AND recorded_to = ?2 AND valid_to = ?2) LIMIT {FILES_SAMPLED}"""


class Arrival(Struct):
    """The `extra` of a mark. It holds only numbers, which name nothing that erasure must find."""

    came_from: tuple[int, ...] = ()  # the hashes of the roots that this very folder has had


class Home(NamedTuple):
    root: str
    since: int = FOREVER  # if it has not moved there
    came_from: tuple[int, ...] = ()


def some_files(view: CatalogView, project: str) -> list[str]:
    """The paths of some that it has now."""
    return [source for (source,) in view.rows(_SOME_FILES, [project, FOREVER])]


def arrival_marks(view: CatalogView) -> Iterator[FileVersion]:
    """In order."""
    nameless = "key IN (SELECT key FROM file_names WHERE name_hash = ?)"
    for entry in view.standing(view.entries_where(nameless, name_hash("")), FOREVER):
        if isinstance(entry.payload, FileVersion) and not entry.payload.source:
            yield entry.payload


def homes(view: CatalogView) -> dict[str, Home]:
    """Of each project that has moved, the latest root that has its files, else the latest."""
    places: dict[str, list[Home]] = {}
    for mark in arrival_marks(view):
        home = Home(mark.root, mark.valid_from, arrival_of(mark).came_from)
        places.setdefault(mark.project, []).insert(0, home)
    ever = _roots_ever(view) if places else []
    users = Counter(root for root, _ in ever)
    found = {}
    for project, (latest, *earlier) in places.items():
        earlier += (Home(root) for root, name in ever if name == project)
        free = (latest, *(home for home in earlier if users[home.root] == 1))
        sources = some_files(view, project)
        found[project] = next((home for home in free if _has_most(home.root, sources)), latest)
    return found


def arrival_of(mark: FileVersion) -> Arrival:
    try:
        return msgspec.json.decode(mark.extra or "", type=Arrival)
    except msgspec.DecodeError:  # an import may hold anything
        return Arrival()


def _has_most(root: str, sources: list[str]) -> bool:
    return 2 * sum(os.path.isfile(os.path.join(root, each)) for each in sources) > len(sources)


def _roots_ever(view: CatalogView) -> list[tuple[str, str]]:
    """With their projects, on any machine."""
    return view.rows("SELECT root, project FROM projects")


def former_roots(view: CatalogView, moved: Mapping[str, Home]) -> list[tuple[str, Home]]:
    """The roots that the `moved` projects have left, each with where its project is now."""
    pairs = ((root, moved.get(name)) for root, name in (_roots_ever(view) if moved else ()))
    return [(root, home) for root, home in pairs if home and home.root != root]


def project_roots(view: CatalogView) -> list[tuple[str, str]]:
    """Without those that a project has left."""
    now_at = {project: home.root for project, home in homes(view).items()}
    return [(root, name) for root, name in _roots_ever(view) if now_at.get(name, root) == root]
