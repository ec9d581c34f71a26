"""The files behind a path: itself, its decompressed form, or the members of a zip."""

import io
import shutil
import stat
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, NoReturn

from eventlog.errors import InvalidInputError
from ingest.sources import limits
from ingest.sources.source import SourceFile
from ingest.sources.values import DECODER
from ingest.text.decoder import decode_text
from ingest.unpacking import UNPACKING_ERRORS

_ZIP_MARK = b"PK\x03\x04"
_ZSTD_MARK = b"\x28\xb5\x2f\xfd"
# Office documents, e-books and Java archives are zips too.
_PACKAGE_MEMBERS = frozenset({"[Content_Types].xml", "mimetype", "META-INF/MANIFEST.MF"})
_ZIP_ERRORS: tuple[type[Exception], ...] = (*UNPACKING_ERRORS, NotImplementedError)

Found = tuple[str, SourceFile]


@dataclass
class _Allowance:
    """How many more bytes one file on disk may expand to, over all its levels."""

    left: int

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise InvalidInputError(limits.TOO_EXPANDED)


def files_in(path: Path) -> Iterator[Found]:
    """Each file with its name. Read one before taking the next."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        return iter(())  # opening a pipe would wait for ever
    file = SourceFile(path.absolute(), lambda: path.open("rb"), _load_from_disk, True, _disk_text)
    allowance = _Allowance(limits.expansion_allowance(status.st_size))
    return _expand(str(path), file, allowance, depth=0)


@contextmanager
def reading_errors() -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise InvalidInputError(f"damaged or unsupported zip archive: {error}") from error
    except RecursionError as error:
        raise InvalidInputError("nested too deeply to be read") from error


def _expand(name: str, file: SourceFile, allowance: _Allowance, depth: int) -> Iterator[Found]:
    try:
        with reading_errors():
            if file.head_bytes.startswith(_ZIP_MARK):
                yield from _members(name, file, allowance, depth + 1)
                return
            if file.head_bytes.startswith(_ZSTD_MARK):
                opener = partial(_ZstdReader.open, file, allowance.left)
                file = replace(file, open_bytes=opener)
            yield name, file
    except InvalidInputError as error:
        yield name, SourceFile(file.path, partial(refuse, error), file.load_json)


def refuse(error: InvalidInputError) -> NoReturn:
    """Stands for the opening of what cannot be opened, so that the files after it are read."""
    raise error


def _members(name: str, file: SourceFile, allowance: _Allowance, depth: int) -> Iterator[Found]:
    if depth > limits.MAX_ARCHIVE_DEPTH:
        raise InvalidInputError(f"zips nested deeper than the limit of {limits.MAX_ARCHIVE_DEPTH}")
    with _open_zip(file) as archive:
        members = {
            PurePosixPath(info.filename.replace("\\", "/")): info
            for info in archive.infolist()
            if not info.filename.endswith("/") and not info.filename.startswith("__MACOSX/")
        }
        if not _PACKAGE_MEMBERS.isdisjoint(archive.namelist()):
            return
        if len(members) > limits.MAX_ARCHIVE_MEMBERS:
            raise InvalidInputError(f"more than the limit of {limits.MAX_ARCHIVE_MEMBERS:,} files")
        # zipfile never gives more than the declared size, so the sum is a true bound.
        allowance.spend(sum(info.file_size for info in members.values()))

        @lru_cache(maxsize=16)
        def load_json(path: PurePath) -> Any:
            info = members.get(PurePosixPath(path))
            return _load(partial(_open_member, archive, info)) if info else None

        def load_text(path: PurePath) -> str | None:
            info = members.get(PurePosixPath(path))
            return _text(partial(_open_member, archive, info)) if info else None

        for path, info in sorted(members.items()):
            opener = partial(_open_member, archive, info)
            member = SourceFile(path, opener, load_json, False, load_text)
            yield from _expand(f"{name}!{path}", member, allowance, depth)


@contextmanager
def _open_zip(file: SourceFile) -> Iterator[zipfile.ZipFile]:
    with file.open_bytes() as stream, tempfile.SpooledTemporaryFile(32 * limits.MEGABYTE) as copy:
        if not file.on_disk:
            # Every step back in a compressed member would decompress it again from its start.
            shutil.copyfileobj(stream, copy)
        try:
            archive = zipfile.ZipFile(stream if file.on_disk else copy)
        except (ValueError, OverflowError) as error:
            raise zipfile.BadZipFile(error) from error
        with archive:
            yield archive


def _open_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    if info.flag_bits & 1:
        raise InvalidInputError("protected by a password; unzip it first")
    try:
        return archive.open(info)
    except (ValueError, OverflowError, OSError) as error:
        raise zipfile.BadZipFile(error) from error


class _ZstdReader(io.RawIOBase):
    """Through Arrow, since zstandard's reader does not notice a file that was cut short."""

    def __init__(self, stream: IO[bytes], allowance: int) -> None:
        from pyarrow import CompressedInputStream

        self._stream = CompressedInputStream(stream, "zstd")
        self._allowance = _Allowance(allowance)

    @classmethod
    def open(cls, file: SourceFile, allowance: int) -> IO[bytes]:
        return io.BufferedReader(cls(file.open_bytes(), allowance))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size: int = self._stream.readinto(buffer)
        except OSError as error:
            raise InvalidInputError(f"damaged .zst file: {error}") from error
        self._allowance.spend(size)
        return size

    def close(self) -> None:
        self._stream.close()
        super().close()


def _load_from_disk(path: PurePath) -> Any:
    file = Path(path)
    if not file.is_file():
        return None
    status = file.stat()
    return _load_version(file, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=8)
def _load_version(path: Path, changed: int, size: int) -> Any:
    """Cached, since thousands of Slack day files share one list of users."""
    return _load(lambda: path.open("rb"))


def _disk_text(path: PurePath) -> str | None:
    """Its name comes from a transcript, so a link is not followed."""
    file = Path(path)
    is_plain = file.is_file() and not (file.is_symlink() or file.parent.is_symlink())
    return _text(lambda: file.open("rb")) if is_plain else None


def _text(open_bytes: Callable[[], IO[bytes]]) -> str | None:
    with open_bytes() as stream:
        data = stream.read(limits.MAX_RECORD_CHARACTERS + 1)
    if len(data) > limits.MAX_RECORD_CHARACTERS:
        raise InvalidInputError(limits.TOO_LARGE)
    return decode_text(data)


def _load(open_bytes: Callable[[], IO[bytes]]) -> Any:
    text = _text(open_bytes)
    try:
        return DECODER.decode(text or "")
    except (ValueError, RecursionError) as error:
        raise InvalidInputError("not valid JSON") from error
