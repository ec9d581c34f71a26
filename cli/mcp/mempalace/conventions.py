"""MemPalace's ways with dates, and bounds for replies whose shape it has fixed."""

from datetime import datetime, timedelta

from cli.mcp.replies import Reply, paged
from eventlog import times
from mnemolog import Memory
from query.timeframe import read_period

TICK = timedelta(microseconds=1)


def first_instant(memory: Memory, value: str | None) -> datetime | None:
    """To MemPalace a date means the start of its day, where mnemolog's `as_of` takes the end."""
    period = read_period(value, memory.settings.zone)
    return period and times.to_datetime(period.start)


def just_before(memory: Memory, value: str | None) -> datetime | None:
    """`before` leaves its date out, where mnemolog's `until` includes it."""
    moment = first_instant(memory, value)
    return moment and moment - min(TICK, moment - times.to_datetime(times.EARLIEST))


def local(moment: datetime, zone: str) -> str:
    """On the store's clock, without a zone."""
    return times.to_local(times.from_datetime(moment), zone).replace(tzinfo=None).isoformat()


def counted_page(reply: Reply, key: str, *, offset: int, more: bool) -> Reply:
    page = paged(reply, key, offset=offset, more=more)
    return page | {"count": len(page[key])}


def noting(notices: list[str]) -> Reply:
    return {"notices": notices} if notices else {}
