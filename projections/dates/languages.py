"""Puts the dates of other languages into English, for `spellings` to read."""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

import msgspec

from projections.dates.spellings import MONTH_NAMES

TABLE = Path(__file__).with_name("languages.json")  # written by vocabulary.py

_LEADING = {
    "in": "im am anfang ende mitte en em nel nell a ad i w we v în το τον в во у في vào pada "
    "jahr jahre année año ano anno vuonna năm tahun",
    "before": "vor avant antes prima voor före før przed před înainte перед до قبل לפני sebelum",
    "until": "bis hasta até fino tot tills",
    "since": "seit depuis desde dal sinds sedan siden od с со з із منذ מאז sejak",
    "after": "nach après después depois dopo na efter etter po după после після بعد אחרי setelah",
}
_RELATIONS = {word: relation for relation, words in _LEADING.items() for word in words.split()}
_ALSO_ENGLISH = frozenset(("a", "ad", "am", "i", "od", "po", "tot", "v", "w", "we"))
_FILLERS = frozenset(("de", "del", "di", "dem", "le", "el", "il", "d", "do", "năm"))
_OF = _FILLERS | {"dell", "dello", "van"}
# The forms that follow a month, which the table lacks.
_YEARS = {
    "last year": "letzten jahres|vorigen jahres|vergangenen jahres|año pasado|прошлого года"
    "|zeszłego roku|ubiegłego roku|minulého roku|loňského roku",
    "this year": "dieses jahres|этого года|цього року|tego roku",
    "next year": "nächsten jahres|próximo año|следующего года|наступного року|przyszłego roku",
}
_OF_A_YEAR = {words: english for english, forms in _YEARS.items() for words in forms.split("|")}
_TRAILING = {
    "before": "以前 之前 より前 の前 이전 전",
    "until": "まで 까지",
    "since": "以降 以来 以來 から 부터",
    "after": "以后 以後 之后 之後 이후",
}
_NUMERALS = "一 二 三 四 五 六 七 八 九 十 十一 十二"
_DIGITS = "〇一二三四五六七八九"
_TO_DIGITS = str.maketrans(f"{_DIGITS}零", "01234567890")
_NEEDS_NO_LEAD = r"ב.+|.+(?:ssa|ban|ben)"  # Hebrew, Finnish and Hungarian say "in" within the word
_FRENCH = frozenset(("le", "la", "les", "qu", "que", "quoi", "nous", "est", "d", "ai", "avons"))
_LONGEST_PHRASE = 5  # words


@cache
def _table() -> dict[str, dict[str, str]]:
    table: dict[str, dict[str, str]] = msgspec.json.decode(TABLE.read_bytes())
    return table


@lru_cache(maxsize=8)  # a search reads its question twice
def in_english(text: str, *, is_value: bool = False) -> tuple[str, list[str]]:
    """`text` (lower case, single spaces) with its dates translated, and their own words.

    A value is a date and nothing else, and gets no "in" before it.
    """
    own: list[str] = []
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = "".join(str(unicodedata.decimal(each, each)) for each in text)
        text = _unspaced(text, own) if max(text, default="") >= "\u3040" else text
    matches = list(re.finditer(r"\w+" if text.isascii() else r"[\w\u0900-\u0963]+", text))
    words, pieces, done, index = [match[0] for match in matches], [], 0, 0
    while index < len(words):
        first, end, english = (
            _phrase(words, index) or _month(words, index) or _year(words, index) or (0, 0, "")
        )
        if english and (start := matches[first].start()) >= done:
            stop = matches[end - 1].end()
            if re.fullmatch(r"[^_:;()\[\]?!]*", text[start:stop]):
                pieces += [text[done:start], english]
                own.append(text[start:stop])
                done, index = stop, end - 1
        index += 1
    text = " ".join(("".join(pieces) + text[done:]).split()) if own else text
    return (
        re.sub(r"^[io]n |,$| (?:г|года|р|r|roku)\.?$", "", text) if is_value and own else text
    ), own


@cache
def _first_words() -> frozenset[str]:
    """Of the phrases, where any number may stand for `#`."""
    return frozenset(phrase.split()[0] for phrase in _table()["phrases"]).union(_table()["numbers"])


def _phrase(words: list[str], index: int) -> tuple[int, int, str] | None:
    """Such as "letzte Woche" or "il y a 3 jours"."""
    table = _table()
    if not (words[index] in _first_words() or words[index].isdigit()):
        return None
    for end in range(min(index + _LONGEST_PHRASE, len(words)), index, -1):
        run = words[index:end]
        if english := table["phrases"].get(" ".join(run)):
            return None if run == ["hier"] and _FRENCH.isdisjoint(words) else (index, end, english)
        counts = [word for word in run if word.isdigit() or word in table["numbers"]]
        pattern = " ".join("#" if word in counts[-1:] else word for word in run)
        if counts and (english := table["phrases"].get(pattern)):
            return index, end, english.replace("#", table["numbers"].get(counts[-1], counts[-1]))
    return None


