"""Models that come without an ONNX file. Converting one takes the `convert` extra, and minutes:
`make test-convert` runs those tests."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest

from eventlog.errors import ModelUnavailableError
from projections.embedders import conversion, files, hub
from projections.embedders.embedder import AbsentModelError, DamagedCopyError, load_embedder
from projections.embedders.rerankers import load_reranker
from tests.support.onnx_graphs import FLOAT, graph, node, tensor
from tests.support.processes import ROOT
from tests.support.transcripts import write

TEXTS = ["The invoice is due on Friday.", "Unser Welpe fürchtet Gewitter.", "kiln log " * 50]
converts = pytest.mark.skipif(not os.environ.get("TEST_CONVERSION"), reason="make test-convert")


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Has the names of a published model's files."""
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    (folder := tmp_path / "model").mkdir()
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (folder / name).write_text("{}")
    return folder


def test_only_settings_vocabularies_and_safetensors_are_sources_and_the_weights_come_last():
    wanted = [
        "1_Pooling/config.json",
        "vocab.txt",
        "2_Dense/model.safetensors",
        "model.safetensors",
    ]
    others = ["pytorch_model.bin", "modeling.py", "onnx/config.json", "../config.json", "notes.txt"]
    assert conversion.sources_among([*others, *wanted[::-1]]) == wanted
    assert conversion.sources_among([*others, "config.json"]) == []


@pytest.mark.parametrize("load", [load_embedder, load_reranker])
def test_without_the_extra_the_error_gives_the_command(source, monkeypatch, load):
    monkeypatch.setattr(conversion, "PACKAGES", ("absent-package",))
    told = r"`convert` extra \(with PyTorch, up to 6 GB\): .*install.* absent-package"
    with pytest.raises(ModelUnavailableError, match=told):
        load(str(source), download=True)


def test_a_folder_without_a_vocabulary_is_refused(source):
    (source / "tokenizer.json").rename(source / "tokenizer_config.json")
    with pytest.raises(ModelUnavailableError, match="nor any other vocabulary"):
        load_embedder(str(source), download=True)


def test_a_folder_that_was_copied_without_its_subfolders_is_refused(source):
    names = ("Transformer", "Normalize", "Pooling")  # the first two need no folder
    modules = [{"path": f"{n}_{name}", "type": f"models.{name}"} for n, name in enumerate(names)]
    (source / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(ModelUnavailableError, match=r"has no 2_Pooling/config\.json, which its"):
        load_embedder(str(source), download=True)


@pytest.mark.skipif(sys.platform == "win32", reason="an orphan keeps its parent's id there")
def test_the_converter_ends_with_a_parent_that_is_killed(tmp_path):
    write(tmp_path / "torch.py", "import time\nprint('loading', flush=True)\ntime.sleep(60)")
    start = "import subprocess, sys; subprocess.run([sys.executable, '-m', *sys.argv[1:]])"
    command = [sys.executable, "-c", start, "projections.embedders.exporter", "a", "b"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"loading\n"
        parent.kill()
        assert parent.communicate(timeout=30)[0] == b""  # the pipe closes with the converter


def test_that_command_installs_the_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert list(conversion.PACKAGES) == project["optional-dependencies"]["convert"]


def test_without_the_extra_no_weights_are_downloaded(source, server):
    server.be_hub_of(source)
    script = """if True:
        from projections.embedders import conversion, hub
        conversion.PACKAGES = ("absent-package",)
        hub.find_model("some/model", download=True)
    """
    variables = {**os.environ, "HF_HUB_OFFLINE": "", "HF_ENDPOINT": server.url}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert "`convert` extra" in done.stderr
    assert [path for path, *_ in server.requests] == ["/api/models/some/model"]


def test_a_search_converts_nothing(source, monkeypatch):
    monkeypatch.setattr(conversion, "PACKAGES", ())
    with pytest.raises(AbsentModelError, match="not converted yet: run `mnemolog embed`"):
        load_embedder(str(source), download=False)


def test_a_failed_conversion_says_why_and_leaves_nothing(source, monkeypatch, tmp_path):
    monkeypatch.setattr(conversion, "PACKAGES", ())
    with pytest.raises(ModelUnavailableError, match=r"cannot convert model .*: \w"):
        load_embedder(str(source), download=True)
    assert [path for path in tmp_path.glob("home/**/converted/*") if path.is_dir()] == []


@pytest.fixture(scope="module")
def snapshot():
    return hub.locate_model(hub.DEFAULT_MODEL, download=True)


@pytest.fixture
def conversions(snapshot, source, monkeypatch):
    """Stands in for the exporter, with the default model's files, and lists its runs."""
    runs = []

    def export(command, **_):
        runs.append(shutil.copytree(snapshot, command[-1], ignore=lambda *_: ["model.onnx"]))
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(conversion, "PACKAGES", ())
    monkeypatch.setattr(subprocess, "run", export)
    return runs


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def truncate(path):
    os.truncate(path, 5)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        (files.WEIGHTS[0], flip_a_byte),
        (files.WEIGHTS[0], truncate),
        (files.WEIGHTS[0], os.unlink),
        (files.TOKENIZER, flip_a_byte),
        (conversion.DIGESTS, truncate),
    ],
)
def test_a_damaged_copy_is_refused_then_converted_again(source, conversions, name, damage):
    first = load_embedder(str(source), download=True)
    vector = first.embed_query(TEXTS[0])
    damage(first.files.tokenizer.parent / name)
    with pytest.raises(DamagedCopyError, match=r"damaged .*: run `mnemolog embed`"):
        load_embedder(str(source), download=False)
    second = load_embedder(str(source), download=True)
    assert (len(conversions), second.identity) == (2, first.identity)
    assert np.array_equal(second.embed_query(TEXTS[0]), vector)


