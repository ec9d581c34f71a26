"""Tools for drawers, each a whole note, message or file, and for the entries of a journal."""

import os
import re
from collections.abc import Callable
from typing import Annotated, Any

import msgspec

from cli.mcp.mempalace.conventions import (
    counted_page,
    first_instant,
    just_before,
    local,
    noting,
)
from cli.mcp.mempalace.matches import preview, same_wording
from cli.mcp.replies import REPLY_BYTES, Reply, bounded, paged, paged_text, require_page, size
from eventlog.events import key_of
from eventlog.keys import chunk_id
from mnemolog import InvalidInputError, Memory, MnemologError
from query.answers import Chunk
from query.browse.memories import Shown

MOST_ENTRIES = 100
MOST_LISTED = 100
MOST_IDS = 500
LONGEST_ID = 300
MOST_CHUNK_IDS = 200
MOST_TWINS = 100
_CONTINUED = re.compile(r"(.+)@([0-9]{1,12})")


def add_drawer(
    memory: Memory,
    wing: str,
    room: str,
    content: Annotated[str, "stored word for word"],
    source_file: str | None = None,
    added_by: str | None = None,
) -> Reply:
    """Store a text. The same text in the same room is stored once."""
    memory = memory.restricted(wing=wing, actor=added_by)
    for twin in memory.find_duplicates(content, limit=MOST_TWINS).duplicates:
        if twin.exact and twin.room == room.strip():
            return {"success": True, "reason": "already_exists", "drawer_id": twin.id}
    added = memory.add(content, wing=wing, room=room, source=source_file)
    stored = memory.show(added.id)
    return {
        "success": True,
        "drawer_id": added.id,
        "wing": stored.wing,
        "room": stored.room,
        "chunks": added.chunks,
        **_chunk_ids(stored),
        **noting(added.notices),
    }


def get_drawer(memory: Memory, drawer_id: str) -> Reply:
    """Read a whole drawer. A very long one comes in pages: pass `next_drawer_id` for the next."""
    continued = _CONTINUED.fullmatch(drawer_id)
    id, offset = (continued[1], int(continued[2])) if continued else (drawer_id, 0)
    shown = memory.show(id)
    author = {"added_by": memory.history(shown.id).changes[0].actor}
    page = paged_text(
        {
            "drawer_id": id,
            "text": shown.text,
            "wing": shown.wing,
            "room": shown.room,
            "metadata": author | shown.metadata | _metadata(shown, memory.settings.zone),
            **_chunk_ids(shown),
            **noting(shown.notices),
        },
        offset,
    )
    page["content"], following = page.pop("text"), page.pop("next_offset")
    return page | ({"next_drawer_id": f"{id}@{following}"} if following else {})


def get_drawers(memory: Memory, drawer_ids: list[str]) -> Reply:
    """Read several drawers. Those that do not fit in one reply are left in `remaining_ids`."""
    results: list[Reply] = []
    for id in _checked(drawer_ids):
        result = _attempt(get_drawer, memory, id)
        if results and size([*results, result]) > REPLY_BYTES:
            break
        results.append(result)
    rest = drawer_ids[len(results) :]
    reply = {"results": results, "count": len(results), "errors": _errors(results)}
    return reply | ({"truncated": True, "remaining_ids": rest} if rest else {})


def list_drawers(
    memory: Memory,
    wing: str | None = None,
    room: str | None = None,
    since: Annotated[str | None, "date or time, included"] = None,
    before: Annotated[str | None, "date or time, left out"] = None,
    limit: int = 20,
    offset: int = 0,
) -> Reply:
    """The beginnings of the drawers in a wing or room, the newest first."""
    limit, zone = require_page(limit, offset, MOST_LISTED), memory.settings.zone
    found = memory.recall(
        wing=wing,
        room=room,
        since=first_instant(memory, since),
        until=just_before(memory, before),
        limit=limit,
        offset=offset,
        first_chunks=True,
    )
    drawers = [
        {
            "drawer_id": chunk.id,
            "wing": chunk.wing,
            "room": chunk.room,
            "content_preview": preview(chunk.text),
            "metadata": _metadata(chunk, zone),
        }
        for chunk in found.results
    ]
    reply = {"drawers": drawers, "total": found.total, "offset": offset, "limit": limit}
    more = offset + limit < found.total
    return counted_page(reply | noting(found.notices), "drawers", offset=offset, more=more)


def update_drawer(
    memory: Memory,
    drawer_id: str,
    content: Annotated[str | None, "the whole new text"] = None,
    wing: str | None = None,
    room: str | None = None,
) -> Reply:
    """Correct a drawer's text, file it elsewhere, or both."""
    id, changed = memory.show(drawer_id).id, False
    if wing or room:
        memory.move(id, wing=wing, room=room, dry_run=True)  # so that a bad name changes nothing
    if content:
        changed = memory.edit(id, content).changed
    if wing or room:
        changed |= memory.move(id, wing=wing, room=room).changed
    now = memory.show(key_of(id))
    reply = {"success": True, "drawer_id": drawer_id, "wing": now.wing, "room": now.room}
    return reply | {"closets_deleted": 0} | ({} if changed else {"noop": True})


def delete_drawer(memory: Memory, drawer_id: str) -> Reply:
    """Hide a whole note, message or file from every answer. The user can undo it."""
    shown = memory.show(drawer_id)
    forgotten = memory.forget(shown.id)
    return {
        "success": True,
        "drawer_id": drawer_id,
        "deleted_ids": _chunk_ids(shown).get("chunk_ids", [drawer_id]),
        "chunks_deleted": shown.chunks,
        "closets_deleted": 0,
        "operation": forgotten.operation,
    }


