"""Locks between processes and threads. The system frees them when their holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eventlog.disk import PRIVATE_FILE, storage_errors
from eventlog.errors import StorageError

POLL_SECONDS = 0.003
PATIENCE_SECONDS = 120.0


@contextmanager
def try_hold(path: Path, timeout: float | None = 0) -> Iterator[bool]:
    """Yields whether the lock was taken within `timeout` seconds; None waits for it."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, mode=PRIVATE_FILE)
    with storage_errors(f"lock {path}"):
        try:
            lock.acquire(timeout=-1 if timeout is None else timeout, poll_interval=POLL_SECONDS)
            taken = True
        except Timeout:
            taken = False
    try:
        yield taken
    finally:
        if taken:
            lock.release()


@contextmanager
def hold(path: Path, timeout: float | None = PATIENCE_SECONDS) -> Iterator[None]:
    with try_hold(path, timeout) as taken:
        if not taken:
            raise StorageError(f"another process has held {path} for over {timeout} seconds")
        yield
