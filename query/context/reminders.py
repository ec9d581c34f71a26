"""The few memories that clearly bear on a prompt, by keyword alone. Most prompts have none."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from eventlog import times
from eventlog.events import key_of
from projections.catalog.records import MACHINE_KINDS, Filters, Span
from projections.reader import Reader
from projections.text.analysis import terms_of
from projections.text.searcher import Clause, TextSearcher
from query.answers import DatedAnswer
from query.context.quotations import SHARED_WING, Line, key_sentence, line_of
from query.search.era import Era
from query.search.question import split_query
from query.search.ranker import Ranked

if TYPE_CHECKING:
    from query.changes.chain import Replacement

PROMPT_CHARACTERS = 2_000
RAREST_TERMS = 16
CANDIDATES = 40
LEAST_TERMS = 2
LEAST_SHARE = 0.4  # of the prompt's terms, each weighed by its rarity
_SKIPPED_KINDS = (*MACHINE_KINDS, "identity", "focus")
_FILLER = """a about again all also an and any are as at be been but by can could did do does for
from get go had has have he help her here him his how i if in into is it its just know let like
ll look make me more my need no not now of ok okay on one or our out please re remind s see she
should show so some sure t take tell than thanks that the their them then there these they think
this to try up us use ve want was we were what when where which who why will with would yes you
your"""


class Reminders(DatedAnswer, frozen=True):
    text: str  # a line for each memory; empty if none is clearly relevant
    ids: list[str]


def recall_for(
    reader: Reader,
    prompt: str,
    wing: str | None,
    *,
    conversation: str | None,
    seen: Collection[str],
    limit: int,
) -> Reminders:
    searcher = reader.keywords
    wings = dict.fromkeys([wing, SHARED_WING] if wing and not reader.access.wing else [wing])
    weights, era = _weights(searcher, prompt), Era.of(prompt[:PROMPT_CHARACTERS], reader.when)
    in_scope = era.widened if era.moments else lambda filters: filters
    clauses = [Clause((term,)) for term in weights]
    seen_keys = {key_of(id) for id in seen}

    def is_new(span: Span) -> bool:
        return key_of(span.id) not in seen_keys and span.conversation != (conversation or "")

    spans = [
        span
        for each in wings
        for span, _ in searcher.search(clauses, in_scope(Filters(wing=each)), CANDIDATES)
        if span.kind not in _SKIPPED_KINDS and is_new(span)
    ]
    texts = reader.texts(spans)
    # What held on a date need not name it.
    topic = weights.keys() - terms_of(era.words)
    whole = sum(weights[term] for term in topic)
    needed = max(LEAST_SHARE * whole, searcher.rarity_of_unique())
    if era.moments:  # the versions of one text make its words look common
        needed = min(needed, 0.99 * whole)

    def evidence(text: str) -> float:
        shared = weights.keys() & terms_of(text)
        is_enough = len(shared) >= LEAST_TERMS and shared & topic
        return sum(weights[term] for term in shared) if is_enough else 0.0

    quotes = {
        span: sentence
        for span in spans
        if evidence(texts[span.chunk]) >= needed
        and (sentence := key_sentence(texts[span.chunk], None, evidence))
        and evidence(sentence)
        and not sentence.endswith("?")
    }
    ranked = [Ranked(span, evidence(sentence)) for span, sentence in quotes.items()]
    ranked.sort(key=lambda hit: (-hit.score, -hit.span.at, hit.span.id))
    facts = era.facts(reader, wing, prompt, CANDIDATES) if era.moments else []
    said = [fact for fact in facts if evidence(f"{fact.subject} {fact.predicate} {fact.object}")]
    lines = [Line.saying(str(fact)) for fact in said[:limit]]
    hits = era.reordered(reader, in_scope(Filters(wing=wing)), ranked)
    hits = sorted(hits, key=lambda hit: hit.span.at > (era.moment or times.FOREVER))
    for span in [hit.span for hit in hits if hit.span in quotes][: limit + 1]:
        later = _later_answers(reader, prompt, span, quotes[span], era.moment)
        mark = ""
        if span.valid_to <= era.now:
            mark = f" [until {times.display(span.valid_to, 'day', reader.zone)}]"
        elif later:
            mark = f" [outdated: replaced by {later[0].by.id}, inferred]"
            if is_new(later[-1].by):
                lines.append(line_of(later[-1].by, later[-1].words, reader.zone, wing=wing))
        lines.append(line_of(span, quotes[span], reader.zone, wing=wing, mark=mark))
    distinct: dict[str, Line] = {}
    for line in lines:
        distinct.setdefault(line.gist, line)
    lines = list(distinct.values())[: limit + len(said[:limit])]
    read_as = era.read_as if era.moments and lines else {}
    heading = [f"The prompt was read as asking about {when}." for when in read_as.values()]
    text = "\n".join([*heading, *(line.text for line in lines)])
    return Reminders(text, [line.id for line in lines if line.id], read_as=read_as)


def _later_answers(
    reader: Reader, prompt: str, span: Span, sentence: str, until: int | None
) -> list[Replacement]:
    from query.changes.sequels import later_answers

    return later_answers(reader, span, sentence, until, question=split_query(prompt)[0])


def _weights(searcher: TextSearcher, prompt: str) -> dict[str, float]:
    terms = set(terms_of(prompt[:PROMPT_CHARACTERS])) - set(terms_of(_FILLER))
    known = {term: searcher.rarity(term) for term in terms if searcher.frequency(term)}
    rarest = sorted(known, key=lambda term: (-known[term], term))[:RAREST_TERMS]
    # A word that the store has never seen counts against every memory, but only as an average one.
    average = sum(known.values()) / max(len(known), 1)
    unknown = sorted(terms - known.keys())[:RAREST_TERMS]
    return {term: known.get(term, average) for term in (*rarest, *unknown)}
