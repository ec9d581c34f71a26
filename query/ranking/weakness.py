"""Whether even the best hit is a poor match. Scores cannot tell: they are relative to the best."""

from collections.abc import Sequence

from query.ranking.candidates import Candidate, Pool
from query.ranking.scoring import weigher

# Calibrated on the default model, by bench/recall_signals.py.
LEAST_COVERAGE = 0.3
LEAST_COSINE = 0.35
LEAST_SUM = 0.75


def is_weak(pool: Pool, best: Sequence[Candidate]) -> bool:
    weigh = weigher(pool.word_weights)
    for candidate in best:
        coverage = weigh(candidate.words) / (pool.query_weight or 1.0)
        if candidate.cosine is None:
            is_good = coverage >= LEAST_COVERAGE
        else:
            is_good = coverage + candidate.cosine >= LEAST_SUM
        if is_good or candidate.exact >= 1:
            return False
    return True


def is_weak_by_meaning(cosine: float) -> bool:
    return cosine < LEAST_COSINE
