"""Puts the candidates in order. docs/ranking.md explains the signals and what each is worth."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from msgspec import Struct

from projections.catalog.records import Span
from projections.text.searching import TextSearcher
from query.ranking.candidates import Pool, gather
from query.ranking.dates import freshness
from query.ranking.focus import split_query
from query.ranking.nearest import nearest_spans
from query.ranking.question import Mode, Question
from query.ranking.scoring import Signals, Weights, signals_of
from query.ranking.weakness import is_weak, is_weak_by_meaning

if TYPE_CHECKING:
    from projections.models.rerank import Reranker
    from projections.vectors.index import VectorIndex

__all__ = ["Mode", "Question", "Ranked", "Ranking", "rank"]

# Each better hit from the same conversation or file takes this share, up to a limit.
SPREAD_LOSS, MOST_SPREAD_LOSS = 0.02, 0.3
SUPERSEDED_LOSS = 0.3
AGE_LOSS = 0.5
RECENT_AMONG = 10
RERANKED = 30
LEAST_SCORE = 0.001


class Ranked(Struct, frozen=True):
    span: Span
    score: float  # positive, and comparable only within one answer
    signals: dict[str, float] = {}  # what `--explain` shows; they add up to the score


class Ranking(Struct, frozen=True):
    ranked: list[Ranked]  # best first; may hold more than the limit
    terms: frozenset[str]  # those to highlight
    weak: bool = False


def rank(
    question: Question,
    searcher: TextSearcher,
    vectors: VectorIndex | None,
    reranker: Reranker | None = None,
) -> Ranking:
    """`vectors` is None for a search by keyword alone."""
    if question.mode == "vector" and vectors:
        ranking = _rank_by_meaning(question, searcher, vectors)
    else:
        ranking = rank_pool(question, gather(question, searcher, vectors), Weights())
    if reranker and ranking.ranked:
        ranked = _reranked(question, ranking.ranked, searcher, reranker)
        return Ranking(ranked, ranking.terms, ranking.weak)
    return ranking


def rank_pool(question: Question, pool: Pool, weights: Weights) -> Ranking:
    signals = signals_of(pool, weights)
    hits = [_ranked(pool.candidates[number].span, own) for number, own in signals.items()]
    ranked = _spread(_by_age(question, _in_order(hits)))
    weak = bool(ranked) and is_weak(pool, [pool.candidates[hit.span.span] for hit in ranked[:5]])
    return Ranking(ranked, pool.terms, weak)


def _rank_by_meaning(question: Question, searcher: TextSearcher, vectors: VectorIndex) -> Ranking:
    from query.ranking.keywords import keywords_of

    focus, count = split_query(question.text)[0], max(question.limit, RERANKED)
    query = vectors.embedder.embed_query(focus)
    nearest = nearest_spans(vectors, searcher, query, question.scope, least=count, most=count)
    hits = [_ranked(span, {"meaning": (1 + cosine) / 2}) for span, cosine in nearest]
    terms = keywords_of(focus, "", searcher, dated=False).terms()
    weak = bool(nearest) and is_weak_by_meaning(nearest[0][1])
    return Ranking(_by_age(question, hits), terms, weak)


def _ranked(span: Span, signals: Signals) -> Ranked:
    shown = {name: value for name, value in signals.items() if value}
    return Ranked(span, max(sum(shown.values()), LEAST_SCORE), shown)


def _adjusted(hit: Ranked, signal: str, change: float) -> Ranked:
    return Ranked(hit.span, hit.score + change, hit.signals | {signal: change}) if change else hit


def _in_order(hits: list[Ranked]) -> list[Ranked]:
    return sorted(hits, key=lambda hit: (-round(hit.score, 5), -hit.span.at, hit.span.id))


def _by_age(question: Question, hits: list[Ranked]) -> list[Ranked]:
    """Age counts from the newest good hit, so it also tells apart things that are all old."""
    hits = [
        _adjusted(hit, "superseded", -hit.score * SUPERSEDED_LOSS)
        if hit.span.valid_to <= question.scope.as_of
        else hit
        for hit in hits
    ]
    if question.recent and hits:
        good = (hit for hit in hits[:RECENT_AMONG] if hit.score >= hits[0].score * AGE_LOSS)
        newest = max((hit.span.at for hit in good), default=0)
        hits = [
            _adjusted(hit, "age", -hit.score * AGE_LOSS * (1 - freshness(hit.span.at, newest)))
            for hit in hits
        ]
    return _in_order(hits)


def _spread(hits: list[Ranked]) -> list[Ranked]:
    seen: Counter[tuple[str, str]] = Counter()
    spread = []
    for hit in hits:
        origin = hit.span.wing, hit.span.conversation or hit.span.key
        loss = min(seen[origin] * SPREAD_LOSS, MOST_SPREAD_LOSS)
        spread.append(_adjusted(hit, "spread", -(hit.score - hit.signals.get("exact", 0)) * loss))
        seen[origin] += 1
    return _in_order(spread)


def _reranked(
    question: Question, hits: list[Ranked], searcher: TextSearcher, reranker: Reranker
) -> list[Ranked]:
    """Full marks outrank everything; where the reranker sees nothing, the order stays."""
    first = hits[:RERANKED]
    texts = searcher.view.texts([hit.span for hit in first])
    marks = reranker.score(split_query(question.text)[0], [texts[hit.span.chunk] for hit in first])
    best = hits[0].score
    first = [_adjusted(hit, "rerank", best * mark) for hit, mark in zip(first, marks, strict=True)]
    return _in_order(first) + hits[RERANKED:]
