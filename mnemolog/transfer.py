"""`Memory`'s methods for import and export."""

from mnemolog.core import MemoryCore


class TransferMethods(MemoryCore):
    pass
