"""What the store holds: as a whole, in each wing and room, day by day and batch by batch."""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, structs

from eventlog import times
from eventlog.hook_folder import HookFolder, HookStatus
from projections.catalog.records import ALL, Filters, split_names
from projections.reader import Reader
from query.answers import Answer, DatedAnswer, largest_first, optional_time, unknown_names

if TYPE_CHECKING:
    from projections.vectors.index import VectorIndex

NAMES_LISTED = 20
NO_MODEL = "search is by keyword only"  # opens a notice, by which `doctor` knows it


class Contents(Struct, frozen=True, kw_only=True):
    """Halls, people and projects come with the chunks that carry them, most first."""

    chunks: int
    first_at: datetime
    last_at: datetime
    halls: dict[str, int]
    people: dict[str, int]
    projects: dict[str, int]


class Room(Contents, frozen=True, kw_only=True):
    wing: str
    room: str


class Wing(Contents, frozen=True, kw_only=True):
    wing: str
    rooms: dict[str, int]


class Wings(DatedAnswer, frozen=True):
    wings: list[Wing]


class Rooms(DatedAnswer, frozen=True):
    rooms: list[Room]


class Taxonomy(DatedAnswer, frozen=True):
    chunks: int
    halls: dict[str, int]
    people: dict[str, int]
    projects: dict[str, int]
    wings: list[Wing]
    rooms: list[Room]


class Activity(Answer, frozen=True):
    days: dict[str, int]  # chunks by date in the store's zone, oldest first
    today: str
    timezone: str
    first_day: str | None  # on which a chunk, fact or tunnel began
    wings: list[str]  # those that have had any of them, whichever wing was asked about


class _Bucket(NamedTuple):
    wing: str
    room: str
    hall: str | None
    people: str
    projects: str
    chunks: int
    first_at: int
    last_at: int


def taxonomy(reader: Reader, filters: Filters) -> Taxonomy:
    """From one pass over the chunks in scope. Everything comes largest first."""
    tallies = reader.tally(filters, "wing", "room", "hall", "people", "projects")
    groups = [_Bucket._make((*tally.group, *tally[1:])) for tally in tallies]
    wings = [
        Wing(wing=wing, rooms=largest_first((g.room, g.chunks) for g in own), **_contents(own))
        for wing, own in _split(groups, "wing")
    ]
    rooms = [
        Room(wing=wing, room=room, **_contents(own))
        for (wing, room), own in _split(groups, "wing", "room")
    ]
    notices = [] if groups else unknown_names(reader, filters)
    return Taxonomy(
        **_counts(groups), wings=wings, rooms=rooms, read_as=reader.when.read_as, notices=notices
    )


def _split(groups: list[_Bucket], *by: str) -> list[tuple[Any, list[_Bucket]]]:
    key = attrgetter(*by)
    parts = [(name, list(own)) for name, own in groupby(sorted(groups, key=key), key)]
    return sorted(parts, key=lambda part: -sum(group.chunks for group in part[1]))


def _counts(groups: list[_Bucket]) -> dict[str, Any]:
    people = ((name, g.chunks) for g in groups for name in split_names(g.people))
    projects = ((name, g.chunks) for g in groups for name in split_names(g.projects))
    return {
        "chunks": sum(group.chunks for group in groups),
        "halls": largest_first((group.hall, group.chunks) for group in groups if group.hall),
        "people": largest_first(people, NAMES_LISTED),
        "projects": largest_first(projects, NAMES_LISTED),
    }


def _contents(groups: list[_Bucket]) -> dict[str, Any]:
    return _counts(groups) | {
        "first_at": times.to_datetime(min(group.first_at for group in groups)),
        "last_at": times.to_datetime(max(group.last_at for group in groups)),
    }


def activity(reader: Reader, filters: Filters) -> Activity:
    """Counts a chunk on the day it began, even if it has ended since."""
    days: Counter[str] = Counter()
    for tally in reader.tally(structs.replace(filters, with_ended=True), "quarter_hour"):
        days[times.display(tally.first_at, "day", reader.zone)] += tally.chunks
    today = times.display(times.now(), "day", reader.zone)
    graph, tunnels = reader.facts_in(filters.wing), reader.tunnels(filters.wing)
    starts = [stretch.tunnel.valid_from for stretch in tunnels]
    starts += [] if graph.is_empty else [graph.whole.first_start()]
    begun = (at for at in starts if at is not None and times.BEGINNING < at <= reader.when.as_of)
    wings = {tally.group[0] for tally in reader.tally(Filters(with_ended=True), "wing")}
    wings |= {wing for tunnel, _ in reader.tunnels() for wing in (tunnel.wing, tunnel.target_wing)}
    return Activity(
        days=dict(sorted(days.items())),
        today=today,
        timezone=reader.zone,
        first_day=min(
            [*days, *(times.display(at, "day", reader.zone) for at in begun)], default=None
        ),
        wings=sorted(wings | reader.facts.wings_used()),
    )


class Status(Answer, frozen=True):
    store: str
    events: int | None  # None for a caller confined to a wing
    chunks: int
    facts: int
    embedded: int
    pending: int  # chunks that still need a vector
    model: str | None  # None while search is by keyword only
    provider: str | None  # what runs the model: onnxruntime's name for it, or "endpoint"
    wings: dict[str, int]
    first_at: datetime | None
    last_at: datetime | None
    timezone: str
    hooks: HookStatus | None  # None for a caller confined to a wing, since failures name paths


def status(reader: Reader, store: Path, vectors: VectorIndex | None, notices: list[str]) -> Status:
    wings, graph = reader.tally(ALL, "wing"), reader.facts
    embedded, pending = reader.vector_coverage(vectors) if vectors and wings else (0, 0)
    provider, faults = vectors.condition() if vectors else (None, [])
    return Status(
        store=str(store).encode(errors="replace").decode(),
        events=reader.event_count(),
        chunks=sum(wing.chunks for wing in wings),
        facts=0 if graph.is_empty else graph.whole.count(graph.as_of),
        embedded=embedded,
        pending=pending,
        model=vectors.embedder.name if vectors else None,
        provider=provider,
        wings=largest_first((wing.group[0], wing.chunks) for wing in wings),
        first_at=optional_time(min((wing.first_at for wing in wings), default=None)),
        last_at=optional_time(max((wing.last_at for wing in wings), default=None)),
        timezone=reader.zone,
        hooks=None if reader.access.wing else HookFolder(store).status(),
        # They name this machine's paths, and speak of every wing's texts.
        notices=notices + ([] if reader.access.wing else faults),
    )


class Batch(Struct, frozen=True):
    origin: str
    batch: int
    recorded_at: datetime
    actor: str
    operation: str
    undone: bool
    events: dict[str, int]  # by type


class RecentBatches(Answer, frozen=True):
    batches: list[Batch]  # newest first
    events: int | None  # in the whole log


def recent_batches(reader: Reader, limit: int) -> RecentBatches:
    batches = []
    for origin, batch, appended_at, operation, actor, events in reader.batches(limit):
        at, undone = times.to_datetime(appended_at), reader.is_undone(operation)
        batches.append(Batch(origin, batch, at, actor, operation, undone, events))
    return RecentBatches(batches, reader.event_count())
