"""Stores that are read-only, or partly unreadable as after `sudo mnemolog`."""

import os
import shutil
import subprocess

import pytest

from tests.support.stores import listing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs permissions")


@pytest.fixture
def bound(memory, mnemolog, tmp_path, monkeypatch, home):
    """The command on a store with one note. Permissions bind root only once it gives up rights."""
    monkeypatch.setenv("MNEMOLOG_STATE", str(tmp_path / "state"))
    prefix = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.getuid() == 0)
    if prefix and not (shutil.which("setpriv") and subprocess.call([*prefix, "true"]) == 0):
        pytest.skip("root cannot be bound by permissions here")
    argv = mnemolog.argv
    mnemolog.argv = lambda *words: [*prefix, *argv(*words)]
    memory.add("kiln old")
    return mnemolog


def test_a_read_only_store_can_be_read_and_copied(memory, bound, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    (tmp_path / "tmp").mkdir()
    memory.backup(tmp_path / "first")
    memory.close()
    subprocess.run(["chmod", "-R", "a-w", memory.path], check=True)
    before = listing(memory.path)
    assert "kiln old" in bound("search", "kiln", env=environment).stdout
    bound("verify")
    bound("export", tmp_path / "all.jsonl")
    assert bound.json("backup", tmp_path / "second")["added"] == 1
    assert "read-only" in bound("add", "kiln new", status=1).stderr
    assert listing(memory.path) == before and list((tmp_path / "tmp").iterdir()) == []
    subprocess.run(bound.json("doctor", status=1)["checks"][0]["command"], check=True)
    assert all(path.stat().st_mode & 0o200 for path in memory.path.rglob("*"))


@pytest.mark.parametrize("folder", ["..", ".", "log", "cache/embeddings", "projections/vectors"])
def test_an_unreadable_folder_stops_an_erasure_and_doctor_names_it(memory, bound, folder):
    memory.close()
    (barred := (memory.path / folder).resolve()).mkdir(parents=True, exist_ok=True)
    barred.chmod(0)
    try:
        assert "Permission denied" in bound("erase", "--text", "kiln", "--yes", status=1).stderr
        assert str(barred) in bound("doctor", status=1).stdout
    finally:
        barred.chmod(0o700)
