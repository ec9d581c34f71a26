"""Parses, redacts, cuts and labels the next transcripts in other processes.

The miner takes them in its own order and decides everything, so the log is the same either way.
"""

import os
import stat
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from itertools import accumulate, chain, islice
from pathlib import Path
from queue import Queue
from typing import Any, TypeVar

from eventlog import times
from eventlog.details import Details
from eventlog.errors import InvalidInputError
from ingest.mining.bookmarks import may_grow
from ingest.mining.helpers import Helper, HelperGoneError, spare_cores
from ingest.mining.job import MineJob
from ingest.sources import layouts
from ingest.sources.registry import Transcript, open_transcripts
from ingest.sources.source import Message
from ingest.text.chunker import Cleaned, Cleaner, revision_of, split_text
from projections.labels.labeller import Labeller, Labels

SUFFIXES = (".jsonl", ".json", ".zip", ".zst")
SMALLEST_BYTES = 2_000_000  # less is read before a helper has started
MOST_READERS = 3  # the miner cannot store what more would bring
PATHS_AHEAD, PATHS_AT_ONCE = 1_000, 100
REPLY_CHARACTERS = 250_000
_RECORD_CHARACTERS = 200

Found = TypeVar("Found")


class PreparedMessage(Message, frozen=True, kw_only=True):
    cleaned: Cleaned
    revision: str
    lengths: list[int]  # of its chunks
    labels: Labels


def marks_of(status: os.stat_result) -> tuple[int, int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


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
        sizes = (status.st_size for each in window if (status := _status(each, is_new)))
        is_large = (total >= SMALLEST_BYTES for total in accumulate(sizes))
        if not (self._readers or (spare_cores() and any(is_large))):
            yield from chain(window, rest)
            return
        self._start()
        waiting: deque[tuple[Found, _Reader | None]] = deque()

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

        ask(window)
        if not self._job.options.dry_run:
            self._job.indexer.start()
        for module in ("eventlog.parquet", "projections.catalog.spans"):
            import_module(module)  # there is nothing else to do yet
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
            self._readers.append(_Reader(Helper(_serve, *self._arguments)))


def _status(found: object, is_new: Callable[[Path], bool]) -> os.stat_result | None:
    """Of a file that is likely a transcript, and to be read whole."""
    if isinstance(found, Path) and found.name.endswith(SUFFIXES) and is_new(found):
        with suppress(OSError):
            return status if stat.S_ISREG((status := os.lstat(found)).st_mode) else None
    return None


def _serve(
    requests: Queue[list[tuple[str, bool]] | None],
    reply: Callable[[list[Any]], None],
    cleaner: Cleaner,
    rooms: Mapping[str, Sequence[str]],
    settling: int,
) -> None:
    labeller, items, size = Labeller(rooms), list[Any](), 0
    while files := requests.get():
        for item in chain.from_iterable(_sections(Path(p), mark, settling) for p, mark in files):
            if isinstance(item, Message):
                item, size = _prepared(item, cleaner, labeller), size + len(item.text)
            elif isinstance(item, tuple) and isinstance(item[1], Message):
                size += len(item[1].text)
            items.append(item)
            if (size := size + _RECORD_CHARACTERS) >= REPLY_CHARACTERS:
                reply(items)
                items, size = [], 0
        if items and requests.empty():
            reply(items)
            items, size = [], 0


def _sections(path: Path, may_bookmark: bool, settling: int) -> Iterator[Any]:
    """The file's marks, and its transcripts. Both are empty if the miner must read it itself."""
    marks = []
    with suppress(OSError):
        status = os.lstat(path)
        is_settled = abs(times.now() * 1000 - status.st_ctime_ns) > settling
        if is_settled and not any(layouts.changing_with(path)):
            marks.append(marks_of(status))
    yield from _section(lambda: marks)
    yield from _section(lambda: _transcripts(path, may_bookmark) if marks else ())


def _transcripts(path: Path, may_bookmark: bool) -> Iterator[Any]:
    for whole in open_transcripts(path):
        file = whole.appendable() if may_bookmark and whole.appendable else None
        each = whole.bookmarked(file) if file else whole
        yield replace(each, _read=_nothing, misread=None, appendable=None), bool(each.misread)
        yield from _section(each.misread or tuple)
        yield from _section(each.records)


def _nothing() -> Iterator[Any]:
    return iter(())


def _section(items: Callable[[], Iterable[Any]]) -> Iterator[Any]:
    try:
        yield from items()
    except (InvalidInputError, OSError) as error:
        yield error
    else:
        yield None


@lru_cache(maxsize=16)
def _shared(details: Details) -> Details:
    """Equal ones as one object, which is pickled once."""
    return details


def _prepared(message: Message, cleaner: Cleaner, labeller: Labeller) -> PreparedMessage:
    kind, role = message.kind, message.role
    cleaned = cleaner.clean(message.text, tool_output=kind == "tool_result")
    labels = labeller.label(cleaned.text, kind=kind, role=role, speaker=message.speaker)
    fields = {name: getattr(message, name) for name in Message.__struct_fields__}
    fields["details"] = _shared(message.details)
    return PreparedMessage(
        **fields,
        cleaned=cleaned,
        revision=revision_of(kind, role, cleaned.text),
        lengths=list(map(len, split_text(cleaned.text))),
        labels=labels,
    )
