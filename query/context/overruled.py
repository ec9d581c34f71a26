"""Standing instructions that a later one contradicts: "always use tabs", then "always use spaces".

Hiding one that holds is worse than showing two, so they must agree in every other word.
"""

import re
from collections.abc import Hashable, Iterable
from itertools import groupby

from projections.catalog.records import Span
from projections.text.analysis import terms_of
from query.search.question import common_terms

_REFUSAL = re.compile(r"\b(?:never|not|no|stop|avoid|instead of|rather than|over|\w+n['’]t)\b")
_ASKING = re.compile(r"\b(?:always|use|prefer|rather)\b")
_SCOPE = re.compile(r"\b(?:in|for|on|when) .*")
_CODE = re.compile(r"^[^\w\s]")  # a flag, an operator or a dotfile
_SECOND_RULE = re.compile(r"(?:\b(?:and|but)|;) (?:never|no|stop|avoid|do not|don['’]t)\b", re.I)
_FRAME = re.compile(
    r"""(?<![\w.-])(?:always|ever|use|using|prefer|rather|instead|remember|please|rule|actually|ok
    |okay|want|everywhere|from\ now\ on|now|going\ forward|in\ (?:the\ )?future|make\ sure
    |i['’]d|i|we|you|should|must|would|do|an?|the|any|to|and|but)(?![\w-])""",
    re.VERBOSE,
)
# Conventions of which one follows only one: words that name the matter, and the choices.
_CONVENTIONS = {
    "indent indentation": "tabs spaces",
    "quotes strings": "single double",
    "case names naming": "camelCase snake PascalCase kebab",
    "line endings": "LF CRLF",
    "branches": "rebase merge",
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
            is_opposed = any(latest.get(matter, side) != side for matter, side in stances.items())
            if is_opposed and not _SECOND_RULE.search(sentence):
                found.add((span.key, sentence))
            taken |= stances
        latest = taken | latest
    return found


def _stances(sentence: str) -> dict[Hashable, Hashable]:
    """The matters on which it takes a side."""
    opening, *rest = _REFUSAL.split(sentence.lower())
    if rest and not _ASKING.search(opening):  # "in Go, never use tabs"
        opening, rest = "", [" ".join([opening, *rest])]
    stances: dict[Hashable, Hashable] = {words: False for words in map(_telling, rest) if words}
    if not _telling(opening):
        return stances
    asked = _telling(" ".join([opening, *_SCOPE.findall(" ".join(rest))]))  # "A over B in Go"
    stances[asked] = True
    terms = frozenset(word for word in asked if not word.isdigit()) - common_terms()
    for matter, choices in _CONVENTIONS.items():
        if len(chosen := terms.intersection(terms_of(choices))) == 1:
            stances[matter, terms.difference(chosen, terms_of(matter))] = chosen
    return stances


def _telling(text: str) -> tuple[str, ...]:
    """In order and with signs: "main into dev" is not "dev into main", nor `===` `==`."""
    words = (word.strip(",:;`'\"").rstrip(".!") for word in _FRAME.sub("", text).split())
    return tuple(
        term for word in words for term in ([word] if _CODE.search(word) else terms_of(word))
    )
