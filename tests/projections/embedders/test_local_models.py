"""With the real default model, which is downloaded on the first run."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cli.install.store_checks import check_store
from eventlog.errors import ModelUnavailableError
from mnemolog import Memory
from projections.embedders import cluster, files, hub
from projections.embedders.embedder import RefusedTextsError, load_embedder
from projections.embedders.hub import DEFAULT_MODEL
from projections.embedders.recipe import family_recipe
from projections.embedders.rerankers import load_reranker
from tests.support.onnx_graphs import FLOAT, graph, node, tensor
from tests.support.processes import ROOT

TEXTS = ["The invoice is due on Friday.", "Our puppy is afraid of thunder.", "", "\ud800"]
WEIGHTS = "onnx/model_quantized.onnx"


@pytest.fixture(scope="module")
def snapshot():
    return hub.locate_model(DEFAULT_MODEL, download=True)


@pytest.fixture(scope="module")
def default(snapshot):
    return load_embedder(DEFAULT_MODEL, download=False)


@pytest.fixture
def folder(snapshot, default, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    return shutil.copytree(snapshot, tmp_path / "model")


def configured(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(content))
    return load_embedder(str(folder), download=False)


def run_python(script, **variables):
    environment = {**os.environ, "HF_HUB_OFFLINE": "", **variables}
    imports = "from projections.embedders.embedder import load_embedder\n"
    command = [sys.executable, "-c", f"{imports}DEFAULT_MODEL = {DEFAULT_MODEL!r}\n{script}"]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_meaning_is_found_without_shared_words(default):
    vectors = default.embed_documents(TEXTS)
    assert (vectors.shape, vectors.dtype) == ((4, 384), np.float32)
    assert np.linalg.norm(vectors, axis=1).tolist() == pytest.approx([1] * 4)
    assert (vectors @ default.embed_query("dog scared by storms")).argmax() == 1
    assert len(default.embed_documents([])) == 0


def test_a_vector_depends_on_neither_batch_nor_thread(default):
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(default.embed_query, TEXTS))
    assert np.array_equal(default.embed_documents(TEXTS), alone)


def test_256_tokens_are_read(default):
    within = default.embed_documents(["the " * 253 + end for end in ("cat", "tax")])
    beyond = default.embed_documents(["the " * 254 + end for end in ("cat", "tax")])
    assert not np.array_equal(*within)
    assert np.array_equal(*beyond)


def test_a_cached_model_loads_without_heavy_imports_or_connections(snapshot, server):
    script = """if True:
        import sys
        embedder = load_embedder(DEFAULT_MODEL, download=True)
        print({"numpy", "onnxruntime", "tokenizers", "huggingface_hub"} & sys.modules.keys())
        embedder.embed_query("x")
        print({"huggingface_hub", "httpx2"} & sys.modules.keys())
    """
    assert run_python(script, HF_ENDPOINT=server.url).stdout == "set()\nset()\n"
    assert server.requests == []


def test_the_same_files_in_a_folder_are_the_same_model(default, folder):
    # Stores name their caches by this, so a change would make everyone embed again.
    assert default.identity == "onnx-507df6eeae9c8fb9"
    assert load_embedder(str(folder), download=False).identity == default.identity


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("1_Pooling/config.json", {"pooling_mode_cls_token": True}),
        ("1_Pooling/config.json", {"pooling_mode": "lasttoken"}),
        ("sentence_bert_config.json", {"max_seq_length": 5}),
        ("config_sentence_transformers.json", {"prompts": {"query": "find: "}}),
        ("config.json", {"_name_or_path": "intfloat/e5-small-v2"}),
        ("mnemolog.json", {"pooling": "max"}),
    ],
)
def test_settings_change_the_vectors_and_the_identity(default, folder, name, content):
    embedder = configured(folder, name, content)
    assert embedder.identity != default.identity
    assert embedder.embed_query(TEXTS[0]) @ default.embed_query(TEXTS[0]) < 0.99


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_model_loads_from_a_path_that_is_not_utf8(default, folder):
    moved = folder.rename(folder.with_name(os.fsdecode(b"j\xfcrgen")))
    vector = load_embedder(str(moved), download=False).embed_query(TEXTS[0])
    assert np.array_equal(vector, default.embed_query(TEXTS[0]))


def test_queries_and_documents_get_their_own_prefix(default, folder):
    embedder = load_embedder(str(folder.rename(folder.with_name("e5-base"))), download=False)
    assert np.array_equal(embedder.embed_query("a"), default.embed_query("query: a"))
    assert np.array_equal(embedder.embed_documents(["a"])[0], default.embed_query("passage: a"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("mnemolog.json", {"poling": "cls"}, "unknown setting 'poling'"),
        ("mnemolog.json", {"pooling": "sum"}, "pooling must be"),
        ("mnemolog.json", {"max_tokens": "9"}, "max_tokens must be"),
        ("mnemolog.json", {"weights": "other.onnx"}, "no ONNX file"),
        ("mnemolog.json", [], "JSON object"),
        ("modules.json", [{"type": "sentence_transformers.models.Dense"}], "dense layer"),
        ("tokenizer.json", {}, "cannot load model"),
        (WEIGHTS, "not a graph", "cannot load model"),
    ],
)
def test_an_unusable_folder_names_its_fault(folder, name, content, cause):
    with pytest.raises(ModelUnavailableError, match=cause):
        configured(folder, name, content).embed_query("x")


def verdict(memory):
    with Memory(memory.path) as reopened:
        (check,) = (check for check in check_store(reopened) if check.subject == "model")
    return check


@pytest.mark.parametrize(
    ("name", "cause"),
    [(WEIGHTS, "cannot load"), ("tokenizer.json", "cannot load"), ("mnemolog.json", "cannot read")],
)
def test_doctor_starts_the_model(memory, folder, monkeypatch, name, cause):
    monkeypatch.setenv("MNEMOLOG_MODEL", str(folder))
    assert verdict(memory).state == "ok"
    (folder / name).write_text("damage")
    check = verdict(memory)
    assert check.state == "broken" and cause in check.detail and "rebuild --model" in check.fix


def test_doctor_reports_a_runtime_that_does_not_start(memory, folder, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_MODEL", str(folder))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    check = verdict(memory)
    assert check.state == "broken" and "onnxruntime" in check.detail


def test_doctor_tells_a_damaged_download_from_none(memory, folder, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_MODEL", DEFAULT_MODEL)
    assert verdict(memory).state == "warning"
    os.truncate(folder / WEIGHTS, 1000)
    shutil.copytree(folder, hub._snapshots(DEFAULT_MODEL) / hub.DEFAULT_REVISION)
    check = verdict(memory)
    assert (check.state, check.command[1]) == ("broken", "embed")

    monkeypatch.setenv("MNEMOLOG_MODEL", "some/model")
    shutil.copytree(folder, hub._snapshots("some/model") / "0")
    check = verdict(memory)
    assert check.state == "broken" and "models--some--model, then run" in check.detail


def test_doctor_is_not_misled_by_a_folders_name(memory, folder, monkeypatch):
    monkeypatch.setenv(
        "MNEMOLOG_MODEL", str(folder := folder.rename(f"{folder} is not downloaded"))
    )
    (folder / "mnemolog.json").write_text("damage")
    check = verdict(memory)
    assert check.state == "broken" and "rebuild --model" in check.fix


def test_a_remembered_digest_does_not_outlive_the_content(folder, monkeypatch):
    monkeypatch.setattr(files, "SETTLED_SECONDS", -1)
    before = load_embedder(str(folder), download=False).identity
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert load_embedder(str(folder), download=False).identity == before
    with open(folder / WEIGHTS, "r+b") as weights:
        weights.write(b"\xff")
    assert load_embedder(str(folder), download=False).identity != before


def test_a_missing_model_says_why(folder, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelUnavailableError, match="not downloaded"):
        load_embedder(DEFAULT_MODEL, download=False)
    with pytest.raises(ModelUnavailableError, match="HF_HUB_OFFLINE"):
        load_embedder(DEFAULT_MODEL, download=True)
    with pytest.raises(ModelUnavailableError, match="neither a folder nor a name"):
        load_embedder(str(folder / "absent"), download=True)


def test_a_named_model_is_downloaded_once_with_its_settings(folder, server):
    expected = configured(folder, "1_Pooling/config.json", {"pooling_mode": "cls"}).identity
    server.be_hub_of(folder)
    script = "print(load_embedder('some/model', download=True).identity)"
    first = run_python(script, HF_ENDPOINT=server.url)
    assert first.stdout.strip() == expected
    assert "100%" in first.stderr
    server.requests.clear()
    assert run_python(script, HF_ENDPOINT=server.url).stdout.strip() == expected
    assert server.requests == []


def test_a_damaged_default_model_is_refused_then_downloaded_again(default, folder, server):
    server.be_hub_of(folder)
    script = "print(load_embedder(DEFAULT_MODEL, download=True).identity)"
    run_python(script, HF_ENDPOINT=server.url)
    os.truncate(hub.locate_model(DEFAULT_MODEL, download=False) / WEIGHTS, 1000)
    with pytest.raises(ModelUnavailableError, match="damaged"):
        load_embedder(DEFAULT_MODEL, download=False)
    assert run_python(script, HF_ENDPOINT=server.url).stdout.strip() == default.identity


def test_a_hub_that_refuses_is_asked_once(folder, server):
    server.answer = lambda *_: (403, {}, {})
    result = run_python("load_embedder(DEFAULT_MODEL, download=True)", HF_ENDPOINT=server.url)
    assert "ModelUnavailableError: cannot download model" in result.stderr
    assert len(server.requests) == 1


def test_a_cross_encoder_reads_query_and_text_as_a_pair(folder):
    # Its logit is the number of tokens in the second text of the pair.
    nodes = [node("Cast", "token_type_ids", "x", to=FLOAT), node("ReduceSum", "x", "logits")]
    (folder / WEIGHTS).write_bytes(graph(nodes, [tensor("token_type_ids")], "logits"))
    scores = load_reranker(str(folder), download=False).score("a long query", ["a b", "a"])
    assert scores == pytest.approx([1 / (1 + np.exp(-3)), 1 / (1 + np.exp(-2))])


def test_an_embedder_is_not_taken_for_a_cross_encoder(snapshot):
    with pytest.raises(ModelUnavailableError, match="not a cross-encoder"):
        load_reranker(DEFAULT_MODEL, download=False).score("query", ["text"])


def test_a_bag_of_tokens_gets_its_offsets_and_no_special_tokens(folder):
    # With model2vec's signature. Its vector is the flat ids, plus the offset.
    nodes = [node("Add", "input_ids offsets", "x"), node("Cast", "x", "embeddings", to=FLOAT)]
    inputs = [tensor("input_ids", shape=["tokens"]), tensor("offsets", shape=["texts"])]
    (folder / WEIGHTS).write_bytes(graph(nodes, inputs, "embeddings"))
    vector = load_embedder(str(folder), download=False).embed_query("a b c")
    assert vector * 1037 / vector[0] == pytest.approx([1037, 1038, 1039])


def test_a_text_whose_vector_is_zero_stops_no_other(folder, monkeypatch):
    # Its vector is the flat ids, and that of [PAD] is 0. Three tokens is the least it may give.
    inputs = [tensor("input_ids", shape=["tokens"]), tensor("offsets", shape=["texts"])]
    (folder / WEIGHTS).write_bytes(graph([node("Cast", "input_ids", "y", to=FLOAT)], inputs, "y"))
    embedder = configured(folder, "mnemolog.json", {"document_prefix": "[PAD] [PAD] "})
    with pytest.raises(RefusedTextsError, match="zero or not finite") as raised:
        embedder.embed_documents(["a", "[PAD]", "b"])
    assert (raised.value.refused, raised.value.vectors.tolist()) == ([1], [[0, 0, 1]] * 2)

    monkeypatch.setitem(cluster._loaded, embedder.identity, embedder)
    vector, cause = cluster._embed_on_worker(embedder.identity, [], ["a", "[PAD]"])
    assert (vector.tolist(), cause) == ([0, 0, 1], str(raised.value))


def test_a_decoder_gets_an_empty_past(folder):
    # With the signature of Qwen3-Embedding's export. Its vector is the shape of the past.
    past = tensor("past_key_values.0.key", FLOAT, ["texts", 8, "past", 128])
    nodes = [node("Shape", "past_key_values.0.key", "x"), node("Cast", "x", "y", to=FLOAT)]
    (folder / WEIGHTS).write_bytes(graph(nodes, [tensor("input_ids"), past], "y"))
    vector = load_embedder(str(folder), download=False).embed_query("a")
    assert vector / vector[0] == pytest.approx([1, 8, 0, 128])


@pytest.mark.parametrize(
    ("name", "pooling", "query", "document"),
    [
        ("embeddinggemma:300m", "mean", "task: search result | query: ", "title: none | text: "),
        ("onnx-community/Qwen3-Embedding-0.6B-ONNX", "last", "\nQuery:", ""),
    ],
)
def test_a_family_is_known_by_its_name(name, pooling, query, document):
    recipe = family_recipe(name)
    assert (recipe.pooling, recipe.document_prefix) == (pooling, document)
    assert recipe.query_prefix.endswith(query)
