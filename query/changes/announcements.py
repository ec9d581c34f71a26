"""When a change that was announced beforehand begins: "from January 11, the limit is 4 GB"."""

import re
from collections.abc import Iterator

from projections.dates.periods import NamedDate, find_dates
from projections.dates.tenses import tense_of
from projections.text.analysis import terms_of
from query.changes.values import Value

_START = (
    r"\b(?:(as of)|starting|beginning|effective|from) (?:(?:from|on|in|the(?= \d)) )*"
    r"(?!(?:\S+ ){1,3}(?:to|through|until|till|[–-]) )(?=((?:\S+ ?){1,4}))"
)
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day(?![\w'’]|,? (?:the )?\d|,? \w+ \d+\b(?!:))"
_ALREADY = r"(?<!from )\b(?:now|already)\b"


def start_of(sentences: list[str], answer: list[Value], said_at: int, zone: str) -> int:
    """`said_at`, unless a sentence that gives the answer puts it off."""
    for sentence in sentences:
        if not answer or any(value.clause.text in sentence.replace("’", "'") for value in answer):
            for date in _starts_in(sentence.lower(), said_at, zone):
                named = frozenset(terms_of(date.words))
                # In "we moved the fair to a week from May 5", the date is the answer itself.
                if not (answer and all(value.terms & named for value in answer)):
                    return max(said_at, date.period.start)
    return said_at


def _starts_in(sentence: str, said_at: int, zone: str) -> Iterator[NamedDate]:
    starts = re.findall(_START, sentence)
    if not starts or re.search(_ALREADY, sentence) or tense_of(sentence) == "past":
        return
    for may_be_past, words in starts:
        lead = "on" if words[0].isdigit() else "in"
        lead = "next" if re.match(_WEEKDAY, words) and not may_be_past else lead
        for date in find_dates(f"{lead} {words}", zone, said_at, tense_of(sentence, "present"))[:1]:
            if words.startswith(date.words.removeprefix(f"{lead} ")):
                yield date
