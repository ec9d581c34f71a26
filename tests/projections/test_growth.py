"""What one call costs must not depend on the store's size. Work is counted, not timed."""

import random

import pytest

from mnemolog import Memory
from projections.vectors.index import EMBED_BATCH
from tests.support.coding import Coding
from tests.support.embedders import WordEmbedder
from tests.support.transcripts import claude_session, write_jsonl

SMALL, LARGE = 600, 3000
CALLS = {
    "search": lambda memory: memory.search("word1 word2 word3"),
    "search in a wing": lambda memory: memory.search("word1 word2 word3", wing="kiln"),
    "search as of": lambda memory: memory.search("word1 word2 word3", as_of="2025-12"),
    "blame": lambda memory: memory.blame("flue.py").changes[0],
    "one conversation": lambda memory: session_of(memory, "talk").calls[0],
    "add": lambda memory: memory.add("word4 word5 and something new"),
    "mine again": lambda memory: memory.mine(memory.path.with_name("in"), wing="kiln"),
}


class BatchCounter(WordEmbedder):
    def __init__(self):
        super().__init__()
        self.batches = []

    def embed_documents(self, texts):
        self.batches.append(len(texts))
        return super().embed_documents(texts)


def session_of(memory, id):
    with memory._read() as reader:
        return reader.work.session(id)


def filled(folder, size):
    chance = random.Random(size)
    texts = [" ".join(f"word{chance.randrange(40)}" for _ in range(8)) for _ in range(size)]
    write_jsonl(folder / "in" / "t.jsonl", claude_session(texts))
    Coding("talk").ask("Mend the flue.").edit("flue.py").write(folder / "in")
    other = Coding("other")
    for number in range(size // 20):
        other.edit(f"{number}.py")
    other.write(folder / "in")
    memory = Memory(folder / "store", embedder=BatchCounter())
    for _ in range(2):  # a file that was written just now is not remembered
        memory.mine(folder / "in", wing="kiln")
    return memory


def catalog_steps(memory, call):
    """In hundreds of SQLite's instructions."""
    steps = []
    connection = memory._store.catalog._handle().connection
    connection.set_progress_handler(lambda: steps.append(1), 100)
    call(memory)
    connection.set_progress_handler(None, 0)
    return len(steps)


def test_a_larger_store_takes_no_more_work_in_the_catalog(tmp_path):
    with filled(tmp_path / "small", SMALL) as small, filled(tmp_path / "large", LARGE) as large:
        for name, call in CALLS.items():
            least, most = catalog_steps(small, call), catalog_steps(large, call)
            assert most <= 1.5 * least + 5, name
        # Counting does grow, which shows that the measure would notice.
        assert catalog_steps(large, Memory.status) > 3 * catalog_steps(small, Memory.status)


def with_a_past(folder, size):
    """Turns that were taken back and versions of a file, in a project that no call is about."""
    memory = Memory(folder / "store", embedder=WordEmbedder())
    for name, turns in (("kiln", 1), ("loom", size)):
        session = Coding(name, cwd=f"/home/ada/{name}").ask("Which fuel?").reply("A) Gas\nB) Oil")
        session.ask("Take gas.").reply("It is gas.")
        for turn in range(turns):
            session.instead(f"Take fuel {turn}.", turns=2 * turn + 2).reply(f"It is fuel {turn}.")
        memory.mine(session.write(folder))
    (folder / "loom").mkdir()
    for number in range(size):
        (folder / "loom" / f"{number}.md").write_text(f"Thread {number}.")
    memory.mine(folder / "loom")
    old = memory.add("We fire on Fridays.", wing="kiln", at="2025-01-05")
    memory.add("We fire on Mondays.", wing="kiln", at="2025-06-01", supersedes=old.id)
    return memory


def test_another_projects_past_is_not_read(tmp_path):
    def mine_a_session(memory):
        return memory.mine(Coding("new").ask("Mend the flue.").write(memory.path.parent)).added

    calls = {
        "brief": lambda memory: memory.conversations("kiln").asked,
        "wake-up": lambda memory: memory.wake_up(wing="kiln").text,
        "search about a date": lambda memory: memory.search("Fridays in March 2025").results,
        "timeline": lambda memory: memory.timeline("When do we fire?", wing="kiln"),
        "diff": lambda memory: memory.diff("2025-05", "2025-07", wing="kiln"),
        "mine": mine_a_session,
    }
    with with_a_past(tmp_path / "a", 20) as small, with_a_past(tmp_path / "b", 300) as large:
        steps = {n: (catalog_steps(small, c), catalog_steps(large, c)) for n, c in calls.items()}
    # Passing over a key in an index takes up to 10 instructions, and reading its events 50 or more.
    each = {name: 100 * (most - least) / (300 - 20) for name, (least, most) in steps.items()}
    assert max(each.values()) < 15, each


@pytest.mark.parametrize(("seconds", "grows"), [(0, False), (1000, True)])
def test_only_a_fast_models_batches_grow(tmp_path, monkeypatch, seconds, grows):
    monkeypatch.setattr("projections.vectors.index.BATCH_SECONDS", seconds)
    with filled(tmp_path, 20 * EMBED_BATCH) as memory:
        batches = memory._shared.given_embedder.batches
    assert sum(batches) == 20 * EMBED_BATCH + 1  # with the prompt of "talk"
    assert (max(batches) > EMBED_BATCH) == grows
