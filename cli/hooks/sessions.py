"""Small marks that last for a session: its prompts, and what it has been shown."""

import os
import time
from contextlib import suppress
from pathlib import Path

from eventlog.disk import PRIVATE_FILE, make_private_folder
from eventlog.hook_folder import HookFolder, read_record, records_in, write_record
from eventlog.keys import derive_key

KEPT_SECONDS = 30 * 86_400
LONGEST_TURN_SECONDS = 3_600


class Session:
    def __init__(self, hooks: HookFolder, session: str) -> None:
        self._stem = hooks.sessions / derive_key(session)

    def count_prompt(self) -> int:
        """How many there have been, with this one."""
        return append(self._stem.with_suffix(".prompts"), b".")

    def has_prompts(self) -> bool:
        return self._stem.with_suffix(".prompts").exists()

    def shown(self) -> set[str]:
        try:
            return set(self._stem.with_suffix(".shown").read_text("ascii", "replace").split())
        except FileNotFoundError:
            return set()

    def note_shown(self, ids: list[str]) -> None:
        append(self._stem.with_suffix(".shown"), "".join(f"{id}\n" for id in ids).encode())

    def forget_shown(self) -> None:
        self._stem.with_suffix(".shown").unlink(missing_ok=True)

    def transcript_read(self) -> int | None:
        """How far it has been looked through for a compression. None before the wake-up."""
        size = read_record(self._stem.with_suffix(".read")).get("size")
        return size if isinstance(size, int) else None

    def note_transcript_read(self, size: int | None) -> None:
        write_record(self._stem.with_suffix(".read"), {"size": size})

    def may_check(self, every_seconds: float) -> bool:
        """True at most once in that time."""
        path = self._stem.with_suffix(".checked")
        with suppress(FileNotFoundError):
            if abs(time.time() - path.stat().st_mtime) < every_seconds:
                return False
        append(path, b".")
        return True


class Turn:
    """Marks a host from a prompt until the next save, so that `doctor` expects none before."""

    def __init__(self, hooks: HookFolder, host: str) -> None:
        self._path = (hooks.sessions / derive_key(host)).with_suffix(".turn")

    def begin(self) -> None:
        append(self._path, b".")

    def end(self) -> None:
        self._path.unlink(missing_ok=True)

    def is_under_way(self) -> bool:
        with suppress(OSError):
            return time.time() - self._path.stat().st_mtime < LONGEST_TURN_SECONDS
        return False


def drop_old_sessions(hooks: HookFolder) -> None:
    for path in (*records_in(hooks.sessions), *records_in(hooks.aside().sessions)):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                path.unlink()


def append(path: Path, content: bytes) -> int:
    """Returns the length that this write gave the file, whoever else is appending."""
    make_private_folder(path.parent)
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, PRIVATE_FILE)
    try:
        os.write(descriptor, content)
        return os.lseek(descriptor, 0, os.SEEK_CUR)
    finally:
        os.close(descriptor)
