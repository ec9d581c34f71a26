"""What git knows about a project's files. Only commands that run none of a repository's hooks
or filters are used."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, NamedTuple

from eventlog.errors import InvalidInputError
from ingest.mining.job import printable
from ingest.mining.walker import repository_of

# The user's git settings must neither run programs nor change what the log prints.
_SETTINGS = (
    "core.fsmonitor=false",
    "protocol.allow=never",
    "log.showSignature=false",
    "log.showRoot=true",
    "log.follow=false",
    "log.diffMerges=first-parent",
    "i18n.logOutputEncoding=UTF-8",
)
_LOG = "log -z --first-parent -m --raw --no-abbrev --no-renames --no-color --relative"
_MESSAGES = "log -z --raw --no-renames --no-color --relative --no-walk=unsorted --stdin"
_RENAMES = (
    "log -z --name-status --find-renames -l400 --diff-filter=R --no-color --relative "
    "--no-walk=unsorted --stdin --format=%H"
)
_BLOCK = 2**16
_LAST_SECOND = 253_402_214_400  # of the year 9999, in any zone

Blobs = Callable[[str], bytes | None]  # as `read_blob`


class Commit(NamedTuple):
    id: str
    at: int


class CommittedFile(NamedTuple):
    path: bytes
    commit: Commit
    blob: str | None  # None if the path is no longer a regular file


class LoggedCommit(NamedTuple):
    commit: Commit
    written: int  # the author's date, in seconds
    is_first: bool
    author: bytes
    message: bytes
    paths: list[bytes]  # none for a merge


@contextmanager
def git_pipes(root: Path, *arguments: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The command's input and output. Raises InvalidInputError afterwards if it failed."""
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["GIT_NO_LAZY_FETCH"] = "1"  # a partial clone must not go to the network
    with tempfile.TemporaryFile() as complaints:
        try:
            process = subprocess.Popen(
                ["git", "--literal-pathspecs", *settings, *arguments],
                cwd=root,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=complaints,
            )
        except OSError as error:
            raise InvalidInputError(f"cannot run git: {error.strerror}") from error
        with suppress(BrokenPipeError), process:
            assert process.stdin is not None and process.stdout is not None
            with suppress(EOFError):  # git stopped, and says why below
                yield process.stdin, process.stdout
        if process.wait():
            complaints.seek(0)
            first = complaints.readline(500).decode(errors="replace").strip()
            raise InvalidInputError(f"git: {first.removeprefix('fatal: ') or 'failed'}")


def git_fields(root: Path, *arguments: str, ids: Sequence[str] = ()) -> Generator[bytes]:
    """A command's output, split at NULs as it comes. `ids` are for its option `--stdin`."""
    with git_pipes(root, *arguments) as (requests, output):
        with requests:
            requests.write("".join(f"{id}\n" for id in ids).encode())
        rest = b""
        while block := output.read(_BLOCK):
            *fields, rest = (rest + block).split(b"\0")
            yield from fields
        if rest.strip():
            yield rest.strip()


def git_words(root: Path, *arguments: str, ids: Sequence[str] = ()) -> list[str]:
    return b" ".join(git_fields(root, *arguments, ids=ids)).decode().split()


def is_shallow(root: Path) -> bool:
    return git_words(root, "rev-parse", "--is-shallow-repository") == ["true"]


def commit_named(root: Path, name: str) -> Commit | None:
    match git_words(root, "log", "-1", "--ignore-missing", "--format=%H %ct", name, "--"):
        case [id, *date]:
            return Commit(id, _seconds("".join(date)) * 1_000_000)
    return None


def last_switch(root: Path) -> int:
    """When another branch or commit was last checked out or reset to, if the reflog tells.

    A reset that only takes commits back stays on its branch.
    """
    log = ("log", "-z", "--walk-reflogs", "--date=unix", "--format=%H %gd %gs", "HEAD", "--")
    with closing(git_fields(root, *log)) as lines:
        entries = (line.decode(errors="replace").split(" ", 2) for line in lines)
        for (id, when, *deed), before in pairwise(chain(entries, [[]])):
            verb = "".join(deed).partition(":")[0]
            is_reset = verb == "reset" and before and before[0] != id  # unlike a stash's
            if verb == "checkout" or (is_reset and not continues(root, id, before[0])):
                return _seconds(when.partition("@{")[2].removesuffix("}")) * 1_000_000
    return 0


def continues(root: Path, earlier: str, head: str) -> bool:
    """Whether `earlier` is among the first parents of `head`."""
    between = git_words(root, "rev-list", "--first-parent", "--ignore-missing", head, f"^{earlier}")
    start = commit_named(root, f"{head}~{len(between)}")
    return start is not None and start.id == earlier


