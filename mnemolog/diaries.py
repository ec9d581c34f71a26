"""`Memory`'s methods for agent diaries."""

from mnemolog.core import MemoryCore


class DiaryMethods(MemoryCore):
    pass
