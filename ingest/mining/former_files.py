"""A transcript that was stored as a project file, before its format had a reader.

Its messages would have other ids than its chunks, so nothing that was removed could be kept out.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from eventlog.keys import text_hash
from ingest.mining.job import FileRun, MineJob
from ingest.mining.project_files import FileSeen, Project, text_of
from ingest.sources.opencode_folders import files_of_session
from projections.catalog.view import CatalogView

ERASED = "it was erased, as a project file"
IN_A_PART = (
    "its turns stay project files, since you erased or forgot some of them as such; "
    "a copy of its folders elsewhere is read as a conversation, with that text"
)
STAYS = (
    "stays a project file, since you erased or forgot some of it as one; "
    "a copy under another name is read as a conversation, with that text"
)


class Obstacle(NamedTuple):
    reason: str | None = None  # why the file may not become a transcript
    kept: tuple[str, ...] = ()  # the keys of the files that hold its turns, which must not end


@dataclass
class FormerFiles:
    job: MineJob
    project: Project
    wing: str
    is_code: bool

    def has(self, path: Path) -> bool:
        with self.job.store.catalog.reading() as view:
            return not view.unheard_of({self.project.file_key(path)})

    def obstacle(self, path: Path, source: str) -> Obstacle:
        with self.job.store.catalog.reading() as view:
            name = text_hash(self.job.cleaner.field(source))
            if view.value("SELECT 1 FROM sources WHERE source_hash = ?", [name]):
                return Obstacle()  # its messages are stored already, so any removal was theirs too
            reason = self._removal_from(view, path)
            parts = [p for p in files_of_session(path) if p.is_relative_to(self.project.root)]
            if parts and (reason or any(self._removal_from(view, part) for part in parts)):
                return Obstacle(IN_A_PART, tuple(map(self.project.file_key, [path, *parts])))
        return Obstacle(reason)

    def _removal_from(self, view: CatalogView, path: Path) -> str | None:
        if view.is_erased(key := self.project.file_key(path)):
            return ERASED
        item = view.item(key)
        is_removed = item and (item.fate.hidden or any(map(view.is_erased, self._chunk_keys(path))))
        return STAYS if is_removed else None

    def _chunk_keys(self, path: Path) -> Iterable[str]:
        """Of its content now."""
        version = self.project.version(path, self.wing, self.job)
        text = text_of(FileRun(path), path.read_bytes(), is_code=self.is_code)
        return FileSeen.of(version, text, self.job.cleaner).texts
