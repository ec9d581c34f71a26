"""Clears an SQLite file, in place, of what its deleted rows have left, and searches it for them.

`secure_delete` zeroes a deleted row. But earlier versions of its page are in the write-ahead log,
and a row that once moved to another page can have left a copy in the gap between its old page's
pointers and cells (https://sqlite.org/fileformat2.html#b_tree_pages).

It runs as a process of its own, with only the standard library: a process that closes the file
loses all its SQLite locks on it.
"""

import marshal
import os
import sqlite3
import struct
import sys
from io import FileIO

# Each costs a pass over the file. With more, checking and copying the file is as quick.
MOST_TRACES = 32
_PATIENCE_SECONDS, _TRIES = 0.2, 3
_BLOCK_BYTES = 2**18
# By a page's first byte. In a page that is no part of a tree, that is 0 or 1 below 128 GB.
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
_CELLS_AND_START = struct.Struct(">3xHH")


def scour(path: os.PathLike[str], traces: dict[bytes, int]) -> bool:
    """Whether that was done, and each trace then stood in the file just that many times.

    It cannot be done while others keep the write-ahead log in use. It raises `user_version`.
    """
    import subprocess

    command = [sys.executable, "-P", "-S", __file__, os.path.realpath(path)]
    return subprocess.run(command, input=marshal.dumps(traces), capture_output=True).returncode == 0


def _scour(file: FileIO, database: sqlite3.Connection, traces: dict[bytes, int]) -> bool:
    database.execute("PRAGMA synchronous = FULL")  # so that no power cut brings the log back
    if not any(_lock_with_empty_log(database, file.name) for _ in range(_TRIES)):
        return False
    [(page_bytes,)] = database.execute("PRAGMA page_size")
    found = _clear_and_count(file, page_bytes, list(traces))
    os.fsync(file.fileno())
    # A commit makes the others drop the pages that they hold, and might write back.
    [(version,)] = database.execute("PRAGMA user_version")
    database.execute(f"PRAGMA user_version = {version + 1}")
    database.execute("COMMIT")
    return found == traces


def _lock_with_empty_log(database: sqlite3.Connection, path: str) -> bool:
    """Then nobody writes to the file, and nobody reads an earlier state of it."""
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    database.execute("BEGIN IMMEDIATE")
    if os.path.getsize(f"{path}-wal"):
        database.execute("ROLLBACK")
    return database.in_transaction


def _clear_and_count(file: FileIO, page_bytes: int, traces: list[bytes]) -> dict[bytes, int]:
    found, zeros = dict.fromkeys(traces, 0), memoryview(bytes(page_bytes))
    offset, block = 0, bytearray(_BLOCK_BYTES)
    while size := file.readinto(block):
        del block[size:]
        for page in range(0, size, page_bytes):
            if header := _HEADER_BYTES.get(block[page]):
                cells, start = _CELLS_AND_START.unpack_from(block, page)
                pointers = page + header
                gap, blank = pointers + 2 * cells, zeros[header + 2 * cells : start]
                if not block.startswith(blank, gap):
                    if cells and min(struct.unpack_from(f">{cells}H", block, pointers)) < start:
                        raise ValueError("a page is damaged")
                    block[gap : gap + len(blank)] = blank
                    file.seek(offset + gap)
                    file.write(blank)
        for trace in traces:
            found[trace] += block.count(trace)
        offset = file.seek(offset + size)
    return found


if __name__ == "__main__":
    is_clean = False
    try:
        file = FileIO(sys.argv[1], "r+")
        database = sqlite3.connect(file.name, timeout=_PATIENCE_SECONDS, isolation_level=None)
        is_clean = _scour(file, database, marshal.load(sys.stdin.buffer))
    finally:
        os._exit(not is_clean)  # a connection that closes may delete the write-ahead log
