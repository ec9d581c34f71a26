"""Runs a local model, on the CPU or a GPU. Nothing is loaded before the first text."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from eventlog.errors import ModelUnavailableError
from eventlog.keys import derive_key
from projections.embedders.embedder import Vectors, encodable, first_line, unit_rows
from projections.embedders.files import ModelFiles
from projections.embedders.optimised import cpu_session
from projections.embedders.recipe import has_dense_layer, read_recipe
from projections.embedders.refusals import gathered, rows_or_causes
from projections.embedders.session import CPU_PROVIDER, Session
from projections.embedders.threads import in_threads
from projections.embedders.tokenizer import Text, Tokenizer

Finish = Callable[[Vectors], Vectors]

# About what a GPU takes to start. Less work than this, as in a hook or a `search`, starts none.
CPU_SECONDS_FIRST = 1.0
# More than a search embeds, so that none waits for a GPU to start, or for its batch to end.
GPU_FROM_TEXTS = 48
# The cosine at which a GPU's results count as the CPU's. Rounding to int8 leaves about 0.99.
LEAST_AGREEMENT = 0.97
COMPARED_TEXTS = 4
_NO_FULL_WEIGHTS = "the model's full weights, onnx/model.onnx, are not here"
_POOLS: dict[str, Finish] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0].copy(),
    "last": lambda tokens: tokens[-1].copy(),
}


class Device(NamedTuple):
    provider: str  # onnxruntime's name for what runs many texts
    notices: list[str]


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class OnnxModel:
    """On the CPU, each core runs one text at a time: an int8 graph's output depends on the rest of
    a batch, and padding costs more than batching saves. A GPU gets the full weights and batches."""

    def __init__(self, name: str, files: ModelFiles, max_tokens: int, gpu_from: int) -> None:
        self.gpu_fault: str | None = None  # why a GPU that was tried is not used
        self._name = name
        self._files = files
        self._max_tokens = max_tokens
        self._coming_tokenizer: Callable[[], Tokenizer] | None = None
        self._gpu_from, self._cpu_seconds_left = gpu_from, CPU_SECONDS_FIRST
        self._starting, self._using_gpu = threading.Lock(), threading.Lock()
        self._is_started = self._gpu_starts = False
        self._gpu: Session | None = None

    def get_ready(self) -> Callable[[], Tokenizer]:
        """Begins to load the tokenizer: a seventh of a `search`, nearly all outside Python."""
        if self._coming_tokenizer is None:
            load = partial(Tokenizer, self._files.tokenizer, self._max_tokens)
            self._coming_tokenizer = _begun(load)
        return self._coming_tokenizer

    def run(self, texts: Sequence[Text], finish: Finish) -> list[Vectors]:
        """`finish` of the graph's output for each text."""
        if not texts:
            return []
        self._start()
        if len(texts) < self._gpu_from:
            return self._run_on_cpu(texts, finish)
        if self._cpu_seconds_left <= 0 and (results := self._run_on_gpu(texts, finish)):
            return results
        began = time.monotonic()
        results = self._run_on_cpu(texts, finish)
        self._cpu_seconds_left -= time.monotonic() - began
        return results

    def expect_much_work(self) -> None:
        """So that a GPU starts with the next batch."""
        self._cpu_seconds_left = 0

    def device(self) -> Device:
        """Tries the GPU, if onnxruntime has a provider for one. Downloads nothing."""
        from projections.embedders import gpu
        from projections.extras import pip_command

        if not gpu.is_wanted():
            return Device(CPU_PROVIDER, [])
        try:
            provider = gpu.installed_provider()
        except ImportError as error:
            return Device(CPU_PROVIDER, [f"onnxruntime does not start: {first_line(error)}"])
        if provider and not (self._gpu or self.gpu_fault or self._gpu_starts):
            with self._using_gpu, self._gpu_failures(provider):
                full = self._files.full_weights(False)
                if not (full or self._files.is_from_hub):
                    raise ModelUnavailableError(_NO_FULL_WEIGHTS)
                # With the CPU's weights if need be, which show as well whether it starts.
                if not gpu.open_session(full or self._files.weights, provider).can_batch:
                    raise ModelUnavailableError("the model takes no attention mask, so no batches")
                self._gpu_starts = True
        if self.gpu_fault:
            return Device(CPU_PROVIDER, [self.gpu_fault])
        if not provider and (card := gpu.unused_card()):
            # Not `uv tool install`, which would put onnxruntime back over it.
            command = pip_command("onnxruntime-gpu[cuda,cudnn]")
            notice = (
                f"the GPU {card} is not used: uninstall onnxruntime and any onnxruntime-gpu, "
                f"then run {command} (or set MNEMOLOG_DEVICE=cpu)"
            )
            return Device(CPU_PROVIDER, [notice])
        return Device(provider or CPU_PROVIDER, [])

    def _start(self) -> None:
        with self._starting, self._failures("load", self._files.failure):
            if not self._is_started:
                tokenizer = self.get_ready()
                self._cpu = cpu_session(self._files.weights)
                self._tokenizer = tokenizer()
                self._tokenizer.special_tokens = not self._cpu.is_bag
                self._is_started = True

    def _run_on_cpu(self, texts: Sequence[Text], finish: Finish) -> list[Vectors]:
        def run(text: Text) -> Vectors:
            with self._failures("run"):
                (output,) = self._cpu.run([self._tokenizer.encode(text)])
            return finish(output)

        return in_threads(run, texts, usable_cores())

    def _run_on_gpu(self, texts: Sequence[Text], finish: Finish) -> list[Vectors] | None:
        """None if there is none to use. Whatever goes wrong with it, the CPU takes over."""
        from projections.embedders import gpu

        provider = gpu.installed_provider() if gpu.is_wanted() and self._cpu.can_batch else None
        if provider is None or self.gpu_fault:
            return None
        with self._using_gpu, self._gpu_failures(provider):
            if self._gpu:
                return gpu.run_in_batches(self._gpu, self._tokenizer, texts, finish)
            if not self._files.full_weights(False):
                gpu.open_session(self._files.weights, provider)  # before a download for it
            if not (weights := self._files.full_weights(True)):
                raise ModelUnavailableError(_NO_FULL_WEIGHTS)
            session = gpu.open_session(weights, provider)
            results = gpu.run_in_batches(session, self._tokenizer, texts, finish)
            _require_agreement(results, self._run_on_cpu(texts[:COMPARED_TEXTS], finish))
            self._gpu = session
            return results
        return None

    @contextmanager
    def _gpu_failures(self, provider: str) -> Iterator[None]:
        from projections.embedders.gpu import cause_of

        try:
            yield
        except Exception as error:  # noqa: BLE001  # onnxruntime's classes have no narrower base
            self._gpu = None
            self.gpu_fault = f"the GPU ({provider}) is not used: {cause_of(error)}"

    @contextmanager
    def _failures(
        self, action: str, failure: Callable[[str], Exception] = ModelUnavailableError
    ) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # both libraries raise classes with no narrower common base
            raise failure(f"cannot {action} model {self._name}: {first_line(error)}") from error


