"""Finds a model by folder or by name, downloading it once if allowed.

The Hugging Face cache is read directly: its client takes 350 ms to import, and makes a request
even when told to use local files only.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from eventlog.errors import ModelUnavailableError
from projections.models import files
from projections.models.embedder import first_line

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DEFAULT_DIGESTS = {
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}
LISTING_TIMEOUT_SECONDS = 10

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def locate_model(spec: str, *, download: bool) -> Path:
    """The folder that holds the model which `spec` names."""
    folder = os.path.expanduser(spec)
    # The default is never a folder: the working directory must not be able to replace it.
    if spec != DEFAULT_MODEL and os.path.isdir(folder):
        return Path(folder).absolute()
    if not _HUB_NAME.fullmatch(spec):
        raise ModelUnavailableError(
            f"model {spec!r} is neither a folder nor a name like owner/model"
        )
    if snapshot := _cached_snapshot(spec):
        return snapshot
    if not download:
        raise ModelUnavailableError(f"model {spec} is not downloaded, or its files are damaged")
    offline = os.environ.get("HF_HUB_OFFLINE") or os.environ.get("TRANSFORMERS_OFFLINE") or ""
    if offline.lower() in ("1", "on", "yes", "true"):
        raise ModelUnavailableError(f"model {spec} is not downloaded, and HF_HUB_OFFLINE is set")
    _download(spec)
    if snapshot := _cached_snapshot(spec):
        return snapshot
    raise ModelUnavailableError(f"the download of model {spec} is incomplete or fails its checksum")


def _hub_cache() -> Path:
    named = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE")
    return files.expand_path(named) if named else files.hugging_face_home() / "hub"


def _snapshots(name: str) -> Path:
    return _hub_cache() / f"models--{name.replace('/', '--')}" / "snapshots"


def _cached_snapshot(name: str) -> Path | None:
    if name == DEFAULT_MODEL:
        snapshot = _snapshots(name) / DEFAULT_REVISION
        return snapshot if all(_is_intact(snapshot, file) for file in DEFAULT_DIGESTS) else None
    with suppress(OSError):
        # Oldest first, so that another program's update of the model does not orphan our vectors.
        for snapshot in sorted(_snapshots(name).iterdir(), key=os.path.getmtime):
            with suppress(ModelUnavailableError):
                files.find_weights(snapshot)
                return snapshot
    return None


def _is_intact(snapshot: Path, file: str) -> bool:
    path = snapshot / file
    return os.path.isfile(path) and files.file_digest(path) == DEFAULT_DIGESTS[file]


def _download(name: str) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read at import
    import httpx2
    from huggingface_hub import HfApi, constants, hf_hub_download
    from tqdm import tqdm

    # The client's own bar shows only on a terminal; elsewhere a long download would look hung.
    progress_bar = None if constants.HF_HUB_DISABLE_PROGRESS_BARS else tqdm
    pinned = DEFAULT_REVISION if name == DEFAULT_MODEL else None
    try:
        # Unlike a download, the listing is not retried, so a machine with no network fails here.
        listing = HfApi().model_info(name, timeout=LISTING_TIMEOUT_SECONDS)
        if pinned:
            snapshot = _snapshots(name) / pinned
            wanted = [file for file in DEFAULT_DIGESTS if not _is_intact(snapshot, file)]
        else:
            snapshot = _snapshots(name) / str(listing.sha)
            wanted = _files_to_fetch(name, {file.rfilename for file in listing.siblings or ()})
        for file in wanted:
            hf_hub_download(
                name,
                file,
                revision=pinned or listing.sha,
                cache_dir=_hub_cache(),
                force_download=bool(pinned) and (snapshot / file).exists(),
                tqdm_class=progress_bar,
            )
    except (OSError, ValueError, RuntimeError, httpx2.HTTPError) as error:
        raise ModelUnavailableError(f"cannot download model {name}: {first_line(error)}") from error


def _files_to_fetch(name: str, available: set[str]) -> list[str]:
    """The weights come last, so that an interrupted download never looks whole."""
    weights = next((file for file in files.WEIGHTS if file in available), None)
    if weights is None or files.TOKENIZER not in available:
        lacking = "ONNX file" if weights is None else files.TOKENIZER
        raise ModelUnavailableError(f"model {name} has no {lacking}; name an ONNX export of it")
    external = [weights + suffix for suffix in files.EXTERNAL_DATA]
    order = [*files.CONFIGS, files.TOKENIZER, *external, weights]
    return [file for file in order if file in available]
