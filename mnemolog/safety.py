"""`Memory`'s methods for erasure, backup and repair."""

from mnemolog.core import MemoryCore


class SafetyMethods(MemoryCore):
    pass
