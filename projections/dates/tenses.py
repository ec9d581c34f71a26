"""Which year a date without one has, by the tense of its sentence."""

import re
from datetime import date, timedelta
from typing import Literal

Tense = Literal["past", "unknown", "present", "future"]

_PAST = r"\b(?:did|was|were|had|said|(?:i|we|you|he|she|they|who|what|ha(?:s|ve)) \w{2,}[^e\W]ed)\b"
_FUTURE = r"\b(?:will|shall|going to)\b"
# How many days ahead a day and a month may begin. A memory is mostly asked about the past.
_REACH: dict[Tense, tuple[int, int]] = {
    "past": (0, 0),
    "unknown": (31, 0),
    "present": (120, 120),
    "future": (330, 330),
}


def tense_of(text: str, otherwise: Tense = "unknown") -> Tense:
    """Of English in lower case. "When did we say it will ship?" is about the past."""
    return "past" if re.search(_PAST, text) else "future" if re.search(_FUTURE, text) else otherwise


def horizon(today: date, tense: Tense, *, is_day: bool) -> date:
    """A date without a year is the latest that has begun by then."""
    return today + timedelta(_REACH[tense][not is_day])
