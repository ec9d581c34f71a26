"""Which folder is which project's, after some have been moved or renamed.

The log marks a project's arrival in a folder with a deleted file version that has no path and no
wing. It may have moved on another machine only, so the disk has the last word.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from eventlog.events import FileVersion
from eventlog.keys import derive_key, text_hash
from eventlog.times import FOREVER
from projections.catalog.paths import name_hash
from projections.catalog.view import CatalogView

FOLDERS = Path("folders")  # among the fingerprints, whose other paths are absolute
FILES_SAMPLED = 40
_SOME_FILES = f"""SELECT source FROM files WHERE project = ?1 AND EXISTS (
    SELECT 1 FROM spans WHERE key = files.key AND kind = 'file'
    AND recorded_to = ?2 AND valid_to = ?2) LIMIT {FILES_SAMPLED}"""


class Arrival(Struct):
    """The `extra` of a mark. It holds only numbers, which name nothing that erasure must find."""

    came_from: tuple[int, ...] = ()  # the hashes of the roots that this very folder has had
    # If it has moved within its repository: the time of the last commit before that.
    elsewhere_until: int | None = None


class Seen(NamedTuple):
    """Where this machine last mined a project. It is kept as a fingerprint, with the inode."""

    project: str
    root: str
    witnesses: list[str]  # of some files, since a deleted folder's inode is soon given to another


class Home(NamedTuple):
    root: str
    arrival: Arrival  # at that root
    # The hash of each root on its way, and when it was seen to have left it, or FOREVER.
    stays: list[tuple[int, int]]

    def has_left(self, root: str) -> bool:
        """Not a root that is a namesake's, or only another machine's."""
        return root != self.root and text_hash(root) in dict(self.stays)


_decode_seen = msgspec.json.Decoder(Seen).decode


def seen_name(project: str) -> Path:
    return FOLDERS / derive_key(project)


def seen_folders(view: CatalogView, name: Path = FOLDERS) -> Iterator[tuple[Seen, str]]:
    """With their inodes."""
    return ((_decode_seen(seen), inode) for seen, inode in view.fingerprints(name).values())


def inode_of(folder: Path | str) -> str:
    """Empty if it is not there, or its file system has none."""
    try:
        return str(os.lstat(folder).st_ino or "")
    except OSError:
        return ""


def some_files(view: CatalogView, project: str) -> list[str]:
    """The paths of some that it has now."""
    return [source for (source,) in view.rows(_SOME_FILES, [project, FOREVER])]


def has_most_files(view: CatalogView, root: str, project: str) -> bool:
    sources = some_files(view, project)
    return 2 * sum(os.path.isfile(os.path.join(root, each)) for each in sources) > len(sources)


def arrival_marks(view: CatalogView) -> Iterator[FileVersion]:
    """In order. Undone ones too, since `undo` moves no folder back."""
    nameless = "key IN (SELECT key FROM file_names WHERE name_hash = ?)"
    for entry in view.entries_where(nameless, name_hash("")):
        if isinstance(entry.payload, FileVersion) and not entry.payload.source:
            yield entry.payload


def arrival_of(mark: FileVersion) -> Arrival:
    try:
        return msgspec.json.decode(mark.extra or "", type=Arrival)
    except msgspec.DecodeError:  # an import may hold anything
        return Arrival()


def homes(view: CatalogView) -> dict[str, Home]:
    """Of each project that has moved."""
    marks: dict[str, list[FileVersion]] = {}
    for mark in arrival_marks(view):
        marks.setdefault(mark.project, []).append(mark)
    ever = _roots_ever(view) if marks else []
    found = {}
    for project, own in marks.items():
        root = _root_here(view, project, [mark.root for mark in reversed(own)], ever)
        arrival = {mark.root: arrival_of(mark) for mark in own}.get(root, Arrival())
        found[project] = Home(root, arrival, list(_stays(own)))
    return found


def _root_here(
    view: CatalogView, project: str, arrivals: list[str], ever: list[tuple[str, str]]
) -> str:
    """The very folder that was last mined, else the latest with its files, else the latest."""
    if seen := _still_at(view, project):
        return seen
    for root in dict.fromkeys([*arrivals, *(root for root, name in ever if name == project)]):
        rivals = (name for at, name in ever if at == root != arrivals[0] and name != project)
        if has_most_files(view, root, project) and not any(
            _still_at(view, name) == root or has_most_files(view, root, name) for name in rivals
        ):
            return root
    return arrivals[0]


def _still_at(view: CatalogView, project: str) -> str | None:
    rows = seen_folders(view, seen_name(project))
    return next((seen.root for seen, inode in rows if inode and inode == inode_of(seen.root)), None)


def is_usurped(view: CatalogView, root: str, project: str) -> bool:
    """Whether another folder, without its files, is where the project was last mined."""
    inodes = [inode for seen, inode in seen_folders(view, seen_name(project)) if seen.root == root]
    is_other = bool(inodes) and inode_of(root) not in ("", *inodes)
    return is_other and not has_most_files(view, root, project)


def _stays(marks: list[FileVersion]) -> Iterator[tuple[int, int]]:
    last: list[int] = []
    for mark in marks:
        for root in {*last, *arrival_of(mark).came_from[-1:]}:
            yield root, mark.valid_from
        last = [text_hash(mark.root)]
    yield last[0], FOREVER


def _roots_ever(view: CatalogView) -> list[tuple[str, str]]:
    """With their projects, on any machine."""
    return view.rows("SELECT root, project FROM projects")


class Departure(NamedTuple):
    root: str
    at: int  # when it was last noticed
    now_at: str


def departures(view: CatalogView, moved: Mapping[str, Home]) -> Iterator[Departure]:
    """From the roots that the `moved` projects have left."""
    for root, name in _roots_ever(view) if moved else ():
        if (home := moved.get(name)) and home.has_left(root):
            yield Departure(root, dict(home.stays)[text_hash(root)], home.root)


def project_roots(view: CatalogView) -> list[tuple[str, str]]:
    """A project that has moved has its home alone, unless that is on another machine."""
    moved = homes(view)
    taken = {home.root for home in moved.values()}

    def is_own(root: str, project: str) -> bool:
        if (home := moved.get(project)) is None:
            return root not in taken
        return root == home.root or not (home.has_left(root) or os.path.isdir(home.root))

    return [pair for pair in _roots_ever(view) if is_own(*pair)]
