"""What every projection promises, whatever it holds. `Store.projections` says which there are."""

import shutil
from collections.abc import Callable
from typing import NamedTuple

import pytest

from eventlog.erasure import read_erasures, scrub
from eventlog.events import ChunkAdded, Erased, FactAsserted
from eventlog.keys import derive_key, text_hash
from eventlog.log import EventLog
from eventlog.reader import Position
from projections.catalog.catalog import Catalog
from projections.catalog.records import ALL, Scope
from projections.facts.graph import Graph
from projections.facts.names import fact_key
from projections.store import Store
from projections.text.searcher import Clause, TextSearcher
from projections.text.text_index import TextIndex
from projections.vectors.stored import ModelVectors
from projections.visibility import ALL_RECORDED, OWNER, Visibility, present
from tests.support.embedders import WordEmbedder
from tests.support.stores import append, files_holding, flip

EVERYTHING = Scope(as_of=ALL_RECORDED, known_at=ALL_RECORDED)
WORDS = ["alder", "birch", "cedar", "elm"]


class Subject(NamedTuple):
    kind: type
    words: Callable  # the words that it holds
    files: str  # a pattern for those that hold them
    trace: Callable = str.encode  # the bytes that a word leaves there

    def projection(self, store):
        """As listed, so without a model."""
        store.vectors(WordEmbedder()).embed_pending()
        return next(each for each in store.projections() if type(each) is self.kind)


def catalog_words(store):
    with store.catalog.reading() as view:
        return [text for _, text in view.spans_with_text(EVERYTHING)]


def text_words(store):
    with store.text.searching() as (view, index):
        searcher = TextSearcher(Visibility(view, OWNER, present()), index)
        return [w for w in WORDS for _ in searcher.search([Clause((w,))], ALL, 10)]


def vector_words(store):
    vectors = store.vectors(WordEmbedder())
    nearest = dict(vectors.graph.nearest(vectors.embedder.embed_query("alder"), 10))
    return [word for word in WORDS if text_hash(word) in nearest]


def fact_words(store):
    with store.catalog.reading() as view:
        graph = Graph(Visibility(view, OWNER, present()))
        words = [event.object for event in graph.about(["wood"])]
        assert sorted(graph.columns(["object"])["object"].to_pylist()) == sorted(words)
        return words


def vector_of(word):
    return WordEmbedder().embed_query(word).tobytes()


SUBJECTS = {
    "catalog": Subject(Catalog, catalog_words, "catalog/*/catalog.sqlite"),
    "facts": Subject(Catalog, fact_words, "catalog/*/catalog.sqlite"),
    "text": Subject(TextIndex, text_words, "catalog/*/text/*/*.term"),
    "vectors": Subject(ModelVectors, vector_words, "vectors/*/*/graph.hnsw", vector_of),
}


@pytest.fixture(params=SUBJECTS)
def subject(request):
    return SUBJECTS[request.param]


@pytest.fixture
def reopen(store):
    """A new process's view of the store."""
    opened = []

    def open_store():
        opened.append(Store(EventLog(store)))
        return opened[-1]

    yield open_store
    for each in opened:
        each.close()


def events_of(word):
    key = derive_key(word)
    note = ChunkAdded(key=key, revision="1", text=word, kind="note", verb="add", wing="w")
    triple = {"subject": "wood", "predicate": "is", "object": word, "wing": None}
    return [note, FactAsserted(key=fact_key(**triple), verb="add", **triple)]


def write(log, *words):
    """Straight to the log, so that no projection hears of it."""
    for word in words:
        append(log, *events_of(word))


def end_of(log):
    *_, last = log.read(Position())
    return last.position.batches


def caught_up(subject, store):
    subject.projection(store).apply()
    assert subject.projection(store).position().batches == end_of(store.log)
    return sorted(subject.words(store))


def test_every_listed_projection_is_a_subject_here(reopen):
    store = reopen()
    write(store.log, *WORDS)
    store.vectors(WordEmbedder()).embed_pending()
    assert set(map(type, reopen().projections())) == {each.kind for each in SUBJECTS.values()}


def test_purging_leaves_no_erased_word_in_any_file(subject, reopen, store):
    first = reopen()
    write(first.log, *WORDS)
    subject.projection(first).rebuild()
    assert files_holding(store / "projections", subject.trace("birch"))
    append(first.log, *(Erased(key=event.key, forever=True) for event in events_of("birch")))
    assert scrub(first.log, read_erasures(first.log)) == []
    reopen().purge()
    assert files_holding(store, "birch", subject.trace("birch")) == []
    assert caught_up(subject, first) == ["alder", "cedar", "elm"]


def test_verifying_notices_a_flipped_bit_and_heals_it(subject, reopen, store):
    first = reopen()
    write(first.log, *WORDS)
    subject.projection(first).rebuild()
    subject.projection(first).verify()
    assert first.take_notices() == []
    first.close()
    [path] = (store / "projections").glob(subject.files)
    flip(path, max(path.read_bytes().find(subject.trace("birch")), 0))
    checker = reopen()
    checker.verify()
    assert len(checker.take_notices()) == 1
    assert caught_up(subject, checker) == WORDS
    checker.verify()
    assert checker.take_notices() == []


def test_purging_removes_the_facts_that_the_first_release_kept_apart(reopen, store):
    write(reopen().log, *WORDS)
    generation = store / "projections" / "triples" / derive_key("old")
    generation.mkdir(parents=True)
    (generation / "manifest").write_text("willow")
    reopen().purge()
    assert files_holding(store, "willow") == []


def test_it_catches_up_and_applying_again_changes_nothing(subject, reopen):
    store = reopen()
    write(store.log, *WORDS[:2])
    assert caught_up(subject, store) == WORDS[:2]
    write(reopen().log, *WORDS[2:])
    assert caught_up(subject, store) == caught_up(subject, store) == WORDS
    assert caught_up(subject, reopen()) == WORDS


def test_a_rebuild_gives_the_same_and_open_readers_follow(subject, reopen):
    reader = reopen()
    write(reader.log, *WORDS[:3])
    assert caught_up(subject, reader) == WORDS[:3]
    write(reader.log, WORDS[3])
    builder = reopen()
    subject.projection(builder).rebuild()
    assert subject.projection(builder).position().batches == end_of(builder.log)
    assert caught_up(subject, reader) == WORDS


def test_it_can_be_deleted_even_while_open(subject, reopen, store):
    reader = reopen()
    write(reader.log, *WORDS)
    subject.projection(reader).rebuild()
    caught_up(subject, reader)
    shutil.rmtree(store / "projections")
    assert caught_up(subject, reader) == caught_up(subject, reopen()) == WORDS


def test_it_heals_when_its_files_are_cut_short(subject, reopen, store):
    first = reopen()
    write(first.log, *WORDS)
    subject.projection(first).rebuild()
    first.close()
    for path in (store / "projections").rglob("*"):
        if path.is_file() and path.name != "CURRENT":
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert caught_up(subject, reopen()) == WORDS


def test_an_origin_may_arrive_late(subject, reopen, store, tmp_path):
    elsewhere = EventLog(tmp_path / "elsewhere")
    write(elsewhere, *WORDS[:2])
    here = reopen()
    write(here.log, *WORDS[2:])
    assert caught_up(subject, here) == WORDS[2:]
    shutil.copytree(elsewhere.folder, store / "log", dirs_exist_ok=True)
    assert caught_up(subject, here) == WORDS
