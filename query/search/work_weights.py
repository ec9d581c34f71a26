"""What each measure of `work_signals` weighs, as the logarithm of a factor."""

from collections.abc import Mapping
from typing import get_args

from query.search.intent import Sought
from query.search.roles import Role

# These act on too few of the benchmark's questions to be fitted.
CHOSEN = {"brief": 0.2, "later": 0.2, "pasted": -0.5, "retried": -0.5}

# `python -m bench.recall.developer_weights` prints these two. A row of FITS is by `Role`.
FITTED = {
    "chore": -0.74,
    "cue": 0.43,
    "detail": 0.69,
    "error": 0.45,
    "file": 0.58,
    "length": -0.17,
    "logic": 0.58,
    "meaning": 0.51,
    "negation": 0.41,
    "neighbours": 0.45,
    "newer": 0.25,
    "opening": 0.69,
    "passage": 0.79,
    "project": 0.89,
    "sequel": 0.43,
    "shape": 1.0,
    "statements": 0.58,
    "subject": 1.16,
    "surroundings": 1.47,
    "version": 0.74,
    "wording": 1.3,
}
FITS: dict[Sought, tuple[float, ...]] = {
    #           func.   code   test manif.  sett. chang.   doc. commit   talk   call output
    "time":    (-0.16, -0.43, -1.16,  0.41, -0.30,  1.35, -0.37,  0.41, -0.17,  0.45, -0.03),
    "place":   ( 1.11, -0.35, -1.11,  0.57, -0.29,  0.42, -0.19, -0.86, -0.15,  0.59,  0.25),
    "fix":     ( 0.13, -0.35, -1.05,  0.58, -0.29,  0.42,  0.00,  0.04,  0.06,  0.79, -0.32),
    "failure": ( 0.09, -0.27, -1.03,  0.56, -0.31,  0.32, -0.08,  0.09,  0.08,  0.11,  0.43),
    "choice":  ( 0.24, -0.21, -1.00,  0.59, -0.28,  0.48, -0.05, -0.26,  0.01,  0.36,  0.13),
    "reason":  ( 0.31, -0.24, -1.09,  0.51, -0.34,  0.49,  0.33, -0.52, -0.03,  0.43,  0.17),
    "value":   ( 0.07,  0.27, -1.13,  1.22, -0.34,  0.14, -0.01, -0.84, -0.38,  0.59,  0.42),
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
