"""The decision records among some hits that are stated to be superseded, and by what."""

from collections.abc import Iterable
from typing import NamedTuple

from projections.catalog.records import Filters, Span
from projections.facts.names import SUPERSEDED_BY
from projections.reader import Reader


class Supersession(NamedTuple):
    since: int
    successor: Span | None  # its first chunk; None if it is not in the memory


def supersessions(reader: Reader, spans: Iterable[Span]) -> dict[str, Supersession]:
    """By the key of the file."""
    files = {span.key: span for span in spans if span.kind == "file"}
    if not files or (graph := reader.facts).is_empty:
        return {}
    keys = {(graph.entity(span.source or ""), span.wing): key for key, span in files.items()}
    events = graph.about({subject for subject, _ in keys}, ["subject"], SUPERSEDED_BY)
    found = {}
    for interval in sorted(graph.intervals(events), key=lambda interval: interval.start.at):
        subject, _, _, wing = interval.triple
        if wing and (key := keys.get((subject, wing))) and interval.holds(graph.as_of):
            chunks = reader.files.named([interval.support[0].object], Filters(wing=wing))
            first = min(chunks, key=lambda span: span.position, default=None)
            found[key] = Supersession(interval.start.at, first)
    return found
