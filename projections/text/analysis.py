"""How text becomes terms, for the index and for queries alike."""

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


def is_unspaced(term: str) -> bool:
    return len(term) == 1 and unicodedata.category(term) in ("Lo", "Lm", "Mn", "Mc")
