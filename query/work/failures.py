"""A command that failed, and what followed until the same command passed."""

from collections.abc import Sequence
from typing import NamedTuple

from projections.catalog.work import ToolCall
from query.work.commands import Step, covers, may_share_folder, must_pass, steps_of


class Failure(NamedTuple):
    attempts: list[ToolCall]  # the runs that failed
    steps: list[ToolCall]  # every call after the first of them, up to the success or the end
    success: ToolCall | None

    @property
    def remedy(self) -> list[ToolCall]:
        """The edits and commands after the last failed run, without those that only looked."""
        last = self.attempts[-1]
        later = self.steps[self.steps.index(last) + 1 :] if last in self.steps else self.steps
        return [c for c in later if c.changed or (c.failed is False and steps_of(c.command or ""))]


class _Unsolved(NamedTuple):
    steps: tuple[Step, ...]
    attempts: list[int]  # among the calls
    due: set[Step]  # those that have yet to pass


def failures_in(calls: Sequence[ToolCall]) -> list[Failure]:
    """Of one conversation's calls, in order. A command that passes and fails again is a new one."""

    def is_beside(call: ToolCall, failure: _Unsolved) -> bool:
        return all(may_share_folder(call, calls[index]) for index in failure.attempts)

    unsolved: list[_Unsolved] = []
    found: list[tuple[list[int], int]] = []
    for index, call in enumerate(calls):
        if call.failed is None or not (steps := steps_of(call.command or "")):
            continue
        if call.failed:
            same = (each for each in unsolved if each.steps == steps)
            earlier = next((each for each in same if is_beside(call, each)), None)
            unsolved = [each for each in unsolved if each is not earlier]
            attempts = [*earlier.attempts, index] if earlier else [index]
            unsolved.append(_Unsolved(steps, attempts, must_pass(steps)))
            continue
        for each in list(unsolved):
            passed = [due for due in each.due if any(covers(step, due) for step in steps)]
            if passed and is_beside(call, each):
                each.due.difference_update(passed)
            if not each.due:
                unsolved.remove(each)
                found.append((each.attempts, index))
    found += [(each.attempts, len(calls)) for each in unsolved]
    return [
        Failure(
            attempts=[calls[index] for index in attempts],
            steps=list(calls[attempts[0] + 1 : end]),
            success=calls[end] if end < len(calls) else None,
        )
        for attempts, end in sorted(found)
    ]
