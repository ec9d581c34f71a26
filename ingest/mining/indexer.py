"""Keeps the text index up with a large mine, on another core.

It only saves time: whatever it has not done, for whatever reason, the mine does at its end.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import Empty, Queue

from eventlog.log import EventLog
from ingest.mining.helpers import Helper, spare_cores
from projections.store import Store

SMALLEST_CHUNKS = 1_000
# A search that needs the index waits this long at most. More commits would mean more merging.
COMMIT_SECONDS = 3.0
PAUSE_SECONDS = 0.03  # after each, or a search that polls for the lock might never get it


class Indexer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._helper: Helper | None = None
        self._told = 0

    def start(self) -> Helper:
        """It takes a moment to get ready."""
        self._helper = self._helper or Helper(_follow, self._store.path, self._store.catalog.rooms)
        return self._helper

    def note(self, chunks: int) -> None:
        """So many are stored by now, and more are coming."""
        if chunks - self._told >= SMALLEST_CHUNKS and spare_cores():
            self._told = chunks
            self.start().ask(True)
            self._store.catalog.put_off_checkpoints()

    def close(self) -> None:
        if helper := self._helper:
            self._helper = None
            helper.ask(None)
            self._store.catalog.checkpoint()  # most of it, while the helper does its last
            import_module("projections.text.text_index")  # which the mine's end needs
            self._store.notices += helper.finish()
            self._store.catalog.checkpoint()  # its reading may have been in the way


def _follow(
    requests: Queue[bool | None],
    reply: Callable[[str], None],
    path: Path,
    rooms: Mapping[str, Sequence[str]],
) -> None:
    store = Store(EventLog(path), rooms=rooms)
    follow = store.text.follow  # which loads Tantivy
    is_mining, deadline = requests.get(), 0.0

    def wait_for_more() -> bool:
        nonlocal is_mining
        with suppress(Empty):
            if is_mining and (left := deadline - time.monotonic()) > 0:
                is_mining = requests.get(timeout=left)
                return True
        return False

    while is_mining:
        deadline = time.monotonic() + COMMIT_SECONDS
        follow(wait_for_more)
        if is_mining:
            time.sleep(PAUSE_SECONDS)
            is_mining = requests.get()
    for notice in store.notices:
        reply(notice)
