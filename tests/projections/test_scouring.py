import sqlite3
from contextlib import closing
from random import Random

import pytest

from projections.scouring import scour
from tests.support.seeds import SEEDS


@pytest.fixture
def path(tmp_path):
    return tmp_path / "words.sqlite"


@pytest.fixture
def database(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;"
            "CREATE TABLE words (word TEXT UNIQUE, padding BLOB)"
        )
        yield database


def left(path, words):
    content = b"".join(file.read_bytes() for file in path.parent.iterdir())
    # A copy may have been partly overwritten.
    return [word for word in words if word[:8].encode() in content or word[8:].encode() in content]


def add(database, random, count):
    words = [random.randbytes(8).hex() for _ in range(count)]
    rows = [(word, b"." * random.choice([0, 40, 40, 900])) for word in words]
    database.execute("BEGIN")
    database.executemany("INSERT INTO words VALUES (?, ?)", rows)
    database.execute("COMMIT")
    return words


@pytest.mark.parametrize("seed", range(SEEDS))
def test_it_clears_what_secure_delete_leaves(path, database, seed):
    random = Random(seed)

    def left_by_deleting():
        doomed = [(word,) for word in random.sample(add(database, random, 500), 300)]
        database.executemany("DELETE FROM words WHERE word = ?", doomed)
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return left(path, [word for (word,) in doomed])

    stale = next(filter(None, (left_by_deleting() for _ in range(30))))
    rows = database.execute("SELECT * FROM words ORDER BY word").fetchall()  # now it holds them
    assert scour(path, dict.fromkeys(map(str.encode, stale), 0))
    assert database.execute("SELECT * FROM words ORDER BY word").fetchall() == rows
    add(database, random, 100)  # it writes pages back
    assert left(path, stale) == []
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_it_counts_each_trace(path, database):
    [word] = add(database, Random(1), 1)
    assert [scour(path, {word.encode(): count}) for count in (1, 2, 3)] == [False, True, False]


def test_it_gives_up_while_an_earlier_state_is_read(path, database):
    add(database, Random(1), 1)
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM words").fetchall()
        database.execute("DELETE FROM words")
        assert not scour(path, {})
    assert scour(path, {})


def test_it_clears_no_row_of_a_page_whose_header_is_damaged(path, database):
    words = add(database, Random(1), 1)
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    content = bytearray(path.read_bytes())
    content[4096 + 5 : 4096 + 7] = (4095).to_bytes(2)  # where the table's cells begin
    path.write_bytes(content)
    assert not scour(path, {})
    assert path.read_bytes().count(words[0].encode()) == 2
