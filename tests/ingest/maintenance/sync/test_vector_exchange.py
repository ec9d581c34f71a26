import shutil

import numpy as np
import pytest

from eventlog.keys import text_hash
from ingest.maintenance.sync import vector_exchange
from tests.support.remotes import flip_a_bit, is_idle, packed_hashes, segments

NOTES = ["the kiln needs a flue", "order more tin", "the code is heron-5521"]


@pytest.fixture
def ids(laptop, remote):
    added = [laptop.add(note).id for note in NOTES]
    laptop.embed()
    assert laptop.sync(remote, init=True).vectors_sent == 3
    return added


def pack_files(remote):
    return sorted(remote.glob("vectors/*/*"))


def test_a_second_machine_computes_no_vector(laptop, desktop, remote, ids):
    report = desktop.sync(remote)
    assert (report.vectors_added, report.vectors_sent) == (3, 0)
    assert desktop.search("tin order", mode="vector").results[0].text == "order more tin"
    assert desktop.embed().embedded == 0 and desktop.embedder.embedded == []
    hashes = list(map(text_hash, NOTES))
    assert np.array_equal(*(m._vectors().cache.get(hashes)[1] for m in (laptop, desktop)))


def test_only_new_vectors_travel(laptop, desktop, remote, ids):
    desktop.sync(remote)
    before = pack_files(remote)
    desktop.add("a fourth")
    desktop.embed()
    assert desktop.sync(remote).vectors_sent == 1
    assert len(pack_files(remote)) == 2 and set(before) < set(pack_files(remote))
    assert laptop.sync(remote).vectors_added == 1


def test_models_are_kept_apart(laptop, machine, remote, ids):
    other = machine("other", identity="other-words")
    other.sync(remote)
    assert other.embed().embedded == 3
    assert other.sync(remote).vectors_sent == 3
    assert {path.parent.name for path in pack_files(remote)} == {"words", "other-words"}


def test_an_erased_texts_vector_leaves_the_remote_and_every_cache(laptop, desktop, remote, ids):
    desktop.sync(remote)
    (pack,) = pack_files(remote)
    old = pack.read_bytes()
    desktop.erase(ids[2])
    desktop.sync(remote)
    remaining = set(map(text_hash, NOTES[:2]))
    assert packed_hashes(remote) == remaining
    for late in (pack, pack.with_stem(f"{pack.stem} (conflicted copy)")):
        late.write_bytes(old)
        laptop.sync(remote)
        assert packed_hashes(remote) == remaining
    assert set(laptop._vectors().cache.hashes()) == remaining


def test_a_pack_that_comes_before_its_texts_is_kept(desktop, remote, ids, tmp_path):
    late = segments(remote)[2]
    late.rename(tmp_path / "late")
    assert desktop.sync(remote).vectors_added == 2
    assert len(packed_hashes(remote)) == 3
    (tmp_path / "late").rename(late)
    assert desktop.sync(remote).vectors_added == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: flip_a_bit(path, 0.1),
        lambda path: flip_a_bit(path, 0.9),
        lambda path: path.write_bytes(path.read_bytes()[:-8]),
        lambda path: path.write_bytes(b""),
    ],
)
def test_a_damaged_pack_is_skipped_then_replaced(laptop, desktop, remote, ids, damage):
    (pack,) = pack_files(remote)
    damage(pack)
    report = desktop.sync(remote)
    assert (report.added, report.vectors_added) == (3, 0)
    assert len(report.problems) == 1 and pack.name in report.problems[0]
    assert laptop.sync(remote).vectors_sent == 3
    report = desktop.sync(remote)
    assert (report.vectors_added, report.problems) == (3, [])


def test_a_pack_that_stays_damaged_is_removed(desktop, remote, ids):
    flip_a_bit(pack_files(remote)[0], 0.9)
    assert desktop.sync(remote).problems
    assert is_idle(desktop.sync(remote)) and not pack_files(remote)


def test_a_pack_in_another_models_folder_is_refused(desktop, remote, ids):
    (remote / "vectors" / "words").rename(remote / "vectors" / "other")
    report = desktop.sync(remote)
    assert report.vectors_added == 0 and "another model" in report.problems[0]


def test_a_deleted_cache_comes_back(laptop, remote, ids):
    laptop.close()
    shutil.rmtree(laptop.path / "cache" / "embeddings")
    assert laptop.sync(remote).vectors_added == 3


def test_so_does_a_damaged_vector_once_it_has_been_met(laptop, remote, ids):
    (vector,) = laptop._vectors().cache.get([text_hash(NOTES[1])])[1]
    laptop.close()
    (file,) = laptop.path.glob("cache/embeddings/*/*/*.sqlite")
    file.write_bytes(file.read_bytes().replace(vector.tobytes(), (vector + 1).tobytes()))
    laptop.search("tin order", mode="vector")
    assert laptop.sync(remote).vectors_added == 1
    assert laptop.search("tin order", mode="vector").results[0].text == NOTES[1]


def test_small_packs_are_merged(laptop, desktop, remote, monkeypatch):
    monkeypatch.setattr(vector_exchange, "MOST_SMALL_PACKS", 2)
    for n in range(7):
        laptop.add(f"note {n}")
        laptop.embed()
        assert laptop.sync(remote, init=True).vectors_sent == 1
        assert len(pack_files(remote)) <= 3
    assert desktop.sync(remote).vectors_added == 7


@pytest.fixture
def wider(machine, remote, ids):
    """Its model has the laptop's identity, as behind one endpoint, but another dimension."""
    wider = machine("wider", dimension=48)
    wider.add("a fourth")
    wider.embed()
    return wider


def test_packs_of_another_dimension_are_not_damaged(laptop, wider, remote):
    (pack,) = pack_files(remote)
    assert wider.sync(remote).problems == []
    assert wider.embed().embedded == 3
    assert wider.sync(remote).vectors_sent == 3
    assert laptop.sync(remote).problems == []
    packs = pack_files(remote)
    assert is_idle(wider.sync(remote)) and is_idle(laptop.sync(remote))
    assert pack in packs and pack_files(remote) == packs
    for memory in (laptop, wider):
        assert memory.search("tin order", mode="vector").results[0].text == "order more tin"


def test_an_erasure_reaches_the_packs_of_every_dimension(laptop, wider, remote, ids):
    wider.sync(remote)
    wider.embed()
    wider.sync(remote)
    laptop.erase(ids[2])
    laptop.sync(remote)
    assert packed_hashes(remote) == set(map(text_hash, [*NOTES[:2], "a fourth"]))
    report = wider.sync(remote)
    assert (report.vectors_sent, report.problems) == (0, [])


def test_a_store_without_vectors_uses_the_dimension_that_has_most(machine, wider, remote):
    wider.sync(remote)
    wider.embed()
    wider.sync(remote)
    fresh = machine("fresh", dimension=48)
    assert fresh.sync(remote).vectors_added == 3 + 4
    assert fresh.search("tin order", mode="vector").results[0].text == "order more tin"
    assert fresh.embed().embedded == 0
