"""Nearest vectors by brute force: at full precision, or over one-byte codes to find candidates.
A large subset that is searched often is first narrowed by one-bit codes."""

import math
from collections.abc import Collection, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

Hit = tuple[int, float]

# Few enough that their floats stay in the processor's cache.
BLOCK_ROWS = 256
# Rounding moves the difference of two scores by 0.4 steps (one standard deviation).
MARGIN_STEPS = 2.5
# Fewer rows are scanned whole, in a few milliseconds.
SKETCH_FROM_ROWS = 8_000
# A query's smaller dimensions would add more noise than signal to a count of equal signs.
IGNORED_SHARE = 0.4


def best(hashes: NDArray[np.int64], scores: NDArray[np.float32], k: int) -> list[Hit]:
    if k < len(scores):
        kept = np.argpartition(-scores, k - 1)[:k]
        hashes, scores = hashes[kept], scores[kept]
    order = np.lexsort((hashes, -scores))
    return list(zip(hashes[order].tolist(), scores[order].tolist(), strict=True))


def cosines(vectors: NDArray[np.float32], query: NDArray[np.float32]) -> NDArray[np.float32]:
    # Not `@`: BLAS would start threads, which spin for long when the cores are busy embedding.
    scores: NDArray[np.float32] = np.vecdot(vectors, query)
    return scores


