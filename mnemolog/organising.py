"""`Memory`'s methods for wings and rooms."""

from mnemolog.core import MemoryCore


class OrganisingMethods(MemoryCore):
    pass
