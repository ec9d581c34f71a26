"""Any file that is not the log may be cut short or have a bit flipped."""

import os
import re
import shutil
import signal
import sqlite3
from contextlib import closing
from random import Random

import pytest

from eventlog.events import FactAsserted
from eventlog.log import EventLog
from mnemolog import Memory
from projections.catalog import database
from projections.facts.names import fact_key
from tests.support.stores import append, cut, files_holding, flip, found, note, segment_files, texts


def observe(memory):
    hits = [memory.search("kiln 7", mode=mode).results for mode in ("keyword", "vector")]
    facts = sorted(fact.object for fact in memory.kg_query("kiln").facts)
    status = memory.status()
    return [top and top[0].text for top in hits], facts, status.chunks, status.embedded


def catalog_file(store):
    [path] = store.glob("projections/catalog/*/catalog.sqlite")
    return path


def was_rebuilt(result):
    return any("catalog was rebuilt" in line for line in (*result.notices, *_healed(result)))


def _healed(result):
    return getattr(result, "healed", ())


def spoil(store, value):
    """Damage to each copy of a value, which leaves SQLite's own structure whole."""
    path = catalog_file(store)
    assert value in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(value, value[:-1] + bytes([value[-1] ^ 1])))


@pytest.mark.slow
def test_every_derived_file_in_turn_is_damaged_and_heals(store, embedder, tmp_path, monkeypatch):
    monkeypatch.setattr("projections.facts.fact_rows.BLOCK_EVENTS", 2)
    facts = [
        FactAsserted(
            key=fact_key("kiln", "holds", thing, None),
            subject="kiln",
            predicate="holds",
            object=thing,
            verb="add",
        )
        for thing in ("cups", "jugs", "tiles")
    ]
    append(EventLog(store), *(f"kiln {number}" for number in range(20)), *facts)
    with Memory(store, embedder=embedder) as memory:
        memory.rebuild()
        memory.add("a last note")
        expected = observe(memory)
    whole = shutil.copytree(store, tmp_path / "whole")
    files = [
        path.relative_to(store)
        for folder in ("projections", "cache")
        for path in sorted((store / folder).rglob("*"))
        if path.is_file() and path.stat().st_size
    ]
    assert {".sqlite", ".sqlite-wal", ".hnsw", ".idx"} <= {f.suffix for f in files}

    random = Random(3)
    for file in files:
        for damage in (cut, lambda path: flip(path, random.randrange(path.stat().st_size))):
            shutil.rmtree(store)
            shutil.copytree(whole, store)
            damage(store / file)
            with Memory(store, embedder=embedder) as memory:
                if file.name == "catalog.sqlite":  # damage that hides a row waits for this
                    memory.verify()
                if (seen := observe(memory)) != expected:  # a lost vector must be computed again
                    assert file.parts[:2] == ("cache", "embeddings"), file
                    assert (seen[0][0], *seen[1:3]) == (expected[0][0], *expected[1:3]), file
                    memory.embed()
                    assert observe(memory) == expected, file
                assert memory.verify().ok, file
                assert memory.verify().healed == [], file


@pytest.fixture
def built(store, memory):
    append(EventLog(store), "kiln")
    memory.rebuild()
    memory.close()
    return memory


def every_row(path):
    with closing(database.connect(path)) as connection:
        tables = re.findall(r"CREATE TABLE (\w+)", database.SCHEMA)
        return [connection.execute(f"SELECT * FROM {name}").fetchall() for name in tables]


def test_the_whole_check_finds_any_flipped_bit_that_changes_a_row(built, store, tmp_path):
    built.kg_add("kiln", "fuel", "gas", source="a label")
    built.forget(built.add("a second note").id)
    built.rebuild()
    built.close()
    whole, path = catalog_file(store).read_bytes(), tmp_path / "copy.sqlite"
    expected, random, noticed = every_row(catalog_file(store)), Random(5), 0
    used = [offset for offset, byte in enumerate(whole) if byte]
    for offset in random.sample(used, 400):
        flipped = bytearray(whole)
        flipped[offset] ^= 1 << random.randrange(8)
        path.write_bytes(flipped)
        try:
            database.check_whole(path)
        except database.FAILURES:
            noticed += 1
        else:
            assert every_row(path) == expected, offset
    assert noticed > 300


