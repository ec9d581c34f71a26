"""What one message, note or commit says about a topic."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from projections.catalog.records import Span
from projections.labels.people import GIVEN_NAMES
from projections.text.analysis import terms_of
from query.changes.announcements import start_of
from query.changes.grammar import CHANGE, NOVELTY, Clause, Mood, clauses_of, is_episode
from query.changes.topic import Topic
from query.changes.values import QUANTITIES, Value, has_quantity, is_everyday, values_in
from query.context.quotations import sentences_of
from query.search.question import common_terms, person_speaking
from query.work.pastes import own_words

SHORT = 160  # characters
FULL_COVER = 0.6  # of the topic's words, from which a sentence is about it
_REFERS_BACK = re.compile(r"\b(?:it|its|ones?|them|that|instead|now)\b", re.I)
_CHOICE = r"(?i:(?:\w+(?:\(.*\))?!?: )?(?:use|require|set|pin|default|target|prefer|adopt)\b)"
# Two commits of one type are not for that about one thing.
_COMMIT_TYPE = (
    r"(?i)^(?:build|chore|ci|deps|docs?|feat|fix|perf|refactor|style|tests?)(?:\((.*?)\))?!?: +"
)
_DONE = r"(?:I(?:'ve| have)?(?: now| also)? [a-z]+|[A-Z][a-z]+)ed\b[^.\n]* (?:to|with) "
# Each has one group, for whose thing it is.
_OTHER_SUBJECT = (
    r"([A-Z]\w+[^s\W]) (?:\w+[^s\W]s|(?:moved|switched|went) (?:to|with|from))\b"
    r"|(?i:(?:(?:for|on|in|at|over at) )?the (?!whole|entire|same)(\w+) "
    r"(?:team|project|repo|app|plan|tier)\b"
    r"|(?:th\w+ |my |our |a )?(?!let|that|there|here)(\w{3,})'s \w+ (?:\w+ )?(?:is|are|has|\w+s)\b"
    r"|(?:.* (?:at|of) )?(?:our|my|the|a|one) "
    r"(customer|client|vendor|supplier|landlord|agency|contractor|user)s? "
    r"|.*\b(staging|sandbox|laptop|locally|(?<=my )machine)\b)"
)
_HAS_HAPPENED = r"(?i)\b(?:now|(?:switch|mov|migrat|replac|dropp)ed)\b"
_SEVERAL_SUBJECTS = r"(?s)\? |[.!] .*\?|(?:[.!] |\n).*(?:[.!] |\n)"
_THEY = r"\b(?:they|their|theirs|he|she|his|her)\b"


@lru_cache(maxsize=4096)
def prose_of(span: Span, text: str) -> list[str]:
    """Its sentences, without what was pasted. Of a commit, the subject, if that makes a choice."""
    if span.kind == "commit":
        text = re.sub(r" \(#\d+\)$", "", text.partition("\n")[0]) * (span.part == 0)
        text *= CHANGE.is_in(text) or bool(re.match(_CHOICE, text))
        text = re.sub(_COMMIT_TYPE, r"\1: ", text).removeprefix(": ")
    elif "\n" in text and span.role != "assistant":
        text = own_words(text)
    person = person_speaking(span, text)
    if person and (person == span.speaker or person.split()[0] in GIVEN_NAMES):  # not "Proposal"
        text = text.removeprefix(f"{person}: ")
    return sentences_of(text)


def _on_the_topic(sentences: list[str], topic: Topic, also: frozenset[str]) -> list[str]:
    """The best sentence, and the next one if it goes on with it."""
    wants_quantity = bool(topic.kinds & QUANTITIES)

    def worth(sentence: str) -> float:
        terms = terms_of(sentence)
        own = topic.cover(terms) + 0.5 * (not also.isdisjoint(terms))
        return own + 0.3 * bool(own and wants_quantity and has_quantity(sentence))

    worths = list(map(worth, sentences))
    if not any(worths):
        worths = [0.2 * CHANGE.is_in(sentence) for sentence in sentences]
    best = max(range(len(worths)), key=lambda n: worths[n] - 0.25 * sentences[n].endswith("?"))
    first, *rest = sentences[best : best + 2]
    for following in rest:
        is_due = wants_quantity and has_quantity(following) and not has_quantity(first)
        goes_on = worths[best + 1] or is_due or _REFERS_BACK.search(following)
        if goes_on and not following.endswith("?"):
            return [first, following]
    return [first]


@dataclass(eq=False)
class Claim:
    """Most are never read closely, so each part is worked out when it is first asked for."""

    span: Span
    whole: str  # the chunk's text
    topic: Topic
    also: frozenset[str] = frozenset()  # terms that bear on the topic besides its own: an answer's
    zone: str = "UTC"

    @cached_property
    def whole_terms(self) -> frozenset[str]:
        return frozenset(terms_of(self.whole))

    @cached_property
    def is_whole(self) -> bool:
        """Whether the text is about one thing: two short statements at most, or a question."""
        return len(self.whole) <= SHORT and not re.search(_SEVERAL_SUBJECTS, self.whole)

    @cached_property
    def prose(self) -> list[str]:
        return prose_of(self.span, self.whole)

    @cached_property
    def sentences(self) -> list[str]:
        """Those that bear on the topic."""
        if self.is_whole or not self.prose:
            return self.prose
        return _on_the_topic(self.prose, self.topic, self.also)

    @cached_property
    def is_aside(self) -> bool:
        """Whether it only brushes the topic, among other matters."""
        statements = sum(not sentence.endswith("?") for sentence in self.prose)
        return not self.is_whole and statements > 1 and self.cover < FULL_COVER

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms_of(self.text))

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    @cached_property
    def cover(self) -> float:
        return self.topic.cover(self.terms)

    @cached_property
    def person(self) -> str | None:
        return person_speaking(self.span, self.whole)

    @property
    def is_assistants(self) -> bool:
        return self.span.role == "assistant" and not self.person

    @cached_property
    def clauses(self) -> list[Clause]:
        return [c for sentence in self.sentences for c in clauses_of(sentence, self.topic.terms)]

    @cached_property
    def stated(self) -> list[Clause]:
        """The clauses that say how things are. An exception or a refusal takes all of them back."""
        moods = [clause.mood for clause in self.clauses]
        stated = [clause for clause in self.clauses if clause.mood is Mood.STATED]
        text = " ".join(clause.text for clause in stated)
        is_refused = moods[-1:] == [Mood.REFUSED] or (
            moods[:1] == [Mood.REFUSED] and not self.topic.cover(terms_of(text))
        )
        is_taken_back = Mood.PASSING in moods or (is_refused and not re.search(_HAS_HAPPENED, text))
        return [] if is_taken_back else stated

    @cached_property
    def stated_text(self) -> str:
        return ", ".join(clause.text for clause in self.stated)

    @cached_property
    def stated_terms(self) -> frozenset[str]:
        return frozenset(terms_of(self.stated_text))

    @cached_property
    def is_hedged(self) -> bool:
        """Whether the topic comes up only in what is asked, supposed or refused."""
        return not self.stated or (self.cover > 0 and not self.topic.cover(self.stated_terms))

    @cached_property
    def tells_of_change(self) -> bool:
        text = ", ".join(c.text for c in self.stated if not c.text.startswith("because"))
        return "->" in text or "→" in text or CHANGE.is_in(text, self.topic.terms)

    @cached_property
    def tells_news(self) -> bool:
        return NOVELTY.is_in(self.stated_text, self.topic.terms)

    @cached_property
    def is_episode(self) -> bool:
        return all(is_episode(clause.text, self.topic.terms) for clause in self.stated)

    @cached_property
    def values(self) -> list[Value]:
        """Of the kinds that the topic takes."""
        own = self.topic.terms | frozenset(terms_of(self.person or ""))
        found = (value for clause in self.stated for value in values_in(clause, own))
        return [value for value in found if self.topic.takes(value)]

    @cached_property
    def answers(self) -> list[Value]:
        """Of its values, those nearest to the topic's words, and none that gives a reason."""
        values = [
            v for v in self.values if not v.is_left and not v.clause.text.startswith("because")
        ]
        definite = [value for value in values if value.kind != "word"]
        if beside := [value for value in definite if self.topic.cover(terms_of(value.clause.text))]:
            return beside
        by_worth = sorted(
            self.sentences, key=lambda sentence: -self.topic.cover(terms_of(sentence))
        )
        for number, sentence in enumerate(by_worth):
            is_bound = (
                not (number and self.cover) or self.topic.kinds or _REFERS_BACK.search(sentence)
            )
            own = [v for v in definite or values if v.clause.text in sentence.replace("’", "'")]
            if own and is_bound:
                return own
        return []

    @cached_property
    def begins(self) -> int:
        """When what it says holds from."""
        return start_of(self.sentences, self.answers, self.span.at, self.zone)

    @property
    def other_names(self) -> list[Value]:
        """Those in a sentence that has no part in its answer."""
        rest = [
            sentence.replace("’", "'")
            for sentence in self.sentences
            if not (self.topic.cover(terms_of(sentence)) or _REFERS_BACK.search(sentence))
        ]
        rest = [each for each in rest if not any(v.clause.text in each for v in self.answers)]
        return [
            v for v in self.values if v.kind == "name" and any(v.clause.text in s for s in rest)
        ]

    def is_personal_to_another(self, other: Claim) -> bool:
        """Whether its speaker tells of themselves here, and is not the other's."""
        is_anothers = self.person not in (None, other.person)
        return is_anothers and bool(re.search(r"\b(?:I|[Mm]y)\b", self.text))

    @property
    def may_report_work(self) -> bool:
        return bool(re.search(rf"(?:^|[.!:] |\n){_DONE}", self.whole))

    @cached_property
    def reports_own_work(self) -> bool:
        """As an assistant's "I changed the port to 9090" does."""
        return any(re.match(_DONE, c.text) and CHANGE.is_in(c.text) for c in self.stated)

    def is_about_another(self, known: frozenset[str]) -> bool:
        """Whether the topic stands with a project or person that is not among the `known` terms."""
        known |= self.topic.terms | frozenset(terms_of(self.span.wing))
        return any(
            self._has_other_subject(clause, known) or self._is_theirs(clause)
            for clause in self.stated
            if not self.cover or self.topic.cover(terms_of(clause.text))
        )

    def _has_other_subject(self, clause: Clause, known: frozenset[str]) -> bool:
        subject = re.match(_OTHER_SUBJECT, clause.text)
        if not subject or (
            subject[1] and (self.topic.asks == "who" or is_everyday(subject[1].lower()))
        ):
            return False
        owner = frozenset(terms_of(subject[subject.lastindex or 0]))
        values = values_in(clause, known | owner) if owner - known - common_terms() else ()
        # Not "Biome replaces ESLint".
        return any(v.kind != "word" and not (v.is_left and subject[1]) for v in values)

    def _is_theirs(self, clause: Clause) -> bool:
        """Unless "they" can mean what the topic is about."""
        they = re.search(_THEY, clause.text.lower())
        if not they or they[0] in self.topic.terms or re.search(r"\b(?:I|[Ww]e)\b", clause.text):
            return False
        before = self.text.partition(clause.text)[0] + clause.text[: they.start()]
        has_value = any(value.clause is clause and value.kind != "word" for value in self.values)
        return has_value and not self.topic.cover(terms_of(before))
