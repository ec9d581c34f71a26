"""A purge copies what stays. It must leave what a rebuild would, without a rebuild's work."""

import json
import os
import random

import numpy as np
import pytest

from eventlog.keys import text_hash
from projections.facts.fact_rows import fact_columns
from projections.labels.labeller import Labeller
from projections.text import fields, sifting
from projections.vectors.cache import EmbeddingCache
from projections.vectors.neighbours import SCANS_BEFORE_LOADING, VectorGraph
from tests.support.coding import Coding
from tests.support.stores import files_holding, flip, found
from tests.support.transcripts import claude_session, write, write_jsonl

# Numbers that depend on the order of writing, and tables that hold nothing but those and keys.
NUMBERINGS = {"checksum", "span", "chunk", "fact"}
UNCOMPARED = {"meta", "packs", "awaited", "dropped_spans", "erased_from", "fact_blocks"}
UNFILLED = {"corrections", "erased"}


def tables(memory):
    with memory._store.reading() as view:
        names = view.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        content = {"facts as columns": sorted(map(repr, fact_columns(view).to_pylist()))}
        for name in {name for (name,) in names} - UNCOMPARED - {"sqlite_sequence"}:
            columns = {row[1] for row in view.rows(f"PRAGMA table_xinfo({name})")}
            kept = ", ".join(sorted(columns - NUMBERINGS - {"payload"}))
            content[name] = sorted(map(repr, view.rows(f"SELECT {kept} FROM {name}")))
        return content | {"payloads": view.entries_where("1")}


def test_every_table_is_as_after_a_rebuild(memory, store, tmp_path, monkeypatch):
    monkeypatch.setattr("projections.facts.fact_rows.BLOCK_EVENTS", 3)
    monkeypatch.setattr("ingest.mining.miner.SETTLING_NANOSECONDS", -1)
    monkeypatch.setattr("ingest.mining.bookmarks.SMALLEST_BYTES", 0)
    for name in ("heron", "otter"):
        session = Coding(name).ask(f"Mend {name}.").edit(f"{name}.py").reply("Done.")
        session.ask("Undo it.").reply("Undone.").instead("Keep it.").write(tmp_path / name)
        memory.mine(tmp_path / name / "sessions", wing=name)
        memory.mine(write(tmp_path / f"{name}-project" / f"{name}.md", name).parent, wing=name)
        record = {"id": f"{name}-1", "content": f"{name} imported", "type": "note"}
        memory.restricted(wing=name).amcp_import([record])
    for number, name in enumerate(["otter", "heron", "otter", "heron", "heron", "heron", "heron"]):
        memory.kg_add(name, "has", f"thing {number}", wing=name, source=f"{name} said")
    assert {name for name, rows in tables(memory).items() if not rows} == UNFILLED
    with monkeypatch.context() as patch:
        patch.delattr(Labeller, "label")  # which a rebuild needs
        memory.erase(wing="heron")
    memory.kg_add("otter", "has", "one more")
    assert files_holding(store, "heron") == []
    purged = tables(memory)
    memory.rebuild()
    assert purged == tables(memory)


def segments(store):
    [meta] = store.glob("projections/catalog/*/text/*/meta.json")
    return {segment["segment_id"] for segment in json.loads(meta.read_bytes())["segments"]}


@pytest.mark.parametrize("way", ["indexed again", "merged", "not merged after all"])
def test_only_segments_that_hold_the_text_or_held_it_are_redone(
    memory, store, tmp_path, monkeypatch, way
):
    if way != "indexed again":
        monkeypatch.setattr(sifting, "MERGED_FROM_DOCUMENTS", 0)
    if way == "not merged after all":
        monkeypatch.setattr(sifting, "_SEGMENTS_OF_A_MERGE", 3)

    def mine(name, *texts):
        talk = claude_session([*texts, f"{name} one", f"{name} two"], session=name)
        memory.mine(write_jsonl(tmp_path / f"{name}.jsonl", talk))

    mine("first", "the heron flew")
    told = memory.search("heron").results[0].id
    memory.edit(told, "the bird flew")  # now a deleted document holds the word as well
    mine("second")
    mine("third")
    before, indexed, document = segments(store), [], fields.span_document
    monkeypatch.setattr(fields, "span_document", lambda *a: indexed.append(a[1]) or document(*a))
    memory.erase(told)
    neighbours = ["first one", "first two", "second one", "second two"]
    assert sorted(indexed) == neighbours * (way != "merged")
    with memory._store.text.searching() as (_, (searcher, marker)):
        assert [searcher.doc_freq("text", word) for word in ("heron", "flew", "two")] == [0, 0, 3]
        assert (searcher.num_docs, marker.last_span > 0) == (7, True)
    assert len(before & segments(store)) == 1
    assert files_holding(store, "heron", "bird") == []
    assert sorted(found(memory, "one")) == ["first one", "second one", "third one"]
    assert memory.verify().notices == []


