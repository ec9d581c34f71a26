"""Tantivy's BM25 for a few given chunks, which is quicker than asking the index about them."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress, repeat
from operator import contains
from typing import NamedTuple

from projections.catalog.records import Span
from projections.text.analysis import terms_of
from projections.text.fields import searchable_text

K1, B = 1.2, 0.75  # Tantivy's own, which it does not let us change
# It keeps a length in one byte: this much, and the first four bits of the rest.
_EXACT_LENGTH, _LENGTH_BITS = 24, 4

Phrase = tuple[str, ...]  # a term, or several that follow each other


class Document(NamedTuple):
    span: int
    length: int
    terms: frozenset[str]
    spaced: str  # each term between two spaces, so that a phrase is a substring


class Sought(NamedTuple):
    phrase: Phrase
    weight: float  # with its rarity
    bits: int = 0  # to mark the documents that have it


@lru_cache(maxsize=512)  # each search scores the same spans that the index lacks
def document_of(span: Span, text: str) -> Document:
    terms = terms_of(searchable_text(span, text))
    rest = max(len(terms) - _EXACT_LENGTH, 0)
    lost = rest % (1 << max(rest.bit_length() - _LENGTH_BITS, 0))
    return Document(span.span, len(terms) - lost, frozenset(terms), _spaced(terms))


def score(
    documents: Sequence[Document], sought: Iterable[Sought], average_length: float
) -> list[tuple[float, int]]:
    """For each document, its score and the bits of what it has."""
    scores, marks = [0.0] * len(documents), [0] * len(documents)
    held = [document.terms for document in documents]
    fixed, by_length = K1 * (1 - B), K1 * B / average_length
    for phrase, weight, bits in sought:
        longest, spaced = max(phrase, key=len), _spaced(phrase)
        for place in compress(range(len(held)), map(contains, held, repeat(longest))):
            _, length, _, text = documents[place]
            if count := text.count(spaced):
                scores[place] += weight * (K1 + 1) * count / (count + fixed + by_length * length)
                marks[place] |= bits
    return list(zip(scores, marks, strict=True))


def idf(frequency: int, documents: int) -> float:
    return math.log(1 + (max(documents - frequency, 0) + 0.5) / (frequency + 0.5))


def _spaced(terms: Sequence[str]) -> str:
    return f" {'  '.join(terms)} "
