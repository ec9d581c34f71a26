"""The real append, compaction, erase, backup and projection code, stopped at every step."""

import os
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from random import Random

import pytest

from eventlog import parquet, times
from eventlog.compaction import compact
from eventlog.errors import StorageError
from eventlog.events import Erased
from eventlog.integrity.verification import verify
from eventlog.log import EventLog
from eventlog.replication.copier import push
from eventlog.replication.storage import FolderStorage
from ingest.erasure.purge import enforce, finish_interrupted
from ingest.maintenance.backup import back_up
from mnemolog import Memory
from projections.store import Store
from tests.support import simulation
from tests.support.simulation import Killed, SimulatedDisk, restore
from tests.support.stores import UnsyncedDisk, answers, append, cut, files_holding, found, note
from tests.support.transcripts import claude_session, micros, write_jsonl

SECRET = "heron-5521"
PLAN = ["secret", "add", "backup", "compact", "month", "erase", "backup"]
SYNC_PLAN = ["secret", "push", "erase", "push"]
MONTH = 31 * 86_400 * 10**6
WORST = (simulation.nothing, simulation.removals, simulation.additions)
EVERY = (*WORST, simulation.names, simulation.chance)


@dataclass(frozen=True)
class Promised:
    """What has been acknowledged so far."""

    batches: frozenset = frozenset()
    backed_up: frozenset = frozenset()
    erased: bool = False
    erased_in_backup: bool = False


class Machine:
    """A store, its backup and the head's folder, all on one simulated disk."""

    def __init__(self, root, clock, passed, **faults):
        restore(root, {})
        self.root, self.clock, self._passed = root, clock, passed
        self.disk = SimulatedDisk(root, **faults)
        self.promised = Promised()
        self.images = {}
        self._random = Random(faults.get("fail_at") or 0)
        self._batches = 0

    def log(self, disk, name="data/store"):
        return EventLog(self.root / name, disk=disk, state_folder=self.root / "state")

    def do(self, action):
        log, promised = self.log(self.disk), self.promised
        if action == "compact":
            compact(log)
        elif action == "erase":
            if not any(event.type == "erased" for event in log.events()):
                append(log, Erased(key=note(SECRET).key, forever=True))
            enforce(Store(log))
            self.promised = replace(promised, erased=True)
        elif action in ("backup", "push"):
            copy = self.log(self.disk, "backup")
            if action == "backup":
                assert not back_up(log, Store(copy), log.store / "no").problems
            else:
                assert not push(log, FolderStorage(copy.store, self.disk)).problems
            self.promised = replace(
                promised, backed_up=promised.batches, erased_in_backup=promised.erased
            )
        else:
            self._batches += 1
            self.clock[0] += MONTH * (action == "month")
            name = f"batch {self._batches}"
            append(log, name, SECRET if action == "secret" else "kiln", name)
            self.promised = replace(promised, batches=promised.batches | {name})

    def imagine_power_cut(self, policies):
        for policy in policies:
            image = self.disk.image(policy, self._random)
            self.images[frozenset(image.items()), self.promised] = image

    def check_images(self, *, heads):
        for (files, promised), image in self.images.items():
            if (case := (hash(files), promised, heads)) not in self._passed:
                restore(self.root, image)
                self.check(promised, heads=heads)
                self._passed.add(case)

    def check(self, promised, *, heads):
        log, copy = self.log(UnsyncedDisk()), self.log(UnsyncedDisk(), "backup")
        assert not (promised.erased and _holds_secret(log.store))
        assert not (promised.erased_in_backup and _holds_secret(copy.store))
        if log.unfinished_erasures():
            finish_interrupted(Store(log))
        events, copied = list(log.events()), list(copy.events())
        assert verify(log).problems == []
        assert any(e.type == "erased" for e in events) >= promised.erased
        assert not (any(e.type == "erased" for e in events) and _holds_secret(log.store))
        assert {e.hash for e in copied} <= {e.hash for e in events}
        for held, wanted in ((events, promised.batches), (copied, promised.backed_up)):
            counts = Counter(getattr(event.payload, "text", "") for event in held)
            assert {n for text, n in counts.items() if text.startswith("batch")} <= {2}
            assert wanted <= counts.keys()
        if heads and promised.batches:  # or a lost last segment would go unnoticed
            record = log.head_file.read()
            assert record and record.head.batch >= len(promised.batches)


def _holds_secret(store):
    return any(_has_secret(path.read_bytes()) for path in store.rglob("*") if path.is_file())


@lru_cache(maxsize=4096)
def _has_secret(content):
    try:
        return SECRET in parquet.pq.read_table(parquet.pa.BufferReader(content))["text"].to_pylist()
    except (OSError, ValueError):
        return SECRET.encode() in content


