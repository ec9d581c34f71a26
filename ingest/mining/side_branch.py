"""A checkout that is away from the project's main line.

The hooks mine whatever is checked out. What a branch held before the user came to it was never the
project's state, so it must not be stored under its commits' dates.
"""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from eventlog import times
from eventlog.errors import InvalidInputError
from ingest.mining import git

_MAIN_LINES = [
    f"refs/{where}/{name}"
    for where in ("head[s]", "remotes/*")  # a name without a wildcard would also match `main/x`
    for name in ("HEAD", "main", "master", "trunk", "develop")
]


class SideBranch:
    """Asks git nothing until it must."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def began_before(self, commit: git.Commit) -> bool:
        """Whether it is older than the switch to the branch. Never, on the main line."""
        return commit.at < self._switched_at

    def brought(self, commit: git.Commit) -> bool:
        """Whether, besides, no main line has it among its first parents."""
        return self.began_before(commit) and commit.id not in self._main_commits

    @cached_property
    def is_checked_out(self) -> bool:
        with suppress(InvalidInputError):
            head = git.commit_named(self._root, "HEAD")
            return bool(head and self._tips and head.id not in self._tips)
        return False

    @cached_property
    def _tips(self) -> list[str]:
        return git.git_words(self._root, "for-each-ref", "--format=%(objectname)", *_MAIN_LINES)

    @cached_property
    def _main_commits(self) -> set[str]:
        command = ("rev-list", "--first-parent", "--stdin")
        return set(git.git_words(self._root, *command, ids=self._tips))

    @cached_property
    def _switched_at(self) -> int:
        with suppress(InvalidInputError):
            if self.is_checked_out:
                return git.last_switch(self._root)
        return times.BEGINNING
