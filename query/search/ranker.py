"""Turns what is known of each candidate into signals, which add up to its score, and orders them.

docs/search.md explains the signals and what each is worth.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from functools import cache, lru_cache
from heapq import nlargest, nsmallest
from itertools import repeat
from types import MappingProxyType
from typing import TYPE_CHECKING

from msgspec import Struct

from eventlog.errors import ModelUnavailableError, RerankerError
from projections.catalog.records import Span
from projections.reader import Reader
from projections.text.bm25 import K1, idf
from query.search.candidates import BY_MEANING, Candidate, Pool
from query.search.question import (
    DAY,
    Question,
    asks,
    closeness,
    is_about_the_asker,
    keywords_of,
    split_query,
)
from query.search.repeats import COMPARED, repeat_losses
from query.search.work_signals import Signals, add_fit, add_links, add_upshots
from query.search.work_weights import WEIGHTS

if TYPE_CHECKING:
    from projections.embedders.embedder import Vectors
    from projections.vectors.index import VectorIndex

MOST_SPREAD_LOSS = 0.4
SUPERSEDED_LOSS = 0.3
AGE_LOSS = 0.5
RECENT_DAYS = 30  # what is this much older than the newest good hit loses half of AGE_LOSS
RERANKED = 30
LEAST_SCORE = 0.001
TIE = 0.00001  # Tantivy's scores are 32-bit floats

# Meaning is 0 this far below the nearest chunks, as a share of their own spread.
MEANING_MARGIN = 0.35
# A few chunks say little about the spread, so it is taken to be up to this.
SMALL_STORE_SPREAD = 0.25
# Keywords count for less beside meaning if no chunk has this share of the query's words.
FULL_MATCH = 0.6
SHORTEST, FULL_LENGTH = 20, 400  # characters, between which brevity falls to nothing
# What context adds to the best few messages, as a share of their own score, within limits.
TYPICAL_MESSAGES, LEAST_CONTEXT, MOST_CONTEXT = 3, 0.5, 1.2
# Machine text loses the first share always, and up to the second where speech matches as well.
MACHINE_LOSS, OUTSPOKEN_LOSS = 0.15, 0.5
ASKED_MACHINE_SHARE = 0.5  # of that loss, for a question about work
MOST_PENALTY = 0.8  # as a share of the score

# An answer is weak if its first hits all are poor matches. Scores cannot tell: they are relative.
JUDGED = 5
# Calibrated on the default model; bench/recall/signals.py measures them.
LEAST_COVERAGE = 0.28
LEAST_LIKENESS = 0.3
LEAST_BLEND, COVERAGE_SHARE = 0.38, 0.5


class Weights(Struct, frozen=True, kw_only=True):
    """Each signal runs from 0 to about 1 before its weight. docs/search.md describes them."""

    bm25: float = 1.4
    coverage: float = 1.0
    phrase: float = 0.7
    meaning: float = 1.6
    topic: float = 1.9
    neighbours: float = 0.9
    reply: float = 1.5
    conversation_words: float = 1.8
    conversation_phrase: float = 1.0
    conversation_meaning: float = 1.7
    date: float = 3.7
    other_person: float = 0.8
    not_the_asker: float = 1.3
    brevity: float = 0.6
    exact: float = 1.0  # times the best score
    spread: float = 0.04  # the share that each better hit from the same origin takes
    work: Mapping[str, float] = MappingProxyType(WEIGHTS)


class Ranked(Struct):
    span: Span
    score: float  # positive, and comparable only within one answer
    signals: Signals = {}  # what `--explain` shows; they add up to the score

    def adjust(self, signal: str, change: float) -> None:
        if change:
            self.signals[signal] = change
            self.score += change

    def lose(self, signal: str, share: float) -> None:
        """Of its score, but not of what an exact match gave it."""
        self.adjust(signal, -max(self.score - self.signals.get("exact", 0), 0) * share)


class Ranking(Struct):
    ranked: list[Ranked]  # best first; may hold more than the limit
    terms: frozenset[str]  # those to highlight
    weak: bool = False
    query: Vectors | None = None  # the question's vector


def rank(question: Question, reader: Reader) -> Ranking:
    if question.mode == "vector" and question.vectors:
        ranking = _rank_by_meaning(question, reader, question.vectors)
    else:
        ranking = rank_pool(question, Pool(question, reader), Weights())
    if question.reranker and (ranked := ranking.ranked):
        # Full marks outrank everything; where the reranker sees nothing, the order stays.
        first = [_scored(hit.span, dict(hit.signals)) for hit in ranked[:RERANKED]]
        texts, focus = reader.texts([hit.span for hit in first]), split_query(question.text)[0]
        try:
            marks = question.reranker.score(focus, [texts[hit.span.chunk] for hit in first])
        except ModelUnavailableError as error:
            raise RerankerError(str(error)) from error
        for hit, mark in zip(first, marks, strict=True):
            hit.adjust("rerank", ranked[0].score * mark)
        ranked[:RERANKED] = sorted(first, key=_order)
    return ranking


def rank_pool(question: Question, pool: Pool, weights: Weights) -> Ranking:
    signals = _Scorer(pool, weights).signals()
    hits = [_scored(pool.candidates[number].span, own) for number, own in signals.items()]
    _weigh_age(question, pool.as_of, hits)
    if pool.intent:
        _lower_repeats(pool, hits)
    else:
        _spread(hits, weights.spread)
    hits.sort(key=_order)
    is_good = (_is_good(pool, pool.candidates[hit.span.span]) for hit in hits[:JUDGED])
    return Ranking(hits, pool.terms, weak=bool(hits) and not any(is_good), query=pool.query)


def _rank_by_meaning(question: Question, reader: Reader, vectors: VectorIndex) -> Ranking:
    from query.search.similarity import nearest_spans, unrelated_cosine

    focus, count = split_query(question.text)[0], max(question.limit, RERANKED)
    query = vectors.embedder.embed_query(focus)
    nearest = nearest_spans(vectors, reader, query, question.filters, count, count)
    hits = [_scored(span, {"meaning": (1 + cosine) / 2}) for span, cosine in nearest]
    terms = keywords_of(focus, "", reader.keywords, dated=False).terms()
    _, texts = vectors.cache.get(span.text_hash for span, _ in nearest)
    unrelated = unrelated_cosine(vectors.embedder, texts)
    weak = bool(nearest) and _likeness(nearest[0][1], unrelated) < LEAST_LIKENESS
    _weigh_age(question, reader.when.as_of, hits)
    return Ranking(sorted(hits, key=_order), terms, weak, query)


def _scored(span: Span, signals: Signals) -> Ranked:
    score = sum(signals.values())
    return Ranked(span, score if score > LEAST_SCORE else LEAST_SCORE, signals)


def _order(hit: Ranked) -> tuple[int, int, str]:
    """Of equals, the newer comes first."""
    return -int(hit.score / TIE), -hit.span.at, hit.span.id


def _weigh_age(question: Question, as_of: int, hits: list[Ranked]) -> None:
    """Age counts from the newest good hit, so it also tells apart things that are all old."""
    then = question.about or as_of
    for hit in [hit for hit in hits if hit.span.valid_to <= then]:
        hit.adjust("superseded", -hit.score * SUPERSEDED_LOSS)
    if question.recent and hits:
        good = max(hit.score for hit in hits) * (1 - AGE_LOSS)
        newest = max(hit.span.at for hit in hits if hit.score >= good)
        for hit in hits:
            freshness = 1 / (1 + max(newest - hit.span.at, 0) / (RECENT_DAYS * DAY))
            hit.adjust("age", -hit.score * AGE_LOSS * (1 - freshness))


def _lower_repeats(pool: Pool, hits: list[Ranked]) -> None:
    """In place of `_spread`: the answer to a question about work has rivals in its own session."""
    best = nsmallest(COMPARED, hits, key=_order)
    losses = repeat_losses([pool.candidates[hit.span.span] for hit in best])
    for hit, loss in zip(best, losses, strict=True):
        hit.lose("repeat", loss)


def _spread(hits: list[Ranked], step: float) -> None:
    seen: dict[str, int] = {}
    for hit in sorted(hits, key=_order):
        origin = hit.span.conversation or hit.span.key
        if better := seen.get(origin, 0):
            hit.lose("spread", min(better * step, MOST_SPREAD_LOSS))
        seen[origin] = better + 1


def _is_good(pool: Pool, candidate: Candidate) -> bool:
    # What was said or held on a date need not name it.
    wanted = max(round(pool.query_weight - pool.date_weight, 6), 0) or pool.query_weight
    coverage = pool.weight_of(candidate.words) / (wanted or 1.0)
    if candidate.exact >= 1:
        return True
    if candidate.cosine is None:
        return coverage >= LEAST_COVERAGE
    return COVERAGE_SHARE * coverage + _likeness(candidate.cosine, pool.unrelated) >= LEAST_BLEND


def _likeness(cosine: float, unrelated: float) -> float:
    """0 for unrelated texts, 1 for equal ones."""
    return (cosine - unrelated) / (1 - unrelated)


class _Scorer:
    def __init__(self, pool: Pool, weights: Weights) -> None:
        self._pool, self._weights, self._all = pool, weights, pool.candidates
        weigh, candidates = pool.weight_of, pool.candidates.values()
        best = max(map(weigh, {c.words for c in candidates}), default=0.0)
        is_mixed = pool.by_meaning and best
        self._trust = trust = min(1.0, best / (FULL_MATCH * pool.query_weight)) if is_mixed else 1.0
        self._per_weight = trust / (best or 1.0)
        self._per_bm25 = trust / (max([c.bm25 for c in candidates], default=0.0) or 1.0)
        self._coverage = cache(lambda words: weigh(words) * self._per_weight)
        self._meaning = self._meanings()
        self._best_topic = max([c.topic for c in candidates], default=0.0)
        self._about_asker = is_about_the_asker(pool.focus)

    def signals(self) -> dict[int, Signals]:
        """By span number, for each candidate that may be a hit."""
        pool = self._pool
        linked = {key for link in pool.links if link.sources for key in link.targets}
        hits = {
            number: c
            for number, c in self._all.items()
            if pool.by_meaning or c.bm25 or c.exact or c.span.key in linked
        }
        signals = {number: self._own(candidate) for number, candidate in hits.items()}
        self._add_context(signals)
        if pool.periods:
            self._add_dates(signals)
        spoken_words = {c.words for c in hits.values() if not c.is_machine}
        spoken = max(map(self._coverage, spoken_words), default=0)
        for number, own in signals.items():
            self._add_penalties(hits[number], own, spoken)
        add_fit(pool, signals, self._weights.work, self._coverage)
        if top_exact := max([c.exact for c in hits.values()], default=0.0):
            best = max(sum(own.values()) for own in signals.values()) or 1.0
            for number, own in signals.items():
                own["exact"] = self._weights.exact * best * hits[number].exact / max(top_exact, 1)
        add_links(pool, signals)
        add_upshots(pool, signals)
        return signals

    def _meanings(self) -> dict[int, float]:
        """From 0 to 1 whatever range the model's cosines have."""
        if not self._pool.by_meaning:
            return dict.fromkeys(self._all, 0.0)
        cosines = [c.cosine for c in self._all.values() if c.cosine is not None]
        nearest = sorted(cosines, reverse=True)[:BY_MEANING] or [0.0]
        least = SMALL_STORE_SPREAD * (1 - len(nearest) / BY_MEANING)
        spread = max(nearest[0] - nearest[-1], least) * (1 + MEANING_MARGIN) or 1.0
        # Without a vector, a chunk is taken to mean what its words say.
        return {
            number: self._coverage(c.words)
            if c.cosine is None
            else max(0.0, 1 - (nearest[0] - c.cosine) / spread)
            for number, c in self._all.items()
        }

    def _phrase(self, c: Candidate) -> float:
        return min(1.0, c.pairs * self._per_weight) if c.pairs else 0.0

    def _own(self, c: Candidate) -> Signals:
        weights, meaning = self._weights, self._meaning[c.span.span]
        bm25, coverage = c.bm25 * self._per_bm25, self._coverage(c.words)
        topic = meaning * self._best_topic if c.cosine is None else max(c.topic, 0.0)
        if c.role and self._pool.is_work:  # what is like the best is merely of the same project
            topic = (coverage + meaning) / 2 * self._best_topic
        return {
            "keyword": weights.bm25 * bm25 + weights.coverage * coverage,
            "phrase": weights.phrase * self._phrase(c),
            "meaning": weights.meaning * meaning,
            "topic": weights.topic * topic,
        }

    def _add_context(self, signals: dict[int, Signals]) -> None:
        """Notes and files get what the best messages get, in proportion."""
        conversations = self._conversations()
        gains, alone = [], []
        for number, own in signals.items():
            c, base = self._all[number], sum(own.values())
            if c.is_machine and self._pool.intent and c.span.conversation in conversations:
                own["conversation"] = conversations[c.span.conversation]
                continue
            if c.is_machine or c.span.conversation is None:
                alone.append((own, base, c.is_machine))
                continue
            own["neighbours"] = self._from_neighbours(c) if c.before or c.after else 0.0
            own["conversation"] = conversations[c.span.conversation]
            gains.append((base, own["neighbours"] + own["conversation"]))
        typical = nlargest(TYPICAL_MESSAGES, gains)
        rate = sum(gain for _, gain in typical) / (sum(base for base, _ in typical) or 1.0)
        rate = min(max(rate, LEAST_CONTEXT), MOST_CONTEXT)
        for own, base, is_machine in alone:
            own["standalone"] = base * (LEAST_CONTEXT if is_machine else rate)

    def _from_neighbours(self, c: Candidate) -> float:
        before, after = self._all.get(c.before or 0), self._all.get(c.after or 0)
        around = (before.words if before else 0) | (after.words if after else 0)
        score = self._weights.neighbours * self._coverage(around & ~c.words)
        if before and asks(before.text):
            match = (self._coverage(before.words) + self._meaning[before.span.span]) / 2
            score += self._weights.reply * match
        return score

    def _conversations(self) -> dict[str, float]:
        held: list[tuple[str, int]] = []  # each of the query's words in each chunk
        pairs: dict[str, float] = {}
        meanings: dict[str, float] = {}
        asked = range(self._pool.keywords.asked)
        bits = cache(lambda words: [bit for bit in asked if words >> bit & 1])
        for number, c in self._all.items():
            if (name := c.span.conversation) is not None and not c.is_machine:
                if c.words:
                    held += zip(repeat(name), bits(c.words))
                if c.pairs:
                    pairs[name] = max(self._phrase(c), pairs.get(name, 0.0))
                if self._meaning[number] >= meanings.get(name, 0.0):
                    meanings[name] = self._meaning[number]
        words, weights = _conversation_bm25(held, len(meanings)), self._weights
        per_word = self._trust / (max(words.values(), default=0.0) or 1.0)
        return {
            name: weights.conversation_words * words.get(name, 0.0) * per_word
            + weights.conversation_phrase * pairs.get(name, 0.0)
            + weights.conversation_meaning * meaning
            for name, meaning in meanings.items()
        }

    def _add_dates(self, signals: dict[int, Signals]) -> None:
        """A date that fits most candidates says little."""
        fits = {n: closeness(self._all[n].span.at, self._pool.periods) for n in signals}
        weight = self._weights.date * (1 - sum(fits.values()) / (len(fits) + 1))
        for number, own in signals.items():
            own["date"] = weight * fits[number]

    def _add_penalties(self, c: Candidate, signals: Signals, spoken_coverage: float) -> None:
        people, weights, total = self._pool.people, self._weights, sum(signals.values())
        if c.is_machine:
            outspoken = min(1.0, spoken_coverage / (self._coverage(c.words) or 1.0))
            loss = MACHINE_LOSS + (OUTSPOKEN_LOSS - MACHINE_LOSS) * outspoken
            signals["machine"] = -total * loss * (ASKED_MACHINE_SHARE if self._pool.intent else 1)
        elif c.span.kind == "message" and not (c.role and self._pool.intent):
            speaker = 0.0
            if people and c.person and c.person not in people:
                speaker = weights.other_person
            elif self._about_asker and c.span.role == "assistant" and not c.person:
                speaker = weights.not_the_asker
            brevity, most = weights.brevity * _brevity(len(c.text)), total * MOST_PENALTY
            scale = most / (speaker + brevity) if speaker + brevity > most else 1.0
            signals["speaker"], signals["brevity"] = -speaker * scale, -brevity * scale


def _conversation_bm25(held: list[tuple[str, int]], conversations: int) -> dict[str, float]:
    """With whole conversations as the documents, as far as the candidates show them."""
    counts = Counter(held)
    holders = Counter([word for _, word in counts])
    rarity = {word: idf(holding, conversations) for word, holding in holders.items()}
    scores: dict[str, float] = {}
    for (name, word), count in counts.items():
        scores[name] = scores.get(name, 0.0) + rarity[word] * count / (count + K1)
    return scores


@lru_cache(maxsize=1024)
def _brevity(characters: int) -> float:
    return math.log(FULL_LENGTH / min(max(characters, SHORTEST), FULL_LENGTH))
