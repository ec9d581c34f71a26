"""Builds a projection aside and swaps it in, while other processes keep reading the old one."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eventlog.disk import Disk, keyed_paths, make_private_folder, names_in
from eventlog.keys import random_key
from eventlog.locks import hold

POINTER = "CURRENT"
LOCK = "build.lock"
SWEEP_TRIES, SWEEP_PAUSE_SECONDS = 20, 0.1


class Generations:
    """A folder of complete versions of one projection, with a pointer to the one in use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pointer = os.path.join(folder, POINTER)
        self._last: tuple[bytes, Path] = (b"", folder)

    def current(self) -> Path | None:
        """The generation in use; None if there is none or the pointer is damaged."""
        try:  # without pathlib, since each search asks several times
            with open(self._pointer, "rb", buffering=0) as pointer:
                name = pointer.read()
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not name.isalnum():
            return None
        if (last := self._last)[0] != name:
            self._last = last = name, self.folder / name.decode()
        return last[1] if os.path.isdir(last[1]) else None

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Waits until no other process is building this projection."""
        make_private_folder(self.folder)
        with hold(self.folder / LOCK, timeout=None):
            yield

    @contextmanager
    def aside(self) -> Iterator[Path]:
        """An empty folder that becomes current if the block succeeds. Needs `exclusive`."""
        path = self.folder / random_key()
        make_private_folder(path)
        try:
            yield path
            Disk().replace(self.folder / POINTER, path.name.encode())
        finally:
            self._sweep()

    def sweep(self) -> None:
        """Removes every other generation from the disk, or raises OSError. Needs `exclusive`."""
        for _ in range(SWEEP_TRIES):  # a process that still uses one may add a file meanwhile
            self._sweep()
            if not self._stale():
                Disk().sync_folder(self.folder)
                return
            time.sleep(SWEEP_PAUSE_SECONDS)
        raise OSError(f"{self._stale()[0]} is in use; stop other mnemolog processes and try again")

    def has_strays(self) -> bool:
        """Whether the folder holds anything that a sweep would leave."""
        own = {POINTER, LOCK, *(path.name for path in keyed_paths(self.folder) if path.is_dir())}
        return not own.issuperset(names_in(self.folder))

    def _stale(self) -> list[Path]:
        keep = self.current()
        return [path for path in keyed_paths(self.folder) if path.is_dir() and path != keep]

    def _sweep(self) -> None:
        for path in self._stale():
            # Windows cannot delete what a reader has open; the next sweep takes it.
            shutil.rmtree(path, ignore_errors=True)
