"""How text becomes terms, for the index and for queries alike."""

import re
import unicodedata
from functools import cache, lru_cache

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
# The same, to the word's end, in a text reduced to its cases. That is several times as fast.
_HUMP_IN_CASES = re.compile(rb"A(?:(?<=aA)|Aaa)[^ ]*")
_CASES = b"".join(
    b"a" if c.islower() else b"A" if c.isupper() else b"0" if c.isdigit() else b" "
    for c in (bytes([byte]) for byte in range(256))
)
_LONGEST_WORD = 60  # which leaves out base64 and the like
_LATIN_WORD = re.compile(rf"[A-Za-z][A-Za-z0-9]{{3,{_LONGEST_WORD - 1}}}")
_CAMEL_PART = re.compile(r"[A-Z]?[a-z]+[0-9]*|[A-Z]+[0-9]*(?![a-z])")
_REMEMBERED_LENGTH = 2_000
_REMEMBERED_RUNS, _REMEMBERED_RUN_BYTES = 150_000, 40
_RUN_BYTES = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte in b"+#" else 32 for byte in range(256)
).lower()


@cache
def analyzer(*, is_word: bool = False) -> tantivy.TextAnalyzer:
    """A plain word is spared the pattern, which is slow to compile and to run."""
    tokenizer = tantivy.Tokenizer.raw() if is_word else tantivy.Tokenizer.regex(_TOKEN)
    return (
        tantivy.TextAnalyzerBuilder(tokenizer)
        .filter(tantivy.Filter.lowercase())
        .filter(tantivy.Filter.ascii_fold())
        .filter(tantivy.Filter.stemmer("english"))
        .build()
    )


class _TermsOfRuns(dict[bytes, str]):
    def __missing__(self, run: bytes) -> str:
        terms = " ".join(analyzer(is_word=run.isalnum()).analyze(run.decode()))
        if len(self) >= _REMEMBERED_RUNS:
            self.clear()
        if len(run) <= _REMEMBERED_RUN_BYTES:
            self[run] = terms
        return terms


_terms_of_run = _TermsOfRuns().__getitem__


def spaced_terms(text: str) -> str:
    """What `analyzer` gives, with spaces between. Looking a word up takes a fifth of its time."""
    return " ".join(map(_terms_of_run, text.encode().translate(_RUN_BYTES).split()))


def normalise(text: str) -> str:
    """Makes composed and decomposed, wide and narrow spellings the same."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text)


def terms_of(text: str) -> list[str]:
    return list(_recent_terms(text) if len(text) <= _REMEMBERED_LENGTH else _terms(text))


def _terms(text: str) -> tuple[str, ...]:
    return tuple(spaced_terms(normalise(text)).split())


_recent_terms = lru_cache(maxsize=4096)(_terms)  # most that a search asks for, it asks for again


def camel_pieces(word: str) -> list[re.Match[str]]:
    """`parse`, `HTTP` and `Header` in `parseHTTPHeader`; none in an ordinary word."""
    is_camel = _HUMP.search(word) and _LATIN_WORD.fullmatch(word)
    return list(_CAMEL_PART.finditer(word)) if is_camel else []


def camel_parts(text: str) -> list[str]:
    """The parts of each different camelCase word."""
    letters = text.encode("ascii", "replace")
    cases = letters.translate(_CASES)
    humps = _HUMP_IN_CASES.finditer(cases)
    words = {letters[cases.rfind(b" ", 0, hump.start()) + 1 : hump.end()]: None for hump in humps}
    return [part for word in words if len(word) <= _LONGEST_WORD for part in _parts_of(word)]


@lru_cache(maxsize=4096)
def _parts_of(word: bytes) -> list[str]:
    return [piece[0] for piece in camel_pieces(word.decode())]


def is_unspaced(term: str) -> bool:
    return len(term) == 1 and unicodedata.category(term) in ("Lo", "Lm", "Mn", "Mc")
