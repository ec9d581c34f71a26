"""Reads a repository's history, and slips past versions in underneath the files that are known."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from msgspec import structs

from eventlog import times
from eventlog.errors import InvalidInputError
from eventlog.events import FileVersion
from eventlog.keys import KEY_LENGTH, derive_key
from ingest.batches import Effect, StoredState, is_full
from ingest.mining import git
from ingest.mining.commits import CommitMiner
from ingest.mining.git_facts import FactMiner
from ingest.mining.job import FileRun, MineJob, printable
from ingest.mining.project_files import (
    FileSeen,
    Project,
    SkipError,
    stated_date,
    text_of,
    without_content,
)
from ingest.mining.relocation import last_commit_elsewhere
from ingest.mining.side_branch import SideBranch
from ingest.mining.walker import Walk
from ingest.sources.registry import detect, is_companion
from ingest.sources.source import SourceFile
from ingest.text.chunker import Cleaned
from projections.catalog.items import versions_of

READER_VERSION = 1  # raise it to have every history read again
# What a refresh left out, and `mine` would store.
_PAUSES, _A_BRANCH = " but for pauses", " but for a branch's past"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


@dataclass
class _PastVersions:
    """Some versions of one file. Storing them leaves the file's present as it is."""

    versions: list[FileVersion] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    redactions: int = 0
    characters: int = 0

    def add(self, seen: FileSeen) -> None:
        new = {key: text for key, text in seen.texts.items() if key not in self.texts}
        self.versions.append(seen.version)
        self.texts |= new
        self.redactions = max(self.redactions, seen.cleaned.redactions)
        self.characters += sum(map(len, new.values())) + KEY_LENGTH * (len(seen.texts) + 20)

    def effect(self, state: StoredState) -> Effect | None:
        first = self.versions[0]
        known = [version.file for version in versions_of(state.entries(first.key))]
        have = {(version.valid_from, version.revision) for version in known}
        new = [v for v in self.versions if (v.valid_from, v.revision) not in have]
        if not new or state.view.is_erased(first.key):
            return None
        from_history = len(new)
        present = known[-1] if known else without_content(first)
        # `new` is newest first. An uncommitted change may be dated before the last commit.
        covers = not known or new[0].valid_from >= present.valid_from
        if covers and new[0].chunk_keys != present.chunk_keys:
            start = max(times.now(), new[0].valid_from + 1)
            new.append(structs.replace(present, valid_from=start, revision=None))
        before = {key for version in known for key in version.chunk_keys}
        texts = {key: text for key, text in self.texts.items() if key not in before}
        chunks = FileSeen(first, texts, Cleaned("", self.redactions)).new_chunks(state)
        for version in new:
            state.plan(version)
        redactions = Cleaned("", sum(chunk.redactions for chunk in chunks))
        return Effect([*chunks, *new], len(texts), 0, first.wing, redactions, versions=from_history)


