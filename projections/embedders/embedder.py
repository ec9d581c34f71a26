"""What search and indexing need from an embedding model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from eventlog.errors import ModelUnavailableError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"  # one, or a row for each text


class Embedder(Protocol):
    """Turns texts into unit vectors. Safe to share between threads."""

    name: str
    # Safe as a folder's name, equal on every machine, and different whenever vectors would be.
    identity: str

    def embed_documents(self, texts: Sequence[str]) -> Vectors: ...

    def embed_query(self, text: str) -> Vectors: ...


class RefusedTextsError(ModelUnavailableError):
    """The model works, but not for the texts at the positions `refused`. `vectors` has the rest."""

    def __init__(self, message: str, refused: list[int], vectors: Vectors) -> None:
        super().__init__(message)
        self.refused = refused
        self.vectors = vectors


class OtherWeightsError(ModelUnavailableError):
    """Its vectors have the stored ones' dimension, but cannot be compared with them."""


class AbsentModelError(ModelUnavailableError):
    """It has yet to be downloaded or converted."""


class DamagedCopyError(ModelUnavailableError):
    """Our own copy of the model is damaged, and `embed` makes another."""

    def __str__(self) -> str:
        return f"{super().__str__()}: run `mnemolog embed`"


def load_embedder(
    spec: str, *, download: bool, endpoint: str | None = None, api_key: str | None = None
) -> Embedder:
    """`spec` is a Hugging Face name or a folder; with `endpoint`, a model's name there.

    Takes milliseconds: the model starts on first use. Only if `download` is set are missing files
    fetched, and weights converted. This and the embedder's methods raise ModelUnavailableError.
    """
    if endpoint:
        from projections.embedders.endpoint import EndpointEmbedder

        return EndpointEmbedder(endpoint, spec, api_key=api_key)
    from projections.embedders.hub import find_model
    from projections.embedders.onnx_model import OnnxEmbedder

    return OnnxEmbedder(spec, find_model(spec, download=download))


def unit_rows(rows: Sequence[Any], model: str) -> Vectors:
    """A model's raw output as a matrix of unit rows. Nothing else may reach the cache."""
    import numpy as np

    if not rows:
        return np.empty((0, 0), np.float32)
    try:
        matrix = np.array(rows, np.float32)
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelUnavailableError(f"model {model} gave vectors of unequal length") from error
    if matrix.ndim != 2:
        raise ModelUnavailableError(f"model {model} did not give one vector for each text")
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise ModelUnavailableError(f"model {model} gave a vector that is zero or not finite")
    matrix /= lengths
    return matrix


def encodable(text: str) -> str:
    """The text without lone surrogates, which tokenizers and JSON encoders refuse."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def first_line(error: BaseException) -> str:
    """A library's error, short enough to end one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
