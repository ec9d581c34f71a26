"""Ends the project files that are gone from the disk or now ignored, without mining the rest."""

import os
from collections import Counter
from functools import cache
from pathlib import Path

from msgspec import Struct, field

from eventlog.events import Payload
from ingest.batches import StoredState
from ingest.mining.project_files import FileGone
from ingest.mining.walker import Unreadable, Walk
from ingest.operation import Operation
from ingest.text.redaction import REDACTION_MARK
from projections.catalog.records import Filters
from projections.catalog.roots import project_roots
from projections.catalog.view import CatalogView


class Pruned(Struct, kw_only=True):
    """Counts are of chunks, and the tables give them by each file's path."""

    kept: int = 0
    missing: dict[str, int] = field(default_factory=dict)
    ignored: dict[str, int] = field(default_factory=dict)
    unreachable: dict[str, int] = field(default_factory=dict)  # kept, like all that follow
    without_source: int = 0
    other: int = 0  # conversations, notes, and files outside the folder asked about
    retired: int = 0
    operation: str | None = None  # None if nothing was written
    notices: list[str] = field(default_factory=list)


def prune(operation: Operation, folder: Path | None, wing: str | None, *, dry_run: bool) -> Pruned:
    operation.store.catalog.verify()  # or a damaged path would pass for a missing file
    with operation.store.reading() as view:
        condition, values = operation.visibility(view).scope(Filters(wing=wing)).sql(indexed=False)
        total, sourced = view.rows(
            f"SELECT count(*), count(source) FROM spans WHERE {condition}", values
        )[0]
        files = view.rows(
            "SELECT project, files.source, key, count(*) FROM files CROSS JOIN spans USING (key) "
            f"WHERE {condition} GROUP BY project, key",
            values,
        )
        places = project_roots(view)
    result = Pruned(without_source=total - sourced, other=sourced)
    # A project that moved, or that is synced, has several roots: one that is there comes last.
    places.sort(key=lambda place: os.path.isdir(place[0]))
    roots = {project: Path(root) for root, project in places}
    walk_of = cache(_walk)
    gone: Counter[str] = Counter()
    for project, source, key, chunks in files:
        path = roots.get(project, Path(project)) / source
        if folder and not path.is_relative_to(folder):
            continue
        result.other -= chunks
        verdict = _verdict(walk_of(roots.get(project), operation.store.path), path)
        if verdict == "kept":
            result.kept += chunks
        else:
            getattr(result, verdict)[str(path)] = chunks
        if verdict in ("missing", "ignored"):
            gone[key] = chunks

    def plan(view: CatalogView) -> list[Payload]:
        effects = (FileGone(key).effect(StoredState(view, {})) for key in gone)
        return [payload for effect in effects if effect for payload in effect.payloads]

    if not dry_run and (events := operation.commit(plan)):
        result.retired = sum(gone[event.payload.key] for event in events)
        result.operation = operation.id
    return result


def _walk(root: Path | None, store: Path) -> Walk | None:
    """None for a root that is missing or emptied, as on a disk that is not mounted."""
    if root is None:
        return None
    walk = Walk(root, project=root, store=store)
    has_files = any(not isinstance(found, Unreadable) for found in walk)
    return walk if has_files or walk.saw_anything else None


def _verdict(walk: Walk | None, path: Path) -> str:
    if walk is None:
        return "unreachable"
    try:
        path.lstat()
        return "kept" if walk.admits(path) else "ignored"
    except (FileNotFoundError, NotADirectoryError):
        # A name that was escaped or redacted when it was stored is not the name on the disk.
        return "unreachable" if "\\x" in str(path) or REDACTION_MARK in str(path) else "missing"
    except OSError:
        return "unreachable"
