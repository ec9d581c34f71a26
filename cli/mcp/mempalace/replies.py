"""Bounds for replies whose shape MemPalace has fixed."""

from cli.mcp.paging import Reply, paged


def bounded_list(items: list[Reply], *, more: bool = False) -> list[Reply]:
    """A bare list has no place for a flag, so one that was cut ends with an item that says so."""
    page = paged({"items": items}, "items", offset=0, more=more)
    kept: list[Reply] = page["items"]
    if not page["truncated"]:
        return kept
    return [*kept, {"truncated": True, "notice": "there is more: ask a narrower question"}]


def counted_page(reply: Reply, key: str, *, offset: int, more: bool) -> Reply:
    page = paged(reply, key, offset=offset, more=more)
    return page | {"count": len(page[key])}


def noting(notices: list[str]) -> Reply:
    return {"notices": notices} if notices else {}
