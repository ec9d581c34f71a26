"""What each measure of `work_signals` weighs, as the logarithm of a factor."""

from collections.abc import Mapping
from typing import get_args

from query.search.intent import Sought
from query.search.roles import Role

# These act on too few of the benchmark's questions to be fitted.
CHOSEN = {"brief": 0.2, "later": 0.2, "pasted": -0.5, "retried": -0.5}

# `python -m bench.recall.developer_weights` prints these two. A row of FITS is by `Role`.
FITTED = {
    "aside": -0.42,
    "chore": -0.73,
    "cue": 0.37,
    "detail": 0.69,
    "error": 0.33,
    "file": 0.56,
    "length": -0.2,
    "logic": 0.6,
    "meaning": 0.5,
    "names": 0.15,
    "negation": 0.34,
    "neighbours": 0.51,
    "newer": 0.24,
    "opening": 0.44,
    "passage": 0.78,
    "project": 0.98,
    "sequel": 0.38,
    "shape": 1.1,
    "statements": 0.65,
    "subject": 1.15,
    "surroundings": 1.37,
    "version": 0.8,
    "wording": 1.28,
}
FITS: dict[Sought, tuple[float, ...]] = {
    #           func.   code   test manif.  sett. chang.   doc. commit   talk   call output
    "time":    (-0.22, -0.49, -1.20,  0.24, -0.36,  1.23, -0.42,  0.49, -0.06,  0.64,  0.14),
    "place":   ( 1.22, -0.38, -1.13,  0.40, -0.35,  0.37, -0.19, -0.58, -0.10,  0.43,  0.32),
    "fix":     ( 0.05, -0.43, -1.09,  0.40, -0.36,  0.38, -0.07,  0.11,  0.13,  0.93, -0.05),
    "failure": ( 0.04, -0.35, -1.06,  0.40, -0.37,  0.32, -0.13,  0.21,  0.29,  0.21,  0.44),
    "choice":  ( 0.20, -0.28, -1.03,  0.41, -0.35,  0.44, -0.09, -0.14,  0.16,  0.47,  0.23),
    "reason":  ( 0.26, -0.27, -1.13,  0.34, -0.41,  0.45,  0.29, -0.41,  0.18,  0.55,  0.15),
    "value":   (-0.04,  0.06, -1.18,  0.93, -0.42,  0.14, -0.11, -0.74, -0.02,  0.85,  0.55),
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