def test_a_search_hashes_no_converted_file(source, conversions, monkeypatch):
    monkeypatch.setattr(files, "SETTLED_SECONDS", -1)
    monkeypatch.setattr(files, "REMEMBER_BYTES", 0)
    load_embedder(str(source), download=True)
    monkeypatch.delattr(hashlib, "file_digest")
    load_embedder(str(source), download=False)


def test_a_copy_without_digests_gets_them_if_it_loads_and_else_is_replaced(source, conversions):
    copy = load_embedder(str(source), download=True).files.tokenizer.parent
    digests = (copy / conversion.DIGESTS).read_bytes()
    (copy / conversion.DIGESTS).unlink()
    load_embedder(str(source), download=False).embed_query("x")
    load_embedder(str(source), download=True)
    assert (len(conversions), (copy / conversion.DIGESTS).read_bytes()) == (1, digests)

    (copy / conversion.DIGESTS).unlink()
    truncate(copy / files.WEIGHTS[0])
    with pytest.raises(DamagedCopyError, match=r"cannot load .*: run `mnemolog embed`"):
        load_embedder(str(source), download=False).embed_query("x")
    load_embedder(str(source), download=True).embed_query("x")
    assert len(conversions) == 2


def test_a_graph_that_lacks_the_dense_layer_gives_way_to_a_conversion(source):
    def write(output):
        cast = node("Cast", "input_ids", output, to=FLOAT)
        (source / "model.onnx").write_bytes(graph([cast], [tensor("input_ids")], output))

    write("last_hidden_state")
    assert not conversion.is_needed(source)
    (source / "modules.json").write_text(json.dumps([{"type": "models.Dense"}]))
    assert conversion.is_needed(source)
    write("sentence_embedding")
    assert not conversion.is_needed(source)


@converts
@pytest.mark.parametrize(
    ("name", "query_prefix", "document_prefix"),
    [
        ("intfloat/e5-small-v2", "query: ", "passage: "),
        ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "", ""),
        ("sentence-transformers/all-mpnet-base-v2", "", ""),
    ],
)
def test_a_named_model_gives_its_own_vectors(name, query_prefix, document_prefix):
    from sentence_transformers import SentenceTransformer

    embedder = load_embedder(name, download=True)
    own = [*embedder.embed_documents(TEXTS), embedder.embed_query(TEXTS[0])]
    texts = [*(document_prefix + text for text in TEXTS), query_prefix + TEXTS[0]]
    theirs = SentenceTransformer(name).encode(texts, normalize_embeddings=True)
    assert np.vecdot(own, theirs).min() > 0.98
    assert load_embedder(name, download=False).identity == embedder.identity


@converts
def test_a_named_reranker_gives_its_own_scores():
    from sentence_transformers import CrossEncoder

    name, query = "cross-encoder/ms-marco-MiniLM-L6-v2", "When must we pay?"
    scores = np.array(load_reranker(name, download=True).score(query, TEXTS))
    theirs = CrossEncoder(name).predict(
        [(query, text) for text in TEXTS], activation_fn=lambda x: x
    )
    assert np.log(scores / (1 - scores)) == pytest.approx(theirs, abs=0.5)


@converts
@pytest.mark.parametrize("kind", ["dense", "static"])
def test_a_folder_of_other_modules_gives_its_own_vectors(tmp_path, monkeypatch, kind):
    import tokenizers
    import transformers
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    vocabulary = str(hub.locate_model(hub.DEFAULT_MODEL, download=True) / "tokenizer.json")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    if kind == "static":
        parts = [modules.StaticEmbedding(tokenizers.Tokenizer.from_file(vocabulary), None, 16)]
    else:
        sizes = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}
        transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(tmp_path / "bert")
        transformers.BertTokenizer(tokenizer_file=vocabulary).save_pretrained(tmp_path / "bert")
        bert = modules.Transformer(str(tmp_path / "bert"))
        parts = [bert, modules.Pooling(24, "max"), modules.Dense(24, 16)]
    model = SentenceTransformer(modules=parts)
    model.save(str(tmp_path / "model"), create_model_card=False)
    own = load_embedder(str(tmp_path / "model"), download=True).embed_documents(TEXTS)
    assert np.vecdot(own, model.encode(TEXTS, normalize_embeddings=True)).min() > 0.98
