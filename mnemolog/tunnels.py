"""`Memory`'s methods for tunnels."""

from mnemolog.core import MemoryCore


class TunnelMethods(MemoryCore):
    pass
