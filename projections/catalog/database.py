"""The catalog's tables, connections to them, and their checks."""

import re
import signal
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal
from zlib import crc32

import msgspec

from projections.catalog.packs import unpacked, unpacked_sql
from projections.catalog.records import name_terms
from projections.projection import DamagedProjectionError

FILE_NAME = "catalog.sqlite"
SCHEMA_VERSION = 9
BUSY_SECONDS = 120
# SQLite's messages quote the damage, which need not be UTF-8.
FAILURES = (DamagedProjectionError, sqlite3.Error, UnicodeDecodeError)

# Most of a catalog. An erasure empties the last two.
_LARGE_TABLES = {"entries", "chunk_rows", "span_rows", "packs", "facts", "fact_blocks"}
_LARGE_TABLES |= {"fingerprints", "bookmarks"}

_encode = msgspec.msgpack.Encoder().encode
# The driver otherwise asks each None for an adapter of its own, which is a sixth of an insert.
sqlite3.register_adapter(type(None), {None: None}.get)


def retired_as(reason: Literal["abandoned", "forgotten", "superseded"]) -> str:
    """A condition on `entries` that has an index. Most retirements are of none of these kinds."""
    return f"+type = 'chunk_retired' AND instr(payload, CAST('{reason}' AS BLOB))"


