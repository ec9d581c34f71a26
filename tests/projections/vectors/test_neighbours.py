import os
import subprocess
import sys
import threading
from contextlib import closing, nullcontext

import hnswlib
import numpy as np
import pytest

from eventlog.errors import InvalidInputError, StorageError
from projections.generations import Generations
from projections.vectors import brute_force, saved_graph
from projections.vectors import neighbours as graph_module
from projections.vectors.cache import EmbeddingCache
from projections.vectors.neighbours import VectorGraph
from tests.support.processes import ROOT

VECTORS = np.random.default_rng(1).normal(size=(2000, 24)).astype(np.float32)
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)
HASHES = [2**63 - 1 - number * 7919 for number in range(2000)]


@pytest.fixture(autouse=True)
def walking_small_graphs(monkeypatch):
    monkeypatch.setattr(graph_module, "FEW_ROWS", 0)


@pytest.fixture
def cache(tmp_path):
    with closing(EmbeddingCache(tmp_path / "cache")) as cache:
        yield cache


@pytest.fixture
def folder(tmp_path, cache):
    """A saved graph of the first 1,000 vectors."""
    put(cache, 0, 1000)
    assert VectorGraph(tmp_path / "graph", cache).save()
    return tmp_path / "graph"


def put(cache, start, end):
    cache.put(HASHES[start:end], VECTORS[start:end])


def assert_best(hits, query, rows, k):
    rows = np.array(rows)
    scores = VECTORS[rows] @ query
    order = np.argsort(-scores)[:k]
    assert {key for key, _ in hits} == {HASHES[row] for row in rows[order]}
    assert [score for _, score in hits] == pytest.approx(scores[order].tolist(), abs=1e-5)


def assert_answers(graph, rows):
    """Asks often enough to pass from scanning to the loaded graph."""
    for query in VECTORS[-graph_module.SCANS_BEFORE_LOADING - 2 :]:
        assert_best(graph.nearest(query, 10), query, rows, 10)


def test_an_empty_cache_has_no_neighbours_and_nothing_to_save(tmp_path, cache):
    graph = VectorGraph(tmp_path / "graph", cache)
    assert graph.nearest(VECTORS[0], 5) == graph.exact(VECTORS[0], HASHES, 5) == []
    assert (graph.save(force=True), graph.notices) == (False, [])


@pytest.mark.parametrize("k", [0, 1, 50, 999, 1000, 20_000])
def test_the_graph_and_the_growing_tail_are_searched_together(folder, cache, k):
    graph = VectorGraph(folder, cache)
    for end in (1000, 1001, 1002, 1400, 1500):
        put(cache, 1000, end)
        assert_best(graph.nearest(VECTORS[end - 1], k), VECTORS[end - 1], range(end), k)


@pytest.mark.parametrize("rows", [range(990, 1010), range(0, 1500, 3), range(1100, 1500)])
@pytest.mark.parametrize("form", [list, set, np.array])
def test_exact_compares_only_the_given_hashes(folder, cache, rows, form):
    put(cache, 1000, 1500)
    graph = VectorGraph(folder, cache)
    hashes = form([5, HASHES[1999], *(HASHES[row] for row in rows)] * 2)
    for query, k in zip(VECTORS, (1, 10, 100, 5000), strict=False):
        assert_best(graph.exact(query, hashes, k), query, rows, k)


def test_a_small_graph_is_compared_whole_and_never_loaded(folder, cache, monkeypatch):
    monkeypatch.setattr(graph_module, "FEW_ROWS", 1000)
    graph = VectorGraph(folder, cache)
    with monkeypatch.context() as patch:
        patch.delattr(saved_graph.SavedGraph, "load_index")
        assert_answers(graph, range(1000))
    put(cache, 1000, 1100)
    assert_answers(graph, range(1100))
    assert len(graph.nearest(VECTORS[0], 5000)) == 1100
    assert_best(graph.exact(VECTORS[0], HASHES[500:], 10), VECTORS[0], range(500, 1100), 10)
    graph.discard(HASHES[:200])
    assert_answers(graph, range(200, 1100))


