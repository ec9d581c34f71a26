"""A random history answers alike after export and import."""

import random
from contextlib import suppress

import msgspec
import pytest

from eventlog import times
from mnemolog import InvalidInputError, NotFoundError
from tests.support.seeds import SEEDS
from tests.support.transcripts import claude_session, write, write_jsonl

WINGS = ("kiln", "garden")
DATES = ("2023", "2024-06", "2025-02-03", "2025-11-05T10:00:00+02:00")
ORDERS = [("kiln", "early", "all"), ("early", "kiln", "all"), ("kiln", "all", "early")]


class History:
    def __init__(self, memory, folder, seed):
        self.memory, self.folder, self.random = memory, folder, random.Random(seed)
        self.ids, self.operations, self.moments = [], [], []
        self.turns = []

    def play(self, rounds):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        self.step_add()
        for _ in range(rounds):
            for step in self.random.sample(steps, len(steps)):
                with suppress(InvalidInputError, NotFoundError):  # such as editing a forgotten note
                    if operation := step().operation:
                        self.operations.append(operation)
                        self.moments.append(times.iso(times.now()))

    def pick(self, *choices):
        return [self.random.choice(choice) for choice in choices]

    def text(self):
        length = self.random.choice((3, 3, 300))
        return "cone " + " ".join(f"w{self.random.randrange(999)}é\u2028" for _ in range(length))

    def step_add(self, **options):
        wing, at = self.pick(WINGS, DATES)
        written = self.memory.add(self.text(), **{"wing": wing, "at": at} | options)
        self.ids.append(written.id)
        return written

    def step_supersede(self):
        return self.step_add(supersedes=self.random.choice(self.ids), at=None)

    def step_edit(self):
        return self.memory.edit(self.random.choice(self.ids), self.text())

    def step_forget_or_pin(self):
        action, note = self.pick((self.memory.forget, self.memory.pin), self.ids)
        return action(note)

    def step_move(self):
        note, wing = self.pick(self.ids, WINGS)
        return self.memory.move(note, wing=wing, room=f"room{len(self.operations)}")

    def step_file(self):
        write(self.folder / "kiln" / self.random.choice(("a.py", "b.py")), self.text())
        return self.memory.mine(self.folder / "kiln")

    def step_talk(self):
        self.turns += [self.text(), self.text()]
        return self.memory.mine(write_jsonl(self.folder / "talk.jsonl", claude_session(self.turns)))

    def step_fact(self):
        verb, value, start, wing = self.pick(("add", "set"), "XY", DATES, (None, *WINGS))
        return getattr(self.memory, f"kg_{verb}")("Ada", "uses", value, valid_from=start, wing=wing)

    def step_end_fact(self):
        verb, value = self.pick(("end", "retract"), "XY")
        return getattr(self.memory, f"kg_{verb}")("Ada", "uses", value)

    def step_tunnel(self):
        room, start = self.pick("ab", DATES)
        return self.memory.tunnel_add("kiln", room, "garden", "c", label=start, valid_from=start)

    def step_undo(self):
        return self.memory.undo(self.random.choice(self.operations or ["none"]))


def answers(memory, moments, wing=None):
    for known_at in moments:
        for as_of in (None, "2023", "2025-02-03"):
            when = {"as_of": as_of, "known_at": known_at}
            hits = memory.search("cone", limit=1000, wing=wing, **when).results
            chunks = [msgspec.structs.asdict(hit) for hit in hits]
            names = ("id", "text", "wing", "room", "at", "date", "recorded_at", "line")
            yield sorted(str([chunk[name] for name in names]) for chunk in chunks)
            yield memory.kg_query(wing=wing, **when).facts
            if wing is None:
                yield memory.tunnels(implied=False, **when).tunnels


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_answer_survives(memory, new_memory, tmp_path, seed):
    history = History(memory, tmp_path, seed)
    history.play(2)
    memory.export(tmp_path / "early.jsonl")
    history.play(1)
    exported = memory.export(tmp_path / "all.jsonl")
    memory.export(tmp_path / "kiln.jsonl", wing="kiln")
    moments = history.moments[::-1][seed % 3 :: 3] + history.moments[-1:]  # a third of them
    expected = list(answers(memory, moments))
    assert len({str(answer) for answer in expected}) > 20

    copy = new_memory()
    assert copy.import_(tmp_path / "all.jsonl").added == exported.added
    assert list(answers(copy, moments)) == expected
    for name in ("all", "early", "kiln"):
        assert copy.import_(tmp_path / f"{name}.jsonl").added == 0

    last = history.moments[-1:]
    for number, order in enumerate(ORDERS):
        pieced = new_memory(f"pieced {number}")
        assert sum(pieced.import_(tmp_path / f"{n}.jsonl").added for n in order) == exported.added
        if number == seed % len(ORDERS):
            assert list(answers(pieced, moments)) == expected
        else:
            assert list(answers(pieced, last)) == list(answers(memory, last))

    one_wing = new_memory("one")
    one_wing.import_(tmp_path / "kiln.jsonl")
    assert list(answers(one_wing, last, "kiln")) == list(answers(memory, last, "kiln"))

    copy.export(tmp_path / "again.jsonl")
    first, again = ((tmp_path / f"{n}.jsonl").read_bytes() for n in ("all", "again"))
    assert first.split(b"\n")[1:] == again.split(b"\n")[1:]
