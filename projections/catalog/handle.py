"""A connection to the catalog, which keeps its write-ahead log short."""

import os
import sqlite3
import weakref
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from projections.catalog import database

# The first process to open the catalog reads all of its write-ahead log.
LOGGED_BYTES = 2 * 2**20
# Each batch of a large mine changes most pages of the indexes, and a checkpoint empties the cache.
LOGGED_BYTES_IN_BULK = 64 * 2**20
CHECKPOINT_PATIENCE_MILLISECONDS = 20


class Handle:
    """One thread's connection to one generation. With no folder, an empty catalog in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._path = folder and folder / database.FILE_NAME
        self._left_over = 0  # by the last checkpoint
        self.is_in_bulk = False
        with ExitStack() as stack:
            if self._path:
                # The last connection to close would checkpoint and delete the write-ahead log,
                # unless it is read-only. Each command would then sync, and need room to read.
                stack.enter_context(closing(database.connect(self._path, mode="ro")))
            self.connection = stack.enter_context(closing(database.connect(self._path)))
            self.connection.execute("PRAGMA wal_autocheckpoint = 0")
            weakref.finalize(self, stack.pop_all().close)

    def after_writing(self) -> None:
        """Empties a long write-ahead log. SQLite's own checkpoints would leave it as long."""
        most = LOGGED_BYTES_IN_BULK if self.is_in_bulk else LOGGED_BYTES
        if self._logged_bytes() > self._left_over + most:
            self.checkpoint()

    def checkpoint(self) -> None:
        if self._path and not self.connection.in_transaction:
            # What fails is left to the next writer.
            with suppress(sqlite3.OperationalError), closing(database.connect(self._path)) as own:
                own.execute(f"PRAGMA busy_timeout = {CHECKPOINT_PATIENCE_MILLISECONDS}")
                own.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            # A long reader keeps it from being emptied, and trying at every write is quadratic.
            self._left_over = self._logged_bytes()

    def _logged_bytes(self) -> int:
        with suppress(FileNotFoundError):
            return os.stat(f"{self._path}-wal").st_size if self._path else 0
        return 0
