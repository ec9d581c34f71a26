"""Any text as a keyword query. Tantivy's parser is never used, so nothing is syntax."""

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from projections.text.analysis import camel_parts, is_unspaced, normalise, terms_of
from projections.text.searching import Clause, TextSearcher
from query.ranking.english import common_terms, irregular_forms, time_terms
from query.ranking.exact import Literal, hash_forms, literals_of

MAX_WORDS = 32
MAX_PAIRS = 16
# The text around a question adds its rarest words, which together weigh half as much as one.
BACKGROUND_WORDS = 8
BACKGROUND_TERMS_READ = 200
# For words that another signal already answers: a relative date's, or a speaker's name.
ANSWERED_SHARE = 0.3


class Word(NamedTuple):
    forms: tuple[str, ...]  # those that the store has; any one will do
    weight: float  # its rarity, less if it is incidental


class Keywords(NamedTuple):
    words: list[Word]
    pairs: list[Clause]  # of words that follow each other
    literals: list[Literal]
    unknown_weight: float  # of the words that no text has
    asked: int  # how many of the words are the question's; the rest are from the text around it

    def clauses(self, searcher: TextSearcher) -> list[Clause]:
        """For BM25. In scripts without spaces a pair of characters is the real word."""
        single = [
            Clause((form,), word.weight / searcher.rarity(form))
            for word in self.words
            for form in word.forms
        ]
        return single + [pair for pair in self.pairs if all(map(is_unspaced, pair.terms))]

    def terms(self) -> frozenset[str]:
        return frozenset(form for word in self.words for form in word.forms)

    def discounting(self, terms: Collection[str]) -> "Keywords":
        words = [
            Word(forms, weight * ANSWERED_SHARE if forms[0] in terms else weight)
            for forms, weight in self.words
        ]
        return self._replace(words=words)


def keywords_of(focus: str, background: str, searcher: TextSearcher, *, dated: bool) -> Keywords:
    sequence = terms_of(focus)
    parts = terms_of(" ".join(camel_parts(normalise(focus))))
    telling = _telling(sequence) or list(dict.fromkeys(sequence))
    hashes = {terms_of(word)[0]: forms for word, forms in _hashes(focus, searcher)}
    words, unknown = [], 0.0
    for term in telling:
        forms = [term, *irregular_forms().get(term, ()), *hashes.get(term, ())]
        if known := tuple(filter(searcher.frequency, dict.fromkeys(forms))):
            words.append(Word(known, searcher.rarity(*known)))
        else:
            unknown += searcher.rarity(term)
    if unknown:  # getUserName may be written get_user_name
        words += _plain_words([part for part in _telling(parts) if part not in telling], searcher)
    words = sorted(words, key=lambda word: -word.weight)[:MAX_WORDS]
    asked = len(words)
    around = [term for term in _telling(terms_of(background)) if term not in telling]
    rarest = _plain_words(around[-BACKGROUND_TERMS_READ:], searcher)[:BACKGROUND_WORDS]
    words += [Word(forms, weight / BACKGROUND_WORDS / 2) for forms, weight in rarest]

    usable = {term for term in telling if searcher.frequency(term)}
    pairs = [Clause(pair) for pair in dict.fromkeys(pairwise(sequence)) if usable.issuperset(pair)]
    keywords = Keywords(words, pairs[:MAX_PAIRS], literals_of(focus, searcher), unknown, asked)
    return keywords.discounting(time_terms()) if dated else keywords


def _telling(terms: list[str]) -> list[str]:
    return [term for term in dict.fromkeys(terms) if term not in common_terms()]


def _plain_words(terms: list[str], searcher: TextSearcher) -> list[Word]:
    """The rarest first."""
    words = [Word((term,), searcher.rarity(term)) for term in terms if searcher.frequency(term)]
    return sorted(words, key=lambda word: -word.weight)


def _hashes(text: str, searcher: TextSearcher) -> list[tuple[str, list[str]]]:
    words = "".join(letter if letter.isalnum() else " " for letter in text.lower()).split()
    return [(word, forms) for word in words if (forms := hash_forms(word, searcher))]
