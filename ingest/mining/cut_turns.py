"""Whether to store the turns that Roo Code cut out of a task, and that only its screen still has.

They cannot share their ids with the same turns as mined before the cut. So they give way to those,
and to any erasure that may have covered those.
"""

from functools import cache, cached_property
from typing import NamedTuple

from ingest.erasure.late_text import last_erasure
from ingest.sources.source import Message
from projections.store import Store

FORMATS = ("roo", "cline")


class OlderReading(NamedTuple):
    """What the store has, or had, of the file's present turns as a generic transcript."""

    keys: frozenset[str] = frozenset()
    conversations: frozenset[str] = frozenset()


class CutTurns:
    def __init__(self, store: Store, older: OlderReading) -> None:
        self._store, self._older = store, older
        self._stored_until = cache(self._last_stored)  # as it was before this mine

    def why_left_out(self, message: Message) -> str | None:
        at, until = message.at or 0, self._stored_until(message.conversation)
        if self._is_cut_since_older_reading or at <= (until or 0):
            return "stored before it was cut out"
        was_mined = until is not None or self._older.keys
        return "cut out, and perhaps erased before" if was_mined and at <= self._erased_at else None

    def _last_stored(self, conversation: str) -> int | None:
        """Forgotten messages count. 0 if its mining was undone, and None if it was never mined."""
        sql = "SELECT at, key FROM spans WHERE conversation = ? ORDER BY at DESC"
        with self._store.reading() as view:
            rows = view.rows(sql, [conversation.encode(errors="replace").decode()])
            return next((at for at, key in rows if view.item(key)), 0) if rows else None

    @cached_property
    def _is_cut_since_older_reading(self) -> bool:
        sql = "SELECT key FROM spans WHERE conversation = ?"
        with self._store.reading() as view:
            rows = (row for name in self._older.conversations for row in view.rows(sql, [name]))
            return any(key not in self._older.keys and view.item(key) for (key,) in rows)

    @cached_property
    def _erased_at(self) -> int:
        return last_erasure(self._store) or 0
