"""When a change that was announced beforehand begins: "from January 11, the limit is 4 GB"."""

import re

from projections.dates.periods import find_dates
from projections.dates.tenses import tense_of
from projections.text.analysis import terms_of
from query.changes.values import Value

_START = re.compile(
    r"\b(?:(as of)|starting|beginning|effective|from) (?:(?:from|on|in|the) )*(?=((?:\S+ ?){1,4}))"
)
_WEEKDAY = re.compile(r"(?:mon|tues|wednes|thurs|fri|satur|sun)day\b(?!,? (?:the )?\d|,? \w+ \d)")
_ALREADY = re.compile(r"(?<!from )\b(?:now|already)\b")


def start_of(sentences: list[str], answer: list[Value], said_at: int, zone: str) -> int:
    """`said_at`, unless a sentence that gives the answer puts it off."""
    for sentence in sentences:
        if answer and not any(v.clause.text in sentence.replace("’", "'") for v in answer):
            continue
        sentence = sentence.lower()
        for may_be_past, words in () if _ALREADY.search(sentence) else _START.findall(sentence):
            lead = "on" if words[0].isdigit() else "in"
            lead = "next" if _WEEKDAY.match(words) and not may_be_past else lead
            dates = find_dates(f"{lead} {words}", zone, said_at, tense_of(sentence, "present"))
            for date in dates[:1]:
                named = frozenset(terms_of(date.words))
                is_next = not named.isdisjoint(terms_of(" ".join(words.split()[:2])))
                # In "the fair was moved, starting May 5", the date is the answer itself.
                if is_next and not (answer and all(value.terms & named for value in answer)):
                    return max(said_at, date.period.start)
    return said_at
