"""The files that make up a local model, and their digests."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from eventlog.disk import Disk, make_private_folder
from eventlog.errors import ModelUnavailableError
from eventlog.keys import derive_key

TOKENIZER = "tokenizer.json"
OVERRIDES = "mnemolog.json"
# In order of preference: int8 weights are a quarter of the size and faster on a CPU.
WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
CONFIGS = (
    "config.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    OVERRIDES,
)
# Weights over 2 GB lie beside the graph, under its name plus one of these.
EXTERNAL_DATA = ("_data", ".data")

# Hashing a smaller file is as quick as looking its digest up.
REMEMBER_BYTES = 256 * 1024
# A file changed again within its file system's clock tick would keep its times.
SETTLED_SECONDS = 2


def hugging_face_home() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return expand_path(os.environ.get("HF_HOME") or os.path.join(caches, "huggingface"))


def expand_path(path: str) -> Path:
    return Path(os.path.expandvars(os.path.expanduser(path)))


def read_config(folder: Path, name: str, kind: type = dict) -> Any:
    """One of a model's JSON files; empty if the model has none of that name."""
    path = folder / name
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return kind()
    except (OSError, ValueError) as error:
        raise ModelUnavailableError(f"cannot read {path}: {error}") from error
    if not isinstance(content, kind):
        raise ModelUnavailableError(
            f"{path} must hold a JSON {'object' if kind is dict else 'list'}"
        )
    return content


def find_weights(folder: Path) -> Path:
    """The ONNX file of a folder that holds a whole model."""
    chosen = read_config(folder, OVERRIDES).get("weights")
    names = (str(chosen),) if chosen else WEIGHTS
    weights = next((folder / name for name in names if os.path.isfile(folder / name)), None)
    if weights is None:
        raise ModelUnavailableError(f"{folder} has no ONNX file (looked for {', '.join(names)})")
    if not os.path.isfile(folder / TOKENIZER):
        raise ModelUnavailableError(f"{folder} has no {TOKENIZER}")
    return weights


def content_digests(folder: Path, weights: Path) -> list[str]:
    """Digests of the files that decide a model's output."""
    external = (weights.with_name(weights.name + suffix) for suffix in EXTERNAL_DATA)
    paths = [weights, folder / TOKENIZER, *filter(os.path.isfile, external)]
    return [file_digest(path) for path in paths]


def file_digest(path: Path) -> str:
    """A file's SHA-256, remembered for as long as the file is untouched."""
    try:
        status = path.stat()
        marks = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        key = derive_key(os.path.realpath(path), *map(str, marks))
        note = hugging_face_home() / "assets" / "mnemolog" / "digests" / key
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
