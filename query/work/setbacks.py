"""A conversation's failures as a brief tells them, and which of them are still unsolved."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, takewhile

from msgspec import Struct

from projections.catalog.paths import relative_to
from projections.catalog.records import Span, place_of
from projections.catalog.work import Session, ToolCall
from projections.reader import Reader
from query.answers import joined_parts
from query.context.quotations import excerpt
from query.work.commands import (
    Step,
    checks_older_code,
    covers,
    is_check,
    is_commit,
    is_script,
    kind_of,
    may_share_folder,
    spelt_steps,
    steps_of,
)
from query.work.error_lines import error_in, is_about_usage, missing_program
from query.work.failures import Failure, failures_in
from query.work.outcomes import PASTED, error_of, is_from_the_user, judged_calls
from query.work.pastes import is_typed
from query.work.prompts import names_a_task

LONGEST_COMMAND = 120
STEPS_SHOWN = 5
MOVED_ON = 4  # tasks after a failure, from which it is no longer where the work stopped
PARTS_READ = 8
_GIVES_UP = re.compile(r" --abort\b| reset --hard\b| merge-tree ")  # a merge, or only tries it


class FailedCommand(Struct, frozen=True, kw_only=True):
    id: str  # of the last failure's output
    command: str | None  # None for an error that the user pasted without its command
    attempts: int
    error: str | None
    pasted: bool  # the user ran it
    then: list[str]  # the next files changed and commands run after that
    passed: str | None  # the id of the run that worked
    passed_as: str | None = None  # its command, if that was spelt otherwise or is a wider one

    def __str__(self) -> str:
        times = f" {self.attempts} times" * (self.attempts > 1) + " for the user" * self.pasted
        what = f"`{self.command}` failed{times}" if self.command else "the user pasted an error"
        error = f': "{self.error}"' if self.error else ""
        then = f"; then {', '.join(self.then)}" if self.then else ""
        outcome = f"passed in {self.passed}" if self.passed else "not seen to pass since"
        other = f"`{self.passed_as}` " * bool(self.passed_as)
        return f"{what}{error}{then}; {other}{outcome}"


class Setbacks:
    def __init__(
        self, reader: Reader, session: Session, requests: Callable[[], Iterable[tuple[Span, str]]]
    ) -> None:
        self._reader, self._session, self._read_requests = reader, session, requests

    @cached_property
    def failed_commands(self) -> list[FailedCommand]:
        """In the order of their last failures."""
        found = list(map(self._failed_command, self._failures))
        return found + [each for each in self._reported() if each.id not in {f.id for f in found}]

    def unsolved(self) -> list[FailedCommand]:
        """Without what was mistyped, presumably done otherwise or given up, and each error once."""
        if not self.failed_commands:
            return []
        tasks = (span for span, text in reversed(self._requests) if names_a_task(text))
        left_behind = next(map(place_of, islice(tasks, MOVED_ON - 1, None)), ())

        def matters(failure: Failure, error: str | None) -> bool:
            last = failure.attempts[-1]
            if place_of(last.span) < left_behind:
                return False
            if is_script(command := last.command or ""):
                return not failure.remedy
            if last.tool != PASTED and is_about_usage(error or "", command):
                return False
            steps = steps_of(command)
            missing = missing_program(error or "")
            if checks_older_code(steps) or (missing and _did_without(failure, missing)):
                return False
            is_lasting = last.tool == PASTED or failure.attempts[1:] or any(map(is_check, steps))
            is_last = all(place_of(last.span) > place_of(span) for span, _ in self._requests[-1:])
            return bool(is_lasting) or is_last

        judged = zip(self._failures, self.failed_commands, strict=False)
        found = [each for its, each in judged if not each.passed and matters(its, each.error)]
        found += [each for each in self.failed_commands[len(self._failures) :] if not each.passed]
        firsts = {each.error or each.id: each for each in reversed(found)}
        return [each for each in found if each in firsts.values()]

    def _closing_check(self, said: Span) -> ToolCall | None:
        """The last tests or build, if that passed after the edits that followed these words."""
        later = [call for call in reversed(self._calls) if place_of(call.span) > place_of(said)]
        since = takewhile(lambda call: not call.changed, later)
        checks = (c for c in since if {"test", "build"} & set(map(kind_of, _steps(c))))
        last = next((check for check in checks if check.failed is not None), None)
        return last if last and not last.failed and any(call.changed for call in later) else None

    @cached_property
    def _calls(self) -> list[ToolCall]:
        return judged_calls(self._reader, self._session)

    @cached_property
    def _failures(self) -> list[Failure]:
        found = map(self._with_conflict_settled, failures_in(self._calls))
        return sorted(found, key=lambda failure: place_of(failure.attempts[-1].span))

    def _with_conflict_settled(self, failure: Failure) -> Failure:
        """A merge is finished by a commit, and not run again."""
        if failure.success:
            return failure
        last = failure.attempts[-1]
        commits = (call for call in failure.remedy if any(map(is_commit, _steps(call))))
        commit = next((call for call in commits if may_share_folder(call, last)), None)
        if not commit:
            return failure
        steps = failure.steps[: failure.steps.index(commit)]
        was_given_up = any(_GIVES_UP.search(call.command or "") for call in (last, *steps, commit))
        error = error_of(self._reader, last) or ""
        is_settled = error.startswith("CONFLICT (") and not was_given_up
        return Failure(failure.attempts, steps, commit) if is_settled else failure

    def _failed_command(self, failure: Failure) -> FailedCommand:
        last, success = failure.attempts[-1], failure.success
        # Every attempt's edits are part of what passed.
        remedy = failure._replace(attempts=failure.attempts[:1]).remedy if success else []
        if not remedy or len(set(described(self._session, remedy))) > STEPS_SHOWN:
            remedy = self._in_the_same_turn(last, failure.remedy)
        if not success:  # what an assistant runs after its own failure may be no attempt at a fix
            remedy = [call for call in remedy if last.tool == PASTED or call.changed]
        other = (success and success.command) or ""
        is_same = steps_of(other) == (steps := _steps(last))
        if is_same and (remedy or other == last.command):  # or else an option may be the fix
            other = ""
        return FailedCommand(
            id=(last.result or last.span).id,
            command=_shown(failure.attempts[0].command or "", steps),
            attempts=len(failure.attempts),
            error=error_of(self._reader, last),
            pasted=last.tool == PASTED,
            then=self._next_steps(remedy),
            passed=success.span.id if success else None,
            passed_as=_shown(other, steps) or None,
        )

    def _next_steps(self, calls: Iterable[ToolCall]) -> list[str]:
        return list(dict.fromkeys(described(self._session, calls)))[:STEPS_SHOWN]

    def _in_the_same_turn(self, call: ToolCall, later: list[ToolCall]) -> list[ToolCall]:
        """Those before the user's next request."""
        asked = (place_of(span) for span, _ in self._requests)
        end = next((place for place in asked if place > place_of(call.span)), None)
        return list(takewhile(lambda step: end is None or place_of(step.span) < end, later))

    def _reported(self) -> Iterator[FailedCommand]:
        """An error in the user's last message. Of an earlier one, nothing tells how it ended."""
        for span in list(filter(is_from_the_user, self._session.spans))[-1:]:
            text = joined_parts(self._reader, span, PARTS_READ)
            if (error := error_in(text)) and (span.speaker == PASTED or not is_typed(error, text)):
                later = (c for c in self._session.calls if place_of(c.span) > place_of(span))
                check = self._closing_check(span)
                yield FailedCommand(
                    id=span.id,
                    command=None,
                    attempts=1,
                    error=error,
                    pasted=True,
                    then=self._next_steps(call for call in later if call.changed),
                    passed=check.span.id if check else None,
                    passed_as=_shown(check.command or "", _steps(check)) if check else None,
                )

    @cached_property
    def _requests(self) -> list[tuple[Span, str]]:
        return list(self._read_requests())


