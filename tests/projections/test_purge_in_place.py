"""A few messages or notes are erased without a copy, where that is shown to leave nothing."""

import re
import shutil
import threading
from random import Random

import pytest

from eventlog.keys import text_hash
from ingest.operation import Operation
from mnemolog import Memory
from projections.catalog import database
from projections.store import Store
from projections.text.text_index import TextIndex
from projections.vectors.stored import ModelVectors
from tests.support.seeds import SEEDS
from tests.support.simulation import Killed
from tests.support.stores import files_holding, flip, found
from tests.support.transcripts import claude_session, write, write_jsonl

TOLD = "the gate code is heron"
PAGE = 4096


def databases(store):
    return sorted(store.rglob("*.sqlite"))


def traces(text, embedder):
    """The hash in halves, since damage may have changed one."""
    digest = text_hash(text).to_bytes(8)
    halves = [half[::order] for half in (digest[:5], digest[3:]) for order in (1, -1)]
    return [*halves, embedder.embed_query(text).tobytes()]


@pytest.fixture
def told(hybrid):
    hybrid.add("the otter swam")
    key = hybrid.add(TOLD, speaker="heron", source="heron.txt", wing="heronry").id
    hybrid.rebuild()
    return key


@pytest.fixture
def left(store, embedder):
    return lambda: files_holding(store, "heron", *traces(TOLD, embedder))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_nothing_is_left_in_a_random_store(hybrid, store, embedder, tmp_path, monkeypatch, seed):
    random, doomed = Random(seed), {}

    def words(count):
        return " ".join(f"w{random.randrange(5000)}" for _ in range(count))

    for number in range(3):
        talk = [f"said{number}x{n}x {words(random.choice([3, 30, 300]))}" for n in range(100)]
        hybrid.mine(write_jsonl(tmp_path / f"{number}.jsonl", claude_session(talk, session=number)))
        name = f"noted{number}x"
        doomed[name] = hybrid.add(f"{name} {words(9)}", room=name, wing=name, source=name).id
        hybrid.edit(doomed[name], f"{name} {words(9)}")
        name = f"said{number}x{random.randrange(100)}x"
        doomed[name] = hybrid.search(name, mode="keyword").results[0].id
    before, gone = databases(store), []
    monkeypatch.delattr(database, "check_whole")
    with Memory(store, embedder=embedder) as server:
        for name, id in random.sample(sorted(doomed.items()), 3):
            with hybrid._store.reading() as view:
                texts = view.rows("SELECT text FROM chunks WHERE key = ?", [id[:16]])
            gone += [name, *(trace for (text,) in texts for trace in traces(text, embedder))]
            assert name in str(found(server, name, mode="keyword"))
            assert hybrid.erase(id).erased == 1
            assert name not in str(found(server, name))
            server.add(words(30))
        kept = server._store.catalog._kept.texts.holding([], dict).values()
        assert kept and name not in str(kept)
    assert (databases(store), files_holding(store, *gone)) == (before, [])
    monkeypatch.undo()
    assert hybrid.verify().healed == []
    assert hybrid.status().embedded == hybrid.status().chunks - 1


def test_the_last_note_of_a_wing_whose_name_is_a_common_word(memory, store):
    memory.add("the otter swam", wing="shed", room="general")
    told, before = memory.add(TOLD, wing="general").id, databases(store)
    memory.erase(told)
    assert (databases(store), files_holding(store, "heron")) == (before, [])


@pytest.mark.parametrize("has_leftover", [False, True])
def test_a_text_index_that_never_had_the_note_stays(hybrid, store, left, has_leftover):
    hybrid.add("the otter swam")
    hybrid.rebuild()
    [index] = store.glob("projections/catalog/*/text/*/")
    if has_leftover:  # of a writer that was killed
        write(index / f"{'0' * 32}.term", TOLD)
    hybrid.erase(hybrid.add(TOLD).id)
    assert (index.exists(), left()) == (not has_leftover, [])


def test_a_busy_server_does_not_take_it_over(hybrid, told, left, store, monkeypatch):
    commit, before = Operation.commit, databases(store)

    def commit_and_be_asked(operation, plan):
        events = commit(operation, plan)
        assert found(server, "heron", mode="keyword") == []
        return events

    monkeypatch.setattr(Operation, "commit", commit_and_be_asked)
    with Memory(store) as server:
        hybrid.erase(told)
    assert (databases(store), left()) == (before, [])


def test_the_same_words_added_meanwhile_keep_their_vector(hybrid, told, monkeypatch):
    purge = ModelVectors.purge_in_place

    def add_and_purge(vectors, traces):
        hybrid.add(TOLD)
        hybrid.embed()
        return purge(vectors, traces)

    monkeypatch.setattr(ModelVectors, "purge_in_place", add_and_purge)
    hybrid.erase(told)
    assert found(hybrid, TOLD, mode="vector")[0] == TOLD