def delete_drawers(memory: Memory, drawer_ids: list[str]) -> Reply:
    """Hide several drawers. One that fails does not stop the others."""
    results = [_attempt(delete_drawer, memory, id) for id in _checked(drawer_ids)]
    count, errors = len(results), _errors(results)
    if size(results) > REPLY_BYTES:
        results.sort(key=lambda result: "error" not in result)  # failures must not be cut off
    return bounded(
        {"results": results, "count": count, "deleted": count - errors, "errors": errors}
    )


class _FiledDrawer(msgspec.Struct):
    wing: str
    room: str
    content: str


class _DiaryNote(msgspec.Struct):
    agent_name: str
    entry: str | None = None
    content: str | None = None
    topic: str | None = None
    wing: str | None = None


def diary_write(
    memory: Memory,
    agent_name: str,
    entry: str | None = None,
    topic: str = "general",
    wing: Annotated[str | None, "else wing_ and the agent's name"] = None,
    content: Annotated[str | None, "another name for entry"] = None,
) -> Reply:
    """Add an entry to an agent's own journal."""
    if not (text := entry or content):
        raise InvalidInputError("the argument 'entry' is required")
    wing = wing or memory.confined_to or "_".join(["wing", *agent_name.lower().split()])
    stored = memory.show(memory.diary_write(agent_name, text, topic=topic, wing=wing).id)
    both = ["`content` was not stored, since `entry` was given"] * (content not in (None, text))
    return {
        "success": True,
        "entry_id": stored.id,
        "agent": stored.speaker,
        "topic": stored.metadata["topic"],
        "timestamp": local(stored.at, memory.settings.zone),
        "chunks": stored.chunks,
        **_chunk_ids(stored),
        **noting(both),
    }


def diary_read(memory: Memory, agent_name: str, last_n: int = 10, wing: str | None = None) -> Reply:
    """An agent's latest journal entries, the newest first."""
    found = memory.diary_read(agent_name, limit=require_page(last_n, 0, MOST_ENTRIES), wing=wing)
    zone = memory.settings.zone
    entries = [
        {
            "entry_id": entry.id,
            "date": local(entry.at, zone).partition("T")[0],
            "timestamp": local(entry.at, zone),
            "topic": entry.topic,
            "content": entry.text,
        }
        for entry in found.entries
    ]
    reply = {"agent": found.agent, "entries": entries, "total": found.total}
    page = paged(reply | noting(found.notices), "entries", offset=0)
    del page["next_offset"]  # this tool has no offset
    empty = {} if entries else {"message": "this diary is empty"}
    return page | {"showing": len(page["entries"])} | empty


def checkpoint(
    memory: Memory,
    items: Annotated[list[dict[str, Any]], "each with wing, room and content"],
    diary: Annotated[dict[str, Any] | None, "agent_name and entry; maybe topic and wing"] = None,
    dedup_threshold: float = 0.9,
    added_by: str | None = None,
) -> Reply:
    """Store several texts, but for those already in their wing, and then a diary entry."""
    added, duplicates, written = [], [], None
    errors: list[Reply] = []
    for given in items:
        try:
            item = msgspec.convert(given, _FiledDrawer)
            in_wing = memory.restricted(wing=item.wing)
            if matches := same_wording(in_wing, item.content, dedup_threshold):
                duplicates.append({"room": item.room, "matches": matches})
            else:
                added.append(add_drawer(memory, item.wing, item.room, item.content, None, added_by))
        except (MnemologError, msgspec.ValidationError) as error:
            errors.append({"item": given, "error": str(error)})
    try:
        if diary:
            entry = msgspec.convert(diary, _DiaryNote)
            text, topic = entry.entry or entry.content, entry.topic or "session-checkpoint"
            written = diary_write(memory, entry.agent_name, text, topic, entry.wing)
    except (MnemologError, msgspec.ValidationError) as error:
        errors.insert(0, {"diary": diary, "error": str(error)})
    return bounded({"added": added, "duplicates": duplicates, "errors": errors, "diary": written})


def _chunk_ids(shown: Shown) -> Reply:
    if shown.chunks == 1 or shown.kind == "file":
        return {}
    parts = range(min(shown.chunks, MOST_CHUNK_IDS))
    return {"chunks": shown.chunks, "chunk_ids": [chunk_id(key_of(shown.id), n) for n in parts]}


def _metadata(chunk: Chunk, zone: str) -> Reply:
    return {
        "wing": chunk.wing,
        "room": chunk.room,
        "hall": chunk.hall,
        "speaker": chunk.speaker,
        "source_file": os.path.basename(chunk.source or ""),
        "source_path": chunk.source or "",
        "filed_at": local(chunk.at, zone),
        "last_modified": local(chunk.recorded_at, zone),
    }


def _checked(ids: list[str]) -> list[str]:
    if not 1 <= len(ids) <= MOST_IDS:
        raise InvalidInputError(f"drawer_ids must hold 1 to {MOST_IDS} ids, not {len(ids)}")
    if max(map(len, ids)) > LONGEST_ID:
        raise InvalidInputError(f"no id is longer than {LONGEST_ID} characters")
    return ids


def _attempt(tool: Callable[[Memory, str], Reply], memory: Memory, id: str) -> Reply:
    try:
        return tool(memory, id)
    except MnemologError as error:
        return {"drawer_id": id, "error": str(error)}


def _errors(results: list[Reply]) -> int:
    return sum("error" in result for result in results)
