"""Which of the best hits say again what a better one says.

A session reads one file three times, and quotes it in each edit. If one copy is not the answer,
neither are the others.
"""

from collections.abc import Iterator, Sequence

from eventlog.times import FOREVER
from query.search.candidates import Candidate

COMPARED = 15
USUAL_OVERLAP = 0.1  # of any two chunks on one subject
LOSS_PER_OVERLAP = 0.6


def repeat_losses(best: Sequence[Candidate]) -> Iterator[float]:
    """The share of its score that each loses. They come in order."""
    better: list[frozenset[str]] = []
    for c in best:
        terms = c.document.terms if _may_be_a_copy(c) else frozenset()
        overlap = max([_overlap(terms, other) for other in better], default=0.0)
        yield LOSS_PER_OVERLAP * max(overlap - USUAL_OVERLAP, 0.0)
        better.append(terms)


def _may_be_a_copy(c: Candidate) -> bool:
    """In what somebody says, or in a file's versions, the one word that differs is the news."""
    return c.is_machine or (c.span.kind == "file" and c.span.valid_to == FOREVER)


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared or 1)
