"""Which year a date without one has, by the tense of its sentence."""

import re
from datetime import date, timedelta
from typing import Literal

Tense = Literal["past", "unknown", "near", "planned", "future"]

_NO_VERB_FOLLOWS = "".join(f"(?<!\\b{word} )" for word in ("is", "are", "be", "the", "a", "our"))
_PAST = (
    r"\b(?:did(?:n't)?|was|were|had|been|bought|broke|came|chose|found|gave|got|met|ran|said|saw"
    rf"|told|took|went|wrote|{_NO_VERB_FOLLOWS}(?:\w+[^e\W]ed|built|made|paid|sent|sold|spent))\b"
)
_FUTURE = r"\b(?:will(?!['’]s)|shall|going to)\b"
# "Is" alone also asks about the past.
_NEAR = r"\b(?:upcoming|(?:is|are|what['’]s) (?:due(?! to\b)|starting|planned|scheduled))\b"
# How many days ahead a day and a month may begin.
_REACH: dict[Tense, tuple[int, int]] = {
    "past": (0, 0),
    "unknown": (0, 0),  # a memory is mostly asked about the past
    "near": (31, 0),
    "planned": (92, 92),
    "future": (183, 183),
}


def tense_of(text: str, otherwise: Tense = "unknown") -> Tense:
    """Of English in lower case."""
    signs: dict[Tense, str] = {"past": _PAST, "future": _FUTURE, "near": _NEAR}
    return next((tense for tense, sign in signs.items() if re.search(sign, text)), otherwise)


def looks_ahead(text: str) -> bool:
    return bool(re.search(_FUTURE, text.lower()))


def horizon(today: date, tense: Tense, *, is_day: bool = True) -> date:
    """A date without a year is the latest that has begun by then."""
    return today + timedelta(_REACH[tense][not is_day])
