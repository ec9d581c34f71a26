"""Finds the excerpts, imported from another tool, that repeat a text which is being erased.

An excerpt may hold several messages, or parts of several chunks, under a key of its own.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import PureWindowsPath
from typing import NamedTuple

from eventlog.events import ChunkAdded, ChunkRetired, Payload
from ingest.imports.additions import EXCERPT, details_of
from ingest.imports.excerpts import DISTINCTIVE, squeezed
from projections.catalog.view import CatalogView


def imported_copies(
    view: CatalogView, payloads: Iterable[Payload], doomed: set[str]
) -> Iterator[str]:
    """Only excerpts of the same conversation or file count: others may share a line by chance."""
    places: dict[str, str] = {}  # the conversation or file of each mined text
    excerpts: dict[str, set[str]] = {}  # the places that each may be from
    originals: dict[str, str] = {}
    hidden = set()
    for payload in payloads:
        match payload:
            case ChunkAdded(kind=kind, conversation=conversation) if kind == EXCERPT:
                excerpts[payload.key] = {conversation or "", _stem(payload.source)} - {""}
            case ChunkAdded() if place := payload.target or payload.conversation:
                places[payload.key] = place
            case ChunkRetired(reason="replaced", target=str(target)):
                originals[payload.key] = target
                hidden.add(payload.key)
            case ChunkRetired() if isinstance(mined := details_of(payload).get("mined_as"), str):
                originals[payload.key] = mined
    doomed_at: dict[str, list[str]] = {}
    for key in doomed:
        place = places.get(key) or view.value("SELECT owner FROM chunks WHERE key = ?", [key])
        doomed_at.setdefault(place or key, []).append(key)
    words_at = cache(lambda place: _Words.of(view, doomed_at[place]))
    for key in sorted({*excerpts, *originals} - doomed):
        original = originals.get(key, "")
        related = {*excerpts.get(key, ()), places.get(original, original)} & doomed_at.keys()
        # All the words of a hidden excerpt are stored elsewhere, so a short match is enough.
        shortest = 1 if key in hidden else DISTINCTIVE
        if original in doomed or any(
            _Words.of(view, [key]).repeat(words_at(place), shortest) for place in related
        ):
            yield key


def _stem(source: str | None) -> str:
    return PureWindowsPath(source or "").stem


class _Words(NamedTuple):
    """Without white space and quotation marks, which the other tool changes."""

    whole: str
    lines: set[str]

    @classmethod
    def of(cls, view: CatalogView, keys: list[str]) -> "_Words":
        sql = "SELECT text FROM chunks WHERE key = ? ORDER BY slicing, part"
        texts = ("".join(text for (text,) in view.rows(sql, [key])) for key in keys)
        lines = [squeezed(line.lstrip("> ")) for text in texts for line in text.splitlines()]
        return cls("".join(lines), set(lines))

    def repeat(self, other: "_Words", shortest: int) -> bool:
        return any(len(line) >= DISTINCTIVE and line in other.whole for line in self.lines) or any(
            len(line) >= shortest and line in self.whole for line in other.lines
        )
