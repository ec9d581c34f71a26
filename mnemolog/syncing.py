"""`Memory`'s methods for sync."""

from mnemolog.core import MemoryCore


class SyncMethods(MemoryCore):
    pass
