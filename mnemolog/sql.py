"""`Memory`'s methods for SQL."""

from mnemolog.core import MemoryCore


class SqlMethods(MemoryCore):
    pass
