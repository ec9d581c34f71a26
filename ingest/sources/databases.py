"""Another program's SQLite database, which may be in use and is never changed."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from operator import methodcaller
from pathlib import Path
from typing import Any

from eventlog.errors import InvalidInputError
from ingest.sources import limits
from ingest.sources.source import Problem, Record, Source, SourceFile, StoredSession
from ingest.sources.values import Json, parse_json

_MARK = b"SQLite format 3\0"
_JOURNAL_MODE = slice(18, 20)
_WAL, _ROLLBACK = b"\2\2", b"\1\1"
_KNOWN_NAMES = ("state.vscdb", "opencode.db", "kilo.db", "webui.db")
_WAIT_SECONDS = 2
_decoded = methodcaller("decode", "utf-8", "replace")


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.text_factory = _decoded

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        """All at once, since an open cursor would keep the database's owner from writing."""
        with _errors():
            return self._connection.execute(sql, parameters).fetchall()

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", table)}


@contextmanager
def opened(file: SourceFile) -> Iterator[Database]:
    with _errors(), closing(_connect(file)) as connection:
        yield Database(connection)


def _connect(file: SourceFile) -> sqlite3.Connection:
    path = Path(file.path)
    if file.on_disk and SourceFile.alone(path).head_bytes.startswith(_MARK):
        # A reader would leave a write-ahead log of its own beside a database that is at rest.
        at_rest = file.head_bytes[_JOURNAL_MODE] == _WAL and not os.path.exists(f"{path}-wal")
        address = f"{path.absolute().as_uri()}?mode=ro&immutable={at_rest:d}"
        return sqlite3.connect(address, uri=True, timeout=_WAIT_SECONDS)
    with file.open_bytes() as stream:  # in memory, so that its login tokens reach no other file
        content = bytearray(stream.read(limits.MAX_RECORD_CHARACTERS + 1))
    if len(content) > limits.MAX_RECORD_CHARACTERS:
        raise InvalidInputError(f"{limits.TOO_LARGE}; unpack it first")
    content[_JOURNAL_MODE] = _ROLLBACK
    connection = sqlite3.connect(":memory:")
    connection.deserialize(content)
    return connection


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InvalidInputError(f"cannot read the database: {cause}") from error


@lru_cache(maxsize=1)
def tables_of(file: SourceFile) -> frozenset[str]:
    """Empty unless it is a database. One that cannot be read fails only under a known name."""
    if not file.head_bytes.startswith(_MARK):
        return frozenset()
    try:
        with opened(file) as database:
            return frozenset(name for (name,) in database.rows("SELECT name FROM sqlite_master"))
    except InvalidInputError:
        if file.path.name in _KNOWN_NAMES:
            raise
        return frozenset()


def object_in(value: object, name: str, problems: list[Problem]) -> Json:
    """The JSON in a column. A null is a deleted row; anything else but an object is damage."""
    parsed = parse_json(_decoded(value) if isinstance(value, bytes) else str(value))
    if isinstance(parsed, dict):
        return parsed
    if value is not None:
        problems.append(Problem(f"the row {name[:200]!r} is not a JSON object"))
    return {}


def database_source(
    format: str,
    version: int,
    recognises: Callable[[SourceFile], bool],
    list_sessions: Callable[[Database, SourceFile], Iterator[StoredSession]],
) -> Source:
    def sessions(file: SourceFile) -> Iterator[StoredSession]:
        with opened(file) as database:
            yield from list_sessions(database, file)

    def read(file: SourceFile) -> Iterator[Record]:
        for session in sessions(file):
            yield from session.read()

    return Source(
        format=format, version=version, recognises=recognises, read=read, sessions=sessions
    )
