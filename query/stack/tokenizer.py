"""Counts tokens with a real tokenizer."""

import os
from collections.abc import Callable
from pathlib import Path

from eventlog.disk import native_path
from eventlog.errors import ModelUnavailableError
from projections.models.embedder import first_line
from projections.models.files import TOKENIZER


def token_counter(name: str) -> Callable[[str], int]:
    """Counts with a `tokenizer.json`, or with that of a Hugging Face model, which is fetched."""
    from tokenizers import Tokenizer

    path = Path(name).expanduser()
    if not path.exists() and (path.is_absolute() or path.suffix == ".json"):
        raise ModelUnavailableError(f"cannot load the tokenizer {name!r}: there is no such file")
    try:
        file = path / TOKENIZER if path.is_dir() else path if path.exists() else _fetch(name)
        with native_path(Path(file)) as native:
            tokenizer = Tokenizer.from_file(native).compile()
    except Exception as error:  # both libraries raise plain Exception, among many others
        raise ModelUnavailableError(
            f"cannot load the tokenizer {name!r}: {first_line(error)}"
        ) from error
    return lambda text: len(tokenizer.encode(text, truncation=None, padding=None)) if text else 0


def _fetch(name: str) -> str:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read at import
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, TOKENIZER)
    return cached if isinstance(cached, str) else hf_hub_download(name, TOKENIZER)
