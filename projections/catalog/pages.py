"""A checksum for every page of the catalog's main file, which SQLite does not keep.

Commits go to the write-ahead log, whose frames SQLite checks when the first process opens it. The
main file changes only in `settle`, which renews the checksums of just the pages it moves.
"""

import os
import struct
import threading
from array import array
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec import Struct

from eventlog.disk import Disk, touch_private, with_checksum, without_checksum
from eventlog.keys import random_key
from projections.projection import DamagedProjectionError

SEAL, SUMS = "seal", "pages.crc"
PAGE_BYTES = 4096
# Reading a larger file on every start would slow each command. It is read when its size or
# modification time is not the sealed one, and by `verify`.
ALWAYS_READ_BYTES = 8 * 2**20
_SUM_BYTES = array("I").itemsize
_PAGES_AT_ONCE = 256
_WAL_HEADER_BYTES, _WAL_SALT = 32, slice(16, 24)
_FRAME_HEADER = struct.Struct(">I4x8s8x")  # the page's number from 1, and the log's salt


class _MovedLog(Struct, frozen=True):
    """The write-ahead log at the last checkpoint. Losing its end would mix old and new pages."""

    salt: bytes
    length: int
    checksum: int
    wholly: bool  # if not, SQLite cannot have started another


class _Seal(Struct, frozen=True):
    pages: int
    stamp: str
    moving: tuple[int, ...] | None = None  # pages that a checkpoint, perhaps killed, is writing
    log: _MovedLog | None = None
    nonce: str = msgspec.field(default_factory=random_key)


