"""Decides what each path is, and sees every file through to a counted outcome."""

import os
import stat
from collections.abc import Container, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import get_args

from msgspec import structs

from eventlog import times
from eventlog.errors import InvalidInputError
from eventlog.keys import derive_key
from ingest.imports.excerpts import retire_covered
from ingest.mining.bookmarks import may_grow, name_of
from ingest.mining.former_files import STAYS, FormerFiles
from ingest.mining.git import CommitTimes, require_repository
from ingest.mining.job import (
    PAUSED,
    FileRun,
    MineJob,
    MineOptions,
    MineReport,
    Mode,
    Progress,
    printable,
    reason_of,
)
from ingest.mining.preparer import marks_of
from ingest.mining.project_files import (
    FileGone,
    FileSeen,
    Project,
    Reach,
    SkipError,
    holds_code,
    project_of,
    stated_date,
    text_of,
)
from ingest.mining.read_ahead import ReadAhead
from ingest.mining.relocation import follow_moves, remember_folder
from ingest.mining.router import Router
from ingest.mining.side_branch import SideBranch
from ingest.mining.transcripts import TranscriptMiner
from ingest.mining.walker import Unreadable, Walk, is_part_of_store
from ingest.operation import Operation
from ingest.sources import layouts
from ingest.sources.claude_code import folder_of_memory
from ingest.sources.locations import PROJECT_HISTORIES
from ingest.sources.registry import Transcript, is_companion, open_transcripts, parsers_version
from ingest.sources.saved_outputs import is_saved_output
from ingest.text.chunker import Cleaner
from projections.catalog.database import checked
from projections.catalog.roots import project_roots

# File systems stamp coarsely, so a file this fresh could change again without its times changing.
SETTLING_NANOSECONDS = 20_000_000
FILE_READERS = "3"  # raise it when files are read differently, so that all are read again
PROJECT_FILE, TRANSCRIPT = "file", "transcript"
UNKNOWN_JSON = "not a transcript in a known format; --mode projects stores it as a file"
# A hidden file has no spans, and may not have ended.
_ITS_SPANS = "SELECT 1 FROM spans WHERE key = files.key AND kind = 'file' AND recorded_to = ?2"
_UNENDED_FILES = f"""SELECT * FROM files WHERE project = ?1 AND (
    EXISTS ({_ITS_SPANS} AND valid_to = ?2) OR NOT EXISTS ({_ITS_SPANS})
    OR EXISTS ({_ITS_SPANS} AND replaced_by IS NOT NULL))"""


class _UndecidedError(Exception):
    """The rest of its folder must be seen first."""


class _LimitReachedError(Exception):
    pass


@dataclass
class _Scan:
    """What is known about one path that was given to `mine`."""

    path: Path
    project: Project
    wing: str  # of the files that it adds
    commits: CommitTimes
    branch: SideBranch
    prose: bool  # whether text and Markdown may be transcripts
    named: bool  # whether the user named this very file
    reach: str | None
    kept: set[str] = field(default_factory=set)  # files that exist, or that could not be checked
    has_transcripts: bool = False
    may_wait: bool = True  # JSON in no known format waits until the folder shows what it is


def mine(
    operation: Operation,
    cleaner: Cleaner,
    paths: Sequence[Path],
    options: MineOptions,
    progress: Progress,
) -> MineReport:
    """Leaves all that is new searchable by keyword."""
    if options.mode not in get_args(Mode):
        modes = ", ".join(get_args(Mode))
        raise InvalidInputError(f"the mode must be one of {modes}, not {options.mode!r}")
    if options.git_history and options.mode == "convos":
        raise InvalidInputError("git history is of project files, which the mode convos skips")
    report = Miner(MineJob(operation, cleaner, options, progress)).mine(paths)
    return report if options.dry_run else conclude(operation, report)


def conclude(operation: Operation, report: MineReport) -> MineReport:
    if covered := retire_covered(operation):
        report.retired += covered
        report.operation = operation.id
    operation.store.text.apply()
    return report


