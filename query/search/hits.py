"""Search: ranks what is in scope, and presents the hits with the query's words marked."""

import re
from collections.abc import Collection
from datetime import datetime
from functools import lru_cache
from itertools import compress
from typing import Literal

from msgspec import structs

from eventlog import times
from projections.catalog.records import STATING_KINDS, Span, split_names
from projections.reader import Reader
from projections.text.analysis import camel_pieces, is_unspaced, terms_of
from query.answers import Chunk, DatedAnswer, chunk_fields, optional_time, shown_time, unknown_names
from query.duplicates.marks import Member, listed_members
from query.facts.lookup import Fact
from query.facts.related import EndedFact
from query.search.changed_files import ChangedFile, changed_since
from query.search.era import Era
from query.search.question import Mode, Question
from query.search.ranker import Ranking, rank
from query.search.succession import Contender, Succession

FACTS_SHOWN = 10
_DEEPEST = 100_000  # candidates read to fill the limit, when most of them are duplicates
SNIPPET_CHARACTERS = 240
_LEAD = 60
_WRITTEN = re.compile(r"^new_string: .*?(?=^old_string: |\Z)", re.MULTILINE | re.DOTALL)
_WORD = re.compile(
    r"[cCfF](?:\+\+|#)|(?:[^\W_]+|[\u0300-\u036f\u0900-\u0dff\u3099\u309a])+|[^\w\s]"
)


class Hit(Chunk, frozen=True, kw_only=True):
    score: float
    snippet: str
    matches: list[str]  # the query's words as the text spells them
    functions: list[str] = []  # those that a chunk of code lies in
    changed_files: list[ChangedFile] = []  # those that it names, and that have changed since
    outdated: bool = False  # something has replaced it, or it is the source of an ended fact
    replaced_by: str | None = None  # the note that superseded it, or the later statement
    replaced_how: Literal["stated", "inferred"] | None = None
    replaced_words: str | None = None  # those of `replaced_by` that an inference rests on
    replaced_at: datetime | None = None
    replaced_date: str | None = None  # `replaced_at` on the store's clock
    ended_facts: list[EndedFact] = []
    duplicates: list[Member] = []  # its group in scope, itself included
    copies: int | None = None  # the size of that group; `duplicates` lists at most LISTED_MEMBERS
    explanation: dict[str, float] | None = None


class SearchResult(DatedAnswer, frozen=True):
    results: list[Hit]
    facts: list[Fact]
    mode: Mode  # the one used: `keyword` when there is no model
    weak: bool  # even the best hit is a poor match
    vectors_behind: bool  # some texts could be found by keyword only
    as_of: datetime
    known_at: datetime | None
    about: datetime | None = None  # the past instant that a date in the query names


def search(reader: Reader, question: Question, *, explain: bool) -> SearchResult:
    # A plain search also shows superseded notes, marked; a dated one asks strictly what held.
    filters = structs.replace(question.filters, with_replaced=reader.when.is_present)
    era = Era.of(question.text, reader.when)
    vectors = question.vectors
    usable = None if reader.is_empty else vectors
    behind = bool(usable and reader.lacks_vectors(usable))
    asked = structs.replace(
        question, filters=era.widened(filters), vectors=usable, about=era.moment
    )
    ranking, chosen = _best(reader, asked, era)
    notices = [] if chosen else unknown_names(reader, filters)
    if behind and vectors:
        notices.append(
            f"some texts have no vector of the model {vectors.embedder.name} yet and were "
            "searched by keyword only; `mnemolog embed` completes them"
        )
    texts = reader.texts([each.span for each in chosen])
    return SearchResult(
        results=[_hit(reader, c, texts[c.span.chunk], ranking.terms, explain) for c in chosen],
        facts=era.facts(reader, filters.wing, question.text, FACTS_SHOWN),
        mode=question.mode if vectors else "keyword",
        weak=ranking.weak,
        vectors_behind=behind,
        as_of=times.to_datetime(reader.when.as_of),
        known_at=optional_time(reader.when.known_at),
        about=optional_time(era.moment),
        read_as=reader.when.read_as | era.read_as,
        notices=notices,
    )


