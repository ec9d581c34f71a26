"""Search: ranks what is in scope, and presents the hits."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct, field, structs

from eventlog import times
from eventlog.errors import ModelUnavailableError
from projections.catalog.view import CatalogView
from projections.store import Store
from query.asked import AskedTime
from query.chunks import Chunk, chunk_fields, optional_time, shown_time
from query.duplicates.marks import LISTED_MEMBERS, Member, member
from query.facts.fact import Fact
from query.facts.related import EndedFact
from query.ranking.ranker import Mode, Question, Ranking, rank
from query.snippets import find_matches, snippet
from query.state import Candidate, State
from query.suggestions import unknown_names

if TYPE_CHECKING:
    from projections.models.rerank import Reranker
    from projections.text.searching import TextSearcher
    from projections.vectors.index import VectorIndex

_DEEPEST = 100_000  # candidates read to fill the limit, when most of them are duplicates


class Hit(Chunk, frozen=True, kw_only=True):
    score: float
    snippet: str
    matches: list[str]  # the query's words as the text spells them
    outdated: bool = False  # it was superseded, or is the source of a fact that has ended
    replaced_by: str | None = None  # the note that superseded it
    replaced_at: datetime | None = None
    replaced_date: str | None = None  # `replaced_at` on the store's clock
    ended_facts: list[EndedFact] = field(default_factory=list)
    duplicates: list[Member] = field(default_factory=list)  # its group in scope, itself included
    copies: int | None = None  # the size of that group; `duplicates` lists at most LISTED_MEMBERS
    explanation: dict[str, float] | None = None


class SearchResult(Struct, frozen=True, kw_only=True):
    results: list[Hit]
    facts: list[Fact] = field(default_factory=list)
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
    confined_to: str | None = None,
) -> SearchResult:
    # A plain search also shows superseded notes, marked; a dated one asks strictly what held.
    scope = structs.replace(question.scope, with_replaced=asked.is_present)
    question = structs.replace(question, scope=scope)
    notices = []
    store.catalog.apply()
    try:
        if vectors and store.log.origins():
            vectors.embed_small_backlog()
        return _answer(store, question, asked, vectors, reranker, explain, confined_to)
    except ModelUnavailableError as error:
        if question.mode == "vector" or vectors is None or reranker:
            raise
        notices.append(f"searched by keyword only: {error}")
    result = _answer(store, question, asked, None, None, explain, confined_to)
    result.notices.extend(notices)
    return result


def _answer(
    store: Store,
    question: Question,
    asked: AskedTime,
    vectors: VectorIndex | None,
    reranker: Reranker | None,
    explain: bool,
    confined_to: str | None,
) -> SearchResult:
    with store.text.searching() as searcher:
        view = searcher.view
        usable = vectors if view.folder else None
        behind = bool(usable and usable.backlog(view, 1))
        state = State(store, view, question.scope, confined_to)
        ranking, candidates = _enough(question, searcher, usable, reranker, state)
        chosen = state.ordered(candidates, question.limit)
        hits = _present(view, chosen, ranking, question, explain, state)
        facts = state.facts_named_in(question.text)
        notices = [] if hits else unknown_names(view, question.scope, confined=bool(confined_to))
    if behind and vectors:
        notices.append(
            f"some texts have no vector of the model {vectors.embedder.name} yet and were "
            "searched by keyword only; `mnemolog embed` completes them"
        )
    return SearchResult(
        results=hits,
        facts=facts,
        mode=question.mode if vectors else "keyword",
        weak=ranking.weak,
        vectors_behind=behind,
        as_of=times.to_datetime(asked.as_of),
        known_at=optional_time(asked.known_at),
        read_as=asked.read_as,
        notices=notices,
    )


def _enough(
    question: Question,
    searcher: TextSearcher,
    vectors: VectorIndex | None,
    reranker: Reranker | None,
    state: State,
) -> tuple[Ranking, list[Candidate]]:
    """Ranks deeper until the limit is filled, since a group of duplicates is one hit."""
    if not question.text.strip():
        return Ranking([], frozenset()), []
    depth = question.limit
    while True:
        ranking = rank(structs.replace(question, limit=depth), searcher, vectors, reranker)
        candidates = state.collapsed(ranking.ranked)
        if len(candidates) >= question.limit or not depth <= len(ranking.ranked) < _DEEPEST:
            return ranking, candidates
        hidden = sum(len(candidate.group) for candidate in candidates)
        depth = min(max(2 * len(ranking.ranked), hidden + question.limit), _DEEPEST)


def _present(
    view: CatalogView,
    chosen: list[Candidate],
    ranking: Ranking,
    question: Question,
    explain: bool,
    state: State,
) -> list[Hit]:
    texts, zone = view.texts([candidate.span for candidate in chosen]), question.zone
    hits = []
    for candidate in chosen:
        span = candidate.span
        text = texts[span.chunk]
        places = find_matches(text, ranking.terms)
        signals = {name: round(value, 4) for name, value in candidate.signals.items()}
        replaced_at = candidate.outdated_since
        hits.append(
            Hit(
                **chunk_fields(view, span, text, question.scope, zone),
                score=round(candidate.score, 4),
                snippet=snippet(text, places),
                matches=list(dict.fromkeys(text[start:end] for start, end in places)),
                outdated=candidate.outdated,
                replaced_by=state.replaced_by(candidate),
                replaced_at=optional_time(replaced_at),
                replaced_date=None if replaced_at is None else shown_time(replaced_at, "day", zone),
                ended_facts=candidate.ended_facts,
                duplicates=[member(each, zone) for each in candidate.group[:LISTED_MEMBERS]],
                copies=len(candidate.group) or None,
                explanation=signals if explain else None,
            )
        )
    return hits
