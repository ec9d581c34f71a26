"""Search: ranks what is in scope, and presents the hits."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field, structs

from eventlog import times
from eventlog.errors import ModelUnavailableError
from projections.catalog.view import CatalogView
from projections.store import Store
from query.asked import AskedTime
from query.chunks import Chunk, chunk_fields, optional_time
from query.ranking.ranker import Mode, Question, Ranked, Ranking, rank
from query.snippets import find_matches, snippet
from query.suggestions import unknown_names

if TYPE_CHECKING:
    from projections.models.rerank import Reranker
    from projections.vectors.index import VectorIndex


class Hit(Chunk, frozen=True, kw_only=True):
    score: float
    snippet: str
    matches: list[str]  # the query's words as the text spells them
    replaced_by: str | None = None
    explanation: dict[str, float] | None = None


class SearchResult(Struct, frozen=True, kw_only=True):
    results: list[Hit]
    facts: list[Any] = field(default_factory=list)
    mode: Mode  # the one used: `keyword` when there is no model
    weak: bool = False  # even the best hit is a poor match
    vectors_behind: bool = False  # some texts could be found by keyword only
    as_of: datetime
    known_at: datetime | None
    read_as: dict[str, str]
    notices: list[str] = field(default_factory=list)


def search(
    store: Store,
    question: Question,
    asked: AskedTime,
    *,
    vectors: VectorIndex | None,
    reranker: Reranker | None = None,
    explain: bool = False,
) -> SearchResult:
    # A plain search also shows superseded notes, marked; a dated one asks strictly what held.
    scope = structs.replace(question.scope, with_replaced=asked.is_present)
    question = structs.replace(question, scope=scope)
    notices = []
    store.catalog.apply()
    try:
        if vectors and store.log.origins():
            vectors.embed_small_backlog()
        return _answer(store, question, asked, vectors, reranker, explain)
    except ModelUnavailableError as error:
        if question.mode == "vector" or vectors is None or reranker:
            raise
        notices.append(f"searched by keyword only: {error}")
    result = _answer(store, question, asked, None, None, explain)
    result.notices.extend(notices)
    return result


def _answer(
    store: Store,
    question: Question,
    asked: AskedTime,
    vectors: VectorIndex | None,
    reranker: Reranker | None,
    explain: bool,
) -> SearchResult:
    with store.text.searching() as searcher:
        view = searcher.view
        usable = vectors if view.folder else None
        behind = bool(usable and usable.backlog(view, 1))
        is_blank = not question.text.strip()
        ranking = (
            Ranking([], frozenset()) if is_blank else rank(question, searcher, usable, reranker)
        )
        hits = _present(view, ranking.ranked[: question.limit], ranking, question, explain)
        notices = [] if hits else unknown_names(view, question.scope)
    if behind and vectors:
        notices.append(
            f"some texts have no vector of the model {vectors.embedder.name} yet and were "
            "searched by keyword only; `mnemolog embed` completes them"
        )
    return SearchResult(
        results=hits,
        mode=question.mode if vectors else "keyword",
        weak=ranking.weak,
        vectors_behind=behind,
        as_of=times.to_datetime(asked.as_of),
        known_at=optional_time(asked.known_at),
        read_as=asked.read_as,
        notices=notices,
    )


def _present(
    view: CatalogView, chosen: list[Ranked], ranking: Ranking, question: Question, explain: bool
) -> list[Hit]:
    texts = view.texts([ranked.span for ranked in chosen])
    hits = []
    for ranked in chosen:
        span = ranked.span
        text = texts[span.chunk]
        places = find_matches(text, ranking.terms)
        hits.append(
            Hit(
                **chunk_fields(view, span, text, question.scope, question.zone),
                score=round(ranked.score, 4),
                snippet=snippet(text, places),
                matches=list(dict.fromkeys(text[start:end] for start, end in places)),
                replaced_by=span.replaced_by if span.valid_to <= question.scope.as_of else None,
                explanation={k: round(v, 4) for k, v in ranked.signals.items()}
                if explain
                else None,
            )
        )
    return hits