def _begun(load: Callable[[], Tokenizer]) -> Callable[[], Tokenizer]:
    """`load`, under way in a thread. Importing an executor would cost a tenth of the gain."""
    loaded: list[Tokenizer] = []

    def attempt() -> None:
        with suppress(Exception):  # it is made again, by a caller who can report it
            loaded.append(load())

    def result() -> Tokenizer:
        thread.join()
        return loaded[0] if loaded else load()

    try:
        (thread := threading.Thread(target=attempt)).start()
    except RuntimeError:  # the program is ending, and may start no thread
        return load
    return result


def _require_agreement(on_gpu: list[Vectors], on_cpu: list[Vectors]) -> None:
    """Both devices' vectors serve one index, so they must be one model's."""
    import numpy as np

    first, second = np.concatenate(on_gpu[: len(on_cpu)]), np.concatenate(on_cpu)
    cosine = first @ second / (np.linalg.norm(first) * np.linalg.norm(second))
    if not cosine >= LEAST_AGREEMENT:
        raise ModelUnavailableError(f"its results differ from the CPU's (cosine {cosine:.2f})")


class OnnxEmbedder:
    """A sentence embedder in local files."""

    def __init__(self, name: str, files: ModelFiles) -> None:
        self.name = name
        self.files = files
        self.recipe = read_recipe(files.folder, name)
        self.identity = f"onnx-{derive_key(*files.digests, *map(str, self.recipe))}"
        self.model = OnnxModel(name, files, self.recipe.max_tokens, GPU_FROM_TEXTS)
        self._must_pool_itself = has_dense_layer(files.folder)

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        return self._embed(self.recipe.document_prefix, texts)

    def embed_query(self, text: str) -> Vectors:
        return self._embed(self.recipe.query_prefix, [text]).ravel()

    def _embed(self, prefix: str, texts: Sequence[str]) -> Vectors:
        return gathered(rows_or_causes(partial(self._ask, prefix), texts, self.name))

    def _ask(self, prefix: str, texts: Sequence[str]) -> Vectors:
        prefixed = [encodable(prefix + text) for text in texts]
        return unit_rows(self.model.run(prefixed, self._pooled), self.name)

    def _pooled(self, output: Vectors) -> Vectors:
        if output.ndim == 1:  # by the graph
            if len(output) < 3:
                raise ModelUnavailableError(f"model {self.name} gives scores, not embeddings")
            return output
        if self._must_pool_itself:
            raise ModelUnavailableError(
                f"model {self.name} has a dense layer that its ONNX file leaves out; put its "
                "safetensors weights in the folder, to be converted"
            )
        return _POOLS[self.recipe.pooling](output)
