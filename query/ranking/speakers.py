"""Whose words a query asks about."""

import re
from collections.abc import Iterable

from projections.catalog.records import Span
from projections.labelling.given_names import GIVEN_NAMES
from projections.labelling.names import is_name, speaker_as_person

_LEADING_NAME = re.compile(r"([^\W\d_][\w'.-]{1,24}(?: [^\W\d_][\w'.-]{1,24})?): ")
_FIRST_PERSON = re.compile(r"\b(?:i|my)\b", re.IGNORECASE)
_SECOND_PERSON = re.compile(r"\b(?:you|your|we|our)\b", re.IGNORECASE)


def person_speaking(span: Span, text: str) -> str | None:
    """The name that a message was filed under, or else the `Name:` that it begins with."""
    if span.kind != "message":
        return None
    if span.speaker != span.role and (person := speaker_as_person(span.speaker, span.role)):
        return person
    match = _LEADING_NAME.match(text) if span.part == 0 else None
    if match and all(word[0].isupper() and is_name(word) for word in match[1].split()):
        return match[1]
    return None


def named_in(query: str, people: Iterable[str]) -> dict[str, re.Pattern[str]]:
    """Those of `people` that the query names, in full or by first name, and how to find each."""
    named = {}
    folded = query.casefold()
    for person in sorted(people):
        first = person.split()[0]
        if first.casefold() not in folded:
            continue
        name = rf"(?<!\w)(?:{re.escape(person)}|{re.escape(first)})(?:['’]s)?(?!\w)"
        pattern = re.compile(name, re.IGNORECASE)
        # "Error: ..." looks like a speaker too, so another word must be capitalised as a name is.
        is_given = first.title() in GIVEN_NAMES
        if any(is_given or (m.start() and m[0][0].isupper()) for m in pattern.finditer(query)):
            named[person] = pattern
    return named


def without_names(query: str, patterns: Iterable[re.Pattern[str]]) -> str:
    """To the model a name outweighs the topic, and is nearest to "Hello, Ada!"."""
    for pattern in patterns:
        query = pattern.sub("", query)
    return " ".join(query.split())


def is_about_the_asker(query: str) -> bool:
    return bool(_FIRST_PERSON.search(query)) and not _SECOND_PERSON.search(query)
