"""Turns what is known of each candidate into signals, which add up to its score."""

import math
from collections import Counter
from collections.abc import Callable
from functools import cache
from heapq import nlargest

from msgspec import Struct

from query.ranking.candidates import BY_MEANING, Candidate, Pool
from query.ranking.dates import closeness
from query.ranking.focus import asks
from query.ranking.speakers import is_about_the_asker

Signals = dict[str, float]


class Weights(Struct, frozen=True, kw_only=True):
    """Each signal runs from 0 to about 1 before its weight. docs/ranking.md describes them."""

    keyword: float = 1.0
    coverage: float = 1.5
    phrase: float = 1.2
    meaning: float = 1.6
    topic: float = 2.2
    neighbours: float = 1.0
    reply: float = 1.5
    conversation_words: float = 1.8
    conversation_meaning: float = 1.8
    date: float = 2.9
    other_person: float = 0.8
    not_the_asker: float = 1.0
    brevity: float = 0.7
    exact: float = 1.0


# Meaning is 0 this far below the nearest chunks, as a share of their own spread.
MEANING_MARGIN = 0.5
# A few chunks say little about the spread, so it is taken to be at least this.
SMALL_STORE_SPREAD = 0.25
# A chunk with this share of the query's words counts as a full match, if there is none better.
FULL_MATCH = 0.6
FULL_LENGTH = 400
SATURATION = 1.2
TYPICAL_MESSAGES = 3
# Machine text loses the first share always, and up to the second where speech matches as well.
MACHINE_LOSS, OUTSPOKEN_LOSS = 0.15, 0.5
LEAST_SHARE = 0.2  # penalties never take more than the rest


def signals_of(pool: Pool, weights: Weights) -> dict[int, Signals]:
    """By span number, for each candidate that may be a hit."""
    return _Scorer(pool, weights).signals()


def weigher(weights: list[float]) -> Callable[[int], float]:
    """The total weight of the words in a bit set."""
    return cache(lambda words: sum(w for bit, w in enumerate(weights) if words >> bit & 1))


