"""A reader's side of `read_ahead`. It imports nothing of the store, and so starts sooner."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from queue import Queue
from typing import TYPE_CHECKING, Any

from msgspec import Struct, defstruct, structs

from eventlog import times
from eventlog.details import Details
from eventlog.errors import InvalidInputError
from ingest.sources import layouts
from ingest.sources.registry import open_transcripts
from ingest.sources.source import Message, Usage
from ingest.text.chunker import Cleaned, Cleaner, revision_of, split_text
from projections.labels.labeller import Labeller, Labels

REPLY_CHARACTERS = 250_000
_RECORD_CHARACTERS = 200
SHORT_FIELD, FIELDS_KEPT = 1_000, 10_000
_fields_of = attrgetter(*Message.__struct_fields__)  # without any that a plugin has added

if TYPE_CHECKING:
    _Positional = Message
else:  # with fields by keyword, it takes several times as long to pickle and to unpickle
    _Positional = defstruct("_Positional", Message.__struct_fields__, bases=(Message,))


class PreparedMessage(_Positional, frozen=True):
    cleaned: Cleaned
    cleaned_details: Details
    revision: str
    lengths: list[int]  # of its chunks
    labels: Labels


class PreparedUsage(Usage, frozen=True):
    """Its request is cleaned."""


class CleanedFields(dict[str, str]):
    """Names and paths repeat on every line, so each is cleaned once."""

    def __init__(self, cleaner: Cleaner) -> None:
        self._cleaner = cleaner
        self.details = lru_cache(maxsize=16)(self.within)

    def __missing__(self, value: str) -> str:
        cleaned = self._cleaner.field(value)
        if len(self) >= FIELDS_KEPT:
            self.clear()
        if len(value) <= SHORT_FIELD:
            self[value] = cleaned
        return cleaned

    def within(self, value: Any) -> Any:
        """Details, or any part of them, with their secrets redacted. Itself if it has none."""
        if isinstance(value, str):
            return self[value]
        if isinstance(value, tuple):
            return tuple(map(self.within, value))
        if isinstance(value, Struct):
            members = zip(value.__struct_fields__, structs.astuple(value), strict=True)
            changed = {k: new for k, v in members if v and (new := self.within(v)) != v}
            return structs.replace(value, **changed) if changed else value
        return value


def marks_of(status: os.stat_result) -> tuple[int, int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def serve(
    requests: Queue[list[tuple[str, bool]] | None],
    reply: Callable[[list[Any]], None],
    cleaner: Cleaner,
    rooms: Mapping[str, Sequence[str]],
    settling: int,
) -> None:
    preparer, items, size = Preparer(cleaner, Labeller(rooms)), list[Any](), 0

    while files := requests.get():
        for path, may_bookmark in files:
            for item in _sections(Path(path), may_bookmark, settling):
                items.append(item)
                message = item[1] if isinstance(item, tuple) else item
                size += _RECORD_CHARACTERS
                size += len(message.text) if isinstance(message, Message) else 0
                if size >= REPLY_CHARACTERS:
                    reply(preparer.ready(items))
                    items, size = [], 0
        if items and requests.empty():
            reply(preparer.ready(items))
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


class Preparer:
    def __init__(self, cleaner: Cleaner, labeller: Labeller) -> None:
        self._clean, self._label = cleaner.clean, labeller.label
        self._fields = CleanedFields(cleaner)

    def ready(self, items: list[Any]) -> list[Any]:
        """The same, with messages and usage in their prepared forms."""
        messages = self._prepared([item for item in items if isinstance(item, Message)])
        for place, item in enumerate(items):
            if isinstance(item, Message):
                items[place] = next(messages)
            elif isinstance(item, Usage):
                request = self._fields.within(item.request)
                items[place] = PreparedUsage(item.conversation, request, item.secondhand)
        return items

    def _prepared(self, messages: Sequence[Message]) -> Iterator[PreparedMessage]:
        """Each step for all of them in turn, so that its code and tables stay in the cache."""
        messages = [structs.replace(m, details=_shared(m.details)) for m in messages]
        cleaned = [self._clean(m.text, tool_output=m.kind == "tool_result") for m in messages]
        details = [self._fields.details(m.details) for m in messages]
        pairs = [(m, each.text) for m, each in zip(messages, cleaned, strict=True)]
        revisions = [revision_of(m.kind, m.role, text) for m, text in pairs]
        lengths = [list(map(len, split_text(text))) for _, text in pairs]
        labels = [self._label(t, kind=m.kind, role=m.role, speaker=m.speaker) for m, t in pairs]
        steps = zip(messages, cleaned, details, revisions, lengths, labels, strict=True)
        make: Callable[..., PreparedMessage] = PreparedMessage
        return (make(*_fields_of(m), *results) for m, *results in steps)
