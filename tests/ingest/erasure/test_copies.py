"""Copies of segments that people and syncing tools leave beside the log."""

import bz2
import gzip
import io
import lzma
import shutil
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mnemolog import Memory
from tests.support.stores import cut, files_holding, segment_files
from tests.support.transcripts import write

REWRITTEN = [
    "{month}/{stem} (Ada's conflicted copy 2026-01-05).parquet",
    "{month}/{stem}.parquet.bak",
    "{month}/.{stem}.parquet.Xq3f9a",
    "{month} 2/{stem}.parquet",
    "log/old",
]
NAMED = ["log copy/{stem}.parquet", ".stversions/{month}/{stem}~20260105.parquet", "old/kept"]


def plant(root, names, number=0):
    original = segment_files(root)[number]
    month = original.parent.relative_to(root).as_posix()
    copies = [root / name.format(month=month, stem=original.stem) for name in names]
    for copy in copies:
        copy.parent.mkdir(parents=True, exist_ok=True)
    return [shutil.copy(original, copy) for copy in copies]


@pytest.mark.parametrize("place", ["store", "backup"])
def test_each_is_rewritten_or_named(memory, tmp_path, place):
    secret, root = memory.add("the gate code is heron"), tmp_path / place
    memory.add("the gate is green")
    memory.backup(tmp_path / "backup")
    harmless = plant(root, ["other.parquet"], number=1)
    *named, torn = plant(root, [*NAMED, "log copy/{stem}.parquet.part"])
    rewritten = plant(root, REWRITTEN)
    cut(torn)
    pq.write_table(pa.table({"text": ["my own"]}), own := root / "log" / "mine.txt")
    harmless += [own, shutil.make_archive(root / "thesis", "zip", root / "locks")]
    unsearched = [torn, shutil.make_archive(root / "saved", "gztar", root / "log copy")]
    erased = memory.erase(secret.id).notices
    notices = erased if place == "store" else memory.backup(root).notices
    assert sorted(notices) == sorted(
        [f"erased text remains in {path}, a copy of part of the log: delete it" for path in named]
        + [
            f"erased text may remain in {path}, a copy that cannot be searched: delete it"
            for path in unsearched
        ]
    )
    assert all(path.exists() for path in (*rewritten, *named, own))
    for path in (*named, torn):
        path.unlink()
    assert files_holding(root, "heron") == []


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", "something else")
        archive.writestr("b", content)
    return packed.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("a")).size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


PACKERS = [
    *(gzip.compress, bz2.compress, lzma.compress, zipped, tarred),
    lambda content: pa.compress(content, "zstd", asbytes=True),
    lambda content: pa.compress(content, "lz4", asbytes=True),
    lambda content: pa.compress(tarred(zipped(content)), "zstd", asbytes=True),
]


def test_one_that_has_lost_its_name_is_known_by_its_content(memory):
    secret = memory.add("the gate code is heron")
    segment = segment_files(memory.path)[0].read_bytes()
    pq.write_table(pa.table({"text": ["my own"]}), own := io.BytesIO())
    copies = [write(memory.path / "log" / "torn", segment[:-100])]
    copies.append(write(memory.path / "old" / "log.7z", b"7z\xbc\xaf\x27\x1c"))
    write(memory.path / "old" / "blog.7z", b"7z\xbc\xaf\x27\x1c")
    for number, pack in enumerate(PACKERS):
        copies.append(write(memory.path / "old" / f"kept-{number}", pack(segment)))
        write(memory.path / "old" / f"mine-{number}", pack(own.getvalue()))
        write(memory.path / "old" / f"torn-{number}", pack(bytes(range(256)) * 9)[:300])
    assert sorted(memory.erase(secret.id).notices) == [
        f"erased text may remain in {path}, a copy that cannot be searched: delete it"
        for path in sorted(copies)
    ]


def test_verify_finds_one_that_comes_after_the_erasure(memory, tmp_path):
    secret = memory.add("the gate code is heron")
    late = shutil.copy(segment_files(memory.path)[0], tmp_path)
    shutil.copytree(memory.path / "projections", tmp_path / "projections")
    memory.erase(secret.id)
    shutil.copy(late, memory.path / "log" / "late.parquet")
    shutil.copytree(tmp_path / "projections", memory.path / "projections copy")
    [told] = memory.verify().notices
    assert f"{memory.path / 'projections copy'}, a copy" in told
    assert files_holding(memory.path / "log", "heron") == []


def test_sync_names_those_in_a_syncing_tools_history(memory, tmp_path):
    secret, remote = memory.add("the gate code is heron"), tmp_path / "remote"
    memory.sync(remote, init=True)
    [kept] = plant(remote, NAMED[1:2])
    memory.erase(secret.id)
    for _ in range(2):  # for as long as it is there
        assert [str(kept) in notice for notice in memory.sync(remote).notices] == [True]


def test_sync_names_the_indexes_that_a_search_has_left_in_the_remote(memory, tmp_path):
    secret, remote = memory.add("the gate code is heron"), tmp_path / "remote"
    memory.sync(remote, init=True)
    with Memory(remote) as looked_into:
        looked_into.search("gate", mode="keyword")
    memory.erase(secret.id)
    [told] = memory.sync(remote).notices
    assert f"may remain in {remote / 'projections'}, " in told
    shutil.rmtree(remote / "projections")
    assert memory.sync(remote).notices == [] and files_holding(remote, "heron") == []
