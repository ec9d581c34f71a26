"""Finds a local model by folder or name, and downloads it once if that is allowed.

The Hugging Face cache is read directly: its client takes 350 ms to import, and makes a request
even when told to use local files only.
"""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from eventlog.errors import ModelUnavailableError
from projections.embedders import conversion
from projections.embedders.embedder import AbsentModelError, DamagedCopyError, first_line
from projections.embedders.files import (
    EXTERNAL_DATA,
    FULL_WEIGHTS,
    TOKENIZER,
    WEIGHTS,
    ModelFiles,
    expand_path,
    file_digest,
    first_file,
    hugging_face_home,
    onnx_files,
)
from projections.embedders.recipe import CONFIGS

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DEFAULT_DIGESTS = {
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "onnx/model.onnx": "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
}
DEFAULT_FILES = (TOKENIZER, WEIGHTS[0])  # the full weights are fetched only for a GPU
LISTING_TIMEOUT_SECONDS = 10

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def find_model(spec: str, *, download: bool) -> ModelFiles:
    """With `download`, a model that has no usable ONNX file is also converted, once."""
    folder = locate_model(spec, download=download)
    if spec != DEFAULT_MODEL and conversion.is_needed(folder):
        return conversion.converted_files(spec, folder, convert=download)
    files = onnx_files(folder)
    if _is_folder(spec):
        return files
    full_weights = partial(_full_weights, spec, folder, download)
    files = files._replace(full_weights=full_weights, is_from_hub=True)
    if spec == DEFAULT_MODEL:  # whose files have passed their checksums
        return files
    cure = f"delete {folder.parents[1]}, then run `mnemolog embed`"
    return files._replace(failure=lambda cause: ModelUnavailableError(f"{cause}: {cure}"))


def locate_model(spec: str, *, download: bool) -> Path:
    """The folder that holds the model which `spec` names."""
    if _is_folder(spec):
        return Path(spec).expanduser().absolute()
    if not _HUB_NAME.fullmatch(spec):
        raise ModelUnavailableError(
            f"model {spec!r} is neither a folder nor a name like owner/model"
        )
    if snapshot := _cached_snapshot(spec, _is_ready):
        return snapshot
    if download and not _is_offline():
        _download_model(spec)
    # Unconverted, it may be the rest of an interrupted download, so the hub was asked first.
    if snapshot := _cached_snapshot(spec, lambda f: _is_ready(f) or conversion.is_needed(f)):
        return snapshot
    if not download:
        pinned = _snapshots(spec) / DEFAULT_REVISION
        if all(os.path.isfile(pinned / file) for file in DEFAULT_FILES):
            raise DamagedCopyError(f"model {spec} is damaged")
        raise AbsentModelError(f"model {spec} is not downloaded")
    if _is_offline():
        raise AbsentModelError(f"model {spec} is not downloaded, and HF_HUB_OFFLINE is set")
    raise ModelUnavailableError(f"the download of model {spec} is incomplete or fails its checksum")


def _is_folder(spec: str) -> bool:
    # The default is never a folder: the working directory must not be able to replace it.
    return spec != DEFAULT_MODEL and os.path.isdir(os.path.expanduser(spec))


def _is_offline() -> bool:
    offline = os.environ.get("HF_HUB_OFFLINE") or os.environ.get("TRANSFORMERS_OFFLINE") or ""
    return offline.lower() in ("1", "on", "yes", "true")


def _hub_cache() -> Path:
    named = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE")
    return expand_path(named) if named else hugging_face_home() / "hub"


def _snapshots(name: str) -> Path:
    return _hub_cache() / f"models--{name.replace('/', '--')}" / "snapshots"


def _cached_snapshot(name: str, will_do: Callable[[Path], bool]) -> Path | None:
    if name == DEFAULT_MODEL:
        snapshot = _snapshots(name) / DEFAULT_REVISION
        return snapshot if all(_is_intact(snapshot, file) for file in DEFAULT_FILES) else None
    with suppress(OSError):
        # Oldest first, so that another program's update of the model does not orphan our vectors.
        for snapshot in sorted(_snapshots(name).iterdir(), key=os.path.getmtime):
            with suppress(ModelUnavailableError):
                if will_do(snapshot):
                    return snapshot
    return None


