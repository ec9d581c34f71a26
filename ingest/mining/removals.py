"""Keeps a newer reader from storing more of a conversation that the user has removed."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from eventlog.keys import derive_key
from eventlog.times import FOREVER
from ingest.sources.source import Bookmark, Ignored, Message, Record
from projections.store import Store

_LONGEST_GAP = 200  # records; more than that between two stored messages is no parser's oversight
_SAME_TURN_MICROSECONDS = 10_000_000
_LEFT_OUT = Ignored("part of what was erased or forgotten")


class Vicinity(Struct):
    """Where a transcript stood at its bookmark."""

    conversation: str | None = None
    removed: Message | None = None  # if only what came with it has followed
    begun: set[str] = set()


class Removals:
    """An erasure names keys, and so not the messages that an older reader had passed over."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __len__(self) -> int:
        return len(self._removed)

    def applied_to(
        self, records: Iterable[Record | Bookmark], source: str, at: Vicinity
    ) -> Iterator[Record | Bookmark]:
        """Without the new messages that came with a removed one, or lie between two of them."""
        if not self._removed:
            yield from records
            return
        gap: list[Record | Bookmark] = []  # since a removed message, or the conversation's start
        last, removed, begun = at.conversation, at.removed, set(at.begun)
        is_open = removed is not None
        try:
            for record in records:
                if isinstance(record, Bookmark):
                    at.conversation, at.removed, at.begun = last, removed, set(begun)
                elif isinstance(record, Message) and record.kind != "title":
                    if record.conversation != last:
                        yield from gap
                        gap, is_open, removed = [], record.conversation not in begun, None
                        begun.add(last := record.conversation)
                    if (key := derive_key(source, record.id)) in self._removed:
                        yield from (_LEFT_OUT if _precedes(each, record) else each for each in gap)
                        yield record
                        gap, is_open, removed = [], True, record
                        continue
                    is_open = is_open and not self._is_stored(key)
                    if is_open and removed and _came_with(record, removed):
                        record = _LEFT_OUT
                    else:
                        removed = None
                gap.append(record)
                if not is_open or len(gap) > _LONGEST_GAP:
                    yield from gap
                    gap, is_open = [], False
        except Exception:  # whatever stopped the source, what it had read is still stored
            yield from gap
            raise
        yield from gap

    def _is_stored(self, key: str) -> bool:
        with self._store.reading() as view:
            return bool(view.entries(key))

    @cached_property
    def _removed(self) -> set[str]:
        with self._store.reading() as view:
            erased = view.rows("SELECT key FROM erased WHERE horizon = ?", [FOREVER])
            return {end.key for end in view.retirements("forgotten")} | {key for (key,) in erased}


def _precedes(record: Record | Bookmark, removed: Message) -> bool:
    """By time too, since a branch that was left is read after the turns that replaced it."""
    if not isinstance(record, Message) or record.kind == "title":
        return False
    return (record.at or 0) <= (removed.at or 0)


def _came_with(message: Message, removed: Message) -> bool:
    delay = (message.at or 0) - (removed.at or 0)
    return message.kind in ("attachment", "summary") and delay <= _SAME_TURN_MICROSECONDS
