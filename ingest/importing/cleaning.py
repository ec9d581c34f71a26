"""Redacts what another store or tool wrote, leaving its ids and its slicing as they are."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from eventlog.events import ChunkAdded, Payload
from ingest.texts import REDACTION_MARK, Cleaned, Cleaner, revision_of

AnyPayload = TypeVar("AnyPayload", bound=Payload)

_MARK = re.compile(rf"({re.escape(REDACTION_MARK)}[^\]]*\])")
_CLEANED_APART = ("text", "extra")
_SHORT = 300


class ForeignCleaner:
    def __init__(self, cleaner: Cleaner) -> None:
        self.plain = cleaner
        self._short = lru_cache(maxsize=4096)(cleaner.clean)  # names repeat on every event
        self.redactions = 0

    def clean(self, text: str) -> Cleaned:
        cleaned = self._short(text) if len(text) <= _SHORT else self.plain.clean(text)
        self.redactions += cleaned.redactions
        return cleaned

    def value(self, value: Any) -> Any:
        """Every string in a JSON value."""
        if isinstance(value, str):
            return self.clean(value).text
        if isinstance(value, dict):
            return {self.value(name): self._member(name, item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.value, value))
        return value

    def _member(self, name: str, value: Any) -> Any:
        """Some secrets are known only by the name beside them, as in `"password": "..."`."""
        if isinstance(value, str):
            label = f'{name}: "'
            labelled = self.plain.clean(f'{label}{value}"')
            if labelled.redactions and labelled.text.startswith(label):
                self.redactions += labelled.redactions
                return labelled.text.removeprefix(label).removesuffix('"')
        return self.value(value)

    def fields(self, payload: AnyPayload) -> AnyPayload:
        """All but a chunk's text, which `texts` cleans together with its neighbours."""
        changes = {
            name: cleaned
            for name, value in structs.asdict(payload).items()
            if value and name not in _CLEANED_APART and (cleaned := self.value(value)) != value
        }
        if payload.extra:
            details = msgspec.json.decode(payload.extra)
            if (cleaned := self.value(details)) != details:
                changes["extra"] = msgspec.json.encode(cleaned).decode()
        return structs.replace(payload, **changes) if changes else payload

    def texts(self, chunks: Sequence[ChunkAdded]) -> Sequence[ChunkAdded]:
        """Consecutive chunks of one message or file. A secret may run across their cuts."""
        slices = [chunk.text for chunk in chunks]
        text = self.clean("".join(slices)).text
        if text == "".join(slices):
            return chunks
        first = chunks[0]
        whole: dict[str, Any] = {}
        if first.kind != "file":
            whole = {"revision": revision_of(first.kind, first.role, text), "length": len(text)}
        return [
            structs.replace(chunk, text=piece, redactions=piece.count(REDACTION_MARK), **whole)
            for chunk, piece in zip(chunks, _sliced_alike(slices, text), strict=True)
        ]


def _sliced_alike(slices: Sequence[str], cleaned: str) -> list[str]:
    """Cuts `cleaned` where the original was cut. A slice that was all secret becomes a mark."""
    original = "".join(slices)
    kept: list[tuple[int, int, int]] = []  # start in the original, start in `cleaned`, length
    source = offset = 0
    for number, piece in enumerate(_MARK.split(cleaned)):
        if number % 2 == 0:
            source = max(source, original.find(piece, source))
            kept.append((source, offset, len(piece)))
            source += len(piece)
        offset += len(piece)
    cuts, index = [0], 0
    for cut in accumulate(map(len, slices[:-1])):
        while index < len(kept) - 1 and cut > kept[index][0] + kept[index][2]:
            index += 1
        start, offset, length = kept[index]
        cuts.append(offset + min(max(cut - start, 0), length))
    ends = [*cuts[1:], len(cleaned)]
    return [cleaned[a:b] or f"{REDACTION_MARK}continued]" for a, b in zip(cuts, ends, strict=True)]
