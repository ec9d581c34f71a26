"""One thread's connection to one generation of the catalog."""

import sqlite3
import weakref
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from eventlog.keys import random_key
from projections.catalog import database
from projections.catalog.pages import PageFile

# The first process to open the catalog reads all of its write-ahead log.
LOGGED_BYTES = 2 * 2**20
SETTLE_PATIENCE_MILLISECONDS = 20


class Handle:
    """Checks the file before SQLite reads it. With no folder, an empty catalog in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._pages: PageFile | None = None
        self._settle_at = LOGGED_BYTES
        path = folder and folder / database.FILE_NAME
        is_sealed = True
        with ExitStack() as stack:
            if path:
                self._pages = PageFile.acquire(path)
                stack.callback(self._pages.release)
                is_sealed = self._pages.check(opening=True)
                # The last connection to close would checkpoint, unless it is read-only.
                keeper = stack.enter_context(closing(database.connect(path, mode="ro")))
                keeper.execute("PRAGMA schema_version").fetchall()
            self.connection = stack.enter_context(closing(database.connect(path)))
            self.connection.execute("PRAGMA wal_autocheckpoint = 0")
            weakref.finalize(self, stack.pop_all().close)
        if not is_sealed:
            self._settle()

    def check(self, *, thorough: bool = False) -> None:
        """Raises DamagedProjectionError."""
        if self._pages and not self._pages.check(thorough=thorough):
            self._settle()

    def after_writing(self) -> None:
        if self._pages and self._pages.logged_bytes() > self._settle_at:
            self._settle()

    def _settle(self) -> None:
        """Moves the write-ahead log into the main file. What fails is left to the next writer."""
        if self._pages is None or self.folder is None or self.connection.in_transaction:
            return
        try:
            with suppress(OSError):
                with closing(database.connect(self.folder / database.FILE_NAME)) as gate:
                    gate.execute(f"PRAGMA busy_timeout = {SETTLE_PATIENCE_MILLISECONDS}")
                    gate.execute("BEGIN IMMEDIATE")
                    self._pages.settle(self._checkpoint)
                # Only a write starts the log afresh.
                database.write_meta(self.connection, "settled", random_key())
        except sqlite3.Error as error:
            if database.is_damage(error):
                raise
        # A long reader keeps the log from being emptied, and trying at every write is quadratic.
        self._settle_at = self._pages.logged_bytes() + LOGGED_BYTES

    def _checkpoint(self) -> tuple[int, int]:
        [(_, frames, moved)] = self.connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        return frames, moved
