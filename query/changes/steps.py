"""An answer to a question, and whether the words of a later claim conflict with it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from projections.text.analysis import terms_of
from query.changes.announcements import is_done
from query.changes.claims import Claim
from query.changes.grammar import NEGATION, REMOVAL, is_episode
from query.changes.values import QUANTITIES, Value, is_left
from query.search.question import common_terms

BESIDE = 0.4  # of the topic's words that the old claim has
_PLACE = r"\b(?:in|on|at|under|above|inside|behind|into|to) (?:an?|the|my|our) (\w+)"


@dataclass(eq=False)
class Step:
    claim: Claim  # the first to give this answer
    answer: list[Value]
    repeats: list[Claim] = field(default_factory=list)

    @classmethod
    def of(cls, claim: Claim, after: Step | None = None) -> Step:
        old = after.terms if after else frozenset()
        taken = [value for value in claim.values if not value.is_left and not value.terms <= old]
        return cls(claim, [v for v in taken if v in claim.answers] or (taken if after else []))

    @property
    def claims(self) -> list[Claim]:
        return [self.claim, *self.repeats]

    @property
    def begins(self) -> int:
        """An announced change may be made early. An assistant may only be saying it back."""
        if self.claim.begins == self.claim.span.at:
            return self.claim.begins
        later = (claim for claim in self.repeats if not claim.is_assistants)
        made = (claim.begins for claim in later if claim.tells_of_change and is_done(claim.text))
        return max(self.claim.span.at, min((self.claim.begins, *made)))

    @property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*(value.terms for value in self.answer))

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(value.terms for value in self.answer if value.kind == "name"))

    @property
    def is_vague(self) -> bool:
        """Plain words are an answer only in a text that is about the question."""
        is_plain = all(value.kind == "word" for value in self.answer)
        return is_plain and self.claim.is_aside and self.claim.topic.asks != "where"

    def is_left_by(self, claim: Claim) -> bool:
        return any(value.is_left and value.terms & self.terms for value in claim.values)

    def is_named_in(self, claim: Claim) -> bool:
        """Plain words and single digits come up by chance."""
        said = claim.stated_terms.union(*(value.terms for value in claim.values))
        named = (term for v in self.answer if v.kind != "word" for term in v.terms & said)
        return any(len(term) > 1 or term.isalpha() for term in named)


class Conflict(NamedTuple):
    kind: Literal["gives up", "turns away", "new quantity", "new name", "new word", "unclear"]
    values: list[Value]  # the new ones


def conflict_of(steps: Sequence[Step], new: Claim) -> Conflict | None:
    """With the last step, if the two are about the same thing."""
    topic, old, before = new.topic, steps[-1], steps[-1].claim
    if not (old.answer or topic.is_question):  # keywords that are themselves the answer
        return None
    if old.is_vague or before.is_personal_to_another(new):
        return None
    if not new.stated or new.is_about_another(before.terms):
        return None
    if _is_about_the_rest(old, new):
        return None
    if _gives_up(old, new):
        return Conflict("gives up", [])
    # Events add up, and so do a list's members and the turns of one conversation.
    adds_up = topic.asks == "several" or new.span.conversation == (before.span.conversation or "")
    if new.is_hedged or topic.is_of_the_past or (adds_up and not new.tells_of_change):
        return None
    values = [value for value in new.values if not value.is_left]
    if not (new.tells_of_change or new.tells_news):
        values = [value for value in values if not is_episode(value.clause.text, topic.terms)]
    if quantities := [value for value in values if _displaces(value, old, new)]:
        return Conflict("new quantity", quantities)
    if topic.kinds & QUANTITIES:
        return None
    if old.answer and all(value.kind in QUANTITIES for value in old.answer):
        return _unclear(old, new)
    known = before.terms.difference(*(step.terms for step in steps[:-1])) | old.terms
    fresh = [value for value in values if value.kind not in QUANTITIES and value.terms - known]
    if not (new.is_whole or (new.tells_of_change and old.is_named_in(new))):
        # Among other matters, a name must stand with the topic's words.
        fresh = [v for v in fresh if topic.cover(terms_of(v.clause.text)) >= BESIDE * before.cover]
    return _by_name(old, new, fresh)


def _is_about_the_rest(old: Step, new: Claim) -> bool:
    """After "We chose Postgres. Tomas owns billing", news of Tomas is none of the database."""
    if new.cover or not old.answer or old.is_named_in(new):
        return False
    return any(not new.terms.isdisjoint(value.terms) for value in old.claim.other_names)


def _by_name(old: Step, new: Claim, fresh: list[Value]) -> Conflict | None:
    names = [value for value in fresh if value.kind == "name"]
    kept = [
        v for v in new.values if not v.is_left and not is_episode(v.clause.text, new.topic.terms)
    ]
    if any(value.kind == "name" and any(map(value.is_same, kept)) for value in old.answer):
        if apart := [name for name in names if old.terms.isdisjoint(terms_of(name.clause.text))]:
            return Conflict("turns away", apart)  # "Sentry is too dear, errors go to Rollbar"
        if not (names and new.tells_of_change):
            return None
    if names and old.names:
        return Conflict("new name", names)
    places = set(re.findall(_PLACE, new.stated_text)) if new.topic.asks == "where" else set()
    if fresh and places and places.isdisjoint(re.findall(_PLACE, old.claim.text)):
        return Conflict("new name", fresh)
    if fresh and old.terms.isdisjoint(new.stated_terms):
        return Conflict("new word", fresh) if new.tells_of_change or not new.is_aside else None
    return _unclear(old, new)


def _unclear(old: Step, new: Claim) -> Conflict | None:
    """As "we unplugged the fax" is. Its wording must decide."""
    is_repeat = any(value.is_same(other) for value in new.values for other in old.answer)
    is_plain = new.is_whole and new.cover and new.topic.is_question
    return Conflict("unclear", []) if is_plain and not is_repeat else None


def _gives_up(old: Step, new: Claim) -> bool:
    if old.is_left_by(new):
        return True
    asks_whether = new.topic.asks == "whether" and not NEGATION.is_in(old.claim.text)
    if asks_whether and new.cover and REMOVAL.is_in(new.stated_text):
        return True
    given_up = old.terms
    if asks_whether:
        given_up = old.claim.terms - common_terms()
    elif all(value.kind == "word" for value in old.answer):  # "no more develop branch"
        given_up = old.claim.terms - common_terms() - new.topic.terms
    return any(
        is_left(clause.text, *word.span())
        for clause in (new.stated if given_up & new.stated_terms else ())
        for word in re.finditer(r"[^\W\d]\w*", clause.text)
        if not given_up.isdisjoint(terms_of(word[0]))
    )


def _displaces(value: Value, old: Step, new: Claim) -> bool:
    """Where a claim has the old quantity too, the one that comes last counts."""
    rivals = [other for other in old.answer if other.rivals(value, new.topic.terms)]
    if not rivals or value.terms & old.terms:
        return False
    rivals = [other for other in rivals if other.kind == value.kind] or rivals
    rest = new.stated[new.stated.index(value.clause) :]
    is_repeated = any(v.clause in rest and any(map(v.is_same, rivals)) for v in new.values)
    is_listed = value.kind in ("day", "clock") and " and " in value.clause.text
    return new.tells_of_change or new.tells_news or is_listed or not is_repeated
