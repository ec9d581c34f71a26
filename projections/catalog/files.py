"""Lookups of project files and other sources, as one caller may see them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from eventlog.events import FileVersion
from projections.catalog.items import Item, version_at
from projections.catalog.paths import is_inside, name_hash, normalised, relative_to
from projections.catalog.records import EVER, Filters, Span
from projections.catalog.roots import departures, homes, project_roots
from projections.catalog.view import IN_LIST, listed
from projections.visibility import Visibility

ERASED_MARK = "[ERASED]\n"


class FileName(NamedTuple):
    key: str
    project: str
    source: str


class Files:
    def __init__(self, visibility: Visibility) -> None:
        self._visibility = visibility
        self._view = visibility.view
        self._lines = lru_cache(maxsize=256)(self._first_lines)

    def text(self, file: FileVersion) -> str:
        chunks = (self._view.chunk_rows(key) for key in file.chunk_keys)
        return "".join(rows[0][3] if rows else ERASED_MARK for rows in chunks)

    def line(self, key: str, chunk_id: str) -> int | None:
        """Where a chunk begins, in the version that holds at the asked time."""
        return self._lines(key).get(chunk_id)

    def changed(self, after: int, until: int) -> Iterator[Item]:
        """Those that may have got a version, or been superseded, between those times."""
        versions = "SELECT key FROM versions WHERE valid_from > ? AND valid_from <= ?"
        keys = {key for (key,) in self._view.rows(versions, [after, until])}
        ends = self._visibility.supersessions()
        keys |= {end.key for end in ends if after < (end.valid_from or after) <= until}
        return (item for item in map(self._visibility.item, keys) if item and item.versions)

    def named(self, names: Sequence[str], filters: Filters) -> list[Span]:
        """The chunks of the files with these paths in their projects, in any case of A to Z."""
        where = (
            "key IN (SELECT key FROM file_names CROSS JOIN files USING (project, key) "
            f"WHERE name_hash {IN_LIST} AND lower(source) {IN_LIST})"
        )
        lowered = (name.encode().lower().decode() for name in names)  # as SQLite does it
        values = [listed(map(name_hash, names)), listed(lowered)]
        return self._visibility.spans(filters, where, values)

    def called(self, paths: Iterable[str], wing: str) -> list[FileName]:
        """Those of a wing, deleted ones too, whose name is that of one of these paths."""
        condition, values = self._ever_in(wing)
        rows = self._view.rows(
            "SELECT key, project, source FROM file_names CROSS JOIN files USING (project, key) "
            f"WHERE name_hash {IN_LIST} "
            f"AND EXISTS (SELECT 1 FROM spans WHERE spans.key = files.key AND {condition})",
            [listed(map(name_hash, paths)), *values],
        )
        return list(map(FileName._make, rows))

    def paths(self, file: FileName) -> frozenset[str]:
        """From its project's folder on, under each name that this has had."""
        rows = self._view.rows("SELECT root FROM projects WHERE project = ?", [file.project])
        return frozenset(f"{normalised(root).rpartition('/')[2]}/{file.source}" for (root,) in rows)

    def former_paths(self, path: str) -> list[str]:
        """Where it lay before its project moved."""
        return [
            normalised(f"{left.root}/{relative_to(path, left.now_at)}")
            for left in departures(self._view, homes(self._view))
            if is_inside(path, left.now_at)
        ]

    def change_times(self, key: str, wing: str) -> list[int]:
        """When a file gained or lost text, up to the asked time, in order."""
        condition, values = self._ever_in(wing)
        sql = f"SELECT DISTINCT at, valid_to FROM spans WHERE key = ? AND {condition}"
        times = {time for row in self._view.rows(sql, [key, *values]) for time in row}
        return sorted(time for time in times if time <= self._visibility.when.as_of)

    def is_as_it_was(self, key: str, wing: str, then: int) -> bool:
        """Whether a file has the text at the asked time that it had then."""
        condition, values = self._ever_in(wing)
        sql = f"SELECT part, text_hash, at, valid_to FROM spans WHERE key = ? AND {condition}"
        rows = self._view.rows(sql, [key, *values])
        before, now = (
            {(part, text) for part, text, start, end in rows if start <= moment < end}
            for moment in (then, self._visibility.when.as_of)
        )
        return bool(now) and before == now

    def _ever_in(self, wing: str) -> tuple[str, list[str | int]]:
        return self._visibility.scope(Filters(wing=wing, with_ended=True)).sql(indexed=False)

    def from_source(self, source: str, path: Path | None) -> list[Span]:
        """Past and present chunks whose source is shown like this, or is the file at `path`."""
        tests, values = ["source = ?"], [source]
        if path:
            tests.append("source = ?")
            values.append(str(path))
            for root, project in project_roots(self._view):
                if path.is_relative_to(root):
                    tests.append("key IN (SELECT key FROM files WHERE project = ? AND source = ?)")
                    values += [project, path.relative_to(root).as_posix()]
        return self._visibility.spans(EVER, " OR ".join(tests), values)

    def wings_of_project(self, root: str, most: int) -> Counter[str]:
        """Where up to `most` of the files are that the project at `root` has.

        One that has left counts only while no other is there, for its earlier conversations.
        """
        sql = "SELECT project FROM projects WHERE root = ?"
        names = [name for (name,) in self._view.rows(sql, [root])]
        if len(names) > 1:
            names = [name for at, name in project_roots(self._view) if at == root] or names
        condition, values = self._visibility.scope(Filters(with_future=True)).sql(indexed=False)
        rows = self._view.rows(
            f"SELECT (SELECT wing FROM spans WHERE spans.key = files.key AND {condition}) AS found "
            f"FROM files WHERE project {IN_LIST} AND found IS NOT NULL LIMIT ?",
            [*values, listed(names), most],
        )
        return Counter(wing for (wing,) in rows)

    def _first_lines(self, key: str) -> dict[str, int]:
        item = self._visibility.item(key)
        version = version_at(item.versions, self._visibility.when.as_of) if item else None
        pairs = zip(version.file.chunk_keys, version.file.lines, strict=True) if version else ()
        return dict(reversed(list(pairs)))
