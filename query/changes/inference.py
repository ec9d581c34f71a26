"""Finds, among a search's hits, the statements that answer it and how they follow each other."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from projections.catalog.records import STATING_KINDS, Filters, Span
from projections.reader import Reader
from projections.text.analysis import terms_of
from projections.text.searcher import Clause
from query.changes.chain import Chain
from query.changes.claims import Claim
from query.changes.meaning import Meaning, ModelledMeaning
from query.changes.steps import Step
from query.changes.topic import Topic
from query.facts.related import facts_named_in, words_of
from query.search.question import named_in

if TYPE_CHECKING:
    from projections.embedders.embedder import Vectors
    from projections.vectors.index import VectorIndex

WINGS = 3
BY_PEOPLE, BY_ASSISTANTS = 14, 8  # how many of a wing's best hits are read
FOLLOW_UPS = 8
ANCHORS = 8  # among which the best answer is sought
LEAST_WORTH, TIE = 0.27, 0.05
FACTS = 20


class Inference:
    def __init__(
        self,
        reader: Reader,
        topic: Topic,
        vectors: VectorIndex | None = None,
        query: Vectors | None = None,
    ) -> None:
        self._reader, self._topic, self._vectors, self._query = reader, topic, vectors, query

    def chains(self, ranked: Sequence[Span]) -> list[Chain]:
        """One for each of the best wings: a project's choices do not replace another's."""
        stating = [span for span in ranked if span.kind in STATING_KINDS]
        wings = list(dict.fromkeys(span.wing for span in stating[:BY_PEOPLE]))[:WINGS]
        chains = (self._best([span for span in stating if span.wing == wing]) for wing in wings)
        return [chain for chain in chains if chain]

    def following(self, anchor: Claim) -> Chain:
        """From a given statement on, by keyword."""
        later = self._claims(self._follow_ups(anchor), anchor.topic)
        meaning = Meaning([anchor, *(claim for claim in later if not claim.is_assistants)])
        return self._standing(anchor, later, meaning)

    def _best(self, ranked: list[Span]) -> Chain | None:
        topic, spoken = self._topic, [span for span in ranked if span.role != "assistant"]
        people = self._claims(spoken[:BY_PEOPLE], topic)
        if named := named_in(topic.text, filter(None, {claim.person for claim in people})):
            # The name stands before each of their turns, and says nothing of the topic.
            topic = topic.without(terms_of(" ".join(named)))
            people = self._claims([claim.span for claim in people if claim.person in named], topic)
        if self._vectors and self._query is not None:
            meaning: Meaning = ModelledMeaning(people, self._vectors, self._query)
        else:
            meaning = Meaning(people)
        replies = [span for span in ranked if span.role == "assistant"][:BY_ASSISTANTS]
        known, chains = {claim.span for claim in people}, []
        for anchor in _anchors(people, meaning):
            spans = dict.fromkeys(replies + self._follow_ups(anchor))
            claims = people + self._claims([span for span in spans if span not in known], topic)
            meaning.meet([claim.span for claim in claims])
            chains.append(self._standing(anchor, claims, meaning))
            if len(chains[-1].steps) > 1:
                return chains[-1]
        return chains[0] if chains else None

    def _claims(self, spans: Sequence[Span], topic: Topic) -> list[Claim]:
        texts = self._reader.texts(spans)
        return [Claim(span, texts[span.chunk], topic, zone=self._reader.zone) for span in spans]

    def _follow_ups(self, anchor: Claim) -> list[Span]:
        """What drops ESLint may have no word of a question about the linter."""
        step, topic = Step.of(anchor), anchor.topic
        if step.is_vague:
            return []
        terms = step.names if topic.is_of_the_past else step.terms.union(*topic.words)
        clauses = [Clause((term,)) for term in sorted(terms)]
        later = Filters(wing=anchor.span.wing, since=anchor.span.at + 1)
        found = self._reader.keywords.search(clauses, later, 3 * FOLLOW_UPS, machine_text=False)
        spans = [span for span, _ in found if span.kind in STATING_KINDS]
        return sorted(spans, key=lambda span: span.role == "assistant")[:FOLLOW_UPS]

    def _standing(self, anchor: Claim, claims: list[Claim], meaning: Meaning) -> Chain:
        """Without the steps that somebody has overruled."""
        overruled: list[Claim] = []
        while True:
            gone = {claim.span.key for claim in overruled}  # a chain may hold copies of claims
            chain = Chain(anchor, [c for c in claims if c.span.key not in gone], meaning)
            wrong = next(
                (pair for pair in pairwise(chain.steps) if self._is_overruled(*pair)), None
            )
            if wrong is None:
                chain.overruled += overruled
                return chain
            overruled += wrong[1].claims
            anchor = wrong[0].claim if anchor in overruled else anchor

    def _is_overruled(self, old: Step, new: Step) -> bool:
        """By a dismissal, or by a fact which says that the old answer holds."""
        keys = {claim.span.key for claim in old.claims}
        if dismissals := self._reader.dismissals(keys):
            items = filter(None, (self._reader.item_by_key(c.span.key) for c in new.claims))
            if any(dismissal.covers(item) for item in items for dismissal in dismissals):
                return True
        graph = self._reader.facts_in(old.claim.span.wing)
        return any(
            old.terms.intersection(terms_of(fact.object))
            and (
                keys.intersection(fact.sources)
                or old.claim.topic.cover(terms_of(" ".join(words_of(fact.predicate))))
            )
            for fact in facts_named_in(graph, f"{old.claim.text} {self._topic.text}", FACTS)
        )


def _credit(claim: Claim) -> float:
    is_own = not (claim.is_episode and not claim.tells_news) and not claim.is_about_another(
        frozenset()
    )
    return (1 if Step.of(claim).answer else 0.75) * (1 if is_own else 0.65)


def _anchors(claims: list[Claim], meaning: Meaning) -> list[Claim]:
    """The claim that best answers the question, and another if it does so nearly as well."""
    fits = {claim: meaning.worth(claim) for claim in claims[:ANCHORS]}
    least, worths = max(LEAST_WORTH, 0.55 * max(fits.values(), default=0.0)), {}
    for claim in sorted(fits, key=lambda claim: -fits[claim]):
        if fits[claim] >= least and not claim.is_hedged:
            worths[claim] = fits[claim] * _credit(claim)
            least = max(least, worths[claim] - TIE)
    return sorted((c for c in worths if worths[c] >= least), key=lambda c: -worths[c])[:2]
