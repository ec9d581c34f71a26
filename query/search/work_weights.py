"""What each measure of `work_signals` weighs, as the logarithm of a factor."""

from collections.abc import Mapping
from typing import get_args

from query.search.intent import Sought
from query.search.roles import Role

# These act on too few of the benchmark's questions to be fitted.
CHOSEN = {"brief": 0.2, "later": 0.2, "pasted": -0.5, "retried": -0.7}

# `python -m bench.recall.developer_weights` prints these two. A row of FITS is by `Role`.
FITTED = {
    "aside": -0.43,
    "assistant": 1.16,
    "chore": -0.72,
    "cue": 0.38,
    "detail": 0.69,
    "error": 0.5,
    "file": 0.73,
    "length": -0.43,
    "logic": 0.59,
    "meaning": 0.53,
    "names": 0.17,
    "negation": 0.36,
    "neighbours": 0.48,
    "newer": 0.24,
    "opening": 0.35,
    "passage": 0.83,
    "project": 0.97,
    "quoted": -0.21,
    "quoted:value": 0.22,
    "quoted:words": 0.79,
    "sequel": 0.44,
    "shape": 1.01,
    "statements": 0.58,
    "subject": 1.06,
    "surroundings": 1.44,
    "version": 0.84,
    "wording": 1.39,
}
FITS: dict[Sought, tuple[float, ...]] = {
    #           func.   code   test manif.  sett. chang.   doc. commit   talk   call output
    "time":    (-0.24, -0.51, -1.21,  0.22, -0.38,  1.23, -0.44,  0.61,  0.02,  0.47,  0.23),
    "place":   ( 1.11, -0.43, -1.15,  0.40, -0.36,  0.36, -0.25, -0.58, -0.04,  0.32,  0.63),
    "fix":     ( 0.01, -0.45, -1.11,  0.40, -0.37,  0.36, -0.09,  0.19,  0.23,  0.80,  0.03),
    "failure": ( 0.03, -0.36, -1.08,  0.39, -0.38,  0.29, -0.15,  0.31,  0.35,  0.06,  0.54),
    "choice":  ( 0.16, -0.30, -1.05,  0.41, -0.36,  0.42, -0.12, -0.07,  0.22,  0.33,  0.36),
    "reason":  ( 0.22, -0.30, -1.15,  0.33, -0.44,  0.41,  0.26, -0.35,  0.11,  0.38,  0.52),
    "value":   (-0.06,  0.05, -1.19,  0.94, -0.43,  0.11, -0.13, -0.66,  0.08,  0.58,  0.71),
}  # fmt: skip


def weights_of(
    fitted: Mapping[str, float], fits: Mapping[Sought, tuple[float, ...]]
) -> dict[str, float]:
    weights = {**CHOSEN, **fitted}
    for sought, row in fits.items():
        of = dict(zip(get_args(Role), row, strict=True))
        of["note"] = max(of["commit"], of["talk"])  # the benchmark has none
        weights |= {f"role:{sought}:{role}": fit for role, fit in of.items()}
    return weights


WEIGHTS = weights_of(FITTED, FITS)
