"""A `tokenizer.json`, under either interface of its library.

Version 1 changed the interface, and transformers, which the `convert` extra brings, needs the old.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eventlog.disk import native_path

Text = str | tuple[str, str]  # a pair for a cross-encoder


class Tokenizer:
    """Never pads, whatever the file says. An encoding has `ids` and `type_ids`."""

    def __init__(self, file: Path, max_tokens: int | None) -> None:
        import tokenizers

        with native_path(file) as name:
            loaded: Any = tokenizers.Tokenizer.from_file(name)
        if hasattr(loaded, "compile"):
            loaded.truncation = tokenizers.Truncation(max_length=max_tokens) if max_tokens else None
            loaded.padding = None
            loaded = loaded.compile()
        else:
            loaded.no_padding()
            loaded.no_truncation()
            if max_tokens:
                loaded.enable_truncation(max_tokens)
        self._loaded = loaded
        self.special_tokens = True

    def encode(self, text: Text) -> Any:
        if isinstance(text, str):
            return self._loaded.encode(text, add_special_tokens=self.special_tokens)
        return self.encode_all([text])[0]  # only so do both interfaces take a pair alike

    def encode_all(self, texts: Sequence[Text]) -> list[Any]:
        return list(self._loaded.encode_batch(texts, add_special_tokens=self.special_tokens))
