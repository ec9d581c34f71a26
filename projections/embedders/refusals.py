"""Keeps a text that a model fails on from stopping the others."""

from collections.abc import Callable, Iterator, Sequence

from eventlog.errors import ModelUnavailableError
from projections.embedders.embedder import RefusedTextsError, Vectors, unit_rows

Ask = Callable[[Sequence[str]], Vectors]  # gives unit rows

# A model that fails on this fails on everything.
PROBE = "test"
# A text as short as this was not refused for its length.
SHORTEST_PIECE = 128
# A limit on tokens may still let one word through.
_LOAD_PROBE = f"{PROBE} " * (SHORTEST_PIECE // len(f"{PROBE} "))


class OutageError(ModelUnavailableError):
    """No text is to blame, so asking for fewer would only add to the load or the wait."""


class StallError(OutageError):
    """A server is there, but stays busy or silent. Only a probe shows if a text is the cause."""


class CutShortError(ModelUnavailableError):
    """The model failed on the way. `rows` has a vector or a cause for each text before that."""

    def __init__(self, message: str, rows: Sequence["Vectors | str"]) -> None:
        super().__init__(message)
        self.rows = rows


def rows_or_causes(ask: Ask, texts: Sequence[str], model: str) -> list["Vectors | str"]:
    """For each text its vector, or why it has none. Raises if the fault is the model's own."""
    return list(_each_row(ask, texts, model))


def rows_despite_stalls(
    ask: Ask, ask_once: Ask, texts: Sequence[str], model: str
) -> Iterator["Vectors | str"]:
    """`rows_or_causes` for a server. After one stall it uses `ask_once`, which waits little.

    A text that stalls is not halved: the cause may pass, and the poorer vector would stay.
    """
    done = 0
    try:
        for row in _each_row(ask, texts, model):
            yield row
            done += 1
    except StallError:
        ask_once([_LOAD_PROBE])
    for text in texts[done:]:
        try:
            yield from _each_row(ask_once, [text], model)
        except StallError as error:
            ask_once([_LOAD_PROBE])
            yield str(error)


def gathered(rows: Sequence["Vectors | str"]) -> Vectors:
    """As a matrix. Raises RefusedTextsError if some are causes."""
    import numpy as np

    taken = [row for row in rows if not isinstance(row, str)]
    if len({len(row) for row in taken}) > 1:
        raise ModelUnavailableError("the model gave vectors of unequal length")
    vectors = np.stack(taken) if taken else np.empty((0, 0), np.float32)
    if refused := [number for number, row in enumerate(rows) if isinstance(row, str)]:
        raise RefusedTextsError(str(rows[refused[0]]), refused, vectors)
    return vectors


def _each_row(ask: Ask, texts: Sequence[str], model: str) -> Iterator["Vectors | str"]:
    if isinstance(rows := _attempt(ask, texts), str):
        dimension = ask([PROBE]).shape[1]
        yield from (_alone(ask, text, dimension, model) for text in texts)
    else:
        yield from rows


def _attempt(ask: Ask, texts: Sequence[str]) -> "Vectors | str":
    try:
        return ask(texts)
    except OutageError:
        raise
    except ModelUnavailableError as error:
        return str(error)


def _alone(ask: Ask, text: str, dimension: int, model: str) -> "Vectors | str":
    """A refused text gets the mean of its halves, so that all of it counts."""
    if not isinstance(rows := _attempt(ask, [text]), str):
        is_whole = rows.size == dimension
        return rows.ravel() if is_whole else f"model {model} gave vectors of unequal length"
    if len(text) <= SHORTEST_PIECE:
        ask([PROBE])  # the model may have failed meanwhile
        return rows
    middle = len(text) // 2
    middle = text.find(" ", middle, middle + SHORTEST_PIECE // 4) + 1 or middle
    halves = []
    for half in (text[:middle], text[middle:]):
        if isinstance(row := _alone(ask, half, dimension, model), str):
            return row
        halves.append(row)
    return unit_rows([halves[0] + halves[1]], model).ravel()
