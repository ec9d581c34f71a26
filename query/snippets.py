"""Where a query's words stand in a text."""

import re
from collections.abc import Collection

from projections.text.analysis import is_unspaced, terms_of

SNIPPET_CHARACTERS = 240
_LEAD = 60
_WORD = re.compile(r"[cCfF](?:\+\+|#)|(?:[^\W_]|[\u0300-\u036f\u0900-\u0dff\u3099\u309a])+|[^\w\s]")


def find_matches(text: str, terms: Collection[str]) -> list[tuple[int, int]]:
    """Start and end of each run of matching words."""
    found: list[tuple[int, int]] = []
    verdicts: dict[str, list[str]] = {}
    for match in _WORD.finditer(text) if terms else ():
        word = match[0]
        if word not in verdicts:
            verdicts[word] = terms_of(word)
        own = verdicts[word]
        if not any(term in terms for term in own):
            continue
        places = [match.span()]
        if len(own) > 1 and any(map(is_unspaced, own)):
            places = [_shifted(piece.span(), match.start()) for piece in _pieces(word, terms)]
        for start, end in places:
            if found and found[-1][1] == start:
                start = found.pop()[0]
            found.append((start, end))
    return found


def _pieces(word: str, terms: Collection[str]) -> list[re.Match[str]]:
    pieces = re.finditer(r"[0-9A-Za-z]+|.", word)
    return [piece for piece in pieces if any(term in terms for term in terms_of(piece[0]))]


def _shifted(place: tuple[int, int], offset: int) -> tuple[int, int]:
    return place[0] + offset, place[1] + offset


def snippet(text: str, matches: list[tuple[int, int]]) -> str:
    """One line around the place where most different words match."""

    def variety(start: int) -> int:
        end = start + SNIPPET_CHARACTERS - _LEAD
        return len({text[a:b].casefold() for a, b in matches if start <= a and b <= end})

    best = max((start for start, _ in matches), key=variety, default=0)
    start = max(0, min(best - _LEAD, len(text) - SNIPPET_CHARACTERS))
    if start:
        start = max(text.find(" ", start, best) + 1, start)
    end = start + SNIPPET_CHARACTERS
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
