"""Follows a project whose folder was renamed or moved.

Like a file's fingerprint, the catalog keeps what identifies each mined folder on this machine. A
copy or a clone has the same text, so only the very folder with the very files counts.
"""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from eventlog import times
from eventlog.errors import InvalidInputError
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
    elsewhere_until: int | None = None

    def effect(self, state: StoredState) -> Effect:
        name, former, now = self.project.name, self.former_root, times.now()
        root = printable(self.project.root)
        arrivals = {m.root: arrival_of(m) for m in arrival_marks(state.view) if m.project == name}
        earlier = arrivals.get(former or "", Arrival())
        came_from = (*earlier.came_from, text_hash(former)) if former else ()
        as_before = arrivals.get(root, Arrival()) if text_hash(root) in came_from else earlier
        arrival = Arrival(came_from, self.elsewhere_until or as_before.elsewhere_until)
        mark = FileVersion(
            key=derive_key("arrival", name, str(now)),
            project=name,
            source="",
            root=root,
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
        project = Project(seen.project, place)
        job.add(_Arrived(project, seen.root, _elsewhere_until(Path(seen.root), place)))
        job.batcher.flush()  # so that the new folder has the project's wing
        remember_folder(job, project)
        job.report.notices.append(
            f"{printable(place)} is the project that was at {seen.root}, so it keeps its "
            "history and its wing"
        )
    return [(printable(place), seen.project) for seen, place in moves]


def last_commit_elsewhere(job: MineJob, project: Project, head: str) -> str | None:
    """If it has moved within its repository. Up to there, its path's history is another's."""
    with job.store.reading() as view:
        home = homes(view).get(project.name)
    if not (until := home and home.arrival.elsewhere_until):
        return None
    before = f"--min-age={until // 1_000_000}"
    found = git.git_words(project.root, "rev-list", "-1", "--first-parent", before, head, "--")
    return found[0] if found else None


def _elsewhere_until(former: Path, place: Path) -> int | None:
    """The time of the commit before the one that moved it, or of the last if none has yet."""
    if not (top := repository_of(place)) or top == place or repository_of(former) != top:
        return None
    path = former.relative_to(top).as_posix()
    with suppress(InvalidInputError):  # as without git
        changes, prefix = git.file_changes(top, path), os.fsencode(f"{path}/")
        gone = {(each.commit, each.path.removeprefix(prefix)) for each in changes if not each.blob}
        moves = [c.commit for c in git.file_changes(place) if c.blob and (c.commit, c.path) in gone]
        if moves or any(git.git_fields(top, "ls-tree", "-z", "HEAD", "--", path)):
            before = git.commit_named(top, f"{moves[0].id}^" if moves else "HEAD")
            return before.at if before else None
    return None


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
            yield from root.parent.glob(f"*/{glob.escape(root.name)}/")


def _witnesses(view: CatalogView, project: Project) -> list[str]:
    found = []
    for source in some_files(view, project.name):
        with suppress(OSError):
            found.append(derive_key(str(marks_of(os.lstat(project.root / source)))))
    return found
