"""How much was said and written, day by day."""

from collections import Counter

from msgspec import Struct, field

from eventlog import times
from projections.catalog.records import Scope
from projections.catalog.view import CatalogView

# Every zone's midnight falls on a quarter of an hour.
_QUARTER_HOUR = 900_000_000


class Activity(Struct, frozen=True, kw_only=True):
    days: dict[str, int]  # chunks by date in the store's zone, oldest first
    today: str
    notices: list[str] = field(default_factory=list)


def activity(view: CatalogView, scope: Scope, zone: str) -> Activity:
    """Counts a chunk on the day it began, even if it has ended since."""
    in_wing = " AND wing = ?3" * bool(scope.wing)
    rows = view.rows(
        "SELECT min(at), count(*) FROM spans WHERE at <= ?1 AND recorded_from <= ?2 "
        f"AND recorded_to > ?2{in_wing} GROUP BY at / {_QUARTER_HOUR}",
        [scope.as_of, scope.known_at, *filter(None, [scope.wing])],
    )
    days: Counter[str] = Counter()
    for moment, count in rows:
        days[times.display(moment, "day", zone)] += count
    return Activity(days=dict(sorted(days.items())), today=times.display(times.now(), "day", zone))
