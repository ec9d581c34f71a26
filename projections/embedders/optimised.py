"""A small model's graph as onnxruntime optimises it, kept: that takes a tenth of a `search`."""

import platform
from contextlib import suppress
from pathlib import Path

from eventlog.disk import Disk, touch_private
from projections.embedders.files import assets_folder, file_digest, with_external_data
from projections.embedders.session import KEPT_WEIGHTS, Session, import_onnxruntime
from projections.generations import Generations

# Of a smaller one it takes no time, and of a larger one reading the weights takes far longer.
WORTHWHILE_BYTES = range(2**20, 128 * 2**20)
GRAPH, STAMP = "model.onnx", "stamp"
FILES = (GRAPH, KEPT_WEIGHTS)


def cpu_session(weights: Path) -> Session:
    if with_external_data(weights) != [weights] or weights.stat().st_size not in WORTHWHILE_BYTES:
        return Session(weights)
    kept = Generations(assets_folder() / "optimised" / file_digest(weights))
    # Whatever fails here only costs time, and onnxruntime's errors have no common base.
    with suppress(Exception):
        if (folder := kept.current()) and (folder / STAMP).read_text("ascii") == _stamp(folder):
            return Session(folder / GRAPH, is_optimised=True)
    with suppress(Exception), kept.exclusive(), kept.aside() as folder:
        for name in FILES:
            touch_private(folder / name)
        session = Session(weights, keep_optimised=folder / GRAPH)
        for name in FILES:
            Disk().sync_file(folder / name)
        Disk().replace(folder / STAMP, _stamp(folder).encode())
        return session
    return Session(weights)


def _stamp(folder: Path) -> str:
    digests = (file_digest(folder / name) for name in FILES)
    return " ".join([import_onnxruntime().__version__, platform.machine(), *digests])
