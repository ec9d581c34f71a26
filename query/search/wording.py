"""How much of a question each candidate says, in the same words or in related ones."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from query.search.candidates import Candidate
from query.search.related_words import Sense

Said = dict[int, float]  # by a word's place in the question, the worth of its best match

# A few peers say little, so this many more are taken to be like all the candidates.
ASSUMED_PEERS = 5
RAREST, FULL_RARITY = 0.01, 4.0  # a share of the peers, and about minus its logarithm


class Wording:
    """A word weighs by its rarity among a chunk's peers: the candidates of its wing and kind.

    "Queue" is rare in a store, but does not tell one commit of a queue's library from another.
    """

    def __init__(self, senses: Sequence[Sense], candidates: Sequence[Candidate]) -> None:
        self._meant: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
        for word, sense in enumerate(senses):
            for term, worth in sense.items():
                self._meant[term].append((word, worth))
        self._terms = frozenset(self._meant)
        self._said = {c.span.span: self._in(c.document.terms) for c in candidates}
        peers: defaultdict[tuple[str, str], list[Said]] = defaultdict(list)
        for c in candidates:
            peers[c.span.wing, c.span.kind].append(self._said[c.span.span])
        count = len(senses)
        assumed = [ASSUMED_PEERS * n / len(candidates) for n in _totals(self._said.values(), count)]
        # Between the sum and the mean of its words, since a long question is seldom said whole.
        scale = FULL_RARITY * math.sqrt(count)
        self._weights = {
            name: [
                -math.log(min(1.0, (n + more) / (len(own) + ASSUMED_PEERS) + RAREST)) / scale
                for n, more in zip(_totals(own, count), assumed, strict=True)
            ]
            for name, own in peers.items()
        }

    def of(self, c: Candidate, terms: frozenset[str] | None = None) -> float:
        """From 0 to about 1: for all of the chunk, or for `terms` of it."""
        said = self._said[c.span.span] if terms is None else self._in(terms)
        weights = self._weights[c.span.wing, c.span.kind]
        return sum([weights[word] * worth for word, worth in said.items()])

    def _in(self, terms: frozenset[str]) -> Said:
        said: Said = {}
        for term in self._terms & terms:
            for word, worth in self._meant[term]:
                if worth > said.get(word, 0.0):
                    said[word] = worth
        return said


def _totals(chunks: Iterable[Said], count: int) -> list[float]:
    totals = [0.0] * count
    for said in chunks:
        for word, worth in said.items():
            totals[word] += worth
    return totals