def commit_ids(root: Path, revisions: str, inside: str | None = None) -> list[str]:
    """All that a tip leads to, or a range; or those that change the path `inside`. Newest first."""
    only = ("--full-history", "--", inside) if inside else ("--",)
    return git_words(root, "rev-list", "--date-order", revisions, *only)


def existing(root: Path, ids: Sequence[str]) -> set[str]:
    """Those of the commits that this clone has."""
    command = ("rev-list", "--ignore-missing", "--no-walk", "--stdin")
    return set(git_words(root, *command, ids=ids)) if ids else set()


def logged_commits(root: Path, ids: Sequence[str]) -> Iterator[LoggedCommit]:
    if not ids:
        return
    fields = git_fields(root, *_MESSAGES.split(), "--format=%H,%ct,%at,%P%x00%an%x00%B", ids=ids)
    logged: LoggedCommit | None = None
    for field in fields:
        if logged and field.lstrip().startswith(b":"):
            logged.paths.append(next(fields))
            continue
        if logged:
            yield logged
        id, committed, written, parents = field.decode().strip().split(",")
        commit, author = Commit(id, _seconds(committed) * 1_000_000), next(fields)
        logged = LoggedCommit(commit, _seconds(written), not parents, author, next(fields), [])
    if logged:
        yield logged


def renames(root: Path, ids: Sequence[str]) -> dict[str, list[tuple[bytes, bytes]]]:
    """By commit, the old and the new paths. Git compares contents, so it stops at the first that
    a partial clone lacks."""
    found: dict[str, list[tuple[bytes, bytes]]] = {}
    with suppress(InvalidInputError):
        fields = git_fields(root, *_RENAMES.split(), ids=ids) if ids else iter(())
        for field in fields:
            if field.lstrip().startswith(b"R"):
                next(reversed(found.values())).append((next(fields, b""), next(fields, b"")))
            else:
                found[field.decode().strip()] = []
    return found


def _seconds(date: str) -> int:
    """Git prints nothing for a malformed date, and takes any number."""
    return min(int(date), _LAST_SECOND) if date.isdigit() else 0


def require_repository(path: Path) -> None:
    folder = path if path.is_dir() else path.parent
    if repository_of(folder) is None:
        raise InvalidInputError(
            f"{printable(path)} is not in a git repository, so it has no history"
        )
    if shutil.which("git") is None:
        raise InvalidInputError(
            "reading a repository's history needs git, which is not on the PATH"
        )
    try:
        list(git_fields(folder, "rev-parse", "--git-dir"))
    except InvalidInputError as error:
        raise InvalidInputError(f"cannot read the history of {printable(path)}: {error}") from error


def read_blob(requests: IO[bytes], replies: IO[bytes], blob: str, limit: int) -> bytes | None:
    """Through the pipes of `cat-file --batch`. None if it is larger than `limit`."""
    requests.write(f"{blob}\n".encode())
    requests.flush()
    if not (header := replies.readline().split()):
        raise EOFError
    if len(header) != 3:
        raise InvalidInputError("its content is not in this clone")
    left = size = int(header[2])
    while left >= 0:  # a line break follows the content
        wanted = left + 1 if size <= limit else min(left + 1, _BLOCK)
        if len(content := replies.read(wanted)) < wanted:
            raise EOFError
        left -= wanted
    return content[:-1] if size <= limit else None


def file_changes(root: Path, inside: str = ".", commits: str = "HEAD") -> Generator[CommittedFile]:
    """Along first parents, newest first. A rename is a deletion and an addition."""
    commit, blob, expects_path = Commit("", 0), None, False
    for field in git_fields(root, *_LOG.split(), "--format=%H %ct", commits, "--", inside):
        words = [] if expects_path else field.decode().split()
        if expects_path:
            yield CommittedFile(field, commit, blob)
            expects_path = False
        elif words and words[0].startswith(":"):
            blob, expects_path = words[3] if words[1].startswith("100") else None, True
        elif words:
            commit = Commit(words[0], _seconds("".join(words[1:])) * 1_000_000)


class CommitTimes:
    """The last commit of each clean tracked file. Reads only as much history as it must.

    Where git is missing or fails, no file has one.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._last: dict[bytes, Commit] = {}
        self._history = file_changes(root)

    def of(self, relative: str, content: bytes) -> Commit | None:
        path = os.fsencode(relative)
        blob = self._blobs.get(path)
        # A checkout may have turned LF into CRLF.
        if not blob or blob not in (
            _blob_id(c, blob) for c in (content, content.replace(b"\r\n", b"\n"))
        ):
            return None
        with suppress(InvalidInputError):
            while path not in self._last and (change := next(self._history, None)):
                self._last.setdefault(change.path, change.commit)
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
        try:
            return {path: details.split()[2].decode() for details, path in entries}
        except InvalidInputError:
            return {}


def _blob_id(content: bytes, like: str) -> str:
    algorithm = "sha1" if len(like) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()
