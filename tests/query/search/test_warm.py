"""A process that has searched before is quicker, and answers as a new one would."""

import subprocess
import sys

import pytest

from mnemolog import Memory
from projections import kept
from projections.catalog.records import ALL
from projections.text.bm25 import document_of
from projections.text.searcher import Clause
from projections.visibility import OWNER, present
from tests.support.statements import say

TALK = (
    "Maria: I fired the kiln to cone six.",
    "John: The glaze on my bowl cracked.",
    "Maria: My bowl came out of the kiln blue.",
)


def answer(memory, question, **options):
    return [(hit.id, hit.score) for hit in memory.search(question, **options).results]


def test_a_head_start_changes_no_answer(store, real, real_model, tmp_path, monkeypatch):
    say(real, tmp_path, *TALK)
    say(real, tmp_path, "The kiln is in the shed.", wing="home")
    asked = [
        ("What did Maria do with the kiln?", {}),
        ("What happened to John's bowl?", {}),  # the guess keeps his name, and is wrong
        ("What colour is Maria's bowl?", {}),
        ("Where is the kiln?", {"wing": "home"}),
        ("Where is the kiln?", {"limit": 200}),
    ]
    alone = []
    for question, options in asked:
        with Memory(store, embedder=real_model) as new:
            alone.append(answer(new, question, **options))
    embedded, embed = [], real_model.embed_query
    monkeypatch.setattr(real_model, "embed_query", lambda t: embedded.append(t) or embed(t))
    assert [answer(real, question, **options) for question, options in asked] == alone
    real.close()
    assert len(embedded) == len(asked) + 1


@pytest.mark.parametrize("indexed", ["the kiln ", "kiln "])
def test_words_that_only_recent_notes_have_score_as_in_a_new_process(memory, store, indexed):
    memory.add(indexed * 60)
    memory.rebuild()
    memory.add("heron")
    memory.add("heron heron heron " + "reed " * 30)
    memory.search("kiln")
    with Memory(store) as new:
        assert answer(memory, "heron") == answer(new, "heron")


def test_a_note_is_found_by_meaning_as_soon_as_it_is_added(real):
    real.add("The kiln is in the shed.")
    real.search("pottery oven")
    new = real.add("Our dog is called Biscuit.").id
    assert real.search("name of the puppy").results[0].id == new


def test_what_was_read_before_does_not_outlive_a_change(hybrid, store, embedder):
    ids = [hybrid.add(f"kiln {word}").id for word in ("red", "green", "blue")]
    assert len(hybrid.search("kiln").results) == 3
    with Memory(store, embedder=embedder) as other:
        other.edit(ids[0], "kiln purple")
        other.forget(ids[1])
        other.erase(ids[2])
    assert [hit.text for hit in hybrid.search("kiln").results] == ["kiln purple"]


def test_an_erased_texts_vector_is_no_longer_compared(real, store, real_model):
    told = real.add(text := "Our dog is called Biscuit.").id
    real.embed()
    assert real.similarity("puppy", [text]) > [0.1]
    with Memory(store, embedder=real_model) as other:
        other.erase(told)
    assert real.similarity("puppy", [text]) == [0]


def test_more_is_found_than_is_kept(hybrid, monkeypatch):
    monkeypatch.setattr(kept, "MOST_KEPT", 2)
    texts = {f"kiln number {number}" for number in range(5)}
    for text in texts:
        hybrid.add(text)
    for _ in range(2):
        assert {hit.text for hit in hybrid.search("kiln").results} == texts


def test_matches_out_of_scope_do_not_crowd_out_those_in_it(memory):
    for number in range(6):
        memory.forget(memory.add(f"kiln kiln {number}").id)
    live = memory.add("The kiln stands at the far end of the long shed.").id
    memory.rebuild()
    with memory._store.read(OWNER, present(), searching=True) as reader:
        assert [span.id for span, _ in reader.keywords.search([Clause(("kiln",))], ALL, 1)] == [
            live
        ]


def test_candidates_score_as_they_do_in_the_index(memory):
    for filler in (0, 3, 30, 47, 90):
        memory.add("kiln glaze " * (1 + filler % 4) + "fireKiln " + "clay " * filler)
    memory.rebuild()
    clauses = [Clause(("kiln",)), Clause(("clay",), 0.3), Clause(("kiln", "glaze"))]
    with memory._store.read(OWNER, present(), searching=True) as reader:
        spans, scores = zip(*reader.keywords.search(clauses, ALL, 9), strict=True)
        texts = reader.texts(spans)
        examined = reader.keywords.examine([document_of(s, texts[s.chunk]) for s in spans], clauses)
    assert len(scores) == 5
    assert [score for score, _ in examined] == pytest.approx(scores, rel=1e-5)


def test_a_forked_child_and_a_program_that_is_ending_can_search(real):
    real.add("The kiln is in the shed.")
    code = """if True:
        import atexit, os, sys, mnemolog
        memory = mnemolog.Memory(sys.argv[1])
        def search():
            print(len(memory.search("pottery oven").results), flush=True)
        search(), search()
        if os.fork() == 0:
            search()
            os._exit(0)
        os.wait()
        atexit.register(search)
    """
    printed = subprocess.check_output([sys.executable, "-c", code, real.path], timeout=60)
    assert printed.split() == [b"1"] * 4