def _best(reader: Reader, question: Question, era: Era) -> tuple[Ranking, list[Contender]]:
    """Ranks deeper until the limit is filled, since a group of duplicates is one hit."""
    if not question.text.strip():
        return Ranking([], frozenset()), []
    succession, depth = Succession(reader, question.filters, question.about), question.limit
    while True:
        ranking = rank(structs.replace(question, limit=depth), reader)
        candidates = succession.collapsed(era.reordered(reader, question.filters, ranking.ranked))
        if len(candidates) >= question.limit or not depth <= len(ranking.ranked) < _DEEPEST:
            if any(hit.span.kind in STATING_KINDS for hit in candidates[: max(question.limit, 10)]):
                from query.changes.verdicts import infer

                candidates = succession.inferring(candidates, infer(reader, question, ranking))
            return ranking, succession.ordered(candidates, question.limit)
        hidden = sum(len(candidate.group) for candidate in candidates)
        depth = min(max(2 * len(ranking.ranked), hidden + question.limit), _DEEPEST)


def _hit(reader: Reader, found: Contender, text: str, terms: Collection[str], explain: bool) -> Hit:
    places, ended = _find_matches(text, terms), found.outdated_since
    # The version of a past date is not outdated for that date, but still tells when it ended.
    if has_ended := found.span.valid_to <= reader.when.as_of:
        ended, reader = found.span.valid_to, reader.at(found.span.valid_to - 1)
    successor = found.span.replaced_by if has_ended else None
    if found.supersession and (record := found.supersession.successor):
        successor = found.successors[0].span.id if found.successors else record.id
    inferred = None if found.outdated or has_ended else found.inferred
    if inferred:
        successor, ended = inferred.by.id, inferred.at
    return Hit(
        **chunk_fields(reader, found.span, text),
        score=round(found.score, 4),
        snippet=_edit_snippet(found.span, text, terms) or _snippet(text, places),
        matches=list(dict.fromkeys(text[start:end] for start, end in places)),
        functions=split_names(found.span.functions),
        changed_files=changed_since(reader, found.span, text),
        outdated=found.outdated or bool(inferred),
        replaced_by=successor,
        replaced_how="inferred" if inferred else "stated" if found.outdated or successor else None,
        replaced_words=inferred.words if inferred else None,
        replaced_at=optional_time(ended),
        replaced_date=None if ended is None else shown_time(ended, "day", reader.zone),
        ended_facts=found.ended_facts,
        duplicates=listed_members(found.group, reader.zone),
        copies=len(found.group) or None,
        explanation={k: round(n, 4) for k, n in found.signals.items() if n} if explain else None,
    )


def _find_matches(text: str, terms: Collection[str]) -> list[tuple[int, int]]:
    """Start and end of each run of matching words."""
    found: list[tuple[int, int]] = []
    words = _WORD.findall(text) if terms else []
    places = {w: _places(w, terms) for w in set(words) if not _terms(w).isdisjoint(terms)}
    for match in compress(_WORD.finditer(text), map(places.get, words)) if places else ():
        for start, end in places[match[0]]:
            start, end = start + match.start(), end + match.start()
            if found and found[-1][1] == start:
                start = found.pop()[0]
            found.append((start, end))
    return found


def _places(word: str, terms: Collection[str]) -> list[tuple[int, int]]:
    """The whole word, or only those of its pieces that match."""
    own = terms_of(word)
    if len(own) > 1 and any(map(is_unspaced, own)):
        pieces = list(re.finditer(r"[0-9A-Za-z]+|.", word))
    elif any(term in terms for term in own):
        return [(0, len(word))]
    else:
        pieces = camel_pieces(word)
    return [piece.span() for piece in pieces if not _terms(piece[0]).isdisjoint(terms)]


@lru_cache(maxsize=1 << 14)
def _terms(word: str) -> frozenset[str]:
    return frozenset(terms_of(" ".join([word, *(piece[0] for piece in camel_pieces(word))])))


def _edit_snippet(span: Span, text: str, terms: Collection[str]) -> str | None:
    """An edit shows what it wrote, unless only what it replaced matches."""
    if span.kind != "tool_call" or not (written := _WRITTEN.search(text)):
        return None
    places = _find_matches(written[0], terms)
    is_only_old = not places and _find_matches(text.partition("old_string: ")[2], terms)
    return None if is_only_old else "…" + _snippet(written[0], places).lstrip("…")


def _snippet(text: str, matches: list[tuple[int, int]]) -> str:
    """One line around the place where most different words match."""

    def variety(start: int) -> int:
        end = start + SNIPPET_CHARACTERS - _LEAD
        return len({text[a:b].casefold() for a, b in matches if start <= a and b <= end})

    best = max((start for start, _ in matches), key=variety, default=0)
    start = max(0, min(best - _LEAD, len(text) - SNIPPET_CHARACTERS))
    if start:
        start = max(text.find(" ", start, best) + 1, start)
    end = start + SNIPPET_CHARACTERS
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
