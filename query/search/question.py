"""What ranking is asked: the question within a text, its keywords, its people and its dates.

Tantivy's parser is never used, so nothing in a query is syntax.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from projections.catalog.records import Filters, Span
from projections.dates.periods import Period
from projections.labels.people import GIVEN_NAMES, is_name, speaker_as_person
from projections.text.analysis import camel_parts, is_unspaced, normalise, terms_of
from projections.text.searcher import Clause, TextSearcher

if TYPE_CHECKING:
    from projections.embedders.rerankers import Reranker
    from projections.vectors.index import VectorIndex
    from query.search.gist import HeadStart

Mode = Literal["hybrid", "keyword", "vector"]

LONG_QUERY_CHARACTERS = 400
SHORTEST_FOCUS_CHARACTERS = 16
# No more of a query is read than this much of each end.
END_CHARACTERS = 4000
# A question may be followed by a few sentences, such as "Be brief. Thanks!"
CLOSING_SENTENCES = 3

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
# How a system prompt begins, however short it is.
_PROMPT = re.compile(r"(?:you are|you['’]re|act as) (?:an?|the|\w+,) |<system>|system:", re.I)
_LABEL = re.compile(r"^(?:user|human|question|query): +", re.I)
_TAG = re.compile(r"</?[\w-]{1,40}>")

DAY = 86_400_000_000
# A thing is often told some days after it happened, and less often announced before.
DAYS_BEFORE, DAYS_AFTER = 3, 7

_LEADING_NAME = re.compile(r"([^\W\d_][\w'.-]{1,24}(?: [^\W\d_][\w'.-]{1,24})?): ")
_FIRST_PERSON = re.compile(r"\b(?:i|my)\b", re.IGNORECASE)
_SECOND_PERSON = re.compile(r"\b(?:you|your|we|our)\b", re.IGNORECASE)

# The little that ranking knows of English, as index terms. Other languages do without.
_COMMON = """a about again all also am an and any are as at be been being both but by can could d
did do does doing each for from had has have having he her him his how i if in into is it its just
ll m many may me might more most much must my no not of off on once or other our out over own re s
same shall she should so some such t than that the their them then there these they this to too up
us ve very was we were what when where which who whom why will with would you your"""
# What relative dates are made of.
_TIME = """day week weekend month year ago last past today yesterday couple few one two three four
five six seven eight nine ten"""
# Forms that the stemmer does not join. One asks "what did we buy?" of "we bought a kiln".
_IRREGULAR = """become/became begin/began/begun blow/blew/blown break/broke/broken bring/brought
build/built buy/bought catch/caught choose/chose/chosen come/came deal/dealt dig/dug
draw/drew/drawn drink/drank/drunk drive/drove/driven eat/ate/eaten fall/fell/fallen feed/fed
feel/felt fight/fought find/found fly/flew/flown forget/forgot/forgotten freeze/froze/frozen
get/got/gotten give/gave/given go/went/gone grow/grew/grown hang/hung hear/heard hide/hid/hidden
hold/held keep/kept know/knew/known lead/led lend/lent lose/lost make/made mean/meant meet/met
pay/paid ride/rode/ridden run/ran say/said see/saw/seen seek/sought sell/sold send/sent shoot/shot
sing/sang/sung sit/sat sleep/slept speak/spoke/spoken spend/spent stand/stood steal/stole/stolen
stick/stuck swim/swam take/took/taken teach/taught tell/told think/thought throw/threw/thrown
understand/understood wake/woke wear/wore/worn win/won write/wrote/written child/children foot/feet
man/men mouse/mice person/people tooth/teeth woman/women"""

MAX_WORDS = 32
MAX_PAIRS = 16
# The text around a question adds its rarest words, which together weigh half as much as one.
BACKGROUND_WORDS = 8
BACKGROUND_TERMS_READ = 200
# For words that another signal already answers: a relative date's, or a speaker's name.
ANSWERED_SHARE = 0.3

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
_LANGUAGE = re.compile(r"^(?:python|py|node|go|rust)[-_]|[-_.](?:py|js|rs|go)$")
_AROUND_A_PATH = "\"'`“”‘’«»()[]{}<>,;!?*"
_LINK = re.compile(r'\[([^\[\]\n]{0,200})\]\((\S{1,300}?)(?: "[^"\n]*")?\)(?![\w/])')
_MENTION = re.compile(r"@(?<![^\s(`]@)")  # hosts let one name a file as `@src/a.py`
_FILE_SIGN = re.compile(r"\.[A-Za-z]|file")
_FILE = re.compile(
    r"((?:[A-Za-z]:)?[\w./\\@~+-]{0,200}(?:\.[A-Za-z]\w{0,9}|[A-Z][a-z]+file))(?:['’]s|[:#][\dL:-]*)?\.?$"
)


class Question(Struct, frozen=True):
    text: str
    filters: Filters
    limit: int
    mode: Mode = "hybrid"
    recent: bool = False
    vectors: VectorIndex | None = None  # None for a search by keyword alone
    reranker: Reranker | None = None
    about: int | None = None  # the past instant that its own words name
    head_start: HeadStart | None = None


def asks(text: str) -> bool:
    return text.rstrip().endswith(("?", "？", "؟"))


def split_query(query: str) -> tuple[str, str]:
    """What is asked, and any text around it, such as a system prompt pasted in front."""
    query = query.strip()
    if len(query) <= LONG_QUERY_CHARACTERS and not _PROMPT.match(query):
        return query, ""
    if len(query) > 2 * END_CHARACTERS:
        query = f"{query[:END_CHARACTERS]}\n{query[-END_CHARACTERS:]}"
    pieces = (piece.strip() for piece in _SENTENCE_END.split(_TAG.sub("\n", query)))
    sentences = [piece for piece in pieces if any(map(str.isalnum, piece))] or [query]
    last = len(sentences) - 1
    places = (*range(last, max(last - CLOSING_SENTENCES, -1), -1), 0)
    place = next((place for place in places if asks(sentences[place])), last)
    focus = sentences[place]
    starts_a_line = f"\n{focus}" in query
    if place and len(focus) < SHORTEST_FOCUS_CHARACTERS and not starts_a_line:
        focus = f"{sentences[place - 1]} {focus}"
    if len(focus) > LONG_QUERY_CHARACTERS:
        focus = _unrepeated_end(focus)
    return _LABEL.sub("", focus), query


def _unrepeated_end(text: str) -> str:
    """Without punctuation to go by: the last words, less those that the text keeps repeating."""
    cut = len(text) - LONG_QUERY_CHARACTERS // 2
    earlier, words = set(text[:cut].split()), text[cut:].split()
    words = words[1:] or words  # the first may be cut
    start = next((place for place, word in enumerate(words) if word not in earlier), 0)
    return " ".join(words[start:])


@cache
def common_terms() -> frozenset[str]:
    return frozenset(terms_of(_COMMON))


@cache
def irregular_forms() -> dict[str, list[str]]:
    return {base: forms for base, *forms in map(terms_of, _IRREGULAR.split())}


class Verbatim(NamedTuple):
    """What a query asks for to the letter: an identifier, a quotation, or the query as a whole."""

    spelling: str  # as `comparable` gives it
    forms: tuple[Clause, ...]  # any one will do
    strength: float  # at 1, a text that has it outranks all that do not

    def credit(self, comparable_text: str) -> float:
        """For a text that has one of the forms."""
        is_spelled_so = self.spelling in comparable_text or len(self.forms) > 1
        return self.strength * (1 if is_spelled_so else LOOSE_SHARE)


def comparable(text: str) -> str:
    return " ".join(normalise(text).casefold().split())


def _literals_of(query: str, searcher: TextSearcher) -> list[Verbatim]:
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
        forms = [tuple(terms_of(text)), *((form,) for form in _hash_forms(spelling, searcher))]
        known = [form for form in forms if form and all(map(searcher.frequency, form))]
        if known:
            literals.append(Verbatim(spelling, tuple(map(Clause, dict.fromkeys(known))), strength))
    return literals[:MAX_LITERALS]


def is_identifier(word: str) -> bool:
    if _HASH.fullmatch(word.lower()):
        return True
    if _QUANTITY.fullmatch(word) or any(map(is_unspaced, word)):
        return False
    if _CODE.search(word):
        return True
    return bool(_PATH.search(word)) and not common_terms().issuperset(terms_of(word))


def _hash_forms(word: str, searcher: TextSearcher) -> list[str]:
    """The longer and shorter spellings of a hash that the store has. `word` is in lower case."""
    if not _HASH.fullmatch(word):
        return []
    shorter = (terms_of(word[:length])[0] for length in SHORT_HASH_LENGTHS if length < len(word))
    longer = [term for term in searcher.completions(word) if not term.isdigit()]
    return [*longer, *(filter(searcher.frequency, shorter) if not word.isdigit() else ())]


class Word(NamedTuple):
    forms: tuple[str, ...]  # those that the store has; any one will do
    weight: float  # its rarity, less if it is incidental


class Keywords(NamedTuple):
    words: list[Word]
    pairs: list[Clause]  # of words that follow each other
    literals: list[Verbatim]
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

    def discounting(self, terms: Collection[str]) -> Keywords:
        words = [
            Word(forms, weight * ANSWERED_SHARE if forms[0] in terms else weight)
            for forms, weight in self.words
        ]
        return self._replace(words=words)

    def with_compounds(self, question: str, searcher: TextSearcher) -> Keywords:
        """One asks about the "time zone" of code that says `timezone`."""
        joined: dict[str, list[str]] = {}
        for first, second in pairwise(re.findall(r"[a-z]{2,}", question.lower())):
            for compound in filter(searcher.frequency, terms_of(first + second)):
                for term in terms_of(f"{first} {second}"):
                    joined.setdefault(term, []).append(compound)
        words = [
            Word(tuple(dict.fromkeys([*forms, *joined.get(forms[0], ())])), weight)
            for forms, weight in self.words
        ]
        keywords = self._replace(words=words)
        alone = {compound for own in joined.values() for compound in own} - keywords.terms()
        alone -= common_terms()
        return self._replace(words=words + _plain_words(sorted(alone), searcher))


def keywords_of(focus: str, background: str, searcher: TextSearcher, dated: bool) -> Keywords:
    sequence = terms_of(focus)
    parts = terms_of(" ".join(camel_parts(normalise(focus))))
    telling = _telling(sequence) or list(dict.fromkeys(sequence))
    runs = re.findall(r"[^\W_]+", focus.lower())
    hashes = {terms_of(run)[0]: forms for run in runs if (forms := _hash_forms(run, searcher))}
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
    keywords = Keywords(words, pairs[:MAX_PAIRS], _literals_of(focus, searcher), unknown, asked)
    return keywords.discounting(terms_of(_TIME)) if dated else keywords


def _telling(terms: list[str]) -> list[str]:
    return [term for term in dict.fromkeys(terms) if term not in common_terms()]


def _plain_words(terms: list[str], searcher: TextSearcher) -> list[Word]:
    """The rarest first."""
    words = [Word((term,), searcher.rarity(term)) for term in terms if searcher.frequency(term)]
    return sorted(words, key=lambda word: -word.weight)


def person_speaking(span: Span, text: str) -> str | None:
    """The name that a message was filed under, or else the `Name:` that it begins with."""
    if span.kind != "message":
        return None
    if span.speaker != span.role and (person := speaker_as_person(span.speaker, span.role)):
        return person
    match = _LEADING_NAME.match(text) if span.part == 0 else None
    return match[1] if match and _is_a_name(match[1]) else None


@lru_cache(maxsize=256)
def _is_a_name(label: str) -> bool:
    return all(word[0].isupper() and is_name(word) for word in label.split())


def named_in(query: str, people: Iterable[str]) -> dict[str, re.Pattern[str]]:
    """Those of `people` that the query names, in full or by first name, and how to find each."""
    named = {}
    folded = query.casefold()
    for person in sorted(people):
        first = person.split()[0]
        if first.casefold() not in folded:
            continue
        name = rf"(?<!\w)(?:{re.escape(person)}|{re.escape(first)})(?:['’]s)?(?!\w)"
        pattern = re.compile(name, re.IGNORECASE)
        # "Error: ..." looks like a speaker too, so another word must be capitalised as a name is.
        is_given = first.title() in GIVEN_NAMES
        if any(is_given or (m.start() and m[0][0].isupper()) for m in pattern.finditer(query)):
            named[person] = pattern
    return named


def word_of(run: str) -> str:
    """In lower case, without its punctuation and `'s`."""
    return re.sub(r"['’]s$", "", run.casefold().strip(_EDGES))


def wings_named(query: str, wings: Iterable[str]) -> dict[str, str]:
    """Those that the query names, and by which word. `dotenv` will do for `python-dotenv`."""
    words = set(map(word_of, query.split()))
    names = ((wing, name) for wing in wings for name in (_LANGUAGE.sub("", wing), wing))
    return {wing: name for wing, name in names if name.casefold() in words}


def assistants_named(query: str) -> tuple[str, ...]:
    """As the names of their transcripts' formats begin. "Cursor" is more often something else."""
    names = r"\b(aider|claude|codex|copilot|gemini|opencode)\b(?!\.\w)"  # not CLAUDE.md
    return tuple(re.findall(names, query.lower()))


