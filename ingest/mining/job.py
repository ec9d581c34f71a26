"""One mine: what it was asked, the changes that it sends to the log, and its report of them."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec import Struct, field, structs

from eventlog import times
from eventlog.events import Moved
from eventlog.times import FOREVER
from ingest.batches import Batcher, Effect, Mutation
from ingest.erasure.late_text import ERASE_AGAIN, last_erasure
from ingest.mining.indexer import Indexer
from ingest.operation import Operation
from ingest.text.chunker import Cleaner
from projections.catalog.leap import SKEW

Mode = Literal["auto", "projects", "convos"]
UPDATED = "updated"
PAUSED = "said while capture was paused"
Pauses = Callable[[str], Sequence[tuple[int, int]]]
Progress = Callable[[str, int, int | None], None]


class MineOptions(Struct, frozen=True, kw_only=True):
    wing: str | None = None
    room: str | None = None
    mode: Mode = "auto"
    dry_run: bool = False
    git_history: bool = False
    limit: int | None = None  # of files with anything new
    leave_out: Sequence[tuple[int, int]] = ()  # messages said in these intervals
    message_pauses: Pauses | None = None  # more of them, by the folder where it was said
    session: str | None = None  # the only one to take from a database
    wing_keywords: Mapping[str, Sequence[str]] = {}
    max_file_bytes: int = 20_000_000
    # Given by a refresh, and by nothing else: when capture was off for each folder.
    pauses: Pauses | None = None

    @property
    def is_refresh(self) -> bool:
        return self.pauses is not None

    def is_paused(self, folder: Path, at: int | None = None) -> bool:
        """Now, or at that time."""
        pauses = self.pauses(str(folder)) if self.pauses else ()
        return any(end >= FOREVER or (at and start <= at < end) for start, end in pauses)


class FileCounts(Struct):
    """`seen` is the sum of the others."""

    seen: int = 0
    mined: int = 0
    unchanged: int = 0
    skipped: int = 0
    failed: int = 0


class FileProblem(Struct, frozen=True):
    path: str
    reason: str

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class MineReport(Struct, kw_only=True):
    added: int = 0  # chunks
    retired: int = 0  # chunks that a rewind, a new revision or a new file version ended
    updated: int = 0  # stored messages that got more details, or another speaker
    versions: int = 0  # of files, from git history; a deletion counts as one
    commits: int = 0
    facts: int = 0  # changes to those that a repository's files state
    embedded: int = 0
    files: FileCounts = field(default_factory=FileCounts)
    problems: list[FileProblem] = field(default_factory=list)
    wings: dict[str, int] = field(default_factory=dict)  # chunks added to each
    redactions: int = 0
    surrogates: int = 0
    truncated: int = 0  # tool outputs cut to the limit
    predating_erasure: int = 0  # added chunks that are older than an erasure, which missed them
    ignored: dict[str, int] = field(default_factory=dict)  # records that are not speech, by kind
    unread: dict[str, int] = field(default_factory=dict)  # those of unknown types that hold text
    operation: str | None = None  # None if nothing was written
    dry_run: bool = False
    notices: list[str] = field(default_factory=list)

    @property
    def failures(self) -> list[FileProblem]:
        """The problems that are more than a skipped file, if any file failed."""
        problems = self.problems if self.files.failed else ()
        return [problem for problem in problems if not problem.reason.startswith("skipped")]

    def complain(self, path: Path | str, reason: str) -> None:
        self.problems.append(FileProblem(printable(path), printable(reason)))

    def count(self, effect: Effect) -> None:
        self.added += effect.added
        self.retired += effect.retired
        self.updated += effect.counted_as == UPDATED
        self.versions += effect.versions
        self.commits += effect.commits
        self.facts += effect.facts
        if effect.wing and effect.added:
            self.wings[effect.wing] = self.wings.get(effect.wing, 0) + effect.added
        if cleaned := effect.cleaned:
            self.redactions += cleaned.redactions
            self.surrogates += cleaned.surrogates
            self.truncated += bool(cleaned.cut)


def printable(path: Path | str) -> str:
    """A path as valid text. Bytes that are not UTF-8 stay distinct, as `\\xff`."""
    try:
        return str(path).encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    except UnicodeEncodeError:
        return str(path).encode("utf-8", "backslashreplace").decode()


def reason_of(error: Exception) -> str:
    """Without the number and the path that an OSError adds."""
    return getattr(error, "strerror", None) or str(error)


PLACES_NAMED = 3
BESIDE_NAMED = 10  # an assistant's folder may hold thousands of logs and snapshots


@dataclass
class FileRun:
    """One file on its way through the batches."""

    path: Path
    fingerprint: str | None = None
    outcome: str = ""  # remembered with the fingerprint
    skipped: str | None = None
    is_beside_history: bool = False
    failed: bool = False
    changed: bool = False
    sessions: dict[Path, str] = dataclasses.field(default_factory=dict)  # their fingerprints
    may_bookmark: bool = False
    bookmarks: Sequence[Callable[[], tuple[str, int, bytes]]] = ()  # called once all is stored


class MineJob:
    def __init__(
        self,
        operation: Operation,
        cleaner: Cleaner,
        options: MineOptions,
        progress: Progress,
        report: MineReport | None = None,
    ) -> None:
        self.store = operation.store
        self.cleaner = cleaner
        self.options = options
        self.report = report or MineReport(dry_run=options.dry_run)
        self.batcher = Batcher(operation, self._count, dry_run=options.dry_run)
        self.indexer = Indexer(self.store)
        self._is_staged = False
        self._progress = progress
        self._owners: list[tuple[FileRun | None, str]] = []  # of each change that waits
        self._finished: list[FileRun] = []
        self._beside = 0
        self._ahead: list[tuple[int, str]] = []  # when each such message was said, and its source
        self._elsewhere: dict[str, str] = {}  # by key, where it is instead of the place asked for

    def add(
        self,
        change: Mutation,
        run: FileRun | None = None,
        characters: int = 0,
        key: str = "",
        *,
        about: str = "",
    ) -> None:
        """`key` names the message or file that it would put in the wing and room asked for.

        `about` names one that it would change in another way.
        """
        self._owners.append((run, key))
        self.batcher.add(change, characters, key or about)
        if not (self._owners or self.options.dry_run or self.options.is_refresh):  # a full batch
            self.indexer.note(self.report.added)

    def advance(self, stage: str, done: int, total: int) -> None:
        """For work whose size is known. Other work is told in chunks added."""
        self._is_staged = done < total
        self._progress(stage, done, total)

    def note_time(self, said: int, source: str, run: FileRun) -> None:
        if said > times.now() + SKEW:
            self._ahead.append((said, source))
            run.may_bookmark = False  # so that the next mine says it too

    def finish(self, run: FileRun) -> None:
        self._finished.append(run)

    def fail(self, path: Path, reason: str) -> None:
        self.report.complain(path, reason)
        self.finish(FileRun(path, failed=True))

    def close(self) -> MineReport:
        self.batcher.flush()
        if (more_files := self._beside - BESIDE_NAMED) > 0:
            self.report.notices.append(f"{more_files:,} more files beside a history were skipped")
        if self._ahead:
            said, source = max(self._ahead)
            self.report.notices.append(
                f"messages are dated in the future ({len(self._ahead):,}, up to "
                f"{times.iso(said)[:16]} UTC in {source}): they are stored, but show only from "
                "then on, or with --as-of"
            )
        if self.report.predating_erasure and not self.options.dry_run:
            self.report.notices.append(ERASE_AGAIN)
        if unread := self.report.unread:
            kinds = ", ".join(f"{label} ({count:,})" for label, count in sorted(unread.items()))
            self.report.notices.append(
                f"text was left out, in types that this version cannot read: {kinds}; "
                "keep those files, and mine them again after an upgrade"
            )
        if count := len(self._elsewhere):
            places = [repr(place) for place, _ in Counter(self._elsewhere.values()).most_common()]
            more = " and elsewhere" * (len(places) > PLACES_NAMED)
            self.report.notices.append(
                f"what was mined before stays where it is ({count:,} "
                f"{'message or file' if count == 1 else 'messages or files'} in "
                f"{', '.join(places[:PLACES_NAMED])}{more}): "
                "`mnemolog move` refiles it, and `mnemolog rename-wing` a whole wing"
            )
        return self.report

    def _count(self, effects: list[Effect | None]) -> None:
        self.report.operation = self.batcher.written or self.report.operation
        known: list[tuple[str, FileRun]] = []
        moved = self._moved_wings(effects)
        # For each batch, since an erasure may come in the middle of a mine.
        erased_at = last_erasure(self.store) if any(e and e.added for e in effects) else None
        for effect, (run, key) in zip(effects, self._owners, strict=True):
            if effect:
                wing = moved.get(effect.payloads[-1].key) if moved and effect.added else None
                self.report.count(structs.replace(effect, wing=wing) if wing else effect)
                if effect.added and erased_at is not None and _predates(effect, erased_at):
                    self.report.predating_erasure += effect.added
                if run and wing:
                    known.append((effect.payloads[-1].key, run))
            if run and effect:
                run.changed = True
            elif run and key:
                known.append((key, run))
        if known and (self.options.wing or self.options.room):
            self._note_elsewhere(known)
        self._close_finished()
        self.store.catalog.foreseen.clear()
        self._owners, self._finished = [], []
        if not self._is_staged:
            self._progress("mining", self.report.added, None)

    def _moved_wings(self, effects: list[Effect | None]) -> dict[str, str]:
        """A move holds for a new revision too, and outlasts an undo of the first mine."""
        keys = [effect.payloads[-1].key for effect in effects if effect and effect.added]
        with self.store.catalog.reading(may_lag=True) as view:
            entries = view.standing(view.entries_about(keys, Moved), FOREVER)
        moves = (entry.payload for entry in entries)
        return {move.key: move.wing for move in moves if isinstance(move, Moved) and move.wing}

    def _note_elsewhere(self, known: list[tuple[str, FileRun]]) -> None:
        asked = self.options
        sql = "SELECT wing, room FROM spans WHERE key = ? AND recorded_to = ? AND valid_to = ?"
        with self.store.reading() as view:
            for key, run in known:
                for wing, room in view.rows(f"{sql} LIMIT 1", (key, FOREVER, FOREVER)):
                    if asked.wing not in (None, wing) or asked.room not in (None, room):
                        self._elsewhere[key] = f"{wing}/{room}" if asked.room else wing
                        run.fingerprint, run.sessions = None, {}  # so the next mine says it too
                        run.may_bookmark = False

    def _close_finished(self) -> None:
        """Only now is each finished file durable, so only now may a later mine skip it."""
        counts = self.report.files
        for run in self._finished:
            counts.seen += 1
            if run.failed:
                counts.failed += 1
            elif run.skipped:
                counts.skipped += 1
                self._beside += run.is_beside_history
                if not run.is_beside_history or self._beside <= BESIDE_NAMED:
                    self.report.complain(run.path, f"skipped: {run.skipped}")
            elif run.changed:
                counts.mined += 1
            else:
                counts.unchanged += 1
        if not self.options.dry_run:
            self.store.catalog.remember_files(
                (path, fingerprint, run.outcome)
                for run in self._finished
                for path, fingerprint in ((run.path, run.fingerprint), *run.sessions.items())
                if fingerprint and not run.failed
            )
            self.store.catalog.remember_bookmarks(
                bookmark()
                for run in self._finished
                if run.may_bookmark and not run.failed
                for bookmark in run.bookmarks
            )


def _predates(effect: Effect, time: int) -> bool:
    dates = (getattr(payload, "valid_from", None) for payload in effect.payloads)
    return any(at is not None and at <= time for at in dates)
