"""One conversation in brief. Nothing is paraphrased: every part is a quotation or a count."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import chain, dropwhile, pairwise
from typing import Literal, NamedTuple

from msgspec import Struct

from projections.catalog.paths import relative_to
from projections.catalog.records import Span, place_of
from projections.catalog.work import Session, ToolCall
from projections.reader import Reader
from query.answers import joined_parts, shown_time
from query.context.quotations import excerpt, key_sentence, sentences_of, stands_alone
from query.work.choices import (
    CLOSING_SENTENCES,
    asked_with_a_tool,
    closing_questions,
    is_choice,
    offer_taken,
)
from query.work.directives import Directive, directives_in
from query.work.goals import main_goal
from query.work.outcomes import judged, was_refused
from query.work.pastes import is_template, own_words
from query.work.plans import open_steps
from query.work.prompts import BARE_COMMAND, goes_on, questions_by_answer, with_command
from query.work.setbacks import LONGEST_COMMAND, PARTS_READ, Setbacks, described

LONGEST_REQUEST, LONGEST_ENDING = 240, 320
_HEADINGS = re.compile(r"\A(?:\s*#{1,6} .*\n)+")
_LEAVES_WORK = re.compile(
    r"\b(?:next steps?|still (?:to do|fail\w*|broken|needs?|open|missing)|not yet"
    r"|remains? (?:to|broken|failing|open|pending|un(?:done|fixed|resolved|tested|verified))"
    r"|what remains|remain(?:s|ing)(?=\W*(?:[:.;,]|$))|remaining (?:\w+ )?"
    r"(?:blocker|bug|error|failure|gap|issue|item|phase|problem|question|step|task|test|work)s?"
    r"|left to do|todo(?=: )|follow-up|(?:did|could|have)(?:n't| not)"
    r"|want me to|sh(?:all|ould) i)\b",
    re.IGNORECASE,
)
_NOTHING_LEFT = re.compile(r"\W*(?:No|Nothing|None)(?: [\w-]+){0,5} remain(?:s|ing)?\W*$")
_THANKS = re.compile(
    r"(?:thank|cheers)(?!.*(?:\?|\b(?:now|next|please|also|but)\b))", re.IGNORECASE
)


class Offer(Struct, frozen=True):
    """The assistant's question, or the options that an answer picked."""

    id: str
    text: str


def with_offer(answer: str, offer: Offer | None) -> str:
    return f'{answer} (in answer to "{offer.text}" [{offer.id}])' if offer else answer


class Quote(Struct, frozen=True):
    """On one line. `…` stands where words are left out."""

    id: str
    text: str
    speaker: str | None
    date: str
    outdated: bool = False  # of a decision or an instruction
    replaced_by: str | None = None  # if that is inferred from a later statement
    replaced_how: Literal["stated", "inferred"] | None = None
    answers: Offer | None = None  # of a decision that needs it to be understood


class Decision(NamedTuple):
    span: Span
    text: str
    offer: Offer | None = None


class ChangedFile(Struct, frozen=True):
    path: str  # relative to the conversation's folder, if it is inside
    edits: int
    id: str  # of the last edit


