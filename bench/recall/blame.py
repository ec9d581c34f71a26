"""Checks the conversation that `blame` gives for a commit against the commit's own trailer.

    python -m bench.recall.blame CLONE... --work DIR [--show]

Each clone is of a project that uses Entire, whose trailer names the sessions behind a commit.
mnemolog does not read that trailer.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bench.support.repositories import git, mine_sessions, session_id
from bench.support.script import Show, Work, keep_state_in, run_main
from mnemolog import Memory

FILES_A_COMMIT = 2
VERDICTS = ("one of those sessions", "another", "none")
_LOG = "--format=%H %at %ct %(trailers:key=Entire-Checkpoint,valueonly,separator=%x20)"


class Case(NamedTuple):
    commit: str
    path: str
    was_rewritten: bool
    sessions: set[str]


def cases(checkout: Path, sessions_at: Mapping[str, set[str]]) -> Iterator[Case]:
    for line in git(checkout, "log", "--no-merges", _LOG).splitlines():
        commit, written, committed, *checkpoints = line.split()
        if checkpoints and all(each in sessions_at for each in checkpoints):
            sessions = set().union(*(sessions_at[each] for each in checkpoints))
            paths = git(checkout, "show", "--name-only", "-z", "--format=", commit).split("\0")
            for path in filter(None, paths[:FILES_A_COMMIT]):
                yield Case(commit, path, written != committed, sessions)


def verdicts(memory: Memory, clone: Path, work: Path) -> Iterator[tuple[Case, str]]:
    sessions_at = mine_sessions(memory, clone, work)
    if not (checkout := work / "checkouts" / clone.name).exists():
        git(clone, "clone", "--quiet", ".", str(checkout))
    memory.mine(checkout, git_history=True, embed=False)

    @cache
    def conversations(path: str) -> dict[str | None, str | None]:
        changes = memory.blame(checkout / path, limit=1000).changes
        return {change.commit: change.conversation for change in changes}

    right, wrong, missing = VERDICTS
    for case in cases(checkout, sessions_at):
        given = conversations(case.path).get(case.commit)
        yield case, missing if not given else right if session_id(given) in case.sessions else wrong


def main(clones: list[Path], work: Work, show: Show = False) -> None:
    keep_state_in(work)
    counts: Counter[tuple[bool, str]] = Counter()
    with Memory(work / "blame") as memory:
        for clone in clones:
            for case, verdict in verdicts(memory, clone.absolute(), work.absolute()):
                counts[case.was_rewritten, verdict] += 1
                if show and verdict != VERDICTS[0]:
                    print(f"{verdict}: {clone.name} {case.commit[:10]} {case.path}")
    for was_rewritten, name in enumerate(("left as it was made", "rebased or amended")):
        shares = (f"{verdict}: {counts[bool(was_rewritten), verdict]}" for verdict in VERDICTS)
        print(f"{name:<22}{', '.join(shares)}")


if __name__ == "__main__":
    run_main(main)
