import os
import shutil
import sys
import threading

import duckdb
import pytest

from eventlog import parquet, times
from eventlog.compaction import AUTOMATIC_EVERY, compact
from eventlog.errors import DamagedLogError, NewerFormatError
from eventlog.integrity.verification import verify
from eventlog.log import EventLog
from eventlog.replication.copier import pull, push
from eventlog.replication.storage import FolderStorage
from eventlog.schema import blanked
from tests.support.stores import UnsyncedDisk, append, cut, flip, segment_files, texts


@pytest.fixture
def log(store):
    return EventLog(store, disk=UnsyncedDisk())


def rewrite(log, change, number=0):
    """Alters a segment's rows and gives it good page checksums."""
    segment = log.segments(*log.origins())[number]
    rows = change(parquet.to_rows(parquet.read_table(segment)))
    segment.path.write_bytes(parquet.encode(parquet.to_table(rows)))


def test_one_thread_asks_what_was_just_written_while_another_writes(log):
    append(log, "one"), append(log, "two")
    [first, last], interval = log.segments(*log.origins()), sys.getswitchinterval()
    log.written += [log.written[-1]] * log.written.maxlen
    done = threading.Event()

    def write():
        while not done.wait(1e-5):
            log.written.append(log.written[-1])

    sys.setswitchinterval(1e-6)
    threading.Thread(target=write).start()
    try:
        assert log.has_just_written(last)
        assert not any(log.has_just_written(first) for _ in range(200))
    finally:
        done.set()
        sys.setswitchinterval(interval)


def test_a_copied_store_writes_under_a_new_origin(log, tmp_path):
    append(log, "one")
    copy = EventLog(shutil.copytree(log.store, tmp_path / "copy"))
    assert "copied" in append(copy, "two")[0]
    assert (append(copy, "three"), append(log, "four")) == ([], [])
    assert (len(copy.origins()), len(log.origins())) == (2, 1)


def test_a_restored_store_never_reuses_a_batch_number(log, tmp_path):
    append(log, "one")
    shutil.copytree(log.store, tmp_path / "older")
    append(log, "two", "three")
    shutil.rmtree(log.store)
    shutil.copytree(tmp_path / "older", log.store)
    assert "restored" in append(log, "four")[0]
    assert len(log.origins()) == 2
    [fault] = verify(log).problems
    assert (fault.first_seq, fault.last_seq) == (2, 3)


def test_the_lost_last_segment_of_another_machine_is_named(log, tmp_path):
    other = EventLog(tmp_path / "other")
    append(other, "one"), append(other, "two")
    pull(FolderStorage(other.store), log, {})
    assert verify(log).ok
    segment_files(log.store)[-1].unlink()
    assert [fault.first_batch for fault in verify(log).problems] == [2]


def test_recording_time_rises_when_the_clock_steps_back_a_year(log, monkeypatch):
    append(log, "one")
    earlier = times.now() - 366 * 86_400 * 10**6
    monkeypatch.setattr(times, "now", lambda: earlier)
    append(log, "two"), append(log, "three")
    moments = [event.recorded_at for event in log.events()]
    assert moments == sorted(set(moments)) and texts(log) == ["one", "two", "three"]


def test_readers_see_a_whole_prefix_while_the_log_compacts_itself(memory, store):
    notes = [f"note {number}" for number in range(2 * AUTOMATIC_EVERY)]
    writer = threading.Thread(target=lambda: [memory.add(text) for text in notes])
    writer.start()
    most = 0
    while writer.is_alive():
        seen = texts(EventLog(store))
        assert seen == notes[: len(seen)] and len(seen) >= most
        most = len(seen)
        writer.join(0.05)
    assert texts(EventLog(store)) == notes and len(segment_files(store)) == 1


def test_a_reader_overtaken_by_compaction_misses_nothing(log):
    for number in range(4):
        append(log, str(number))
    events = log.events()
    first = next(events)
    compact(log)
    assert [event.seq for event in (first, *events)] == [1, 2, 3, 4]


def test_compaction_works_around_a_damaged_segment(log):
    for number in range(8):
        append(log, str(number))
    rewrite(log, lambda rows: [rows[0] | {"text": "altered"}])
    result = compact(log)
    assert (result.segments_after, len(result.problems)) == (4, 1)
    assert texts(log) == list("1234567")