class _Scorer:
    def __init__(self, pool: Pool, weights: Weights) -> None:
        self._pool, self._weights = pool, weights
        self._all = candidates = pool.candidates
        self._weigh = weigher(pool.word_weights)
        self._top_bm25 = max((c.bm25 for c in candidates.values()), default=0.0) or 1.0
        best = max((self._weigh(c.words) for c in candidates.values()), default=0.0)
        self._full = best or 1.0
        self._trust = min(1.0, best / (FULL_MATCH * pool.query_weight)) if best else 0.0
        self._meaning = self._meanings()
        self._best_topic = max((c.topic for c in candidates.values()), default=0.0)
        self._about_asker = is_about_the_asker(pool.focus)

    def signals(self) -> dict[int, Signals]:
        hits = {n: c for n, c in self._all.items() if self._pool.by_meaning or c.bm25 or c.exact}
        signals = {number: self._own(candidate) for number, candidate in hits.items()}
        self._add_context(signals)
        spoken = max((self._weigh(c.words) for c in hits.values() if not c.is_machine), default=0)
        for number, own in signals.items():
            self._add_circumstances(hits[number], own, spoken)
        if top_exact := max((c.exact for c in hits.values()), default=0.0):
            best = max(sum(own.values()) for own in signals.values()) or 1.0
            for number, own in signals.items():
                own["exact"] = self._weights.exact * best * hits[number].exact / max(top_exact, 1)
        return signals

    def _coverage(self, words: int) -> float:
        return self._weigh(words) / self._full

    def _meanings(self) -> dict[int, float]:
        """From 0 to 1 whatever range the model's cosines have."""
        cosines = [c.cosine for c in self._all.values() if c.cosine is not None]
        nearest = nlargest(BY_MEANING, cosines) or [0.0]
        least = SMALL_STORE_SPREAD * (1 - len(nearest) / BY_MEANING)
        spread = max(nearest[0] - nearest[-1], least) * (1 + MEANING_MARGIN) or 1.0
        # Without a vector, a chunk is taken to mean what its words say.
        guess = self._trust * self._pool.by_meaning
        return {
            number: guess * self._coverage(c.words)
            if c.cosine is None
            else max(0.0, 1 - (nearest[0] - c.cosine) / spread)
            for number, c in self._all.items()
        }

    def _own(self, c: Candidate) -> Signals:
        weights, meaning = self._weights, self._meaning[c.span.span]
        return {
            "keyword": weights.keyword * c.bm25 / self._top_bm25
            + weights.coverage * self._coverage(c.words),
            "phrase": weights.phrase * min(1.0, c.pairs / self._full),
            "meaning": weights.meaning * meaning,
            "topic": weights.topic
            * (meaning * self._best_topic if c.cosine is None else max(c.topic, 0.0)),
        }

    def _add_context(self, signals: dict[int, Signals]) -> None:
        """Notes, files and machine text get what the best messages get, in proportion."""
        conversations = self._conversations()
        gains, alone = [], []
        for number, own in signals.items():
            c, base = self._all[number], sum(own.values())
            if c.is_machine or c.span.conversation is None:
                alone.append((own, base))
                continue
            own["neighbours"] = self._from_neighbours(c)
            own["conversation"] = conversations[c.span.conversation]
            gains.append((base, own["neighbours"] + own["conversation"]))
        typical = nlargest(TYPICAL_MESSAGES, gains)
        total = sum(base for base, _ in typical)
        rate = sum(gain for _, gain in typical) / total if total else USUAL_CONTEXT
        for own, base in alone:
            own["standalone"] = base * min(max(rate, USUAL_CONTEXT), MOST_CONTEXT)

    def _from_neighbours(self, c: Candidate) -> float:
        before, after = (self._all.get(number or 0) for number in (c.before, c.after))
        around = (before.words if before else 0) | (after.words if after else 0)
        score = self._weights.neighbours * self._coverage(around & ~c.words)
        if before and asks(before.text):
            match = (self._coverage(before.words) + self._meaning[before.span.span]) / 2
            score += self._weights.reply * match
        return score

    def _conversations(self) -> dict[str, float]:
        """BM25 with whole conversations as documents, as far as the candidates show them, and
        each one's nearest chunk."""
        counts: dict[str, Counter[int]] = {}
        nearest: dict[str, float] = {}
        bits = cache(lambda words: [bit for bit in range(words.bit_length()) if words >> bit & 1])
        for number, c in self._all.items():
            if (name := c.span.conversation) is not None and not c.is_machine:
                if name not in counts:
                    counts[name], nearest[name] = Counter(), 0.0
                for bit in bits(c.words):
                    counts[name][bit] += 1
                nearest[name] = max(nearest[name], self._meaning[number])
        holders = Counter(bit for count in counts.values() for bit in count)
        rarity = {
            bit: math.log(1 + (len(counts) - n + 0.5) / (n + 0.5))
            * self._pool.word_weights[bit] ** IDF_MIX
            for bit, n in holders.items()
        }
        words = {
            name: sum(rarity[bit] * n / (n + SATURATION) for bit, n in count.items())
            for name, count in counts.items()
        }
        top, weights = max(words.values(), default=0.0) or 1.0, self._weights
        return {
            name: weights.conversation_words * words[name] / top
            + weights.conversation_meaning * nearest[name]
            for name in counts
        }

    def _add_circumstances(self, c: Candidate, signals: Signals, spoken_weight: float) -> None:
        pool, weights = self._pool, self._weights
        if pool.periods:
            signals["date"] = weights.date * closeness(c.span.at, pool.periods)
        total = sum(signals.values())
        if c.is_machine:
            outspoken = min(1.0, spoken_weight / (self._weigh(c.words) or 1.0))
            loss = MACHINE_LOSS + (OUTSPOKEN_LOSS - MACHINE_LOSS) * outspoken
            signals["machine"] = -total * loss
        elif c.span.kind == "message":
            speaker = 0.0
            if pool.people and c.person and c.person not in pool.people:
                speaker = weights.other_person
            elif self._about_asker and c.span.role == "assistant" and not c.person:
                speaker = weights.not_the_asker
            brevity = weights.brevity * max(0.0, math.log(FULL_LENGTH / max(len(c.text), 20)))
            scale = min(1.0, total * (1 - LEAST_SHARE) / (speaker + brevity or 1.0))
            signals["speaker"], signals["brevity"] = -speaker * scale, -brevity * scale


USUAL_CONTEXT, MOST_CONTEXT, IDF_MIX = 0.5, 1.2, 0.0
