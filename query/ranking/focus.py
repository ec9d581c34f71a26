"""The question within a long query, such as one with a system prompt pasted in front."""

import re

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


def asks(text: str) -> bool:
    return text.rstrip().endswith(("?", "？", "؟"))


def split_query(query: str) -> tuple[str, str]:
    """What is asked, and the text around it, which is empty for an ordinary query."""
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
    if place and len(focus) < SHORTEST_FOCUS_CHARACTERS and not _starts_a_line(focus, query):
        focus = f"{sentences[place - 1]} {focus}"
    if len(focus) > LONG_QUERY_CHARACTERS:
        focus = _unrepeated_end(focus)
    return _LABEL.sub("", focus), query


def _starts_a_line(sentence: str, query: str) -> bool:
    return f"\n{sentence}" in query


def _unrepeated_end(text: str) -> str:
    """Without punctuation to go by: the last words, less those that the text keeps repeating."""
    cut = len(text) - LONG_QUERY_CHARACTERS // 2
    earlier, words = set(text[:cut].split()), text[cut:].split()
    words = words[1:] or words  # the first may be cut
    start = next((place for place, word in enumerate(words) if word not in earlier), 0)
    return " ".join(words[start:])