def test_the_whole_check_finds_a_row_that_has_lost_every_column(built, store):
    built.close()
    path, rewrite = catalog_file(store), "UPDATE sqlite_master SET sql = ? WHERE name = 'packs'"
    with closing(database.connect(path)) as connection:
        [(schema,)] = connection.execute("SELECT sql FROM sqlite_master WHERE name = 'packs'")
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute(rewrite, [re.sub(r" AS \(.*\)\),", ",", schema)])
        connection.execute("PRAGMA writable_schema = RESET")
        connection.execute("UPDATE packs SET checksum = NULL, content = NULL")
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute(rewrite, [schema])
    with pytest.raises(database.FAILURES, match="packs"):
        database.check_whole(path)


def test_a_damaged_row_is_healed_when_it_is_read_and_never_reaches_the_log(built, store):
    spoil(store, b"shed")
    [hit] = (result := built.search("kiln")).results
    assert was_rebuilt(result)
    assert hit.wing == "shed"
    built.kg_add("kiln", "fuel", "coal", valid_from="2020")
    built.rebuild()
    built.close()
    spoil(store, b"coal")
    assert was_rebuilt(built.kg_set("kiln", "fuel", "gas"))
    built.rebuild()
    built.close()
    spoil(store, b"shed")
    assert was_rebuilt(built.edit(hit.id, "kiln, mended"))
    assert files_holding(store / "log", "shee", "coam") == []


def test_a_catalog_whose_header_forbids_writing_is_healed_by_the_next_write(built, store):
    flip(catalog_file(store), 18)
    built.add("kiln again")
    assert len(found(built, "kiln")) == 2


def test_verify_heals_what_a_count_does_not_notice(built, store):
    spoil(store, b"shed")
    assert was_rebuilt(built.verify())
    assert built.status().wings == {"shed": 1}


def test_an_erasure_does_not_go_by_a_damaged_catalog(built, store):
    spoil(store, b"shed")
    assert built.erase(wing="shed").erased == 1


def test_a_damaged_row_is_not_rescued_into_the_log(built, store):
    append(EventLog(store), "glaze", "clay")
    built.rebuild()
    built.close()
    with closing(sqlite3.connect(catalog_file(store))) as catalog:
        sql = "SELECT event_id FROM entries WHERE key = ?"
        [(event_id,)] = catalog.execute(sql, [note("glaze").key])
    spoil(store, event_id.encode())
    segment_files(store)[-1].unlink()
    built.repair()
    assert sorted(texts(EventLog(store))) == ["clay", "kiln"]


def test_what_only_a_catalog_of_the_first_release_holds_is_rescued(built, store):
    built.add("glaze")
    built.close()
    with closing(database.connect(catalog_file(store))) as connection:
        connection.executescript(
            "ALTER TABLE entries DROP COLUMN checksum; DELETE FROM meta WHERE name = 'recipe'"
        )
    segment_files(store)[-1].unlink()
    assert built.repair().rescued == 1
    assert sorted(texts(EventLog(store))) == ["glaze", "kiln"]


def test_the_write_ahead_log_stays_short_also_after_a_long_reader(built, store, monkeypatch):
    monkeypatch.setattr("projections.catalog.handle.LOGGED_BYTES", 100_000)
    log, sizes = EventLog(store), []
    with closing(sqlite3.connect(f"{catalog_file(store).as_uri()}?mode=ro", uri=True)) as reader:
        for number in range(12):
            if number in (4, 8):
                reader.execute("BEGIN" if number == 4 else "COMMIT")
                reader.execute("SELECT count(*) FROM spans").fetchall()
            append(log, note(f"kiln {number} " + "clay " * 2000))
            assert not was_rebuilt(built.status())
            built.close()
            sizes.append(os.stat(f"{catalog_file(store)}-wal").st_size)
    assert max(sizes[4:8]) > 100_000 >= max(sizes[8:])
    assert built.verify().healed == []


def test_a_search_tells_of_a_damaged_embedding_cache(hybrid, embedder, store):
    hybrid.add("kiln")
    hybrid.embed()
    hybrid.close()
    [cache] = store.glob("cache/**/vectors.sqlite")
    flip(cache, cache.read_bytes().index(embedder.embed_query("kiln").tobytes()))
    result = hybrid.search("kiln", mode="vector")
    assert any("embedding cache was damaged" in notice for notice in result.notices)
    assert found(hybrid, "kiln", mode="vector") == ["kiln"]


def test_ctrl_c_inside_a_checksum_is_no_damage(built, store, monkeypatch):
    before, crc32 = catalog_file(store), database.crc32

    def interrupted(content):
        if b"glaze" in content:
            signal.raise_signal(signal.SIGINT)
        return crc32(content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(database, "crc32", interrupted)
        built.add("glaze", wing="glaze")
    assert found(built, "glaze") == ["glaze"]
    assert catalog_file(store) == before