# Every table also gets a first column `checksum`, which SQLite fills in.
SCHEMA = f"""
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE batches (
    origin TEXT, batch INTEGER, appended_at INTEGER, operation TEXT, actor TEXT, counts TEXT,
    PRIMARY KEY (origin, batch)
) WITHOUT ROWID;
CREATE INDEX batches_by_time ON batches (appended_at);
CREATE TABLE operations (operation TEXT PRIMARY KEY, actor TEXT, recorded_at INTEGER) WITHOUT ROWID;
CREATE TABLE totals (type TEXT PRIMARY KEY, events INTEGER) WITHOUT ROWID;

-- Every event but facts and chunks; a message's first chunk, without text, stands for it.
-- A mined message's `payload` is a reference into `packs`, unless an index below looks inside it.
CREATE TABLE entries (
    key TEXT, event_id TEXT, type TEXT, recorded_at INTEGER, operation TEXT, actor TEXT,
    payload BLOB, UNIQUE (key, event_id)
);
CREATE INDEX entries_by_operation ON entries (operation);
CREATE INDEX entries_by_type ON entries (type);
-- A mark's payload ends with its target, which is KEY_LENGTH bytes long.
CREATE INDEX entries_by_mark_target ON entries (substr(payload, -16))
    WHERE type = 'duplicate_marked';
CREATE INDEX entries_refiled ON entries (key) WHERE instr(payload, CAST('"refiled_from"' AS BLOB));
CREATE INDEX entries_abandoned ON entries (key) WHERE {retired_as("abandoned")};
CREATE INDEX entries_forgotten ON entries (key) WHERE {retired_as("forgotten")};
CREATE INDEX entries_superseded ON entries (key) WHERE {retired_as("superseded")};
-- The turns that any event says were taken back. They may never have had a span.
CREATE TABLE rewinds (conversation_hash INTEGER, key TEXT, PRIMARY KEY (conversation_hash, key))
    WITHOUT ROWID;
-- The messages that any event says carry the tokens of a request.
CREATE TABLE spenders (key TEXT PRIMARY KEY) WITHOUT ROWID;
-- What the log's `time_corrected` events add up to. All other tables hold the right times.
CREATE TABLE corrections (
    operation TEXT, wrong INTEGER, corrected INTEGER, PRIMARY KEY (operation, wrong)
) WITHOUT ROWID;
CREATE TABLE erased (key TEXT PRIMARY KEY, horizon INTEGER) WITHOUT ROWID;
-- The messages, notes and files that have lost something to an erasure since the last purge.
CREATE TABLE erased_from (key TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE packs (pack INTEGER PRIMARY KEY, content BLOB);
-- `chunk` refers to its text in `packs`. `file` is the key of the file that it belongs to, if any.
CREATE TABLE chunk_rows (
    key TEXT, slicing TEXT, part INTEGER, chunk INTEGER, file TEXT, text_hash INTEGER,
    PRIMARY KEY (key, slicing, part)
) WITHOUT ROWID;
CREATE INDEX chunks_by_file ON chunk_rows (file) WHERE file IS NOT NULL;
CREATE VIEW chunks AS SELECT key, slicing, part, chunk, file, coalesce(file, key) AS owner,
    text_hash, {unpacked_sql("chunk")} AS text FROM chunk_rows;
-- File chunks that a version names but that have not arrived yet.
CREATE TABLE awaited (key TEXT PRIMARY KEY) WITHOUT ROWID;
-- Those that any message was read from.
CREATE TABLE formats (format TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE aliases (alias TEXT, key TEXT, PRIMARY KEY (alias, key)) WITHOUT ROWID;
-- The tool calls and commits that any event says changed a file of that name.
CREATE TABLE touches (name_hash INTEGER, key TEXT, PRIMARY KEY (name_hash, key)) WITHOUT ROWID;
CREATE TABLE files (project TEXT, source TEXT, key TEXT, PRIMARY KEY (project, key))
    WITHOUT ROWID;
-- The entries of files' versions, so that the latest are found without reading the rest.
CREATE TABLE versions (
    key TEXT, valid_from INTEGER, event_id TEXT, recorded_at INTEGER,
    PRIMARY KEY (key, valid_from, event_id)
) WITHOUT ROWID;
CREATE INDEX versions_by_time ON versions (key, recorded_at);
CREATE INDEX entries_of_fate ON entries (key) WHERE type NOT IN ('chunk_added', 'file_version');
CREATE TABLE file_names (name_hash INTEGER, project TEXT, key TEXT, PRIMARY KEY (name_hash, key))
    WITHOUT ROWID;
CREATE TABLE projects (root TEXT, project TEXT, PRIMARY KEY (root, project)) WITHOUT ROWID;

-- A chunk over a rectangle of the two time axes. Rows are replaced, never updated, so `span`
-- and `dropped_spans` together are a feed of changes for the indexes.
CREATE TABLE span_rows (
    span INTEGER PRIMARY KEY AUTOINCREMENT, recorded_from INTEGER, recorded_to INTEGER,
    chunk INTEGER, id TEXT, key TEXT, part INTEGER, parts INTEGER, text_hash INTEGER,
    kind TEXT, role TEXT, speaker TEXT, wing TEXT, room TEXT, hall TEXT, people TEXT,
    projects TEXT, source INTEGER, conversation TEXT, position INTEGER, at INTEGER,
    precision TEXT, zone TEXT, inferred INTEGER, valid_to INTEGER, replaced_by TEXT,
    recorded_at INTEGER, functions TEXT
);
CREATE INDEX spans_by_key ON span_rows (key);
CREATE INDEX spans_by_file ON span_rows (key, recorded_to, valid_to) WHERE kind = 'file';
CREATE INDEX spans_by_text ON span_rows (text_hash);
CREATE INDEX spans_by_conversation ON span_rows (conversation, at, position, key, part)
    WHERE conversation IS NOT NULL;
CREATE INDEX spans_by_wing ON span_rows (wing, at);
CREATE INDEX spans_by_kind ON span_rows (kind, at);
CREATE TABLE sources (source_hash INTEGER PRIMARY KEY, source TEXT);
-- It undoes `records.stored_span`.
CREATE VIEW spans AS SELECT checksum, span, recorded_from, recorded_to, chunk,
    coalesce(id, key || iif(part, '-' || part, '')) AS id, key, part, parts, text_hash, kind, role,
    speaker, wing, room, hall, people, projects,
    (SELECT sources.source FROM sources WHERE source_hash = span_rows.source) AS source,
    conversation, position, at, precision, zone, inferred, valid_to, replaced_by, recorded_at,
    functions FROM span_rows;
CREATE TABLE dropped_spans (drop_number INTEGER PRIMARY KEY AUTOINCREMENT, span INTEGER, key TEXT);

-- Assertions and invalidations, under normalised names. `rank` puts the latest to begin first.
CREATE TABLE facts (
    fact INTEGER PRIMARY KEY, subject_id TEXT, predicate_id TEXT, object_id TEXT, wing TEXT,
    wording TEXT, rank INTEGER, is_typed INTEGER, event BLOB
);
CREATE INDEX facts_by_subject ON facts (subject_id, predicate_id, rank);
CREATE INDEX facts_by_object ON facts (object_id, predicate_id, rank);
CREATE INDEX facts_by_rank ON facts (rank, subject_id, predicate_id);
CREATE INDEX facts_by_wing ON facts (wing, rank, subject_id, predicate_id);
CREATE INDEX facts_by_wording ON facts (wording, rank, subject_id, predicate_id, wing);
CREATE TABLE citations (source TEXT, fact INTEGER, PRIMARY KEY (source, fact)) WITHOUT ROWID;
-- The same events as Arrow columns, each row continuing where the one before it ends.
CREATE TABLE fact_blocks (last_fact INTEGER PRIMARY KEY, block BLOB);

-- This machine's source files as they were when last mined. Not derived from the log: without
-- it a file is read again and found to hold nothing new.
CREATE TABLE fingerprints (path BLOB PRIMARY KEY, fingerprint TEXT, outcome TEXT) WITHOUT ROWID;
-- Likewise: how far a transcript was read, by a hash of its path. See ingest/mining/bookmarks.py.
CREATE TABLE bookmarks (file TEXT PRIMARY KEY, bytes_read INTEGER, sealed BLOB);
"""


