"""Whole sentences of a text: the one that says most, or as many as fit."""

import re
from collections.abc import Callable

from projections.labels import Labeller
from query.stack.tokens import estimate_tokens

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
_labeller = Labeller()


def sentences_of(text: str) -> list[str]:
    """Each on one line, without code blocks and list markers."""
    pieces = _END.split(_WRAP.sub(" ", _CODE_BLOCK.sub("\n", text)))
    lines = (_MARKER.sub("", " ".join(piece.split())) for piece in pieces)
    return [line for line in lines if any(map(str.isalpha, line))]


def key_sentence(
    text: str, hall: str | None, worth: Callable[[str], float] = len, *, longest: int = 0
) -> str | None:
    """The sentence that put the text in its hall, else the statement of the highest worth."""
    fitting = [s for s in sentences_of(text) if len(s) <= (longest or LONGEST_SENTENCE)]
    if hall:
        for sentence in fitting:
            if _labeller.label(sentence, kind="note").hall == hall:
                return sentence
    return max(fitting, key=lambda s: (not s.endswith(("?", ":")), worth(s)), default=None)


def opening(text: str, tokens: int) -> str:
    """The longest start of the text that ends with a sentence and fits, verbatim."""
    text = text.strip()
    ends = [match.start() for match in _END.finditer(text, 0, tokens * 10)]
    ends += [len(text)] * (len(text) <= tokens * 10)
    low, high = 0, len(ends)
    while low < high:
        middle = (low + high) // 2
        if estimate_tokens(text[: ends[middle]]) <= tokens:
            low = middle + 1
        else:
            high = middle
    return text[: ends[low - 1]].rstrip() if low else ""