def _did_without(failure: Failure, program: str) -> bool:
    """Whether the assistant called a program that is missing, and then ran others instead."""
    last = failure.attempts[-1]
    kinds = {kind_of(step) for step in _steps(last) if step.words[0] == program}
    done = {kind_of(step) for call in failure.remedy for step in _steps(call)}
    return last.tool != PASTED and bool(kinds and done) and kinds - {None} <= done


def _steps(call: ToolCall) -> tuple[Step, ...]:
    return steps_of(call.command or "")


def _shown(command: str, failed: Sequence[Step]) -> str:
    """Its start, or if that lacks the checks that failed or that settle those, from the first."""
    start, checks = excerpt(command, LONGEST_COMMAND), list(filter(is_check, failed))
    lines = (line for step, line in spelt_steps(command) if any(covers(step, c) for c in checks))
    names = [" ".join(line.split()[:2]) for line in lines]
    if not names or any(name in start for name in names) or names[0] not in command:
        return start
    return "… " + excerpt(command[command.rindex(names[0]) :], LONGEST_COMMAND)


def described(session: Session, calls: Iterable[ToolCall]) -> Iterator[str]:
    folder = session.folder
    for call in calls:
        if call.changed:
            yield from (f"changed {relative_to(path, folder)}" for path in call.changed)
        elif call.command and not call.command.startswith(("git add", "git commit")):
            yield f"ran `{excerpt(call.command, LONGEST_COMMAND)}`"
