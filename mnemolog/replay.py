"""`Memory`'s methods for replaying the log: diff, undo and dedup."""

from mnemolog.core import MemoryCore


class ReplayMethods(MemoryCore):
    pass