def _month(words: list[str], index: int) -> tuple[int, int, str] | None:
    """A month's name counts beside a day, a year or a preposition: "Mai" is also a name."""
    months = _table()["months"]
    end = index + 1 + (" ".join(words[index : index + 2]) in months and index + 1 < len(words))
    if not (month := months.get(name := " ".join(words[index:end]))):
        return None
    first, year, day = index, "", ""
    if _is_year(after := _word(words, beyond := _past_filler(words, end, 1))):
        year, end = after, beyond + 1
    elif named := _named_year(words, end):
        end, year = named
    before = _past_filler(words, index - 1, -1)
    if match := re.fullmatch(r"([0-9]{1,2})(?:er|º|o)?", _word(words, before)):
        first, day = before, match[1]
    elif not year and name not in MONTH_NAMES and _is_year(_word(words, index - 1)):  # Hungarian
        first, year = index - 1, words[index - 1]
        if re.fullmatch("[0-9]{1,2}", _word(words, end)):
            day, end = words[end], end + 1
    lead, relation = _lead(words, first)
    if words[lead] == "a" and name in ("mars", "mayo"):  # no Italian names
        lead, relation = first, None
    is_english = name in MONTH_NAMES and (not relation or words[lead] in _ALSO_ENGLISH)
    if (is_english and not (day and year)) or not (
        year or day or relation or re.fullmatch(_NEEDS_NO_LEAD, name)
    ):
        return None
    if is_english and before == index - 1 and end == index + 2:
        return None  # "5. April 2024" is read as it is
    return lead, end, _spelt(relation, day, month, year)


def _named_year(words: list[str], index: int) -> tuple[int, str] | None:
    """After a month, as in "enero del año pasado": where it ends, and its English."""
    index += _word(words, index) in _OF
    if english := _OF_A_YEAR.get(" ".join(words[index : index + 2])):
        return index + 2, english
    phrase = _phrase(words, index) if index < len(words) else None
    return phrase[1:] if phrase and re.fullmatch(r"(?:last|this|next) year", phrase[2]) else None


def _year(words: list[str], index: int) -> tuple[int, int, str] | None:
    """Here "v 2024" is a version and "PO 2024" an order, unless "roku" or the like follows."""
    if not _is_year(words[index]):
        return None
    lead, relation = _lead(words, index)
    is_named = _word(words, index + 1) in ("roku", "році", "году", "года", "yılında")
    if is_named or (relation and words[lead] not in _ALSO_ENGLISH):
        return lead, index + 1, _spelt(relation, None, None, words[index])
    return None


def _spelt(relation: str | None, day: str | None, month: str | None, year: str | None) -> str:
    lead = "on" if day and relation in (None, "in") else relation or "in"
    # The comma keeps a foreign word that ends in s from making a count of the year.
    return " ".join(filter(None, (lead, day, month, year))) + "," * (not month)


def _lead(words: list[str], index: int) -> tuple[int, str | None]:
    """Where the preposition before a date stands, and what it means."""
    lead = _past_filler(words, index - 1, -1)
    relation = _RELATIONS.get(_word(words, lead))
    return (lead, relation) if relation else (index, None)


def _past_filler(words: list[str], index: int, step: int) -> int:
    return index + step * (_word(words, index) in _FILLERS)


def _word(words: list[str], index: int) -> str:
    return words[index] if 0 <= index < len(words) else ""


def _is_year(word: str) -> bool:
    return len(word) == 4 and word.startswith(("19", "20")) and word.isdigit()


def _unspaced(text: str, own: list[str]) -> str:
    """Chinese, Japanese and Korean, where no space need set a date apart."""
    phrases = {
        words: english for words, english in _table()["phrases"].items() if max(words) >= "\u3040"
    }
    years = "|".join(words for words, english in phrases.items() if english.endswith(" year"))
    text = re.sub(rf"[{_DIGITS}零]{{4}}(?=年)", lambda year: year[0].translate(_TO_DIGITS), text)
    trailing = {word: relation for relation, words in _TRAILING.items() for word in words.split()}

    def calendar(match: re.Match[str]) -> str:
        year, named_year, month, day, after = match.groups()
        if month in (numerals := _NUMERALS.split()):
            month = str(numerals.index(month) + 1)
        if not (year or month) or (month and not 1 <= int(month) <= 12):
            return match[0]
        own.append(match[0])
        name = month and MONTH_NAMES[int(month) - 1]
        return f" {_spelt(trailing.get(after), day, name, year or phrases.get(named_year))} "

    def relative(match: re.Match[str]) -> str:
        own.append(match[0])
        count = "".join(re.findall("[0-9]", match[0]))
        return f" {phrases[re.sub('[0-9]+', '#', match[0])].replace('#', count)} "

    text = re.sub(
        rf"(?<![0-9])(?=[0-9一二三四五六七八九十]|{years})"
        rf"(?:((?:19|20)[0-9]{{2}}) ?[年년] ?|({years})の? ?)?"
        r"(?:([0-9]{1,2}|十?[一二]|[三四五六七八九十]) ?[月월]份?(?: ?([0-9]{1,2}) ?[日号號일])?)?"
        rf"(?: ?({'|'.join(trailing)})(?![가-힣]{{2}}|체))?",
        calendar,
        text,
    )
    longest_first = sorted(phrases, key=len, reverse=True)
    present = [p.replace("#", "[0-9]{1,4}") for p in longest_first if p.rpartition("#")[2] in text]
    return re.sub("|".join(present), relative, text) if present else text
