"""Changing a store's model, with two stub models of one dimension behind an endpoint."""

import shutil
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest

from cli.install.store_checks import check_store
from eventlog.keys import text_hash
from mnemolog import Memory, MnemologError, ModelUnavailableError
from projections.embedders.refusals import PROBE
from projections.vectors.cache import EmbeddingCache
from projections.vectors.index import EMBED_BATCH
from projections.vectors.stored import CACHES
from tests.support.conversations import talk
from tests.support.embedders import WordEmbedder

WANTED = "The spare key is under the third flowerpot."
TEXTS = [WANTED, *(f"Kiln log, page {n}." for n in range(2 * EMBED_BATCH))]
DEADLINE = 120


class Models:
    """Answers for the models `old` and `new`. `new` can be made to hang, then fail."""

    def __init__(self):
        self.old, self.new = WordEmbedder("old"), WordEmbedder("new")
        self.waiting, self.go_on = threading.Event(), threading.Event()
        self.go_on.set()
        self.fails = False

    def answer(self, _, request):
        model = getattr(self, request["model"])
        is_probe = request["input"] == [PROBE]
        is_spent = model is self.new and self.fails and len(model.embedded) >= EMBED_BATCH
        if is_spent and (self.waiting.is_set() or not is_probe):
            self.waiting.set()
            self.go_on.wait(DEADLINE)
            return 500, {"error": {"message": "out of memory"}}, {}
        vectors = (
            [model.embed_query(PROBE)] if is_probe else model.embed_documents(request["input"])
        )
        rows = [vector.tolist() for vector in vectors]
        return 200, {"data": [{"index": n, "embedding": row} for n, row in enumerate(rows)]}, {}


@pytest.fixture
def models(server, memory, monkeypatch):
    """The store holds TEXTS, embedded by `old`."""
    models = Models()
    server.answer = models.answer
    talk(memory, "a", TEXTS)
    monkeypatch.delenv("MNEMOLOG_MODEL")
    assert memory.rebuild(model="old", endpoint=server.url).embedded == len(TEXTS)
    yield models
    models.go_on.set()


def assert_served_by(memory, name):
    """A text's own vector is a perfect match only if one model made it and the query's."""
    result = memory.search(WANTED, mode="vector")
    assert (result.results[0].text, result.results[0].score) == (WANTED, 1.0)
    assert not result.vectors_behind
    assert memory.status().model == name


def test_the_old_model_serves_through_a_killed_rebuild_which_then_resumes(memory, models, server):
    models.fails = True
    models.go_on.clear()
    command = [sys.executable, "-P", "-m", "mnemolog", "rebuild", "--store", memory.path]
    with subprocess.Popen([*command, "--model", "new", "--endpoint", server.url]) as rebuild:
        try:
            assert models.waiting.wait(DEADLINE)
            assert_served_by(memory, "old")
            memory.add("Written during the rebuild.")
        finally:
            rebuild.kill()
    with Memory(memory.path) as reopened:
        assert_served_by(reopened, "old")

    models.fails = False
    remaining = len(TEXTS) + 1 - EMBED_BATCH
    assert memory.rebuild(model="new", endpoint=server.url).embedded == remaining
    assert_served_by(memory, "new")


def test_what_is_written_during_the_change_is_embedded_before_it_ends(memory, models, server):
    def write_once(stage, done, _):
        if stage == "embedding" and done == EMBED_BATCH:
            talk(memory, "b", [f"Glaze test {n}." for n in range(EMBED_BATCH)])

    memory.rebuild(model="new", endpoint=server.url, progress=write_once)
    assert_served_by(memory, "new")


def test_a_model_that_fails_half_way_is_not_taken_up(memory, models, server):
    models.fails = True
    with pytest.raises(MnemologError, match="out of memory"):
        memory.rebuild(model="new", endpoint=server.url)
    assert_served_by(memory, "old")


@pytest.mark.parametrize("announce", [None, lambda _: None])
def test_a_model_that_refuses_every_text_is_not_taken_up(memory, models, server, announce):
    def answer(path, request):
        is_refused = request["model"] == "new" and request["input"] != ["test"]
        return (400, {"error": "filtered"}, {}) if is_refused else models.answer(path, request)

    server.answer = answer
    with pytest.raises(ModelUnavailableError, match=r"new refused every text: .*filtered"):
        memory.rebuild(model="new", endpoint=server.url, announce=announce)
    assert_served_by(memory, "old")


