"""`python -m projections.embedders.exporter SOURCE TARGET`: writes a sentence-transformers model or
a cross-encoder as an ONNX model folder, and checks that it gives the original's results.

The last line on stderr says why it failed.
"""

import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eventlog.disk import Disk
from projections.embedders.embedder import Vectors, first_line, unit_rows
from projections.embedders.files import FULL_WEIGHTS, INT8_WEIGHTS, TOKENIZER, with_external_data
from projections.embedders.recipe import read_config
from projections.embedders.session import Session
from projections.embedders.tokenizer import Text, Tokenizer

# Of unlike lengths and scripts, and short enough for any model to read whole.
SAMPLES = [
    "Yes.",
    "We moved the billing service to PostgreSQL in March, because of its row locks.",
    "def retry(job, attempts=3):\n    return run(job) or retry(job, attempts - 1)",
    "Die Besprechung fällt aus; 会议改到星期五。",
    "My sister adopted a dog last spring, and the two of them now hike every weekend. " * 4,
]
QUESTION = "Which database does billing use?"
# How far a result may stray: 1 - cosine for a vector, the difference for a cross-encoder's logit.
FULL_TOLERANCE = 1e-3
INT8_VECTOR_TOLERANCE, INT8_LOGIT_TOLERANCE = 0.01, 0.3


class Original(NamedTuple):
    model: Any
    forward: Callable[[dict[str, Any]], Any]
    output: str
    tokenizer: Any  # of the `tokenizers` library
    samples: list[Text]
    features: dict[str, Any]  # of the samples
    int8_tolerance: float


def export(source: Path, target: Path) -> None:
    import torch
    from onnxruntime.quantization import quantize_dynamic

    class Graph(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = original.model  # so that its weights are exported

        def forward(self, *values: Any) -> Any:
            return original.forward(dict(zip(original.features, values, strict=True)))

    architectures = str(read_config(source, "config.json").get("architectures"))
    load = _cross_encoder if "ForSequenceClassification" in architectures else _embedder
    original = load(str(source), {"attn_implementation": "eager", "dtype": torch.float32})
    full, int8 = target / FULL_WEIGHTS[0], target / INT8_WEIGHTS[0]
    full.parent.mkdir(parents=True)
    original.tokenizer.save(str(target / TOKENIZER))
    values = tuple(original.features.values())
    free = torch.export.Dim.AUTO
    torch.onnx.export(
        Graph().eval(),
        values,
        full,
        input_names=list(original.features),
        output_names=[original.output],
        dynamic_shapes=(tuple(dict.fromkeys(range(value.dim()), free) for value in values),),
        dynamo=True,
        external_data=False,  # unless it is over 2 GB
        verbose=False,
    )
    with torch.no_grad():
        expected = original.forward(dict(original.features)).numpy()
    if not (error := _error(original, expected, target, full, together=True)) <= FULL_TOLERANCE:
        raise ValueError(f"the converted model gives other results (off by {error:.3f})")

    # Smaller and quicker, but some models do not bear the rounding.
    is_large = len(with_external_data(full)) > 1
    try:
        quantize_dynamic(full, int8, per_channel=True, use_external_data_format=is_large)
        error = _error(original, expected, target, int8, together=False)
    except Exception:  # noqa: BLE001  # onnx and onnxruntime share no narrower class
        error = np.inf
    if not error <= original.int8_tolerance:
        for file in with_external_data(int8):
            file.unlink(missing_ok=True)
    for file in filter(Path.is_file, target.rglob("*")):
        Disk().sync_file(file)


def _embedder(source: str, options: dict[str, Any]) -> Original:
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(source, device="cpu", model_kwargs=options).eval()
    if any(model.prompts.values()) and not all(getattr(m, "include_prompt", True) for m in model):
        raise ValueError("its pooling leaves out the prompt, which mnemolog cannot do")
    features = {n: v for n, v in model.preprocess(SAMPLES).items() if torch.is_tensor(v)}
    return Original(
        model,
        lambda features: model(features)["sentence_embedding"],
        "sentence_embedding",
        getattr(model.tokenizer, "backend_tokenizer", model.tokenizer),
        list(SAMPLES),
        features,
        INT8_VECTOR_TOLERANCE,
    )


def _cross_encoder(source: str, options: dict[str, Any]) -> Original:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    model = AutoModelForSequenceClassification.from_pretrained(source, **options).eval()
    tokenizer = AutoTokenizer.from_pretrained(source)
    return Original(
        model,
        lambda features: model(**features).logits,
        "logits",
        tokenizer.backend_tokenizer,
        [(QUESTION, text) for text in SAMPLES],
        dict(tokenizer([QUESTION] * len(SAMPLES), SAMPLES, padding=True, return_tensors="pt")),
        INT8_LOGIT_TOLERANCE,
    )


def _error(
    original: Original, expected: Vectors, folder: Path, weights: Path, *, together: bool
) -> float:
    """Runs the samples as mnemolog will: each alone, and for a GPU also as one batch."""
    session = Session(weights)
    tokenizer = Tokenizer(folder / TOKENIZER, None)
    tokenizer.special_tokens = not session.is_bag
    encodings = tokenizer.encode_all(original.samples)
    rows = [session.run([encoding])[0] for encoding in encodings]
    wanted = list(expected)
    if together:
        rows, wanted = rows + session.run(encodings), wanted * 2
    if original.output == "logits":
        return float(np.abs(np.subtract(rows, wanted)).max())
    return float(1 - np.vecdot(unit_rows(rows, "converted"), unit_rows(wanted, "original")).min())


def _end_with(parent: int) -> None:
    """A parent that was killed has let go of the lock on the target."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    try:
        export(Path(sys.argv[1]), Path(sys.argv[2]))
    except Exception as error:  # noqa: BLE001  # four libraries, each with classes of its own
        sys.exit(first_line(error.__cause__ or error))
