"""Three stores write, erase, compact and sync in random order, and end with the same answers."""

import random
from contextlib import suppress

import pytest

from eventlog import times
from eventlog.keys import text_hash
from ingest.maintenance.sync.remote import FolderRemote
from mnemolog import InvalidInputError, NotFoundError, StorageError
from tests.support import transcripts
from tests.support.remotes import contents, is_idle, packed_hashes, plain, stored_text, texts
from tests.support.seeds import SEEDS

STEPS = 70
TURNS = [f"turn {n} about the kiln" for n in range(8)]


class World:
    """Random actions, and what must be true of any store once all have synced."""

    def __init__(self, seed, memories, remote, scratch):
        self.random = random.Random(seed)
        self.memories, self.remote, self.scratch = memories, remote, scratch
        self.notes = {}  # the text of each id
        self.erased, self.changed = set(), set()
        self.operations, self.moments = [], []
        self.undelivered, self.ever_there = {}, {}
        self.turns_mined = 0

    def run(self, weights):
        for step in range(STEPS):
            (action,) = self.random.choices(list(weights), list(weights.values()))
            # Refused if this store has not seen the note or fact yet, or no longer has it.
            with suppress(NotFoundError, InvalidInputError):
                action(self, self.random.choice(self.memories), step)
            self.moments.append(times.to_datetime(times.now()).isoformat())

    def some_note(self, memory):
        held = [id for id, text in self.notes.items() if text in texts(memory)]
        if not held:
            raise NotFoundError
        return self.random.choice(held)

    def add(self, memory, step):
        text = f"note about the kiln zq{step}x"
        self.notes[memory.add(text, wing=self.random.choice("ab")).id] = text

    def edit(self, memory, step):
        memory.edit(id := self.some_note(memory), f"{self.notes[id]} edit {step}")
        self.changed.add(id)

    def forget(self, memory, step):
        self.operations.append(memory.forget(id := self.some_note(memory)).operation)
        self.changed.add(id)

    def erase(self, memory, step):
        memory.erase(id := self.some_note(memory))
        self.erased.add(id)

    def mine(self, memory, step):
        count = self.random.randint(1, len(TURNS))
        records = transcripts.claude_session(TURNS[:count])
        memory.mine(transcripts.write_jsonl(self.scratch / f"{step}" / "s.jsonl", records))
        self.turns_mined = max(count, self.turns_mined)

    def fact(self, memory, step):
        triple = "kiln", "fuel", self.random.choice(["coal", "gas", "wood"])
        year = str(self.random.randint(2018, 2023))
        match self.random.choice(["add", "set", "set", "end", "retract", "erase"]):
            case "erase":
                memory.erase(fact=triple)
            case "end":
                self.operations.append(memory.kg_end(*triple, ended=year).operation)
            case verb:
                done = getattr(memory, f"kg_{verb}")(*triple, valid_from=year)
                self.operations.append(done.operation)

    def undo(self, memory, step):
        if operation := self.random.choice([None, *self.operations[-4:]]):
            memory.undo(operation)

    def compact(self, memory, step):
        assert not memory.compact().problems

    def embed(self, memory, step):
        memory.embed()

    def sync(self, memory, step):
        problems = memory.sync(self.remote).problems
        assert not problems or self.ever_there, problems

    def interrupted_sync(self, memory, step):
        allowed = iter(range(self.random.randint(0, 5)))

        def failing(real):
            def call(*arguments):
                if next(allowed, None) is None:
                    raise OSError("the drive was unplugged")
                return real(*arguments)

            return call

        with pytest.MonkeyPatch.context() as patch, suppress(StorageError):
            for name in ("write", "delete"):
                patch.setattr(FolderRemote, name, failing(getattr(FolderRemote, name)))
            memory.sync(self.remote)

    def misdeliver(self, memory, step):
        """What a syncing tool does: files come late, in part, twice, or after their deletion."""
        self.ever_there = contents(self.remote / "log") | self.ever_there
        self.ever_there = contents(self.remote / "vectors") | self.ever_there
        if self.ever_there:
            path = self.random.choice(list(self.ever_there))
            self.undelivered[path] = content = self.ever_there[path]
            match self.random.choice(["late", "part", "copy"]):
                case "late":
                    path.unlink(missing_ok=True)
                case "part":
                    path.write_bytes(content[: len(content) // 2])
                case "copy":
                    path.with_stem(f"{path.stem} (conflicted copy)").write_bytes(content)

    def deliver(self, *_):
        while self.undelivered:
            path, content = self.undelivered.popitem()
            path.write_bytes(content)


ACTIONS = {
    World.add: 7,
    World.edit: 1,
    World.forget: 1,
    World.erase: 2,
    World.mine: 1,
    World.fact: 5,
    World.undo: 1,
    World.compact: 3,
    World.embed: 2,
    World.sync: 8,
}
MISHAPS = {World.interrupted_sync: 3, World.misdeliver: 4, World.deliver: 1}


def answers(memory, moments):
    found = [texts(memory)]
    for known_at in (*moments, None):
        hits = memory.search("kiln", mode="keyword", limit=1000, known_at=known_at).results
        found.append(sorted((hit.id, hit.text, hit.wing, hit.recorded_at) for hit in hits))
        found.append(plain(memory.kg_timeline("kiln", known_at=known_at).facts))
    return found, sorted(
        (event.origin, event.seq, event.hash) for event in memory._store.log.events()
    )


def check_convergence(world, newcomer):
    remote, memories = world.remote, [*world.memories, newcomer]
    for memory in world.memories * 2:
        memory.sync(remote)
    for memory in world.memories:
        memory.embed()
        assert not memory.sync(remote).problems
    assert not newcomer.sync(remote).problems
    assert newcomer.embed().embedded == 0

    moments = world.moments[15::20]
    expected = answers(newcomer, moments)
    untouched = {t for id, t in world.notes.items() if id not in world.erased | world.changed}
    assert untouched and untouched <= set(texts(newcomer))
    assert [text for text in texts(newcomer) if text in TURNS] == TURNS[: world.turns_mined]
    for memory in memories:
        assert is_idle(memory.sync(remote))
        assert answers(memory, moments) == expected
        assert memory.verify().ok

    everything = " ".join(stored_text(place) for place in (remote, *(m.path for m in memories)))
    vectors = packed_hashes(remote).union(*(m._vectors().cache.hashes() for m in memories))
    for id, text in world.notes.items():
        assert (text in everything) == (text_hash(text) in vectors) == (id not in world.erased)


@pytest.mark.slow
@pytest.mark.parametrize("weights", [ACTIONS, ACTIONS | MISHAPS], ids=["calm", "mishaps"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_three_stores_converge(machine, remote, tmp_path, seed, weights):
    world = World(f"{seed} {len(weights)}", [machine(name) for name in "abc"], remote, tmp_path)
    world.memories[0].sync(remote, init=True)
    world.run(weights)
    world.deliver()
    check_convergence(world, machine("newcomer"))


@pytest.mark.slow
def test_three_stores_converge_over_s3(machine, s3_remote, tmp_path):
    world = World("s3", [machine(name) for name in "abc"], s3_remote, tmp_path)
    world.memories[0].sync(s3_remote, init=True)
    world.run(ACTIONS)
    check_convergence(world, machine("newcomer"))