def test_a_tail_is_saved_when_it_is_worth_it(folder, cache):
    graph = VectorGraph(folder, cache)
    assert not graph.save(force=True)
    put(cache, 1000, 1255)
    assert not graph.save()
    put(cache, 1255, 1256)
    assert graph.save()
    put(cache, 1256, 1257)
    assert graph.save(force=True)
    assert saved_graph.SavedGraph(Generations(folder).current()).manifest.rows == 1257
    assert_answers(graph, range(1257))
    assert_answers(VectorGraph(folder, cache), range(1257))
    if os.name != "nt":
        assert {path.stat().st_mode & 0o077 for path in folder.rglob("*")} == {0}


@pytest.mark.parametrize("name", ["*/graph.hnsw", "*/codes.bin", "*/manifest", "CURRENT"])
@pytest.mark.parametrize("damage", ["truncate", "flip", "flip in a large file"])
def test_a_damaged_file_is_reported_and_replaced(folder, cache, monkeypatch, name, damage):
    path = next(folder.glob(name))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content[: len(content) // 2] if damage == "truncate" else content)
    if "large" in damage:
        monkeypatch.setattr(saved_graph, "CHECK_AT_ONCE_BYTES", 0)
    reader = VectorGraph(folder, cache)
    assert_answers(reader, range(1000))
    assert len(reader.notices) == 1
    assert "damaged" in reader.notices[0]

    assert VectorGraph(folder, cache).save()
    reader.notices.clear()
    assert_answers(reader, range(1000))
    assert reader.notices == []


@pytest.mark.parametrize("name", ["graph.hnsw", "codes.bin"])
def test_a_save_does_not_carry_damage_forward(folder, cache, monkeypatch, name):
    monkeypatch.setattr(saved_graph, "CHECK_AT_ONCE_BYTES", 0)
    path = next(folder.glob(f"*/{name}"))
    path.write_bytes(bytes(path.stat().st_size))
    put(cache, 1000, 1300)
    assert VectorGraph(folder, cache).save()
    assert_answers(VectorGraph(folder, cache), range(1300))


def test_other_parameters_make_a_graph_outdated(folder, cache, monkeypatch):
    monkeypatch.setattr(saved_graph, "PARAMETERS", "format=2")
    graph = VectorGraph(folder, cache)
    assert graph.save()
    assert "another version" in graph.notices[0]


@pytest.mark.parametrize("discarded", [400, 1000])
def test_discarded_vectors_leave_running_searches_and_the_files(folder, cache, discarded):
    graph = VectorGraph(folder, cache)
    assert_answers(graph, range(1000))
    cache.discard(HASHES[:discarded])
    assert {key for key, _ in graph.nearest(VECTORS[0], 1000)} == set(HASHES[discarded:1000])
    assert "out of date" in graph.notices[0]
    graph.rebuild()
    assert not any(VECTORS[0].tobytes() in path.read_bytes() for path in folder.glob("*/*"))
    put(cache, 1000, 1300)
    assert graph.save()
    assert_answers(VectorGraph(folder, cache), range(discarded, 1300))


def test_a_short_write_leaves_the_old_graph_serving(folder, cache, monkeypatch):
    save_index = hnswlib.Index.save_index

    def run_out_of_space(index, path):
        save_index(index, path)
        os.truncate(path, 5000)

    graph = VectorGraph(folder, cache)
    assert_answers(graph, range(1000))
    before = set(folder.iterdir())
    put(cache, 1000, 1300)
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="disk full"):
        patch.setattr(hnswlib.Index, "save_index", run_out_of_space)
        graph.save()
    assert set(folder.iterdir()) == before
    assert_answers(graph, range(1300))
    assert graph.save()
    assert graph.notices == []


def test_a_save_in_progress_blocks_neither_searches_nor_other_saves(folder, cache, monkeypatch):
    started, proceed = threading.Event(), threading.Event()

    def write_slowly(*arguments):
        started.set()
        assert proceed.wait(30)
        return saved_graph.write_graph(*arguments)

    monkeypatch.setattr(graph_module, "write_graph", write_slowly)
    graph = VectorGraph(folder, cache)
    put(cache, 1000, 1300)
    saver = threading.Thread(target=graph.save)
    saver.start()
    assert started.wait(30)
    assert_answers(graph, range(1300))
    assert not VectorGraph(folder, cache).save()
    cache.discard(HASHES[:100])
    proceed.set()
    saver.join()
    fresh = VectorGraph(folder, cache)
    assert_answers(fresh, range(100, 1300))
    assert fresh.notices == []


