"""What came from the source that an erasure names: a file, a folder or an archive."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from eventlog.details import commit_in
from eventlog.events import ChunkAdded, FileVersion, Payload
from eventlog.keys import text_hash
from ingest.mining.job import printable
from projections.catalog.paths import is_inside
from projections.catalog.records import COMMIT
from projections.catalog.roots import departures, homes
from projections.catalog.view import CatalogView


class NamedSource:
    """A project that has moved goes by its new folder, since the old may be another's."""

    def __init__(self, view: CatalogView, given: str | None) -> None:
        self._view = view
        self.names = set() if given is None else _names_of(given)
        self._homes = homes(view) if self.names else {}
        self._moves_from: dict[int, list[tuple[int, str]]] = {}  # when, and to which present root
        for home in self._homes.values():
            for root, until in home.stays:
                self._moves_from.setdefault(root, []).append((until, home.root))
        self._moves_around = cache(self._find_moves_around)

    def gave(self, payload: Payload) -> bool:
        if isinstance(payload, FileVersion):
            root = self._root_now(payload.project, payload.root)
            path = os.path.join(root, *payload.source.split("/"))
            return self._holds(payload.source) or self._holds(path)
        if not (isinstance(payload, ChunkAdded) and (source := payload.source)):
            return False
        now = self._source_now(payload, source) if self._homes else source
        return source in self.names or self._holds(now)

    def moved_away(self) -> Iterator[str]:
        for root, _, now_at in departures(self._view, self._homes):
            is_named = self._holds(root) or any(is_inside(name, root) for name in self.names)
            if is_named and not self._holds(now_at):
                yield f"the project that was at {root} is now at {now_at}; to erase it, name that"

    def _root_now(self, project: str, root: str) -> str:
        home = self._homes.get(project)
        return home.root if home and home.has_left(root) else root

    def _source_now(self, chunk: ChunkAdded, source: str) -> str:
        """A transcript has gone along with the first project to leave its folder afterwards."""
        if chunk.kind == COMMIT and (made := commit_in(chunk.extra)):
            root = source.removesuffix(f"!{made.commit}")
            return self._root_now(made.project, root) + source.removeprefix(root)
        if not (moves := self._moves_around(source)):
            return source
        stored_at = self._view.all_entries(chunk.key)[0].recorded_at
        return next((now for at, now in moves if stored_at < at), source)

    def _find_moves_around(self, source: str) -> list[tuple[int, str]]:
        """When a folder that holds it was left, and where that would have put it."""
        return sorted(
            (at, now_at + source.removeprefix(folder))
            for folder in map(str, Path(source).parents)
            for at, now_at in self._moves_from.get(text_hash(folder), ())
        )

    def _holds(self, source: str) -> bool:
        """Also if it lies in that folder or archive."""
        return any(
            source == name or (source.startswith(name) and source[len(name)] in "/\\!")
            for name in self.names
        )


def _names_of(given: str) -> set[str]:
    """As typed and, since it may be a path, as mining would have recorded it."""
    paths = [given, given.rstrip("/\\")]
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(given).expanduser()
        paths += [os.path.abspath(path), str(path.resolve())]
    return {printable(path) for path in paths if path}
