"""The lossless export: every event that has not been erased, one a line."""

from collections.abc import Iterable, Iterator
from typing import IO

import msgspec

from eventlog import portable
from eventlog.events import Blank, Erased, Event
from eventlog.log import EventLog
from eventlog.position import Position
from projections.catalog.view import CatalogView
from projections.store import Store
from query.exporting.one_wing import WingFilter
from query.exporting.target import Exported

_encode = msgspec.json.Encoder().encode


def write_jsonl(out: IO[bytes], store: Store, report: Exported) -> None:
    with store.reading() as view:
        _write(out, store, view, report)


def _write(out: IO[bytes], store: Store, view: CatalogView, report: Exported) -> None:
    events: Iterable[Event] = _unerased(_snapshot(store.log, view, report), view)
    if report.wing is not None:
        events = WingFilter(view, report.wing, report.notices).select(events)
    out.write(_encode(portable.header(report.wing, store.zone)) + b"\n")
    worded = 0
    for event in events:
        out.write(_encode(portable.to_json(event)) + b"\n")
        report.added += 1
        worded += not isinstance(event.payload, Erased)
    if report.wing is not None and not worded:
        report.added = 0  # erasures go with every wing, and do not show that this one exists
    out.write(_encode({portable.TRAILER_KEY: report.added}) + b"\n")


def _snapshot(log: EventLog, view: CatalogView, report: Exported) -> Iterator[Event]:
    """Each event once, as far as the catalog has read, so that its erasures are all of them."""
    reached, position = view.position().batches, Position()
    seen: set[str] = set()
    for stretch in log.read(position):
        position = stretch.position
        for event in stretch.events:
            is_blank = isinstance(event.payload, Blank)
            if is_blank or event.batch > reached.get(event.origin, 0) or event.event_id in seen:
                continue
            seen.add(event.event_id)
            yield event
    for gap in position.gaps:
        report.complete = False
        report.notices.append(f"the export lacks part of the log: {gap.reason}")


def _unerased(events: Iterable[Event], view: CatalogView) -> Iterator[Event]:
    """A segment still holds an erased payload if its rewriting was interrupted."""
    horizons: dict[str, int] = dict(view.rows("SELECT key, horizon FROM erased"))
    for event in events:
        horizon = horizons.get(event.payload.key)
        if horizon is None or event.recorded_at > horizon or isinstance(event.payload, Erased):
            yield event