def test_a_reader_of_an_earlier_state_gets_it_copied(hybrid, told, left, store):
    reading, erased = threading.Event(), threading.Event()

    def read():
        with hybrid._store.reading():
            reading.set()
            erased.wait()

    (reader := threading.Thread(target=read)).start()
    try:
        reading.wait()
        hybrid.erase(told)
        assert left() == []
    finally:
        erased.set()
        reader.join()


@pytest.mark.parametrize(
    "folder", ["projections/catalog/*/", "projections/catalog/*/text/", "cache/embeddings/*/*/"]
)
def test_a_stray_file_in_a_generation_goes_with_it(hybrid, told, left, store, folder):
    write(next(store.glob(folder)) / "conflicted copy", TOLD)
    hybrid.erase(told)
    assert left() == []


@pytest.mark.parametrize("step", [Store, TextIndex, ModelVectors])
def test_the_next_command_finishes_it(hybrid, told, left, monkeypatch, step):
    def die(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(step, "purge_in_place", die)
        hybrid.erase(told)
    assert left()
    hybrid.status()
    assert left() == []


def test_a_vector_that_a_killed_embedder_left_goes_too(hybrid, told, store, embedder):
    vector = embedder.embed_query("erased earlier")
    hybrid._store.vectors(embedder).cache.put([text_hash("erased earlier")], vector[None])
    hybrid.erase(told)
    assert files_holding(store, vector.tobytes()) == []


def test_a_text_that_another_note_shares_keeps_its_vector(hybrid, told):
    hybrid.add(TOLD, wing="other")
    hybrid.erase(told)
    assert hybrid.status().embedded == 2


def each_damaged(store, embedder, tmp_path, damages):
    """The store anew for each function of its catalog's path."""
    whole = shutil.copytree(store, tmp_path / "whole")
    for damage in damages:
        shutil.rmtree(store)
        shutil.copytree(whole, store)
        damage(databases(store)[-1])
        with Memory(store, embedder=embedder) as memory:
            yield memory


def flips(store, *values, most):
    content = databases(store)[-1].read_bytes()
    places = [match.start() for value in values for match in re.finditer(re.escape(value), content)]
    chosen = Random(1).sample(places, min(most, len(places)))
    return [lambda path, place=place: flip(path, place) for place in chosen]


def test_no_flipped_bit_hides_a_row(hybrid, told, left, store, embedder, tmp_path):
    hybrid.close()
    values = told.encode(), text_hash(TOLD).to_bytes(8), b"heron"
    for memory in each_damaged(store, embedder, tmp_path, flips(store, *values, most=4 * SEEDS)):
        assert memory.erase(told).erased == 1
        assert (files_holding(store, "eron"), left()) == ([], [])
        assert found(memory, "otter", mode="keyword") == ["the otter swam"]


@pytest.mark.parametrize(
    "copied", ["span_rows", "spans_by_text", "spans_by_wing", "sources", "packs"]
)
def test_a_page_that_no_table_leads_to_is_found(hybrid, told, left, store, copied):
    with hybrid._store.reading() as view:
        end = PAGE * view.value("SELECT rootpage FROM sqlite_master WHERE name = ?", [copied])
    hybrid.close()
    content = (path := databases(store)[-1]).read_bytes()
    pages = (len(content) // PAGE + 1).to_bytes(4)
    path.write_bytes(content[:28] + pages + content[32:] + content[end - PAGE : end])
    hybrid.erase(told)
    assert (path.exists(), left()) == (False, [])


@pytest.mark.parametrize("citing", ["fact", "tunnel"])
def test_no_flipped_bit_hides_what_rests_on_it(hybrid, told, store, embedder, tmp_path, citing):
    if citing == "fact":
        hybrid.kg_add("gate", "code", "egret", source=told)
    else:
        hybrid.tunnel_add("egret", "gate", "general", "gate", sources=[told])
    hybrid.rebuild()
    hybrid.close()
    with hybrid._store.reading() as view:
        tables = "('citations', 'facts', 'entries')"
        pages = view.rows(f"SELECT rootpage FROM sqlite_master WHERE name IN {tables}")
    hybrid.close()
    content = databases(store)[-1].read_bytes()
    places = [content.find(told.encode(), (page - 1) * PAGE, page * PAGE) for (page,) in pages]
    damages = [lambda path, place=place: flip(path, place) for place in places if place > 0]
    assert damages
    for memory in each_damaged(store, embedder, tmp_path, damages):
        assert memory.erase(told).erased == 2
        assert files_holding(store, "egret") == []
