"""The tunnels that a wake-up names."""

from collections.abc import Iterator

from projections.catalog.view import CatalogView
from query.asked import AskedTime
from query.room_graph import RoomGraph
from query.stack.memories import Line

SHARED_ROOMS_NAMED = 4
WINGS_NAMED = 4
# Every wing has these, so sharing one says nothing.
_UBIQUITOUS = ("diary", "identity")


def tunnel_lines(view: CatalogView, asked: AskedTime, wing: str | None) -> Iterator[Line]:
    graph = RoomGraph(view, asked, None)
    for tunnel in graph.explicit():
        ends = {tunnel.wing, tunnel.target_wing}
        if len(ends) == 2 and (wing is None or wing in ends):
            label = f": {tunnel.label}" if tunnel.label else ""
            period = f" ({tunnel.period})" if tunnel.period else ""
            yield Line.saying(
                f"{tunnel.wing}/{tunnel.room} is linked to {tunnel.target_wing}/"
                f"{tunnel.target_room}{period}{label} [{tunnel.id}]"
            )
    if wing is not None:
        shared = [r for r in graph.implied() if wing in r.wings and r.room not in _UBIQUITOUS]
        # A room that few wings have says most about what they have in common.
        for room in sorted(shared, key=lambda room: len(room.wings))[:SHARED_ROOMS_NAMED]:
            others = [other for other in room.wings if other != wing]
            more = f" and {len(others) - WINGS_NAMED} more" * (len(others) > WINGS_NAMED)
            yield Line.saying(
                f"The room {room.room} is also in {', '.join(others[:WINGS_NAMED])}{more}."
            )
