"""Models that come as safetensors weights: converted to ONNX once, by `exporter` in a process of
its own, and kept beside the Hugging Face cache under a digest of their sources."""

import mmap
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from eventlog.disk import Disk, make_private_folder, storage_errors
from eventlog.errors import ModelUnavailableError
from eventlog.keys import derive_key
from projections.embedders.embedder import AbsentModelError, DamagedCopyError
from projections.embedders.files import (
    FULL_WEIGHTS,
    TOKENIZER,
    WEIGHTS,
    ModelFiles,
    assets_folder,
    file_digest,
    find_weights,
    first_file,
    with_external_data,
)
from projections.embedders.recipe import OVERRIDES, has_dense_layer, read_config
from projections.embedders.session import Session
from projections.embedders.tokenizer import Tokenizer
from projections.extras import install_command

# The `convert` extra of pyproject.toml.
PACKAGES = (
    "sentence-transformers>=6.3,<7",
    "torch>=2.13,<3",
    "onnx>=1.24,<2",
    "onnxscript>=0.7.2,<1",
)
DIGESTS = "digests"  # in a converted copy, of its other files
# What sentence-transformers reads, at the top or in a module's folder. No code and no pickles.
_SOURCE = re.compile(
    r"(\d+_\w+/)?("
    r"(\w*config\w*|modules|tokenizer|special_tokens_map|added_tokens|vocab)\.json"
    r"|(vocab|merges)\.txt|[\w.-]+\.model|model[\w-]*\.safetensors(\.index\.json)?)",
    re.ASCII,
)
_VOCABULARY = re.compile(r"(?:tokenizer\.json|vocab\.\w+|\.model)$")


def sources_among(names: Iterable[str]) -> list[str]:
    """The weights come last. Empty if there are none."""
    sources = sorted(filter(_SOURCE.fullmatch, names), key=lambda name: (_is_weights(name), name))
    return sources if sources and _is_weights(sources[-1]) else []


def has_whole_graph(folder: Path) -> bool:
    """Published ONNX files often end before the pooling, and so lack a dense layer after it."""
    try:
        weights = find_weights(folder)
        if not has_dense_layer(folder):
            return True
        with weights.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as m:
            return m.rfind(b"sentence_embedding") >= 0  # outputs are listed near the end
    except (ModelUnavailableError, OSError, ValueError):
        return False


def is_needed(folder: Path) -> bool:
    is_chosen = "weights" in read_config(folder, OVERRIDES)
    return not is_chosen and not has_whole_graph(folder) and bool(_sources(folder))


def is_done(folder: Path) -> bool:
    """The copy may have been damaged since, which no download would mend."""
    return os.path.isdir(_target(folder))


def require_extra(subject: str) -> None:
    if not all(find_spec(package.partition(">")[0].replace("-", "_")) for package in PACKAGES):
        raise ModelUnavailableError(
            f"{subject} must be converted to ONNX, which needs mnemolog's `convert` extra (with "
            "PyTorch, up to 6 GB): "
            f"{install_command(*PACKAGES)}"
        )


def converted_files(name: str, folder: Path, *, convert: bool) -> ModelFiles:
    _require_whole(folder)
    target = _target(folder)
    if not _is_usable(target, thoroughly=convert):
        subject = f"the damaged copy of model {name}" if target.exists() else f"model {name}"
        require_extra(subject)
        if not convert:
            if target.exists():
                raise DamagedCopyError(f"{subject} must be converted again")
            raise AbsentModelError(f"{subject} is not converted yet: run `mnemolog embed`")
        _convert(name, folder, target)
    weights, full = first_file(target, WEIGHTS), first_file(target, FULL_WEIGHTS)
    assert weights
    # Named by its sources, since another version of PyTorch writes other bytes for the same model.
    files = ModelFiles(folder, target / TOKENIZER, weights, [target.name], lambda _: full)
    return files if os.path.exists(target / DIGESTS) else files._replace(failure=DamagedCopyError)


def _require_whole(folder: Path) -> None:
    sources = _sources(folder)
    if not any(map(_VOCABULARY.search, sources)):
        # The loader would make up one in which every word is unknown.
        raise ModelUnavailableError(f"{folder} has no {TOKENIZER}, nor any other vocabulary")
    for module in read_config(folder, "modules.json", list):
        match module:
            case {"path": str(path), "type": str(kind)} if kind.endswith((".Pooling", ".Dense")):
                if not (folder / path / "config.json").is_file():
                    raise ModelUnavailableError(
                        f"{folder} has no {path}/config.json, which its modules.json names: "
                        "copy the model's subfolders too"
                    )


def _is_usable(target: Path, *, thoroughly: bool) -> bool:
    """A search trusts a copy that has no digests. A thorough look records them, if it loads."""
    with suppress(OSError):
        return (target / DIGESTS).read_bytes() == _digests(target)
    if not (has_whole_graph(target) and (not thoroughly or _loads(target))):
        return False
    if thoroughly:
        with suppress(OSError):  # a read-only copy stays unchecked
            Disk().replace(target / DIGESTS, _digests(target))
    return True


def _loads(target: Path) -> bool:
    with suppress(Exception):  # both libraries raise classes with no narrower common base
        Tokenizer(target / TOKENIZER, None)
        return all(Session(target / name) for name in WEIGHTS if os.path.isfile(target / name))
    return False


def _digests(target: Path) -> bytes:
    files = (file for name in (TOKENIZER, *WEIGHTS) for file in with_external_data(target / name))
    return "".join(f"{file_digest(f)} {f.name}\n" for f in files if os.path.isfile(f)).encode()


def _is_weights(name: str) -> bool:
    return name.endswith(".safetensors")


def _sources(folder: Path) -> list[str]:
    paths = filter(os.path.isfile, [*folder.glob("*"), *folder.glob("[0-9]*/*")])
    return sources_among(path.relative_to(folder).as_posix() for path in paths)


def _target(folder: Path) -> Path:
    digests = (f"{name} {file_digest(folder / name)}" for name in _sources(folder))
    return assets_folder() / "converted" / derive_key(*digests)


def _convert(name: str, folder: Path, target: Path) -> None:
    import shutil
    import subprocess

    from filelock import FileLock

    unfinished = target.with_suffix(".part")
    with storage_errors(f"convert model {name} into {target.parent}"):
        make_private_folder(target.parent)
        with FileLock(target.with_suffix(".lock")):
            if _is_usable(target, thoroughly=True):  # another process did it meanwhile
                return
            shutil.rmtree(unfinished, ignore_errors=True)
            # Like the download's progress bar: otherwise it would look hung.
            print(f"converting {name} to ONNX, once; this takes a minute or so", file=sys.stderr)
            done = subprocess.run(
                [sys.executable, "-P", "-m", "projections.embedders.exporter", folder, unfinished],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"},
            )
            if done.returncode:
                shutil.rmtree(unfinished, ignore_errors=True)
                lines = done.stderr.strip().splitlines() if done.returncode > 0 else []
                cause = lines[-1] if lines else "the converter was killed; is memory short?"
                raise ModelUnavailableError(f"cannot convert model {name}: {cause}")
            Disk().replace(unfinished / DIGESTS, _digests(unfinished))
            shutil.rmtree(target, ignore_errors=True)
            unfinished.rename(target)
            _digests(target)  # so that they are remembered before the first search
