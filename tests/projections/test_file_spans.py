"""However a file's events arrive, its spans are those of folding all of them at every moment."""

import random
from itertools import groupby

import pytest

from eventlog.events import (
    ChunkAdded,
    ChunkRetired,
    Event,
    FileVersion,
    Moved,
    Reverted,
    type_name,
)
from eventlog.times import FOREVER
from projections.catalog.database import create_tables
from projections.catalog.handle import Handle
from projections.catalog.items import fate_of, versions_of
from projections.catalog.spans import apply_events
from projections.catalog.view import CatalogView
from projections.labels.labeller import Labeller

CHUNKS = "abcde"


def version(start, keys, wing="shed"):
    named = {"project": "p", "source": "a.md", "root": "/p"}
    return FileVersion(key="file", wing=wing, valid_from=start, chunk_keys=tuple(keys), **named)


def event(number, payload, at=None):
    place = dict.fromkeys(("seq", "batch", "appended_at"), number)
    names = {"origin": "o", "event_id": f"{number:05}", "operation": f"op{number}", "actor": "a"}
    kind = type_name(payload)
    return Event(**place, **names, recorded_at=at or number, type=kind, hash=b"", payload=payload)


def chunk_events():
    common = {"target": "file", "revision": "1", "kind": "file", "verb": "mine"}
    return [event(n, ChunkAdded(key=k, text=k, **common)) for n, k in enumerate(CHUNKS, 1)]


def history(chance):
    events, clock = chunk_events(), 0
    for number in range(10, 30):
        clock += 10
        start = clock if chance.random() < 0.75 else 10 * chance.randrange(clock // 10)
        wing = "yard" if chance.random() < 0.1 else "shed"
        payloads = [
            version(start, chance.sample(CHUNKS, chance.randrange(5)), wing),
            Reverted(key=f"op{chance.randrange(10, number + 1) - 1}"),
            Moved(key="file", wing="loft"),
            ChunkRetired(key="file", reason="superseded", valid_from=start + 5, target="newer"),
            ChunkRetired(key="file", reason="forgotten"),
        ]
        [payload] = chance.choices(payloads, [40, 4, 1, 1, 0.3])
        events.append(event(number, payload, number - chance.randrange(2)))
    return events


def folded(view, moment):
    entries = view.entries("file", moment)
    fate, versions = fate_of(entries), versions_of(entries)
    for key in "" if fate.hidden else CHUNKS:

        def wing_of(each, key=key):
            return key in each.file.chunk_keys and (fate.wing or each.file.wing)

        for wing, run in groupby(versions, wing_of):
            if wing:
                (recorded_at, first, _), *_ = run = list(run)
                end = run[-1].valid_to
                replaced_by = fate.replaced_by if end == FOREVER else None
                place = wing, first.chunk_keys.index(key), recorded_at
                yield key, first.valid_from, min(end, fate.valid_to), replaced_by, *place


@pytest.fixture
def new_catalog():
    handles = []

    def new():
        handles.append(Handle(None))
        create_tables(handles[-1].connection)
        return handles[-1].connection

    return new


def test_any_order_and_grouping_of_arrivals_gives_the_same_spans(new_catalog):
    for seed in range(60):
        chance, connection = random.Random(seed), new_catalog()
        events = history(chance)
        for _ in range(seed % 3 * 3):  # as from another machine
            events.append(events.pop(chance.randrange(len(events))))
        while events:
            count = chance.choice([1, 1, 1, 4, 30])
            apply_events(connection, events[:count], Labeller())
            del events[:count]
        view = CatalogView(connection, None)
        spans = view.spans(None)
        for moment in range(8, 31):
            held = [
                (s.id, s.at, s.valid_to, s.replaced_by, s.wing, s.position, s.recorded_at)
                for s in spans
                if s.recorded_from <= moment < s.recorded_to
            ]
            assert sorted(held) == sorted(folded(view, moment)), (seed, moment)


def test_one_more_version_takes_no_more_work_after_many(new_catalog):
    def steps_after(count):
        connection, steps = new_catalog(), []
        versions = [event(n, version(n, ["a", CHUNKS[n % 4 + 1]])) for n in range(10, 11 + count)]
        apply_events(connection, [*chunk_events(), *versions[:-1]], Labeller())
        connection.set_progress_handler(lambda: steps.append(1), 10)
        assert len(CatalogView(connection, None).last_versions("file", 2)) == 2
        apply_events(connection, versions[-1:], Labeller())
        return len(steps)

    assert steps_after(400) <= 1.1 * steps_after(8)