def test_searches_follow_another_process_as_it_saves(folder, cache):
    script = """if True:
        import sys, pathlib, numpy
        from projections.vectors.cache import EmbeddingCache
        from projections.vectors.neighbours import VectorGraph
        cache = EmbeddingCache(pathlib.Path(sys.argv[1]))
        graph = VectorGraph(pathlib.Path(sys.argv[2]), cache)
        for key in range(24):
            cache.put([key], numpy.eye(24, dtype="f4")[key : key + 1])
            assert graph.save(force=True)
    """
    graph = VectorGraph(folder, cache)
    writer = subprocess.Popen([sys.executable, "-c", script, cache.folder, folder], cwd=ROOT)
    while writer.poll() is None:
        assert graph.nearest(VECTORS[3], 5)[0][0] == HASHES[3]
    assert writer.returncode == 0
    assert [graph.nearest(axis, 1)[0][0] for axis in np.eye(24, dtype="f4")] == list(range(24))
    assert graph.notices == []


def test_a_query_of_another_dimension_is_refused(folder, cache):
    with pytest.raises(InvalidInputError, match=r"8 dimensions.*24"):
        VectorGraph(folder, cache).nearest(VECTORS[0, :8], 5)


def test_without_hnswlib_vectors_are_scanned_until_it_is_installed(cache, folder, monkeypatch):
    graph = VectorGraph(folder, cache)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "hnswlib", None)  # as if it were not installed
        assert_answers(graph, range(1000))
        assert graph.notices == []
        for end in (1400, 1800):
            put(cache, end - 400, end)
            assert graph.save() and not graph.save()
            assert_answers(graph, range(end))
        graph.verify()
        assert not list(folder.rglob(saved_graph.GRAPH))
        patch.setattr(graph_module, "SLOW_SCAN_ROWS", 1800)
        large = VectorGraph(folder, cache)
        assert_answers(large, range(1800))
        (notice,) = large.notices
        assert "hnswlib is not installed" in notice

    assert_answers(graph, range(1800))
    assert graph.save() and not graph.save()
    assert list(folder.rglob(saved_graph.GRAPH))
    assert_answers(graph, range(1800))
    assert graph.notices == []


@pytest.mark.parametrize("shared", [0, 3])
def test_a_sketch_of_a_subset_finds_its_nearest_and_follows_its_growth(
    tmp_path, cache, monkeypatch, shared
):
    # In 40 topics, and with `shared` in a narrow cone like E5's.
    chance = np.random.default_rng(2)
    vectors = np.tile(chance.normal(size=(40, 100)), (50, 1)) + chance.normal(size=(2000, 100))
    vectors = (vectors + shared * chance.normal(size=100)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cache.put(HASHES[:1900], vectors[:1900])
    monkeypatch.setattr(brute_force, "SKETCH_FROM_ROWS", 1000)
    monkeypatch.setitem(sys.modules, "hnswlib", None)
    graph, subset = (
        VectorGraph(tmp_path / "graph", cache),
        brute_force.Subset(np.array(HASHES[:1500])),
    )
    assert graph.save()
    scanned, candidates = [], brute_force.Codes.candidates
    monkeypatch.setattr(
        brute_force.Codes,
        "candidates",
        lambda *own: scanned.append(len(own[3])) or candidates(*own),
    )
    for query in vectors[1500:1520]:
        best = [HASHES[row] for row in np.argsort(-vectors[:1500] @ query)[:5]]
        assert [key for key, _ in graph.nearest(query, 5, subset)] == best
    assert scanned[0] == 1500 and max(scanned[1:]) < 400

    cache.put(HASHES[1900:], vectors[1900:])
    subset.add(np.array([HASHES[row] for row in (7, 1600, 1600, 1950)]))
    for row in (7, 1600, 1950):  # in the sketch, among the other codes, in the tail
        first, second = graph.nearest(vectors[row], 2, subset)
        assert first[0] == HASHES[row] != second[0]


@pytest.mark.parametrize("is_being_replaced", [False, True])
def test_a_graph_that_an_erasure_is_replacing_is_not_called_damaged(
    folder, cache, is_being_replaced
):
    graph = VectorGraph(folder, cache)
    with Generations(folder).exclusive() if is_being_replaced else nullcontext():
        cache.discard(HASHES[:1])
        assert_answers(graph, range(1, 1000))
    assert bool(graph.notices) != is_being_replaced
