"""A local, verbatim memory for AI assistants: `from mnemolog import Memory`."""

from typing import TYPE_CHECKING

from mnemolog.packages import claim_packages

claim_packages()

from eventlog.errors import (  # noqa: E402
    DamagedLogError,
    InvalidInputError,
    MnemologError,
    ModelUnavailableError,
    NewerFormatError,
    NotFoundError,
    StorageError,
)

if TYPE_CHECKING:
    from mnemolog.memory import Memory

__all__ = [
    "DamagedLogError",
    "InvalidInputError",
    "Memory",
    "MnemologError",
    "ModelUnavailableError",
    "NewerFormatError",
    "NotFoundError",
    "StorageError",
]


def __getattr__(name: str) -> object:
    # Lazy, because hooks read the settings from this package and must start fast.
    if name == "Memory":
        from mnemolog.memory import Memory

        return Memory
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
