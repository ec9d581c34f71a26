"""Deletes what is left of erased keys once their entries, texts and spans have gone."""

import sqlite3

from eventlog.events import FileVersion
from projections.catalog.database import transaction
from projections.catalog.view import CatalogView
from projections.facts.fact_rows import drop_erased_facts

_ERASED = "key IN (SELECT key FROM erased)"
_BY_KEY = ("aliases", "touches", "spenders", "rewinds", "files", "file_names")
# Not from the log, so nothing tells whose words they hold.
_ABOUT_SOURCES = ("fingerprints", "bookmarks")


def is_purgeable(view: CatalogView) -> bool:
    """Whether the catalog has met every erasure, and no erased text's key is in use again."""
    in_use = f"SELECT 1 FROM entries WHERE {_ERASED} AND +type IN ('chunk_added', 'file_version')"
    return not view.position().gaps and not view.value(in_use)


def drop_remains(connection: sqlite3.Connection) -> None:
    """Their bytes stay in the file, which must be scoured or copied anew."""
    with transaction(connection):
        view = CatalogView(connection, None)
        for (project,) in view.rows(f"SELECT DISTINCT project FROM files WHERE {_ERASED}"):
            unused = [(root, project) for root in _unused_roots(view, project)]
            connection.executemany("DELETE FROM projects WHERE root = ? AND project = ?", unused)
        for table in _BY_KEY:
            connection.execute(f"DELETE FROM {table} WHERE {_ERASED}")
        for table in _ABOUT_SOURCES:
            connection.execute(f"DELETE FROM {table}")
        drop_erased_facts(connection)


def _unused_roots(view: CatalogView, project: str) -> set[str]:
    roots = {
        root for (root,) in view.rows("SELECT root FROM projects WHERE project = ?", [project])
    }
    for (key,) in view.rows("SELECT key FROM files WHERE project = ?", [project]):
        payloads = (entry.payload for entry in view.all_entries(key))
        roots -= {payload.root for payload in payloads if isinstance(payload, FileVersion)}
        if not roots:
            break
    return roots


def tainted_spans(view: CatalogView) -> set[int]:
    """Dropped spans whose words or labels, in an index, may be erased ones."""
    sql = "SELECT span FROM dropped_spans WHERE key IN (SELECT key FROM erased_from)"
    return {span for (span,) in view.rows(sql)}
