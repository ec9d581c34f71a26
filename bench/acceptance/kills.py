"""Kills writers, readers and upkeep at random, then checks that nothing is lost or doubled.

    python -m bench.acceptance.kills [--kills 1000] [--seed 1] [--minutes M] [--upkeep]

Eight writers share a store with two readers, compaction, a rebuild, a backup and erasures. Each is
a process that runs the real command again and again until it is killed. They are forked with their
imports done, so that a kill strikes work and not start-up; a hook's worker runs in the hook's
process, so that it is struck too; and a bag of words stands in for the model. Every 500 kills the
store is checked and a new one begins. POSIX only.

With --upkeep every kill strikes a rebuild, a backup or an erasure, at a random point of its run.
"""

import io
import json
import os
import selectors
import signal
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partialmethod
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from random import Random
from typing import Annotated

from typer import Option

from bench.support.script import (
    run_main,
    scratch_folder,
)
from cli.hooks import entry, queue, worker
from cli.main import main as command
from eventlog import locks
from eventlog.events import Erased
from eventlog.keys import text_hash
from eventlog.log import EventLog
from mnemolog import Memory
from tests.support.embedders import WordEmbedder
from tests.support.stores import files_holding
from tests.support.transcripts import claude_session, jsonl
from tests.support.warm_start import import_everything

WRITERS = ["add", "add", "fact", "mcp", "mcp", "mcp", "hook", "hook"]
OTHERS = ["search", "search", "compact", "rebuild", "backup", "erase"]
# How many writes go by between two runs, and how much less often than a writer it is struck.
PAUSES = {"search": 6, "compact": 20, "rebuild": 60, "backup": 30, "erase": 60}
SPARING = {"mcp": 6, "search": 4, "compact": 3, "rebuild": 10, "backup": 10, "erase": 15}
KILLS_A_STORE = 500
ENDED = "exit status"
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "kills", "version": "1"},
}


