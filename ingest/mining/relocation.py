"""Follows a project whose folder was renamed or moved.

Like a file's fingerprint, the catalog keeps what identifies each mined folder on this machine. A
copy or a clone has the same text, so only the very folder with the very files counts.
"""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from eventlog import times
from eventlog.events import FileVersion
from eventlog.keys import derive_key, text_hash
from ingest.batches import Effect, StoredState
from ingest.mining import git
from ingest.mining.job import MineJob, printable
from ingest.mining.preparer import marks_of
from ingest.mining.project_files import Project, has_files, possible_roots
from ingest.mining.walker import repository_of
from projections.catalog.roots import (
    Arrival,
    Seen,
    arrival_marks,
    arrival_of,
    departures,
    has_most_files,
    homes,
    inode_of,
    project_roots,
    seen_folders,
    seen_name,
    some_files,
)
from projections.catalog.view import CatalogView


class _Arrived(NamedTuple):
    project: Project
    former_root: str | None = None  # of this very folder

    def effect(self, state: StoredState) -> Effect:
        name, former, now = self.project.name, self.former_root, times.now()
        marks = (m for m in arrival_marks(state.view) if (m.project, m.root) == (name, former))
        earlier = [number for mark in list(marks)[-1:] for number in arrival_of(mark).came_from]
        arrival = Arrival((*earlier, text_hash(former)) if former else ())
        mark = FileVersion(
            key=derive_key("arrival", name, str(now)),
            project=name,
            source="",
            root=printable(self.project.root),
            wing="",
            valid_from=now,
            deleted=True,
            extra=msgspec.json.encode(arrival).decode(),
        )
        return Effect([mark])


def remember_folder(job: MineJob, project: Project) -> None:
    """Once its files are stored."""
    if job.options.dry_run:
        return
    name, root = seen_name(project.name), printable(project.root)
    with job.store.reading() as view:
        seen = Seen(project.name, root, _witnesses(view, project))
        row = msgspec.json.encode(seen).decode(), inode_of(project.root)
        is_new, home = row not in view.fingerprints(name).values(), homes(view).get(project.name)
    if is_new:
        job.store.catalog.remember_files([(name, *row)])
    if home and home.root != root:  # it was mined by its name, and so has left that home too
        job.add(_Arrived(project))


def follow_moves(job: MineJob, folder: Path) -> list[tuple[str, str]]:
    """Of the projects that now hold `folder` or lie in it. Gives their new roots and names."""
    with job.store.reading() as view:
        rows = list(seen_folders(view))
        gone = [seen.root for seen, inode in rows if inode != inode_of(seen.root)]
        places = {inode: at for at in _places(folder, gone) if (inode := inode_of(at))}
        alike = [(seen, places[inode]) for seen, inode in rows if inode in places]
        moves = [(seen, place) for seen, place in alike if _has_moved(view, seen, place)]
    for seen, place in moves:
        job.add(_Arrived(project := Project(seen.project, place), seen.root))
        job.batcher.flush()  # so that the new folder has the project's wing
        remember_folder(job, project)
        job.report.notices.append(
            f"{printable(place)} is the project that was at {seen.root}, so it keeps its "
            "history and its wing"
        )
    return [(printable(place), seen.project) for seen, place in moves]


def last_commit_elsewhere(job: MineJob, project: Project, head: str) -> str | None:
    """If it has moved within its repository. Up to there, its path's history is another's."""
    top = repository_of(project.root)
    with job.store.reading() as view:
        own = [left for left in departures(view, homes(view)) if left.project == project.name]
    left = max(own, key=lambda left: left.at, default=None)
    if not (top and left and left.at < times.FOREVER and repository_of(Path(left.root)) == top):
        return None
    path = Path(left.root).relative_to(top).as_posix()
    changes = git.file_changes(top, path, head)
    with closing(changes):
        last = next((each.commit for each in changes if each.commit.at <= left.at), None)
    if last and not any(git.git_fields(top, "ls-tree", "-z", last.id, "--", path)):
        last = git.commit_named(top, f"{last.id}^")  # that one was the move
    return last.id if last else None


def _has_moved(view: CatalogView, seen: Seen, place: Path) -> bool:
    """Not if it was only put aside for a new checkout, or has taken another project's place."""
    if seen.root == (root := printable(place)):
        return False
    if any(root == other and name != seen.project for other, name in project_roots(view)):
        return False
    if has_files(seen.root, apart_from=place) and has_most_files(view, seen.root, seen.project):
        return False
    return not set(seen.witnesses).isdisjoint(_witnesses(view, Project(seen.project, place)))


def _places(folder: Path, gone: list[str]) -> Iterator[Path]:
    """Also below it or its repository's top, which may be what was renamed."""
    yield from possible_roots(folder)
    top = repository_of(folder) or folder
    for root in map(Path, gone):
        tails = (top.joinpath(*root.parts[start:]) for start in range(1, len(root.parts)))
        yield from filter(os.path.isdir, tails)
        if root.parent.is_relative_to(top):
            yield from root.parent.glob("*/")


def _witnesses(view: CatalogView, project: Project) -> list[str]:
    found = []
    for source in some_files(view, project.name):
        with suppress(OSError):
            found.append(derive_key(str(marks_of(os.lstat(project.root / source)))))
    return found
