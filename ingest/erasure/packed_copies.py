"""Whether an archive or a compressed file holds part of a log, whatever it is called."""

import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ingest.unpacking import UNPACKING_ERRORS

LIKE_A_SEGMENT = re.compile(r"\d{10}-\d{10}.*parquet", re.ASCII)
CATALOG = re.compile(r"catalog[^/]*\.sqlite(?!-shm)[^/]*$")
PARQUET = b"PAR1"
HEAD_BYTES = 262  # where a tar file has said that it is one
DEEPEST = 4
MOST_IN_MEMORY = 2**28  # of a zip or a Parquet file inside another, which is read from its end

_ZIP, _XZ, _TAR = b"PK\x03\x04", b"\xfd7zXZ\x00", b"ustar"
_CODECS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
}
_CLOSED = (b"7z\xbc\xaf", b"Rar!")  # no library here opens them
_SUGGESTS_A_COPY = re.compile(r"(?<![a-z])(mnemo)?log", re.IGNORECASE)
_UNREADABLE: tuple[type[Exception], ...] = (
    *(OSError, ValueError, RuntimeError, tarfile.TarError),
    *UNPACKING_ERRORS,
)


def is_packed(head: bytes) -> bool:
    return head.startswith((_ZIP, _XZ, *_CODECS, *_CLOSED)) or head[257:] == _TAR


def packs_a_copy(path: Path) -> bool:
    """One that cannot be opened goes by its name."""
    try:
        with path.open("rb") as file:
            return _holds_a_copy(file.read(HEAD_BYTES), file, DEEPEST)
    except FileNotFoundError:
        return False
    except _UNREADABLE:
        return bool(_SUGGESTS_A_COPY.search(path.name)) or path.parent.name.startswith("month=")


def _holds_a_copy(head: bytes, rest: IO[bytes], depth: int) -> bool:
    if head.startswith(PARQUET):
        import pyarrow.parquet as pq

        from eventlog.parquet import SCHEMA

        return bool(pq.ParquetFile(_in_memory(head, rest)).schema_arrow.equals(SCHEMA))
    if not (depth and is_packed(head)):
        return False
    return any(
        LIKE_A_SEGMENT.search(name)
        or CATALOG.search(name)
        or _holds_a_copy(member.read(HEAD_BYTES), member, depth - 1)
        for name, member in _members(head, rest, is_on_disk=depth == DEEPEST)
    )


def _members(head: bytes, rest: IO[bytes], *, is_on_disk: bool) -> Iterator[tuple[str, IO[bytes]]]:
    """Nothing is unpacked to disk, where erased text would get one more copy."""
    import pyarrow as pa

    stream = io.BufferedReader(_Rejoined(head, rest))
    if head[257:] == _TAR:
        with tarfile.open(fileobj=stream, mode="r|") as tarred:
            for member in tarred:
                if member.isfile() and (opened := tarred.extractfile(member)):
                    yield member.name, opened
    elif head.startswith(_ZIP):
        with zipfile.ZipFile(rest if is_on_disk else _in_memory(head, rest)) as zipped:
            # The names first: they can be read without a password.
            yield from ((name, io.BytesIO()) for name in zipped.namelist())
            for name in zipped.namelist():
                with zipped.open(name) as opened:
                    yield name, opened
    elif head.startswith(_XZ):
        with lzma.open(stream) as opened:
            yield "", opened
    elif codec := next((name for mark, name in _CODECS.items() if head.startswith(mark)), None):
        yield "", pa.CompressedInputStream(stream, codec)
    else:
        raise ValueError("no library here opens it")


def _in_memory(head: bytes, rest: IO[bytes]) -> IO[bytes]:
    content = io.BytesIO(head)
    content.seek(0, io.SEEK_END)
    while block := rest.read(2**20):
        content.write(block)
        if content.tell() > MOST_IN_MEMORY:
            raise ValueError("too large to search")
    return content


class _Rejoined(io.RawIOBase):
    """A stream that cannot go back, with the bytes that were already taken from it."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        memoryview(buffer).cast("B")[: len(block)] = block
        return len(block)
