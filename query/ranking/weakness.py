"""Whether even the best hits are poor matches. Scores cannot tell: they are relative."""

from collections.abc import Sequence

from query.ranking.candidates import Candidate, Pool
from query.ranking.likeness import likeness
from query.ranking.scoring import weigher

# Calibrated on the default model; bench/recall_signals.py measures them.
LEAST_COVERAGE = 0.28
LEAST_LIKENESS = 0.3
LEAST_BLEND, COVERAGE_SHARE = 0.38, 0.5


def is_weak(pool: Pool, best: Sequence[Candidate]) -> bool:
    weigh = weigher(pool.word_weights)

    def is_good(candidate: Candidate) -> bool:
        coverage = weigh(candidate.words) / (pool.query_weight or 1.0)
        if candidate.exact >= 1:
            return True
        if candidate.cosine is None:
            return coverage >= LEAST_COVERAGE
        return COVERAGE_SHARE * coverage + likeness(candidate.cosine, pool.unrelated) >= LEAST_BLEND

    return not any(map(is_good, best))


def is_weak_by_meaning(cosine: float, unrelated: float) -> bool:
    return likeness(cosine, unrelated) < LEAST_LIKENESS
