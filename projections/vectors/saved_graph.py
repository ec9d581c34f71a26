"""One generation of the graph on disk. hnswlib crashes on a damaged file and does not report a
failed write, so every file passes through the checks here. Without hnswlib, which needs a compiler
to install, a generation holds only the codes."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from zlib import crc32

from eventlog.disk import Disk, touch_private, with_checksum, without_checksum
from eventlog.errors import StorageError

if TYPE_CHECKING:
    from projections.vectors.brute_force import Codes
    from projections.vectors.cache import Rows

MANIFEST = "manifest"
GRAPH = "graph.hnsw"
CODES = "codes.bin"

SPACE = "ip"  # the cosine, since all vectors have unit length
LINKS = 16
BUILD_BREADTH = 100
PARAMETERS = f"format=1 space={SPACE} M={LINKS} ef_construction={BUILD_BREADTH}"
# Files up to this size are checked on opening; larger ones before they are first used.
CHECK_AT_ONCE_BYTES = 32 << 20
ROWS_PER_STAND_IN = 20  # with more of those for erased vectors, the graph is built anew
_BLOCK_BYTES = 1 << 20
_PER_THREAD_LOCALE = 1


class UnusableGraphError(Exception):
    """Its message completes "the vector graph ..."."""


class GraphManifest(NamedTuple):
    parameters: str
    epoch: str
    cursor: int
    rows: int
    dimension: int
    files: dict[str, list[int]]  # size and checksum by name


def has_hnswlib() -> bool:
    return find_spec("hnswlib") is not None


class SavedGraph:
    """Reading the files is left until they are needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = self._read_manifest()
        self._codes: Codes | None = None
        for name, (size, _) in self.manifest.files.items():
            if not (folder / name).is_file() or (folder / name).stat().st_size != size:
                raise UnusableGraphError(f"is damaged ({name} is missing or has the wrong size)")
            if size <= CHECK_AT_ONCE_BYTES:
                self.check(name)

    @property
    def is_walkable(self) -> bool:
        return GRAPH in self.manifest.files and has_hnswlib()

    @property
    def awaits_graph(self) -> bool:
        """Saved without hnswlib, which has been installed since."""
        return bool(self.manifest.rows) and GRAPH not in self.manifest.files and has_hnswlib()

    def check(self, name: str) -> None:
        try:
            self._compare(name, _measure(self.folder / name))
        except OSError as error:
            raise _unreadable(name, error) from error

    def codes(self) -> Codes:
        from projections.vectors.brute_force import Codes

        if self._codes is None:
            try:
                content = (self.folder / CODES).read_bytes()
            except OSError as error:
                raise _unreadable(CODES, error) from error
            self._compare(CODES, [len(content), crc32(content)])
            self._codes = Codes(content, self.manifest.dimension)
        return self._codes

    def load_index(self, *, replacing: bool = False) -> Any:
        import hnswlib

        self.check(GRAPH)
        index = hnswlib.Index(SPACE, self.manifest.dimension)
        try:
            with _narrow_name(self.folder / GRAPH) as narrow:
                index.load_index(narrow, allow_replace_deleted=replacing)
        except RuntimeError as error:
            raise UnusableGraphError(f"cannot be loaded ({error})") from error
        return index

    def _compare(self, name: str, measured: list[int]) -> None:
        if measured != self.manifest.files[name]:
            raise UnusableGraphError(f"is damaged ({name} fails its checksum)")

    def _read_manifest(self) -> GraphManifest:
        try:
            body = without_checksum((self.folder / MANIFEST).read_bytes())
        except OSError as error:
            raise _unreadable(MANIFEST, error) from error
        except ValueError as error:
            raise UnusableGraphError(f"is damaged ({MANIFEST} fails its checksum)") from error
        fields = json.loads(body)
        if fields.get("parameters") != PARAMETERS:
            raise UnusableGraphError("was built by another version")
        return GraphManifest(**fields)


def write_graph(
    folder: Path, batches: Iterable[Rows], epoch: str, base: SavedGraph | None, index: Any
) -> Any:
    """Writes `base` plus `batches` and returns the index. `index` is the base's, and is changed."""
    from projections.vectors.brute_force import encode

    cursor = count = dimension = 0
    touch_private(folder / CODES)
    if base and base.manifest.rows:
        cursor, count, dimension = base.manifest.cursor, base.manifest.rows, base.manifest.dimension
        base.check(CODES)
        shutil.copyfile(base.folder / CODES, folder / CODES)
    with open(folder / CODES, "ab") as codes:
        for rows in batches:
            if has_hnswlib():
                index = _extended(index, rows)
            codes.write(encode(rows.hashes, rows.vectors))
            cursor, count, dimension = rows.cursor, count + len(rows.hashes), rows.vectors.shape[1]
    _complete(folder, index, GraphManifest(PARAMETERS, epoch, cursor, count, dimension, {}))
    return index


