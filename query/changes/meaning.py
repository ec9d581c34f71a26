"""How alike claims are to each other and to the question: by vectors, or else by shared words."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from projections.catalog.records import Span
from query.changes.claims import Claim
from query.search.question import common_terms

if TYPE_CHECKING:
    from projections.embedders.embedder import Vectors
    from projections.vectors.index import VectorIndex

# Of the conversations that fit a question best, these are probably about something else.
BACKGROUND = slice(3, 6)
FIT_OF_COVER = 0.7  # the fit that having all of a question's words stands for


class Meaning:
    """By words. Each measure runs from 0 for unrelated texts to 1 for equal ones."""

    name = "words"  # of its weights

    def __init__(self, nearest: Sequence[Claim]) -> None:
        self._nearest = nearest

    @property
    def by_words(self) -> Meaning:
        return self

    @cached_property
    def background(self) -> float:
        """Where much is said on similar things, a near miss is likelier than a change."""
        fits = {claim: self._whole_fit(claim) for claim in self._nearest}
        best = {
            c.span.conversation or c.span.key: fits[c] for c in sorted(fits, key=fits.__getitem__)
        }
        return sum(sorted(best.values(), reverse=True)[BACKGROUND]) / 3

    def meet(self, spans: Collection[Span]) -> None:
        """These will be asked about."""

    def likeness(self, first: Claim, second: Claim) -> float:
        own, other = first.terms - common_terms(), second.terms - common_terms()
        return len(own & other) / (math.sqrt(len(own) * len(other)) or 1)

    def fit(self, claim: Claim) -> float:
        """The likeness to the question."""
        return FIT_OF_COVER * claim.cover

    def worth(self, claim: Claim) -> float:
        """As an answer. Having the question's words can only add to its fit."""
        return max(self.fit(claim), 0.6 * self.fit(claim) + 0.4 * claim.cover)

    def _whole_fit(self, claim: Claim) -> float:
        return self.fit(claim)


class ModelledMeaning(Meaning):
    """By the vectors that are stored. Running the model here would triple a search's time."""

    name = "meaning"

    def __init__(self, nearest: Sequence[Claim], vectors: VectorIndex, query: Vectors) -> None:
        from query.search.similarity import unrelated_cosine

        self._cache, self._query = vectors.cache, query
        hashes, rows = self._cache.get(claim.span.text_hash for claim in nearest)
        self._unrelated = unrelated_cosine(vectors.embedder, rows)
        self._stored: dict[int, Vectors] = dict(zip(hashes, rows, strict=True))
        super().__init__(nearest)
        self._by_words = Meaning(nearest)

    @property
    def by_words(self) -> Meaning:
        return self._by_words

    def meet(self, spans: Collection[Span]) -> None:
        if new := {span.text_hash for span in spans} - self._stored.keys():
            self._stored.update(zip(*self._cache.get(new), strict=True))

    def likeness(self, first: Claim, second: Claim) -> float:
        own, other = (self._stored.get(claim.span.text_hash) for claim in (first, second))
        if own is None or other is None:
            return super().likeness(first, second)
        return self._scaled(own, other)

    def fit(self, claim: Claim) -> float:
        fit = self._whole_fit(claim)
        # In a long text, the other subjects water the topic down.
        return fit if claim.is_whole else max(fit, (fit + super().fit(claim)) / 2)

    def _whole_fit(self, claim: Claim) -> float:
        vector = self._stored.get(claim.span.text_hash)
        return super().fit(claim) if vector is None else self._scaled(vector, self._query)

    def _scaled(self, first: Vectors, second: Vectors) -> float:
        return (float(first @ second) - self._unrelated) / (1 - self._unrelated)
