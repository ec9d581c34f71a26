"""Opaque names derived from content. docs/log-format.md fixes how."""

import hashlib
import os

KEY_LENGTH = 16


def derive_key(*parts: str) -> str:
    """The same key for the same parts, on any machine."""
    joined = "\x00".join(parts).encode("utf-8", "surrogatepass")
    return hashlib.sha256(joined).hexdigest()[:KEY_LENGTH]


def random_key() -> str:
    return os.urandom(KEY_LENGTH // 2).hex()


def chunk_id(key: str, part: int) -> str:
    """The id users see. A message's first chunk carries the message's own key."""
    return f"{key}-{part}" if part else key


def text_hash(text: str) -> int:
    """A text's name in the embedding cache; 63 bits, to fit SQLite and hnswlib alike."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1
