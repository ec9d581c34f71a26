"""How the answer to a question changed: in what people said, in notes, or in a file."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from difflib import SequenceMatcher
from functools import partial
from typing import Literal, NamedTuple

from msgspec import structs

from eventlog.times import BEGINNING, FOREVER
from projections.catalog.records import Filters, Span, place_of
from projections.dates.periods import find_dates
from projections.reader import Reader
from projections.text.analysis import terms_of
from projections.text.searcher import Clause
from query.answers import Chunk, DatedAnswer, chunk_fields, optional_time, shown_time, unknown_names
from query.changes.chain import Chain
from query.changes.claims import Claim
from query.changes.inference import Inference
from query.changes.topic import Topic, topic_of
from query.facts import lookup
from query.facts.related import facts_named_in, words_of
from query.facts.supersessions import supersessions
from query.search.question import Question
from query.search.ranker import rank

MOST_VERSIONS = 500
LEAST_COVER = 0.5  # of the topic, by a file's line or a fact's predicate
LEAST_WORTH = 0.75  # of the best wing's answer, for another's to be told because it changed


class TimelineStep(Chunk, frozen=True, kw_only=True):
    words: str  # those of `text` that give the answer
    until: datetime | None  # None for the one that holds
    until_date: str | None  # `until` on the store's clock
    replaced_how: Literal["stated", "inferred"] | None


class Timeline(DatedAnswer, frozen=True):
    steps: list[TimelineStep]  # oldest first
    facts: list[lookup.Fact]  # every value of the facts that the topic names


class _Answer(NamedTuple):
    span: Span
    words: str
    begins: int | None = None  # if not when it was said


def timeline(reader: Reader, question: Question) -> Timeline:
    vectors = None if reader.is_empty else question.vectors
    question = structs.replace(
        question, text=_without_dates(question.text, reader), vectors=vectors
    )
    topic = replace(topic_of(question.text, reader.keywords.rarity), tense="state")
    filters = structs.replace(question.filters, with_replaced=True)
    ranking = rank(structs.replace(question, filters=filters), reader)
    spans = [] if ranking.weak else [hit.span for hit in ranking.ranked]
    chains = Inference(reader, topic, question.vectors, ranking.query).chains(spans)
    least = LEAST_WORTH * max((chain.worth for chain in chains), default=0)
    tellings = [_with_notes(reader, c, filters.wing) for c in chains if c.worth >= least]
    if spans and spans[0].kind == "file":
        told = _decisions(reader, topic, spans) or list(_versions(reader, topic, spans[0]))
        tellings.insert(0, told)
    tellings.sort(key=lambda answers: -min(len(answers), 2))
    answers, notices = tellings[0] if tellings else [], []
    if wings := {other[0].span.wing for other in tellings if len(other) > 1} - {
        answer.span.wing for answer in answers
    }:
        notices.append(f"it also changed in {', '.join(sorted(wings))}; name a wing to see that")
    return Timeline(
        steps=list(_steps(reader, answers)),
        facts=_facts(reader, topic, filters.wing),
        read_as=reader.when.read_as,
        notices=notices if answers else unknown_names(reader, filters),
    )


def _without_dates(text: str, reader: Reader) -> str:
    """A timeline is of all times, and the answer of March need not name March."""
    dates = find_dates(text, reader.when.zone, reader.when.as_of)
    named = set(terms_of(" ".join(date.words for date in dates)))
    rest = [word for word in text.split() if not named.issuperset(terms_of(word) or [word])]
    return " ".join(rest) or text


def _steps(reader: Reader, answers: list[_Answer]) -> Iterator[TimelineStep]:
    texts = reader.texts([answer.span for answer in answers])
    starts = [answer.begins or answer.span.at for answer in answers[1:]]
    for number, (span, words, _) in enumerate(answers):
        following = min(starts[number:], default=FOREVER)
        is_stated = span.valid_to <= min(following, reader.when.as_of)
        end = span.valid_to if is_stated else following
        yield TimelineStep(
            **chunk_fields(reader.at(span.at), span, texts[span.chunk]),
            words=words,
            until=optional_time(end),
            until_date=None if end == FOREVER else shown_time(end, "day", reader.zone),
            replaced_how="stated" if is_stated else None if end == FOREVER else "inferred",
        )


def _with_notes(reader: Reader, chain: Chain, wing: str | None) -> list[_Answer]:
    """The chain's steps, and what they superseded or were superseded by."""
    answers = {
        step.claim.span.key: _Answer(step.claim.span, step.claim.text, step.begins)
        for step in chain.steps
    }
    older, waiting = reader.superseded(), [answer.span for answer in answers.values()]
    for span in waiting:
        keys = {*older.get(span.key, ()), span.replaced_by or span.key} - answers.keys()
        linked = reader.spans_of(keys, Filters(wing=wing, with_ended=True, first_parts=True))
        texts = reader.texts(linked)
        answers |= {s.key: _Answer(s, Claim(s, texts[s.chunk], chain.topic).text) for s in linked}
        waiting += linked
    return sorted(answers.values(), key=lambda answer: place_of(answer.span))


