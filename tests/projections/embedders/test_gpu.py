"""The GPU's path, with the CPU's provider standing in for one."""

import os
import shutil
import sys
from itertools import count
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from mnemolog import Memory, ModelUnavailableError
from projections.embedders import gpu, hub, onnx_model
from projections.embedders.embedder import load_embedder
from projections.embedders.session import CPU_PROVIDER, Session
from tests.support.onnx_graphs import FLOAT, graph, node, tensor

WORDS = ["invoice", "puppy", "thunder", "kiln", "glacier", "piano", "visa"]
TEXTS = [" ".join(WORDS[n % 7 :][: 1 + n % 4]) + "." * (n % 5) for n in range(12)]


def weights(*functions):
    """A graph that gives, for each token, these functions of its id."""
    nodes = [node("Cast", "input_ids", "x", to=FLOAT), node("Unsqueeze", "x", "y", axes=[2])]
    nodes += [node(function, "y", function) for function in functions]
    nodes += [node("Concat", " ".join(functions), "last_hidden_state", axis=2)]
    return graph(nodes, [tensor("input_ids"), tensor("attention_mask")], "last_hidden_state")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "model").mkdir()
    (folder / "onnx").mkdir()
    shutil.copy(hub.locate_model(hub.DEFAULT_MODEL, download=True) / "tokenizer.json", folder)
    for name in ("model.onnx", "model_quantized.onnx"):
        (folder / "onnx" / name).write_bytes(weights("Sin", "Cos", "Sign"))
    monkeypatch.delenv("MNEMOLOG_DEVICE")
    monkeypatch.setattr(gpu, "PROVIDERS", (CPU_PROVIDER,))
    monkeypatch.setattr(gpu, "BATCH_TOKENS", 30)
    monkeypatch.setattr(gpu, "SLICE_TEXTS", 8)
    monkeypatch.setattr(onnx_model, "GPU_FROM_TEXTS", 10)
    monkeypatch.setattr(onnx_model, "CPU_SECONDS_FIRST", 0)
    return folder


@pytest.fixture
def runs(monkeypatch):
    """The lengths of the texts in each run of a graph."""
    runs, run = [], Session.run

    def recording(self, encodings):
        runs.append([len(encoding.ids) for encoding in encodings])
        return run(self, encodings)

    monkeypatch.setattr(Session, "run", recording)
    return runs


def embedder_in(folder):
    return load_embedder(str(folder), download=False)


def test_a_gpu_is_preferred_and_a_cloud_provider_never_used():
    installed = ["AzureExecutionProvider", "TensorrtExecutionProvider", CPU_PROVIDER]
    assert gpu.choose_provider(installed) is None
    assert gpu.choose_provider(["DmlExecutionProvider", *installed, gpu.CUDA]) == gpu.CUDA


@pytest.mark.parametrize("pooling", ["mean", "last"])
def test_many_texts_run_in_sorted_batches_and_get_the_cpus_vectors(folder, runs, pooling):
    (folder / "mnemolog.json").write_text(f'{{"pooling": "{pooling}"}}')
    embedder = embedder_in(folder)
    alone = np.array([embedder.embed_query(text) for text in TEXTS])
    assert [len(lengths) for lengths in runs] == [1] * len(TEXTS)
    runs.clear()

    together = embedder.embed_documents(TEXTS)
    assert embedder.model.gpu_fault is None
    assert together == pytest.approx(alone, abs=1e-6)
    batches = runs[: -onnx_model.COMPARED_TEXTS]
    assert sum(map(len, batches)) == len(TEXTS) and len(batches) <= 5
    for lengths in batches:
        assert lengths == sorted(lengths, reverse=True)
        assert lengths[0] * len(lengths) <= gpu.BATCH_TOKENS


def test_a_gpu_starts_only_once_the_cpu_has_worked_as_long_as_that_takes(folder, runs, monkeypatch):
    monkeypatch.setattr(onnx_model, "CPU_SECONDS_FIRST", 1.5)
    monkeypatch.setattr(onnx_model, "time", SimpleNamespace(monotonic=count().__next__))
    embedder, were_batched = embedder_in(folder), []
    for texts in (TEXTS[:2], TEXTS, TEXTS, TEXTS, TEXTS[:2]):
        runs.clear()
        embedder.embed_documents(texts)
        were_batched.append(max(map(len, runs)) > 1)
    assert were_batched == [False, False, False, True, False]


