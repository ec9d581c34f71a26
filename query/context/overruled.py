"""Standing instructions that a later one contradicts: "always use tabs", then "always use spaces".

Hiding one that holds is worse than showing two, so they must agree in every other word.
"""

import re
from collections.abc import Hashable, Iterable
from itertools import groupby

from projections.catalog.records import Span
from projections.text.analysis import terms_of
from query.search.question import common_terms

_REFUSAL = re.compile(r"\b(?:never|not|no|stop|avoid|instead of|rather than|over)\b|n['’]t\b")
_ASKING = re.compile(r"\b(?:always|use|prefer|rather)\b")
_SCOPE = re.compile(r"\b(?:in|for|on|when) .*")
_FRAME = """always ever use prefer rather instead remember please now going forward future rule
actually ok okay make sure want don everywhere"""
# Conventions of which one follows only one: words that name the matter, and the choices.
_CONVENTIONS = {
    "indent indentation": "tabs spaces",
    "quotes strings": "single double",
    "case names naming": "camelCase snake PascalCase kebab",
    "line endings": "LF CRLF",
    "branches": "rebase merge squash",
    "spelling English": "British American",
    "units": "metric imperial",
}


def overruled(rules: Iterable[tuple[Span, str]]) -> set[tuple[str, str]]:
    """Their keys and sentences, given the latest first."""
    latest: dict[Hashable, Hashable] = {}
    found = set()
    for span, own in groupby(rules, key=lambda rule: rule[0]):
        taken: dict[Hashable, Hashable] = {}
        for _, sentence in own:
            stances = {(span.wing, matter): side for matter, side in _stances(sentence).items()}
            if any(latest.get(matter, side) != side for matter, side in stances.items()):
                found.add((span.key, sentence))
            taken |= stances
        latest = taken | latest
    return found


def _stances(sentence: str) -> dict[Hashable, Hashable]:
    """The matters on which it takes a side."""
    opening, *rest = _REFUSAL.split(sentence.lower())
    if rest and not _ASKING.search(opening):  # "in Go, never use tabs"
        opening, rest = "", [" ".join([opening, *rest])]
    asked = _telling(opening)
    stances: dict[Hashable, Hashable] = {terms: False for terms in map(_telling, rest) if terms}
    if not asked:
        return stances
    asked |= _telling(" ".join(_SCOPE.findall(" ".join(rest))))  # "tabs over spaces in Go"
    stances[asked] = True
    numbers = frozenset(filter(str.isdigit, asked))
    for matter, choices in _CONVENTIONS.items():
        if len(chosen := asked.intersection(terms_of(choices))) == 1:
            stances[matter, asked.difference(chosen, numbers, terms_of(matter))] = chosen
    return stances


def _telling(words: str) -> frozenset[str]:
    return frozenset(terms_of(words)).difference(common_terms(), terms_of(_FRAME))
