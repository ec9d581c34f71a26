"""A sentence embedder in a local folder."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from eventlog.errors import ModelUnavailableError
from eventlog.keys import derive_key
from projections.models.embedder import encodable, unit_rows
from projections.models.files import content_digests, find_weights
from projections.models.recipe import has_dense_layer, read_recipe
from projections.models.runtime import OnnxModel

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class OnnxEmbedder:
    def __init__(self, name: str, folder: Path) -> None:
        weights = find_weights(folder)
        self.name = name
        self.recipe = read_recipe(folder, name)
        key = derive_key(*content_digests(folder, weights), *map(str, self.recipe))
        self.identity = f"onnx-{key}"
        self._must_pool_itself = has_dense_layer(folder)
        self._model = OnnxModel(name, folder, weights, self.recipe.max_tokens)

    def embed_documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        prefixed = [self.recipe.document_prefix + text for text in texts]
        return unit_rows(self._model.map(self._embed, prefixed), self.name)

    def embed_query(self, text: str) -> NDArray[np.float32]:
        return unit_rows([self._embed(self.recipe.query_prefix + text)], self.name).ravel()

    def _embed(self, text: str) -> NDArray[np.float32]:
        output = self._model.run(encodable(text))
        if output.ndim == 1:  # pooled by the graph
            if len(output) < 3:
                raise ModelUnavailableError(f"model {self.name} gives scores, not embeddings")
            return output
        if self._must_pool_itself:
            raise ModelUnavailableError(
                f"model {self.name} has a dense layer that its ONNX file leaves out; "
                "export it with a sentence_embedding output"
            )
        match self.recipe.pooling:
            case "cls":
                pooled: NDArray[np.float32] = output[0].copy()
            case "last":
                pooled = output[-1].copy()
            case "max":
                pooled = output.max(axis=0)
            case _:
                pooled = output.mean(axis=0)
        return pooled
