"""The programs whose recall is measured. Each mines a folder of transcripts, then answers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bench.recall.metrics import HITS
from bench.support.datasets import Question
from bench.support.mempalace_runner import MemPalace
from eventlog.keys import text_hash
from mnemolog import Memory
from projections.embedders.embedder import load_embedder
from projections.embedders.hub import DEFAULT_MODEL
from projections.vectors.cache import EmbeddingCache

# The conversation and text of each hit.
Ask = Callable[[Question], list[tuple[str, str]]]


class System(Protocol):
    name: str

    def mined(self, transcripts: Path) -> AbstractContextManager[Ask]:
        """Keeps its store beside `transcripts`."""
        ...


class CachedEmbedder:
    """A model, with one cache of vectors for all stores."""

    def __init__(self, folder: Path, model: str = DEFAULT_MODEL) -> None:
        self._model = load_embedder(model, download=True)
        self.name, self.identity = self._model.name, self._model.identity
        self._cache = EmbeddingCache(folder / self.identity)

    def embed_documents(self, texts: Sequence[str]) -> NDArray[np.float32]:
        hashes = [text_hash(text) for text in texts]
        if missing := list(self._cache.missing(hashes)):
            by_hash = dict(zip(hashes, texts, strict=True))
            self._cache.put(missing, self._model.embed_documents([by_hash[h] for h in missing]))
        vectors = dict(zip(*self._cache.get(hashes), strict=True))
        return np.array([vectors[key] for key in hashes])

    def embed_query(self, text: str) -> NDArray[np.float32]:
        return self._model.embed_query(text)


class MnemologSystem:
    def __init__(self, embeddings: Path, **options: Any) -> None:
        """`options` are those of `Memory.search` that differ from its defaults."""
        self.name = " ".join(["mnemolog", *(f"{k}={Path(v).name}" for k, v in options.items())])
        self._options = options
        self._embedder = CachedEmbedder(embeddings)

    @contextmanager
    def mined(self, transcripts: Path) -> Iterator[Ask]:
        with Memory(transcripts.with_name("store"), embedder=self._embedder) as memory:
            report = memory.mine(transcripts, embed=self._options.get("mode") != "keyword")
            if report.files.failed:
                raise RuntimeError(f"mining {transcripts} failed: {report.problems}")

            def ask(question: Question) -> list[tuple[str, str]]:
                day = question.asked_at.date() if question.asked_at else None
                result = memory.search(question.text, limit=HITS, as_of=day, **self._options)
                return [(hit.conversation or "", hit.text) for hit in result.results]

            yield ask


class MemPalaceSystem:
    def __init__(self, venv: Path, home: Path, threads: int | None) -> None:
        self._program = MemPalace(venv, home, threads)
        self.name = f"MemPalace {self._program.version()}"

    @contextmanager
    def mined(self, transcripts: Path) -> Iterator[Ask]:
        palace = transcripts.with_name("palace")
        self._program.mine(transcripts, palace)
        with self._program.serving(palace) as server:
            yield lambda question: [
                (Path(hit["source_file"]).stem, hit["text"])
                for hit in server.search(question.text, HITS)
            ]
