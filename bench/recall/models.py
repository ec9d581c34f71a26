"""Each embedding model's recall and speed on LoCoMo, and how close it is to sentence-transformers.

    python -m bench.recall.models LOCOMO --work DIR --haystacks 2 intfloat/e5-small-v2 ...

Speed is texts for each second of CPU time, which is the speed of one core. `--reference` needs the
`convert` extra. `--as-gpu` embeds the documents as a GPU would, in batches with the full weights,
but on the CPU: that shows the recall of an index which both devices serve.
"""

import os
import time
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from unittest import mock

from typer import Argument, Option

from bench.recall.metrics import DATA_SETS, HITS, Found, Scores, summary
from bench.support.datasets import Haystack
from bench.support.haystack_files import write_transcripts
from bench.support.script import DataSetFiles, First, Work, keep_state_in, run_main
from mnemolog import Memory
from projections.embedders import gpu
from projections.embedders.embedder import Vectors
from projections.embedders.hub import find_model
from projections.embedders.onnx_model import OnnxEmbedder
from projections.embedders.session import CPU_PROVIDER

COMPARED_TEXTS = 100


class TimedEmbedder(OnnxEmbedder):
    """Times mining's batches. The single sentences that searches embed are computed once."""

    def __init__(self, name: str) -> None:
        super().__init__(name, find_model(name, download=True))
        self.embed_query = cache(self.embed_query)
        self.embed_query("start")
        self.model.expect_much_work()
        self._embed_one = cache(super().embed_documents)
        self.vectors: dict[str, Vectors] = {}
        self.texts, self.cpu_seconds, self.seconds = 0, 0.0, 0.0

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        if len(texts) == 1:
            return self._embed_one(tuple(texts))
        cpu, wall = time.process_time(), time.monotonic()
        rows = super().embed_documents(texts)
        self.cpu_seconds += time.process_time() - cpu
        self.seconds += time.monotonic() - wall
        self.texts += len(texts)
        self.vectors.update(zip(texts, rows, strict=True))
        return rows


def recall(embedder: TimedEmbedder, haystacks: list[Haystack], work: Path) -> dict[str, Scores]:
    scores: dict[str, Scores] = {"hybrid": {}, "vector": {}}
    for haystack in haystacks:
        with TemporaryDirectory(dir=work) as name, Memory(f"{name}/s", embedder=embedder) as memory:
            sessions = write_transcripts(haystack, Path(name, "transcripts"))
            memory.mine(Path(name, "transcripts"))
            for question in haystack.questions:
                for mode, own in scores.items():
                    hits = memory.search(question.text, limit=HITS, mode=mode).results
                    found = [Found(sessions[hit.conversation], hit.text) for hit in hits]
                    own[question.id] = DATA_SETS["locomo"][1](haystack, question, found)
    return scores


def beside_reference(embedder: TimedEmbedder) -> str:
    from sentence_transformers import SentenceTransformer

    texts = sorted(embedder.vectors)[:: max(1, len(embedder.vectors) // COMPARED_TEXTS)]
    model = SentenceTransformer(str(embedder.files.folder))
    theirs = model.encode(texts, prompt=embedder.recipe.document_prefix, normalize_embeddings=True)
    cosines = [float(row @ embedder.vectors[text]) for text, row in zip(texts, theirs, strict=True)]
    return f"mean {sum(cosines) / len(cosines):.4f}, least {min(cosines):.4f} of {len(texts)} texts"


def main(
    data: DataSetFiles,
    models: Annotated[list[str], Argument(help="names or folders")],
    work: Work,
    haystacks: First = None,
    reference: Annotated[bool, Option("--reference")] = False,
    as_gpu: Annotated[bool, Option("--as-gpu")] = False,
) -> None:
    keep_state_in(work)
    os.environ["TZ"] = "UTC"
    work.mkdir(parents=True, exist_ok=True)
    chosen = list(islice(DATA_SETS["locomo"][0](data), haystacks))
    for name in models:
        embedder = TimedEmbedder(name)
        with mock.patch.object(gpu, "PROVIDERS", (CPU_PROVIDER,)) if as_gpu else nullcontext():
            scores = recall(embedder, chosen, work)
            provider, faults = embedder.model.device()
        weights = embedder.files.weights
        print(f"{name}: {weights.name}, {weights.stat().st_size / 1e6:.0f} MB, {provider}", *faults)
        print(
            f"  {embedder.texts} texts: {embedder.texts / embedder.cpu_seconds:.0f} a second of CPU"
            f" time, {embedder.texts / embedder.seconds:.0f} a second"
        )
        for mode, own in scores.items():
            print(summary(f"  {mode}", own, own), flush=True)
        if reference:
            print(f"  cosine with sentence-transformers: {beside_reference(embedder)}", flush=True)


if __name__ == "__main__":
    run_main(main)
