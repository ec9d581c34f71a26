"""The rules that every fold shares: order, undo and erasure."""

from collections.abc import Iterable
from typing import NamedTuple

from eventlog.keys import KEY_LENGTH

# Stand for an open end wherever NULL would complicate a comparison.
BEGINNING = -(2**62)
FOREVER = 2**62


class Revert(NamedTuple):
    target: str
    operation: str
    recorded_at: int


class Reverts:
    """Answers whether an operation stood at a recording time. An undo can itself be undone."""

    def __init__(self, reverts: Iterable[Revert] = ()) -> None:
        self._by_target: dict[str, list[Revert]] = {}
        for revert in reverts:
            self._by_target.setdefault(revert.target, []).append(revert)

    def stands(self, operation: str, known_at: int = FOREVER) -> bool:
        return self._stands(operation, known_at, ())

    def _stands(self, operation: str, known_at: int, path: tuple[str, ...]) -> bool:
        return not any(
            revert.recorded_at <= known_at
            and revert.operation not in path
            and self._stands(revert.operation, known_at, (*path, operation))
            for revert in self._by_target.get(operation, ())
        )

    def turning_points(self, operation: str) -> set[int]:
        """The recording times at which `stands` may change for this operation."""
        moments, waiting, seen = set(), [operation], {operation}
        while waiting:
            for revert in self._by_target.get(waiting.pop(), ()):
                moments.add(revert.recorded_at)
                if revert.operation not in seen:
                    seen.add(revert.operation)
                    waiting.append(revert.operation)
        return moments

    def undone(self, known_at: int = FOREVER) -> set[str]:
        return {target for target in self._by_target if not self.stands(target, known_at)}

    def affected_by(self, operation: str) -> set[str]:
        """The operation and, if it is an undo, all that it reaches."""
        reached, waiting = {operation}, [operation]
        while waiting:
            current = waiting.pop()
            for target, reverts in self._by_target.items():
                if target not in reached and any(r.operation == current for r in reverts):
                    reached.add(target)
                    waiting.append(target)
        return reached


def erasure_horizon(recorded_at: int, forever: bool) -> int:
    """An `erased` event drops its key's events that were recorded up to this time."""
    return FOREVER if forever else recorded_at


def key_of(chunk_id: str) -> str:
    return chunk_id[:KEY_LENGTH]
