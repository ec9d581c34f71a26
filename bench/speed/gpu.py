"""Embedding on a GPU, beside the CPU and beside sentence-transformers on the same GPU.

    python -m bench.speed.gpu DATA --reference PYTHON

The texts are the chunks of LongMemEval's sessions. PYTHON is that of an environment with
sentence-transformers, which gets the `--original` of the model.
"""

import json
import os
import random
from pathlib import Path
from statistics import median
from typing import Annotated
from unittest import mock

import numpy as np
from typer import Option

from bench.speed.mine_large import write_chat
from bench.support.chat_store import copy_of
from bench.support.measurement import (
    ROOT,
    compile_bytecode,
    machine,
    run_mnemolog,
    run_process,
    seconds_of,
)
from bench.support.script import Data, Model, run_main, scratch_folder
from mnemolog import Memory
from projections.embedders.embedder import Vectors
from projections.embedders.hub import DEFAULT_MODEL, find_model
from projections.embedders.onnx_model import OnnxEmbedder

RUNNER = ROOT / "bench/support/sentence_transformers_runner.py"
REPEATS = 3
CPU_SHARE = 5  # the CPU gets a fifth of the texts


def sample_of(store: Path, size: int) -> list[str]:
    with Memory(store) as memory:
        chunks = memory.sql_arrow("SELECT DISTINCT text FROM chunks ORDER BY text")
    return random.Random(1).sample(chunks["text"].to_pylist(), min(size, len(chunks)))


def measure(model: str, store: Path, texts: list[str], theirs: Vectors) -> str:
    embedder = OnnxEmbedder(model, find_model(model, download=True))
    embedder.model.expect_much_work()
    cosines = np.vecdot(embedder.embed_documents(texts), theirs[: len(texts)])
    seconds = median(seconds_of(embedder.embed_documents, texts) for _ in range(REPEATS))
    provider, _ = embedder.model.device()  # `embed` says why it is not a GPU
    whole = run_mnemolog(copy_of(store, store.with_name("copy")), "embed")
    return (
        f"{provider}: {len(texts) / seconds:,.0f} texts a second; cosine with the reference "
        f"{cosines.mean():.6f}, least {cosines.min():.6f}; `embed` of {whole.result['embedded']:,} "
        f"texts {whole.seconds:.1f} s"
    )


def main(
    data: Data,
    reference: Annotated[Path, Option(metavar="PYTHON")],
    model: Model = DEFAULT_MODEL,
    original: Annotated[str, Option(metavar="NAME")] = "sentence-transformers/all-MiniLM-L6-v2",
    megabytes: Annotated[float, Option(help="of chat, for the `embed` command")] = 30,
    sample: Annotated[int, Option(metavar="N", help="texts, for the rates")] = 10_000,
) -> None:
    compile_bytecode()
    os.environ["MNEMOLOG_MODEL"] = model
    with scratch_folder(with_model=True) as scratch:
        store, sent, received = scratch / "store", scratch / "texts.json", scratch / "vectors.npy"
        write_chat(scratch / "sources", data, int(megabytes * 10**6))
        run_mnemolog(store, "mine", scratch / "sources", "--no-embed")
        sent.write_text(json.dumps(texts := sample_of(store, sample)), "utf-8")
        print(f"{machine()}; {len(texts):,} texts")
        rates = json.loads(run_process([reference, "-I", RUNNER, original, sent, received]).result)
        for setting, rate in rates.items():
            print(f"sentence-transformers, {setting}: {rate:,.0f} texts a second")
        theirs = np.load(received)
        print(measure(model, store, texts, theirs), flush=True)
        with mock.patch.dict(os.environ, MNEMOLOG_DEVICE="cpu"):
            print(measure(model, store, texts[: len(texts) // CPU_SHARE], theirs))


if __name__ == "__main__":
    run_main(main)
