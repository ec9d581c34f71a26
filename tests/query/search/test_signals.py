"""Each signal moves what it should, and nothing outside the scope moves anything."""

import numpy as np
import pytest

from mnemolog import Memory, MnemologError, ModelUnavailableError
from tests.support.conversations import Output, found, signals, talk
from tests.support.embedders import WordEmbedder
from tests.support.transcripts import write, write_jsonl

QUESTION, ANSWER = "Which glaze shall we use for the teapots?", "Celadon, at cone ten."


def test_an_answer_is_found_through_its_question_across_tool_calls(hybrid):
    talk(hybrid, "noise", [f"Shall we use shelf {n} for the cups" for n in range(100)])
    talk(hybrid, "a", [QUESTION, *(Output(f"step {n}") for n in range(10)), ANSWER])
    assert found(hybrid, "glaze we use for the teapots")[:2] == [QUESTION, ANSWER]


def test_by_keyword_neighbours_lend_score_but_are_not_hits(memory):
    talk(memory, "a", [QUESTION, ANSWER, "Good."], day="2026-01-01")
    talk(memory, "b", ["And the mugs?", "Celadon, at cone six."])
    hits = found(memory, "teapots celadon")
    assert hits.index(ANSWER) < hits.index("Celadon, at cone six.")
    assert found(memory, "teapots") == [QUESTION]


def test_nothing_outside_the_scope_is_returned_or_lends_score(either):
    talk(either, "a", [QUESTION, ANSWER])
    query = "teapots celadon"
    assert signals(either, query)[ANSWER]["neighbours"] > 0
    for scope in ({"speaker": "assistant"}, {"since": "2026-01-02T10:00:01"}):
        explained = signals(either, query, **scope)
        assert list(explained) == [ANSWER]
        assert "neighbours" not in explained[ANSWER]
    assert found(either, query, as_of="2026-01-02T10:00:00") == [QUESTION]
    either.forget(either.search("teapots").results[0].id)
    assert "neighbours" not in signals(either, query)[ANSWER]


def test_a_conversation_on_the_subject_lifts_its_turns(memory):
    talk(memory, "a", ["The kiln is hot.", "Yes.", "Well.", "So.", "It cracked."], day="2026-01-01")
    talk(memory, "b", ["The road is icy.", "Yes.", "Well.", "So.", "It cracked!"])
    hits = found(memory, "cracked kiln")
    assert hits.index("It cracked.") < hits.index("It cracked!")


def test_the_named_speaker_wins_by_prefix(either):
    talk(either, "a", ["Ada: I adopted a dog, Bob."], day="2026-01-01")
    talk(either, "b", ["Bob: I adopted a dog, Ada."])
    assert found(either, "Which dog did Ada adopt?")[0].startswith("Ada:")
    assert found(either, "which dog did bob adopt?")[0].startswith("Bob:")


def test_the_named_speaker_wins_by_name(either, tmp_path):
    said = [("Ada Birch", "I adopted a dog."), ("Bob", "So I hear."), ("Bob", "I adopted a dog!")]
    lines = [{"speaker": speaker, "content": text} for speaker, text in said]
    either.mine(write_jsonl(tmp_path / "chat.jsonl", lines))
    assert either.search("Which dog did Ada adopt?").results[0].speaker == "Ada Birch"
    assert either.search("Which dog did Bob adopt?").results[0].speaker == "Bob"


def test_a_label_is_not_a_speaker(hybrid, embedder):
    talk(hybrid, "a", ["Error: disk full", "Warning: disk slow"])
    assert all("speaker" not in own for own in signals(hybrid, "Error on the disk").values())
    assert embedder.queries[0] == "Error on the disk"


def test_a_question_about_oneself_prefers_ones_own_words(memory):
    talk(memory, "a", ["Porcelain is best.", "Porcelain is fine."])
    assert found(memory, "what is my view of porcelain")[0] == "Porcelain is best."
    assert all("speaker" not in own for own in signals(memory, "porcelain").values())


def test_a_date_boosts_and_never_filters(either):
    talk(either, "noise", [f"Kiln firing {n}" for n in range(100)], day="2025-09-01")
    march = "We did one more kiln firing, and it took the whole of a long afternoon."
    talk(either, "march", [march], day="2025-03-05")
    assert found(either, "kiln firing")[0] != march
    assert found(either, "kiln firing in March 2025")[0] == march
    assert found(either, "kiln firing six months ago", as_of="2025-09-05")[0] == march
    assert len(found(either, "kiln firing in March 2019")) == 10


def test_hits_are_spread_over_conversations(memory):
    talk(memory, "long", [f"The kiln log, page {n}." for n in range(30)])
    talk(memory, "short", [f"The kiln log, old page {n}." for n in range(3)], day="2025-01-01")
    assert {hit.conversation for hit in memory.search("kiln").results} == {"long", "short"}


