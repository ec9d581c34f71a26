"""Where the reading of a growing transcript stopped, so that the next can go on from there.

A reader's state holds the transcript's own words: secrets, paused turns and erased ones too. So it
is sealed (AES-GCM) with a key made from all the bytes that were read. It then tells nothing to
whoever lacks the transcript, and does not open if one of those bytes has changed.
"""

import hashlib
import os
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import zstandard

from eventlog import times
from eventlog.events import Erased, Moved, Reverted, TimeCorrected, WingRenamed, type_name
from eventlog.keys import derive_key
from ingest.mining.job import FileRun
from ingest.sources.registry import Transcript
from ingest.sources.source import HEAD_BYTES, Bookmark, OutdatedBookmarkError
from projections.catalog.catalog import BOOKMARKS
from projections.catalog.database import checked
from projections.store import Store

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

SMALLEST_BYTES = HEAD_BYTES
RECENT_NANOSECONDS = 86_400 * 10**9
# After any of these, a line that was read before may have another effect.
_UNSETTLING = [type_name(kind) for kind in (Reverted, Erased, Moved, WingRenamed, TimeCorrected)]
_NONCE_BYTES = 12


def may_grow(status: os.stat_result, *, named: bool) -> bool:
    """Whether a bookmark is worth its room."""
    is_recent = times.now() * 1000 - status.st_mtime_ns < RECENT_NANOSECONDS
    return status.st_size >= SMALLEST_BYTES and (named or is_recent)


class Bookmarks:
    def __init__(self, store: Store, terms: Callable[[], object]) -> None:
        """A bookmark holds only while `terms` gives the same."""
        self._store = store
        self._terms = terms

    def resume(
        self, transcript: Transcript, run: FileRun
    ) -> tuple[Transcript, tuple[bytes, dict[str, str]] | None]:
        """What is left to read, and the last arguments of `keep` if that is not all."""
        run.may_bookmark &= transcript.appendable is not None or transcript.is_bookmarked
        if not run.may_bookmark:
            return transcript, None
        context = self._context  # from before anything is read
        if not (file := transcript.appendable and transcript.appendable()):
            return transcript, None
        name = name_of(run.path, transcript.session)
        with self._store.reading() as view:
            rows = view.rows("SELECT * FROM bookmarks WHERE file = ?", [name])
        for _, offset, sealed in checked(rows):
            from cryptography.exceptions import InvalidTag

            digest = file.digest(offset)
            with suppress(InvalidTag, OutdatedBookmarkError):
                reader, progress, own_keys = pickle.loads(_unsealed(sealed, digest + context))
                rest = transcript.bookmarked(file, Bookmark(offset, digest, reader))
                return rest, (progress, own_keys)
        return transcript.bookmarked(file), None

    def keep(
        self,
        transcript: Transcript,
        run: FileRun,
        bookmark: Bookmark,
        progress: bytes,
        own_keys: Mapping[str, str],
    ) -> None:
        """`own_keys` is complete only once the file's messages are stored."""

        name = name_of(run.path, transcript.session)

        def row() -> tuple[str, int, bytes]:
            content = pickle.dumps((bookmark.reader, progress, own_keys))
            sealed = _sealed(content, bookmark.digest + self._context)
            return name, bookmark.offset, sealed

        run.bookmarks = [*run.bookmarks, row][-BOOKMARKS:]

    @cached_property
    def _context(self) -> bytes:
        with self._store.reading() as view:
            totals = view.totals()
        return repr((self._terms(), list(map(totals.get, _UNSETTLING)), _code())).encode()


def name_of(path: Path, session: tuple[str, str] | None = None) -> str:
    return derive_key(str(path), session[0]) if session else derive_key(str(path))


@cache
def _code() -> list[tuple[int, int]]:
    """A pickle fits only the installation that made it, and no other can forge one."""
    folders = (Path(__file__).parents[1] / name for name in ("mining", "sources"))
    files = sorted(file for folder in folders for file in folder.glob("*.py"))
    return [(status.st_ino, status.st_mtime_ns) for status in map(os.stat, files)]


def _sealed(content: bytes, secret: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(secret).encrypt(nonce, zstandard.compress(content, 1), None)


def _unsealed(sealed: bytes, secret: bytes) -> bytes:
    nonce, content = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
    return zstandard.decompress(_cipher(secret).decrypt(nonce, content, None))


def _cipher(secret: bytes) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(hashlib.sha256(secret).digest())
