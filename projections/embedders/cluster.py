"""Spreads a local model's work over a Ray cluster. Workers get its files from this process."""

import json
import logging
import os
import re
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, Self

from eventlog.errors import InvalidInputError, ModelUnavailableError
from projections.embedders.embedder import Embedder, RefusedTextsError, Vectors
from projections.embedders.files import onnx_files, with_external_data
from projections.embedders.onnx_model import OnnxEmbedder
from projections.embedders.recipe import OVERRIDES
from projections.embedders.refusals import gathered
from projections.extras import install_command

TEXTS_PER_TASK = 16
# Enough that few cores idle at the end of a batch, few enough that an interruption loses little.
TASKS_PER_CORE = 16
RETRIES = 5
CONNECT_SECONDS = 5
# Long enough for an autoscaler to start a machine.
STALL_SECONDS = 600

_ADDRESS = re.compile(r"\[?([\w.:-]+?)\]?:(\d{1,5})", re.ASCII)
_loaded: dict[str, OnnxEmbedder] = {}  # in a worker, by identity


class RayEmbedder:
    """Gives the same vectors as `local`, under the same identity. Connected inside `with`."""

    def __init__(self, local: Embedder, address: str) -> None:
        if not isinstance(local, OnnxEmbedder):
            raise InvalidInputError(f"Ray can run only a local ONNX model, and {local.name} is not")
        self.name = local.name
        self.identity = local.identity
        self.embed_query = local.embed_query
        self._local = local
        self._address = address
        self._owns_connection = False
        self._model: Any = None

    def __enter__(self) -> Self:
        _require_cluster(self._address)
        self._ray = ray = _import_ray()
        if not ray.is_initialized():  # else the calling program has connected
            # Ray puts the working directory on its workers' import path.
            with self._failures(), tempfile.TemporaryDirectory() as empty, chdir(empty):
                ray.init(self._address, log_to_driver=False, logging_level=logging.ERROR)
            self._owns_connection = True
        self._task = ray.remote(num_cpus=1, max_retries=RETRIES)(_embed_on_worker)
        return self

    def __exit__(self, *_: object) -> None:
        self._model = None
        if self._owns_connection:
            self._ray.shutdown()

    @property
    def batch_size(self) -> int:
        """How many texts keep the cluster busy, as large as it is now."""
        with self._failures():
            cores = int(self._ray.cluster_resources().get("CPU", 0))
        return max(cores, 1) * TASKS_PER_CORE * TEXTS_PER_TASK

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return self._local.embed_documents(texts)
        parts = [list(texts[n : n + TEXTS_PER_TASK]) for n in range(0, len(texts), TEXTS_PER_TASK)]
        shipped = None if self._model else _model_files(self._local)
        with self._failures():
            self._model = self._model or self._ray.put(shipped)
            # Inside a list, the files are fetched only by a worker that has not loaded them.
            waiting = tasks = [self._task.remote(self.identity, [self._model], p) for p in parts]
            while waiting:
                done, waiting = self._ray.wait(waiting, timeout=STALL_SECONDS)
                if not done:
                    raise TimeoutError(f"no worker has answered for {STALL_SECONDS} seconds")
                self._ray.get(done)  # the first failure ends the wait
            return gathered([row for rows in self._ray.get(tasks) for row in rows])

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (self._ray.exceptions.RayError, OSError, RuntimeError, ValueError) as error:
            cause = str(getattr(error, "cause", None) or error).strip()
            # A worker's traceback ends with what went wrong.
            line = (cause.splitlines() or [type(error).__name__])[-("Traceback" in cause)]
            if "ModuleNotFoundError" in cause:
                line += "; install mnemolog on every node"
            raise ModelUnavailableError(f"the Ray cluster at {self._address}: {line}") from error


def _require_cluster(address: str) -> None:
    """Ray would start a cluster for `local`, and retry a dead address for minutes."""
    if address == "auto":
        return
    match = _ADDRESS.fullmatch(address)
    if not match or int(match[2]) > 65535:
        raise InvalidInputError(f"a Ray address is HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((match[1], int(match[2])), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ModelUnavailableError(f"cannot reach a Ray cluster at {address}: {cause}") from error


def _import_ray() -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Despite its name, on every system: Ray would otherwise look up the route to a public name
    # server, and replace a loopback address with what it finds. A driver has its node's address.
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        import ray
    except ImportError as error:
        raise ModelUnavailableError(
            f"Ray is not installed. Add mnemolog's `ray` extra: {install_command('ray')}"
        ) from error
    return ray


def _model_files(local: OnnxEmbedder) -> tuple[dict[str, bytes], list[str]]:
    """A folder's worth of files, and the digests that name the model. The recipe is spelt out, as
    it may depend on the folder's name."""
    files = local.files
    paths = [*with_external_data(files.weights), files.tokenizer, files.folder / "modules.json"]
    overrides = json.dumps({"weights": files.weights.name, **local.recipe._asdict()})
    contents = {path.name: path.read_bytes() for path in paths if path.is_file()}
    return {**contents, OVERRIDES: overrides.encode()}, files.digests


def _embed_on_worker(identity: str, model: list[Any], texts: list[str]) -> list["Vectors | str"]:
    if identity not in _loaded:
        _loaded[identity] = _load(identity, *_import_ray().get(model[0]))
    rows: list[Vectors | str] = []
    for text in texts:  # one at a time, since a task has one core
        try:
            rows.extend(_loaded[identity].embed_documents([text]))
        except RefusedTextsError as refusal:
            rows.append(str(refusal))
    return rows


def _load(identity: str, contents: dict[str, bytes], digests: list[str]) -> OnnxEmbedder:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, content in contents.items():
            Path(folder, name).write_bytes(content)
        embedder = OnnxEmbedder(identity, onnx_files(Path(folder))._replace(digests=digests))
        if embedder.identity != identity:
            raise ModelUnavailableError(
                "a worker would give other vectors: install the same mnemolog on every node"
            )
        embedder.embed_query("load")  # while the files exist
    return embedder