def connect(path: Path | None, *, mode: str = "rw") -> sqlite3.Connection:
    """Opens an existing file, or an empty database in memory."""
    target = ":memory:" if path is None else f"{path.absolute().as_uri()}?mode={mode}"
    connection = sqlite3.connect(
        target, uri=True, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    connection.create_function("has_name", 2, lambda names, name: name in name_terms(names))
    connection.create_function("checksum_of", -1, lambda *v: crc32(_encode(v)), deterministic=True)
    connection.create_function("unpacked", 2, unpacked, deterministic=True)
    try:
        # A power cut may lose the last commits, which the log still has.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute("PRAGMA cache_size = -32000")
        connection.execute("PRAGMA journal_size_limit = 0")
        connection.execute("PRAGMA ignore_check_constraints = ON")  # they are for `check_whole`
    except sqlite3.Error:
        connection.close()
        raise
    except UnicodeDecodeError as error:
        connection.close()
        raise DamagedProjectionError("its schema is unreadable") from error
    return connection


def create_tables(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.executescript(f"BEGIN; {_schema_with_checksums()} COMMIT;")


def _schema_with_checksums() -> str:
    """SQLite checks the structure of its pages but not the values in them, unless told how."""

    def add_checksum(table: re.Match[str]) -> str:
        columns = re.findall(r"(\w+) (?:TEXT|INTEGER|BLOB)", table[2])
        total = f"checksum_of({', '.join(columns)})"
        # With `=`, a row that damage has left without a checksum would pass.
        column = f"checksum INTEGER AS ({total}) STORED CHECK (checksum IS {total})"
        return f"{table[1]}{column}, {table[2]}"

    return re.sub(r"(CREATE TABLE \w+ \()([^;]+)", add_checksum, SCHEMA)


def checked(rows: Iterable[Any]) -> list[Any]:
    """The rows of a `SELECT *` without their checksums. Raises DamagedProjectionError."""
    found = []
    for row in rows:
        found.append(values := row[1:])
        if row[0] != crc32(_encode(values)):
            raise DamagedProjectionError("a row of the catalog does not match its checksum")
    return found


def check_whole(path: Path) -> None:
    """Every page, index and row, as they are on disk. Raises one of FAILURES."""
    _check(path, ["1"])


def check_small_tables(path: Path) -> None:
    _check(path, set(re.findall(r"CREATE TABLE (\w+)", SCHEMA)) - _LARGE_TABLES)


def _check(path: Path, scopes: Iterable[str]) -> None:
    with closing(connect(path)) as connection, transaction(connection, "DEFERRED"):
        connection.execute("PRAGMA ignore_check_constraints = OFF")
        for scope in scopes:
            (verdict,) = connection.execute(f"PRAGMA integrity_check({scope})").fetchall()[0]
            if verdict != "ok":
                raise DamagedProjectionError(verdict.splitlines()[-1])
        schema = _schema_with_checksums()
        own = "SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%'"
        if any(f"{sql};" not in schema for (sql,) in connection.execute(own)):
            raise DamagedProjectionError("its schema has changed")
        # SQLite's own table of counters has no checksums.
        last = "SELECT seq FROM sqlite_sequence WHERE name = 'span_rows'"
        if connection.execute(f"SELECT 1 FROM spans WHERE span > coalesce(({last}), 0)").fetchone():
            raise DamagedProjectionError("its count of spans is too low")


def integer_trace(value: int) -> bytes:
    """How a hash ends in an SQLite file, which may leave out leading zeros."""
    return value.to_bytes(8).lstrip(b"\0")


def files_of(name: str) -> set[str]:
    return {name, f"{name}-wal", f"{name}-shm"}


@contextmanager
def unlogged(connection: sqlite3.Connection) -> Iterator[None]:
    """For a new file that is thrown away on any failure: each page is written once, not twice."""
    connection.execute("PRAGMA journal_mode = OFF")
    connection.execute("PRAGMA synchronous = OFF")
    yield
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA journal_mode = WAL")  # a commit, so it syncs the file


@contextmanager
def transaction(connection: sqlite3.Connection, mode: str = "IMMEDIATE") -> Iterator[None]:
    connection.execute(f"BEGIN {mode}")
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Puts off Ctrl-C, which SQLite would report as damage if it came in one of our functions."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            raise KeyboardInterrupt


def read_meta(connection: sqlite3.Connection, name: str) -> str | None:
    rows = checked(connection.execute("SELECT * FROM meta WHERE name = ?", (name,)))
    return rows[0][1] if rows else None


def write_meta(connection: sqlite3.Connection, name: str, value: str) -> None:
    connection.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))


def is_damage(error: Exception) -> bool:
    """Tells a bad file from a busy or full one, which a rebuild would not cure.

    "Read-only" counts as damage: one bit of the header makes a file so.
    """
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
    return code == sqlite3.SQLITE_IOERR_SHORT_READ or code & 0xFF not in (
        sqlite3.SQLITE_BUSY,
        sqlite3.SQLITE_LOCKED,
        sqlite3.SQLITE_FULL,
        sqlite3.SQLITE_IOERR,
        sqlite3.SQLITE_NOMEM,
        sqlite3.SQLITE_PERM,
        sqlite3.SQLITE_PROTOCOL,
    )
