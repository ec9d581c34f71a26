"""Which origin this copy of the store writes to.

The head of that origin is kept outside the store. A store that was copied, restored or has lost
its last segment does not match it, and must not continue a chain that lives on elsewhere.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from eventlog.disk import Disk
from eventlog.keys import derive_key


class Head(Struct, frozen=True):
    """The last event of an origin."""

    origin: str
    seq: int
    batch: int
    hash: bytes
    appended_at: int


class HeadRecord(Struct, frozen=True):
    store: str
    head: Head
    unmatched: tuple[Head, ...] = ()  # earlier heads that the log fell short of; verify names them


def new_origin() -> str:
    # The letter stops readers of hive partitions from taking an id for a number.
    return "o" + os.urandom(6).hex()


def default_state_folder() -> Path:
    if configured := os.environ.get("MNEMOLOG_STATE"):
        return Path(configured)
    import platformdirs

    return platformdirs.user_state_path("mnemolog", appauthor=False)


class HeadFile:
    def __init__(self, store: Path, disk: Disk, state_folder: Path | None = None) -> None:
        self._store = store
        self._disk = disk
        self._state_folder = state_folder

    def _paths(self) -> list[Path]:
        """Where the home folder is read-only, the head lies in the store, named for this copy."""
        import platform

        place = str(self._store.resolve())
        outside = (self._state_folder or default_state_folder()) / "heads"
        this_copy = derive_key(platform.node(), place, str(self._store.stat().st_ino))
        return [
            outside / f"{derive_key(platform.node(), place)}.json",
            self._store / "heads" / f"{this_copy}.json",
        ]

    def read(self) -> HeadRecord | None:
        records = []
        for path in self._paths():
            with suppress(OSError, msgspec.DecodeError, UnicodeError):
                records.append(msgspec.json.decode(path.read_bytes(), type=HeadRecord))
        return max(records, key=lambda record: record.head.appended_at, default=None)

    def write(self, head: Head, unmatched: tuple[Head, ...]) -> None:
        """Never fails: the batch is already durable, and a head that lags still matches."""
        place = os.fsencode(self._store).decode(errors="replace")
        content = msgspec.json.encode(HeadRecord(place, head, unmatched))
        for path in self._paths():
            with suppress(OSError):
                self._disk.make_folder(path.parent)
                self._disk.replace(path, content)
                return

    def forget(self) -> None:
        """For a new store at the path of a deleted one."""
        for path in self._paths():
            with suppress(OSError):
                self._disk.remove(path)