def distinct(hashes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Sorted. In a tenth of `np.unique`'s time."""
    hashes = np.sort(hashes)
    return hashes[np.append(True, hashes[1:] != hashes[:-1])] if hashes.size else hashes


class Subset:
    """Hashes among which many searches are made. New ones join at the end."""

    def __init__(self, hashes: NDArray[np.int64]) -> None:
        self.hashes = distinct(hashes)

    def add(self, hashes: NDArray[np.int64]) -> None:
        if hashes.size:
            known = self.hashes[np.isin(self.hashes, hashes)]  # quick for a few, this way round
            self.hashes = np.concatenate([self.hashes, np.setdiff1d(hashes, known)])


class Lookup:
    """Finds hashes in an array of them. `np.isin` sorts on every call, and is 15 times slower."""

    def __init__(self, hashes: NDArray[np.int64]) -> None:
        self._order = np.argsort(hashes)
        self._sorted = hashes[self._order]

    def rows(self, wanted: NDArray[np.int64]) -> NDArray[np.intp]:
        places = np.searchsorted(self._sorted, wanted).clip(max=len(self._sorted) - 1)
        return np.sort(self._order[places[self._sorted[places] == wanted]])


class Tail:
    """The vectors that the cache received after the graph was saved."""

    def __init__(self, cursor: int) -> None:
        self.start = self.cursor = cursor
        self._hashes = np.empty(0, np.int64)
        self._blocks: list[NDArray[np.float32]] = []
        self._lookup: Lookup | None = None

    @property
    def dimension(self) -> int:
        """Zero while there are no vectors."""
        return int(self._blocks[0].shape[1]) if self._blocks else 0

    def extend(self, hashes: Sequence[int], vectors: NDArray[np.float32], cursor: int) -> None:
        if self._blocks and len(self._blocks[-1]) < BLOCK_ROWS:
            vectors = np.concatenate([self._blocks.pop(), vectors])
        self._blocks.append(vectors)
        self._hashes = np.concatenate([self._hashes, np.array(hashes, np.int64)])
        self._lookup = None
        self.cursor = cursor

    def nearest(
        self, query: NDArray[np.float32], k: int, among: NDArray[np.int64] | None = None
    ) -> list[Hit]:
        scores = np.concatenate([cosines(block, query) for block in self._blocks])
        if among is None:
            return best(self._hashes, scores, k)
        self._lookup = self._lookup or Lookup(self._hashes)
        rows = self._lookup.rows(among)
        return best(self._hashes[rows], scores[rows], k)


def _record(dimension: int) -> np.dtype[Any]:
    return np.dtype([("hash", "<i8"), ("step", "<f4"), ("code", "i1", (dimension,))])


def encode(hashes: Sequence[int], vectors: NDArray[np.float32]) -> bytes:
    """Records for `Codes`; those of several calls can be joined."""
    records = np.empty(len(hashes), _record(vectors.shape[1]))
    steps = np.abs(vectors).max(axis=1).clip(min=1e-12) / 127
    records["hash"], records["step"] = hashes, steps
    records["code"] = np.rint(vectors / steps[:, None])
    return records.tobytes()


class Sketch:
    """Some of the records at a bit per dimension: on which side of their centre each one lies."""

    def __init__(self, records: NDArray[Any], rows: NDArray[np.intp], covered: int) -> None:
        def vectors(rows: NDArray[np.intp]) -> Any:
            taken = records.take(rows)
            return taken["code"] * taken["step"][:, None]

        self.covered = covered  # how many of a subset's hashes were looked for
        self._rows = rows
        self._centre = vectors(rows[:: max(1, len(rows) // 1000)]).mean(axis=0)
        blocks = (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))
        bits = np.concatenate([np.packbits(vectors(block) > self._centre, -1) for block in blocks])
        self._columns = _words(bits).T.copy()

    def shortlist(self, query: NDArray[np.float32], k: int) -> NDArray[np.intp]:
        """Rows among which nearly all of the best `k` are."""
        size = max(10 * math.isqrt(len(self._rows)), 12 * k)
        if size >= len(self._rows):
            return self._rows
        # What all vectors share, as E5's do, tells none of them apart.
        centre = self._centre
        query = query - centre * (query @ centre) / max(centre @ centre, 1e-12)
        is_telling = np.abs(query) > np.quantile(np.abs(query), IGNORED_SHARE)
        signs, masks = _words(np.packbits([query > 0, is_telling], -1))
        distances = np.zeros(len(self._rows), np.int32)
        for column, sign, mask in zip(self._columns, signs, masks, strict=True):
            distances += np.bitwise_count((column ^ sign) & mask)
        return self._rows[np.sort(np.argpartition(distances, size)[:size])]


def _words(bits: NDArray[np.uint8]) -> NDArray[np.uint64]:
    return np.pad(bits, [(0, 0), (0, -bits.shape[1] % 8)]).view(np.uint64)


class Codes:
    """Vectors rounded to a byte per dimension: a quarter as much to read, check and hold.

    For one search of 100,000 vectors that is 40 ms, against 110 ms at full precision and 700 ms
    to load the graph.
    """

    def __init__(self, content: bytes, dimension: int) -> None:
        self._records = np.frombuffer(content, _record(dimension))
        self._hashes = self._records["hash"].copy()
        self._steps = self._records["step"].copy()
        self._lookup: Lookup | None = None
        self._sketches: WeakKeyDictionary[Subset, Sketch | None] = WeakKeyDictionary()

    def rows(self, hashes: NDArray[np.int64]) -> NDArray[np.intp]:
        self._lookup = self._lookup or Lookup(self._hashes)
        return self._lookup.rows(hashes)

    def likely_rows(self, subset: Subset, query: NDArray[np.float32], k: int) -> NDArray[np.intp]:
        """A sketch costs a few scans to make, so a command that asks once makes none."""
        hashes, sketch = subset.hashes, self._sketches.get(subset)
        if sketch is None:
            rows = self.rows(hashes)
            if len(rows) < SKETCH_FROM_ROWS or subset not in self._sketches:
                self._sketches[subset] = None
                return rows
            sketch = self._sketches[subset] = Sketch(self._records, rows, len(hashes))
        return np.concatenate([sketch.shortlist(query, k), self.rows(hashes[sketch.covered :])])

    def without(self, hashes: Collection[int]) -> tuple[list[int], bytes]:
        """Those of `hashes` that it has and, if any, the records of all others."""
        is_gone = np.isin(self._hashes, np.fromiter(hashes, np.int64))
        if not is_gone.any():
            return [], b""
        others = self._records.take(np.flatnonzero(~is_gone))
        return self._hashes[is_gone].tolist(), others.tobytes()

    def candidates(
        self, query: NDArray[np.float32], k: int, rows: NDArray[np.intp] | None = None
    ) -> list[int]:
        """The best `k` hashes, and every other that rounding may have kept out of them."""
        codes, hashes, steps = self._records["code"], self._hashes, self._steps
        if rows is not None:
            hashes, steps = hashes[rows], steps[rows]
        if k < len(hashes):
            scores = np.empty(len(hashes), np.float32)
            for start in range(0, len(hashes), BLOCK_ROWS):
                span = slice(start, start + BLOCK_ROWS)
                block = codes[span] if rows is None else self._records.take(rows[span])["code"]
                scores[span] = cosines(block.astype(np.float32), query)
            scores *= steps
            threshold = np.partition(scores, -k)[-k] - MARGIN_STEPS * steps.max()
            hashes = hashes[scores >= threshold]
        found: list[int] = hashes.tolist()
        return found
