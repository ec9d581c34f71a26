"""`embed` and `rebuild`: making what is derived from the log."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from msgspec import Struct, field

from projections.store import Store
from projections.vectors.dimensions import put_in_use
from projections.vectors.index import Retry, VectorIndex

Progress = Callable[[str, int, int | None], None]


class Embedding(Struct, frozen=True, kw_only=True):
    embedded: int  # texts computed now
    model: str
    notices: list[str] = field(default_factory=list)


class Rebuilt(Struct, frozen=True, kw_only=True):
    events: int
    embedded: int  # texts computed now; the rest came from the cache
    model: str | None
    notices: list[str] = field(default_factory=list)


class Estimate(Struct, frozen=True, kw_only=True):
    model: str
    texts: int  # that have no vector of it yet
    seconds: float  # still needed for them here, after the sample that was timed


def embed_missing(
    store: Store, vectors: VectorIndex, progress: Progress | None, *, retry: Retry
) -> Embedding:
    count = vectors.embed_pending(progress and partial(progress, "embedding"), retry=retry)
    if store.log.origins():
        vectors.graph.save()
    return Embedding(embedded=count, model=vectors.embedder.name)


def rebuild(
    store: Store,
    vectors: VectorIndex | None,
    ray: str | None,
    progress: Progress | None,
    *,
    is_new_model: bool,
    announce: Callable[[Estimate], None] | None = None,
) -> Rebuilt:
    """Embeds with `vectors`, if given, on the cluster at the address `ray`, if given."""
    count = 0
    with ExitStack() as connections:
        cluster = None
        if vectors and ray is not None:
            from projections.embedders.cluster import RayEmbedder

            cluster = connections.enter_context(RayEmbedder(vectors.embedder, ray))
        if vectors and is_new_model and (endpoint := vectors.endpoint):
            vectors = store.vectors(endpoint, dimension=endpoint.probe().size)
            vectors.check_weights(patient=True)
        if vectors and announce:
            count, texts, seconds = vectors.trial(cluster)
            announce(Estimate(model=vectors.embedder.name, texts=texts, seconds=seconds))
        if progress:
            progress("reading the log", 0, None)
        store.rebuild(keep_graphs=is_new_model or not vectors)
        if vectors:
            report = progress and partial(progress, "embedding")
            count += vectors.embed_pending(
                report, cluster=cluster, retry="now", must_take_some=is_new_model
            )
            # That may have taken hours, in which others went on writing.
            count += vectors.embed_pending(report, cluster=cluster)
    if vectors:
        vectors.graph.save(force=True)
        if is_new_model:
            put_in_use(vectors.cache.folder)
    with store.reading() as view:
        events = sum(view.totals().values())
    return Rebuilt(events=events, embedded=count, model=vectors.embedder.name if vectors else None)
