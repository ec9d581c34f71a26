"""Checks Tantivy's files before its native code maps them.

Tantivy writes a checksum into each file, but its Python binding offers no way to check one.
"""

import json
import os
import struct
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from eventlog.disk import PRIVATE_FILE, Disk
from projections.projection import DamagedProjectionError

META = "meta.json"
SEAL = "seal.json"
_COMPONENTS = ("idx", "pos", "term", "store", "fast", "fieldnorm")
_FOOTER_END = struct.Struct("<II")  # the footer's length, and a magic number
_MAGIC = 1337
# Reading a larger file on every start would slow each command. It is read again when its size or
# times change, and by `verify`.
ALWAYS_READ_BYTES = 4 * 2**20


class Inspector:
    """Remembers which files of one index it has found whole."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._meta = folder / META
        self._whole: dict[str, str] = {}

    def seal(self) -> None:
        """Call with the writer's lock held, once the writer is closed."""
        for entry in os.scandir(self._folder):
            if entry.stat().st_mode & 0o077:
                os.chmod(entry.path, PRIVATE_FILE)
        meta = self.check_segments()
        seal = {"meta": zlib.crc32(meta), "files": self._whole}
        Disk().replace(self._folder / SEAL, json.dumps(seal).encode())

    def is_sealed(self, meta: bytes) -> bool:
        """False while a writer is at work, after one was killed, or if `meta` is damaged."""
        return self._read_seal().get("meta") == zlib.crc32(meta)

    def check_segments(self, *, thorough: bool = False) -> bytes:
        """Returns the `meta.json` whose segments were checked."""
        while True:
            meta = self._read_meta()
            try:
                self._whole = {name: self._check(name, thorough) for name in files_of(meta)}
                return meta
            except FileNotFoundError as error:
                if self._read_meta() == meta:  # otherwise a merge has just removed it
                    raise DamagedProjectionError(f"{error.filename} is missing") from error

    def _read_meta(self) -> bytes:
        try:
            return self._meta.read_bytes()
        except FileNotFoundError as error:
            raise DamagedProjectionError(f"{error.filename} is missing") from error

    def _read_seal(self) -> dict[str, object]:
        with suppress(OSError, ValueError):
            if isinstance(seal := json.loads((self._folder / SEAL).read_bytes()), dict):
                return seal
        return {}

    def _check(self, name: str, thorough: bool) -> str:
        path = f"{self._folder}{os.sep}{name}"
        status = os.stat(path)
        stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        known = self._whole.get(name) == stamp
        if not known and status.st_size > ALWAYS_READ_BYTES:
            sealed = self._read_seal().get("files")
            known = isinstance(sealed, dict) and sealed.get(name) == stamp
        if (thorough or not known) and not _matches_footer(path, status.st_size):
            raise DamagedProjectionError(f"{path} does not match its checksum")
        return stamp


@lru_cache(maxsize=1)
def files_of(meta: bytes) -> list[str]:
    names = []
    try:
        for segment in json.loads(meta)["segments"]:
            stem = segment["segment_id"].replace("-", "")
            names += [f"{stem}.{component}" for component in _COMPONENTS]
            if segment["deletes"]:
                names.append(f"{stem}.{segment['deletes']['opstamp']}.del")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedProjectionError(f"{META} is unreadable") from error
    return names


def _matches_footer(path: str, size: int) -> bool:
    """Tantivy ends each file with the CRC-32 of its body, but never checks it when reading."""
    with open(path, "rb") as file:
        try:
            file.seek(size - _FOOTER_END.size)
            length, magic = _FOOTER_END.unpack(file.read())
            remaining = file.seek(size - _FOOTER_END.size - length)
            expected = json.loads(file.read(length))["crc"]
        except (OSError, ValueError, KeyError, TypeError, struct.error):
            return False
        file.seek(0)
        crc = 0
        while block := file.read(min(remaining, 2**20)):
            crc, remaining = zlib.crc32(block, crc), remaining - len(block)
    return bool(magic == _MAGIC and crc == expected)
