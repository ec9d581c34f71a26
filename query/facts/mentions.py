"""The stretches of a text that could be the name of an entity or a predicate."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from projections.triples.names import entity_id

LONGEST_NAME = 8  # in words, or in characters of a script without spaces
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}](?:[^\W{_UNSPACED}]|[\u0300-\u036f])*")
_BEFORE, _AFTER = ".@#$/", "+#).!%"
_COMMON = """
a about am an and any are as at be been but by can did do does for from had has have he her him his
how i if in is it its me my no not of on or our s she so that the their them there they this to us
was we were what when where which who whom whose why will with you your
"""
COMMON_WORDS = frozenset(_COMMON.split())


class Mention(NamedTuple):
    start: int
    end: int
    name: str  # normalised like an entity


def possible_names(text: str) -> Iterator[Mention]:
    """Runs of words, also with the marks that belong to names such as `C++` and `.NET`."""
    words = list(_WORD.finditer(text))
    for number, first in enumerate(words):
        starts = [first.start()]
        if first.start() and text[first.start() - 1] in _BEFORE:
            starts.append(first.start() - 1)
        for last in words[number : number + LONGEST_NAME]:
            if last is first and first[0].lower() in COMMON_WORDS and not _is_acronym(first[0]):
                continue
            ends = [last.end()]
            while len(ends) < 3 and ends[-1] < len(text) and text[ends[-1]] in _AFTER:
                ends.append(ends[-1] + 1)
            for start in starts:
                yield from (Mention(start, end, entity_id(text[start:end])) for end in ends)


def words_of(text: str) -> list[str]:
    """In lower case; `authProvider` and `auth_provider` are two words each."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _is_acronym(word: str) -> bool:
    return len(word) > 1 and word.isupper()
