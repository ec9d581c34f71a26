"""Every reader, under every access and at every time, agrees with one small model.

In visibility/, model.py states the rules, history.py plays random histories, and readers.py lists
the readers. work.py does both for tool calls and commits.
"""

import pytest

from cli.web.app import PAGE, build_app
from mnemolog import Memory
from query.sql import engine, supervisor
from tests.guarantees.visibility.examiner import examining
from tests.guarantees.visibility.history import DAYS, History
from tests.guarantees.visibility.model import Question
from tests.guarantees.visibility.readers import EXCUSED, INFERRING_READERS, PAGES, READERS, WRITERS
from tests.guarantees.visibility.work import WORK_READERS, WorkHistory
from tests.support.seeds import SEEDS
from tests.support.stores import files_holding

ACCESSES = [(), ("wing",), ("confined",), ("confined", "wing")]
TIMES = [(), ("as_of",), ("known_at",), ("as_of", "known_at")]
SLOW_ACCESSES = (0, 2, 3, 1)  # by turn, in an order that also brings up each kind of time


@pytest.fixture(autouse=True)
def _sql_in_this_process(monkeypatch):
    monkeypatch.setattr(supervisor, "run_supervised", engine.answer)


def random_question(history, given):
    """Its times fall on the instant of a change, or just before it."""
    choose, everything = history.random.choice, history.model.view()
    recorded = [done.recorded_at for done in everything.recorded]
    options = dict.fromkeys(("confined", "wing"), history.wing()) | {
        "as_of": choose(choose((DAYS[2:], DAYS[2:], recorded))) - choose((0, 1)),
        "known_at": choose(recorded[len(recorded) // 3 :]) - choose((0, 1)),
    }

    def some(values, count):
        values = list(dict.fromkeys(values))
        return tuple(history.random.sample(values, min(len(values), count)))

    names = history.model.ids.items()
    file_ids = [id for (key, _), chunk_id in names if chunk_id != key for id in (key, chunk_id)]
    return Question(
        **{name: options[name] for name in given},
        start=choose((DAYS[0] - 1, *DAYS[:2])),
        ids=some((key for (key, _), id in names if id == key), 4) + some(file_ids, 5),
        words=some((chunk.word for chunk in everything.recorded_chunks()), 3)
        + some((link.word for link in everything.recorded_links() if "Fact" in link.word), 3),
    )


def examine_readers(examiner, history, turn):
    """Under each access, at another kind of time. A slow reader gets one of the four questions.

    Four turns make every pairing. They give a slow reader each access and each kind of time, and
    four seeds give it every pairing.
    """
    seed, asked = history.seed, {}
    for number, access in enumerate(ACCESSES):
        question = random_question(history, access + TIMES[turn ^ number ^ seed % 4])
        examiner.examine_dismissals(question)
        for reader in READERS:
            if not reader.slow or number == SLOW_ACCESSES[turn]:
                asked[reader, examiner.fitted(reader, question)] = None
    return {(reader, question): examiner.examine(reader, question) for reader, question in asked}


def assert_the_past_is_unchanged(examiner, answers):
    for (reader, question), answer in answers.items():
        if question.known_at:
            assert examiner.examine(reader, question) == answer, (reader.name, question)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_reader_agrees_with_the_model(hybrid, tmp_path, monkeypatch, seed):
    monkeypatch.setattr("query.changes.chain.replaces", lambda *_: False)  # see the next test
    history = History(hybrid, tmp_path, seed)
    history.play(35)
    with examining(hybrid, history.model) as examiner:
        answers = examine_readers(examiner, history, 0)
        history.play(20)
        assert_the_past_is_unchanged(examiner, answers)
        examine_readers(examiner, history, 1)

        before = history.model.words()
        history.erase_id()
        history.erase_wing()
        assert not files_holding(hybrid.path, *before - history.model.words())
        history.play(10)
        examine_readers(examiner, history, 2)

        hybrid.rebuild()
        answers = examine_readers(examiner, history, 3)
        history.undo_everything()
        assert_the_past_is_unchanged(examiner, answers)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1 + SEEDS // 4))
def test_an_inference_quotes_only_what_is_in_sight(hybrid, tmp_path, seed):
    history = History(hybrid, tmp_path, seed)
    history.play(45)
    history.erase_id()
    hits = hybrid.search("what does the kiln need?", limit=100).results
    assert seed or "inferred" in {hit.replaced_how for hit in hits}
    shown = []
    with examining(hybrid, history.model) as examiner:
        for number, access in enumerate(ACCESSES * 2):
            question = random_question(history, access + TIMES[(number + number // 4 + seed) % 4])
            for reader in INFERRING_READERS:
                examiner.examine(reader, question)
            shown += (word for path in PAGES for word in examiner.examine_page(path, question))
    assert shown


@pytest.mark.parametrize("seed", range(2 + SEEDS // 2))
def test_the_readers_of_work_agree_with_the_model(memory, tmp_path, seed):
    history = WorkHistory(memory, tmp_path, seed)
    with examining(memory, history.model) as examiner:
        for turn, change in enumerate((history.mine_commit, history.erase_id)):
            history.play(16)
            change()
            for number, access in enumerate(ACCESSES):
                question = random_question(history, access + TIMES[(2 * seed + turn + number) % 4])
                for reader in WORK_READERS:
                    examiner.examine(reader, question)


def test_every_method_and_route_is_examined_or_excused(memory):
    methods = {name for name in dir(Memory) if name[0] != "_" and callable(getattr(Memory, name))}
    routes = {route.path for route in build_app(memory).routes} - {"/api/{tool}"}
    routes |= {f"/api/{name}" for name in PAGE.tools}
    examined = {reader.method for reader in READERS + INFERRING_READERS + WORK_READERS}
    assert sorted(methods | routes) == sorted([*examined, *PAGES, *EXCUSED, *WRITERS])