@pytest.mark.parametrize(
    ("change", "named"), [({"format": 9}, "format 9"), ({"type": "dream_had"}, "dream_had")]
)
def test_a_newer_format_or_unknown_type_is_refused_by_name(log, memory, tmp_path, change, named):
    append(log, "one")
    rewrite(log, lambda rows: [rows[0] | change])
    for action in (memory.status, memory.verify, memory.repair, lambda: memory.add("two")):
        with pytest.raises(NewerFormatError, match=named):
            action()
    [reason] = pull(FolderStorage(log.store), EventLog(tmp_path / "other"), {}).held_back.values()
    assert named in reason


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda row: row | {"text": "altered"}, "digest"),
        (lambda row: row | {"actor": "altered"}, "chain"),
        (blanked, "no event erased it"),
    ],
)
def test_an_altered_event_is_found_despite_good_page_checksums(log, change, named):
    append(log, "one", "two")
    rewrite(log, lambda rows: [rows[0], change(rows[1])])
    assert named in verify(log).problems[0].reason


def test_no_flipped_byte_of_a_segment_changes_an_event_unnoticed(log):
    append(log, "one", "two")
    [segment] = log.segments(*log.origins())
    content = segment.path.read_bytes()
    rows, caught = parquet.to_rows(parquet.decode(content, segment)), 0
    for offset in range(0, len(content), 7):
        damaged = bytearray(content)
        damaged[offset] ^= 1 << offset % 8
        try:
            assert parquet.checked_rows(parquet.decode(bytes(damaged), segment), segment) == rows
        except DamagedLogError:
            caught += 1
    assert caught > 500


def test_plain_duckdb_reads_the_log(memory, store):
    memory.add("one", at="2024-05-01")
    memory.erase(memory.add("two").id)
    query = (
        "SELECT DISTINCT ON (origin, seq) type, text, year(valid_from) "
        "FROM read_parquet(?, hive_partitioning = true) ORDER BY seq"
    )
    assert duckdb.connect().execute(query, [f"{store}/log/*/*/*.parquet"]).fetchall() == [
        ("chunk_added", "one", 2024),
        ("chunk_added", None, None),
        ("erased", None, None),
    ]


@pytest.mark.parametrize("compacted", [False, True])
def test_two_histories_of_one_origin_are_never_mixed(log, tmp_path, compacted):
    state = tmp_path / "state"
    log = EventLog(log.store, state_folder=state)
    append(log, "one")
    snapshots = [(shutil.copytree(f, tmp_path / f"{f.name}-then"), f) for f in (log.store, state)]
    append(log, "two")
    remote = FolderStorage(tmp_path / "remote")
    push(log, remote)
    for snapshot, folder in snapshots:  # as when a whole virtual machine is rolled back
        shutil.rmtree(folder)
        shutil.copytree(snapshot, folder)
    append(log, "six"), append(log, "ten")
    if compacted:
        compact(log)
    assert not push(log, remote).problems
    assert sorted(texts(copy := EventLog(remote.root))) == ["one", "six", "ten", "two"]
    assert verify(copy).ok and len(copy.origins()) == 2


def test_a_copy_with_a_payload_missing_does_not_take_it_from_the_log(log, tmp_path):
    append(log, "one"), append(log, "two")
    push(log, remote := FolderStorage(tmp_path / "remote"))
    rewrite(EventLog(remote.root), lambda rows: [blanked(rows[0])])
    compact(EventLog(remote.root))
    pull(remote, log, {})
    assert texts(log) == ["one", "two"] and len(segment_files(log.store)) == 1


def test_pushing_mends_a_half_copied_file_and_skips_a_damaged_one(log, tmp_path):
    append(log, "one")
    push(log, remote := FolderStorage(tmp_path / "remote"))
    cut(*segment_files(remote.root))
    append(log, "two"), append(log, "three")
    flip(segment_files(log.store)[1])
    assert len(push(log, remote).damaged) == 1
    assert texts(EventLog(remote.root)) == ["one", "three"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems flush by other calls")
def test_the_real_disk_syncs_a_batch_and_then_its_folder(store, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    append(EventLog(store), "one")
    [file] = segment_files(store)
    assert file.parent.stat().st_ino in synced[synced.index(file.stat().st_ino) :]
