"""When a change that was announced beforehand begins: "from January 11, the limit is 4 GB".

To put one off wrongly leaves a stale answer standing, so only the plainest wordings count.
"""

import re

from projections.dates.periods import NamedDate, find_dates
from projections.dates.tenses import tense_of
from query.changes.grammar import Clause, Mood
from query.changes.values import Value, values_in

_START = (
    r"(?i)\b(?P<cue>as of|starting|beginning|effective|from) (?:(?:from|on|in|the(?= \d)) )*"
    r"(?!(?:\S+ ){1,3}(?:to|through|until|till|[–-]) |[a-z]+['’–-])(?=(?P<words>(?:\S+ ?){1,4}))"
)
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day(?!\w|,? (?:the )?\d|,? \w+ \d+\b(?!:))"
_ALREADY = r"(?i)\b(?:now|already|currently|today|immediately)\b"


def start_of(sentences: list[str], answer: list[Value], said_at: int, zone: str) -> int:
    """`said_at`, unless a date opens the sentence that gives the answer, or follows the answer."""
    for sentence in (each.replace("’", "'") for each in sentences):
        if answer and not any(value.clause.text in sentence for value in answer):
            continue
        for start in re.finditer(_START, sentence):
            before = sentence[: start.start()].split()
            is_its_own = not before or ("and" not in before and _ends_in(before, answer))
            date = _date(start, said_at, zone) if is_its_own else None
            # In "beginning May 5 the fair is on", the date is the answer itself.
            if date and not _names(date.words, answer):
                return max(said_at, date.period.start)
    return said_at


def _ends_in(words: list[str], answer: list[Value]) -> bool:
    has_unit = len(words) > 1 and words[-2][-1].isdigit()
    return _names(" ".join(words[-1 - has_unit :]), answer)


def _names(text: str, answer: list[Value]) -> bool:
    values = values_in(Clause(text, Mood.STATED, False), frozenset())
    return any(value.is_same(own) for value in values for own in answer)


def _date(start: re.Match[str], said_at: int, zone: str) -> NamedDate | None:
    cue, words = start["cue"].lower(), start["words"].lower()
    tense = tense_of(start.string.lower(), "present")
    if tense == "past" or re.search(_ALREADY, start.string):
        return None
    may_look_back = cue == "as of" or (cue == "from" and start.start() > 0)  # "the one from May"
    lead = "on" if words[0].isdigit() else "in"
    lead = "next" if re.match(_WEEKDAY, words) and cue != "as of" else lead
    tense = "planned" if tense == "present" and not may_look_back else tense
    dates = find_dates(f"{lead} {words}", zone, said_at, tense)
    return next((d for d in dates[:1] if words.startswith(d.words.removeprefix(f"{lead} "))), None)
