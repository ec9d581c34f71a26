"""When a change that was announced beforehand begins: "from January 11, the limit is 4 GB".

Only the plainest wordings count, since "from" mostly tells where something came from.
"""

import re

from projections.dates.periods import NamedDate, find_dates
from projections.dates.tenses import tense_of
from query.changes.grammar import Clause, Mood
from query.changes.values import Value, values_in
from query.search.question import DAY

_START = (
    r"(?i)\b(?P<cue>as of|starting|beginning|effective|from) (?:(?:from|on|in|the(?= \d)) )*"
    r"(?!(?:\S+ ){1,3}(?:to|through|until|till|[–-]) |[a-z]+['’–-])(?=(?P<words>(?:\S+ ?){1,4}))"
)
_DAY_NAME = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_WEEKDAY = rf"{_DAY_NAME}(?!\w|,? (?:the )?\d|,? \w+ \d+\b(?!:))"
_ALREADY = r"(?i)\b(?:now|already|currently|today|immediately|has run|(?:i|we) (?:set|put))\b"
_TWO_CLAUSES = r"[;:] |\b(?:and|but|so) |(?<=\w)(?<!day), (?!\d{4}\b).*, "  # not a date's commas


def start_of(sentences: list[str], answer: list[Value], said_at: int, zone: str) -> int:
    """`said_at`, unless a date opens the sentence that gives the answer, or follows the answer."""
    plain = (each.replace("’", "'") for each in sentences)
    sentence = next((s for s in plain if not answer or any(v.clause.text in s for v in answer)), "")
    start = re.search(_START, sentence)
    if not start or re.search(f"{_ALREADY}|{_TWO_CLAUSES}", sentence):
        return said_at
    before = sentence[: start.start()].split()
    date = _date(start, said_at, zone) if not before or _ends_in(before, answer) else None
    # In "beginning May 5 the fair is on", the date is the answer itself.
    if not date or (answer and all(_names(date.words, [value]) for value in answer)):
        return said_at
    return max(said_at, date.period.start)


def is_done(text: str) -> bool:
    """Else a repeat of an announcement is only a reminder."""
    return bool(re.search(_ALREADY, text)) or tense_of(text.lower()) == "past"


def _ends_in(words: list[str], answer: list[Value]) -> bool:
    """But in "moves to Thursday from Monday", what follows is the old answer."""
    has_unit = len(words) > 1 and words[-2][-1].isdigit()
    rest = [value for value in answer if value.kind != "day"]
    return not words[-1].endswith(",") and _names(" ".join(words[-1 - has_unit :]), rest)


def _names(text: str, answer: list[Value]) -> bool:
    values = values_in(Clause(text, Mood.STATED, False), frozenset())
    return any(value.is_same(own) for value in values for own in answer)


def _date(start: re.Match[str], said_at: int, zone: str) -> NamedDate | None:
    cue, words = start["cue"].lower(), start["words"].lower()
    if (tense := tense_of(start.string.lower(), "near")) == "past":
        return None
    may_look_back = cue == "as of" or (cue == "from" and start.start() > 0)  # "the one from May"
    tense = "planned" if tense == "near" and not may_look_back else tense
    lead = "on" if words[0].isdigit() else "in"
    if re.match(_WEEKDAY, words) and cue != "as of":
        lead, said_at = "next", said_at - DAY  # which may be today
    dates = find_dates(f"{lead} {words}", zone, said_at, tense)
    if not dates:
        return None
    found = re.escape(dates[0].words.removeprefix(f"{lead} "))
    return dates[0] if re.match(rf"(?:{_DAY_NAME},? )?{found}", words) else None
