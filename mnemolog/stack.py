"""`Memory`'s methods for wake-up, recall, identity and pins."""

from mnemolog.core import MemoryCore


class StackMethods(MemoryCore):
    pass
