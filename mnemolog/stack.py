"""`Memory`'s methods for wake-up, recall, identity and pins."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mnemolog.core import MemoryCore, public, require_count
from query.asked import When, ask

if TYPE_CHECKING:
    from ingest.notes import Written
    from query.diaries import Identity
    from query.stack.recall import Recalled
    from query.stack.wake_up import WakeUp

DEFAULT_BUDGET = 900


class StackMethods(MemoryCore):
    @public
    def wake_up(
        self,
        *,
        wing: str | None = None,
        budget: int = DEFAULT_BUDGET,
        as_of: When = None,
        known_at: When = None,
    ) -> WakeUp:
        """What to know at the start of a conversation, in at most `budget` tokens."""
        from query.stack.wake_up import wake_up

        require_count(budget, "budget", least=50, most=100_000)
        asked = ask(self._store.zone, as_of=as_of, known_at=known_at)
        wing = asked.scope(wing=self._wing(wing)).wing
        scope = asked.scope(wing=self._confined_to)
        with self._store.reading() as view:
            return wake_up(view, asked, scope, wing=wing, budget=budget, facts=[], tunnels=[])

    @public
    def recall(
        self,
        *,
        wing: str | None = None,
        room: str | None = None,
        hall: str | None = None,
        limit: int = 10,
        offset: int = 0,
        as_of: When = None,
        known_at: When = None,
    ) -> Recalled:
        """The latest chunks of a wing or room, without tool calls and their output."""
        from query.stack.recall import recall

        require_count(limit, "limit")
        require_count(offset, "offset", least=0, most=10**9)
        asked = ask(self._store.zone, as_of=as_of, known_at=known_at)
        scope = asked.scope(wing=self._wing(wing), room=room, hall=hall)
        with self._store.reading() as view:
            return recall(view, scope, asked, limit=limit, offset=offset)

    @public
    def identity(self, *, as_of: When = None, known_at: When = None) -> Identity:
        """The text that every wake-up begins with."""
        from query.diaries import read_identity

        asked = ask(self._store.zone, as_of=as_of, known_at=known_at)
        with self._store.reading() as view:
            return read_identity(view, asked.scope(wing=self._confined_to), asked.zone)

    @public
    def set_identity(self, text: str) -> Written:
        """Replaces the identity from now on. An empty text clears it."""
        from ingest.self_descriptions import set_identity

        self._require_whole_store("setting the identity")
        return set_identity(self._operation(), self._cleaner, text)

    @public
    def pin(self, id: str) -> Written:
        """Puts a memory in the wake-up of its wing. A note that supersedes it inherits the pin."""
        from ingest.pins import pin

        return pin(self._operation(), id, confined_to=self._confined_to)

    @public
    def unpin(self, id: str) -> Written:
        from ingest.pins import unpin

        return unpin(self._operation(), id, confined_to=self._confined_to)
