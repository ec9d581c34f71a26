"""What a wake-up about a wing may quote, the latest first. A line is made when asked for."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from msgspec import structs

from projections.catalog.records import ALL, Filters, Span
from projections.reader import Reader
from query.answers import joined_parts
from query.context.hindsight import outdated
from query.context.overruled import overruled
from query.context.quotations import (
    LONGEST_SENTENCE,
    SHARED_WING,
    Line,
    excerpt,
    key_sentence,
    line_of,
    opening,
    sentences_of,
    stands_alone,
)
from query.work.directives import Directive, directives_in, is_tentative
from query.work.pastes import own_words
from query.work.prompts import handed_plans

CANDIDATES = 60
RECENT_PROMPTS = 250
TENTATIVE = 3  # decisions. Most are about a detail, and would fill the budget
PROMPTS = 1_000  # an instruction is given once, so it is looked for further back
# Only so many of the latest chunks are "recent", which keeps the cost apart from the store's size.
RECENT_SPANS = 20_000
PARTS_READ = 12
NOTE_TOKENS = 110
SHORTEST_REMARK, LONGEST_OPENING = 25, 140
_READMES = ("readme.md", "readme.rst", "readme")

Statement = tuple[Span, str]


class Shortlist:
    def __init__(self, reader: Reader, wing: str | None) -> None:
        self._reader = reader
        self._wing = wing

    @cached_property
    def prompts(self) -> list[Span]:
        """The latest messages of people."""
        return self._latest(("message",), Filters(by_people=True), PROMPTS)

    @property
    def beginnings(self) -> list[Span]:
        """What people said or approved lately. A plan may be all that a conversation was given."""
        attached = self._latest(("attachment",), ALL, PROMPTS)
        plans = (span for span, _ in handed_plans(self._reader, attached))
        return sorted([*self.prompts, *plans], key=_newest_first)

    @cached_property
    def _rules(self) -> list[Statement]:
        """A colleague's rule in a chat is no instruction to the assistant."""
        return list(self._directed("rule", [s for s in self.prompts if s.speaker == "user"]))

    @cached_property
    def _overruled(self) -> set[tuple[str, str]]:
        return overruled(self._rules)

    def pinned(self, tokens: int) -> Iterator[Line]:
        for lineage in self._reader.pins():
            for span in self._reader.spans_of(lineage, limit=1):
                if self._wing is None or span.wing in (self._wing, SHARED_WING):
                    shown, mark = self._opening(span, tokens)
                    if stale := outdated(self._reader, span, shown):
                        mark += f" [{stale}]"
                    yield line_of(span, shown, self._reader.zone, wing=self._wing, mark=mark)

    def overview(self) -> Iterator[Line]:
        """What the project's README opens with."""
        if self._wing is None:
            return
        spans = self._reader.files.named(_READMES, Filters(wing=self._wing))
        if span := min(spans, key=lambda span: (span.position, -span.at), default=None):
            prose = [s for s in sentences_of(self._text(span)[0]) if s.endswith((".", "。"))]
            if start := opening(" ".join(prose[:2]), NOTE_TOKENS):
                yield line_of(span, start, self._reader.zone, wing=span.wing)

    def decisions(self) -> Iterator[Line]:
        labelled = self._latest(("message", "note", "diary", "file"), Filters(hall="facts"))
        in_passing = self._directed("decision", self.prompts[:RECENT_PROMPTS])
        statements = [*in_passing, *self._key_sentences(labelled)]
        statements.sort(key=lambda each: _newest_first(each[0]))
        firm, tentative = list[Statement](), list[Statement]()
        for statement in statements:
            (tentative if is_tentative(statement[1]) else firm).append(statement)
        yield from self._holding([*firm, *tentative[:TENTATIVE]])

    def instructions(self) -> Iterator[Line]:
        yield from self._holding(self._rules)

    def notes(self) -> Iterator[Line]:
        for span in self._latest(("note", "diary"), ALL):
            shown, mark = self._opening(span, NOTE_TOKENS)
            if not outdated(self._reader, span, shown):
                yield line_of(span, shown, self._reader.zone, wing=self._wing, mark=mark)

    def lessons(self) -> Iterator[Line]:
        halls = Filters(halls=("preferences", "discoveries", "events"))
        # An assistant's "the build failed" or "I finished" tells of a moment in its work.
        spans = self._latest(("message",), halls)
        lasting = (span for span in spans if (span.role, span.hall) != ("assistant", "events"))
        yield from self._holding(self._key_sentences(lasting))

    def openings(self, accounted_for: Collection[str]) -> Iterator[Line]:
        """The questions and tasks that began other conversations. A mere statement may be stale."""
        own = (span for span in self.prompts if span.speaker == "user")
        firsts = {s.conversation: s for s in own if s.conversation not in accounted_for}
        typed = ((s, own_words(self._text(s)[0])) for s in [*firsts.values()][:CANDIDATES])
        starts = ((span, excerpt(words, LONGEST_OPENING)) for span, words in typed)
        for span, words in starts:
            calls = Filters(conversation=span.conversation, kinds=("tool_call",))
            is_request = words.endswith(("?", "？")) or self._reader.spans(calls, limit=1)
            if is_request and stands_alone(words) and not outdated(self._reader, span, words):
                yield line_of(span, words, self._reader.zone, wing=self._wing)

    def remarks(self) -> Iterator[Line]:
        """Of people who have a name, as in a team's chat."""
        spans = [span for span in self.prompts if span.speaker != "user"][:CANDIDATES]
        sentences = self._key_sentences(spans, of_its_hall=False)
        yield from self._holding(s for s in sentences if len(s[1].encode()) >= SHORTEST_REMARK)

    def _holding(self, statements: Iterable[Statement]) -> Iterator[Line]:
        """One that was replaced gives way to what replaced it."""
        given: set[str] = set()
        for span, words in statements:
            if (span.key, words) in self._overruled:
                continue
            if stale := outdated(self._reader, span, words):
                if not stale.by or stale.by[0].key in given:
                    continue
                span, words = stale.by[0], excerpt(stale.by[1], LONGEST_SENTENCE)
            given.add(span.key)
            yield line_of(span, words, self._reader.zone, wing=self._wing)

    def _directed(self, kind: Directive, prompts: list[Span]) -> Iterator[Statement]:
        starts = self._reader.texts(prompts)
        for span in prompts:
            found = directives_in(starts[span.chunk], kind, is_whole=span.parts == 1)
            yield from ((span, sentence) for sentence in found)

    def _latest(self, kinds: Iterable[str], filters: Filters, most: int = CANDIDATES) -> list[Span]:
        found: list[Span] = []
        for kind in kinds:
            wanted = structs.replace(filters, wing=self._wing, kind=kind, first_parts=True)
            found += self._reader.latest(wanted, most, among=RECENT_SPANS)
        return sorted(found, key=_newest_first)[:most]

    def _key_sentences(
        self, spans: Iterable[Span], *, of_its_hall: bool = True
    ) -> Iterator[Statement]:
        for span in spans:
            text = self._text(span)[0]
            words = own_words(text) if span.role == "user" else text
            sentence = key_sentence(words, span.hall, only=of_its_hall)
            if sentence and stands_alone(sentence):
                yield span, sentence

    def _opening(self, span: Span, tokens: int) -> tuple[str, str]:
        """On one line, with a mark if it is not the whole."""
        text, is_whole = self._text(span)
        shown = opening(text, tokens)
        is_whole = is_whole and shown == text.strip()
        return " ".join(shown.split()), "" if is_whole else " [goes on]"

    def _text(self, span: Span) -> tuple[str, bool]:
        """The start of the span's message, and whether that is all of it."""
        if span.kind == "file":
            return self._reader.texts([span])[span.chunk], False
        text = joined_parts(self._reader, span, PARTS_READ)
        if span.parts <= PARTS_READ:
            return text, True
        return text[: max(text.rfind("\n"), text.rfind(". ") + 1)], False


def _newest_first(span: Span) -> tuple[int, int, str]:
    return -span.at, -span.position, span.id
