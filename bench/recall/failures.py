"""Checks whether a command's output alone shows how it went, as it must behind a pipe.

    python -m bench.recall.failures CLONE... --work DIR [--show]

Each clone is of a project that keeps its coding sessions with Entire. The cases are their builds,
tests and linters whose exit nothing hid, and that exit is the right answer.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench.support.repositories import mine_sessions
from bench.support.script import Show, Work, keep_state_in, run_main
from mnemolog import Memory
from projections.catalog.work import ToolCall
from projections.reader import Reader
from projections.visibility import OWNER
from query.timeframe import ask
from query.work import exits
from query.work.commands import is_check, steps_of
from query.work.outcomes import judged


def has_a_true_exit(reader: Reader, call: ToolCall) -> bool:
    command = call.command or ""
    if call.exit_code is None or not any(map(is_check, steps_of(command))):
        return False
    is_hidden = exits.hides_an_exit(command) or exits.steps_passed_over(command)
    return not is_hidden and judged(reader, call).failed is not None  # nor was it interrupted


def runs(reader: Reader) -> Iterator[tuple[ToolCall, bool]]:
    """Each with whether it seems to have failed, once its exit is set aside."""
    for session in reader.work.sessions():
        for call in session.calls:
            if call.result and has_a_true_exit(reader, call):
                blind = call._replace(failed=False, exit_code=None)
                yield call, bool(judged(reader, blind).failed)


def main(clones: list[Path], work: Work, show: Show = False) -> None:
    keep_state_in(work)
    for clone in clones:
        counts: Counter[tuple[bool, bool]] = Counter()
        with Memory(work / "failures" / clone.name) as memory:
            mine_sessions(memory, clone.absolute(), work)
            with memory._store.read(OWNER, ask("UTC")) as reader:
                for call, seems_failed in runs(reader):
                    counts[failed := call.exit_code != 0, seems_failed] += 1
                    if show and call.result and failed != seems_failed:
                        print(f"  exit {call.exit_code}: {call.result.id} {call.command!r:.70}")
        seen, alarms = counts[True, True], counts[False, True]
        print(
            f"{clone.name}: {seen} of {seen + counts[True, False]} failures show, "
            f"{alarms} of {alarms + counts[False, False]} passes seem to fail",
            flush=True,
        )


if __name__ == "__main__":
    run_main(main)
