"""How text becomes terms, for the index and for queries alike."""

import re
import unicodedata
from functools import cache

import tantivy

# Scripts written without spaces are indexed by character and searched by phrase.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_TOKEN = (
    rf"[{_UNSPACED}]"
    r"|[cCfF](?:\+\+|#)"
    rf"|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+"
    r"|\p{Emoji_Presentation}"
)
# `aB` or `ABcd`. Starting with the capital lets the engine skip to each one.
_HUMP = re.compile(r"[A-Z](?:(?<=[a-z].)|[A-Z][a-z]{2})")
# Bounded, which leaves out base64 and the like.
_LATIN_WORD = re.compile(r"(?<![A-Za-z0-9])[A-Za-z][A-Za-z0-9]{3,59}(?![A-Za-z0-9])")
_CAMEL_PART = re.compile(r"[A-Z]?[a-z]+[0-9]*|[A-Z]+[0-9]*(?![a-z])")


@cache
def analyzer() -> tantivy.TextAnalyzer:
    return (
        tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.regex(_TOKEN))
        .filter(tantivy.Filter.lowercase())
        .filter(tantivy.Filter.ascii_fold())
        .filter(tantivy.Filter.stemmer("english"))
        .build()
    )


def normalise(text: str) -> str:
    """Makes composed and decomposed, wide and narrow spellings the same."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text)


def terms_of(text: str) -> list[str]:
    return analyzer().analyze(normalise(text))


def camel_pieces(word: str) -> list[re.Match[str]]:
    """`parse`, `HTTP` and `Header` in `parseHTTPHeader`; none in an ordinary word."""
    is_camel = _HUMP.search(word) and _LATIN_WORD.fullmatch(word)
    return list(_CAMEL_PART.finditer(word)) if is_camel else []


def camel_parts(text: str) -> list[str]:
    """The parts of each different camelCase word."""
    if not _HUMP.search(text):
        return []
    runs = filter(_HUMP.search, text.split())
    words = dict.fromkeys(word for run in runs for word in _LATIN_WORD.findall(run))
    return [piece[0] for word in words for piece in camel_pieces(word)]


def is_unspaced(term: str) -> bool:
    return len(term) == 1 and unicodedata.category(term) in ("Lo", "Lm", "Mn", "Mc")
