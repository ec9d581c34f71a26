"""The files of a local model, and their digests."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from eventlog.disk import Disk, make_private_folder
from eventlog.errors import ModelUnavailableError
from eventlog.keys import derive_key
from projections.embedders.recipe import OVERRIDES, read_config

TOKENIZER = "tokenizer.json"
INT8_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx")
FULL_WEIGHTS = ("onnx/model.onnx", "model.onnx")
# In order of preference: int8 weights are a quarter of the size and faster on a CPU.
WEIGHTS = INT8_WEIGHTS + FULL_WEIGHTS
# Weights over 2 GB lie beside the graph, under its name plus one of these.
EXTERNAL_DATA = ("_data", ".data")

# Hashing a smaller file is as quick as looking its digest up.
REMEMBER_BYTES = 256 * 1024
# A file changed again within its file system's clock tick would keep its times.
SETTLED_SECONDS = 2


class ModelFiles(NamedTuple):
    folder: Path  # with the model's settings
    tokenizer: Path
    weights: Path
    digests: list[str]  # of all that decides the vectors, but for the settings
    # The weights for a GPU, if there are any. With True, they are downloaded if that is allowed.
    full_weights: Callable[[bool], Path | None]
    is_from_hub: bool = False
    # Given the cause, if they do not load.
    failure: Callable[[str], ModelUnavailableError] = ModelUnavailableError


def hugging_face_home() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return expand_path(os.environ.get("HF_HOME") or os.path.join(caches, "huggingface"))


def assets_folder() -> Path:
    return hugging_face_home() / "assets" / "mnemolog"


def expand_path(path: str) -> Path:
    return Path(os.path.expandvars(os.path.expanduser(path)))


def find_weights(folder: Path) -> Path:
    """The ONNX file of a folder that holds a whole model."""
    chosen = read_config(folder, OVERRIDES).get("weights")
    names = (str(chosen),) if chosen else WEIGHTS
    weights = first_file(folder, names)
    if weights is None:
        looked_for = ", ".join(names) + ", and safetensors weights to convert" * (not chosen)
        raise ModelUnavailableError(f"{folder} has no ONNX file (looked for {looked_for})")
    if not os.path.isfile(folder / TOKENIZER):
        raise ModelUnavailableError(f"{folder} has no {TOKENIZER}")
    return weights


def first_file(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if os.path.isfile(folder / name)), None)


def with_external_data(weights: Path) -> list[Path]:
    external = (weights.with_name(weights.name + suffix) for suffix in EXTERNAL_DATA)
    return [weights, *filter(os.path.isfile, external)]


def onnx_files(folder: Path) -> ModelFiles:
    weights, *external = with_external_data(find_weights(folder))
    digests = [file_digest(path) for path in (weights, folder / TOKENIZER, *external)]
    # A file that the user chose is the one for every device.
    is_chosen = read_config(folder, OVERRIDES).get("weights")
    full = weights if is_chosen else first_file(folder, FULL_WEIGHTS)
    return ModelFiles(folder, folder / TOKENIZER, weights, digests, lambda _: full)


def file_digest(path: Path) -> str:
    """A file's SHA-256, remembered for as long as the file is untouched."""
    try:
        status = path.stat()
        marks = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        key = derive_key(os.path.realpath(path), *map(str, marks))
        note = assets_folder() / "digests" / key
        with suppress(OSError, ValueError):
            digest, check = note.read_text("ascii").split()
            if check == derive_key(key, digest):
                return digest
        with path.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        raise ModelUnavailableError(f"cannot read {path}: {error.strerror}") from error
    if status.st_size > REMEMBER_BYTES and time.time() - status.st_ctime > SETTLED_SECONDS:
        with suppress(OSError):  # a read-only home only costs time
            make_private_folder(note.parent)
            Disk().replace(note, f"{digest} {derive_key(key, digest)}".encode())
    return digest