@pytest.mark.parametrize("has_backlog", [False, True])
def test_another_dimension_behind_the_same_name(memory, models, server, has_backlog):
    models.old = WordEmbedder("old", dimension=200)
    if has_backlog:
        memory.add("A note that awaits its vector.")
    cause = "200 dimensions, but the stored vectors have 384"
    cure = f"{cause}.*`mnemolog rebuild --model NAME --endpoint URL`"

    found = memory.search("spare key")
    assert (found.mode, found.results[0].text) == ("keyword", WANTED)
    assert cause in found.notices[0] and cause in memory.timeline("spare key").notices[0]
    assert memory.similarity(WANTED, [WANTED]) == pytest.approx([1])
    writers = [memory.embed, memory.rebuild] if has_backlog else []
    for action in (*writers, lambda: memory.search("key", mode="vector")):
        with pytest.raises(ModelUnavailableError, match=cure):
            action()
    (check,) = (check for check in check_store(memory) if check.subject == "model")
    assert check.state == "broken"
    assert check.command[1:6] == ["rebuild", "--model", "old", "--endpoint", server.url]

    with Memory(memory.path) as other:
        assert other.rebuild(model="old", endpoint=server.url).embedded == len(TEXTS) + has_backlog
    assert_served_by(memory, "old")


@pytest.mark.parametrize("has_probe", [True, False])
def test_other_weights_behind_the_name_leave_no_vector(memory, models, server, has_probe):
    if not has_probe:  # as after a sync
        next((memory.path / CACHES).glob("*/probe")).unlink()
    first, models.old = models.old, models.new
    memory.add(note := "The kitten sleeps on the sofa.")
    for action in (
        memory.embed,
        partial(memory.search, "key", mode="vector"),
        partial(memory.rebuild, model="old", endpoint=server.url),
    ):
        with pytest.raises(ModelUnavailableError, match="another model behind the name old"):
            action()
    assert memory.search("kitten").mode == "keyword"
    assert [c.state for c in check_store(memory) if c.subject == "model"] == ["broken"]

    models.old = first
    assert memory.embed().embedded == 1
    assert memory.search(note, mode="vector").results[0].score == pytest.approx(1)


def test_the_check_of_synced_vectors_quotes_no_text_of_another_wing(memory, models, server):
    def answer(path, request):
        if any(text.startswith("Kiln log") for text in request["input"]):
            return 400, {"error": f"rejected: {request['input']}"}, {}
        return models.answer(path, request)

    memory.add("The spare key is lost.", wing="shed")
    memory.embed()
    next((memory.path / CACHES).glob("*/probe")).unlink()
    server.answer = answer
    found = memory.restricted(wing="shed").search("key", mode="vector")
    assert ([hit.text for hit in found.results], found.notices) == (["The spare key is lost."], [])


def test_deleting_the_cache_takes_up_other_weights(memory, models):
    models.old = models.new
    memory.close()
    shutil.rmtree(*(memory.path / CACHES).iterdir())
    assert memory.embed().embedded == len(TEXTS)
    assert_served_by(memory, "old")


@pytest.mark.parametrize("content", [b"", b"\xff" * 384 * 4, b"cut"])
def test_a_damaged_probe_is_made_again(memory, models, content):
    (file,) = (memory.path / CACHES).glob("*/probe")
    whole = file.read_bytes()
    file.write_bytes(content)
    assert_served_by(memory, "old")
    assert file.read_bytes() == whole


