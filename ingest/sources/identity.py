"""Ids for formats that have none."""

import unicodedata
from collections.abc import Iterable

from eventlog.keys import derive_key


def fingerprint(role: str, text: str, at: int | None) -> str:
    """A turn's content, whatever line endings, accents and outer space it was saved with."""
    words = unicodedata.normalize("NFC", text.replace("\r\n", "\n").strip())
    return derive_key(role, words, str(at or ""))


def opening_is_complete(times: list[int | None]) -> bool:
    """A dated first turn is enough to name a conversation. "hi" alone is not."""
    return len(times) >= 2 or any(times)


def conversation_id(fingerprints: Iterable[str]) -> str:
    return derive_key("conversation", *fingerprints)


def next_id(previous: str, turn: str) -> str:
    """An id covers every turn before it, so conversations share ids only while they agree."""
    return derive_key(previous, turn)
