"""Which files a typed path means.

One file has several paths: in a second checkout, on another machine, and relative in a commit. So
it is known by its wing and its path in the project. Where the project begins is guessed from the
sessions' folders, unless its repository can be found.
"""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from projections.catalog.paths import is_absolute, is_inside, name_hash, normalised, relative_to
from projections.catalog.work import Commit, ToolCall
from projections.repositories import Repository, real_path, repository_at

_WORKTREES = r"\.(?:\w+/)?worktrees/"  # where assistants make them, in the project
_WORKTREE = re.compile(rf"^{_WORKTREES}[^/]+/")
_IN_A_WORKTREE = re.compile(rf"(.*?/{_WORKTREES})(.*)")
_HOME = re.compile(r"(?:[A-Z]:)?/?(?:(?:home|Users)/[^/]+|root)?")


class Place(NamedTuple):
    wing: str
    path: str  # in the project, unless it lies outside


class _Tracked(NamedTuple):
    """A file, the same in every worktree of its repository."""

    root: str
    path: str


def _tracked(path: str, repositories: Iterable[Repository | None]) -> _Tracked | None:
    folder, name = posixpath.split(path)
    real = posixpath.join(real_path(folder) or folder, name)  # the file itself may be a link
    around = (each for each in repositories if each and is_inside(real, each.checkout))
    found = max(around, key=lambda each: len(each.checkout), default=None)
    return found and _Tracked(found.root, _WORKTREE.sub("", relative_to(real, found.checkout)))


def path_from(root: str, path: str) -> str:
    """As the keys of `places_of` are spelt."""
    return normalised(posixpath.join(root, path))


def paths_named(name: str, change: ToolCall | Commit) -> list[str]:
    """The full paths of the files of that name that it changed."""
    root, paths = (
        (change.root, change.paths) if isinstance(change, Commit) else ("", change.changed)
    )
    wanted = name_hash(name)
    return [path_from(root, path) for path in paths if name_hash(path) == wanted]


def places_of(name: str, calls: Sequence[ToolCall], commits: Sequence[Commit]) -> dict[str, Place]:
    """By full path."""
    roots = {commit.root: commit.span.wing for commit in commits}
    branches = sorted({call.branch for call in calls if call.branch and "/" in call.branch})
    folders: dict[str, set[str]] = defaultdict(set)  # of each wing
    for call in calls:
        if call.folder:
            folders[call.span.wing].add(_flattened(call.folder, branches))
    wings: dict[str, list[str]] = defaultdict(list)  # that changed each path
    changes: list[ToolCall | Commit] = [*commits, *calls]
    flat: dict[str, str] = {}
    for change in changes:
        for full in paths_named(name, change):
            path = flat[full] = _flattened(full, branches)
            if change.span.wing not in wings[path]:
                wings[path].append(change.span.wing)

    def place(path: str) -> Place:
        wing = wings[path][0]
        stood_in = [(f, each) for each in wings[path] for f in folders[each]]
        around = [pair for pair in stood_in if is_inside(path, pair[0])]
        around = around or [pair for pair in stood_in if is_inside(path, _top(*pair))]
        if root := max((root for root in roots if is_inside(path, root)), key=len, default=None):
            wing = roots[root]
        elif around:
            root, wing = min(around, key=lambda pair: (_is_home(pair[0]), len(pair[0]), pair[0]))
            root = _top(root, wing)
        return Place(wing, _WORKTREE.sub("", relative_to(path, root)))

    places = _joined({path: place(path) for path in wings}, wings, folders, roots)
    return {full: places[path] for full, path in flat.items()}


def in_any_checkout(path: str, wing: str) -> str:
    """From the folder that the wing is named after, without a worktree's. SQL can do the same."""
    return re.sub(rf"/{_WORKTREES}[^/]+", "", path[max(path.find(f"/{wing}/"), 0) :], count=1)


def _flattened(path: str, branches: Iterable[str]) -> str:
    """A worktree that is named after a branch such as `fix/flue` lies deeper than the others."""
    if not (found := _IN_A_WORKTREE.fullmatch(normalised(path))):
        return path
    above, below = found.groups()
    name = next((each for each in branches if f"{below}/".startswith(f"{each}/")), "")
    return above + below.replace("/", "+", name.count("/")) if name else path


def _top(folder: str, wing: str) -> str:
    """The assistant may have stepped down from the folder that the wing is named after."""
    above, named, _ = f"{normalised(folder)}/".partition(f"/{wing}/")
    return above + named


def _joined(
    guesses: Mapping[str, Place],
    wings: Mapping[str, Sequence[str]],
    folders: Mapping[str, set[str]],
    roots: Collection[str],
) -> dict[str, Place]:
    """One place for a file's paths in all the worktrees of a repository that can be found."""
    repository_of = cache(repository_at)
    found = [(repository_of(folder), wing) for wing in folders for folder in folders[wing]]
    began_in = {(repository.root, wing) for repository, wing in found if repository}
    # Looking for the repository of a folder that is gone is slow.
    present = filter(os.path.isdir, {*roots, *map(posixpath.dirname, guesses)})
    repositories = {repository for repository, _ in found} | set(map(repository_of, present))
    files = {path: file for path in guesses if (file := _tracked(path, repositories))}
    known: dict[_Tracked, Place] = {}
    for path, file in files.items():  # those of commits come first
        if any(is_inside(path, root) for root in roots):
            known.setdefault(file, guesses[path])
        for wing in wings[path]:
            if (file.root, wing) in began_in:
                known.setdefault(file, Place(wing, file.path))
    return {**guesses, **{path: known[file] for path, file in files.items() if file in known}}


def _is_home(folder: str) -> bool:
    """A session may begin there, but it is no project's."""
    return bool(_HOME.fullmatch(normalised(folder)))


def _in_other_worktrees(full: str, places: Mapping[str, Place]) -> set[Place]:
    def tracked(path: str) -> _Tracked | None:
        return _tracked(path, [repository_at(posixpath.dirname(path))])

    if full in places or not (file := tracked(full)):
        return set()
    alike = {place: path for path, place in places.items() if full.endswith(f"/{place.path}")}
    return {place for place, path in alike.items() if tracked(path) == file}


def meant(typed: str, here: str | None, places: Mapping[str, Place]) -> set[Place]:
    """The file at that path, from the folder `here` or from a project's, or all that end so."""
    is_bare = not re.search(r"[/\\]", typed)
    typed = normalised(typed)
    full = typed if is_absolute(typed) else normalised(posixpath.join(here or "", typed))
    ending = "/" + "/".join(part for part in typed.split("/") if part != "..")
    twins = _in_other_worktrees(full, places)

    def fitting(fold: Callable[[str], str]) -> set[Place]:
        exact = {place for path, place in places.items() if fold(path) == fold(full)}
        elsewhere = {  # in another checkout of the project
            place
            for path, place in places.items()
            for project in (place.wing, posixpath.basename(path.removesuffix(f"/{place.path}")))
            if fold(f"/{full}").endswith(fold(f"/{project}/{place.path}"))
        }
        ends = {place for path, place in places.items() if fold(f"/{path}").endswith(fold(ending))}
        from_root = {p for p in places.values() if fold(p.path) == fold(typed) and not is_bare}
        return exact or twins or elsewhere or from_root or (set() if is_absolute(typed) else ends)

    return fitting(str) or fitting(str.casefold)
