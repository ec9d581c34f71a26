"""How well a chunk's time fits the dates that a query names."""

import math
from collections.abc import Iterable

from eventlog.periods import Period

DAY = 86_400_000_000
# A thing is often told some days after it happened, and less often announced before.
DAYS_BEFORE, DAYS_AFTER = 3, 7
RECENT_DAYS = 30


def closeness(at: int, periods: Iterable[Period]) -> float:
    """1 within a period, falling towards 0 outside."""
    gaps = (max((p.start - at) / DAYS_BEFORE, (at - p.end) / DAYS_AFTER, 0) for p in periods)
    return math.exp(-min(gaps, default=math.inf) / DAY)


def surroundings(period: Period) -> tuple[int, int]:
    return period.start - DAYS_BEFORE * DAY, period.end + DAYS_AFTER * DAY


def freshness(at: int, newest: int) -> float:
    """1 for the newest, a half for what is a month older, and slowly less from there."""
    return 1 / (1 + max(newest - at, 0) / (RECENT_DAYS * DAY))
