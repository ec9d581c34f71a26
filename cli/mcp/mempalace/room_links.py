"""Tools for the graph of rooms."""

from contextlib import suppress

from cli.mcp.mempalace.conventions import local, noting
from cli.mcp.mempalace.knowledge_graph import own_id
from cli.mcp.replies import Reply, bounded, paged
from mnemolog import Memory, NotFoundError
from query.answers import near_names
from query.tunnels.links import Tunnel
from query.tunnels.room_graph import SharedRoom

MOST_ROOMS = 200
MOST_HOPS = 10


def traverse(memory: Memory, start_room: str, max_hops: int = 2) -> list[Reply] | Reply:
    """The rooms within some hops of a room, through shared wings and tunnels."""
    found = memory.traverse(start_room, hops=min(max_hops, MOST_HOPS), limit=MOST_ROOMS)
    if not found.rooms:
        near = near_names(start_room, {room.room for room in memory.rooms().rooms})
        return {"error": f"nothing is in the room {start_room[:100]!r}", "suggestions": near}
    steps = [_room(step) | {"hop": step.hop} for step in found.rooms]
    for shown, step in zip(steps[1:], found.rooms[1:], strict=True):
        shown["connected_via"] = step.via_wings or step.wings  # the latter through a tunnel
    return _bounded_list(steps, more=found.truncated)


def find_tunnels(
    memory: Memory, wing_a: str | None = None, wing_b: str | None = None
) -> list[Reply]:
    """The rooms that several wings share."""
    rooms, zone = memory.tunnels(wing_a, wing_b).implied, memory.settings.zone
    return _bounded_list(
        [_room(r) | {"recent": local(r.last_at, zone)[:10] if r.last_at else ""} for r in rooms]
    )


def graph_stats(memory: Memory) -> Reply:
    """How many rooms and tunnels there are."""
    found = memory.graph_stats()
    return bounded(
        {
            "total_rooms": found.room_names,
            "total_room_instances": found.rooms,
            "tunnel_rooms": found.shared_rooms,
            "passive_tunnel_rooms": found.shared_rooms,
            "explicit_tunnels": found.explicit_tunnels,
            "total_edges": found.implied_tunnels,
            "total_connections": found.implied_tunnels + found.explicit_tunnels,
            "rooms_per_wing": found.rooms_per_wing,
            "top_tunnels": [_room(room) for room in found.most_shared],
        }
    )


def create_tunnel(
    memory: Memory,
    source_wing: str,
    source_room: str,
    target_wing: str,
    target_room: str,
    label: str | None = None,
    source_drawer_id: str | None = None,
    target_drawer_id: str | None = None,
) -> Reply:
    """Link two rooms, both ways. Linking them again changes the label."""
    drawers = [own_id(memory, id) for id in (source_drawer_id, target_drawer_id) if id]
    written = memory.tunnel_add(
        source_wing, source_room, target_wing, target_room, label=label, sources=drawers
    )
    return bounded(_tunnel(memory, written.tunnels[-1]) | noting(written.notices))


def list_tunnels(memory: Memory, wing: str | None = None) -> list[Reply]:
    """The tunnels that someone made, with an end in `wing` or anywhere."""
    found = memory.tunnels(wing, implied=False).tunnels
    shown = [_tunnel(memory, tunnel) for tunnel in found[:MOST_ROOMS]]
    return _bounded_list(shown, more=len(found) > MOST_ROOMS)


def delete_tunnel(memory: Memory, tunnel_id: str) -> Reply:
    """Close a tunnel."""
    memory.tunnel_remove(tunnel_id)
    return {"deleted": tunnel_id}


def follow_tunnels(memory: Memory, wing: str, room: str) -> list[Reply]:
    """Where the tunnels that someone made lead from a room."""
    links = []
    for link in memory.tunnel_follow(wing, room).links:
        if tunnel := link.tunnel:
            is_outgoing = (link.wing, link.room) == (tunnel.target_wing, tunnel.target_room)
            links.append(
                {
                    "direction": "outgoing" if is_outgoing else "incoming",
                    "connected_wing": link.wing,
                    "connected_room": link.room,
                    "label": tunnel.label or "",
                    "drawer_id": _ends(memory, tunnel)[is_outgoing].get("drawer_id"),
                    "tunnel_id": tunnel.id,
                }
            )
    return _bounded_list(links)


def _bounded_list(items: list[Reply], *, more: bool = False) -> list[Reply]:
    """A bare list has no place for a flag, so one that was cut ends with an item that says so."""
    page = paged({"items": items}, "items", offset=0, more=more)
    kept: list[Reply] = page["items"]
    if not page["truncated"]:
        return kept
    return [*kept, {"truncated": True, "notice": "there is more: ask a narrower question"}]


def _room(room: SharedRoom) -> Reply:
    return {"room": room.room, "wings": room.wings, "halls": [*room.halls], "count": room.chunks}


def _tunnel(memory: Memory, tunnel: Tunnel) -> Reply:
    source, target = _ends(memory, tunnel)
    created = (tunnel.valid_from or tunnel.recorded_at).isoformat()
    return {
        "id": tunnel.id,
        "source": source,
        "target": target,
        "label": tunnel.label or "",
        "kind": "explicit",
        "created_at": created,
        # Nothing here fades or counts its uses, so these keep the values of a new tunnel.
        "strength": 1.0,
        "stability": 1.0,
        "last_activated": created,
        "access_count": 0,
    }


def _ends(memory: Memory, tunnel: Tunnel) -> tuple[Reply, Reply]:
    """A tunnel's sources name no end, so each goes to the end whose room, or wing, it is in."""
    source = {"wing": tunnel.wing, "room": tunnel.room}
    target = {"wing": tunnel.target_wing, "room": tunnel.target_room}
    for id in tunnel.sources[:2]:
        free = [end for end in (source, target) if "drawer_id" not in end]
        with suppress(NotFoundError):
            shown = memory.show(id)
            free.sort(key=lambda end: (end["wing"] != shown.wing, end["room"] != shown.room))
        free[0]["drawer_id"] = id
    return source, target
