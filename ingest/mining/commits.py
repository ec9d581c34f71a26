"""A repository's commits as memories: message, author, time and paths."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import structs

from eventlog import times
from eventlog.details import CommitDetails, commit_in
from eventlog.events import ChunkAdded, ChunkRestored, ChunkRetired
from eventlog.keys import derive_key
from ingest.batches import Effect, StoredState
from ingest.mining import git
from ingest.mining.job import MineJob, printable
from ingest.mining.project_files import Project
from ingest.text.chunker import MAX_NAME_LENGTH, Cleaned, chunks_of, revision_of
from ingest.text.decoder import STRAY_BYTES
from projections.catalog.items import fate_of, revisions_of
from projections.catalog.records import COMMIT
from projections.catalog.view import IN_LIST, CatalogView, listed

_OF_PROJECT = "key IN (SELECT key FROM aliases) AND instr(payload, ?1)"


class _StoredCommit(NamedTuple):
    key: str
    at: int
    hidden: str | None
    deed: tuple[str | None, int | None, str]  # author, time of writing, message: a rebase keeps it


def _stored_commits(view: CatalogView, project: str) -> dict[str, _StoredCommit]:
    """By their ids in git, hidden ones too."""
    headers = list(_headers(view, project, _OF_PROJECT))
    retired = f"SELECT key FROM entries WHERE key {IN_LIST} AND +type = 'chunk_retired'"
    hidden = {key for (key,) in view.rows(retired, [listed(each.key for each, _ in headers)])}
    return {
        details.commit: _StoredCommit(
            header.key,
            header.valid_from or 0,
            fate_of(view.entries(header.key)).hidden if header.key in hidden else None,
            (header.speaker, header.position, header.revision),
        )
        for header, details in headers
    }


def mined_histories(view: CatalogView, project: str) -> set[str]:
    """The paths in the project whose history the user has asked for."""
    # One commit for each mine and path. `within` ends `extra`.
    start = """instr(payload, CAST('"within":' AS BLOB))"""
    within = f"""substr(payload, {start}, instr(substr(payload, {start}), CAST('"}}' AS BLOB)))"""
    asked = (
        f"rowid IN (SELECT min(rowid) FROM entries WHERE {_OF_PROJECT} AND {start} "
        f"GROUP BY operation, {within})"
    )
    return {details.within or "." for _, details in _headers(view, project, asked)}


def _headers(
    view: CatalogView, project: str, condition: str
) -> Iterator[tuple[ChunkAdded, CommitDetails]]:
    mark = b'"project":%b,"paths":' % msgspec.json.encode(project)
    for entry in view.standing(view.entries_where(condition, mark), times.FOREVER):
        match entry.payload:
            case ChunkAdded(kind="commit", verb="mine") as header:
                if made := commit_in(header.extra):
                    yield header, made


class _CommitSeen(NamedTuple):
    """Its key comes from what a rebase keeps, not from its id, so that an erased or forgotten
    commit does not return under a new id. Commits that share all of that are numbered."""

    whole: ChunkAdded  # with the key that the numbered ones are derived from
    cleaned: Cleaned
    first_number: int

    def effect(self, state: StoredState) -> Effect | None:
        for number in count(self.first_number):
            key = derive_key(self.whole.key, str(number))
            entries = state.entries(key)
            if state.view.is_erased(key) or fate_of(entries).hidden == "forgotten":
                return None
            if not (revisions := revisions_of(entries)):
                break
            if any(revision.header.aliases == self.whole.aliases for revision in revisions):
                return None
        chunks = chunks_of(structs.replace(self.whole, key=key))
        state.plan(chunks[0])
        return Effect(chunks, len(chunks), 0, self.whole.wing, self.cleaned, commits=1)


class _Reachability(NamedTuple):
    """A commit that no branch leads to any more is retired, like a rewound turn."""

    key: str
    reachable: bool

    def effect(self, state: StoredState) -> Effect | None:
        entries = state.entries(self.key)
        fate, revisions = fate_of(entries), revisions_of(entries)
        if not revisions or fate.hidden != ("abandoned" if self.reachable else None):
            return None
        seen = max(times.now(), fate.hidden_at + 1)
        if self.reachable:
            return Effect([ChunkRestored(key=self.key, valid_from=seen)])
        retirement = ChunkRetired(key=self.key, reason="abandoned", valid_from=seen)
        return Effect([retirement], retired=revisions[-1].header.parts)


@dataclass
class CommitMiner:
    job: MineJob
    project: Project
    wing: str
    admits: Callable[[Path], bool]  # whether a file may be named
    has_gaps: bool = False  # something was left out because capture was off

    def mine(self, revisions: str, inside: str | None) -> list[int]:
        """Stores those among `revisions`. Gives the times of the stored commits that this clone
        does not have: they may be another clone's, which is further ahead."""
        root = self.project.root
        with self.job.store.reading() as view:
            stored = _stored_commits(view, self.project.name)
        new = [id for id in reversed(git.commit_ids(root, revisions, inside)) if id not in stored]
        deeds: Counter[object] = Counter()
        within = (
            None
            if self.job.options.is_refresh
            else self.job.cleaner.field(printable(inside or "."))
        )
        is_shallow, renames = git.is_shallow(root), git.renames(root, new)
        for done, logged in enumerate(git.logged_commits(root, new), 1):
            if is_shallow and logged.is_first:  # git takes it to have added every file
                logged = logged._replace(paths=[])
            self.job.advance("commits", done, len(new))
            if seen := self._seen(logged, renames.get(logged.commit.id, ()), within):
                deed = seen.whole.speaker, seen.whole.position, seen.whole.revision
                size = len(seen.whole.text) + len(seen.whole.extra or "")
                self.job.add(seen._replace(first_number=deeds[deed]), None, size)
                deeds[deed] += 1
        foreign = self._follow_rewrites(stored, deeds) if stored else []
        self.job.batcher.flush()
        return foreign

    def _follow_rewrites(
        self, stored: dict[str, _StoredCommit], new_deeds: Counter[object]
    ) -> list[int]:
        root, foreign = self.project.root, []
        reachable = set(git.commit_ids(root, "--all"))
        lost = [id for id, commit in stored.items() if id not in reachable and not commit.hidden]
        dangling = git.existing(root, lost)
        for id in lost:
            if id in dangling or stored[id].deed in new_deeds:
                self.job.add(_Reachability(stored[id].key, reachable=False))
            else:
                foreign.append(stored[id].at)
        for id, commit in stored.items():
            if commit.hidden == "abandoned" and id in reachable:
                self.job.add(_Reachability(commit.key, reachable=True))
        return foreign

    def _seen(
        self, logged: git.LoggedCommit, renames: Iterable[tuple[bytes, bytes]], within: str | None
    ) -> _CommitSeen | None:
        job, project, (id, at) = self.job, self.project, logged.commit
        files = {path: project.root / os.fsdecode(path) for path in logged.paths}
        captured = {p: f for p, f in files.items() if not job.options.is_paused(f.parent, at)}
        is_paused = job.options.is_paused(project.root, at)
        self.has_gaps |= is_paused or len(captured) < len(files)
        admitted = (pair for pair in captured.items() if self.admits(pair[1]))
        paths = {path: job.cleaner.field(project.relative(file)) for path, file in admitted}
        if is_paused or (files and not paths):
            return None
        named = tuple(
            (paths[old], paths[new]) for old, new in renames if {old, new} <= paths.keys()
        )
        details = CommitDetails(id, project.name, list(paths.values()), named, within)
        # A memory has at least one character, and git allows an empty message.
        cleaned = job.cleaner.clean(logged.message.decode(errors=STRAY_BYTES).rstrip("\n") or "\n")
        author = job.cleaner.field(logged.author.decode(errors=STRAY_BYTES))[:MAX_NAME_LENGTH]
        whole = ChunkAdded(
            key=derive_key(COMMIT, project.name, author, str(logged.written), cleaned.text),
            revision=revision_of(COMMIT, None, cleaned.text),
            text=cleaned.text,
            kind=COMMIT,
            verb="mine",
            speaker=author or None,
            wing=self.wing,
            room=job.options.room,
            source=f"{job.cleaner.field(printable(project.root))}!{id}",
            source_format="git",
            position=logged.written,
            valid_from=at,
            redactions=cleaned.redactions,
            aliases=(id,),
            extra=msgspec.json.encode(details).decode(),
        )
        return _CommitSeen(whole, cleaned, 0)