@dataclass
class HistoryMiner:
    job: MineJob
    project: Project
    wing: str
    prose: bool  # whether text and Markdown may be transcripts
    branch: SideBranch
    _left_out: Counter[str] = field(default_factory=Counter)
    _is_whole: bool = True  # nothing was left for a later mine
    _gaps: str = ""

    def mine(self, path: Path, walk: Walk) -> None:
        """Comes after `walk` has been through the present state of `path`."""
        self.job.batcher.flush()
        root, name, notices = self.project.root, printable(path), self.job.report.notices
        if not (head := git.commit_named(root, "HEAD")):
            notices.append(f"{name} has no commits yet, so it has no history")
            return
        cut_at = []
        if git.is_shallow(root):
            cut_at = git.git_words(root, "rev-list", "--max-parents=0", head.id)
            notices.append(
                f"{name} is a shallow clone: `git fetch --unshallow` gets its earlier history"
            )
        # Kept like a file's fingerprint: without it all is read again, and holds nothing new.
        place, recipe = path / ".git", self._recipe([*cut_at, *walk.rules_met()])
        with self.job.store.reading() as view:
            read_with, read_to = view.fingerprints(place).get(os.fsencode(place), ("", ""))
        self._gaps = self._lasting(read_with.removeprefix(recipe))
        is_same = read_with == recipe + self._gaps
        if is_same and read_to == head.id:
            return
        goes_on = is_same and git.continues(root, read_to, head.id)
        self._read(path, walk, head, read_to if goes_on else None, is_shallow=bool(cut_at))
        for reason, count in self._left_out.items():
            notices.append(f"past versions left out of {name}: {count:,} {reason}")
        if self._is_whole and not self.job.options.dry_run:
            self.job.store.catalog.remember_files([(place, recipe + self._gaps, head.id)])

    def _lasting(self, gaps: str) -> str:
        """A branch's past becomes the project's when the main line moves on to it."""
        lasts = gaps == _PAUSES or (gaps == _A_BRANCH and self.branch.is_checked_out)
        return gaps if lasts and self.job.options.is_refresh else ""

    def _recipe(self, rules: list[str]) -> str:
        options, has_documents = self.job.options, bool(find_spec("pypdf"))
        asked = (options.mode, options.max_file_bytes, self.prose, has_documents)
        return derive_key(str(READER_VERSION), self.project.name, self.wing, str(asked), *rules)

    def _read(
        self, path: Path, walk: Walk, head: git.Commit, since: str | None, *, is_shallow: bool
    ) -> None:
        job, root = self.job, self.project.root
        inside = path.relative_to(root).as_posix()
        named = Walk(root, project=root, store=job.store.path, own_rules=True)
        commits = CommitMiner(job, self.project, self.wing, cache(named.admits))
        arrival = last_commit_elsewhere(job, self.project, head.id)
        revisions = f"{arrival}..{head.id}" if arrival else head.id
        foreign = commits.mine(revisions, None if (path / ".git").exists() else inside)
        self._gaps = self._gaps or _PAUSES * commits.has_gaps
        unread = f"{since}..{head.id}" if since else revisions
        changes = list(git.file_changes(root, inside, unread))

        def admits(file: Path) -> bool:
            return file == path or walk.admits(file)

        with git.git_pipes(root, "cat-file", "--batch") as pipes:
            blobs = partial(git.read_blob, *pipes, limit=job.options.max_file_bytes)
            timelines = self._timelines(changes)
            done, total = 0, sum(map(len, timelines.values()))
            for relative, own in sorted(timelines.items()):
                if admits(file := root / os.fsdecode(relative)):
                    self._add(self._unknown_versions(file, own, blobs))
                job.advance("past versions", done := done + len(own), total)
            job.batcher.flush()
            # What another clone knows of earlier or later times is not this one's to take back.
            first = min((change.commit.at for change in changes), default=head.at)
            lacks_start = is_shallow or any(at < first for at in foreign)
            blank = (
                None
                if since or arrival
                else head._replace(at=first if lacks_start else times.BEGINNING)
            )
            end = min((at for at in foreign if at > head.at), default=times.FOREVER)
            facts = FactMiner(job, self.project, self.wing, blobs, admits)
            facts.mine(path, changes, blank, end)
            self._is_whole &= facts.is_whole

    def _timelines(
        self, changes: Sequence[git.CommittedFile]
    ) -> dict[bytes, list[git.CommittedFile]]:
        """Each file's changes, newest first, without those that were never current.

        At any time the current version is the last one committed with a date up to that time.
        """
        now = times.now()
        timelines: dict[bytes, list[git.CommittedFile]] = {}
        for change in changes:
            later = timelines.setdefault(change.path, [])
            if change.commit.at > now:
                self._left_out["dated in the future"] += 1
                self._is_whole = False
            elif later and change.commit.at >= later[-1].commit.at:
                self._left_out["replaced by a commit with the same or an earlier date"] += 1
            elif self.job.options.is_refresh and self.branch.brought(change.commit):
                self._gaps = _A_BRANCH
            elif self._is_paused(change):
                self._gaps = self._gaps or _PAUSES
            else:
                later.append(change)
        return timelines

    def _is_paused(self, change: git.CommittedFile) -> bool:
        options, root = self.job.options, self.project.root
        return options.is_refresh and options.is_paused(
            (root / os.fsdecode(change.path)).parent, change.commit.at
        )

    def _add(self, versions: Iterator[FileSeen]) -> None:
        group = _PastVersions()
        for seen in versions:
            group.add(seen)
            if is_full(1, group.characters):
                self.job.add(group, None, group.characters)
                group = _PastVersions()
        if group.versions:
            self.job.add(group, None, group.characters)

    def _unknown_versions(
        self, file: Path, changes: Sequence[git.CommittedFile], blobs: git.Blobs
    ) -> Iterator[FileSeen]:
        template = self.project.version(file, self.wing, self.job)
        with self.job.store.reading() as view:
            known = [version.file for version in versions_of(view.entries(template.key))]
        if known:  # a file's past lies where its present does
            template = structs.replace(template, wing=known[-1].wing, room=known[-1].room)
        have = {(version.valid_from, version.revision): version for version in known}
        ending: FileVersion | None = None  # stored only if something came before it
        for _, commit, blob in changes:
            version = structs.replace(template, valid_from=commit.at, revision=commit.id)
            stored = have.get((commit.at, commit.id))
            text = self._text(file, commit, blob, blobs) if blob and not stored else None
            if stored and stored.deleted:
                ending = None
            elif stored or text:
                if ending:
                    yield FileSeen(ending, {}, Cleaned(""))
                if text:
                    yield FileSeen.of(version, text, self.job.cleaner)
                ending = None
            else:
                ending = without_content(version)
            is_oldest = text and commit is changes[-1].commit
            stated = stated_date(file, text or "", self.job) if is_oldest else None
            if text and stated is not None and stated < commit.at:
                yield FileSeen.of(
                    structs.replace(version, valid_from=stated), text, self.job.cleaner
                )
        if ending:
            before = [version for version in known if version.valid_from < ending.valid_from]
            if before and not before[-1].deleted:
                yield FileSeen(ending, {}, Cleaned(""))

    def _text(self, file: Path, commit: git.Commit, blob: str, blobs: git.Blobs) -> str | None:
        try:
            if (content := blobs(blob)) is None:
                raise SkipError("larger than the setting max_file_bytes")
            if content.startswith(_LFS_POINTER):
                raise SkipError("kept in Git LFS")
            if self.job.options.mode != "projects" and (
                is_companion(file) or detect(SourceFile.alone(file, content), prose=self.prose)
            ):
                raise SkipError("of transcripts")
            return text_of(FileRun(file), content, is_code=not self.prose)
        except SkipError as skip:
            if str(skip) != "empty":
                self._left_out[str(skip)] += 1
        except InvalidInputError as error:
            self.job.report.complain(file, f"at commit {commit.id[:12]}: {error}")
            self._is_whole = False
        return None
