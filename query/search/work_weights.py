"""What each measure of `work_signals` weighs, as the logarithm of a factor."""

from collections.abc import Mapping
from typing import get_args

from query.search.intent import Sought
from query.search.roles import Role

# These act on too few of the benchmark's questions to be fitted.
CHOSEN = {"brief": 0.2, "later": 0.2, "pasted": -0.8, "retried": -0.7}

# `python -m bench.recall.developer_weights` prints these two. A row of FITS is by `Role`.
FITTED = {
    "aside": -0.71,
    "assistant": 1.36,
    "chore": -0.81,
    "cue": 0.33,
    "detail": 0.69,
    "error": 0.35,
    "file": 0.7,
    "length": -0.31,
    "logic": 0.56,
    "meaning": 0.54,
    "names": 0.16,
    "negation": 0.27,
    "neighbours": 0.52,
    "newer": 0.22,
    "opening": 0.42,
    "passage": 0.89,
    "project": 0.97,
    "quoted": -0.53,
    "quoted:words": 1.3,
    "sequel": 0.33,
    "shape": 0.96,
    "statements": 0.6,
    "subject": 1.03,
    "surroundings": 1.61,
    "version": 1.04,
    "wording": 1.46,
}
FITS: dict[Sought, tuple[float, ...]] = {
    #           func.   code   test manif.  sett. chang.   doc. commit   talk   call output
    "time":    (-0.31, -0.47, -1.26,  0.13, -0.05,  1.34, -0.41,  0.55, -0.25,  0.45,  0.28),
    "place":   ( 1.11, -0.40, -1.18,  0.29,  0.00,  0.34, -0.21, -0.67, -0.31,  0.36,  0.66),
    "fix":     ( 0.03, -0.44, -1.17,  0.30, -0.05,  0.39, -0.05,  0.13, -0.18,  0.70,  0.35),
    "failure": ( 0.00, -0.33, -1.15,  0.29, -0.04,  0.33, -0.09,  0.32, -0.04,  0.00,  0.70),
    "choice":  ( 0.14, -0.26, -1.13,  0.31,  0.01,  0.44, -0.06, -0.14, -0.03,  0.42,  0.30),
    "reason":  ( 0.27, -0.21, -1.20,  0.23,  0.03,  0.42,  0.33, -0.39, -0.18,  0.19,  0.51),
    "value":   (-0.22,  0.18, -1.32,  0.74,  0.16,  0.05,  0.06, -0.87, -0.21,  0.64,  0.77),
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