def write_thinned(
    folder: Path, base: SavedGraph, hashes: Collection[int], epoch: str, cursor: int
) -> None:
    """Writes `base` without these. Raises UnusableGraphError if building anew is better."""
    rows = base.manifest.rows
    manifest = base.manifest._replace(epoch=epoch, cursor=cursor)
    gone, content = base.codes().without(hashes) if rows else ([], b"")
    if not gone:
        for name in manifest.files:  # the new epoch has put `base` out of use
            os.replace(base.folder / name, folder / name)
        _write_manifest(folder, manifest)
        return
    index = base.load_index(replacing=True) if base.is_walkable else None
    if index is not None:
        _bury(index, gone, rows)
    touch_private(folder / CODES)
    (folder / CODES).write_bytes(content)
    _complete(folder, index, manifest._replace(rows=rows - len(gone)))


def _bury(index: Any, hashes: list[int], rows: int) -> None:
    """hnswlib only marks what it deletes, so noise takes the place of each vector and its hash.

    Those stand-ins are labelled 0, 1, 2 and so on, and marked in turn.
    """
    import numpy as np

    earlier = index.element_count - rows
    if (earlier + len(hashes)) * ROWS_PER_STAND_IN > rows:
        raise UnusableGraphError("has lost too many vectors")
    for label in range(earlier):  # or their places would be the ones taken
        index.unmark_deleted(label)
    for label in hashes:
        index.mark_deleted(label)
    noise = np.random.default_rng().standard_normal((len(hashes), index.dim), np.float32)
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)
    labels = range(earlier + len(hashes))
    index.add_items(noise, list(labels[earlier:]), num_threads=1, replace_deleted=True)
    for label in labels:
        index.mark_deleted(label)


def _complete(folder: Path, index: Any, manifest: GraphManifest) -> None:
    if index is not None:
        touch_private(folder / GRAPH)
        with _narrow_name(folder / GRAPH) as narrow:
            index.save_index(narrow)
        if (folder / GRAPH).stat().st_size != index.index_file_size():
            raise StorageError(
                f"cannot save the vector graph in {folder.parent}: is the disk full?"
            )
    files = {}
    for name in [GRAPH] * (index is not None) + [CODES] * bool(manifest.rows):
        Disk().sync_file(folder / name)
        files[name] = _measure(folder / name)
    _write_manifest(folder, manifest._replace(files=files))


def _write_manifest(folder: Path, manifest: GraphManifest) -> None:
    Disk().replace(folder / MANIFEST, with_checksum(json.dumps(manifest._asdict()).encode()))


def _extended(index: Any, rows: Rows) -> Any:
    import hnswlib

    from projections.embedders.onnx_model import usable_cores

    if index is None:
        index = hnswlib.Index(SPACE, rows.vectors.shape[1])
        index.init_index(len(rows.hashes), M=LINKS, ef_construction=BUILD_BREADTH)
    needed = index.element_count + len(rows.hashes)
    if needed > index.max_elements:
        index.resize_index(needed + needed // 16)
    index.add_items(rows.vectors, rows.hashes, num_threads=usable_cores())
    return index


@contextmanager
def _narrow_name(path: Path) -> Iterator[bytes]:
    """hnswlib opens a file by bytes, which Windows reads as UTF-8 only under such a C locale."""
    if sys.platform == "win32":
        import ctypes
        import locale

        runtime = ctypes.cdll.ucrtbase
        before = runtime._configthreadlocale(_PER_THREAD_LOCALE)
        try:
            runtime.setlocale(locale.LC_CTYPE, b".UTF8")
            yield os.fsencode(path)
        finally:
            runtime._configthreadlocale(before)
    else:
        yield os.fsencode(path)


def _measure(path: Path) -> list[int]:
    size = checksum = 0
    with path.open("rb", buffering=0) as content:
        while block := content.read(_BLOCK_BYTES):
            size, checksum = size + len(block), crc32(block, checksum)
    return [size, checksum]


def _unreadable(name: str, error: OSError) -> UnusableGraphError:
    return UnusableGraphError(f"is damaged (cannot read {name}: {error.strerror})")
