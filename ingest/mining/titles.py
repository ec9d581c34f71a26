"""Retires a title that an earlier reader gave to the wrong conversation."""

from collections.abc import Container
from typing import NamedTuple

from ingest.batches import Effect, StoredState
from ingest.mining.messages import MessageWithdrawn
from projections.catalog.items import best_original, revisions_of


class TitleDisowned(NamedTuple):
    """A transcript has the title, but not the message that it was written for."""

    key: str
    message: str  # a key
    conversations: Container[str]  # those of that transcript

    def effect(self, state: StoredState) -> Effect | None:
        # A fuller copy of the transcript may have shown that the title is right.
        if _conversation_of(state, self.key) == _conversation_of(state, self.message):
            return None
        return MessageWithdrawn(self.key, self.conversations).effect(state)


class TitleClaimed(NamedTuple):
    """A transcript has the title and its message, so no other conversation may keep it."""

    key: str
    message: str
    conversation: str

    def effect(self, state: StoredState) -> Effect | None:
        holder = _conversation_of(state, self.key)
        is_ours = _conversation_of(state, self.message) == self.conversation  # not so in a fork
        if not (holder and is_ours) or holder == self.conversation:
            return None
        return MessageWithdrawn(self.key, {holder}).effect(state)


def _conversation_of(state: StoredState, key: str) -> str | None:
    revision = best_original(revisions_of(state.entries(key)))
    return revision.header.conversation if revision else None
