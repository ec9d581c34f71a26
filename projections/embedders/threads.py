"""Work shared among threads, which onnxruntime and the tokenizer let run side by side."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def in_threads(work: Callable[[Piece], Result], pieces: Sequence[Piece], most: int) -> list[Result]:
    if len(pieces) == 1:
        return [work(pieces[0])]
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(min(most, len(pieces)))
    try:
        return list(pool.map(work, pieces))
    finally:
        pool.shutdown(cancel_futures=True)  # an interrupt or a failure must not wait for the queue
