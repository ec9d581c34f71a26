"""Puts the claims about one topic in order, as steps of which each replaces the one before."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from projections.catalog.records import Span
from query.changes.claims import Claim
from query.changes.evidence import only_comments, replaces
from query.changes.meaning import Meaning
from query.changes.steps import Step
from query.changes.values import QUANTITIES, has_quantity

NEAR = 0.4  # from which a claim with the same answer is about the same thing
LEAST_LIKENESS = 0.25
LEAST_COVER = 0.28  # of the topic, as a share of the anchor's
LEADING_LOSS = 0.15  # an earlier claim that fits the question this much worse is a mere mention


class Replacement(NamedTuple):
    by: Span
    words: str  # those of `by` that are the evidence
    at: int

    @classmethod
    def of(cls, step: Step) -> "Replacement":
        return cls(step.claim.span, step.claim.text, step.begins)


class Chain:
    def __init__(self, anchor: Claim, claims: Iterable[Claim], meaning: Meaning) -> None:
        """`anchor` is the claim that best answers the question."""
        self.anchor, self.topic = anchor, anchor.topic
        self.steps = [Step.of(anchor)]
        self.others: list[Claim] = []  # that are no answer
        self.overruled: list[Claim] = []  # later ones that replace nothing, after all
        self.worth = meaning.worth(anchor)
        self._meaning = meaning
        rest = (claim for claim in claims if claim.span.key != anchor.span.key)
        ordered = sorted([anchor, *rest], key=lambda c: (c.span.at, c.span.position, c.span.id))
        place, answer = ordered.index(anchor), self.steps[0].terms
        for claims_in_turn, take in (
            (reversed(ordered[:place]), self._prepend),
            (ordered[place + 1 :], self._append),
        ):
            for claim in claims_in_turn:
                if not self._is_near(claim):
                    self.others.append(claim)
                elif claim.is_whole or answer.isdisjoint(claim.whole_terms):
                    take(claim)
                else:
                    take(replace(claim, also=answer))

    def replacements(self, until: int) -> dict[str, Replacement]:
        """By the key of what is replaced. A later step may overtake one that was announced."""
        found: dict[str, Replacement] = {}
        for number, old in enumerate(self.steps[:-1], 1):
            new = min(self.steps[number:], key=lambda step: step.begins)
            if new.begins <= until:
                found |= {claim.span.key: Replacement.of(new) for claim in old.claims}
        return found

    def is_lesser(self, claim: Claim) -> bool:
        """Whether one of the others gives no answer, or fits the question worse."""
        is_no_answer = claim.is_hedged or claim.is_episode or not Step.of(claim).answer
        margin = -0.05
        if is_no_answer or claim.is_about_another(self.anchor.terms):
            margin = 0.25 if self.anchor.cover >= NEAR and self.steps[-1].answer else 0.1
        fit = self._meaning.fit
        return fit(claim) < max(fit(step.claim) for step in self.steps) + margin

    def _is_near(self, claim: Claim) -> bool:
        """A first look, which spares most texts the reading of their grammar."""
        anchor, topic = self.anchor, self.topic
        if anchor.is_personal_to_another(claim):
            return False
        answers = (step.names if topic.is_of_the_past else step.terms for step in self.steps)
        if any(answer & claim.whole_terms for answer in answers):
            return True
        if topic.is_of_the_past or (claim.is_assistants and not claim.may_report_work):
            return False
        if topic.kinds & QUANTITIES and not has_quantity(claim.whole):
            return False
        if self._meaning.likeness(anchor, claim) >= LEAST_LIKENESS * (1 if claim.is_whole else 2):
            return True
        least = LEAST_COVER * anchor.cover
        return topic.cover(claim.whole_terms) > least and claim.cover > least

    def _prepend(self, claim: Claim) -> None:
        first, meaning = self.steps[0], self._meaning
        may_lead = not (claim.is_assistants or claim.is_hedged or claim.is_episode)
        older = Step.of(claim) if may_lead else None
        if older and replaces([older], first.claim, meaning):
            first.answer = Step.of(first.claim, older).answer
            self.steps.insert(0, older)
        elif self._repeats(first, claim):
            first.repeats.append(claim)
            if older and self._says_as_much(claim, first.claim):
                first.claim, first.repeats = claim, first.claims[:-1]
        elif older and len(self.steps) == 1 and only_comments(older, first.claim, meaning):
            self.steps, self.overruled = [older], self.overruled + first.claims
        else:
            self.others.append(claim)

    def _says_as_much(self, claim: Claim, later: Claim) -> bool:
        if claim.span.conversation == (later.span.conversation or ""):
            return claim.cover >= 0.7 * later.cover
        return self._meaning.fit(claim) >= self._meaning.fit(later) - LEADING_LOSS

    def _append(self, claim: Claim) -> None:
        last, may_lead = self.steps[-1], not claim.is_assistants or claim.reports_own_work
        if may_lead and replaces(self.steps, claim, self._meaning):
            self.steps.append(Step.of(claim, last))
            return
        # An assistant may go on giving an answer that no longer holds.
        steps = reversed(self.steps) if claim.is_assistants else [last]
        step = next((step for step in steps if self._repeats(step, claim)), None)
        (step.repeats if step else self.others).append(claim)

    def _repeats(self, step: Step, claim: Claim) -> bool:
        is_in_words = QUANTITIES.isdisjoint(value.kind for value in step.answer)
        if is_in_words and step.terms.isdisjoint(claim.terms):
            return False  # spares reading its grammar
        same = [value for value in claim.values if any(map(value.is_same, step.answer))]
        if not same or any(value.is_left for value in same):
            return False
        if " and " in same[0].clause.text and len(claim.answers) > len(step.answer):
            return False  # a longer list says more than the old one did
        cover = claim.cover
        return cover >= 2 * NEAR or cover + self._meaning.likeness(step.claim, claim) >= 2 * NEAR
