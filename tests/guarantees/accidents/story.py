"""What people do on their machines and what befalls them, as one seed has it."""

import os
import shutil
from collections import Counter
from contextlib import suppress
from copy import deepcopy
from itertools import count
from random import Random

from cli.hooks.capture import switch_capture
from cli.hooks.switches import read_switches
from eventlog import times
from eventlog.hook_folder import HookFolder
from eventlog.store_folder import has_events
from mnemolog import MnemologError
from tests.guarantees.accidents.ledger import Ledger, segments_in
from tests.guarantees.accidents.owner import follow_doctor
from tests.guarantees.accidents.world import (
    DAY,
    HOUR,
    SECOND,
    YEAR,
    Machine,
    killed_after,
    remove,
    replace,
)
from tests.support.simulation import Killed
from tests.support.transcripts import jsonl, user, write

DEEDS = {
    "note": 6,
    "edit": 3,
    "fact": 2,
    "file": 2,
    "talk": 4,
    "switch_capture": 2,
    "erase": 2,
    "sync": 8,
    "backup": 3,
    "compact": 2,
    "doctor": 1,
}
ACCIDENTS = {
    "clock": 5,
    "snapshot": 5,
    "clone": 2,
    "older_store": 2,
    "move_store": 2,
    "delete_store": 1,
    "half_copy": 2,
    "stray_copy": 3,
    "foreign_file": 2,
    "kill": 3,
}
KILLED = ("note", "edit", "erase", "sync", "backup", "compact", "doctor")
OFFSETS = (10 * YEAR, 10 * YEAR, 3 * DAY, 2 * HOUR, -HOUR, -YEAR)
# Named among the accidents, it makes a story mostly of talk and pauses, with a clock that is often
# so little off that their dates come again.
TALKATIVE = "talkative"
TALKATIVE_DEEDS = {"talk": 10, "switch_capture": 6, "note": 1, "doctor": 1, "backup": 1}
NEAR_OFFSETS = (2 * HOUR, HOUR // 3, -HOUR // 3, HOUR, -HOUR)
STRAYS = ("{stem} (conflicted copy).parquet", "{name}.bak", "../../../old/{name}")
FOREIGN = ("tmp/draft.tmp", "tmp/drafts/one.md", "damaged/scan.txt", "erasing/list", "notes.txt")


class Story:
    """Each seed has a few kinds of accident, so that those meet each other often."""

    def __init__(self, world, seed, accidents=None):
        self.world, self.random = world, Random(seed)
        self.machines = [Machine(name, backup=name) for name in ("laptop", "desktop")]
        self.ledger, self.told, self.steps = Ledger(world), [], Counter()
        self._accidents = accidents or self.random.sample(sorted(ACCIDENTS), 3)
        self._is_talkative = TALKATIVE in self._accidents
        self._snapshots, self._older_stores = {}, {}
        self._numbers, self._said = count(), set()

    def play(self, steps):
        for machine in self.machines:
            self.world.switch_to(machine)
            self._do("note")
        self._do("sync")
        weights = TALKATIVE_DEEDS if self._is_talkative else DEEDS
        weights = weights | {n: 3 * ACCIDENTS[n] // 2 for n in self._accidents if n != TALKATIVE}
        for name in self.random.choices(list(weights), list(weights.values()), k=steps):
            if self.random.random() < 0.3:
                self.world.switch_to(self.random.choice(self.machines))
            self.world.elapsed += self.random.randint(1, 600) * SECOND
            self._do(name)

    def _do(self, name):
        self.steps[name] += 1
        try:
            with self.world.memory() as memory:
                outcome = getattr(self, name)(memory)
        except MnemologError as error:
            outcome = f"refused: {error}"
        self.world.machine.may_begin &= not has_events(self.world.store)
        self.told.append(f"{self.world.machine.name}: {name} {outcome or ''}")

    def word(self):
        return f"w{next(self._numbers):04}x"

    # Deeds

    def note(self, memory):
        word = self.word()
        self.ledger.notes.append(memory.add(word).id)
        return self.ledger.written(word, self.ledger.notes[-1])

    def edit(self, memory):
        if id := self._any_note(memory):
            word, before = self.word(), memory.history(id).changes
            memory.edit(id, word)
            self.ledger.overwritten[word] = {change.operation for change in before}
            return self.ledger.written(word, id)
        return None

    def fact(self, memory):
        known = {fact.object for fact in memory.kg_timeline("kiln").facts}
        memory.kg_set("kiln", "fuel", word := self.word())
        self.ledger.replaced |= known
        return self.ledger.written(word)

    def file(self, memory):
        path = write(self.world.here / "work" / "pottery" / "notes.md", word := self.word())
        os.utime(path, ns=(self.world.now(),) * 2)
        assert memory.mine(path.parent, embed=False).added
        return self.ledger.written(word)

    def talk(self, _=None, project=None):
        """One turn, with the hooks that a host runs before and after it."""
        world, machine, word = self.world, self.world.machine, self.word()
        project = project or self.random.choice(("shop", "diary"))
        path, folder = world.here / "work" / f"{project}.jsonl", world.here / "work" / project
        folder.mkdir(parents=True, exist_ok=True)
        payload = {"session_id": project, "transcript_path": str(path), "cwd": str(folder)}
        world.hook("prompt", **payload, prompt="go on")
        turn = user(f"id-of-{word}", word, at=times.iso(times.now()), session=project)
        with path.open("a") as transcript:
            transcript.write(jsonl([turn | {"cwd": str(folder)}]))
        self._said.add(word)
        if machine.kept_out & {"", project}:
            self.ledger.kept_out.add(word)
        elif not (has_events(world.store) or machine.has_paused):
            machine.owed.add(word)
        was_there = has_events(world.store) or machine.may_begin
        world.hook("stop", **payload)
        world.work()
        assert was_there or not has_events(world.store), "a hook has begun a store of its own"
        self._note_saved()
        # A store that has come back may have settings that keep out more.
        if has_events(world.store) and read_switches(HookFolder(world.store)).captures(str(folder)):
            is_settled = word in self.ledger.notes_of or word in self.ledger.kept_out
            assert is_settled, f"{word} was said with capture on, and not saved"
        return word

    def switch_capture(self, memory):
        machine, project = self.world.machine, self.random.choice(("", "diary"))
        action = "resume" if project in machine.kept_out else "pause"
        switch_capture(memory, action, project or None)
        machine.kept_out ^= {project}
        machine.has_paused = True
        machine.owed.clear()
        return f"{action} {project}"

    def erase(self, memory):
        if id := self._any_note(memory):
            self.ledger.perhaps_erased.add(id)
            self.ledger.erased[id] = memory.erase(id).operation
        return id

    def sync(self, memory):
        result = memory.sync(self.world.remote, init=True)
        return [*result.problems, *result.notices]

    def backup(self, memory):
        result = memory.backup(self.backup_folder())
        return [*result.problems, *result.notices]

    def compact(self, memory):
        return memory.compact().problems

    def doctor(self, _):
        """Its advice about events in the future is for a clock that is right."""
        self.world.machine.offset = 0
        done = follow_doctor(self.world)
        self.world.machine.may_begin |= any("--afresh" in command for command in done)
        return done

    # Accidents

    def clock(self, _):
        machine = self.world.machine
        offsets = OFFSETS + NEAR_OFFSETS * self._is_talkative
        machine.offset = 0 if machine.offset else self.random.choice(offsets)
        return f"{machine.offset / DAY:+.2f} days"

    def snapshot(self, _):
        """Takes one of the whole machine, or goes back to it."""
        world, machine = self.world, self.world.machine
        folder = world.root / "snapshots" / machine.name
        if machine.name not in self._snapshots:
            self._snapshots[machine.name] = deepcopy(vars(machine))
            replace(folder, world.here)
            return "taken"
        with self.ledger.writing_off():
            replace(world.here, folder)
        vars(machine).update(self._snapshots.pop(machine.name), offset=machine.offset)
        return "restored"

    def clone(self, _):
        if len(self.machines) < 3:
            self.machines.append(deepcopy(self.world.machine))
            self.machines[-1].name = "clone"
            replace(self.world.folder_of(self.machines[-1]), self.world.here)

    def older_store(self, _):
        """Copies the store with another tool, or puts that copy in its place."""
        world, name = self.world, self.world.machine.name
        if self._older_stores.pop(name, None):
            with self.ledger.writing_off():
                replace(world.store, world.root / "snapshots" / f"store of {name}")
            return "put back"
        if has_events(world.store):
            self._older_stores[name] = True
            replace(world.root / "snapshots" / f"store of {name}", world.store)
        return "copied"

    def move_store(self, _):
        if has_events(self.world.store) and not self.world.store.is_symlink():
            return self.world.store.rename(self.world.here / f"moved-{next(self._numbers)}").name
        return None

    def delete_store(self, _):
        with self.ledger.writing_off():
            remove(self.world.store.resolve())

    def half_copy(self, _):
        if path := self._any_segment():
            with self.ledger.writing_off():
                path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        return path

    def stray_copy(self, _):
        if path := self._any_segment():
            name = self.random.choice(STRAYS).format(stem=path.stem, name=path.name)
            (path.parent / name).resolve().parent.mkdir(exist_ok=True)
            return shutil.copy(path, path.parent / name)
        return None

    def foreign_file(self, _):
        if has_events(place := self._any_place()):
            return self.ledger.plant(place / self.random.choice(FOREIGN))
        return None

    def kill(self, memory):
        name, steps = self.random.choice(KILLED), self.random.randrange(16)
        with suppress(Killed), killed_after(steps):
            return name, getattr(self, name)(memory)
        return f"{name} after {steps} steps"

    def backup_folder(self):
        (self.world.root / "backups").mkdir(exist_ok=True)
        return self.world.root / "backups" / self.world.machine.backup

    def _any_note(self, memory):
        with memory._store.reading() as view:
            held = [id for id in self.ledger.notes if view.owner_of(id)]
        return self.random.choice(held) if held else None

    def _any_place(self):
        return self.random.choice((self.world.store, self.world.remote, self.backup_folder()))

    def _any_segment(self):
        return self.random.choice(segments_in(self._any_place()) or [None])

    def _note_saved(self):
        """What a hook has stored is acknowledged, and no longer owed."""
        stored = self.ledger.words_in(self.world.store)
        for word in stored & self._said:
            self.ledger.written(word)
        self.world.machine.owed -= stored
