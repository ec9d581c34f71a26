"""Fits the weights of query/search/work_weights.py to the developer's questions for tuning.

    python -m bench.recall.developer_weights DATA REPOSITORIES --work DIR [--model NAME]

It reaches below the public API, to gather each question's candidates once. The model is a choice
among them in proportion to a power of their scores. The fit makes the right ones likely, and holds
each weight near 0, and each role's near its mean for all that questions seek. The first figures are
cross-validated: a question is ranked by weights that were fitted without it, and without any other
about its repository or transcript.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, get_args
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from bench.recall import developer
from bench.recall.developer import HITS, Case, Repositories, summary
from bench.support.script import Data, Embeddings, Model, Work, run_main
from projections.catalog.records import ALL
from projections.embedders.hub import DEFAULT_MODEL
from projections.visibility import OWNER
from query.search import work_signals
from query.search.candidates import Pool
from query.search.intent import Sought
from query.search.question import Question
from query.search.ranker import Weights, rank_pool
from query.search.roles import Role
from query.search.work_weights import FITTED, weights_of
from query.timeframe import ask

Floats = NDArray[np.float64]

FOLDS, ROUNDS, STEPS = 4, 2, 5
POWER, LONGEST_STEP = 3.5, 0.5
PULL, PULL_TO_MEAN = 2.5, 5.5
ROLES, SOUGHT = get_args(Role), get_args(Sought)
COLUMNS = [*FITTED, *ROLES, *(f"{sought}:{role}" for sought in SOUGHT for role in ROLES)]


class Trial(NamedTuple):
    case: Case
    question: Question
    pool: Pool
    right: list[bool]  # for each candidate
    measures: Floats  # a row for each candidate
    unfitted: Floats = np.zeros(0)  # their scores with all weights at 0, where every fit starts


def trial_of(case: Case, question: Question, pool: Pool, right: list[bool]) -> Trial:
    measured: dict[int, work_signals.Signals] = {}
    with patch("query.search.ranker.add_fit") as add_fit:
        add_fit.side_effect = lambda _, signals, __, coverage: measured.update(
            work_signals.measure(pool, signals, coverage)
        )
        rank_pool(question, pool, Weights())
    rows = np.zeros((len(pool.candidates), len(COLUMNS)))
    for row, number in zip(rows, pool.candidates, strict=True):
        for name, value in measured.get(number, {}).items():
            for column in {name.removeprefix("role:"), name.rpartition(":")[2]} & {*COLUMNS}:
                row[COLUMNS.index(column)] = value
    trial = Trial(case, question, pool, right, rows)
    return trial._replace(unfitted=scores([trial], np.zeros(len(COLUMNS)))[0])


def tables(vector: Floats) -> tuple[dict[str, float], dict[Sought, tuple[float, ...]]]:
    of = dict(zip(COLUMNS, vector.tolist(), strict=True))
    fits = {s: tuple(round(of[r] + of[f"{s}:{r}"], 2) for r in ROLES) for s in SOUGHT}
    return {name: round(of[name], 2) for name in FITTED}, fits


def scores(trials: Sequence[Trial], vector: Floats) -> list[Floats]:
    weights = Weights(work=weights_of(*tables(vector)))
    rankings = (rank_pool(trial.question, trial.pool, weights).ranked for trial in trials)
    by_span = ({hit.span.span: hit.score for hit in ranked} for ranked in rankings)
    return [
        np.array([own[number] for number in trial.pool.candidates])
        for trial, own in zip(trials, by_span, strict=True)
    ]


def fitted(trials: Sequence[Trial]) -> Floats:
    """By Newton's method. Links and repeats depend on the order, so each round ranks again."""
    trials = [trial for trial in trials if any(trial.right)]
    pull = np.array([PULL_TO_MEAN if name not in (*FITTED, *ROLES) else PULL for name in COLUMNS])
    vector = np.zeros(len(COLUMNS))
    for _ in range(ROUNDS):
        start = vector.copy()
        ranked = scores(trials, vector) if vector.any() else [trial.unfitted for trial in trials]
        for _ in range(STEPS):
            slope, curvature = -pull * vector, np.diag(pull)
            for trial, score in zip(trials, ranked, strict=True):
                rows = POWER * trial.measures
                odds = score**POWER * np.exp(rows @ (vector - start))
                chosen, right = odds / odds.sum(), odds * trial.right / (odds @ trial.right)
                centred = rows - chosen @ rows
                slope += right @ centred
                curvature += (centred.T * chosen) @ centred
            step = np.linalg.solve(curvature, slope)
            vector += step * LONGEST_STEP / max(LONGEST_STEP, abs(step).max())
    return vector


def places(trials: Sequence[Trial], vector: Floats) -> list[int]:
    return [
        int((score > score[trial.right].max()).sum()) if any(trial.right) else HITS
        for trial, score in zip(trials, scores(trials, vector), strict=True)
    ]


def cross_validated(trials: Sequence[Trial]) -> list[tuple[Case, int]]:
    sources = [source for source, _ in Counter(t.case.source for t in trials).most_common()]
    folds = [sources.index(trial.case.source) % FOLDS for trial in trials]
    found: list[tuple[Case, int]] = []
    for fold in range(FOLDS):
        own = [trial for trial, n in zip(trials, folds, strict=True) if n == fold]
        vector = fitted([trial for trial, n in zip(trials, folds, strict=True) if n != fold])
        found += zip((trial.case for trial in own), places(own, vector), strict=True)
    return found


def main(
    data: Data,
    repositories: Repositories,
    work: Work,
    embeddings: Embeddings = None,
    model: Model = DEFAULT_MODEL,
) -> None:
    trials = []
    for memory, case in developer.asked(
        data, repositories, work, embeddings, model, held_out=False
    ):
        question = Question(case.question, ALL, HITS, vectors=memory._vectors())
        with memory._store.read(OWNER, ask("UTC"), searching=True) as reader:
            pool = Pool(question, reader)
        right = [developer.answers(c.span, c.text, case, work) for c in pool.candidates.values()]
        trials.append(trial_of(case, question, pool, right))
    print(*developer.totals("left out", cross_validated(trials)), sep="\n")
    print(summary("fitted", places(trials, vector := fitted(trials))))
    print("FITTED = {}\nFITS = {}".format(*tables(vector)))


if __name__ == "__main__":
    run_main(main)
