"""Which project a file belongs to, and what its versions change in the log."""

import os
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, structs

from eventlog import times
from eventlog.errors import InvalidInputError
from eventlog.events import ChunkAdded, FileVersion
from eventlog.keys import derive_key
from ingest.batches import Effect, StoredState
from ingest.mining.job import FileRun, MineJob, MineOptions, printable
from ingest.mining.walker import repository_of
from ingest.text.chunker import CHUNKER_VERSION, Cleaned, Cleaner, split_text
from ingest.text.decoder import decode_text
from ingest.text.documents import is_document, read_document
from ingest.text.note_dates import note_date
from ingest.text.redaction import REDACTION_MARK

PROJECT_MARKERS = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "pom.xml", "Makefile")


class Project(NamedTuple):
    name: str  # unique among this machine's projects
    root: Path

    def relative(self, path: Path) -> str:
        return printable(path.relative_to(self.root).as_posix())

    def prefix(self, folder: Path) -> str:
        return "" if folder == self.root else self.relative(folder) + "/"

    def file_key(self, path: Path) -> str:
        return derive_key("file", self.name, self.relative(path))

    def version(self, path: Path, wing: str, job: MineJob) -> FileVersion:
        """Still without its content and its start."""
        return FileVersion(
            key=self.file_key(path),
            project=self.name,
            source=job.cleaner.field(self.relative(path)),
            root=printable(self.root),
            wing=wing,
            room=job.options.room,
            valid_from=0,
        )


class Reach(Struct, omit_defaults=True):
    """The `extra` of a version that the user mined: what a refresh may mine again. It holds only
    numbers, so that it names nothing that an erasure would have to find."""

    mined_depth: int  # how many parts of the file's path name the folder, or file, that was mined
    as_files: int = 0  # 1 for the mode projects

    @classmethod
    def of(cls, path: Path, project: Project, options: MineOptions) -> str | None:
        if options.is_refresh or options.limit:
            return None
        depth = len(path.relative_to(project.root).parts)
        return msgspec.json.encode(cls(depth, int(options.mode == "projects"))).decode()


def project_of(path: Path, known: Sequence[tuple[str, str]]) -> Project:
    """The project that a folder or a single file belongs to. `known` pairs roots with names."""
    folder = path if path.is_dir() else path.parent
    names = dict(known)
    for root in possible_roots(folder):
        if name := names.get(printable(root)):
            return Project(name, root)
    root = folder if path.is_dir() else repository_of(folder) or folder
    name = plain = printable(root.name) or "root"
    # A project that moved, or that another machine mined, keeps its name and so its history.
    # Two that are here side by side must not replace each other's files.
    mark = printable(root)
    while any(name == taken and has_files(other, apart_from=root) for other, taken in known):
        mark = derive_key(mark)
        name = f"{plain}~{mark[:6]}"
    return Project(name, root)


def has_files(folder: str, *, apart_from: Path) -> bool:
    """Not if it is only a link to that one, left where it used to be."""
    try:
        return bool(os.listdir(folder)) and Path(folder).resolve() != apart_from
    except OSError:
        return False


def possible_roots(folder: Path) -> Iterator[Path]:
    """The nearest first, and none above its repository."""
    repository = repository_of(folder)
    for root in (folder, *folder.parents):
        yield root
        if root == repository:
            break


def holds_code(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in (".git", *PROJECT_MARKERS))


def stated_date(path: Path, text: str, job: MineJob) -> int | None:
    try:
        return note_date(path, text, job.store.zone)
    except InvalidInputError as error:
        job.report.complain(path, f"dated by the file, since {error}")
        return None


class SkipError(Exception):
    """The file holds nothing to store."""


def text_of(run: FileRun, content: bytes, *, is_code: bool) -> str:
    text = _document(run, content, is_code) if is_document(run.path) else decode_text(content)
    if text is None:
        raise SkipError("binary")
    if not text.strip():
        raise SkipError("empty")
    return text


