"""Recognises a project whose folder was renamed or moved, by the files that it took along."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from eventlog import times
from eventlog.errors import InvalidInputError
from eventlog.events import FileVersion
from eventlog.times import FOREVER
from ingest.batches import Effect, StoredState
from ingest.mining import git
from ingest.mining.job import FileRun, MineJob, printable
from ingest.mining.project_files import (
    FileSeen,
    Project,
    SkipError,
    holds_code,
    possible_roots,
    text_of,
)
from ingest.mining.walker import Walk, repository_of
from ingest.text.chunker import Cleaner
from ingest.text.note_dates import note_date
from projections.catalog.records import Entry
from projections.catalog.roots import arrival_key, arrivals, has_files, roots_by_project
from projections.catalog.view import CatalogView
from projections.store import Store

FILES_COMPARED = 40
_SOME_FILES = f"""SELECT key, source, (
    SELECT wing FROM spans WHERE key = files.key AND kind = 'file'
    AND recorded_to = ?2 AND valid_to = ?2) AS wing
    FROM files WHERE project = ?1 AND wing IS NOT NULL LIMIT {FILES_COMPARED}"""


class _Move(NamedTuple):
    project: Project  # at its new root
    former_root: str
    wing: str

    @property
    def notice(self) -> str:
        return (
            f"{printable(self.project.root)} is the project that was at {self.former_root}, so it "
            f"keeps its history and the wing {self.wing!r}"
        )

    def effect(self, state: StoredState) -> Effect | None:
        arrival = FileVersion(
            key=arrival_key(self.project.name),
            project=self.project.name,
            source="",
            root=printable(self.project.root),
            wing=self.wing,
            valid_from=times.now(),
            deleted=True,
        )
        return None if state.view.is_erased(arrival.key) else Effect([arrival])


def follow_moves(job: MineJob, folder: Path, known: list[tuple[str, str]]) -> None:
    """Notes, in the log and in `known`, the projects that now hold `folder` or lie in it."""
    for move in _moves_to(folder, known, job.store, job.cleaner):
        if not job.options.is_paused(move.project.root):
            known.append((printable(move.project.root), move.project.name))
            job.report.notices.append(move.notice)
            job.add(move)
            job.batcher.flush()  # so that the new folder has the project's wing


def _moves_to(
    folder: Path, known: Sequence[tuple[str, str]], store: Store, cleaner: Cleaner
) -> list[_Move]:
    taken, moves = {root for root, _ in known}, list[_Move]()
    if not taken.isdisjoint(map(printable, possible_roots(folder))):
        return moves
    with store.reading() as view:
        for name, roots in roots_by_project(known).items():
            if any(map(has_files, roots)):
                continue
            gone = _GoneProject(name, store, view, cleaner)
            free = (place for place in _places(folder, roots) if printable(place) not in taken)
            if move := next(filter(None, map(gone.move_to, free)), None):
                taken.add(printable(move.project.root))
                moves.append(move)
    return moves


def _places(folder: Path, roots: Sequence[str]) -> Iterator[Path]:
    """A folder above the project's may be the one that was renamed."""
    top = repository_of(folder) or folder
    for parts in (Path(root).parts for root in roots):
        yield from (top.joinpath(*parts[start:]) for start in range(1, len(parts)))
    yield from possible_roots(folder)


def written_here(entries: Iterable[Entry], store: Store) -> list[Entry]:
    """Another machine's folders are not here, but have not moved."""
    origins = tuple(f"{head.origin}-" for head in store.log.head_file.heads())
    return [entry for entry in entries if entry.event_id.startswith(origins)]


class _GoneProject:
    def __init__(self, name: str, store: Store, view: CatalogView, cleaner: Cleaner) -> None:
        self._name, self._store, self._view, self._cleaner = name, store, view, cleaner
        self._files: list[tuple[str, str, str]] = view.rows(_SOME_FILES, [name, FOREVER])

    def move_to(self, place: Path) -> _Move | None:
        there = [key for key, source, _ in self._files if os.path.isfile(place / source)]
        if 2 * len(there) <= len(self._files):
            return None
        last = (self._view.last_versions(key, 1)[-1:] for key in there)
        same = [
            version
            for recorded_at, *_, version in written_here(chain(*last), self._store)
            if isinstance(version, FileVersion) and self._is_same(version, recorded_at, place)
        ]
        commits = set[str]()
        with suppress(InvalidInputError):
            commits = git.existing(place, [each.revision for each in same if each.revision])
        same = [each for each in same if not each.revision or each.revision in commits]
        # A pull may have changed most files, while the packages of a monorepo have many alike.
        share = 1 / 5 if commits and repository_of(place) == place else 1 / 2
        if len(same) <= share * len(self._files) or self._is_small_part_of(place):
            return None
        wing = Counter(wing for *_, wing in self._files).most_common(1)[0][0]
        *_, former = same[0].root, *arrivals(self._view, self._name)
        return _Move(Project(self._name, place), former, wing)

    def _is_same(self, version: FileVersion, recorded_at: int, place: Path) -> bool:
        """The very file, by its date too: two projects from one template share their text."""
        path = place / version.source
        with suppress(OSError, InvalidInputError, SkipError):
            if (modified := path.stat().st_mtime_ns // 1000) > recorded_at:
                return False
            text = text_of(FileRun(path), path.read_bytes(), is_code=holds_code(place))
            if FileSeen.of(version, text, self._cleaner).version.chunk_keys != version.chunk_keys:
                return False
            if version.revision or version.valid_from == modified:
                return True
            return version.valid_from == note_date(path, text, self._store.zone)
        return False

    def _is_small_part_of(self, place: Path) -> bool:
        """Then its files were moved into another folder, which nobody has asked to mine."""
        most = 2 * self._view.value("SELECT count(*) FROM files WHERE project = ?", [self._name])
        return any(islice(Walk(place, project=place, store=self._store.path), most, None))
