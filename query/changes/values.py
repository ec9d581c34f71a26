"""The quantities and names in a clause: what could be the answer to a question."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from projections.text.analysis import terms_of
from query.changes.grammar import MOVE, NEGATION, REMOVAL, Clause
from query.search.question import common_terms, irregular_forms

Quantity = Literal["frequency", "day", "clock", "money", "share", "size", "duration", "number"]
# A `name` is written like one, or is no everyday word. A `word` only stands where a name might.
Kind = Literal[Quantity, "name", "word"]
QUANTITIES: frozenset[Kind] = frozenset(get_args(Quantity))


class Value(NamedTuple):
    kind: Kind
    terms: frozenset[str]
    clause: Clause
    is_left: bool  # as in "from Auth0", "no more Auth0" and "Auth0 is gone"
    counts: frozenset[str] = frozenset()  # for a number, how the words after it begin

    def is_same(self, other: "Value") -> bool:
        return self.terms <= other.terms or other.terms <= self.terms

    def rivals(self, new: "Value", own_terms: frozenset[str]) -> bool:
        """Whether both are quantities, and may measure the same thing."""
        if self.kind not in QUANTITIES or new.kind not in QUANTITIES:
            return False
        if self.kind != new.kind:
            is_bare = new.kind == "number" and not new.counts and self.kind != "day"
            return is_bare or {self.kind, new.kind} == {"day", "frequency"}
        return not (self.counts and new.counts) or self.shares_unit(new, own_terms)

    def shares_unit(self, new: "Value", own_terms: frozenset[str]) -> bool:
        """Numbers may count the same thing, or have the same shape, as two scores do."""
        if self.kind != "number" or new.kind != "number":
            return self.kind == new.kind and self.kind in QUANTITIES
        own, other = (re.sub(r"\d", "", min(value.terms)) for value in (self, new))
        return bool(new.counts & (self.counts | _starts(own_terms))) or own == other != ""


_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen twenty"""
_SPELLED = {word: number for number, word in enumerate(_SMALL.split())}
_SPELLED |= {"thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90, "hundred": 100}
_ORDINALS = ("third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_SPELLED |= {word: number for number, word in enumerate(_ORDINALS, 3)}
_AMOUNTS = _SPELLED | {"once": 1, "twice": 2, "other": 2}
_DAY = 86_400
# By how a unit begins. Twelve months must make a year.
_SECONDS = {"ms": 0.001, "s": 1, "mi": 60, "h": 3600, "da": _DAY, "ni": _DAY, "w": 7 * _DAY}
_SECONDS |= {"f": 14 * _DAY, "mo": 30 * _DAY, "q": 90 * _DAY, "y": 360 * _DAY}

_NUMBER = rf"(?:\d+(?:(?:[.,:/-]|e-)\d+)*(?:k|st|nd|rd|th)?|{'|'.join(_SPELLED)})"
_SPAN = r"(?:ms|sec|second|min|minute|h|hr|hour|day|night|week|fortnight|month|quarter|year|yr)s?"
_MONTH = "january|february|march|april|june|july|august|september|october|november|december"
_PATTERNS: dict[Quantity, str] = {
    "frequency": rf"(?:once|twice|{_NUMBER} ?(?:times|x|days)) (?:an?|per|each|every) {_SPAN}"
    rf"|every (?:other |{_NUMBER} ?)?{_SPAN}"
    r"|(?:dai|night|hour|month|quarter|year|week|fortnight)ly",
    "day": rf"(?:mon|tues|wednes|thurs|fri|satur|sun)days?|{_NUMBER} (?:of )?(?:{_MONTH}|may)"
    rf"|(?:{_MONTH}|may) {_NUMBER}|{_MONTH}|\d{{4}}-\d\d-\d\d",
    "clock": r"\d\d?(?:[:.]\d\d)? ?[ap]\.?m|\d\d?:\d\d|noon|midnight",
    "money": rf"[$€£¥] ?{_NUMBER}m?|{_NUMBER} ?(?:dollars?|euros?|pounds|quid|bucks|usd|eur|gbp)",
    "share": rf"{_NUMBER} ?(?:%|percent)",
    "size": rf"{_NUMBER} ?(?:[kmgt]i?b|(?:kilo|mega|giga|tera)?bytes|gigs?|megs?)",
    "duration": rf"{_NUMBER}[ -]?{_SPAN}|\d+s|(?<!\d )an hour"
    rf"|(?:(?<=for )|(?<=been )|(?<=to )|(?<=is )|(?<=are )|(?<=lasts ))an? {_SPAN}",
    "number": rf"v?{_NUMBER}(?:(?<=\d)(?:px|hz|kg|km|cm|mm|mg|ml|g|m|c))?",
}
# How any of them begins. Asking this first makes the search three times as quick.
_BEGINNING = (
    rf"[$€£¥]|v?\d|{'|'.join(_SPELLED)}|once|twice|every|noon|midnight|an? |{_MONTH}|may"
    r"|[a-z]{3,6}days?\b|(?:dai|night|hour|month|quarter|year|week|fortnight)ly"
)
_KINDS = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items())
_QUANTITY = rf"(?<![\w.#/-])(?={_BEGINNING})(?:{_KINDS})(?!\w|\.\w)"
# These date the statement or compare, and are not what it says.
_DATING = (
    r"\b(?:(?<!for )the (?:last|past)|this|next|since|as of|starting|effective|until|from)"
    r"(?: the)? \Z"
)
_COMPARING = r" (?:ago|later|earlier|back|faster|slower|less|more)\b"

_ADVERBS = ("now", "alreadi", "today", "again", "per", "sinc")

_TOKEN = re.compile(r"[`#@]?[^\W_](?:[\w+#./-]*[\w+#/])?(?:'\w+)?")
_CODE = re.compile(r"^[`#]|[^\W\d]-?[\d_/]|\w\.\w\w|.[A-Z]|\d[^\W\dx]")
_NO_VALUES = r"\w+://\S+|#\d+\b|\b[Bb]y the way\b|\b[Oo]f course\b"
_LEADING = "to on in into with through via by at from of as use uses using is are called named"
_LEADS = frozenset(_LEADING.split())
_LEFT_BEFORE = (
    r"\b(?:instead of|in place of|rather than|out of|old|used to \w+|replac\w+)"
    r"(?: the| our| my| a)? \Z"
)
_LEFT_AFTER = (
    r"(?:'s|(?: [\w.-]+){0,2}?(?:'s| is| are| was| were| has| have| got))?(?: been| all| now)?"
    r" (?:gone|out|dead|closed|history|left(?! (?:an?|some) )"
    r"|leaving|(?<=was )too|a mistake|expired|done)\b"
    r"| ?(?:->|→)"
)
_LEFT_BETWEEN = (
    ("after|since|now that|when", r" (?:\w+ed|left|is|has)\b"),
    ("taken|took|takes", "'s "),
    ("(?:is|are|'re|get|got) off", ""),
    ("renamed|swapped|traded|no longer \\w+ (?:in|on|to|with|through)", r"(?: to | for |\W*$)"),
)
_TAKEN = r"\b(?:to|into|onto|for|with|favou?r of|and|but|in|on|through|via|at|by) "


def values_in(clause: Clause, own_terms: frozenset[str]) -> Iterator[Value]:
    """Without those that the topic itself names."""
    quantities, words = _possible_values(clause)
    for match in quantities:
        if not own_terms.issuperset(terms_of(match[0])):
            yield from _quantity(match, clause, own_terms)
    yield from _names(clause, words, own_terms)


class _Word(NamedTuple):
    kind: Kind
    terms: frozenset[str]
    start: int
    end: int


@lru_cache(maxsize=4096)
def _possible_values(clause: Clause) -> tuple[list[re.Match[str]], list[_Word]]:
    """Whatever the topic."""
    text = re.sub(_NO_VALUES, lambda found: " " * len(found[0]), clause.text)
    for match in (quantities := list(re.finditer(_QUANTITY, text.lower()))):
        text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
    words, before = [], ""
    for match in _TOKEN.finditer(text):
        word = match[0].partition("'")[0]
        if kind := _naming(word, before, clause):
            words.append(_Word(kind, frozenset(terms_of(word)) - common_terms(), *match.span()))
        if not before or word not in ("the", "a", "an"):
            before = match[0].lower()
    return quantities, words


def has_quantity(text: str) -> bool:
    return bool(re.search(_QUANTITY, text.lower()))


def masking_quantities(text: str, mask: str) -> str:
    return re.sub(_QUANTITY, mask, text.lower())


def _names(clause: Clause, words: list[_Word], own_terms: frozenset[str]) -> list[Value]:
    """Capitalised words in a row are one name."""
    found: list[Value] = []
    name_end = None
    for kind, terms, start, end in words:
        if terms - own_terms:
            value = Value(kind, terms, clause, is_left(clause.text, start, end))
            is_capitalised = clause.text[start].isupper()
            if name_end == start - 1 and is_capitalised:
                first = found.pop()
                value = first._replace(
                    terms=first.terms | terms, is_left=first.is_left or value.is_left
                )
            found.append(value)
            name_end = end if kind == "name" and is_capitalised else None
    return found


def _quantity(match: re.Match[str], clause: Clause, own_terms: frozenset[str]) -> Iterator[Value]:
    kind, text = next(kind for kind in _PATTERNS if kind == match.lastgroup), match.string
    before, after = text[: match.start()], text[match.end() :]
    dates = kind in ("day", "duration") and re.search(_DATING, before) and not MOVE.is_in(text)
    dates = dates or (kind == "day" and before.endswith("last "))
    if dates or re.match(_COMPARING, after):
        return
    following = terms_of(re.split(r"[^\w -]", after)[0])[:3] if kind == "number" else ()
    counts = _starts(takewhile(lambda t: t not in common_terms() and t not in _ADVERBS, following))
    if match[0] in ("one", *_ORDINALS) and counts.isdisjoint(_starts(own_terms)):
        return  # "the new one", "a third of the price"
    is_past = before.endswith((" was ", " were ")) or after.startswith((" was ", " were "))
    amount = frozenset((_amount(kind, match[0]),))
    yield Value(kind, amount, clause, is_past or is_left(text, *match.span()), counts)


def _starts(terms: Iterable[str]) -> frozenset[str]:
    """The same for "chars" and "characters"."""
    return frozenset(term[:4] for term in terms)


def _amount(kind: Quantity, text: str) -> str:
    """The same for "twice a year" and "every six months"."""
    words = re.findall(r"\d+(?:(?:[.:/-]|e-)\d+)*|[a-z]+", text.replace(",", ""))
    numbers = [str(_AMOUNTS.get(w, w)) for w in words if w[0].isdigit() or w in _AMOUNTS]
    number, unit = numbers[0] if numbers else "1", words[-1]
    if kind in ("duration", "frequency") and re.fullmatch(r"[1-9]\d{0,8}(?:\.\d+)?", number):
        seconds = next(n for start, n in _SECONDS.items() if unit.startswith(start))
        is_rate = kind == "frequency" and words[0] != "every"
        return f"{seconds / float(number) if is_rate else seconds * float(number):g} s"
    if kind == "day":
        return " ".join([*numbers, *(word[:3] for word in words if len(word) > 2)])
    return (
        f"{number} {unit[0]}" if kind == "size" else number.removesuffix(":00") if numbers else unit
    )


def _naming(word: str, before: str, clause: Clause) -> Kind | None:
    is_code, is_unusual = _looks_of(word)
    if is_code or (word[0].isupper() and (before or not clause.opens_sentence)):
        return "name"
    is_placed = before in _LEADS
    if is_unusual:
        # Whoever writes "I" would give most names a capital too.
        is_careful = re.search(r"\bI\b|^[A-Z]", clause.text) and word.islower()
        if is_placed or not before or REMOVAL.is_in(before) or not is_careful:
            return "name"
    return "word" if is_placed and not word.endswith(("ed", "ing", "ly")) else None


@lru_cache(maxsize=1 << 14)
def _looks_of(word: str) -> tuple[bool, bool]:
    """Whether it is written like code, and whether it is no everyday word."""
    is_plain = len(word) > 2 and word.isascii()
    return bool(_CODE.search(word)), is_plain and not all(map(is_everyday, word.lower().split("-")))


def is_everyday(word: str) -> bool:
    """Also with a common beginning or ending, or as a form of an irregular verb."""
    if re.search(
        r"\w{3}(?:[ts]ions?|ity|ities|ing|ness|ments?|ous|[ae]nces?|ism|ful|[^e]ed)$", word
    ):
        return True
    root = re.sub(r"(?:ies|s|e?d|e?rs?|e?st|ly|able|al|less)$", "", word)
    roots = (word, root, word[:-1], word[:-2], f"{root}e", f"{root}y", root[:-1], f"{root[:-1]}y")
    known = _everyday_words()
    if not known.isdisjoint(roots[: 1 if root == word else None]):
        return True
    if word.startswith(("un", "re")) and len(word) > 5 and is_everyday(word[2:]):
        return True
    return _small_words().issuperset(terms_of(word))


@cache
def _small_words() -> frozenset[str]:
    return common_terms().union(*irregular_forms().values())


@cache
def _everyday_words() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("everyday-words.txt").read_text("ascii").split())


@lru_cache(maxsize=4096)
def is_left(text: str, start: int, end: int) -> bool:
    """Whether the clause gives up what stands at this place."""
    text = text.lower()
    before, after = text[:start], text[end:]
    if re.search(_LEFT_BEFORE, before) or re.match(_LEFT_AFTER, after):
        return True
    if text[start].isalpha() and any(
        re.search(rf"\b(?:{lead}) \Z", before) and re.match(tail, after)
        for lead, tail in _LEFT_BETWEEN
    ):
        return True
    is_source = re.search(r"\b(?:from|off) (?:the |our |my )?\Z", before)
    if is_source and (MOVE.is_in(text) or re.search(r"\b(?:on|in)?to\b", after)):
        return True
    for cue in (*REMOVAL.matches(text), *NEGATION.matches(before)):
        between = text[cue.end() : start] if cue.end() <= start else text[end : cue.start()]
        if len(between.split()) <= 3 and not re.search(_TAKEN, between):
            return True
    return False
