"""Tools that find drawers by their text."""

import os
from typing import Annotated, Literal

from cli.mcp.mempalace.conventions import first_instant, just_before, local, noting
from cli.mcp.replies import Reply, bounded, paged, require_page
from mnemolog import Memory
from query.answers import Chunk

MOST_HITS = 100
MOST_MATCHES = 5
PREVIEW = 200

Unused = Annotated[bool, "has no effect"]


def search(
    memory: Memory,
    query: str,
    limit: int = 5,
    wing: str | None = None,
    room: str | None = None,
    source_file: Annotated[str | None, "a hit's source_path, or a file's full path"] = None,
    since: Annotated[str | None, "date or time, included"] = None,
    before: Annotated[str | None, "date or time, left out"] = None,
    max_distance: Annotated[float, "0 for no limit"] = 1.5,
    candidate_strategy: Annotated[Literal["vector", "union"], "has no effect"] = "vector",
    cli_compatible: Unused = False,
    include_media: Unused = False,
    query_task: Annotated[Literal["search", "code"], "has no effect"] = "search",
    context: Annotated[str | None, "background, which is not searched for"] = None,
) -> Reply:
    """Find stored text by keywords and meaning, the best first."""
    source, in_wing = _source_and_wing(memory, source_file, wing)
    found = memory.search(
        query,
        limit=require_page(limit, 0, MOST_HITS),
        wing=in_wing,
        room=room,
        source=source,
        since=first_instant(memory, since),
        until=just_before(memory, before),
    )
    cosines = memory.similarity(query, [hit.text for hit in found.results])
    zone = memory.settings.zone
    results = [
        {
            "drawer_id": hit.id,
            "text": hit.text,
            "wing": hit.wing,
            "room": hit.room,
            "source_file": os.path.basename(hit.source or ""),
            "source_path": hit.source or "",
            **dict.fromkeys(("created_at", "filed_at", "authored_at"), local(hit.at, zone)),
            "similarity": round(max(cosine, 0.0), 3),
            "distance": round(1 - cosine, 4),
            "speaker": hit.speaker,
            "outdated": hit.outdated,
        }
        for hit, cosine in zip(found.results, cosines, strict=True)
        if max_distance <= 0 or 1 - cosine <= max_distance
    ]
    filters = {"wing": wing, "room": room, "source_file": source_file}
    reply = {
        "query": query,
        "filters": filters | {"since": since, "before": before},
        "total_before_filter": len(found.results),
        "results": results,
        "vectors_behind": found.vectors_behind,
        **noting(found.notices),
    }
    page = paged(reply, "results", offset=0)
    del page["next_offset"]  # this tool has no offset
    return page


def check_duplicate(
    memory: Memory, content: str, threshold: Annotated[float, "least similarity"] = 0.9
) -> Reply:
    """Whether much the same text is stored already, and where."""
    matches = {match["id"]: match for match in same_wording(memory, content, threshold)}
    hits = [hit for hit in memory.search(content, limit=MOST_MATCHES).results if not hit.outdated]
    for hit, cosine in zip(hits, memory.similarity(content, [h.text for h in hits]), strict=True):
        if round(cosine, 3) >= threshold:
            matches.setdefault(hit.id, _match(hit, cosine))
    best = sorted(matches.values(), key=lambda match: -match["similarity"])[:MOST_MATCHES]
    return bounded({"is_duplicate": bool(best), "matches": best})


def same_wording(memory: Memory, content: str, threshold: float) -> list[Reply]:
    """Stricter than meaning, under which "port 7001" and "port 7002" are all but the same."""
    found = memory.find_duplicates(content, limit=MOST_MATCHES).duplicates
    cosines = memory.similarity(content, [twin.text for twin in found])
    matches = (_match(t, 1.0 if t.exact else c) for t, c in zip(found, cosines, strict=True))
    return [match for match in matches if match["similarity"] >= threshold]


def preview(text: str) -> str:
    return text[:PREVIEW] + "..." * (len(text) > PREVIEW)


def _match(chunk: Chunk, cosine: float) -> Reply:
    return {
        "id": chunk.id,
        "wing": chunk.wing,
        "room": chunk.room,
        "similarity": round(cosine, 3),
        "content": preview(chunk.text),
    }


def _source_and_wing(
    memory: Memory, source: str | None, wing: str | None
) -> tuple[str | None, str | None]:
    """A project's file is stored under its relative path, which other wings may have too."""
    if source and os.path.isabs(source):
        places = memory.restricted(wing=wing).find_source(source).places
        if places and places[0].source != source:
            return places[0].source, places[0].wing
    return source, wing
