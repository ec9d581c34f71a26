"""The tunnels that a wake-up names."""

from collections.abc import Iterator

from projections.catalog.view import CatalogView
from query.asked import AskedTime
from query.stack.memories import Line
from query.tunnels import tunnels_at

SHARED_ROOMS_NAMED = 4
WINGS_NAMED = 4
# Every wing has these, so sharing one says nothing.
_UBIQUITOUS = ("general", "diary", "identity")


def tunnel_lines(view: CatalogView, asked: AskedTime, wing: str | None) -> Iterator[Line]:
    for tunnel in tunnels_at(view, as_of=asked.as_of, known_at=asked.known_at, wing=wing):
        if tunnel.wing != tunnel.target_wing:
            label = f": {tunnel.label}" if tunnel.label else ""
            period = f" ({tunnel.period})" if tunnel.period else ""
            yield Line.saying(
                f"{tunnel.wing}/{tunnel.room} is linked to {tunnel.target_wing}/"
                f"{tunnel.target_room}{period}{label} [{tunnel.id}]"
            )
    if wing is not None:
        for room, others in _shared_rooms(view, asked, wing)[:SHARED_ROOMS_NAMED]:
            more = f" and {len(others) - WINGS_NAMED} more" * (len(others) > WINGS_NAMED)
            yield Line.saying(
                f"The room {room} is also in {', '.join(others[:WINGS_NAMED])}{more}."
            )


def _shared_rooms(view: CatalogView, asked: AskedTime, wing: str) -> list[tuple[str, list[str]]]:
    """The rarest first, since those say most. The room graph's census would cost far more."""
    condition, values = asked.scope().sql(indexed=False)
    wings: dict[str, set[str]] = {}
    for room, its_wing in view.rows(
        f"SELECT DISTINCT room, wing FROM spans WHERE {condition}", values
    ):
        wings.setdefault(room, set()).add(its_wing)
    shared = [
        (room, sorted(names - {wing}))
        for room, names in wings.items()
        if wing in names and len(names) > 1 and room not in _UBIQUITOUS
    ]
    return sorted(shared, key=lambda pair: (len(pair[1]), pair[0]))