def files_named(text: str) -> list[str]:
    """Words that may be a file's name or path."""
    text = _LINK.sub(lambda link: f" {link[2] if _FILE.match(link[2]) else link[1]} ", text)
    words = _MENTION.sub("", text).split()
    paths = (word.strip(_AROUND_A_PATH) for word in words if _FILE_SIGN.search(word))
    return list(dict.fromkeys(match[1] for match in map(_FILE.match, paths) if match))


def without_names(query: str, patterns: Iterable[re.Pattern[str]]) -> str:
    """To the model a name outweighs the topic, and is nearest to "Hello, Ada!"."""
    for pattern in patterns:
        query = pattern.sub("", query)
    return " ".join(query.split())


def is_about_the_asker(query: str) -> bool:
    return bool(_FIRST_PERSON.search(query)) and not _SECOND_PERSON.search(query)


def closeness(at: int, periods: Iterable[Period]) -> float:
    """1 within a period, falling towards 0 outside."""
    gaps = (max((p.start - at) / DAYS_BEFORE, (at - p.end) / DAYS_AFTER, 0) for p in periods)
    return math.exp(-min(gaps, default=math.inf) / DAY)


def surroundings(period: Period) -> tuple[int, int]:
    return period.start - DAYS_BEFORE * DAY, period.end + DAYS_AFTER * DAY