def _once_per_table(encode):
    files = {}

    def encoded(table):
        key = tuple(batch.serialize().to_pybytes() for batch in table.to_batches())
        if key not in files:
            files[key] = encode(table)
        return files[key]

    return encoded


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Each starts from the same seed and time, so runs share most images and check them once."""
    clock, random, passed = [0], Random(), set()
    monkeypatch.setattr(times, "now", lambda: clock[0])
    monkeypatch.setattr(os, "urandom", random.randbytes)
    monkeypatch.setattr(parquet, "encode", _once_per_table(parquet.encode))

    def start(**faults):
        clock[0] = micros(0)
        random.seed(7)
        return Machine(tmp_path / "disk", clock, passed, **faults)

    return start


def cut_power_at_every_step(machine, plan, without=None):
    run = machine(without=without, before_step=lambda kind: run.imagine_power_cut(EVERY))
    for action in plan:
        run.do(action)
        run.imagine_power_cut(EVERY)
    run.check_images(heads=True)
    return run.disk


def kill_then_cut_power(machine, step, without=None):
    """A killed process leaves changes that the next one sees, but that are not synced."""
    run = machine(fail_at=step, failure=Killed, without=without)
    for action in PLAN:
        try:
            run.do(action)
        except Killed:
            run.disk.recover()
            run.disk.before_step = lambda kind: kind == "sync" and run.imagine_power_cut(WORST[1:2])
            for again in _after_a_kill(action, step, run):
                run.do(again)
                run.imagine_power_cut(WORST)
            break
    run.check_images(heads=False)
    return run.disk


def _after_a_kill(action, step, run):
    if action in ("secret", "add", "month"):
        has_log = run.log(run.disk).origins() and run.promised.batches
        return ["backup" if has_log and run.promised.backed_up else "month"]
    return [action]


@pytest.mark.slow
def test_power_cuts_lose_nothing_and_each_removed_fsync_is_caught(machine):
    whole = cut_power_at_every_step(machine, PLAN)
    scenarios = [
        partial(kill_then_cut_power, machine, step)
        for step, kind in enumerate(whole.steps)
        if kind == "sync"
    ]
    scenarios[:0] = [partial(cut_power_at_every_step, machine, plan) for plan in (SYNC_PLAN, PLAN)]
    disks = {scenario: scenario() for scenario in scenarios}
    lines = set().union(*(disk.sync_lines for disk in disks.values()))

    def is_caught(line):
        try:
            for scenario, disk in disks.items():
                if line in disk.useful_lines:
                    scenario(without=line)
        except AssertionError:
            return True
        return False

    assert len(lines) >= 16
    assert [line for line in sorted(lines) if not is_caught(line)] == []


@pytest.mark.slow
def test_a_disk_that_fills_up_at_any_step_gives_an_error_and_loses_nothing(machine):
    whole = machine()
    for action in PLAN:
        whole.do(action)
    errors = 0
    for step in (step for step, kind in enumerate(whole.disk.steps) if kind != "remove"):
        run = machine(fail_at=step, failure=OSError)
        for action in PLAN:
            try:
                run.do(action)
            except StorageError as error:
                assert "No space left" in str(error)
                errors += 1
                run.disk.recover()
                run.do(action)
            if len(run.disk.steps) > step:
                break
        run.check(run.promised, heads=False)
    assert errors > 50


@pytest.mark.slow
def test_after_a_power_cut_the_projections_equal_a_rebuild(tmp_path, monkeypatch):
    root, random, moments, acknowledged = tmp_path / "disk", Random(7), [], []
    store = root / "store"

    def remember(kind):
        if kind in ("link", "rename", "remove"):
            derived = {
                path.relative_to(root).as_posix(): path.read_bytes() if path.is_file() else None
                for path in sorted([*store.glob("projections"), *store.glob("projections/**/*")])
            }
            image = disk.image(random.choice(EVERY), random)
            kept = {name: data for name, data in image.items() if "projections" not in name}
            moments.append(({**kept, **derived}, [*acknowledged]))

    root.mkdir()
    disk = SimulatedDisk(root, before_step=remember)
    monkeypatch.setenv("MNEMOLOG_STATE", str(root / "state"))
    talk = write_jsonl(tmp_path / "talk.jsonl", claude_session(["fire the kiln", "kiln is hot"]))
    with monkeypatch.context() as patch:
        patch.setattr("eventlog.log.Disk", lambda: disk)
        patch.setattr("projections.generations.Disk", lambda: disk)
        with Memory(store) as memory:
            secret = memory.add(f"kiln code {SECRET}").id
            memory.kg_add("kiln", "code", SECRET, source=secret)
            memory.mine(talk)
            acknowledged += ["fire the kiln", "kiln is hot"]
            memory.kg_add("kiln", "fuel", "gas")
            memory.compact()
            memory.erase(secret)

    assert len(moments) > 25
    for image, promised in moments[::3]:
        restore(root, image)
        for unsynced in list(store.rglob("*-wal")):
            if random.random() < 0.5:
                cut(unsynced)
        with Memory(store) as memory:
            before = answers(memory)
            assert set(promised) <= set(found(memory, "kiln"))
            if any(event.type == "erased" for event in EventLog(store).events()):
                assert files_holding(store, SECRET) == []
        shutil.rmtree(store / "projections", ignore_errors=True)
        with Memory(store) as memory:
            assert answers(memory) == before