def test_a_change_of_model_is_timed_on_the_gpu(folder, memory, runs, monkeypatch):
    monkeypatch.setattr(onnx_model, "CPU_SECONDS_FIRST", 3600)
    for text in TEXTS:
        memory.add(text)
    runs.clear()
    memory.rebuild(model=str(folder), announce=lambda _: runs.append("announced"))
    assert max(map(len, runs[: runs.index("announced")])) > 1


def test_weights_that_give_other_vectors_never_reach_the_index(folder):
    (folder / "onnx/model.onnx").write_bytes(weights("Sign", "Sin", "Cos"))
    embedder = embedder_in(folder)
    assert np.array_equal(embedder.embed_documents(TEXTS)[3], embedder.embed_query(TEXTS[3]))
    assert "its results differ from the CPU's" in embedder.model.gpu_fault


def test_a_gpu_that_fails_half_way_hands_over_to_the_cpu(folder, store, tmp_path, monkeypatch):
    def out_of_memory(*_):
        raise RuntimeError("Failed to allocate memory\nfor a buffer")

    with Memory(store, embedder=embedder_in(folder)) as memory:
        monkeypatch.setattr(gpu, "run_in_batches", out_of_memory)
        (tmp_path / "notes").mkdir()
        for number, text in enumerate(TEXTS):
            (tmp_path / f"notes/{number}.md").write_text(text)
        result = memory.mine(tmp_path / "notes")
        notice = f"the GPU ({CPU_PROVIDER}) is not used: Failed to allocate memory"
        assert (result.embedded, result.notices) == (len(TEXTS), [notice])
        assert memory.status().notices == [notice]


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_is_reported(folder, monkeypatch, capfd):
    monkeypatch.setattr(gpu, "installed_provider", lambda: "MIGraphXExecutionProvider")
    provider, (notice,) = embedder_in(folder).model.device()
    assert provider == CPU_PROVIDER and "(MIGraphXExecutionProvider) is not used" in notice
    assert capfd.readouterr().out == ""


def test_an_exchange_of_builds_that_left_an_empty_folder_is_reported(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", ModuleType("onnxruntime"))
    cure = "uninstall onnxruntime and onnxruntime-gpu"
    assert cure in embedder_in(folder).model.device().notices[0]
    with pytest.raises(ModelUnavailableError, match=cure):
        embedder_in(folder).embed_query("kiln")


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("CUDA failure 2: out of memory ; GPU=0 ; hostname=a", "CUDA failure 2: out of memory"),
        ("Failed to allocate memory for requested buffer of size 9", "Failed to allocate memory"),
    ],
)
def test_the_cause_is_taken_from_the_end_of_a_long_error(ending, cause):
    assert gpu.cause_of(RuntimeError(f"call.cc:154 {'const char*, ' * 40}] {ending}")) == cause


def test_a_folder_without_full_weights_is_reported(folder):
    assert embedder_in(folder).model.device().notices == []
    (folder / "onnx/model.onnx").unlink()
    assert "full weights" in embedder_in(folder).model.device().notices[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
def test_a_card_without_its_provider_is_reported_unless_the_cpu_is_chosen(folder, monkeypatch):
    (folder / "nvidia-smi").write_text(f"#!{shutil.which('sh')}\necho NVIDIA A10; echo NVIDIA T4")
    (folder / "nvidia-smi").chmod(0o700)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setattr(gpu, "PROVIDERS", ())
    provider, (notice,) = embedder_in(folder).model.device()
    assert (
        provider == CPU_PROVIDER and "NVIDIA A10 is not" in notice and "onnxruntime-gpu" in notice
    )
    monkeypatch.setenv("MNEMOLOG_DEVICE", "cpu")
    assert embedder_in(folder).model.device() == (CPU_PROVIDER, [])
