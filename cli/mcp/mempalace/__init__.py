"""MemPalace's tools over `Memory`: the same names, arguments and result keys."""
