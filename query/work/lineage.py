"""The edits and commits of the files that a typed path means, also under their earlier names."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from projections.catalog.paths import name_hash
from projections.catalog.records import Filters, Span
from projections.catalog.work import Commit, ToolCall
from projections.reader import Reader
from query.work.places import Place, meant, path_from, paths_named, places_of

SECOND = 1_000_000  # a commit's time has no fractions


@dataclass
class Lineage:
    """Of one file, oldest first."""

    place: Place
    edits: list[Span] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    paths: dict[str, str] = field(default_factory=dict)  # what it was called, by a change's key
    earlier_paths: list[str] = field(default_factory=list)  # the latest first
    renamed_to: str | None = None  # if that is the last that happened at this path


class _Namesakes(NamedTuple):
    places: dict[str, Place]  # by full path
    changes: dict[Place, list[ToolCall | Commit]]  # the commits come last
    came_from: dict[tuple[Place, str], str]  # by the key of the commit that brought it there
    went_to: dict[tuple[Place, str], str]


def lineages(
    reader: Reader, typed: str, here: str | None, filters: Filters
) -> tuple[list[Lineage], list[Place]]:
    """Also gives the other files of that name."""
    tracer = _Tracer(reader, filters)
    named = tracer.namesakes(typed)
    if not (shown := meant(typed, here, named.places)):
        former = reader.files.former_paths(path_from(here or "", typed))
        shown = next(filter(None, (meant(path, here, named.places) for path in former)), set())
    traced = {place: tracer.trace(place, typed) for place in sorted(shown)}
    others, left = [], _left(reader, named, filters)
    for place in sorted(named.changes):
        own = {(place, change.span.key) for change in named.changes[place]}
        successors = (covered for other, (_, covered) in traced.items() if other != place)
        if place in left and any(own <= covered for covered in successors):
            traced.pop(place, None)  # it is only where another one used to be
        elif place in traced:
            traced[place][0].renamed_to = left.get(place)
        else:
            others.append(place)
    return [lineage for lineage, _ in traced.values()], others


def _left(reader: Reader, named: _Namesakes, filters: Filters) -> dict[Place, str]:
    """The new paths of those that were last renamed. Not of one that is still there, since the
    commit may be on a branch that was never merged."""
    found = {}
    for place, changes in named.changes.items():
        last = max((change.span for change in changes), key=order_of)
        if new := named.went_to.get((place, last.key)):
            found[place] = new
    stored = reader.files.named([place.path for place in found], filters) if found else []
    present = {(span.wing, span.source) for span in stored}
    return {place: new for place, new in found.items() if place not in present}


@dataclass
class _Tracer:
    reader: Reader
    filters: Filters
    _by_name: dict[int, _Namesakes] = field(default_factory=dict)

    def namesakes(self, name: str) -> _Namesakes:
        if (wanted := name_hash(name)) not in self._by_name:
            self._by_name[wanted] = _namesakes(name, *self.reader.work.touching(name, self.filters))
        return self._by_name[wanted]

    def trace(self, place: Place, name: str) -> tuple[Lineage, set[tuple[Place, str]]]:
        """With the places and keys of all the changes that it takes in."""
        lineage, covered = Lineage(place), set[tuple[Place, str]]()
        edits: dict[str, Span] = {}
        commits: dict[str, Commit] = {}  # two checkouts of one repository may have been mined
        waiting = [(place, self.namesakes(name).changes[place])]
        for then, changes in waiting:
            for change in reversed(changes):
                if (then, change.span.key) in covered:
                    continue
                covered.add((then, change.span.key))
                lineage.paths.setdefault(change.span.key, then.path)
                if isinstance(change, Commit):
                    commits.setdefault(change.commit, change)
                    waiting += self._before(change, then)
                else:
                    edits[change.span.key] = change.span
        lineage.edits = sorted(edits.values(), key=order_of)
        lineage.commits = sorted(commits.values(), key=lambda commit: order_of(commit.span))
        earlier = (then.path for then, _ in waiting if then != place)
        lineage.earlier_paths = list(dict.fromkeys(earlier))
        return lineage, covered

    def _before(
        self, commit: Commit, place: Place
    ) -> Iterator[tuple[Place, list[ToolCall | Commit]]]:
        """If the commit brought a file there: where from, and its changes until then."""
        if old := self.namesakes(place.path).came_from.get((place, commit.span.key)):
            named = self.namesakes(old)
            if former := named.places.get(path_from(commit.root, old)):
                yield former, [each for each in named.changes[former] if _is_by(each, commit)]


def _namesakes(name: str, calls: list[ToolCall], commits: list[Commit]) -> _Namesakes:
    found = _Namesakes(places_of(name, calls, commits), defaultdict(list), {}, {})
    changes: list[ToolCall | Commit] = [*calls, *commits]
    for change in changes:
        for place in {found.places[full] for full in paths_named(name, change)}:
            found.changes[place].append(change)
    for commit in commits:
        for old, new in commit.renames:
            if there := found.places.get(path_from(commit.root, new)):
                found.came_from[there, commit.span.key] = old
            if there := found.places.get(path_from(commit.root, old)):
                found.went_to[there, commit.span.key] = new
    return found


def _is_by(change: ToolCall | Commit, rename: Commit) -> bool:
    """A rebase gives its commits one date, and only their authors' dates keep the order."""
    if isinstance(change, Commit):
        return (change.span.at, change.written_at) <= (rename.span.at, rename.written_at)
    return change.span.at < rename.span.at + SECOND


def order_of(span: Span) -> tuple[int, int, str]:
    return span.at, span.position, span.key
