"""Our internal packages have common names, which a user's own script may also have."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

INTERNAL = ("eventlog", "projections", "ingest", "query")


def claim_packages() -> None:
    """Lets a script named `query.py` use mnemolog, and explains any other clash."""
    home = os.path.dirname(os.path.dirname(__file__))
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    for name in INTERNAL:
        ours, found = PathFinder.find_spec(name, [home]), find_spec(name)
        if ours is None or found is None or _same(found.origin, ours.origin):
            continue
        if not _same(found.origin, script):
            raise ImportError(
                f"{found.origin or name} hides mnemolog's package {name!r}: rename it, "
                "or run Python with -P"
            )
        sys.modules[name] = module_from_spec(ours)  # its __init__ holds only a docstring


def _same(one: str | None, other: str | None) -> bool:
    if one is None or other is None:
        return False
    return one == other or os.path.realpath(one) == os.path.realpath(other)
