"""Parses, redacts, cuts and labels the next transcripts in other processes.

The miner takes them in its own order and decides everything, so the log is the same either way.
"""

import os
import stat
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, TypeVar

from eventlog.errors import InvalidInputError
from ingest.mining.bookmarks import may_grow
from ingest.mining.helpers import Helper, HelperGoneError, spare_cores
from ingest.mining.job import MineJob
from ingest.mining.preparer import marks_of, serve
from ingest.sources.registry import Transcript

SUFFIXES = (".jsonl", ".json", ".zip", ".zst")
SMALLEST_BYTES = 2_000_000  # less is read before a helper has started
# Until its first batch is full the miner has little to do, so it reads its share of these.
FIRST_BYTES = 12_000_000
MOST_READERS = 3  # the miner cannot store what more would bring
PATHS_AHEAD, PATHS_AT_ONCE = 1_000, 100

Found = TypeVar("Found")


class _Reader:
    """A helper, and its replies as one stream of sections. Each ends with None or an error."""

    def __init__(self, helper: Helper) -> None:
        self.helper = helper
        self.bytes_asked = 0
        self._items: deque[Any] = deque()

    def take(self) -> Any:
        if not self._items:
            self._items += self.helper.reply()
        return self._items.popleft()

    def transcripts(self) -> Iterator[Transcript]:
        """Those of the next file, after its marks."""
        for transcript, is_misread in _Section(self):
            misread = _Section(self)
            records = _Section(self, after=misread)
            yield replace(
                transcript, _read=records.__iter__, misread=misread.__iter__ if is_misread else None
            )
            _drain(records)


class _Section:
    """Not a generator, which a consumer that fails would close before its end."""

    def __init__(self, reader: _Reader, after: "_Section | None" = None) -> None:
        self._reader, self._after = reader, after
        self._is_over = False

    def __iter__(self) -> "_Section":
        _drain(self._after or ())
        return self

    def __next__(self) -> Any:
        item = None if self._is_over else self._reader.take()
        if item is None or isinstance(item, Exception):
            self._is_over = True
            raise item or StopIteration
        return item


def _drain(items: Iterable[object]) -> None:
    with suppress(InvalidInputError, OSError):
        deque(items, maxlen=0)


class ReadAhead:
    def __init__(self, job: MineJob, settling: int) -> None:
        """A file that changed in the last `settling` nanoseconds is left to the miner."""
        self._job = job
        self._arguments = job.cleaner, job.store.catalog.rooms, settling
        self._readers: list[_Reader] = []
        self._current: tuple[Path, object, Iterator[Transcript]] | None = None

    def along(
        self, found: Iterable[Found], is_new: Callable[[Path], bool], *, named: bool
    ) -> Iterator[Found]:
        """Yields the same. While a path is the latest, `transcripts` may have it ready."""
        rest = iter(found)
        window = list(islice(rest, PATHS_AHEAD))
        sizes = (status.st_size if (status := _status(each, is_new)) else 0 for each in window)
        totals = [] if self._readers or not spare_cores() else list(accumulate(sizes))
        if not (self._readers or sum(totals[-1:]) >= SMALLEST_BYTES):
            yield from chain(window, rest)
            return
        self._start()
        own = bisect_left(totals, min([*totals[-1:], FIRST_BYTES]) // (len(self._readers) + 1))
        waiting = deque[tuple[Found, _Reader | None]]((each, None) for each in window[:own])

        def ask(some: Iterable[Found]) -> None:
            requests: dict[_Reader, list[tuple[str, bool]]] = defaultdict(list)
            for each in some:
                reader = None
                if status := _status(each, is_new):
                    reader = min(self._readers, key=lambda reader: reader.bytes_asked)
                    reader.bytes_asked += status.st_size
                    requests[reader].append((str(each), may_grow(status, named=named)))
                waiting.append((each, reader))
            for reader, files in requests.items():
                reader.helper.ask(files)

        ask(window[own:])
        if not self._job.options.dry_run:
            self._job.indexer.start()
        for module in ("eventlog.parquet", "projections.catalog.spans"):
            import_module(module)  # while no batch is waiting for them
        while waiting:
            each, reader = waiting.popleft()
            if reader and isinstance(each, Path):
                with suppress(HelperGoneError):  # the miner then reads it itself
                    self._current = each, list(_Section(reader)), reader.transcripts()
            yield each
            if self._current:
                _drain(self._current[2])
            self._current = None
            if len(waiting) <= PATHS_AHEAD - PATHS_AT_ONCE:
                ask(islice(rest, PATHS_AT_ONCE))

    def transcripts(self, path: Path, status: os.stat_result) -> Iterator[Transcript] | None:
        """Only if the file is still as it was before it was read."""
        if self._current and self._current[:2] == (path, [marks_of(status)]):
            return self._current[2]
        return None

    def close(self) -> None:
        while self._readers:
            self._readers.pop().helper.kill()

    def _start(self) -> None:
        for _ in range(0 if self._readers else min(spare_cores(), MOST_READERS)):
            self._readers.append(_Reader(Helper(serve, *self._arguments)))


def _status(found: object, is_new: Callable[[Path], bool]) -> os.stat_result | None:
    """Of a file that is likely a transcript, and to be read whole."""
    if isinstance(found, Path) and found.name.endswith(SUFFIXES) and is_new(found):
        with suppress(OSError):
            return status if stat.S_ISREG((status := os.lstat(found)).st_mode) else None
    return None
