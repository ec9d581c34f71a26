"""One model's vectors by text hash, shared by any number of processes and threads."""

from __future__ import annotations

import os
import sqlite3
import struct
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from zlib import crc32

import msgspec

from eventlog.disk import storage_errors, touch_private
from eventlog.errors import InvalidInputError, ModelUnavailableError, StorageError
from eventlog.keys import random_key
from eventlog.locks import PATIENCE_SECONDS
from projections.catalog.database import (
    FAILURES,
    files_of,
    integer_trace,
    is_damage,
    transaction,
    unlogged,
)
from projections.generations import Generations
from projections.kept import Kept
from projections.vectors.dimensions import cache_name, identity_and_dimension, name_in_use

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Result = TypeVar("Result")
Row = tuple[int, int, int, bytes]

DATABASE = "vectors.sqlite"
# The last row committed. SQLite drops a damaged write-ahead log in silence; this shows the loss.
HIGH_WATER = "high-water"
BATCH_ROWS = 4096

_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
CREATE TABLE vectors (
    arrival INTEGER PRIMARY KEY, hash INTEGER NOT NULL UNIQUE, checksum INTEGER, vector BLOB);
CREATE TABLE state (epoch TEXT);
"""
_SELECT = "SELECT arrival, hash, checksum, vector FROM vectors"
_FIND = f"{_SELECT} WHERE hash IN (SELECT value FROM json_each(?))"
_OTHERS = "hash NOT IN (SELECT value FROM json_each(?))"
_INSERT = "INSERT INTO vectors VALUES (?, ?, ?, ?) ON CONFLICT (hash) DO NOTHING"
_ROW_KEY = struct.Struct("<qq")
_ATTEMPTS = 3


class DimensionError(ModelUnavailableError, InvalidInputError):
    """A server has put another model behind the same name. Release 0.1 raised the second base."""

    def __init__(self, given: int, stored: int) -> None:
        super().__init__(
            f"the model gave {given} dimensions, but the stored vectors have {stored}: put the "
            "earlier model back, or embed anew with `mnemolog rebuild --model NAME --endpoint URL`"
        )


class Rows(NamedTuple):
    """Rows in order of arrival. `cursor` continues after them, within this `epoch` only."""

    hashes: list[int]
    vectors: NDArray[np.float32]
    cursor: int
    epoch: str


class EmbeddingCache:
    """Every row read is checked. On any damage the intact rows move to a new file and epoch."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.notices: list[str] = []
        self._named_dimension = identity_and_dimension(folder.name)[1]
        self._generations = Generations(folder)
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None
        self._generation: Path | None = None
        self._kept, self._kept_in = Kept[int, bytes](), ""  # and their epoch

    def epoch(self) -> str:
        """Changes whenever rows were lost or discarded."""
        if (epoch := self._run(_epoch)) != self._kept_in:
            self._kept, self._kept_in = Kept(), epoch
        return epoch

    def cursor(self) -> int:
        """The cursor after the last row."""
        return self._run(_last_arrival)

    def dimension(self) -> int:
        """0 while it would take any."""
        return self._run(self._dimension)

    def hashes(self) -> list[int]:
        """Of every vector. Reads the whole cache."""
        return self._run(lambda database: [row[1] for row in _every_row(database)])

    def hashes_unchecked(self, *, by_index: bool = False) -> list[int]:
        """In a quarter of the time. A hash that is damaged is then `missing`.

        `by_index` reads no vector at all, so damage may hide one.
        """
        source = "vectors" if by_index else "vectors NOT INDEXED"
        query = f"SELECT json_group_array(coalesce(CAST(hash AS INTEGER), 0)) FROM {source}"
        listed = self._run(lambda database: _value(database, query))
        return msgspec.json.decode(listed, type=list[int])

    def missing(self, hashes: Iterable[int]) -> set[int]:
        wanted = set(hashes)
        return wanted - self._run(lambda database: {row[1] for row in _find(database, wanted)})

    def get(self, hashes: Iterable[int]) -> tuple[list[int], NDArray[np.float32]]:
        """The hashes found, once each and in the order given, and a row for each.

        What it has read before, it gives until a call of `epoch` finds a new one.
        """
        wanted = dict.fromkeys(hashes)

        def load(new: list[int]) -> dict[int, bytes]:
            return self._run(lambda database: {row[1]: row[3] for row in _find(database, new)})

        vectors = self._kept.holding(wanted, load)
        found = [key for key in wanted if key in vectors]
        return found, _matrix([vectors[key] for key in found])

    def rows_after(self, cursor: int, limit: int = BATCH_ROWS) -> Rows:
        """Up to `limit` rows that arrived after `cursor`; 0 starts at the first."""

        def read(database: sqlite3.Connection) -> Rows:
            with transaction(database, "DEFERRED"):
                rows = _checked(_after(database, cursor, limit))
                epoch = _epoch(database)
            hashes, vectors = [row[1] for row in rows], _matrix([row[3] for row in rows])
            return Rows(hashes, vectors, rows[-1][0] if rows else cursor, epoch)

        return self._run(read)

    def put(self, hashes: Sequence[int], vectors: NDArray[np.float32]) -> None:
        """Stores the vectors durably. A hash that is already there keeps its vector."""
        if len(hashes) != len(vectors):
            raise ValueError(f"{len(hashes)} hashes for {len(vectors)} vectors")
        if not len(hashes):
            return
        vectors = vectors.astype("<f4", copy=False)
        blobs = {int(key): vector.tobytes() for key, vector in zip(hashes, vectors, strict=True)}

        def write(database: sqlite3.Connection) -> None:
            with self._writing(database):
                if (stored := self._dimension(database)) not in (0, vectors.shape[1]):
                    raise DimensionError(vectors.shape[1], stored)
                # Only new rows are numbered, so that cursors differ by a count of rows.
                known = {row[1] for row in _find(database, blobs)}
                pairs = (pair for pair in blobs.items() if pair[0] not in known)
                rows = (
                    (arrival, key, _checksum(arrival, key, blob), blob)
                    for arrival, (key, blob) in enumerate(pairs, _last_arrival(database) + 1)
                )
                database.executemany(_INSERT, rows)
                last = _last_arrival(database)
            self._set_high_water(last)

        self._run(write)

    def cursor_without(self, hashes: Iterable[int], cursor: int) -> int:
        """What `cursor` becomes once these are discarded, since their numbers may be used again."""
        query = (
            f"SELECT arrival FROM vectors WHERE arrival <= ? AND {_OTHERS} ORDER BY 1 DESC LIMIT 1"
        )
        values = (cursor, str(list(map(int, hashes))))
        row = self._run(lambda database: database.execute(query, values).fetchone())
        return int(row[0]) if row else 0

    def discard(self, hashes: Iterable[int], *, in_place: bool = False) -> tuple[str, str]:
        """Removes these vectors from the disk, by copying the rest unless `in_place` succeeds.

        Returns the epoch before and after.
        """
        doomed = list(map(int, hashes))

        def erase(database: sqlite3.Connection) -> tuple[str, str]:
            with self._generations.exclusive():
                before = _epoch(database)
                if in_place and self._delete_and_scour(database, doomed):
                    return before, _epoch(database)
                # Even for none: the file may hold a vector whose writer was killed.
                with self._writing(database) as old, self._generations.aside() as folder:
                    return before, _copy_without(old, doomed, _epoch(database), folder)

        epochs = self._run(erase)
        self._run(lambda database: self._set_high_water(_last_arrival(database)))
        with storage_errors(f"erase from {self.folder}"), self._generations.exclusive():
            self._generations.sweep()
        return epochs

    def verify(self) -> None:
        """Reads every page and row, and heals."""

        def check(database: sqlite3.Connection) -> None:
            with transaction(database, "DEFERRED"):
                if _value(database, "PRAGMA integrity_check(1)") != b"ok":
                    raise sqlite3.DatabaseError("its pages do not fit together")
                _epoch(database)
                for _ in _every_row(database):
                    pass

        self._run(check)

    def close(self) -> None:
        """Frees the file. A later call opens it again."""
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    def _dimension(self, database: sqlite3.Connection) -> int:
        first = _checked(_after(database, 0, 1))
        return len(first[0][3]) // 4 if first else self._named_dimension

    def _run(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        cause: Exception | None = None
        with self._lock, storage_errors(f"use the embedding cache {self.folder}"):
            attempts = 0
            while attempts < _ATTEMPTS:
                generation, attempts = self._generations.current(), attempts + 1
                try:
                    if generation is None:
                        self._renew(None)
                        continue
                    return work(self._open(generation))
                except (*FAILURES, FileNotFoundError) as error:
                    cause = error
                    self.close()
                    if generation != self._generations.current():
                        attempts -= 1  # replaced under us, as by each erasure
                        continue
                    if generation is None or not _needs_salvage(error):
                        break
                try:
                    self._renew(generation)
                    self.notices.append(f"the embedding cache was damaged and repaired: {cause}")
                except FAILURES as error:
                    cause = error
                    break
        raise StorageError(f"cannot use the embedding cache {self.folder}: {cause}") from cause

    def _open(self, generation: Path) -> sqlite3.Connection:
        if self._database is None or generation != self._generation:
            self.close()
            high_water = _high_water(generation)  # first, since writers raise it after committing
            self._database, self._generation = _connect(generation), generation
            self._database.execute("PRAGMA cache_size = -32000")
            if _last_arrival(self._database) < min(high_water, _high_water(generation)):
                raise sqlite3.DatabaseError("its latest rows are lost")
        return self._database

    @contextmanager
    def _writing(self, database: sqlite3.Connection) -> Iterator[Path]:
        """A transaction in the current generation, which a discard may replace while this waits."""
        with transaction(database):
            if not self._generation or self._generation != self._generations.current():
                raise FileNotFoundError(self._generation)
            yield self._generation

    def _delete_and_scour(self, database: sqlite3.Connection, hashes: list[int]) -> bool:
        from projections.scouring import scour

        with self._writing(database) as folder:
            if not {*files_of(DATABASE), HIGH_WATER}.issuperset(os.listdir(folder)):
                return False
            if rows := [(arrival,) for arrival, *_ in _find(database, hashes)]:
                self._set_high_water(0)
                database.executemany("DELETE FROM vectors WHERE arrival = ?", rows)
                database.execute("UPDATE state SET epoch = ?", (random_key(),))
        return scour(folder / DATABASE, dict.fromkeys(map(integer_trace, hashes), 0))

    def _set_high_water(self, arrival: int) -> None:
        assert self._generation
        with suppress(OSError):  # a mark that lags only detects less
            touch_private(self._generation / HIGH_WATER)
            with open(self._generation / HIGH_WATER, "r+b") as mark:
                mark.write(arrival.to_bytes(8))

    def _renew(self, damaged: Path | None) -> None:
        """Starts a file under a new name: replacing one that others have open would corrupt it."""
        with self._generations.exclusive():
            if self._generations.current() != damaged:
                return
            with self._generations.aside() as folder, closing(_connect(folder)) as database:
                database.executescript(_SCHEMA)
                with transaction(database):
                    database.execute("INSERT INTO state VALUES (?)", (random_key(),))
                    if damaged:
                        database.executemany(_INSERT, _salvage(damaged))


def name_for_dimension(caches: Path, identity: str, dimension: int) -> str:
    """Of the cache in which such vectors of this model belong."""
    further = cache_name(identity, dimension)
    if name_in_use(caches, identity) == further:
        return further
    with closing(EmbeddingCache(caches / identity)) as first:
        return identity if first.dimension() in (0, dimension) else further


def _connect(generation: Path) -> sqlite3.Connection:
    touch_private(generation / DATABASE)
    database = sqlite3.connect(
        generation / DATABASE,
        timeout=PATIENCE_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    database.text_factory = bytes
    database.execute("PRAGMA secure_delete = ON")
    return database


def _copy_without(source: Path, hashes: list[int], epoch: str, target: Path) -> str:
    """In a third of the time of a VACUUM, which copies there and back. Returns the new epoch."""
    with closing(_connect(target)) as database:
        database.executescript(_SCHEMA)
        with unlogged(database):
            database.execute("ATTACH CAST(? AS TEXT) AS old", [os.fsencode(source / DATABASE)])
            copy = f"INSERT INTO main.vectors SELECT * FROM old.vectors WHERE {_OTHERS}"
            kept = database.execute(copy, [str(hashes)]).rowcount
            if kept != _value(database, "SELECT count(*) FROM old.vectors"):
                epoch = random_key()
            database.execute("DETACH old")
            database.execute("INSERT INTO state VALUES (?)", (epoch,))
    return epoch


def _value(database: sqlite3.Connection, query: str) -> Any:
    row = database.execute(query).fetchone()
    if row is None:
        raise sqlite3.DatabaseError("a row is missing")
    return row[0]


def _epoch(database: sqlite3.Connection) -> str:
    epoch = _value(database, "SELECT epoch FROM state")
    if not (isinstance(epoch, bytes) and epoch.isalnum()):
        raise sqlite3.DatabaseError("its epoch is damaged")
    return epoch.decode()


def _last_arrival(database: sqlite3.Connection) -> int:
    return int(_value(database, "SELECT max(arrival) FROM vectors") or 0)


def _high_water(generation: Path) -> int:
    try:
        return int.from_bytes((generation / HIGH_WATER).read_bytes())
    except FileNotFoundError:
        return 0


def _after(database: sqlite3.Connection, cursor: int, limit: int) -> list[Row]:
    query = f"{_SELECT} WHERE arrival > ? ORDER BY arrival LIMIT ?"
    return database.execute(query, (cursor, limit)).fetchall()


def _every_row(database: sqlite3.Connection) -> Iterator[Row]:
    cursor = database.execute(_SELECT)
    while rows := cursor.fetchmany(BATCH_ROWS):
        yield from _checked(rows)


def _find(database: sqlite3.Connection, hashes: Iterable[int]) -> Iterator[Row]:
    keys = sorted(map(int, hashes))  # neighbours share pages of the index
    for start in range(0, len(keys), BATCH_ROWS):
        batch = str(keys[start : start + BATCH_ROWS])
        yield from _checked(database.execute(_FIND, [batch]).fetchall())


def _checksum(arrival: int, key: int, vector: bytes) -> int:
    return crc32(vector, crc32(_ROW_KEY.pack(arrival, key)))


def _is_intact(row: Row) -> bool:
    arrival, key, checksum, vector = row
    try:
        return checksum == _checksum(arrival, key, vector)
    except (TypeError, struct.error):  # damage can change a value's type
        return False


def _checked(rows: list[Row]) -> list[Row]:
    if not all(map(_is_intact, rows)):
        raise sqlite3.DatabaseError("a row fails its checksum")
    return rows


def _needs_salvage(error: Exception) -> bool:
    """Not if the file only cannot be opened: nothing would be salvaged from it."""
    code = getattr(error, "sqlite_errorcode", 0)
    return code & 0xFF != sqlite3.SQLITE_CANTOPEN and is_damage(error)


def _salvage(generation: Path) -> Iterator[Row]:
    """The rows that can still be read. Each took far longer to compute than it takes to copy.

    SQLite's own `.recover` is part of its shell, which Python does not have.
    """
    with suppress(*FAILURES), closing(_connect(generation)) as database:
        database.execute("PRAGMA writable_schema = ON")  # tolerates a truncated file
        # No more rows fit in the file, so a damaged page cannot make this loop endless.
        most = sum(file.stat().st_size for file in generation.iterdir()) // _ROW_KEY.size
        cursor, stride = 0, 1
        while cursor <= max(most, _high_water(generation)) and stride <= most:
            try:
                query = f"{_SELECT} WHERE arrival > ? ORDER BY arrival"
                for row in database.execute(query, (cursor,)):
                    if _is_intact(row) and row[0] > cursor:
                        cursor, stride = row[0], 1
                        yield row
                return
            except FAILURES:  # step over the damaged pages
                cursor, stride = cursor + stride, stride * 2


def _matrix(blobs: list[bytes]) -> NDArray[np.float32]:
    import numpy as np

    shape = (len(blobs), len(blobs[0]) // 4 if blobs else 0)
    return np.frombuffer(bytearray().join(blobs), "<f4").reshape(shape)