def _is_ready(snapshot: Path) -> bool:
    if conversion.is_needed(snapshot):
        return conversion.is_done(snapshot)
    return conversion.has_whole_graph(snapshot)


def _is_intact(snapshot: Path, file: str) -> bool:
    path = snapshot / file
    return os.path.isfile(path) and file_digest(path) == DEFAULT_DIGESTS[file]


def _full_weights(name: str, snapshot: Path, allowed: bool, fetch: bool) -> Path | None:
    def found() -> Path | None:
        if name == DEFAULT_MODEL and not _is_intact(snapshot, FULL_WEIGHTS[0]):
            return None
        return first_file(snapshot, FULL_WEIGHTS)

    if not found() and allowed and fetch and not _is_offline():
        _, available = _listing(name)
        _download(name, snapshot.name, _graph_files(FULL_WEIGHTS, available))
    return found()


def _download_model(name: str) -> None:
    """The weights come last, so that an interrupted download never looks whole."""
    revision, available = _listing(name)
    if name == DEFAULT_MODEL:
        snapshot = _snapshots(name) / DEFAULT_REVISION
        _download(name, DEFAULT_REVISION, (f for f in DEFAULT_FILES if not _is_intact(snapshot, f)))
        return
    graph = _graph_files(WEIGHTS, available) if TOKENIZER in available else []
    if graph:
        _download(name, revision, [*(f for f in (*CONFIGS, TOKENIZER) if f in available), *graph])
    if conversion.has_whole_graph(_snapshots(name) / revision):
        return
    sources = conversion.sources_among(available)
    if not sources:
        raise ModelUnavailableError(
            f"model {name} has neither safetensors weights, nor a {TOKENIZER} and an ONNX file "
            "with all its layers"
        )
    conversion.require_extra(f"model {name}")  # before a long download
    _download(name, revision, [*(file for file in CONFIGS if file in available), *sources])


def _graph_files(names: tuple[str, ...], available: set[str]) -> list[str]:
    for weights in filter(available.__contains__, names):
        return [weights + end for end in (*EXTERNAL_DATA, "") if weights + end in available]
    return []


def _listing(name: str) -> tuple[str, set[str]]:
    """Unlike a download it is not retried, so a machine with no network fails here."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read at import
    import httpx2
    from huggingface_hub import HfApi

    try:
        listing = HfApi().model_info(name, timeout=LISTING_TIMEOUT_SECONDS)
    except (OSError, ValueError, RuntimeError, httpx2.HTTPError) as error:
        is_refused = getattr(getattr(error, "response", None), "status_code", 0) in (401, 403, 404)
        cause = first_line(error) + " Is that its name, and is it public?" * is_refused
        raise ModelUnavailableError(f"cannot download model {name}: {cause}") from error
    return str(listing.sha), {file.rfilename for file in listing.siblings or ()}


def _download(name: str, revision: str, files: Iterable[str]) -> None:
    import httpx2
    from huggingface_hub import constants, hf_hub_download
    from tqdm import tqdm

    # The client's own bar shows only on a terminal; elsewhere a long download would look hung.
    progress_bar = None if constants.HF_HUB_DISABLE_PROGRESS_BARS else tqdm
    try:
        for file in files:
            is_damaged = name == DEFAULT_MODEL and (_snapshots(name) / revision / file).exists()
            hf_hub_download(
                name,
                file,
                revision=revision,
                cache_dir=_hub_cache(),
                force_download=is_damaged,
                tqdm_class=progress_bar,
            )
    except (OSError, ValueError, RuntimeError, httpx2.HTTPError) as error:
        raise ModelUnavailableError(f"cannot download model {name}: {first_line(error)}") from error
