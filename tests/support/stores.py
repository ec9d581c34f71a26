"""Builds, damages and inspects stores."""

import json
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
import tantivy
import zstandard

from eventlog.disk import Disk
from eventlog.events import ChunkAdded
from eventlog.keys import derive_key
from ingest.sources import registry


class UnsyncedDisk(Disk):
    """For tests that cut no power."""

    def sync_file(self, path):
        pass

    def sync_folder(self, path):
        pass


def note(text):
    return ChunkAdded(
        key=derive_key(text), revision="1", text=text, kind="note", verb="add", wing="shed"
    )


def append(log, *drafts):
    """One batch. Returns the writer's notices."""
    drafts = [note(draft) if isinstance(draft, str) else draft for draft in drafts]
    with log.writing() as writer:
        writer.append(drafts, operation="test", actor="test")
    return writer.notices


def texts(log):
    return [event.payload.text for event in log.events() if isinstance(event.payload, ChunkAdded)]


def segment_files(store):
    return sorted((store / "log").rglob("*.parquet"))


def flip(path, offset=None):
    """By default in the first page of a segment, which no reader can do without."""
    content = bytearray(path.read_bytes())
    content[30 if offset is None else offset] ^= 0x10
    path.write_bytes(content)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def found(memory, query, **options):
    return [hit.text for hit in memory.search(query, limit=100, **options).results]


def files_holding(folder, *needles):
    """Searches every byte of every file, and decoded Parquet, SQLite, zstd and Tantivy too."""
    needles = [needle.encode() if isinstance(needle, str) else needle for needle in needles]
    return [
        str(path.relative_to(folder))
        for path in folder.rglob("*")
        if path.is_file()
        and any(needle in content for content in _readings(path) for needle in needles)
    ]


def _readings(path):
    content = path.read_bytes()
    yield content
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), content):  # in free pages too
        with suppress(zstandard.ZstdError):
            reader = zstandard.ZstdDecompressor().decompressobj()
            yield reader.decompress(content[frame.start() : frame.start() + 2**16])
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        yield repr(
            pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False).to_pylist()
        ).encode()
    elif content.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            yield "\n".join(database.iterdump()).encode()
            if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'packs'").fetchone():
                for (pack,) in database.execute("SELECT content FROM packs").fetchall():
                    yield zstandard.decompress(pack)
    elif path.name == "meta.json":
        yield _terms(path.parent, json.loads(content)["schema"]).encode()


def _terms(folder, schema):
    # Opening an index writes a lock file, which a thread of Tantivy's may write again just after.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        searcher = tantivy.Index.open(shutil.copytree(folder, f"{scratch}/index")).searcher()
        names = [field["name"] for field in schema if field["type"] == "text"]
        return repr([searcher.terms_with_prefix(name, "") for name in names])


def answers(memory):
    """All that a rebuild must leave as it is."""
    chunks = memory.sql("SELECT id, text, wing, room, recorded_at FROM chunks ORDER BY id").rows
    facts = [(fact.subject, fact.predicate, fact.object) for fact in memory.kg_query().facts]
    return chunks, sorted(facts), sorted(found(memory, "kiln", mode="keyword"))


def mine_as_the_first_release(memory, path, monkeypatch):
    older = tuple(s for s in registry._sources() if s.format not in ("cursor", "cline", "roo"))
    with monkeypatch.context() as patch:
        patch.setattr(registry, "_sources", lambda: older)
        memory.mine(path)


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
