"""What is known about one path that was given to `mine`."""

from dataclasses import dataclass, field
from pathlib import Path

from eventlog.events import FileVersion
from ingest.mining.files import Project
from ingest.mining.git import CommitTimes
from ingest.mining.report import MineOptions, printable
from ingest.texts import Cleaner


@dataclass
class Scan:
    project: Project
    wing: str  # of the files that it adds
    commits: CommitTimes
    prose: bool  # whether text and Markdown may be transcripts
    named: bool  # whether the user named this very file
    kept: set[str] = field(default_factory=set)  # files that exist, or that could not be checked
    has_transcripts: bool = False
    # JSON in no known format, held back until the folder shows what it is. None once it has.
    undecided: list[Path] | None = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    def relative(self, path: Path) -> str:
        return printable(path.relative_to(self.project.root).as_posix())

    def prefix(self, folder: Path) -> str:
        return "" if folder == self.project.root else self.relative(folder) + "/"

    def version(self, path: Path, cleaner: Cleaner, options: MineOptions) -> FileVersion:
        """Still without its content and its start."""
        relative = self.relative(path)
        return FileVersion(
            key=self.project.file_key(relative),
            project=self.project.name,
            source=cleaner.field(relative),
            root=printable(self.project.root),
            wing=self.wing,
            room=options.room,
            valid_from=0,
        )
