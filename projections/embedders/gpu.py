"""Chooses a GPU, says why one is not used, and keeps it fed."""

import io
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path

from eventlog.errors import ModelUnavailableError
from projections.embedders.embedder import Vectors, first_line
from projections.embedders.session import FATAL_ONLY, Session, import_onnxruntime
from projections.embedders.threads import in_threads
from projections.embedders.tokenizer import Text, Tokenizer

CUDA = "CUDAExecutionProvider"
# Named one by one, because onnxruntime also lists a provider that calls Azure. Core ML is left
# out: the standard macOS wheel has it, and it recompiles for every input length.
PROVIDERS = (CUDA, "MIGraphXExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")
# With the padding. For texts of 512 tokens and twelve heads, the attention then takes 200 MB.
BATCH_TOKENS = 8_192
# Each takes a slice of the texts, so the GPU computes while the others tokenise, copy and pool.
THREADS, SLICE_TEXTS = 4, 256
PROBE_SECONDS = 5
_CAUSE = re.compile(r"[A-Z]{3,} failure \d+: [^;\n]*[^;\s]|Failed to allocate memory")


def is_wanted() -> bool:
    return os.environ.get("MNEMOLOG_DEVICE", "").strip().lower() != "cpu"


def choose_provider(installed: Sequence[str]) -> str | None:
    return next((provider for provider in PROVIDERS if provider in installed), None)


def installed_provider() -> str | None:
    return choose_provider(import_onnxruntime().get_available_providers())


def unused_card() -> str | None:
    """The name of an NVIDIA GPU. Without its provider, onnxruntime knows nothing of it."""
    if program := shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.SubprocessError):
            command = [program, "--query-gpu=name", "--format=csv,noheader"]
            names = subprocess.check_output(
                command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=PROBE_SECONDS
            )
            return names.decode(errors="replace").strip().partition("\n")[0].strip() or None
    return None


def open_session(weights: Path, provider: str) -> Session:
    """Raises if the provider does not start."""
    onnxruntime = import_onnxruntime()
    # Or a provider that does not start prints its C++ errors, in colour, before our notice.
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    with redirect_stdout(io.StringIO()) as remarks:
        if provider == CUDA:
            onnxruntime.preload_dlls()  # finds the CUDA and cuDNN that pip installed
        session = Session(weights, provider)
    if session.provider != provider:
        cause = remarks.getvalue().strip() or "its libraries or the GPU's driver are missing"
        raise ModelUnavailableError(cause)
    return session


def cause_of(error: Exception) -> str:
    """onnxruntime puts it after a C++ function's signature, several lines' worth."""
    found = _CAUSE.search(str(error))
    return found[0] if found else first_line(error)


def run_in_batches(
    session: Session,
    tokenizer: Tokenizer,
    texts: Sequence[Text],
    finish: Callable[[Vectors], Vectors],
) -> list[Vectors]:
    """`finish` of each text's output, in the order given."""
    order = sorted(range(len(texts)), key=lambda number: -_characters(texts[number]))
    slices = [order[start : start + SLICE_TEXTS] for start in range(0, len(order), SLICE_TEXTS)]
    results: dict[int, Vectors] = {}

    def run(numbers: list[int]) -> None:
        tokenised = tokenizer.encode_all([texts[number] for number in numbers])
        encodings = dict(zip(numbers, tokenised, strict=True))
        for batch in batches({number: len(own) for number, own in encodings.items()}):
            outputs = session.run([encodings[number] for number in batch])
            results.update(zip(batch, map(finish, outputs), strict=True))

    in_threads(run, slices, THREADS)
    return [results[number] for number in range(len(texts))]


def batches(lengths: dict[int, int]) -> Iterator[list[int]]:
    """Longest first: too little memory shows at once, and later batches reuse what it took."""
    waiting = sorted(lengths, key=lambda number: -lengths[number])
    while waiting:
        size = max(1, BATCH_TOKENS // max(lengths[waiting[0]], 1))
        yield waiting[:size]
        del waiting[:size]


def _characters(text: Text) -> int:
    return len(text) if isinstance(text, str) else sum(map(len, text))
