"""Which year a date without one has, by the tense of its sentence."""

import re
from datetime import date, timedelta
from typing import Literal

Tense = Literal["past", "unknown", "present", "future"]

_DID = (
    r"\w+[^e\W]ed|bought|broke|built|came|chose|found|gave|got|left|lost|made|met|paid|ran|said|saw"
    r"|sent|sold|spent|told|took|went|won|wrote"
)
_PAST = (
    r"\b(?:did(?:n't)?|was|were|had|ha(?:s|ve) been|['’]ve been"
    rf"|(?:i|we|you|he|she|they|who|what|that|which|ha(?:s|ve)|ve) (?:just |\w+ly )?(?:{_DID}))\b"
)
_FUTURE = r"\b(?:will|shall|going to)\b"
# How many days ahead a day and a month may begin. A memory is mostly asked about the past.
_REACH: dict[Tense, tuple[int, int]] = {
    "past": (0, 0),
    "unknown": (31, 0),
    "present": (120, 120),
    "future": (183, 183),
}


def tense_of(text: str, otherwise: Tense = "unknown") -> Tense:
    """Of English in lower case. "When did we say it will ship?" is about the past."""
    return "past" if re.search(_PAST, text) else "future" if re.search(_FUTURE, text) else otherwise


def horizon(today: date, tense: Tense, *, is_day: bool) -> date:
    """A date without a year is the latest that has begun by then."""
    return today + timedelta(_REACH[tense][not is_day])
