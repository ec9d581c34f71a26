"""`Memory`'s methods that look after the store: indexes, erasure and copies."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field, structs

from eventlog.errors import InvalidInputError, MnemologError, ModelUnavailableError, NotFoundError
from eventlog.log import EventLog
from eventlog.whereabouts import Copy, Whereabouts
from mnemolog.core import MemoryCore, Progress, folder_named, public
from mnemolog.location import CONFIG_NAME
from mnemolog.settings import NO_MODEL, update_settings
from projections.store import Store

if TYPE_CHECKING:
    from eventlog.compaction import Compaction
    from eventlog.integrity.verification import Verification
    from ingest.erasure.eraser import Erasure
    from ingest.maintenance.backup import Backup
    from ingest.maintenance.indexes import Embedding, Estimate, Rebuilt
    from ingest.maintenance.sync.outgoing import Outgoing
    from projections.vectors.index import Retry
    from query.facts.lookup import Conflict


class Synced(Struct, frozen=True, kw_only=True):
    remote: str
    added: int  # events new to this store
    sent: int  # events new to the remote
    vectors_added: int
    vectors_sent: int
    conflicts: list[Conflict]
    held_back: list[str]  # origins; `problems` says why
    problems: list[str]
    notices: list[str] = field(default_factory=list)


class UpkeepApi(MemoryCore):
    def embed(self, *, download: bool = True, progress: Progress | None = None) -> Embedding:
        """Computes the vectors that are still missing. Safe to interrupt."""
        # Hooks and servers, which download nothing, also do not wait for a refused text each time.
        return self._embed(progress, download=download, retry="now" if download else "when due")

    @public
    def _embed(self, progress: Progress | None, *, download: bool, retry: Retry) -> Embedding:
        from ingest.maintenance.indexes import embed_missing

        if self._store.log.origins():
            self._shared.require_writable()
        vectors = self._vectors(download=download)
        return embed_missing(self._store, vectors, progress, retry=retry)

    @public
    def rebuild(
        self,
        *,
        model: str | None = None,
        endpoint: str | None = None,
        embed: bool = True,
        ray: str | None = None,
        progress: Progress | None = None,
        announce: Callable[[Estimate], None] | None = None,
    ) -> Rebuilt:
        """Builds every projection again from the log alone, aside, then swaps it in.

        With `model`, the old model serves until the new one has embedded everything. `ray` is the
        address of a cluster that does the embedding. `announce` is told how long it will take.
        """
        from ingest.maintenance.indexes import rebuild

        self._require_upkeep("rebuilding")
        if endpoint and not model:
            raise InvalidInputError("an endpoint needs the name of a model")
        if model and not embed:
            raise InvalidInputError("a new model cannot be taken up without embedding")
        if ray is not None and not embed:
            raise InvalidInputError("Ray is only used for embedding, which is turned off")
        if model and not endpoint and Path(model).expanduser().is_dir():
            model = str(Path(model).expanduser().resolve())
        chosen = (model, endpoint or "") if model else None
        vectors, notices = None, []
        try:
            vectors = self._vectors(download=True, model=chosen) if embed else None
        except ModelUnavailableError as error:
            if ray is not None or (model and model != NO_MODEL):
                raise
            notices.append(f"searchable by keyword only: {error}")
        rebuilt = rebuild(
            self._store, vectors, ray, progress, is_new_model=bool(model), announce=announce
        )
        if model:
            update_settings(self.path, {"model": model, "endpoint": endpoint})
            if self._model() != chosen:
                notices.append(
                    f"MNEMOLOG_MODEL is set, so {self._model()[0]} is still the one used"
                )
        return structs.replace(rebuilt, notices=notices)

    def verify(self) -> Verification:
        """Reads the whole log, and checks every page, digest and link of the chain.

        Then reads every projection and cache, and heals those that are damaged.
        """
        result = self._verify()
        # Its problems say more exactly what the warnings that lead here say.
        result.notices[:] = [each for each in result.notices if "mnemolog verify" not in each]
        return result

    @public
    def _verify(self) -> Verification:
        from ingest.maintenance.repair import verify_store

        self._access.require_whole_store("verifying")
        if not (self.path / "cache").is_dir():  # else it may be the whole log that is missing
            self._require_store()
        return verify_store(self._store)

    @public
    def compact(self) -> Compaction:
        """Merges small segments now. It also happens by itself."""
        from eventlog.compaction import compact

        self._require_upkeep("compacting")
        result = compact(self._store.log)
        self._store.catalog.apply()
        return result

    @public
    def erase(
        self,
        *ids: str,
        source: str | os.PathLike[str] | None = None,
        conversation: str | None = None,
        wing: str | None = None,
        fact: tuple[str, str, str] | None = None,
        text: str | None = None,
        dry_run: bool = False,
        previewed: Erasure | None = None,
    ) -> Erasure:
        """Removes memories from both time axes and from the disk. It cannot be undone.

        `wing` alone erases a wing, and otherwise narrows. `dry_run` gives a preview; pass that
        back as `previewed` to erase nothing that it did not show.
        """
        from ingest.erasure.eraser import erase
        from ingest.erasure.selection import Selection

        self._access.require_whole_store("erasing")
        if fact is not None and (isinstance(fact, str) or len(fact) != 3):
            raise InvalidInputError("a fact is a subject, a predicate and an object")
        selection = Selection(
            ids=ids,
            source=None if source is None else os.fspath(source),
            conversation=conversation,
            wing=wing and wing.strip(),
            fact=fact,
            text=text,
        )
        with self._suggesting(wing):
            return erase(self._operation(), selection, dry_run=dry_run, previewed=previewed)

    @public
    def backup(self, folder: str | os.PathLike[str]) -> Backup:
        """Brings a copy of the log and the settings up to date, while other processes write."""
        from ingest.maintenance.backup import back_up

        self._access.require_whole_store("a backup")
        log, settings = self._store.log, self.settings
        if not log.origins():
            raise NotFoundError(
                str(self._absence() or f"there is nothing to back up in {self.path}")
            )
        copy = Store(EventLog(folder_named(folder), disk=self._shared.disk), rooms=settings.rooms)
        with self._noting_outcome(Copy("backup", str(copy.path), [], "")) as problems:
            result = back_up(log, copy, self.path / CONFIG_NAME)
            problems += result.problems
        return result

    @public
    def sync(
        self,
        remote: str | os.PathLike[str],
        *,
        init: bool = False,
        endpoint: str | None = None,
        progress: Progress | None = None,
        confirm: Callable[[Outgoing], bool] | None = None,
    ) -> Synced:
        """Exchanges events and vectors with a folder or `s3://bucket/prefix`. Safe to interrupt.

        A new remote needs `init`. What cannot be taken is named in `problems`; the rest syncs.
        Before a first exchange with other memories, `confirm` is asked with what would be sent.
        """
        from ingest.maintenance.sync.remote import open_remote
        from ingest.maintenance.sync.syncer import sync
        from query.facts.lookup import open_conflicts

        self._access.require_whole_store("syncing")
        self._require_changeable()
        place = os.fspath(remote)
        place = place if "://" in place or not place else str(folder_named(place))
        options = ["--endpoint", endpoint] if endpoint else []
        with self._noting_outcome(Copy("sync", place, options, "")) as problems:
            opened = open_remote(os.fspath(remote), self.path, init=init, endpoint=endpoint)
            self._create_store()
            done = sync(self._store, opened, progress or (lambda *_: None), confirm)
            problems += done.problems
        if done.vectors_added:
            with suppress(ModelUnavailableError):  # they wait in the cache for the model
                self._vectors().graph.save()
        with self._read() as reader:
            conflicts = open_conflicts(reader, done.arrived_facts)
        return Synced(
            remote=str(opened),
            added=done.added,
            sent=done.sent,
            vectors_added=done.vectors_added,
            vectors_sent=done.vectors_sent,
            conflicts=conflicts,
            held_back=sorted(done.held_back),
            problems=done.problems,
            notices=done.notices,
        )

    def _require_upkeep(self, action: str) -> None:
        self._access.require_whole_store(action)
        self._access.require_writable()
        self._require_store()
        self._require_changeable()

    def _require_store(self) -> None:
        if not self._store.log.folder.is_dir():
            raise NotFoundError(str(self._absence() or f"there is no store at {self.path}"))

    @contextmanager
    def _noting_outcome(self, copy: Copy) -> Iterator[list[str]]:
        """For `doctor`. A place that has never worked is more likely a typing mistake."""
        whereabouts = Whereabouts(self.path)
        problems: list[str] = []
        try:
            yield problems
        except MnemologError as error:
            if copy.place in (known.place for known in whereabouts.copies()):
                whereabouts.note_copy(copy._replace(problem=str(error)))
            raise
        whereabouts.note_copy(copy._replace(problem=problems[0] if problems else ""))