class PageFile:
    """One for each file in a process, open for as long as any connection to that file is.

    Closing another descriptor of the file would drop all of SQLite's locks on it.
    """

    _guard = threading.RLock()
    _open: "dict[tuple[Path, int], PageFile]" = {}  # noqa: RUF012

    def __init__(self, path: Path, name: tuple[Path, int]) -> None:
        self._path = path
        self._name = name
        self._file = path.open("rb", buffering=0)
        self._reading = threading.Lock()
        self._users = 0
        self._checked = ""  # the stamp at which this process last found it whole

    @classmethod
    def acquire(cls, path: Path) -> "PageFile":
        name = (path.resolve(), path.stat().st_ino)
        with cls._guard:
            pages = cls._open.get(name) or cls(path, name)
            pages._users += 1
            cls._open[name] = pages
            return pages

    def release(self) -> None:
        with self._guard:
            self._users -= 1
            if not self._users:
                del self._open[self._name]
                self._file.close()

    def seal(self) -> None:
        """For a new file that nothing is writing to."""
        touch_private(self._path.with_name(SUMS))
        self._renew_sums(range(self._page_count()))
        self._write_seal(_Seal(self._page_count(), self._stamp()))

    def check(self, *, opening: bool = False, thorough: bool = False) -> bool:
        """Raises DamagedProjectionError. Returns whether the seal is up to date."""
        stamp = self._stamp()
        if stamp == self._checked and not thorough:
            return True
        seal = self._read_seal()
        is_small = opening and seal.pages * PAGE_BYTES <= ALWAYS_READ_BYTES
        try:
            if thorough or is_small or (stamp != seal.stamp and seal.moving is None):
                self._compare(seal, range(seal.pages))
            if seal.log and (opening or thorough):
                self._compare_log(seal.log)
        except DamagedProjectionError:
            if self._read_seal() == seal:
                raise
            return self.check(opening=opening, thorough=thorough)  # a checkpoint came in between
        if seal.moving is None:
            self._checked = stamp
        return seal.moving is None and stamp == seal.stamp

    def settle(self, checkpoint: Callable[[], tuple[int, int]]) -> None:
        """Runs a checkpoint, which returns the frames logged and moved, between two seals.

        The caller must keep all writers out.
        """
        seal, logged = self._read_seal(), self._logged_pages()
        # Checking what is about to be replaced keeps a new checksum from vouching for old damage.
        is_untouched = seal.stamp == self._stamp()
        self._compare(seal, sorted(logged) if is_untouched else range(seal.pages))
        moving = tuple(sorted({*logged, *(seal.moving or ())}))
        self._write_seal(_Seal(seal.pages, seal.stamp, moving))
        frames, moved = checkpoint()
        count = self._page_count()
        self._renew_sums(sorted({*(p for p in moving if p < count), *range(seal.pages, count)}))
        length = _WAL_HEADER_BYTES + frames * (_FRAME_HEADER.size + PAGE_BYTES)
        log = _MovedLog(self._log_salt(), length, self._log_checksum(length), moved == frames)
        self._write_seal(_Seal(count, self._stamp(), log=log if moved > 0 else None))

    def logged_bytes(self) -> int:
        with suppress(FileNotFoundError):
            return os.stat(f"{self._path}-wal").st_size
        return 0

    def _logged_pages(self) -> set[int]:
        pages = set()
        with suppress(FileNotFoundError), open(f"{self._path}-wal", "rb") as log:
            salt = log.read(_WAL_HEADER_BYTES)[_WAL_SALT]
            while len(header := log.read(_FRAME_HEADER.size)) == _FRAME_HEADER.size:
                number, frame_salt = _FRAME_HEADER.unpack(header)
                if frame_salt == salt and number:
                    pages.add(number - 1)
                log.seek(PAGE_BYTES, os.SEEK_CUR)
        return pages

    def _log_salt(self) -> bytes:
        with suppress(FileNotFoundError), open(f"{self._path}-wal", "rb") as log:
            return log.read(_WAL_HEADER_BYTES)[_WAL_SALT]
        return b""

    def _log_checksum(self, length: int) -> int:
        checksum = 0
        with suppress(FileNotFoundError), open(f"{self._path}-wal", "rb") as log:
            while block := log.read(min(length - log.tell(), 2**20)):
                checksum = crc32(block, checksum)
        return checksum

    def _compare_log(self, log: _MovedLog) -> None:
        def is_needed() -> bool:
            return not log.wholly or self._log_salt() == log.salt

        # Asked again, since a writer may start a new log during the reading.
        if is_needed() and self._log_checksum(log.length) != log.checksum and is_needed():
            raise DamagedProjectionError("its write-ahead log does not match its checksum")

    def _compare(self, seal: _Seal, pages: Iterable[int]) -> None:
        try:
            content = self._path.with_name(SUMS).read_bytes()
        except FileNotFoundError:
            content = b""
        if len(content) < seal.pages * _SUM_BYTES:
            raise DamagedProjectionError("its checksums are cut short")
        sums, moving = array("I", content[: seal.pages * _SUM_BYTES]), set(seal.moving or ())
        for page, found in self._sums(p for p in pages if p < seal.pages and p not in moving):
            if found != sums[page]:
                raise DamagedProjectionError(f"page {page + 1} does not match its checksum")

    def _renew_sums(self, pages: Iterable[int]) -> None:
        with self._path.with_name(SUMS).open("r+b") as out:
            for page, found in self._sums(pages):
                if out.tell() != page * _SUM_BYTES:
                    out.seek(page * _SUM_BYTES)
                out.write(array("I", [found]))
        Disk().sync_file(self._path.with_name(SUMS))

    def _sums(self, pages: Iterable[int]) -> Iterable[tuple[int, int]]:
        start, block, previous = 0, memoryview(b""), -2
        for page in pages:
            if not 0 <= (page - start) * PAGE_BYTES < len(block):
                ahead = _PAGES_AT_ONCE if page == previous + 1 else 2
                with self._reading:
                    self._file.seek(page * PAGE_BYTES)
                    start, block = page, memoryview(self._file.read(ahead * PAGE_BYTES))
            offset, previous = (page - start) * PAGE_BYTES, page
            yield page, crc32(block[offset : offset + PAGE_BYTES])

    def _page_count(self) -> int:
        return os.fstat(self._file.fileno()).st_size // PAGE_BYTES

    def _stamp(self) -> str:
        status = os.fstat(self._file.fileno())
        return f"{status.st_size}:{status.st_mtime_ns}"

    def _read_seal(self) -> _Seal:
        try:
            body = without_checksum(self._path.with_name(SEAL).read_bytes())
            return msgspec.json.decode(body, type=_Seal)
        except (FileNotFoundError, ValueError, msgspec.DecodeError) as error:
            raise DamagedProjectionError("its seal is missing or damaged") from error

    def _write_seal(self, seal: _Seal) -> None:
        Disk().replace(self._path.with_name(SEAL), with_checksum(msgspec.json.encode(seal)))
