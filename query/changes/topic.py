"""What a question asks about, what kind of answer it takes, and of which time."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from projections.text.analysis import terms_of
from query.changes.grammar import CHANGE, NOVELTY, Clause, Mood, clauses_of
from query.changes.values import QUANTITIES, Kind, Value, masking_quantities, values_in
from query.search.question import asks, common_terms, irregular_forms

# `state`: how things are. `event`: what happened, which stays so. `earlier`: how things were.
# `past`: how they were, or what happened; only an outright change counts.
Tense = Literal["state", "event", "past", "earlier"]
Asking = Literal["who", "where", "why", "whether", "several", "what"]
Rarity = Callable[..., float]  # of a word, given its forms

_EMPTY = """use current currently now today still latest recent recently often long type kind
right days get go thing far previous previously before earlier originally first"""
_KINDS: tuple[tuple[str, frozenset[Kind]], ...] = (
    (r"how (?:often|frequently)", frozenset(("frequency", "day"))),
    (r"how long", frozenset(("duration", "size"))),
    (r"how many", frozenset(("number", "duration", "frequency"))),
    (r"how (?:much|large|big|old|far|fast)", QUANTITIES - {"day", "clock"}),
    (r"(?:what|which) time(?= (?:of|is|are|was|do|does|did))", frozenset(("clock",))),
    (r"(?:what|which) (?:day|date)(?= (?:of|is|are|was|do|does|did))", frozenset(("day",))),
    (r"^when", frozenset(("day", "clock", "frequency", "duration"))),
    (r"^whom?", frozenset(("name", "word"))),
)
_NOW = (
    r"\b(?:now|current(?:ly)?|latest|most recent(?:ly)?|these days|so far|still|today"
    r"|decided?|cho+se|pick(?:ed)?|settled?|agreed?|end(?:ed)? up)\b"
)
_EARLIER = (
    r"\b(?:previous(?:ly)?|former(?:ly)?|original(?:ly)?|initial(?:ly)?|earlier|at first)\b"
    r"|\b(?:did|was|were|had)\b.*\b(?:before|prior|first|old|use to)\b|\b(?:we|i) used to\b|^why\b"
)
# The first verb tells the tense.
_VERB = (
    r"\b(?:(did|was|were|had|(?:(?<=^who )|(?<=^what ))\w+[^e\W]ed)"
    r"|am|is|are|do|does|have|has|can)\b|'s"
)
_ACRONYM_AS_SUBJECT = r"(?:^|\b(?:for|as|[Oo]ur|[Tt]he) )([A-Z]{2,4})\b"
_YES_OR_NO = r"(?:am|is|are|do|does|did|have|has|can)\b"
_QUESTION_WORD = rf"(?:what|which|who|when|where|why|how)\b|{_YES_OR_NO}"
_SEVERAL = r"(?:what|which) (?:are|(?:\w+ ){0,3}?\w+[^su\W]s (?:do|does|have|has|is|are))\b"
_SEVERAL += r"|how (?:to|can|should|do (?:i|you)|does .* work)\b"  # there is more than one way


@dataclass(frozen=True, eq=False)
class Topic:
    text: str
    words: dict[frozenset[str], float]  # the forms of each, and its share of the whole
    terms: frozenset[str]  # of all of its words, even the common ones
    kinds: frozenset[Kind]  # of the answer; none if any will do
    tense: Tense = "state"
    asks: Asking = "what"
    is_asked: bool = True  # or else it was read off a statement

    @property
    def is_question(self) -> bool:
        """As against keywords or a quotation."""
        return asks(self.text) or bool(re.match(_QUESTION_WORD, self.text.lower().lstrip()))

    @property
    def is_of_the_past(self) -> bool:
        return self.tense in ("event", "past")

    def takes(self, value: Value) -> bool:
        """In "standup is at 10" the unit goes without saying."""
        is_bare = value.kind == "number" and not value.counts and self.asks != "who"
        return not self.kinds or value.kind in self.kinds or is_bare

    def cover(self, terms: Collection[str]) -> float:
        """The share of its words that are among these."""
        by_start = self._by_start
        met = {
            forms
            for term in terms
            if term[:4] in by_start
            for form, forms in by_start[term[:4]]
            if term.startswith(form) or form.startswith(term)
        }
        return sum(share for forms, share in self.words.items() if forms in met) if met else 0.0

    def without(self, terms: Collection[str]) -> "Topic":
        rest = {forms: share for forms, share in self.words.items() if forms.isdisjoint(terms)}
        return replace(self, words={forms: rest[forms] / sum(rest.values()) for forms in rest})

    @cached_property
    def _by_start(self) -> dict[str, list[tuple[str, frozenset[str]]]]:
        """The stemmer leaves "lint" and "linter" apart, and "prod" and "production"."""
        index: dict[str, list[tuple[str, frozenset[str]]]] = {}
        for forms in self.words:
            for form in forms:
                index.setdefault(form[:4], []).append((form, forms))
        return index


def topic_of(question: str, rarity: Rarity) -> Topic:
    lowered = question.lower().replace("’", "'").strip()
    rest, kinds = lowered, frozenset[Kind]()
    for pattern, own in _KINDS:
        if not kinds and (asked := re.search(rf"{pattern}\b", lowered)):
            rest, kinds = lowered.replace(asked[0], " ", 1), own
    words = _weighed(set(terms_of(rest)), rarity)
    terms = frozenset(terms_of(lowered)).union(*words)
    return Topic(question, words, terms, kinds, _tense(lowered), _asking(lowered))


def subject_of(statement: str, rarity: Rarity) -> Topic:
    """The question that a statement answers: its words, less the answer and the reason."""
    terms: set[str] = set()
    clauses = clauses_of(re.sub(r" and (?=will |then )", ", ", statement), frozenset())
    for clause in sorted(
        clauses, key=lambda c: all(v.kind == "word" for v in values_in(c, frozenset()))
    ):
        if clause.mood is Mood.STATED and not terms and not re.match("because|since", clause.text):
            cues = [found[0] for cue in (CHANGE, NOVELTY) for found in cue.matches(clause.text)]
            names = (v.terms for v in _answers_in(clause) if v.kind == "name")
            terms |= set(terms_of(masking_quantities(clause.text, " "))).difference(
                terms_of(" ".join(cues)), *names
            )
    words = _weighed(terms, rarity)
    return Topic(statement, words, frozenset().union(*words), frozenset(), is_asked=False)


def _answers_in(clause: Clause) -> list[Value]:
    """In "we use Jenkins for CI", CI is written like a name, but is what the statement is about."""
    roles = frozenset(terms_of(" ".join(re.findall(_ACRONYM_AS_SUBJECT, clause.text))))
    rest = list(values_in(clause, roles))
    has_answer = any(value.kind != "word" for value in rest)
    return rest if has_answer or not roles else list(values_in(clause, frozenset()))


def _weighed(terms: set[str], rarity: Rarity) -> dict[frozenset[str], float]:
    telling = sorted(terms.difference(common_terms(), terms_of(_EMPTY)))
    forms = (frozenset((term, *irregular_forms().get(term, ()))) for term in telling)
    # The root keeps one rare word from outweighing the rest.
    weights = {own: math.sqrt(rarity(*own)) for own in forms}
    return {own: weight / sum(weights.values()) for own, weight in weights.items()}


def _tense(question: str) -> Tense:
    if re.search(_EARLIER, question):
        return "earlier"
    verb = re.search(_VERB, question)
    if not (verb and verb[1]) or re.search(_NOW, question) or re.match(_YES_OR_NO, question):
        return "state"
    return (
        "past"
        if re.match(r"(?:what|which|who|where)\b.*\b(?:use|using|was|were)\b", question)
        else "event"
    )


def _asking(question: str) -> Asking:
    for word in ("who", "where", "why"):
        if question.startswith(word):
            return word
    if re.match(_YES_OR_NO, question):
        return "whether"
    return "several" if re.match(_SEVERAL, question) else "what"
