"""What came from the source that an erasure names: a file, a folder or an archive."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eventlog.details import commit_in
from eventlog.events import ChunkAdded, FileVersion, Payload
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
        self._left = list(departures(view, homes(view))) if self.names else []
        self._now_at = {(left.project, left.root): left.now_at for left in self._left}

    def gave(self, payload: Payload) -> bool:
        if isinstance(payload, FileVersion):
            root = self._now_at.get((payload.project, payload.root), payload.root)
            path = os.path.join(root, *payload.source.split("/"))
            return self._holds(payload.source) or self._holds(path)
        if not isinstance(payload, ChunkAdded):
            return False
        return payload.source in self.names or self._holds(self._source_now(payload))

    def moved_away(self) -> Iterator[str]:
        for _, root, _, now_at in self._left:
            is_named = self._holds(root) or any(is_inside(name, root) for name in self.names)
            if is_named and not self._holds(now_at):
                yield f"the project that was at {root} is now at {now_at}; to erase it, name that"

    def _source_now(self, chunk: ChunkAdded) -> str | None:
        """Of a commit, or of a transcript that lay in the folder when it moved."""
        source = chunk.source or ""
        if self._left and chunk.kind == COMMIT and (made := commit_in(chunk.extra)):
            now_at = self._now_at.get((made.project, source.removesuffix(f"!{made.commit}")))
            return f"{now_at}!{made.commit}" if now_at else source
        if holders := [left for left in self._left if _lies_in(source, left.root)]:
            stored_at = self._view.all_entries(chunk.key)[0].recorded_at
            if later := [left for left in holders if stored_at < left.at]:
                left = min(later, key=lambda left: (left.at, -len(left.root)))
                return left.now_at + source.removeprefix(left.root)
        return chunk.source

    def _holds(self, source: str | None) -> bool:
        return source is not None and any(_lies_in(source, name) for name in self.names)


def _lies_in(source: str, name: str) -> bool:
    """Whether it is that file, or lies in that folder or archive."""
    return source == name or (source.startswith(name) and source[len(name)] in "/\\!")


def _names_of(given: str) -> set[str]:
    """As typed and, since it may be a path, as mining would have recorded it."""
    paths = [given, given.rstrip("/\\")]
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(given).expanduser()
        paths += [os.path.abspath(path), str(path.resolve())]
    return {printable(path) for path in paths if path}
