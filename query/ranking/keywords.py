"""Any text as a keyword query. Tantivy's parser is never used, so nothing is syntax."""

import re
from functools import cache
from itertools import pairwise

from projections.text.analysis import is_unspaced, terms_of
from projections.text.searching import Clause, TextSearcher

MAX_CLAUSES = 64
_COMMON = """a about an and are as at be been but by can could did do does for from had has have he
her him his how i if in is it its me my of on or our s she should so t than that the their them
then there these they this to us was we were what when where which who whom why will with would
you your"""
_SHORT_HASH = re.compile(r"(?=.*\d)[0-9a-f]{6,}")


@cache
def common_terms() -> frozenset[str]:
    return frozenset(terms_of(_COMMON))


def clauses_for(query: str, searcher: TextSearcher) -> list[Clause]:
    terms = list(dict.fromkeys(terms_of(query)))
    telling = [term for term in terms if term not in common_terms()] or terms
    clauses = [Clause((term,), 0.3 if is_unspaced(term) else 1.0) for term in telling]
    for word in query.split():
        parts = terms_of(word)
        if any(map(is_unspaced, parts)):
            clauses += [Clause(pair) for pair in pairwise(parts)]
        elif len(parts) > 1 and not common_terms().intersection(parts):
            clauses.append(Clause(tuple(parts)))  # an identifier such as zx81-gasket
    for term in telling:
        if _SHORT_HASH.fullmatch(term) and not searcher.frequency(term):
            clauses += [Clause((whole,)) for whole in searcher.completions(term)]
    known = [c for c in dict.fromkeys(clauses) if all(map(searcher.frequency, c.terms))]
    known.sort(key=lambda clause: -clause.weight * sum(map(searcher.rarity, clause.terms)))
    return known[:MAX_CLAUSES]