def test_the_variable_may_name_the_endpoints_model(memory, models, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_MODEL", "old")
    assert_served_by(memory, "old")


def test_an_endpoint_that_fails_is_not_taken_up_by_a_store_without_texts(memory, server):
    memory.kg_add("kiln", "burns", "gas")
    server.answer = lambda *_: (401, {"error": "Invalid API Key"}, {})
    with pytest.raises(ModelUnavailableError, match="MNEMOLOG_API_KEY"):
        memory.rebuild(model="typo", endpoint=server.url)
    assert memory.settings.endpoint == ""


def test_a_failed_change_of_dimension_loses_neither_models_vectors(memory, models, server):
    first, second = models.new, WordEmbedder("new", dimension=200)
    rebuild = partial(memory.rebuild, model="new", endpoint=server.url)
    rebuild()
    models.new, models.fails = second, True
    with pytest.raises(ModelUnavailableError, match="out of memory"):
        rebuild()
    models.new, models.fails = first, False
    assert_served_by(memory, "new")

    models.new = second
    assert rebuild().embedded == len(TEXTS) - EMBED_BATCH
    assert_served_by(memory, "new")
    assert rebuild().embedded == 0

    models.new = first
    assert "384 dimensions, but the stored vectors have 200" in memory.search("key").notices[0]
    assert rebuild().embedded == 0
    assert_served_by(memory, "new")


def test_erasure_reaches_the_vectors_of_both_dimensions(memory, models, server):
    first, note = models.old, memory.add("The code is heron-5521.")
    memory.embed()
    models.old = WordEmbedder("old", dimension=200)
    memory.rebuild(model="old", endpoint=server.url)
    memory.erase(note.id)
    for folder in (folders := list((memory.path / CACHES).iterdir())):
        with closing(EmbeddingCache(folder)) as cache:
            assert set(cache.hashes()) == set(map(text_hash, TEXTS))
    assert len(folders) == 2
    assert_served_by(memory, "old")

    models.old = first
    assert memory.rebuild(model="old", endpoint=server.url).embedded == 0


def test_a_deleted_cache_takes_any_dimension(memory, models, server):
    first, models.old = models.old, WordEmbedder("old", dimension=200)
    memory.rebuild(model="old", endpoint=server.url)
    shutil.rmtree(memory.path / "cache")
    models.old = first
    assert memory.embed().embedded == len(TEXTS)
    assert_served_by(memory, "old")


def test_the_vectors_of_a_dimension_take_no_other(memory, models, server):
    def put_back(*_):
        models.old = first

    first, models.old = models.old, WordEmbedder("old", dimension=200)
    with pytest.raises(ModelUnavailableError, match="gave 384 dimensions"):
        memory.rebuild(model="old", endpoint=server.url, progress=put_back)
    assert_served_by(memory, "old")


def test_with_nothing_to_embed_nothing_is_sent(memory, models, server):
    server.requests.clear()
    assert memory.embed(download=False).embedded == memory.embed().embedded == 0
    assert memory.rebuild().embedded == memory.rebuild(announce=lambda _: None).embedded == 0
    assert server.requests == []


def test_an_open_memory_follows_and_switching_back_embeds_only_what_is_new(memory, models, server):
    with Memory(memory.path) as other:
        assert_served_by(other, "old")
        assert memory.rebuild(model="new", endpoint=server.url).embedded == len(TEXTS)
        assert_served_by(other, "new")
        memory.add("Added under the new model.")
        assert memory.rebuild(model="old", endpoint=server.url).embedded == 1
        assert_served_by(other, "old")


def test_another_model_of_the_same_dimension_never_sees_the_first_ones_vectors(hybrid, store):
    talk(hybrid, "a", TEXTS)
    with Memory(store, embedder=WordEmbedder("other")) as other:
        assert other.search(WANTED, mode="vector").results == []
        result = other.search("spare key")
        assert result.results[0].text == WANTED
        assert result.vectors_behind
        assert "no vector of the model other" in result.notices[0]


def test_a_missing_model_changes_nothing(memory, models, tmp_path):
    with pytest.raises(MnemologError, match="neither a folder nor a name"):
        memory.rebuild(model=str(tmp_path / "absent"))
    assert_served_by(memory, "old")


def test_from_an_endpoint_to_no_model_and_back(memory, models, server):
    assert memory.rebuild(model="none").model is None
    assert memory.search("spare key").mode == "keyword"
    assert memory.rebuild(model="old", endpoint=server.url).embedded == 0
    assert_served_by(memory, "old")


def test_a_rebuild_without_embedding_keeps_the_vectors_whole(memory, models):
    memory.rebuild(embed=False)
    assert_served_by(memory, "old")


def test_the_time_is_foretold_from_a_sample_that_is_not_embedded_twice(
    memory, models, server, monkeypatch
):
    # A clock by which each text takes a second.
    clock = SimpleNamespace(monotonic=lambda: len(models.new.embedded))
    monkeypatch.setattr("projections.vectors.index.time", clock)
    monkeypatch.setattr("projections.vectors.index.EMBED_BATCH", 20)
    told = []

    def announce(estimate):
        told.append((estimate.texts, round(estimate.seconds), len(models.new.embedded)))
        assert_served_by(memory, "old")

    result = memory.rebuild(model="new", endpoint=server.url, announce=announce)
    assert told == [(len(TEXTS), len(TEXTS) - 40, 40)]
    assert result.embedded == len(models.new.embedded) == len(TEXTS)


def test_doctor_asks_the_endpoint(memory, models, server):
    def verdicts():
        return [(c.state, c.detail) for c in check_store(memory) if c.subject == "model"]

    assert verdicts() == [("ok", "old")]
    server.answer = lambda *_: (404, {"error": "model not found"}, {})
    ((state, detail),) = verdicts()
    assert state == "broken" and "model not found" in detail