class Digest:
    """Each part is read when it is first asked for."""

    def __init__(self, reader: Reader, session: Session) -> None:
        self._reader, self.session = reader, session
        is_subagent = all(session.details[span.key].agent for span in session.spans)
        self._own = [s for s in session.spans if is_subagent or not session.details[s.key].agent]
        self._speech = [span for span in self._own if span.kind == "message"]
        self._prompts = [span for span in self._speech if span.role == "user"]
        self._words = cache(lambda prompt: own_words(self._prompt_texts[prompt]))

    def quote(self, span: Span, text: str, offer: Offer | None = None) -> Quote:
        date = shown_time(span.at, span.precision, span.zone or self._reader.zone)
        return Quote(span.id, text, span.speaker, date, answers=offer)

    def requests(self, *, latest_first: bool = False) -> Iterator[tuple[Span, str]]:
        """The user's messages, without pasted output and mere answers such as "ok" or "B"."""
        prompts = reversed(self._prompts) if latest_first else self._prompts
        return filter(None, map(self._request, prompts))

    def from_the_opening(self) -> Iterator[tuple[Span, str]]:
        """The requests. A bare command opens the work only if no request in words follows."""
        worded = dropwhile(lambda request: BARE_COMMAND.fullmatch(request[1]), self.requests())
        first = next(worded, None)
        return chain([first], worded) if first else self.requests()

    def goal(self) -> tuple[Span, str] | None:
        if not self.session.files:
            return None
        requests = {s: text for s, text in self.from_the_opening() if s not in self._asked_by}
        pairs = pairwise(span for span in self._own if span.kind != "title")
        turns = ((a, b) for a, b in pairs if a.kind == "message" and b.kind != "tool_result")
        unasked = {b for a, b in turns if self._has_gap(a, b)}
        unasked |= {span for span, text in self._prompt_texts.items() if is_template(text)}
        return main_goal(self._reader, self.session, self._own, requests, unasked)

    def question_behind(self, span: Span, request: str) -> Offer | None:
        """What the assistant had just asked, if the request cannot be understood without it."""
        if choice := self._choice(span):
            return choice.offer
        if goes_on(request) and (reply := self._reply_before.get(span)):
            questions = " ".join(closing_questions(self._text(reply)))
            return Offer(reply.id, excerpt(questions, LONGEST_REQUEST)) if questions else None
        return None

    def _request(self, span: Span) -> tuple[Span, str] | None:
        words = self._words(span)
        if any(map(_asks_something, sentences_of(words))):
            return span, excerpt(words, LONGEST_REQUEST)
        if words and len(self._prompts) == 1:
            typed = with_command(words, self.session.details[span.key])
            return span, excerpt(typed, LONGEST_REQUEST)
        return None

    @cached_property
    def _last_asked(self) -> tuple[int, ...]:
        return next((place_of(span) for span, _ in self.requests(latest_first=True)), ())

    def directives(self, *kinds: Directive) -> list[tuple[Span, str]]:
        return [
            (span, sentence)
            for span, text in self._prompt_texts.items()
            for kind in kinds
            for sentence in directives_in(text, kind)
        ]

    def decisions(self) -> list[Decision]:
        found = self.directives("decision")
        for span in self._speech:
            if span.hall == "facts" and (sentence := self._deciding_sentence(span)):
                found.append((span, sentence))
        choices = list(self.choices())
        quoted = {span for span, _ in found} | {choice.span for choice in choices}
        found += [(s, text) for s, text in self.requests() if s not in quoted and is_choice(text)]
        told = {choice.span: choice.text for choice in choices}
        stated = [Decision(s, text) for s, text in found if text not in told.get(s, "")]
        return sorted(dict.fromkeys(choices + stated), key=lambda each: place_of(each.span))

    def choices(self, latest: int = 0) -> Iterator[Decision]:
        """The answers that settle what the assistant asked, among so many messages or all."""
        return filter(None, map(self._choice, self._prompts[-latest:]))

    def _choice(self, span: Span) -> Decision | None:
        if not (words := self._words(span)):
            return None
        if call := self._asked_by.get(span):
            asked = call.span  # if it failed, the user declined to answer
            offer = None if call.failed else asked_with_a_tool(self._text(asked), words)
        elif reply := self._reply_before.get(span):
            asked, offer = reply, offer_taken(joined_parts(self._reader, reply), words)
        else:
            return None
        if not offer:
            return None
        offered = Offer(asked.id, excerpt(offer, LONGEST_ENDING))
        return Decision(span, excerpt(words, LONGEST_REQUEST), offered)

    @cached_property
    def _reply_before(self) -> dict[Span, Span]:
        """Not across a message that is out of sight, which may be the one that was answered."""
        turns = (pair for pair in pairwise(self._speech) if pair[0].role == "assistant")
        return {span: said for said, span in turns if not self._has_gap(said, span)}

    def _has_gap(self, earlier: Span, later: Span) -> bool:
        between = range(earlier.position + 1, later.position)
        return any(at not in self._positions and at not in self._rewound for at in between)

    @cached_property
    def _positions(self) -> set[int]:
        return {span.position for span in self.session.spans}

    @cached_property
    def _rewound(self) -> set[int]:
        return self._reader.work.rewound_positions(self.session.id)

    @cached_property
    def _asked_by(self) -> dict[Span, ToolCall]:
        """The user's answers to a question that the assistant put with a tool."""
        places = questions_by_answer(self.session)
        return {span: places[span.position] for span in self._prompts if span.position in places}

    def changed_files(self) -> list[ChangedFile]:
        """The latest first."""
        edits = [(path, call) for call in reversed(self.session.calls) for path in call.changed]
        counts, last = Counter(path for path, _ in edits), dict(reversed(edits))
        folder = self.session.folder
        return [
            ChangedFile(relative_to(path, folder), count, last[path].span.id)
            for path, count in counts.items()
        ]

    @cached_property
    def setbacks(self) -> Setbacks:
        return Setbacks(self._reader, self.session, self.requests)

    def left(self) -> list[tuple[Span, str]]:
        """The plan's open steps, and what the last reply says is not done."""
        found = open_steps(self._reader, self.session)
        for span in (span for span, _ in self.ending if span.role == "assistant"):
            closing = sentences_of(self._text(span))[-CLOSING_SENTENCES:]
            found += [(span, s) for s in closing if _leaves_work(s) and stands_alone(s)]
        return [(span, excerpt(text, LONGEST_REQUEST)) for span, text in found]

    @cached_property
    def ending(self) -> list[tuple[Span, str]]:
        """The last reply to the last request, and any message or step that came after it."""
        replies = [span for span in self._speech if span.role == "assistant"][-1:]
        replies = [span for span in replies if place_of(span) > self._last_asked]
        found = [(s, excerpt(_HEADINGS.sub("", self._text(s)), LONGEST_ENDING)) for s in replies]
        for span in self._speech[-1:]:
            if span.role == "user" and not _THANKS.match(words := own_words(self._text(span))):
                found.append((span, excerpt(words, LONGEST_REQUEST)))
            later = [call for call in self.session.calls if place_of(call.span) > place_of(span)]
            details = self.session.details
            if any(details[reply.key].model for reply in self._speech):  # a `!` command has none
                later = [call for call in later if details[call.span.key].model]
            steps = [call for call in later if call.command or call.changed]
            if self.session.assistant != "aider":  # which applies its edits after it has replied
                found += [(call.span, self._last_step(call)) for call in steps[-1:]]
        return [(span, text) for span, text in found if text]

    def _last_step(self, call: ToolCall) -> str:
        if call.changed or not call.command:
            return ", ".join(described(self.session, [call]))
        outcomes = {None: "with no outcome", True: "which failed", False: "which passed"}
        outcome = outcomes[judged(self._reader, call).failed]
        outcome = "which was refused" if was_refused(self._reader, call) else outcome
        return f"`{excerpt(call.command, LONGEST_COMMAND)}`, {outcome}"

    @cached_property
    def _prompt_texts(self) -> dict[Span, str]:
        starts = self._reader.texts(self._prompts)
        return {s: starts[s.chunk] if s.parts == 1 else self._text(s) for s in self._prompts}

    def _deciding_sentence(self, span: Span) -> str | None:
        text = self._text(span)
        words = own_words(text) if span.role == "user" else text
        sentence = key_sentence(words, "facts", only=True)
        return sentence if sentence and stands_alone(sentence) else None

    def _text(self, span: Span) -> str:
        return joined_parts(self._reader, span, PARTS_READ)


def _leaves_work(sentence: str) -> bool:
    return bool(_LEAVES_WORK.search(sentence)) and not _NOTHING_LEFT.match(sentence)


def _asks_something(sentence: str) -> bool:
    return stands_alone(sentence, as_request=True) and not _THANKS.match(sentence)