def test_recent_prefers_the_newer_even_if_both_are_old(either):
    either.add("Deploy target: staging", at="2019-01-01")
    either.add("From the cluster, the deploy target can be read", at="2020-01-01")
    assert found(either, "deploy target staging cluster", recent=True)[0].startswith("From")
    assert found(either, "deploy target")[0].startswith("Deploy")
    assert found(either, "deploy target", recent=True)[0].startswith("From")


def test_notes_and_files_keep_up_with_conversations(either, tmp_path):
    text = "The glaze recipe needs more silica."
    talk(either, "a", ["What about the glaze recipe?", text, "More silica it is."])
    either.add(text)
    either.mine(write(tmp_path / "project" / "a.md", text).parent, mode="projects")
    hits = either.search("silica in the glaze recipe").results
    scores = {hit.kind: hit.score for hit in hits if hit.text == text}
    assert min(scores["note"], scores["file"]) >= 0.9 * scores["message"]


def test_a_chunk_without_a_vector_does_not_sink(hybrid):
    talk(hybrid, "old", [f"The kiln shelf number {n} is clean." for n in range(40)])
    fresh = "The shelf of the kiln cracked."
    talk(hybrid, "new", [fresh, *(f"Line {n}" for n in range(40))], embed=False)
    result = hybrid.search("cracked kiln shelf")
    assert result.vectors_behind
    assert result.results[0].text == fresh


def test_two_notes_with_the_real_model(real):
    real.add("The dentist appointment is on Friday.")
    real.add("We chose Postgres for the billing service.")
    for query, word in (("which database do we use?", "Postgres"), ("teeth check-up", "dentist")):
        first, second = real.search(query).results
        assert word in first.text
        assert first.score > second.score > 0
    assert not real.search("when is the dentist?").weak
    assert not real.search("which database does billing use?").weak
    for mode in ("hybrid", "vector"):
        assert real.search("how do volcanoes form?", mode=mode).weak


def test_weak_with_a_model_to_which_all_texts_are_alike(store):
    class Crowded(WordEmbedder):
        def _vector(self, text):
            return np.append(0.5 * super()._vector(text)[1:], np.float32(0.866))

    with Memory(store, embedder=Crowded("crowded")) as memory:
        for text in ("Dentist on Friday", "Postgres for billing", "Kiln at cone six"):
            memory.add(text)
        for mode in ("hybrid", "vector"):
            assert memory.search("volcano eruption", mode=mode).weak
            assert not memory.search("dentist Friday", mode=mode).weak


def test_weak_by_keyword(memory):
    memory.add("The dentist appointment is on Friday.")
    assert not memory.search("dentist").weak
    assert not memory.search("when do I see the dentist?").weak
    assert memory.search("volcano eruption lava Iceland evacuation Friday").weak


def test_signals_add_up_to_the_score(either):
    talk(either, "a", [QUESTION, ANSWER, Output("celadon teapots"), "Teapots it is."])
    either.add("Celadon teapots sell well")
    hits = either.search("celadon teapots in January 2026", explain=True, recent=True).results
    assert len(hits) >= 5
    for hit in hits:
        assert sum(hit.explanation.values()) == pytest.approx(hit.score, abs=0.002)


def test_a_narrow_scope_is_searched_by_meaning_before_the_cut(hybrid):
    talk(hybrid, "big", [f"kiln shelf {n}" for n in range(400)], wing="p")
    talk(hybrid, "small", ["kiln door and much else", "something unrelated"], wing="q")
    for mode in ("hybrid", "vector"):
        assert len(found(hybrid, "kiln shelf", wing="q", mode=mode)) == 2
        assert len(found(hybrid, "kiln shelf", limit=300, mode=mode)) == 300


def test_a_reranker_has_the_last_word(store, monkeypatch):
    class Prefers:
        def score(self, query, texts):
            return [float("last" in text) for text in texts]

    monkeypatch.setattr("projections.embedders.rerankers.load_reranker", lambda *_, **__: Prefers())
    with Memory(store) as memory:
        for text in ("kiln door", "kiln", "and at long last a door"):
            memory.add(text)
        plain = found(memory, "kiln door")
        assert plain[-1] == "and at long last a door"
        assert found(memory, "kiln door", rerank="prefers-last") == [plain[-1], *plain[:-1]]


def test_a_reranker_that_fails_is_not_taken_for_the_embedder(hybrid, monkeypatch):
    class Fails:
        def score(self, query, texts):
            raise ModelUnavailableError("the reranker is down")

    monkeypatch.setattr("projections.embedders.rerankers.load_reranker", lambda *_, **__: Fails())
    hybrid.add("kiln door")
    with pytest.raises(ModelUnavailableError, match="the reranker is down"):
        hybrid.search("oven", rerank="fails")  # which only its meaning finds


def test_a_rerank_endpoint_without_a_model_is_not_ignored(memory):
    with pytest.raises(MnemologError, match="needs the name of a model"):
        memory.search("kiln", rerank_endpoint="http://127.0.0.1/v1")
