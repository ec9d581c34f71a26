"""The other side of a sync: finding and marking a remote, and what is known of it."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct

from eventlog.disk import Disk, storage_errors, write_disposable
from eventlog.errors import InvalidInputError, NewerFormatError, NotFoundError, StorageError
from eventlog.keys import derive_key
from eventlog.replication.storage import FolderStorage, Stamp, Storage, is_staged
from eventlog.store_folder import is_of_any_folder
from ingest.maintenance.sync.s3 import SCHEME, S3Remote
from projections.store import Store

MARKER = "mnemolog-remote.json"
LAYOUT = 1

_FOLDERS = {"log", "vectors", "losses", "tmp"}
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_TEAM_FOLDER = stat.S_ISGID | stat.S_IWGRP


class Remote(Storage, Protocol):
    def top_names(self) -> set[str]:
        """The files and folders directly inside; none if the remote does not exist."""

    def create(self) -> None: ...

    def read_start(self, name: str, size: int) -> bytes: ...


class FolderRemote(FolderStorage):
    def __init__(self, root: Path) -> None:
        is_shared = False
        with suppress(OSError):
            is_shared = root.stat().st_mode & _TEAM_FOLDER == _TEAM_FOLDER
        super().__init__(root, _GroupDisk() if is_shared else Disk())

    def top_names(self) -> set[str]:
        with suppress(FileNotFoundError):
            return set(os.listdir(self.root))
        return set()

    def create(self) -> None:
        # Its parent may be a drive that is not mounted.
        if not self.root.parent.is_dir():
            raise OSError(f"there is no folder {self.root.parent}")
        self._disk.make_folder(self.root)

    def read_start(self, name: str, size: int) -> bytes:
        with open(self.root / name, "rb") as file:
            return file.read(size)

    def write(self, name: str, content: bytes) -> None:
        if not self.root.is_dir():  # or it would be made again where its drive was mounted
            raise OSError("the folder has gone")
        super().write(name, content)


class _GroupDisk(Disk):
    """For a folder that its owner has set up for a group."""

    def write(self, path: Path, content: bytes) -> None:
        super().write(path, content)
        path.chmod(0o660)

    def create_folder(self, path: Path) -> None:
        super().create_folder(path)
        with suppress(PermissionError):  # another member has just made it
            path.chmod(0o2770)


def is_litter(name: str) -> bool:
    """Whether a file manager or a syncing tool keeps this file for itself."""
    parts = name.lower().split("/")
    return any(part.startswith((".", "~")) or is_of_any_folder(part) for part in parts)


class _RemoteMarker(Struct):
    layout: int


def open_remote(place: str, store: Path, *, init: bool, endpoint: str | None) -> Remote:
    """From what the user typed. Only a place with the marker ever receives a memory."""
    remote = _locate(place, store, endpoint)
    with storage_errors(f"use the remote {remote}"):
        names = remote.top_names()
        layout = _read_layout(remote) if MARKER in names else None
        if layout is not None and layout > LAYOUT:
            raise NewerFormatError(f"{remote} was set up by a newer version: upgrade mnemolog")
        if layout is None and init:
            _initialise(remote, names)
        elif layout is None and MARKER in names:
            raise StorageError(
                f"{remote}/{MARKER} is damaged or half copied: wait, or renew it with --init"
            )
        elif layout is None:
            raise NotFoundError(f"{remote} is not a mnemolog remote: --init starts one there")
    return remote


def _locate(place: str, store: Path, endpoint: str | None) -> Remote:
    if url := _URL.match(place):
        if url[0].lower() != SCHEME:
            raise InvalidInputError(f"a remote is a folder or {SCHEME}bucket/prefix, not {url[0]}")
        return S3Remote(place, endpoint)
    if endpoint:
        raise InvalidInputError(f"an endpoint goes with a remote like {SCHEME}bucket/prefix")
    if not place.strip() or "\0" in place:
        raise InvalidInputError("name a folder or a bucket to sync with")
    folder = Path(os.path.realpath(os.path.expanduser(place)))
    store = Path(os.path.realpath(store))
    if folder.is_relative_to(store) or store.is_relative_to(folder):
        raise InvalidInputError(f"the remote {folder} and the store may not lie inside each other")
    return FolderRemote(folder)


def _read_layout(remote: Remote) -> int | None:
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(remote.read(MARKER), type=_RemoteMarker).layout
    return None


def _initialise(remote: Remote, names: set[str]) -> None:
    """A remote whose marker is lost or late is taken as it is."""
    others = sorted(name for name in names - {MARKER} if not is_of_any_folder(name))
    is_remote = MARKER in names or (
        all(name in _FOLDERS or is_litter(name) for name in others)
        and any(n.startswith("log/origin=") for n in remote.list("log/"))
    )
    # Another machine may be at this very step, with nothing but an empty `tmp` to show for it.
    is_starting = others == ["tmp"] and all(map(is_staged, remote.list("tmp/")))
    if others and not (is_remote or is_starting):
        what = "is a store, not a remote" if "locks" in others else f"holds {others[0]!r}"
        raise InvalidInputError(f"{remote} {what}: start the remote in a new or empty folder")
    remote.create()
    if MARKER in names:
        remote.delete(MARKER)
    remote.write(MARKER, msgspec.json.encode(_RemoteMarker(LAYOUT)) + b"\n")


class Ledger(Struct):
    """What a store has already checked on one remote. Losing it costs only a second look.

    It holds nothing derived from a text, since erasure does not come here.
    """

    # Files with the same bytes as the log's of that name: the stamps of both.
    namesakes: dict[str, tuple[Stamp, Stamp]] = {}
    packs: dict[str, Stamp] = {}  # intact
    damaged_packs: dict[str, Stamp] = {}
    settled: dict[str, str] = {}  # by model, the state of both sides when nothing was left to do


def ledger_path(store: Path, remote: Remote) -> Path:
    return store / "cache" / "sync" / f"{derive_key(str(remote))}.json"


@contextmanager
def kept_ledger(store: Path, remote: Remote) -> Iterator[Ledger]:
    """Saved even after a failure, so that the next run goes on from there."""
    path = ledger_path(store, remote)
    ledger, before = Ledger(), b""
    with suppress(OSError, msgspec.DecodeError, UnicodeError):
        before = path.read_bytes()
        ledger = msgspec.json.decode(before, type=Ledger)
    try:
        yield ledger
    finally:
        if (after := msgspec.json.encode(ledger)) != before:
            with suppress(OSError):
                write_disposable(path, after)


@dataclass
class Exchange:
    store: Store
    remote: Remote
    ledger: Ledger
    # Called with a stage's name, how much is done, and of how much where that is known.
    progress: Callable[[str, int, int | None], None]
    added: int = 0
    sent: int = 0
    vectors_added: int = 0
    vectors_sent: int = 0
    moved: set[str] = field(default_factory=set)  # origins that a forked branch has left
    held_back: dict[str, str] = field(default_factory=dict)  # by origin
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    arrived_facts: set[str] = field(default_factory=set)  # event ids
