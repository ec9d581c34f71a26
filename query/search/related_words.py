"""The words in which an answer may say what a question says: "directory" for "folder"."""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from projections.text.analysis import terms_of
from projections.text.searcher import Clause, TextSearcher
from query.search.question import MAX_WORDS, Keywords, common_terms

# Its lines are sorted. Each has a term, and then its relatives, the nearest first.
TABLE = Path(__file__).with_suffix(".txt")
NEAREST_WORTH, HALVED_AT = 0.7, 10  # of the word itself; at this place in the line
SEARCHED, SEARCHED_SHARE = 4, 0.6  # relatives of each word

Sense = dict[str, float]  # a word's forms, which are worth 1, and its relatives


def senses_of(question: str, keywords: Keywords, answered: Collection[str]) -> list[Sense]:
    """Of the words that tell its subject, whether or not the store has them."""
    forms = {form: word.forms for word in keywords.words for form in word.forms}
    terms = [term for term in dict.fromkeys(terms_of(question)) if term not in common_terms()]
    telling = [term for term in terms if term not in answered] or terms
    return [
        _relatives(term) | dict.fromkeys([term, *forms.get(term, ())], 1.0)
        for term in telling[:MAX_WORDS]
    ]


def related_clauses(senses: Iterable[Sense], searcher: TextSearcher) -> list[Clause]:
    """None counts as rarer than the word that it stands for."""
    clauses = []
    for sense in senses:
        rarity = searcher.rarity(*(term for term, worth in sense.items() if worth == 1))
        for term, worth in list(sense.items())[:SEARCHED]:
            if worth < 1:
                share = min(1.0, rarity / searcher.rarity(term))
                clauses.append(Clause((term,), SEARCHED_SHARE * worth * share))
    return clauses


def _relatives(term: str) -> Sense:
    lines = _lines()
    place = bisect_left(lines, f"{term} ")
    head, *relatives = lines[place].split() if place < len(lines) else [""]
    if head != term:
        return {}
    return {each: NEAREST_WORTH / (1 + n / HALVED_AT) for n, each in enumerate(relatives)}


@cache
def _lines() -> list[str]:
    return TABLE.read_text("ascii").splitlines()
