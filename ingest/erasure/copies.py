"""Copies of segments that people and syncing tools leave in a store, a backup or a remote."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eventlog.erasure import Erasures, is_doomed, read_erasures, unsearchable
from eventlog.log import EventLog
from eventlog.replication.storage import is_staged
from eventlog.schema import Row, blanked
from eventlog.segments import parse_name
from eventlog.time_corrections import read_corrections
from ingest.erasure.packed_copies import (
    CATALOG,
    HEAD_BYTES,
    LIKE_A_SEGMENT,
    PARQUET,
    is_packed,
    packs_a_copy,
)

NAMED_AT_MOST = 20

# A copy of `projections/`, whose text index has the words too.
_INDEXES = re.compile(r"((?:.+/)?[^/]*projections[^/]*)/catalog/[0-9a-f]{16}/catalog\.sqlite")
_OWN_CATALOG = re.compile(r"projections/catalog/[0-9a-f]{16}/catalog\.sqlite(-wal|-journal)?")


def scrub_copies(log: EventLog, erasures: Erasures) -> None:
    """Rewrites those within `log/`, under their names. Call it while maintaining."""
    from eventlog import parquet

    for path, rows in _copies(log.store, log.folder):
        if rows and not path.is_symlink():
            corrections = read_corrections(log.folder)
            kept = [blanked(row) if is_doomed(row, erasures, corrections) else row for row in rows]
            if kept != rows:
                with suppress(OSError):  # it is named instead
                    log.disk.replace(path, parquet.encode(parquet.to_table(kept)))


def copies_with_erased_text(log: EventLog, root: Path | None = None) -> list[str]:
    """A sentence for each in the store, or in `root`. They are their owner's to delete."""
    root = root or log.store
    found = [*_copies(root, root), *(_copies(root, root / "log") * (root / "log").is_symlink())]
    if root != log.store:  # a remote that was searched as a store has indexes, which no sync purges
        found += [(root / "projections", None)] * any(root.glob("projections/catalog/*/*.sqlite"))
    set_aside = log.damaged_files()  # erasure and repair tell of those themselves
    if not (found and (erasures := read_erasures(log))):
        return []
    corrections = read_corrections(log.folder)
    sentences = [
        f"erased text remains in {path}, a copy of part of the log: delete it"
        if rows
        else unsearchable(path)
        for path, rows in found
        if path not in set_aside
        and (rows is None or any(is_doomed(row, erasures, corrections) for row in rows))
    ]
    if (more := len(sentences) - NAMED_AT_MOST) > 0:
        sentences[NAMED_AT_MOST:] = [
            f"and in {more:,} more copies, which `mnemolog verify` names next"
        ]
    return [sentence.encode(errors="replace").decode() for sentence in sentences]


def _copies(root: Path, within: Path) -> list[tuple[Path, list[Row] | None]]:
    """Each with its rows, or None if it cannot be searched."""
    found: dict[Path, list[Row] | None] = {}
    for path in _files(within):
        name = path.relative_to(root).as_posix()
        if parse_name(name) or is_staged(name) or _OWN_CATALOG.fullmatch(name):
            continue
        is_named_so = bool(LIKE_A_SEGMENT.search(path.name))
        if (indexes := _INDEXES.match(name)) and indexes[1] != "projections":
            found[root / indexes[1]] = None
        elif CATALOG.search(name) or (is_packed(head := _head(path)) and packs_a_copy(path)):
            found[path] = None
        elif is_named_so or head.startswith(PARQUET):
            rows = _rows_in(path)
            if rows or (rows is None and (is_named_so or name.startswith("log/"))):
                found[path] = rows
    return list(found.items())


def _files(folder: Path) -> Iterator[Path]:
    """Not those of macOS that begin with `._`, which hold only another file's attributes."""
    for parent, folders, names in os.walk(folder):
        folders.sort()
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("._"))
        yield from filter(os.path.isfile, paths)


def _head(path: Path) -> bytes:
    """Opening a database would drop this process's SQLite locks on it."""
    with suppress(OSError):
        if ".sqlite" not in path.name and path.suffix != ".lock":
            with path.open("rb") as opened:
                return opened.read(HEAD_BYTES)
    return b""


def _rows_in(path: Path) -> list[Row] | None:
    """Empty unless it is a segment, and None if that cannot be told."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from eventlog import parquet

    try:
        with path.open("rb") as opened:
            if not opened.read(1):
                return []
            file = pq.ParquetFile(opened, page_checksum_verification=True)
            is_ours = file.schema_arrow.equals(parquet.SCHEMA)
            return parquet.to_rows(file.read(use_threads=False)) if is_ours else []
    except FileNotFoundError:
        return []
    except (OSError, ValueError, pa.ArrowException):
        return None
