"""Machines that take turns in one process, with a seeded clock and seeded randomness."""

import io
import json
import os
import shutil
import threading
import time
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import filelock

from cli import program
from cli.hooks import entry, queue, worker
from eventlog import parquet, segments
from eventlog.disk import Disk
from mnemolog import Memory
from projections.facts.whole_graph import WholeGraph
from projections.text.text_index import TextIndex
from query.facts import lookup
from tests.support.simulation import Killed

START = 1_772_323_200 * 10**9  # 1 March 2026, in nanoseconds
SECOND, HOUR, DAY, YEAR = (n * 10**9 for n in (1, 3600, 86_400, 365 * 86_400))


@dataclass
class Machine:
    """What its owner has chosen and is owed is restored and cloned along with its folder."""

    name: str
    backup: str
    offset: int = 0  # of its clock
    kept_out: set = field(default_factory=set)  # projects; "" for all
    has_paused: bool = False
    may_begin: bool = False  # its store was given up, and there is no new one yet
    owed: set = field(default_factory=set)  # said while the store was away


_build_program = cache(program.build_program)


def _remembering(decode):
    """The same bytes under the same name give the same table, wherever they lie."""
    tables = {}

    def remembered(content, segment, columns=None):
        if (key := (content, *segment[1:])) not in tables:
            tables[key] = decode(content, segment)
        wanted = columns and list({"origin", "seq", "batch", *columns})
        return tables[key] if columns is None else tables[key].select(wanted)

    return remembered


class _InlineThread(threading.Thread):
    def start(self):
        self.run()


class World:
    """The machine in use lies at `here`, so all have the same paths, as clones do."""

    def __init__(self, root, seed):
        self.root, self.here, self.remote = root, root / "here", root / "remote"
        self.store = self.here / "store"
        self.machine = None
        self.elapsed = 0
        self._bytes = Random(f"bytes {seed}").randbytes

    @contextmanager
    def running(self, *, is_lean):
        """A lean run leaves out the keyword index, file locks, and counting facts and conflicts."""
        variables = {"MNEMOLOG_STATE": self.here / "state", "HOME": self.here / "work"}
        variables |= {"MNEMOLOG_MODEL": "none", "TZ": "UTC"}
        replaced = [
            (os, "urandom", lambda size: self._bytes(size)),
            (time, "time_ns", self.now),
            (time, "time", lambda: self.now() / SECOND),
            (time, "clock_gettime_ns", lambda _: self.elapsed),
            (parquet, "decode", _remembering(parquet.decode)),
            (segments, "parse_segment", cache(segments.parse_segment)),
            (segments.Segment, "path", property(cache(segments.Segment.path.fget))),
            (program, "build_program", _build_program),
            (queue, "start_worker", lambda hooks: None),
            (entry, "start_worker", lambda hooks: None),
            (worker, "threading", SimpleNamespace(Thread=_InlineThread)),
            *((worker, name, 0) for name in ("POLL_SECONDS", "SETTLE_SECONDS", "REPLY_SECONDS")),
        ]
        if is_lean:
            replaced += [
                (TextIndex, "_update", lambda *_, **__: None),
                (TextIndex, "build_in", lambda *_: None),
                (filelock, "FileLock", lambda *_, **__: nullcontext()),
                (WholeGraph, "count", lambda *_: 0),
                (lookup, "open_conflicts", lambda *_: []),
            ]
        with ExitStack() as stack:
            stack.enter_context(patch.dict(os.environ, {k: str(v) for k, v in variables.items()}))
            for owner, name, value in replaced:
                stack.enter_context(patch.object(owner, name, value))
            yield

    def now(self):
        self.elapsed += SECOND // 1000
        return START + self.elapsed + (self.machine.offset if self.machine else 0)

    def folder_of(self, machine):
        return self.here if machine is self.machine else self.root / "machines" / machine.name

    def switch_to(self, machine):
        if machine is not self.machine:
            if self.machine:
                self.here.rename(self.root / "machines" / self.machine.name)
            self.folder_of(machine).mkdir(parents=True, exist_ok=True)
            self.folder_of(machine).rename(self.here)
            self.machine = machine

    def memory(self):
        return Memory(self.store, actor="ada")

    def command(self, *words):
        """Its exit status and all that it printed."""
        printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
        with redirect_stdout(printed), redirect_stderr(printed), patch("sys.stdin", None):
            status = program.run(list(map(str, words)))
        printed.flush()
        return status, printed.buffer.getvalue().decode()

    def hook(self, event, **payload):
        said = json.dumps(payload).encode()
        with patch.object(entry, "_read_input", lambda: said), redirect_stderr(io.StringIO()):
            entry._HookRun({"event": event, "store": str(self.store)}).attempt()

    def work(self):
        worker.main(str(self.store))


@contextmanager
def killed_after(steps):
    """The process makes so many changes to the disk, and no more."""
    left = iter(range(steps))

    def counted(change):
        def changed(*arguments):
            if next(left, None) is None:
                raise Killed
            change(*arguments)

        return changed

    changes = {name: counted(getattr(Disk, name)) for name in ("write", "link", "rename", "remove")}
    with patch.multiple(Disk, **changes):
        yield


def remove(path):
    if path.is_symlink():
        path.unlink()
    elif path.exists():
        shutil.rmtree(path)


def replace(folder, by):
    remove(folder)
    shutil.copytree(by, folder, symlinks=True)
