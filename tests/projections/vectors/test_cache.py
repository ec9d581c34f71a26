import os
import random
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from eventlog.errors import InvalidInputError
from projections.vectors.cache import EmbeddingCache
from tests.support.processes import ROOT

VECTORS = np.random.default_rng(1).normal(size=(600, 384)).astype(np.float32)
HASHES = [2**63 - 1 - number * 7919 for number in range(600)]


@pytest.fixture
def cache(tmp_path):
    with closing(EmbeddingCache(tmp_path / "cache")) as cache:
        cache.put(HASHES, VECTORS)
        yield cache


def database(cache):
    return next(cache.folder.glob("*/vectors.sqlite"))


def test_vectors_come_back_in_the_order_asked(cache):
    found, vectors = cache.get([HASHES[9], 5, HASHES[2], HASHES[9]])
    assert found == [HASHES[9], HASHES[2]]
    assert np.array_equal(vectors, VECTORS[[9, 2]])
    assert cache.missing([5, *HASHES]) == {5}
    assert cache.get([5])[0] == []


def test_rows_are_read_in_order_of_arrival_and_stored_once(cache):
    first = cache.rows_after(0, 500)
    cache.put([HASHES[0], 3, 3], VECTORS[5:8])
    rest = cache.rows_after(first.cursor)
    assert first.hashes + rest.hashes == [*HASHES, 3]
    assert np.array_equal(cache.get(HASHES[:1])[1], VECTORS[:1])
    assert len(cache.hashes()) == cache.cursor() == rest.cursor == 601
    assert cache.rows_after(rest.cursor).hashes == []


def test_another_dimension_is_refused(cache):
    with pytest.raises(InvalidInputError, match=r"8 dimensions.*384"):
        cache.put([1], VECTORS[:1, :8])


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_files_are_private(cache):
    assert {path.stat().st_mode & 0o077 for path in cache.folder.rglob("*")} == {0}


def test_discarded_bytes_leave_the_disk_while_others_have_it_open(cache):
    def on_disk(row):
        files = [path for path in cache.folder.rglob("*") if path.is_file()]
        # Not the shared-memory file: closing it here would drop this process's locks.
        contents = (path.read_bytes() for path in files if not path.name.endswith("-shm"))
        return any(VECTORS[row, :8].tobytes() in content for content in contents)

    with closing(EmbeddingCache(cache.folder)) as other:
        epoch = other.epoch()
        cache.discard([12345])
        assert other.epoch() == epoch
        cache.put([7], VECTORS[7:8])
        cache.discard([7, *HASHES[:300]])
        assert other.epoch() != epoch
        assert other.missing(HASHES) == set(HASHES[:300])
        assert on_disk(300)
        assert not any(on_disk(row) for row in range(0, 300, 7))


def test_no_vector_is_lost_that_is_put_during_a_discard(cache):
    with closing(EmbeddingCache(cache.folder)) as other, ThreadPoolExecutor(1) as pool:
        putting = pool.submit(lambda: [other.put([key], VECTORS[:1]) for key in range(40)])
        for key in HASHES[:4]:
            cache.discard([key])
        putting.result()
    assert cache.missing([*range(40), *HASHES]) == set(HASHES[:4])


def test_a_damaged_row_is_missing_and_the_rest_are_kept(cache):
    epoch = cache.epoch()
    cache.close()
    content = bytearray(database(cache).read_bytes())
    content[content.index(VECTORS[40].tobytes()) + 100] ^= 1
    database(cache).write_bytes(content)
    assert cache.missing(HASHES) == {HASHES[40]}
    assert cache.epoch() != epoch
    cache.put(HASHES, VECTORS)
    assert np.array_equal(cache.get(HASHES)[1], VECTORS)


@pytest.mark.parametrize(("share", "kept"), [(0, 0), (0.00005, 0), (0.5, 200), (0.99, 500)])
def test_a_truncated_file_heals(cache, share, kept):
    epoch = cache.epoch()
    cache.close()
    os.truncate(database(cache), int(database(cache).stat().st_size * share))
    assert kept <= len(HASHES) - len(cache.missing(HASHES)) < 600
    assert cache.epoch() != epoch
    cache.put(HASHES, VECTORS)
    assert np.array_equal(cache.get(HASHES)[1], VECTORS)


def test_flipped_bits_never_give_a_wrong_vector(cache, tmp_path):
    cache.close()
    content = database(cache).read_bytes()
    rng = random.Random(3)
    # SQLite's own structure: the file's header, the schema, and each page's header.
    places = [*range(16, 110, 3), *range(16100, 16384, 12)]
    places += [page * 16384 + rng.randrange(14) for page in (1, 1, 2, 2, 3, 3, 4, 9, 30)]
    for place in places:
        with closing(EmbeddingCache(shutil.copytree(cache.folder, tmp_path / "copy"))) as copy:
            damaged = bytearray(content)
            damaged[place] ^= 1 << rng.randrange(8)
            database(copy).write_bytes(damaged)
            found, vectors = copy.get(HASHES)
            assert vectors.tobytes() == VECTORS[np.isin(HASHES, found)].tobytes()
            copy.put([1, *HASHES], VECTORS[[0, *range(600)]])
            assert np.array_equal(copy.get(HASHES)[1], VECTORS), place
        shutil.rmtree(copy.folder)


def test_rows_lost_without_a_trace_change_the_epoch(cache):
    epoch = cache.epoch()
    cache.close()
    with closing(sqlite3.connect(database(cache))) as raw, raw:
        raw.execute("DELETE FROM vectors WHERE arrival > 590")
    assert cache.epoch() != epoch
    assert len(cache.hashes()) == 590


def test_the_folder_may_be_deleted_while_open(cache):
    epoch = cache.epoch()
    shutil.rmtree(cache.folder)
    assert len(cache.hashes()) == 0
    assert cache.epoch() != epoch


def test_processes_and_threads_share_a_new_cache(tmp_path):
    script = """if True:
        import sys, pathlib, numpy
        from projections.vectors.cache import EmbeddingCache
        cache = EmbeddingCache(pathlib.Path(sys.argv[1]))
        for key in range(int(sys.argv[2]), int(sys.argv[2]) + 60):
            cache.put([key], numpy.full((1, 4), key, "f4"))
    """
    command = [sys.executable, "-c", script, tmp_path]
    writers = [subprocess.Popen([*command, str(start)], cwd=ROOT) for start in (0, 40, 80)]
    with closing(EmbeddingCache(tmp_path)) as cache, ThreadPoolExecutor(4) as pool:
        epoch = cache.epoch()
        list(pool.map(lambda key: cache.put([key], np.full((1, 4), key, "f4")), range(120, 200)))
        assert [writer.wait() for writer in writers] == [0, 0, 0]
        assert cache.get(range(200))[1][:, 0].tolist() == list(range(200))
        assert (len(cache.hashes()), cache.epoch()) == (200, epoch)