class Process:
    """Runs `mcp`, or else one command for each line of its input."""

    def __init__(self, store, role, errors):
        (child_in, self.input), (self.output, child_out) = os.pipe(), os.pipe()
        self.received, self.errors, self.state = b"", errors, "idle"
        sys.stdout.flush()
        if not (pid := os.fork()):
            try:
                os.dup2(child_in, 0)
                os.dup2(child_out, 1)
                os.dup2(os.open(errors, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
                os.closerange(3, 1024)
                # The parent's streams may take themselves for files, and try to seek.
                sys.stdin, sys.stdout = (os.fdopen(n, "rw"[n], closefd=False) for n in (0, 1))
                if role == "mcp":
                    command(["mcp", "--store", str(store)])
                for argv, given in map(json.loads, sys.stdin):
                    sys.stdin = io.TextIOWrapper(io.BytesIO(json.dumps(given).encode()))
                    status = command([*argv, "--store", str(store)])
                    sys.stdout.flush()
                    if role == "hook":
                        worker.main(str(store))
                    print(json.dumps({ENDED: status}), flush=True)
            finally:
                traceback.print_exc()
                os._exit(70)
        self.pid = pid
        os.close(child_in)
        os.close(child_out)

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self.state = "killed"

    def send(self, message):
        try:
            os.write(self.input, json.dumps(message).encode() + b"\n")
        except BrokenPipeError:
            return  # it has just been killed


class Trial:
    def __init__(self, folder, seed):
        self.folder, self.store, self.random = folder, folder / "store", Random(seed)
        self.roles = [*WRITERS, *OTHERS]
        self.selector = selectors.DefaultSelector()
        self.running, self.waiting_for, self.start_at = {}, {}, Counter()
        self.words = (f"w{number:07}x" for number in count())
        self.acknowledged = {"add": [], "fact": [], "mcp": [], "hook": []}
        self.doomed, self.erased, self.ids = [], set(), {}
        self.sessions, self.kills, self.failures = {}, Counter(), []
        self.finished = Counter()

    def go(self, kills, deadline):
        """A kill follows each acknowledgement, so a slow machine still gets work done."""
        self.start(0)
        while not (self.writes or self.failures):
            self.listen(1)
        while self.kills.total() < kills and time.monotonic() < deadline and not self.failures:
            for slot in range(len(self.roles)):
                is_free = slot not in self.running or self.running[slot].state == "idle"
                if is_free and self.writes >= self.start_at[slot]:
                    self.start(slot)
            self.listen(1)
            time.sleep(self.random.uniform(0, 0.01))
            while self.kills.total() < min(kills, self.writes) and (busy := self.busy()):
                weights = [1 / SPARING.get(self.roles[slot], 1) for slot in busy]
                [slot] = self.random.choices(busy, weights)
                self.kills[self.roles[slot]] += 1
                self.running[slot].kill()
        self.end()

    def end(self):
        for process in self.running.values():
            process.kill()
        while self.running:  # what they had already said still counts
            self.listen(1)

    @property
    def writes(self):
        return sum(map(len, self.acknowledged.values())) + len(self.doomed)

    def busy(self):
        return sorted(slot for slot, process in self.running.items() if process.state == "busy")

    def start(self, slot):
        role, word = self.roles[slot], next(self.words)
        match role:
            case "add":
                argv = ["add", word]
            case "fact":
                argv = ["kg", "add", word, "is", "stored"]
            case "search":
                word = [*self.acknowledged["add"][-1:], *self.acknowledged["mcp"][-1:]]
                word = self.random.choice(word)
                argv = ["search", word]
            case "backup":
                argv = ["backup", str(self.folder / "backup")]
            case "erase":
                added, asked = self.acknowledged["add"], self.waiting_for.values()
                if not (word := next((w for w in added[:-1] if w not in asked), None)):
                    return
                added.remove(word)
                self.doomed.append(word)
                # By id it is done in place, if it can be.
                named = ["--text", word] if self.random.random() < 1 / 3 else [self.ids[word]]
                argv = ["erase", *named, "--yes"]
            case "hook":
                argv = ["hook", "stop"]
            case _:
                argv = [role]
        if slot not in self.running:
            self.running[slot] = Process(self.store, role, self.folder / f"errors-{slot}")
            self.selector.register(self.running[slot].output, selectors.EVENT_READ, slot)
        process, self.waiting_for[slot] = self.running[slot], word
        process.state = "busy"
        if role == "mcp":
            process.send({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO})
        elif role == "hook":
            process.send([argv, self.say(slot, word)])
        else:
            process.send([[*argv, "--json"], None])

    def say(self, slot, word):
        """Adds a turn to a transcript, and returns what its host would tell the hook."""
        session = f"session-{slot}-{len(self.acknowledged['hook']) // 50}"
        self.sessions.setdefault(session, []).append(word)
        path, staged = self.folder / f"{session}.jsonl", self.folder / "staged"
        records = claude_session(self.sessions[session], session=session)
        staged.write_text(jsonl(records))
        staged.replace(path)
        return {"session_id": session, "transcript_path": str(path), "cwd": str(self.folder)}

    def listen(self, seconds):
        for key, _ in self.selector.select(seconds):
            process = self.running[key.data]
            if not (data := os.read(process.output, 2**16)):
                self.reap(key.data)
                continue
            *lines, process.received = (process.received + data).split(b"\n")
            for line in lines:
                self.hear(key.data, json.loads(line))

    def hear(self, slot, reply):
        role, word, process = self.roles[slot], self.waiting_for[slot], self.running[slot]
        if ENDED in reply:
            process.state = "idle" if process.state == "busy" else process.state
            self.start_at[slot] = self.writes + PAUSES.get(role, 0)
            self.finished[role] += 1
            if reply[ENDED]:
                self.failures.append(f"{role} gave {reply}: {process.errors.read_text()}")
        elif "error" in reply or reply.get("result", {}).get("isError"):
            self.failures.append(f"{role} failed: {reply}")
        elif role == "search":
            if word not in [hit["text"] for hit in reply["results"]]:
                self.failures.append(f"a search missed the acknowledged {word}")
        elif role == "erase":
            self.erased.add(word)
            self.failures += [f"{path} still holds {word}" for path in _holding(self.store, word)]
        elif role in self.acknowledged and reply.get("id") != 0:
            self.ids[word] = reply.get("id")
            self.acknowledged[role].append(word)
        if any(sign in json.dumps(reply) for sign in ("mnemolog verify", "new origin", "repair")):
            self.failures.append(f"{role} warned: {reply}")
        if role == "mcp":
            if reply.get("id") == 0:
                process.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
            self.waiting_for[slot] = word = next(self.words)
            call = {"name": "add", "arguments": {"text": word}}
            process.send({"jsonrpc": "2.0", "id": word, "method": "tools/call", "params": call})

    def reap(self, slot):
        process, role = self.running.pop(slot), self.roles[slot]
        self.selector.unregister(process.output)
        os.close(process.output)
        os.close(process.input)
        status = os.waitstatus_to_exitcode(os.waitpid(process.pid, 0)[1])
        self.start_at[slot] = self.writes + PAUSES.get(role, 0)
        if status != -signal.SIGKILL:
            self.failures.append(f"{role} exited with {status}: {process.errors.read_text()}")

    def audit(self):
        worker.main(str(self.store))
        written = [word for role in ("add", "mcp", "hook") for word in self.acknowledged[role]]
        with Memory(self.store) as memory:
            memory.embed()
            payloads = [event.payload for event in EventLog(self.store).events()]
            texts = [payload.text for payload in payloads if hasattr(payload, "text")]
            subjects = [payload.subject for payload in payloads if hasattr(payload, "subject")]
            # An erasure that was killed either did nothing or has been finished by another command.
            self.erased |= set(self.doomed) - set(texts)
            if len(self.erased) != sum(isinstance(payload, Erased) for payload in payloads):
                self.failures.append(f"the log's erasures are not those of {sorted(self.erased)}")
            places = {
                "the log": (written + self.acknowledged["fact"], texts + subjects),
                "the catalog": (written, _column(memory, "SELECT text FROM chunks")),
                "the facts": (
                    self.acknowledged["fact"],
                    _column(memory, "SELECT subject FROM facts"),
                ),
            }
            hits = ((w, memory.search(w, mode="keyword").results) for w in written)
            places["the text index"] = written, [w for w, top in hits for h in top if h.text == w]
            if (status := memory.status()).embedded != len(texts):
                self.failures.append(f"{status.embedded} of {len(texts)} texts have a vector")
            for place, (wanted, held) in places.items():
                counts = Counter(held)
                self.failures += [
                    f"{word} is not in {place}" for word in wanted if not counts[word]
                ]
                self.failures += [f"{w} is twice in {place}" for w, n in counts.items() if n > 1]
            self.failures += memory.backup(self.folder / "backup").problems
            verdict = memory.verify()
            self.failures += [*(fault.reason for fault in verdict.problems), *verdict.notices]
            memory.compact()
        self.failures += [
            f"{path} holds an erased text"
            for folder in (self.store, self.folder / "backup")
            for path in files_holding(folder, *self.erased)
        ]
        with Memory(self.folder / "backup") as copy:
            if (copied := copy.verify()).events != verdict.events or not copied.ok:
                self.failures.append(f"the backup differs from the store: {copied}")
        kept = Counter({role: len(words) for role, words in self.acknowledged.items()})
        return {
            "kills": self.kills,
            "finished": self.finished,
            "acknowledged": kept + Counter(add=len(self.doomed)),
            "erased": len(self.erased),
            "events": verdict.events,
            "origins": verdict.origins,
            "bytes": sum(file.stat().st_size for file in self.store.rglob("*") if file.is_file()),
            "stores": 1,
        }


class UpkeepTrial(Trial):
    """Writers only keep pace, and are not struck."""

    STRUCK = ("rebuild", "backup", "erase")

    def __init__(self, folder, seed):
        super().__init__(folder, seed)
        self.roles = ["add", "add", "add", "fact", "hook", "search", "compact", *self.STRUCK]
        self.began, self.strike_at = {}, {}
        self.usual = dict.fromkeys(self.STRUCK, 0.5)  # seconds

    def go(self, kills, deadline):
        self.start(0)
        while not (self.writes or self.failures):
            self.listen(1)
        while self.kills.total() < kills and time.monotonic() < deadline and not self.failures:
            for slot, role in enumerate(self.roles):
                if slot in self.running and self.running[slot].state != "idle":
                    is_due = time.monotonic() >= self.strike_at.get(slot, float("inf"))
                    if is_due and slot in self.busy() and self.kills.total() < kills:
                        self.kills[role] += 1
                        self.usual[role] *= 1.25  # so that some still run to their end
                        self.running[slot].kill()
                elif role in self.STRUCK:
                    if self.writes > self.began.get(slot, (0, 0))[1]:
                        self.start(slot)
                        self.began[slot] = (now := time.monotonic()), self.writes
                        self.strike_at[slot] = now + self.random.uniform(0, 1.2 * self.usual[role])
                elif self.start_at[slot] <= self.writes < 10 + 2 * self.rounds:
                    self.start(slot)
            self.listen(0.005)
        self.end()

    @property
    def rounds(self):
        return sum(self.kills[role] + self.finished[role] for role in self.STRUCK)

    def hear(self, slot, reply):
        if ENDED in reply and slot in self.began:
            self.usual[self.roles[slot]] = time.monotonic() - self.began[slot][0]
        super().hear(slot, reply)


def _holding(store, word):
    """As plain bytes, while others write. A later erasure would hide what this one has left."""
    traces = word.encode(), text_hash(word).to_bytes(8)
    for path in (Path(folder, name) for folder, _, names in os.walk(store) for name in names):
        with suppress(FileNotFoundError):
            if any(map(path.read_bytes().__contains__, traces)):
                yield path


def _column(memory, query):
    return [value for (value,) in memory.sql(query, limit=10**6).rows]


def prepare():
    queue.start_worker = entry.start_worker = lambda hooks: None
    Memory.__init__ = partialmethod(Memory.__init__, embedder=WordEmbedder())
    worker.SETTLE_SECONDS = 0
    # On a busy machine, waiting for a lock would take all the time, and a hook would give up.
    locks.POLL_SECONDS, entry.DEADLINE_SECONDS = 0.05, 600
    import_everything()


def run_trial(kills, seed, deadline, kind=Trial):
    with scratch_folder() as scratch:
        trial = kind(scratch, seed)
        try:
            trial.go(kills, deadline)
        finally:
            for process in trial.running.values():
                process.kill()
        counts = {} if trial.failures else trial.audit()
        return counts | {"failures": trial.failures[:20]}


def main(
    kills: int = 1000,
    seed: int = 1,
    minutes: float = float("inf"),
    upkeep: Annotated[bool, Option("--upkeep")] = False,
):
    prepare()
    kind, most = (UpkeepTrial, KILLS_A_STORE // 5) if upkeep else (Trial, KILLS_A_STORE)
    deadline, totals = time.monotonic() + 60 * minutes, {"kills": Counter(), "failures": []}
    while (left := kills - totals["kills"].total()) > 0 and time.monotonic() < deadline:
        # A process of its own, since one that has audited a store has threads and cannot fork.
        with ProcessPoolExecutor(1, get_context("fork")) as pool:
            trial = pool.submit(run_trial, min(left, most), f"{seed} {left}", deadline, kind)
            for name, value in trial.result().items():
                totals[name] = totals[name] + value if name in totals else value
        print(f"{totals['kills'].total()} kills", file=sys.stderr, flush=True)
        if totals["failures"]:
            break
    print(json.dumps(totals, indent=2))
    sys.exit(bool(totals["failures"]))


if __name__ == "__main__":
    run_main(main)
