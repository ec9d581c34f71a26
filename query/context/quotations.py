"""Stored texts as single lines within a budget of tokens, each with its date and id."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from projections.catalog.records import Span
from query.answers import shown_time

# Notes that name no wing go there, so its pins hold for every project.
SHARED_WING = "general"

LONGEST_SENTENCE = 420
_CODE_BLOCK = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)", re.MULTILINE | re.DOTALL)
_END = re.compile(
    r"(?<=[.!?])(?<!\b[DM]r\.)(?<!\b(?:Ms|St|vs)\.)(?<!\b\w\.\w\.)(?<!^\d\.)[ \t]+"
    r"|(?<=[。！？])|\n",
    re.MULTILINE,
)
# A line that stops in mid-sentence, and goes on in lower case, was only wrapped.
_WRAP = re.compile(r"(?<=[\w,;]) *\n *(?=[a-z(])")
_MARKER = re.compile(r"^(?:[-*•>]|#{1,6}|\d{1,3}[.)])\s+")
_TABLE = re.compile(r"(?:^ *\|.*\|.*\n?)+", re.MULTILINE)
# More than headings and lead-ins. Without that, all that a text says is in its blocks.
_SAYS_MORE = re.compile(r"^(?!#|.*[:：]\**[ \r]*$).*\w|[^\W\d][.!?] ", re.MULTILINE)
_SHORT_CODE = 80  # a block with one such line, as a command, is kept in an excerpt

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W_]+")
_EMPTY_WORDS = """a about again agreed ahead all also always an and approve approved are be both
but can carry change continue cool could decided do does doing don fine first fix for go going good
great hello hi i is it just keep last later let lets lgtm ll looks make me much never no not now of
ok okay on one option perfect please prefer proceed retry right run same second should so sounds
still sure thank thanks that the them then there these this those to too try use very want way we
will with work worked works would yeah yep yes you"""
_EMPTY = frozenset(_EMPTY_WORDS.split())
_REFERS_BACK = re.compile(
    r"^\W*(?:(?:but|and|so|yet|however|because),? )?"
    r"(?:it(?! turn)|this|that|these|those|they|he|she|which|otherwise)\b"
    r"|\b(?:use|with|keep|drop|adopt|do|prefer) (?:it|that|this|them|those|something"
    r"|the (?:first|second|former|latter|other))\b"
    r"|\boption [a-e1-9]\b|\bfound the (?:bug|issue|problem|cause|culprit)\W*$"
    r"|^\W*agreed on (?:all|both|each|every)\b(?: \w+){0,2}\W*$"
)
_PRONOUN = re.compile(
    r"\b(?:it|them|th(?:is|at|ese|ose)"
    r"(?=[,.!?]|$| (?:an?|as|for|from|in|into|is|on|out|to|up)\b))\b"
)
_NAMED_BEFORE = 3  # words, among which a pronoun may find what it stands for

# For the estimate of tokens.
_PIECE = re.compile(r"(?P<plain>[A-Z]?[a-z]+(?![A-Za-z0-9]))|(?P<code>[A-Za-z0-9]+)| (?! )|.", re.S)
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{5}|q[^u]|[jvx][^aeiouypct]|^[^aeiouy]{3,}$|.{15}")
_ENGLISH_WORDS = """the and to of that it for with you we is are this have has not be but on my
from our will can at by or they he she what since because when how about would should its been"""
_ENGLISH = frozenset(_ENGLISH_WORDS.split())
_ENGLISH_SHARE = 0.12


def sentences_of(text: str) -> list[str]:
    """Each on one line, without code blocks and list markers."""
    pieces = _END.split(_WRAP.sub(" ", _CODE_BLOCK.sub("\n", text)))
    lines = (_MARKER.sub("", " ".join(piece.split())) for piece in pieces)
    return [line for line in lines if any(map(str.isalpha, line))]


def key_sentence(
    text: str,
    hall: str | None,
    worth: Callable[[str], float] = len,
    longest: int = LONGEST_SENTENCE,
    *,
    only: bool = False,
) -> str | None:
    """The sentence that put the text in its hall, else, unless `only`, the worthiest statement."""
    fitting = [s for s in sentences_of(text) if len(s) <= longest]
    if hall:
        from projections.labels.labeller import Labeller

        labeller = Labeller()
        for sentence in fitting:
            if labeller.label(sentence, kind="note").hall == hall:
                return sentence
    if only:
        return None
    return max(fitting, key=lambda s: (not s.endswith(("?", ":")), worth(s)), default=None)


def telling_words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if len(word) > 1 and word not in _EMPTY]


def stands_alone(sentence: str, *, as_request: bool = False) -> bool:
    """Whether it names something, unlike "yes, do that". A statement may not lean on another."""
    if len(_WORD.findall(lowered := sentence.lower())) < 2 or not telling_words(sentence):
        return False
    is_fragment = lowered.startswith("|") or lowered.endswith(":") or _REFERS_BACK.search(lowered)
    return as_request or not is_fragment


def leans(sentence: str) -> bool:
    """Whether a pronoun comes before anything that it could stand for: "don't check this in"."""
    pronoun = _PRONOUN.search(lowered := sentence.lower())
    return bool(pronoun and len(telling_words(lowered[: pronoun.start()])) < _NAMED_BEFORE)


def excerpt(text: str, longest: int) -> str:
    """The text's start on one line, cut between sentences where that loses little."""
    whole = text.strip()
    if not whole.isascii():  # a Chinese character says as much as three letters, and costs as much
        longest = longest * len(whole[:longest]) // len(whole[:longest].encode(errors="replace"))
    prose = _TABLE.sub(_left_out, _CODE_BLOCK.sub(_left_out, whole))
    whole = prose if _SAYS_MORE.search(prose) else whole
    start = whole[: 4 * longest]
    pieces = [" ".join(piece.split()) for piece in start.splitlines() if piece.strip()]
    line = " ".join(pieces)
    if len(line) <= longest:
        return line + " …" * (start != whole)
    ends = [match.start() for match in _END.finditer("\n".join(pieces), 0, longest + 1)]
    end = next(
        (at for at in (*ends[-1:], line.rfind(" ", 0, longest)) if at > longest // 2), longest
    )
    return line[:end].removesuffix(" …") + " …"


def _left_out(block: re.Match[str]) -> str:
    """Unless the text begins with it."""
    is_long = block[0].count("\n") > 2 or block[0][_SHORT_CODE:] or block.re is _TABLE
    return "…\n" if is_long and block.start() else block[0]


def opening(text: str, tokens: int) -> str:
    """The longest start of the text that ends with a sentence and fits, verbatim."""
    text = text.strip()
    ends = [match.start() for match in _END.finditer(text, 0, tokens * 10)]
    ends += [len(text)] * (len(text) <= tokens * 10)
    fitting = bisect_right(ends, tokens, key=lambda end: estimate_tokens(text[:end]))
    return text[: ends[fitting - 1]].rstrip() if fitting else ""


class Line(NamedTuple):
    id: str | None
    text: str
    gist: str  # lines with the same one repeat each other

    @staticmethod
    def saying(sentence: str) -> "Line":
        sentence = " ".join(sentence.split())
        return Line(None, f"- {sentence}", sentence.casefold())


def line_of(span: Span, text: str, zone: str, *, wing: str | None, mark: str = "") -> Line:
    """Names the span's wing unless it is `wing`."""
    date = shown_time(span.at, span.precision, span.zone or zone)[:10]
    who = span.source if span.kind == "file" else span.speaker
    place = None if span.wing == wing else f"in {span.wing}"
    label = " ".join(", ".join(filter(None, (date, who, place))).split())
    return Line(span.id, f"- {label}: {text}{mark} [{span.id}]", text.casefold() or span.id)


def some_of(names: list[str], most: int, separator: str = ", ") -> str:
    return separator.join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def estimate_tokens(text: str) -> int:
    """Errs high. The reader's tokenizer is unknown, so this follows GPT-2's, which needs more than
    its successors for nearly every text. bench/recall/compression.py compares the two."""
    return sum(_line_tokens(line) + 1 for line in text.split("\n")) if text else 0


def _line_tokens(line: str) -> int:
    pieces = list(_PIECE.finditer(line))
    words = [piece[0].lower() for piece in pieces if piece.lastgroup == "plain"]
    is_english = sum(word in _ENGLISH for word in words) >= _ENGLISH_SHARE * len(words)
    return math.ceil(sum(_piece_tokens(piece, is_english) for piece in pieces))


def _piece_tokens(piece: re.Match[str], is_english: bool) -> float:
    if piece[0] != " ":
        return _tokens(piece[0], piece.lastgroup, is_english)
    after = piece.string[piece.end() : piece.end() + 1]
    return 0 if "!" <= after <= "~" else 1  # one space joins the word after it


@lru_cache(maxsize=4096)
def _tokens(text: str, kind: str | None, is_english: bool) -> float:
    if kind == "plain":
        if _UNPRONOUNCEABLE.search(text.lower()):
            return 0.75 * len(text)
        if not is_english:
            return max(1, len(text) / 2)
        return max(1, len(text) / (3 if text[0].isupper() else 4.5))
    if kind == "code":
        return max(1, len(text) * (0.55 if text.isdigit() else 0.8))
    return len(text.encode(errors="replace"))
