"""Holds on to what a process has read and checked, since the next question often needs it again."""

from collections.abc import Callable, Collection, Mapping
from itertools import filterfalse
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

MOST_KEPT = 8_192


class Kept(Generic[Key, Value]):
    """For values that their key determines, so none is ever stale. Threads may share it."""

    def __init__(self, bulk: int = 1) -> None:
        """Of values with twice the `bulk`, half as many are kept."""
        self._bulk = bulk
        self._values: dict[Key, Value] = {}

    def holding(
        self, keys: Collection[Key], load: Callable[[list[Key]], Mapping[Key, Value]]
    ) -> Mapping[Key, Value]:
        """These keys' values, as far as `load` finds the new ones, among others."""
        values = self._values
        if new := [*filterfalse(values.__contains__, keys)]:
            values.update(load(new))
            if len(values) * self._bulk > MOST_KEPT:
                self._values = {}
        return values