def _document(run: FileRun, content: bytes, is_code: bool) -> str:
    """In a software project HTML is source code, and is kept as it is written."""
    markup = decode_text(content) if "htm" in run.path.suffix.lower() else None
    if is_code and markup is not None:
        return markup
    try:
        return read_document(run.path, content)
    except InvalidInputError as error:
        if not isinstance(error.__cause__, ImportError):
            raise
        run.fingerprint = None  # read it again once the extra is installed
        if markup is None:
            raise SkipError(str(error)) from error
        return markup


class FileSeen(NamedTuple):
    version: FileVersion  # its start is the one proposed: a commit or modification time
    texts: dict[str, str]  # by chunk key
    cleaned: Cleaned
    stays: bool = False  # in the wing and room of its last version
    stated: int | None = None  # a note's own date, which is that of its first version

    @classmethod
    def of(cls, version: FileVersion, content: str, cleaner: Cleaner) -> "FileSeen":
        cleaned = cleaner.clean(content, keep_lines=True)
        slices = split_text(cleaned.text)
        keys = tuple(derive_key(version.key, text) for text in slices)
        breaks = (text.count("\n") + text.count("\r") - text.count("\r\n") for text in slices[:-1])
        lines = tuple(accumulate(breaks, initial=1))
        version = structs.replace(version, chunk_keys=keys, lines=lines)
        return cls(version, dict(zip(keys, slices, strict=True)), cleaned)

    def effect(self, state: StoredState) -> Effect | None:
        version = self.version
        if state.view.is_erased(version.key):
            return None
        versions = state.last_versions(version.key)
        last = versions[-1].file if versions else None
        if last and last.chunk_keys == version.chunk_keys:
            first = versions[0].file  # an earlier release dated it by the file
            if self.stated is None or self.stated >= first.valid_from or len(versions) > 1:
                return None
            state.plan(earlier := structs.replace(first, valid_from=self.stated, revision=None))
            return Effect([earlier])
        if self.stated is not None and not last:
            version = structs.replace(version, valid_from=self.stated, revision=None)
        if last and self.stays:
            version = structs.replace(version, wing=last.wing, room=last.room)
        now = times.now()
        if version.valid_from > now or (last and version.valid_from <= last.valid_from):
            start = max(now, last.valid_from + 1) if last else now
            version = structs.replace(version, valid_from=start, revision=None)
        state.plan(version)
        before = set(last.chunk_keys if last else ())
        added = len(self.texts.keys() - before)
        retired = len(before - self.texts.keys())
        payloads: list[ChunkAdded | FileVersion] = [
            *self._replace(version=version).new_chunks(state),
            version,
        ]
        return Effect(payloads, added, retired, version.wing, self.cleaned)

    def new_chunks(self, state: StoredState) -> list[ChunkAdded]:
        return [
            ChunkAdded(
                key=key,
                target=self.version.key,
                revision=key,
                text=text,
                kind="file",
                verb="mine",
                wing=self.version.wing,
                source=self.version.source,
                chunker=CHUNKER_VERSION,
                redactions=min(text.count(REDACTION_MARK), self.cleaned.redactions),
            )
            for key, text in self.texts.items()
            if not (state.view.chunk_rows(key) or state.view.is_erased(key))
        ]


class FileGone(NamedTuple):
    key: str

    def effect(self, state: StoredState) -> Effect | None:
        versions = state.last_versions(self.key)
        if not versions or versions[-1].file.deleted:
            return None
        last = versions[-1].file
        start = max(times.now(), last.valid_from + 1)
        ending = structs.replace(without_content(last), valid_from=start, revision=None)
        state.plan(ending)
        return Effect([ending], retired=len(set(last.chunk_keys)))


def without_content(version: FileVersion) -> FileVersion:
    return structs.replace(version, chunk_keys=(), lines=(), deleted=True, extra=None)
