"""`Memory`'s methods for facts."""

from mnemolog.core import MemoryCore


class FactMethods(MemoryCore):
    pass
