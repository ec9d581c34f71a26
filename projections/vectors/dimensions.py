"""A server may put a model of another dimension behind the same name, and so the same identity.

The first dimension has the cache that is named by the identity. Each other gets one beside it.
"""

import re
from pathlib import Path

from eventlog.disk import Disk, make_private_folder, storage_errors

# In the first cache's folder, so that deleting that starts afresh.
IN_USE = "dimension"
_FURTHER = re.compile(r"(.+)\+([1-9][0-9]*)-dimensions")


def cache_name(identity: str, dimension: int) -> str:
    """Dimension 0 stands for the first cache, whatever that holds."""
    return f"{identity}+{dimension}-dimensions" if dimension else identity


def identity_and_dimension(name: str) -> tuple[str, int]:
    match = _FURTHER.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, 0)


def name_in_use(caches: Path, identity: str) -> str:
    try:  # without pathlib, since each search asks
        with open(f"{caches}/{identity}/{IN_USE}", "rb", buffering=0) as pointer:
            stated = pointer.read()
    except (FileNotFoundError, NotADirectoryError):
        return identity
    return cache_name(identity, int(stated) if stated.isdigit() else 0)


def put_in_use(cache: Path) -> None:
    identity, dimension = identity_and_dimension(cache.name)
    if name_in_use(cache.parent, identity) != cache.name:
        first = cache.with_name(identity)
        with storage_errors(f"write to {first}"):
            make_private_folder(first)
            Disk().replace(first / IN_USE, str(dimension).encode())
