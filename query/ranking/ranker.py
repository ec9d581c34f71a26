"""Scores the candidates of both indexes on one scale."""

from __future__ import annotations

from statistics import fmean, pstdev
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from projections.catalog.records import MACHINE_KINDS, Scope, Span
from projections.text.analysis import terms_of
from projections.text.searching import TextSearcher
from query.ranking.keywords import clauses_for
from query.ranking.nearest import nearest_spans

if TYPE_CHECKING:
    from projections.models.rerank import Reranker
    from projections.vectors.index import VectorIndex

Mode = Literal["hybrid", "keyword", "vector"]

CANDIDATES = 100
KEYWORD_SHARE = 0.6
MACHINE_FACTOR = 0.7
SHORTEST_FRAGMENT = 8


class Question(Struct, frozen=True, kw_only=True):
    text: str
    scope: Scope
    limit: int
    mode: Mode = "hybrid"
    zone: str = "UTC"
    recent: bool = False


class Ranked(Struct, frozen=True):
    span: Span
    score: float  # positive, and comparable only within one answer
    signals: dict[str, float] = {}  # what `--explain` shows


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
    count = max(CANDIDATES, 2 * question.limit)
    clauses = clauses_for(question.text, searcher)
    matches = [] if question.mode == "vector" else searcher.search(clauses, question.scope, count)
    if not matches and question.mode != "vector":
        matches = _fragments(question, searcher)
    spans = {span.span: span for span, _ in matches}
    keyword = {span.span: score for span, score in matches}
    meaning: dict[int, float] = {}
    if vectors:
        query = vectors.embedder.embed_query(question.text)
        spans |= {
            s.span: s for s, _ in nearest_spans(vectors, searcher, query, question.scope, count)
        }
        hashes = {span.text_hash for span in spans.values()}
        cosines = dict(vectors.graph.exact(query, hashes, len(hashes)))
        meaning = {
            n: cosines[span.text_hash] for n, span in spans.items() if span.text_hash in cosines
        }

    keyword = _standardised({number: keyword.get(number, 0.0) for number in spans})
    meaning = _standardised(meaning)
    ranked = []
    for number, span in spans.items():
        signals = {"keyword": keyword[number], "meaning": meaning.get(number, keyword[number])}
        score = KEYWORD_SHARE * signals["keyword"] + (1 - KEYWORD_SHARE) * signals["meaning"]
        ranked.append(
            Ranked(span, score * (MACHINE_FACTOR if span.kind in MACHINE_KINDS else 1), signals)
        )
    ranked.sort(key=lambda hit: (-hit.score, -hit.span.at, hit.span.id))
    return Ranking(ranked, frozenset(term for clause in clauses for term in clause.terms))


def _fragments(question: Question, searcher: TextSearcher) -> list[tuple[Span, float]]:
    """A last resort for one word that stands only inside a longer run, as in minified text."""
    terms = terms_of(question.text)
    if len(terms) != 1 or not SHORTEST_FRAGMENT <= len(terms[0]) <= 40:
        return []
    return [(span, 1.0) for span in searcher.containing(terms[0], question.scope, question.limit)]


def _standardised(scores: dict[int, float]) -> dict[int, float]:
    if not scores:
        return {}
    floor = min(0.0, *scores.values())
    spread = pstdev(scores.values()) or fmean(scores.values()) or 1.0
    return {number: (score - floor) / abs(spread) for number, score in scores.items()}
