"""What git knows about a project's files. Only commands that run none of a repository's hooks
or filters are used."""

import hashlib
import os
import subprocess
from collections.abc import Generator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ingest.mining.walking import repository_of


class Commit(NamedTuple):
    id: str
    at: int


def git_fields(root: Path, *arguments: str) -> Generator[bytes, None, None]:
    """A command's output, split at NULs as it comes. Empty if git is missing or fails."""
    command = ["git", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false", *arguments]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["GIT_NO_LAZY_FETCH"] = "1"  # a partial clone must not go to the network
    with (
        suppress(OSError),
        subprocess.Popen(
            command,
            cwd=root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process,
    ):
        assert process.stdout is not None
        rest = b""
        while block := process.stdout.read(2**16):
            *fields, rest = (rest + block).split(b"\0")
            yield from fields


class CommitTimes:
    """The last commit of each clean tracked file. Reads only as much history as it must."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._last: dict[bytes, Commit] = {}
        self._history = self._read_history()

    def of(self, relative: str, content: bytes) -> Commit | None:
        path = os.fsencode(relative)
        blob = self._blobs.get(path)
        # A checkout may have turned LF into CRLF.
        if not blob or blob not in (
            _blob_id(c, blob) for c in (content, content.replace(b"\r\n", b"\n"))
        ):
            return None
        while path not in self._last and (change := next(self._history, None)):
            self._last.setdefault(*change)
        return self._last.get(path)

    def close(self) -> None:
        self._history.close()

    @cached_property
    def _blobs(self) -> dict[bytes, str]:
        if repository_of(self._root) is None:
            return {}
        entries = (
            line.split(b"\t", 1) for line in git_fields(self._root, "ls-tree", "-rz", "HEAD")
        )
        return {path: details.split()[2].decode() for details, path in entries}

    def _read_history(self) -> Generator[tuple[bytes, Commit], None, None]:
        arguments = ("log", "-z", "--format=/%H %ct", "--name-only", "--no-renames", "--relative")
        commit, first = Commit("", 0), False
        for field in git_fields(self._root, *arguments, "HEAD", "--", "."):
            if field.startswith(b"/"):  # no path does
                name, seconds = field[1:].decode().split()
                commit, first = Commit(name, int(seconds) * 1_000_000), True
            else:
                yield field.removeprefix(b"\n") if first else field, commit
                first = False


def _blob_id(content: bytes, like: str) -> str:
    algorithm = "sha1" if len(like) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()
