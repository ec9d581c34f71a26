"""`Memory`'s methods for replaying the log: diff, undo and dedup."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mnemolog.core import MemoryCore, public

if TYPE_CHECKING:
    from ingest.undo import Undone


class ReplayMethods(MemoryCore):
    @public
    def undo(self, operation: str) -> Undone:
        """Reverses all that one command wrote. Earlier known-at views stay as they were."""
        from ingest.undo import undo

        self._require_whole_store("undoing")
        return undo(self._operation(), operation)