def _decisions(reader: Reader, topic: Topic, spans: list[Span]) -> list[_Answer]:
    """The decision records that the best hit superseded, or was superseded by, in turn."""
    ended = supersessions(reader, spans)
    heirs = {key: each.successor for key, each in ended.items() if each.successor}
    elders = {heir.key: key for key, heir in heirs.items()}
    keys = [spans[0].key]
    while (elder := elders.get(keys[0])) and elder not in keys:
        keys.insert(0, elder)
    while (heir := heirs.get(keys[-1])) and heir.key not in keys:
        keys.append(heir.key)
    answers = []
    for key in keys if keys[1:] else ():
        # As it was first written, since its status line is newer than the decision.
        ever = reader.spans_of([key], Filters(wing=spans[0].wing, held=_so_far(reader)))
        texts = reader.texts(ever)
        lines = (_Answer(s, line.strip()) for s in ever for line in texts[s.chunk].splitlines())
        span, words, _ = max(lines, key=lambda line: (_cover(topic, line.words), -line.span.at))
        until = ended[key].since if key in ended else FOREVER
        answers.append(_Answer(span._replace(valid_to=until), words))
    return answers


def _cover(topic: Topic, line: str) -> float:
    return round(topic.cover(terms_of(" ".join([line, *words_of(line)]))), 3)


def _so_far(reader: Reader) -> tuple[tuple[int, int], ...]:
    return ((BEGINNING, reader.when.as_of + 1),)


def _versions(reader: Reader, topic: Topic, hit: Span) -> Iterator[_Answer]:
    """Follows the line of a file that fits best back through its versions."""
    cover = partial(_cover, topic)
    latest = max(reader.texts([hit])[hit.chunk].splitlines(), key=cover).strip()
    if cover(latest) < LEAST_COVER:
        return
    ever = Filters(wing=hit.wing, source=hit.source, held=_so_far(reader))
    clauses = [Clause((term,)) for term in sorted(set(terms_of(latest)))]
    found = [s for s, _ in reader.keywords.search(clauses, ever, MOST_VERSIONS) if s.key == hit.key]
    texts, answers = reader.texts(found), [_Answer(hit, latest)]
    while True:
        last = answers[-1]
        lines = [
            _Answer(span, line.strip())
            for span in found
            if span.at < span.valid_to == last.span.at
            for line in texts[span.chunk].splitlines()
            if cover(line) >= cover(latest)
        ]
        if not lines:
            break
        before = max(lines, key=lambda line: SequenceMatcher(None, line.words, last.words).ratio())
        if before.words == last.words:  # something else in its chunk changed
            answers[-1] = _Answer(before.span._replace(valid_to=last.span.valid_to), last.words)
        else:
            answers.append(before)
    yield from reversed(answers)


def _facts(reader: Reader, topic: Topic, wing: str | None) -> list[lookup.Fact]:
    """The history of the one subject and predicate that the topic names best."""
    for fact in facts_named_in(reader.facts_in(wing), topic.text, 1):
        if (
            topic.cover(terms_of(" ".join(words_of(f"{fact.subject} {fact.predicate}"))))
            >= LEAST_COVER
        ):
            history = lookup.FactQuestion(
                entity=fact.subject,
                predicate=fact.predicate,
                direction="outgoing",
                every_interval=True,
                wing=wing,
            )
            return lookup.answer(reader, history).facts
    return []
