"""Find the sentences in which a writer states something in their own voice."""

import re
from collections.abc import Iterator

_LONGEST_SENTENCE = 600
_FENCE = re.compile(r"\s*(```|~~~)")
_NOT_PROSE = re.compile(r"\s*(?:>|//|/\*|#|\$ |\||<|[\w.\[\]]+ ?= ?\S)|(?: {4}|\t)(?!\s*[-*] )")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,3}[.)])\s+")
_BOUNDARY = re.compile(r"(?<=[.!?])(?<!\b[DM]r\.)(?<!\b(?:Ms|St|vs)\.)(?<!Mrs\.)(?<!\b\w\.\w\.)\s+")
# After such a request, the rest of a message is material to work on or a part to play.
_BORROWED_VOICE = re.compile(
    r"(?i)\b(?:pretend|role-?play|act as|imagine|suppose|hypothetical|fictional|translate|rewrite"
    r"|rephrase|reword|paraphrase|proofread|summari[sz]e|transcript|the following|you are an?"
    r"|(?:write|draft|continue) (?:\w+ ){0,4}(?:story|letter|essay|poem|script|dialogue|scene))\b"
    r"|\b(?:wrote|writes|said|says|example|examples):\s*$"
)


def own_sentences(text: str) -> Iterator[str]:
    """Verbatim sentences, without code, block quotes, quotations and questions."""
    fence, quoting = None, False
    for line in text.splitlines():
        if marker := _FENCE.match(line):
            fence = None if fence == marker[1] else fence or marker[1]
            continue
        if fence or _NOT_PROSE.match(line):
            continue
        for sentence in _BOUNDARY.split(_BULLET.sub("", line).strip()):
            if _BORROWED_VOICE.search(sentence):
                return
            is_question = "?" in sentence
            if not (quoting or is_question) and 0 < len(sentence) <= _LONGEST_SENTENCE:
                yield sentence
            quoting ^= opens_quotation(sentence)


def opens_quotation(text: str) -> bool:
    """Whether the text leaves a double quote unmatched."""
    return sum(map(text.count, '"“”')) % 2 == 1
