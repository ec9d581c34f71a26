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
from projections.catalog.roots import former_roots, homes
from projections.catalog.view import CatalogView


class NamedSource:
    """A project that has moved goes by its new folder, since the old may be another's."""

    def __init__(self, view: CatalogView, given: str | None) -> None:
        self._view = view
        self.names = set() if given is None else _names_of(given)
        self._homes = homes(view) if self.names else {}

    def gave(self, payload: Payload) -> bool:
        if isinstance(payload, FileVersion):
            home = self._homes.get(payload.project)
            path = os.path.join(home.root if home else payload.root, *payload.source.split("/"))
            return self._holds(payload.source) or self._holds(path)
        if not isinstance(payload, ChunkAdded):
            return False
        made = commit_in(payload.extra) if self._homes and payload.kind == COMMIT else None
        if made and (home := self._homes.get(made.project)):
            return payload.source in self.names or self._holds(f"{home.root}!{made.commit}")
        return self._holds(payload.source)

    def moved_away(self) -> Iterator[str]:
        for root, home in former_roots(self._view, self._homes):
            is_named = self._holds(root) or any(is_inside(name, root) for name in self.names)
            if is_named and not self._holds(home.root):
                yield (
                    f"the project that was at {root} is now at {home.root}; to erase it, name that"
                )

    def _holds(self, source: str | None) -> bool:
        """Also if it lies in that folder or archive."""
        return source is not None and any(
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
