"""What a query asks for to the letter: identifiers, quotations, and the query as a whole."""

import re
from typing import NamedTuple

from projections.text.analysis import is_unspaced, normalise, terms_of
from projections.text.searching import Clause, TextSearcher
from query.ranking.english import common_terms

MAX_LITERALS = 6
# Two words often meet by chance.
PAIR_STRENGTH = 0.2
# For the same terms with other endings or punctuation.
LOOSE_SHARE = 0.3
SHORT_HASH_LENGTHS = (7, 8, 10, 12)

_EDGES = "\"'`“”‘’«»()[]{}<>.,;:!?¿¡。、"
_QUOTED = re.compile(r'["“«`]([^"“”«»`]+)["”»`]')
_HASH = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{6,}|[0-9a-f]{7,}")
_QUANTITY = re.compile(r"[$€£]?\d[\d,.:]*(?:-?[^\W\d]+)(?:-[^\W\d]+)*|\d{4}-\d\d(?:-\d\d)?")
_CODE = re.compile(
    r"[^\W_]_+[^\W_]"  # snake_case
    r"|^[a-z]{2,}[A-Z]|[a-z][A-Z][a-z]+[A-Z]"  # camelCase, but not iPhone or McCoy
    r"|\d{5}|\d\.\d+\.\d"
    r"|^(?=.*\d)(?=.*[A-Za-z]).{4}"
)
_PATH = re.compile(r"[^\W_]{2}(?:[./\\@]|::)[^\W_]{2}")


class Literal(NamedTuple):
    spelling: str  # as `comparable` gives it
    forms: tuple[Clause, ...]  # any one will do
    strength: float  # at 1, a text that has it outranks all that do not

    def credit(self, comparable_text: str) -> float:
        """For a text that has one of the forms."""
        is_spelled_so = self.spelling in comparable_text or len(self.forms) > 1
        return self.strength * (1 if is_spelled_so else LOOSE_SHARE)


def comparable(text: str) -> str:
    return " ".join(normalise(text).casefold().split())


def literals_of(query: str, searcher: TextSearcher) -> list[Literal]:
    """Those whose terms all occur in the store."""
    words = [word.strip(_EDGES).removesuffix("'s") for word in normalise(query).split()]
    wanted = dict.fromkeys([*filter(is_identifier, words), *_QUOTED.findall(query)], 1.0)
    whole, terms = query.strip(_EDGES + " "), terms_of(query)
    if len(terms) > 1:
        is_pair = len(terms) == 2 and len(words) > 1
        wanted = {whole: PAIR_STRENGTH if is_pair else 1.0} | wanted
    literals = []
    for text, strength in wanted.items():
        spelling = comparable(text)
        forms = [tuple(terms_of(text)), *((form,) for form in hash_forms(spelling, searcher))]
        known = [form for form in forms if form and all(map(searcher.frequency, form))]
        if known:
            literals.append(Literal(spelling, tuple(map(Clause, dict.fromkeys(known))), strength))
    return literals[:MAX_LITERALS]


def is_identifier(word: str) -> bool:
    if _HASH.fullmatch(word.lower()):
        return True
    if _QUANTITY.fullmatch(word) or any(map(is_unspaced, word)):
        return False
    if _CODE.search(word):
        return True
    return bool(_PATH.search(word)) and not common_terms().issuperset(terms_of(word))


def hash_forms(word: str, searcher: TextSearcher) -> list[str]:
    """The longer and shorter spellings of a hash that the store has. `word` is in lower case."""
    if not _HASH.fullmatch(word):
        return []
    shorter = (terms_of(word[:length])[0] for length in SHORT_HASH_LENGTHS if length < len(word))
    longer = [term for term in searcher.completions(word) if not term.isdigit()]
    return [*longer, *(filter(searcher.frequency, shorter) if not word.isdigit() else ())]