def test_the_function_that_an_erased_chunk_began_is_gone_from_its_neighbours(
    memory, store, tmp_path
):
    code = "def heron():\n" + "".join(f"    step_{n} = {n} * 1000 + 17\n" for n in range(70))
    memory.mine(write(tmp_path / "project" / "a.py", code).parent)
    assert len(found(memory, "heron")) > 1
    memory.erase(text="heron")
    assert (files_holding(store, "heron"), bool(found(memory, "step_69"))) == ([], True)


@pytest.mark.parametrize("damaged", ["catalog.sqlite", "text/*/*.term"])
def test_damage_is_healed_and_not_copied(memory, store, tmp_path, damaged):
    memory.add("the heron flew")
    memory.mine(write(tmp_path / "project" / "a.md", "the otter swam").parent)
    memory.rebuild()
    memory.close()
    [path] = store.glob(f"projections/catalog/*/{damaged}")
    flip(path, max(path.read_bytes().find(b"a.md"), 0))
    memory.erase(text="heron")
    assert (files_holding(store, "heron"), found(memory, "otter")) == ([], ["the otter swam"])
    assert memory.verify().notices == []


@pytest.mark.parametrize("damaged", ["hash", "vector"])
def test_a_vector_leaves_the_graph_though_its_row_is_damaged(hybrid, embedder, store, damaged):
    note = hybrid.add("the heron flew").id
    hybrid.add("the otter swam")
    hybrid.rebuild()
    hybrid.close()
    hash, vector = text_hash("the heron flew").to_bytes(8), embedder.embed_query("the heron flew")
    [path] = store.glob("cache/embeddings/*/*/vectors.sqlite")
    flip(path, path.read_bytes().index(hash if damaged == "hash" else vector.tobytes()))
    assert files_holding(store / "projections" / "vectors", vector.tobytes())
    hybrid.erase(note)
    assert files_holding(store, hash, hash[::-1], vector.tobytes()) == []


def test_vectors_leave_a_graph_that_is_not_built_again(tmp_path, monkeypatch):
    hashes = [text_hash(str(number)) for number in range(201)]
    vectors = np.random.default_rng(1).standard_normal((201, 16), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cache = EmbeddingCache(tmp_path / "cache")
    graph = VectorGraph(tmp_path / "graph", cache)
    cache.put(hashes[:200], vectors[:200])
    graph.rebuild()
    left, chance = set(range(200)), random.Random(1)

    def discard(*numbers):
        traces = [vectors[n].tobytes() for n in numbers]
        traces += [hashes[n].to_bytes(8, order) for n in numbers for order in ("big", "little")]
        assert any("graph.hnsw" in name for name in files_holding(tmp_path, *traces))
        graph.discard([hashes[number] for number in numbers])
        left.difference_update(numbers)
        assert files_holding(tmp_path, *traces) == []

    def assert_all_are_found():
        for number in [*[min(left)] * SCANS_BEFORE_LOADING, *left]:
            nearest = [key for key, _ in graph.nearest(vectors[number], 5)]
            assert nearest[0] == hashes[number] and set(nearest) <= {hashes[n] for n in left}
        assert graph.notices == []

    with monkeypatch.context() as patch:
        patch.delattr("projections.vectors.neighbours.write_graph")
        discard(0, 199)  # the next to arrive takes the last one's number
        for _ in range(4):
            discard(chance.choice(sorted(left)))
        [inode] = (path.stat().st_ino for path in tmp_path.glob("graph/*/graph.hnsw"))
        cache.put([7], -vectors[:1])
        graph.discard([7])  # it was never in the graph, which is therefore not written again
        assert [path.stat().st_ino for path in tmp_path.glob("graph/*/graph.hnsw")] == [inode]
        assert files_holding(tmp_path, (-vectors[0]).tobytes()) == []
        cache.put(hashes[200:], vectors[200:])
        left.add(200)
        assert_all_are_found()
    assert graph.save(force=True)
    assert_all_are_found()
    [path] = tmp_path.glob("graph/*/graph.hnsw")
    size = os.path.getsize(path)
    discard(*chance.sample(sorted(left), 20))  # too many to leave stand-ins for
    assert os.path.getsize(*tmp_path.glob("graph/*/graph.hnsw")) < size
    assert_all_are_found()
    cache.close()
