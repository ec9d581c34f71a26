"""One model's vectors as a projection: embeds the catalog's texts, the most useful first."""

import random
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

from eventlog import times
from eventlog.errors import ModelUnavailableError
from projections.catalog.catalog import Catalog
from projections.catalog.records import Scope
from projections.catalog.view import CatalogView
from projections.embedders.embedder import Embedder, OtherWeightsError, RefusedTextsError, Vectors
from projections.embedders.onnx_model import OnnxEmbedder
from projections.embedders.refusals import CutShortError, gathered
from projections.vectors.neighbours import scan_notices
from projections.vectors.stored import (
    Mark,
    ModelVectors,
    embeddable,
    mark_name,
    unknown_hashes,
    write_mark,
)

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from projections.embedders.cluster import RayEmbedder
    from projections.embedders.endpoint import EndpointEmbedder
    from projections.vectors.wings import WingTexts

Progress = Callable[[int, int], None]
Retry = Literal["never", "when due", "now"]  # for texts that the model has refused before

# Each batch is a commit, so a fast model's batches grow while an interruption still loses little.
EMBED_BATCH, LARGEST_BATCH, BATCH_SECONDS = 64, 4096, 0.5
LOOKUP_BATCH = 20_000
# A search embeds a backlog of up to this many spans itself, so a fresh note is found by meaning.
SMALL_BACKLOG = 32
TRIAL_SECONDS = 2

_PRIORITY = """CASE WHEN kind IN ('note', 'diary') OR (kind = 'message' AND role = 'user') THEN 0
    WHEN kind IN ('message', 'commit') THEN 1 ELSE 2 END"""


class Trial(NamedTuple):
    embedded: int  # in the trial
    texts: int  # that were pending before it
    seconds: float  # for the rest of those