class Miner:
    def __init__(self, job: MineJob) -> None:
        options = self._options = job.options
        self._job, self._store, self._report = job, job.store, job.report
        self._files_read = 0
        self._with_files: set[Project] = set()
        self._remembered: dict[bytes, tuple[str, str]] = {}
        self._ahead = ReadAhead(job, SETTLING_NANOSECONDS)
        self._router = Router(self._store, options)
        asked = str((options.wing, options.room, *options.leave_out))
        asked += PAUSED * bool(options.message_pauses)
        self._recipe = derive_key(
            parsers_version(), FILE_READERS, options.mode, str(options.max_file_bytes), asked
        )
        self._transcripts = TranscriptMiner(self._job, self._router, self._recipe)
        with self._store.reading() as view:
            self._projects = project_roots(view)
            self._bookmarked = {name for (name,) in view.rows("SELECT file FROM bookmarks")}

    def mine(self, paths: Sequence[Path]) -> MineReport:
        paths = list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))
        if self._options.git_history:
            for path in filter(os.path.exists, paths):
                require_repository(path)
        with closing(self._job.indexer):
            if self._options.mode != "convos":
                self._follow_moves(paths)
            with closing(self._ahead):
                self._mine_paths(paths)
            self._transcripts.copies.retire()
            if self._with_files:
                self._job.batcher.flush()
            for project in self._with_files:
                remember_folder(self._job, project)
            return self._job.close()

    def _follow_moves(self, paths: Sequence[Path]) -> None:
        """First, or one that is now at a project's old path would be taken for it."""
        present = filter(os.path.exists, paths)
        for folder in dict.fromkeys(path if path.is_dir() else path.parent for path in present):
            for root, name in follow_moves(self._job, folder):
                others = (pair for pair in self._projects if pair[1] != name)
                self._projects = [*others, (root, name)]

    def _mine_paths(self, paths: Sequence[Path]) -> None:
        def is_new(path: Path) -> bool:
            with self._store.catalog.reading() as view:
                return self._is_new(path, view.fingerprints(path))

        try:
            for are_folders, some in groupby(paths, os.path.isdir):
                for path in some if are_folders else self._ahead.along(some, is_new, named=True):
                    self._mine_path(path)
        except _LimitReachedError:
            self._report.notices.append("stopped at the limit of files; mine again for the rest")

    def _is_new(self, path: Path, remembered: Container[bytes]) -> bool:
        """Whether it would be read whole, if it is a transcript."""
        if self._options.mode == "projects" or self._options.is_refresh or self._options.limit:
            return False
        return os.fsencode(path) not in remembered and name_of(path) not in self._bookmarked

    def _mine_path(self, path: Path) -> None:
        if is_part_of_store(path, self._store.path):
            self._job.finish(FileRun(path, skipped="part of the store itself"))
            return
        try:
            is_folder = stat.S_ISDIR(path.stat().st_mode)
        except OSError as error:
            self._job.fail(path, f"{error.strerror}; what was mined from it is kept")
            return
        with self._store.reading() as view:
            self._remembered = view.fingerprints(path)
        project = project_of(path, self._projects)
        prose = self._options.mode == "convos" or not (is_folder and holds_code(path))
        walk = Walk(path, project=project.root, store=self._store.path)
        with closing(CommitTimes(project.root)) as commits:
            scan = _Scan(
                path,
                project,
                self._router.wing_of(project),
                commits,
                SideBranch(project.root),
                prose,
                named=not is_folder,
                reach=Reach.of(path, project, self._options),
            )
            if is_folder:
                self._mine_folder(path, walk, scan)
            else:
                self._mine_file(path, scan)
        if scan.kept:
            self._with_files.add(project)
        if self._options.git_history:
            from ingest.mining.git_history import HistoryMiner

            try:
                HistoryMiner(self._job, project, scan.wing, prose, scan.branch).mine(path, walk)
            except (InvalidInputError, OSError) as error:
                self._job.fail(path, f"its history could not be read to the end: {error}")

    def _mine_folder(self, folder: Path, walk: Walk, scan: _Scan) -> None:
        unreadable, undecided = list[str](), list[Path]()

        def is_new(path: Path) -> bool:
            return scan.prose and self._is_new(path, self._remembered)

        for found in self._ahead.along(walk, is_new, named=False):
            if isinstance(found, Unreadable):
                unreadable.append(scan.project.prefix(found.path))
                self._job.fail(found.path, found.reason)
                continue
            try:
                self._mine_file(found, scan)
            except _UndecidedError:
                undecided.append(found)
        scan.may_wait = False
        if self._options.mode != "projects":
            self._name_ignored_histories(folder, walk)
        for path in undecided:
            self._mine_file(path, scan)
        if not walk.saw_anything and not unreadable:
            reason = "the folder has no files; what was mined from it is kept"
            self._job.finish(FileRun(folder, skipped=reason))
        elif self._options.mode != "convos":
            with self._store.reading() as view:
                known = view.rows(_UNENDED_FILES, [scan.project.name, times.FOREVER])
            inside, unsure = scan.project.prefix(folder), tuple(unreadable)
            for _, source, key in checked(known):
                if source.startswith(inside) and not (
                    source.startswith(unsure)
                    or key in scan.kept
                    or self._options.is_paused((scan.project.root / source).parent)
                ):
                    self._job.add(FileGone(key))

    def _name_ignored_histories(self, folder: Path, walk: Walk) -> None:
        for tool, name in PROJECT_HISTORIES.items():
            path = folder / name
            inside = path / "any.md" if os.path.isdir(path) else path
            if os.path.exists(path) and not walk.admits(inside):
                self._report.notices.append(
                    f"an ignore file hides {tool}'s history; to store it, mine {printable(path)}"
                )

    def _mine_file(self, path: Path, scan: _Scan) -> None:
        if self._options.is_paused(path.parent):
            return
        run = FileRun(path)
        try:
            status = self._inspect(path, scan, run)
            if not self._recall(run):
                self._check_limit()
                run.outcome = self._read(run, scan, status)
                self._files_read += 1
        except SkipError as skip:
            run.skipped = run.outcome = str(skip)
            run.is_beside_history = run.skipped == layouts.BESIDE
            if scan.named and run.skipped in ("empty", "binary") and self._options.mode != "convos":
                self._job.add(FileGone(scan.project.file_key(path)))  # as its folder's scan would
        except (InvalidInputError, OSError) as error:
            scan.kept.add(scan.project.file_key(path))
            self._job.fail(path, reason_of(error))
            return
        scan.has_transcripts |= run.outcome == TRANSCRIPT
        if run.outcome == PROJECT_FILE:
            scan.kept.add(scan.project.file_key(path))
        self._job.finish(run)

    def _check_limit(self) -> None:
        if self._files_read == self._options.limit:
            self._job.batcher.flush()  # shows which of them held anything new
            self._files_read = self._report.files.mined
            if self._files_read == self._options.limit:
                raise _LimitReachedError

    def _inspect(self, path: Path, scan: _Scan, run: FileRun) -> os.stat_result:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            raise SkipError("a symbolic link")
        if not stat.S_ISREG(status.st_mode):
            raise SkipError("not a regular file")
        watched, now = [status, *layouts.changing_with(path)], times.now() * 1000
        if all(abs(now - each.st_ctime_ns) > SETTLING_NANOSECONDS for each in watched):
            marks = list(map(marks_of, watched))
            context = (scan.project.name, str(scan.project.root), scan.prose, scan.named)
            run.fingerprint = derive_key(self._recipe, str(marks), str(context))
        return status

    def _recall(self, run: FileRun) -> bool:
        """Whether the file is as it was when it was last mined."""
        remembered = self._remembered.get(os.fsencode(run.path))
        if not remembered or remembered[0] != run.fingerprint:
            return False
        run.fingerprint, run.outcome = None, remembered[1]
        if run.outcome not in (PROJECT_FILE, TRANSCRIPT):
            raise SkipError(run.outcome)
        return True

    def _read(self, run: FileRun, scan: _Scan, status: os.stat_result) -> str:
        modified, mode = status.st_mtime_ns // 1000, self._options.mode
        if mode != "projects" and scan.prose and (owner := layouts.read_with(run.path)):
            run.fingerprint = None  # the verdict depends on the folder that was named
            if owner.is_relative_to(scan.path):
                return TRANSCRIPT
            raise SkipError(f"it is read with {owner}; mine that")
        if status.st_size == 0:
            raise SkipError("empty")
        if mode != "projects":
            if is_saved_output(run.path):
                raise SkipError("a tool's output, which is read with the transcript that names it")
            if is_companion(run.path):
                raise SkipError("part of an export, but not a conversation")
            run.may_bookmark = may_grow(status, named=scan.named)
            if self._read_transcripts(run, scan, status):
                return TRANSCRIPT
        if mode == "convos":
            problem = "not a transcript in a known format"
            if folder_of_memory(run.path):
                problem = "a note of Claude Code's; a plain `mine` of its projects folder stores it"
            raise InvalidInputError(problem) if scan.named else SkipError(problem)
        is_stray = mode == "auto" and scan.prose
        if is_stray and (reason := layouts.why_unread(run.path, scan.path)):
            with self._store.reading() as view:
                if not view.entries(scan.project.file_key(run.path)):
                    raise SkipError(reason)
        if mode == "auto" and scan.prose and run.path.suffix.lower() in (".json", ".jsonl"):
            self._refuse_stray_json(run, scan)
        if status.st_size > (most := self._options.max_file_bytes):
            raise SkipError(f"larger than the setting max_file_bytes ({most})")
        self._read_project_file(run, scan, modified)
        return PROJECT_FILE

    def _refuse_stray_json(self, run: FileRun, scan: _Scan) -> None:
        """Outside a project it is likely a transcript that a later version will understand."""
        if scan.named:
            is_known = any(name == scan.project.name for _, name in self._projects)
            if not (is_known or any(map(holds_code, run.path.parents))):
                raise InvalidInputError(UNKNOWN_JSON)
            return
        with self._store.reading() as view:
            if view.entries(scan.project.file_key(run.path)):
                return  # it was taken as a project file before
        if scan.has_transcripts:
            run.fingerprint = None  # the verdict depends on other files
            raise SkipError(UNKNOWN_JSON)
        if scan.may_wait:
            raise _UndecidedError

    def _read_transcripts(self, run: FileRun, scan: _Scan, status: os.stat_result) -> bool:
        modified = min(status.st_mtime_ns // 1000, times.now())
        found = messages = problems = 0
        ready = self._ahead.transcripts(run.path, status)
        for transcript in ready or open_transcripts(run.path, prose=scan.prose):
            if not found and transcript.misread and self._stays_a_file(run, scan, transcript):
                return False
            if self._options.is_refresh:  # the hooks save these, each under its own settings
                run.fingerprint = None
                return True
            found += 1
            if transcript.session and self._recall_session(run, transcript):
                messages += 1
                continue
            try:
                read, unread = self._transcripts.mine(transcript, run, modified)
            except InvalidInputError as error:
                run.failed = True
                self._report.complain(transcript.source, str(error))
            else:
                messages, problems = messages + read, problems + unread
        if found and not messages:
            run.failed = run.failed or problems > 0
            if not run.failed:
                raise SkipError("a transcript without messages")
        return found > 0

    def _stays_a_file(self, run: FileRun, scan: _Scan, transcript: Transcript) -> bool:
        """For a format that the first release did not know."""
        former = FormerFiles(self._job, scan.project, scan.wing, is_code=not scan.prose)
        if not former.has(run.path):
            return False
        source = printable(transcript.source)
        reason, kept = former.obstacle(run.path, source)
        if kept:
            scan.kept.update(kept)
            run.fingerprint = None  # or the next scan would end them
        if reason and (reason != STAYS or self._options.mode == "convos"):
            raise SkipError(reason)
        if reason:
            self._report.notices.append(f"{source} {reason}")
        elif scan.named and self._options.mode == "auto":
            self._job.add(FileGone(scan.project.file_key(run.path)))  # as its folder's scan would
        return bool(reason)

    def _recall_session(self, run: FileRun, transcript: Transcript) -> bool:
        """Whether this conversation of a database is unwanted, or as it was when last mined."""
        name, stamp = transcript.session or ("", "")
        if self._options.session not in (None, name):
            run.fingerprint = None  # the file is not read whole
            return True
        path = run.path / derive_key(transcript.source, name)
        fingerprint = derive_key(self._recipe, stamp)
        if self._remembered.get(os.fsencode(path)) == (fingerprint, TRANSCRIPT):
            return True
        run.sessions[path] = fingerprint
        return False

    def _read_project_file(self, run: FileRun, scan: _Scan, modified: int) -> None:
        content = run.path.read_bytes()
        text = text_of(run, content, is_code=not scan.prose)
        commit = scan.commits.of(run.path.relative_to(scan.project.root).as_posix(), content)
        is_visited = commit and self._options.is_refresh and scan.branch.began_before(commit)
        commit = None if is_visited else commit
        folder = folder_of_memory(run.path) if scan.prose else None
        wing = self._router.wing_at(folder) if folder else scan.wing
        version = structs.replace(
            scan.project.version(run.path, wing, self._job),
            valid_from=commit.at if commit else modified,
            revision=commit.id if commit else None,
            extra=scan.reach,
        )
        if (version.root, version.project) not in self._projects:
            self._projects.append((version.root, version.project))
        seen = FileSeen.of(version, text, self._job.cleaner)
        is_in_history = commit and self._options.git_history  # which dates a note's oldest version
        if not (is_in_history or is_visited):
            seen = seen._replace(stated=stated_date(run.path, text, self._job))
        self._job.add(seen._replace(stays=self._options.is_refresh), run, len(text), version.key)
