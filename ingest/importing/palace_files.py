"""Finds a MemPalace store's files, and reads its databases from private copies."""

import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from eventlog.errors import InvalidInputError
from ingest.decoding import decode_text
from ingest.sources.values import as_dict, as_text

DRAWERS = "chroma.sqlite3"
GRAPH = "knowledge_graph.sqlite3"
TUNNELS = "tunnels.json"
IDENTITY = "identity.txt"
_COMPANIONS = ("", "-wal", "-journal")
_COPY_TRIES = 3


class PalaceFiles(NamedTuple):
    drawers: Path | None
    collection: str
    graphs: list[Path]
    tunnels: list[Path]
    identity: list[Path]

    def all(self) -> list[Path]:
        return [*filter(None, [self.drawers]), *self.graphs, *self.tunnels, *self.identity]


def find_palace(path: Path) -> PalaceFiles | None:
    """`path` is the palace, the folder that holds it, or one of their databases."""
    folder = path if path.is_dir() else path.parent
    if path.is_file() and path.name not in (DRAWERS, GRAPH):
        return None
    configured = as_text(_config(folder).get("palace_path"))
    places = [folder, folder / "palace"]
    if configured:
        elsewhere = folder / os.path.expanduser(configured)
        places += [folder / elsewhere.name, elsewhere]  # the first, if the folder is a copy
    palace = next((place for place in places if _is_file(place / DRAWERS)), None)
    if palace is None and not _is_file(folder / GRAPH):
        return None
    around = [folder] if palace is None else list(dict.fromkeys([palace.parent, folder]))
    home = Path(os.path.expanduser("~/.mempalace"))

    def found(name: str) -> list[Path]:
        # A file beside the palace means that its folder stands in for ~/.mempalace.
        beside = [place / name for place in around if place != palace and _is_file(place / name)]
        inside = [palace / name] if palace else []
        return _distinct([*inside, *(beside or [home / name])])

    names = (as_text(_config(place).get("collection_name")) for place in (*around, home))
    return PalaceFiles(
        drawers=palace / DRAWERS if palace else None,
        collection=next(filter(None, names), ""),
        graphs=found(GRAPH),
        tunnels=found(TUNNELS),
        identity=found(IDENTITY)[:1],
    )


def read_text(path: Path) -> str:
    text = decode_text(path.read_bytes())
    if text is None:
        raise InvalidInputError("not a text file")
    return text


@contextmanager
def open_copy(database: Path) -> Iterator[sqlite3.Connection]:
    """Even a reader writes beside a database in WAL mode, so the original is only copied."""
    with tempfile.TemporaryDirectory(prefix="mnemolog-import-") as scratch:
        copy = Path(scratch) / "copy.sqlite3"
        _copy_at_rest(database, copy)
        try:
            with closing(sqlite3.connect(copy)) as connection:
                connection.text_factory = lambda raw: raw.decode("utf-8", "replace")
                connection.execute("PRAGMA trusted_schema = OFF")
                yield connection
        except sqlite3.Error as error:
            raise InvalidInputError(f"cannot be read as MemPalace's database: {error}") from error


def _copy_at_rest(database: Path, copy: Path) -> None:
    database = database.resolve()  # SQLite keeps the companions beside a link's target
    for _ in range(_COPY_TRIES):
        before = _stamps(database)
        for suffix in _COMPANIONS:
            Path(f"{copy}{suffix}").unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{database}{suffix}", f"{copy}{suffix}")
        if _stamps(database) == before:
            return
    raise InvalidInputError("it keeps changing: stop MemPalace and import again")


def _stamps(database: Path) -> list[tuple[str, int, int]]:
    stamps = []
    for suffix in _COMPANIONS:
        with suppress(FileNotFoundError):
            status = os.stat(f"{database}{suffix}")
            stamps.append((suffix, status.st_size, status.st_mtime_ns))
    return stamps


def _config(folder: Path) -> dict[str, Any]:
    """A folder beside a palace may hold any program's config.json, so a bad one is no error."""
    with suppress(OSError, ValueError, RecursionError, InvalidInputError):
        if _is_file(folder / "config.json"):
            return as_dict(json.loads(read_text(folder / "config.json")))
    return {}


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # unlike Path.is_file, quiet about folders that may not be read


def _distinct(paths: Iterable[Path]) -> list[Path]:
    return list({path.resolve(): path for path in paths if _is_file(path)}.values())