class VectorIndex(ModelVectors):
    """With the model at hand."""

    def __init__(
        self,
        store: Path,
        catalog: Catalog,
        embedder: Embedder,
        name: str,
        notices: list[str],
        machine_text: bool,
    ) -> None:
        super().__init__(store, catalog, name, notices)
        self.embedder = embedder
        self.machine_text = machine_text
        self._mark_name = mark_name(name, machine_text)
        self._embeddable = embeddable(machine_text)
        self._notices = notices

    @cached_property
    def wings(self) -> "WingTexts":
        from projections.vectors.wings import WingTexts

        return WingTexts()

    @cached_property
    def helpers(self) -> "Executor":
        """Threads for the model and the graph, which both let Python go on meanwhile."""
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(thread_name_prefix="meaning")

    @property
    def is_local(self) -> bool:
        return isinstance(self.embedder, OnnxEmbedder)

    @property
    def endpoint(self) -> "EndpointEmbedder | None":
        from projections.embedders.endpoint import EndpointEmbedder

        return self.embedder if isinstance(self.embedder, EndpointEmbedder) else None

    def get_ready(self) -> None:
        if isinstance(self.embedder, OnnxEmbedder):
            self.embedder.model.get_ready()

    def close(self) -> None:
        if helpers := self.__dict__.pop("helpers", None):
            helpers.shutdown()  # or one might open the cache again
        super().close()

    def embed_pending(
        self,
        progress: Progress | None = None,
        *,
        cluster: "RayEmbedder | None" = None,
        retry: Retry = "never",
        patient: bool = True,
        must_take_some: bool = False,
    ) -> int:
        """Returns how many texts it embedded. Holds no lock, and an interruption loses little.

        With `must_take_some`, it is an error if the model refuses all and has never taken one.
        """
        self._catalog.apply()
        with self._catalog.reading() as view:
            if view.folder is None:
                return 0
            generation, before = view.folder, self._mark(view)
            whole = Mark(self.cache.epoch(), view.last_span(), view.position())
            earlier = set(self._pending(view, whole.last_span, before.refused))
            fresh = [key for key in self._pending(view, before.last_span) if key not in earlier]
        is_due = retry == "now" or (retry == "when due" and before.is_retry_due())
        again = sorted(earlier) if is_due else []
        refusals: dict[int, str] = {}
        reached = before
        try:
            done = self._embed_all([fresh, again], progress, cluster, patient, refusals)
            if must_take_some and refusals and not self.cache.cursor():
                name, cause = self.embedder.name, next(iter(refusals.values()))
                raise ModelUnavailableError(f"model {name} refused every text: {cause}")
            reached = whole
        finally:  # or each pass that is cut short would wait for the same texts again
            if refused := self.cache.missing(earlier.union(refusals)):
                was_retried = not earlier.isdisjoint(refusals)
                reached = msgspec.structs.replace(
                    reached,
                    epoch=whole.epoch,
                    refused=self._spans_of(refused),
                    retries=before.retries + was_retried if refused <= earlier else 0,
                    tried_at=times.now() if was_retried else before.tried_at,
                )
            if reached != before:
                write_mark(self._catalog, self._mark_name, reached, generation)
        if refusals:
            self._notices.append(
                f"texts that the model refused, which only their words will find: "
                f"{len(refusals):,} ({next(iter(refusals.values()))})"
            )
        if isinstance(self.embedder, OnnxEmbedder) and fresh and self.embedder.model.gpu_fault:
            self._notices.append(self.embedder.model.gpu_fault)
        return done

    def check_weights(self, *, patient: bool = False) -> None:
        """A local model's identity changes with its weights, but an endpoint has to be asked."""
        if endpoint := self.endpoint:
            from projections.vectors.served_weights import require_same_weights

            embedder = endpoint if patient else endpoint.impatient()
            require_same_weights(embedder, self.cache, self._catalog)

    def trial(self, cluster: "RayEmbedder | None" = None) -> Trial:
        """Times the embedding of a random sample of what is pending, whose vectors are kept."""
        self._catalog.apply()
        with self._catalog.reading() as view:
            hashes = self._pending(view, self._mark(view).last_span) if view.folder else []
        random.shuffle(hashes)
        if isinstance(self.embedder, OnnxEmbedder):
            self.embedder.model.expect_much_work()  # or it would time the CPU, and use a GPU
        size, texts, done = cluster.batch_size if cluster else EMBED_BATCH, len(hashes), 0
        rounds: list[float] = []
        # The first round also starts the model, so it says nothing of the rest.
        while hashes and (len(rounds) < 2 or sum(rounds[1:]) < TRIAL_SECONDS):
            began = time.monotonic()
            done += self._embed(hashes[-size:], cluster or self.embedder, {}, is_first=not done)
            rounds.append(time.monotonic() - began)
            del hashes[-size:]
        rest = len(hashes) / size * sum(rounds[1:]) / (len(rounds) - 1) if hashes else 0.0
        return Trial(done, texts, rest)

    def embed_small_backlog(self) -> None:
        self._catalog.apply()
        with self._catalog.reading() as view:
            backlog = self.backlog(view, SMALL_BACKLOG + 1) if view.folder else 0
        if 0 < backlog <= SMALL_BACKLOG:
            self.embed_pending(patient=False)
        elif backlog and self.cache.cursor():
            self._mark_a_new_catalog()

    def backlog(self, view: CatalogView, limit: int) -> int:
        """How many spans, up to `limit`, came after the last complete pass. Cheap."""
        waiting = f"SELECT 1 FROM spans WHERE span > ? AND {self._embeddable} LIMIT ?"
        sql = f"SELECT count(*) FROM ({waiting})"
        return int(view.value(sql, [self._mark(view).last_span, limit]))

    def coverage(self, view: CatalogView, scope: Scope) -> tuple[int, int]:
        """How many chunks in scope have a vector, and how many still need one."""
        condition, values = scope.sql(indexed=False)
        mark = self._mark(view)
        rows = view.rows(
            f"SELECT text_hash FROM spans WHERE {_after(mark.refused)} AND {self._embeddable} "
            f"AND {condition}",
            [mark.last_span, *values],
        )
        missing = self.cache.missing(key for (key,) in rows) if rows else set()
        pending = sum(key in missing for (key,) in rows)
        return view.count(scope, self._embeddable) - pending, pending

    def condition(self) -> tuple[str | None, list[str]]:
        """What runs the model, and what keeps search from being as quick or whole as it can be."""
        provider = "endpoint" if self.endpoint else None
        notices: list[str] = []
        if isinstance(self.embedder, OnnxEmbedder):
            provider, notices = self.embedder.model.device()
        with self._catalog.reading() as view:
            if view.folder and self._mark(view).refused:
                notices.append("the model refuses some texts; `mnemolog embed` says why")
        return provider, notices + scan_notices()

    def _embed_all(
        self,
        groups: list[list[int]],
        progress: Progress | None,
        cluster: "RayEmbedder | None",
        patient: bool,
        refusals: dict[int, str],
    ) -> int:
        """No batch mixes two groups, so that texts which are tried again hold up no new one."""
        hurried = None if patient else self.endpoint
        embedder = cluster or (hurried.impatient() if hurried else self.embedder)
        done, tried, size, total = 0, 0, EMBED_BATCH, sum(map(len, groups))
        for hashes in groups:
            start = 0
            while batch := hashes[start : start + (cluster.batch_size if cluster else size)]:
                if progress:
                    progress(tried, total)
                began = time.monotonic()
                embedded = self._embed(batch, embedder, refusals, is_first=not done)
                done, tried, start = done + embedded, tried + len(batch), start + len(batch)
                # A sixteenth of the work done at most, in case the texts or the model slow down.
                affordable = embedded * BATCH_SECONDS / (time.monotonic() - began + 0.001)
                size = max(EMBED_BATCH, min(int(affordable), done // 16, LARGEST_BATCH))
        if progress and total:
            progress(total, total)
        return done

    def _spans_of(self, hashes: set[int]) -> tuple[int, ...]:
        """A mark holds these and not hashes, so that it keeps nothing of a text that is erased."""
        sql = "SELECT span FROM spans WHERE text_hash IN (SELECT value FROM json_each(?))"
        with self._catalog.reading() as view:
            return tuple(sorted(span for (span,) in view.rows(sql, [str(list(hashes))])))

    def _mark_a_new_catalog(self) -> None:
        """After a heal or an upgrade. Or each search would look up every text in the cache."""
        with self._catalog.reading() as view:
            is_new = view.meta(self._mark_name) is None
        if is_new:
            with suppress(sqlite3.OperationalError):  # a search needs no room on the disk
                self._restore_marks()

    def _pending(self, view: CatalogView, after: int, also: tuple[int, ...] = ()) -> list[int]:
        """The hashes without a vector, in order of priority."""
        rows = view.rows(
            f"SELECT text_hash FROM spans WHERE {_after(also)} AND {self._embeddable} "
            f"ORDER BY {_PRIORITY}, at DESC",
            [after],
        )
        hashes = list(dict.fromkeys(key for (key,) in rows))
        missing: set[int] = set()
        for start in range(0, len(hashes), LOOKUP_BATCH):
            missing |= self.cache.missing(hashes[start : start + LOOKUP_BATCH])
        return [key for key in hashes if key in missing]

    def _embed(
        self, hashes: list[int], embedder: Embedder, refusals: dict[int, str], *, is_first: bool
    ) -> int:
        """Adds to `refusals` the hash of each text that the model refuses, and the cause."""
        # Asked again just before the work, since another process may be embedding too.
        missing = self.cache.missing(hashes)
        with self._catalog.reading() as view:
            texts = view.texts_by_hash(key for key in hashes if key in missing)
            erasures = view.totals().get("erased")
        if not texts:
            return 0
        keys, compute = list(texts), partial(embedder.embed_documents, list(texts.values()))
        keep = partial(self._keep, refusals=refusals, erasures_before=erasures, is_first=is_first)
        try:
            return keep(keys, compute)
        except CutShortError as error:  # or a quota smaller than a batch would never let one in
            if rows := error.rows:
                keep(keys[: len(rows)], partial(gathered, rows))
            raise

    def _keep(
        self,
        keys: list[int],
        compute: Callable[[], Vectors],
        refusals: dict[int, str],
        erasures_before: int | None,
        is_first: bool,
    ) -> int:
        try:
            vectors = compute()
        except RefusedTextsError as error:
            refusals.update((keys[number], str(error)) for number in error.refused)
            keys, vectors = [key for key in keys if key not in refusals], error.vectors
        if keys and is_first:
            try:
                self.check_weights()
            except OtherWeightsError:
                raise
            except ModelUnavailableError:
                pass  # or the end of a quota would cost the vectors that it let through
        self.cache.put(keys, vectors)
        self._take_back_erased(keys, erasures_before)
        return len(keys)

    def _take_back_erased(self, hashes: list[int], erasures_before: int | None) -> None:
        """An erasure may have been through the cache while these were being computed."""
        self._catalog.apply()
        with self._catalog.reading() as view:
            unchanged = view.totals().get("erased") == erasures_before
            erased = [] if unchanged else unknown_hashes(view, hashes)
        if erased:
            self.graph.discard(erased)


def _after(also: tuple[int, ...]) -> str:
    """A condition for the spans after a given one, and these."""
    return f"(span > ? OR span IN ({', '.join(map(str, also))}))" if also else "span > ?"
