"""What answers are made of: notices, how their dates were read, and chunks as they are shown."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct, structs

from eventlog import times
from eventlog.times import FOREVER
from projections.catalog.records import EVER, Filters, Span, split_names
from projections.reader import Group, Reader

_AS_STORED = ("id", "wing", "room", "hall", "kind", "speaker", "source", "conversation")
_EXPLAINED: tuple[Group, ...] = ("wing", "room", "hall", "speaker", "kind")


class Answer(Struct, frozen=True, kw_only=True):
    """Subclasses are not `kw_only`, which puts their own fields first in JSON."""

    notices: list[str] = []


class DatedAnswer(Answer, frozen=True, kw_only=True):
    read_as: dict[str, str] = {}  # for each date given, how it was understood


class Chunk(Struct, frozen=True, kw_only=True):
    id: str
    text: str
    wing: str
    room: str
    hall: str | None
    kind: str
    speaker: str | None
    source: str | None
    line: int | None  # of a file's chunk, in the version asked about
    conversation: str | None
    at: datetime
    date: str  # `at` as it was given, or on the store's clock
    inferred: bool  # `at` is the conversation's or the file's time, not the message's own
    recorded_at: datetime
    people: list[str]
    projects: list[str]


def chunk_fields(reader: Reader, span: Span, text: str) -> dict[str, Any]:
    """The arguments of `Chunk`, for the result types that extend it."""
    return {name: getattr(span, name) for name in _AS_STORED} | {
        "text": text,
        "line": reader.files.line(span.key, span.id) if span.kind == "file" else None,
        "at": times.to_datetime(span.at),
        "date": shown_time(span.at, span.precision, span.zone or reader.zone),
        "inferred": bool(span.inferred),
        "recorded_at": times.to_datetime(span.recorded_at),
        "people": split_names(span.people),
        "projects": split_names(span.projects),
    }


def chunks_of(reader: Reader, spans: Sequence[Span]) -> list[Chunk]:
    texts = reader.texts(spans)
    return [Chunk(**chunk_fields(reader, span, texts[span.chunk])) for span in spans]


def whole_message(reader: Reader, span: Span) -> Chunk:
    return Chunk(**chunk_fields(reader, span, joined_parts(reader, span)))


def joined_parts(reader: Reader, span: Span, most: int = -1) -> str:
    parts = reader.spans_of([span.key], limit=most)
    texts = reader.texts(parts)
    return "".join(texts[part.chunk] for part in parts)


def shown_time(moment: int, precision: str | None, zone: str) -> str:
    if precision in (None, "instant"):
        return times.to_local(moment, zone).isoformat(" ", "minutes")[:16]
    return times.display(moment, precision, zone)


def optional_time(moment: int | None) -> datetime | None:
    return None if moment is None or abs(moment) >= FOREVER - 1 else times.to_datetime(moment)


def near_names(name: str, known: Iterable[str], count: int = 3) -> list[str]:
    from difflib import get_close_matches

    folded = {other.casefold(): other for other in known}
    return [folded[match] for match in get_close_matches(name.casefold(), folded, count)]


def did_you_mean(near: list[str]) -> str:
    return f"; did you mean {' or '.join(map(repr, near))}?" * bool(near)


def unknown_names(reader: Reader, filters: Filters) -> list[str]:
    """Explains an empty answer whose cause is a misspelt name."""
    notices = []
    for column in _EXPLAINED:
        if (name := getattr(filters, column)) is None:
            continue
        around = EVER if column == "wing" else structs.replace(EVER, wing=filters.wing)
        wanted: dict[str, Any] = {column: name}
        if reader.spans(structs.replace(around, **wanted), limit=1):
            continue
        if column == "wing":
            known = reader.wings_used() | reader.facts.wings_used()
            known |= {w for t, _ in reader.tunnels() for w in (t.wing, t.target_wing)}
        else:
            known = {tally.group[0] for tally in reader.tally(around, column)} - {None}
        if name not in known:
            guess = did_you_mean(near_names(name, sorted(known)))
            notices.append(f"nothing has the {column} {name!r}{guess}")
    return notices


def largest_first(counts: Iterable[tuple[str, int]], most: int | None = None) -> dict[str, int]:
    """Sums by name."""
    totals: Counter[str] = Counter()
    for name, count in counts:
        totals[name] += count
    return dict(sorted(totals.items(), key=lambda pair: (-pair[1], pair[0]))[:most])
