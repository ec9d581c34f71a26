"""The four views, at the asked time and within the caller's wing."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from projections.catalog.view import CatalogView
from projections.store import Store
from query.asked import AskedTime
from query.sql.chunks_view import chunks_view
from query.sql.events_view import events_view
from query.sql.lazy import TEXT, TEXTS, TIME, LazyView, loaded_whole
from query.tunnels import tunnels_at

FACTS = pa.schema(
    {
        **dict.fromkeys(("subject", "predicate", "object"), TEXT),
        **dict.fromkeys(("valid_from", "valid_to", "recorded_at"), TIME),
        "sources": TEXTS,
        "confidence": pa.float64(),
        "wing": TEXT,
    }
)
TUNNELS = pa.schema(
    {
        **dict.fromkeys(("id", "wing", "room", "target_wing", "target_room", "label"), TEXT),
        **dict.fromkeys(("valid_from", "valid_to", "recorded_at"), TIME),
        "sources": TEXTS,
    }
)


def all_views(
    store: Store, view: CatalogView, asked: AskedTime, wing: str | None
) -> dict[str, LazyView]:
    def facts() -> Any:
        return store.triples.table(as_of=asked.as_of, known_at=asked.known_at, wing=wing)

    def tunnels(_: list[str]) -> Iterator[Any]:
        found = tunnels_at(
            view, as_of=asked.as_of, known_at=asked.known_at, wing=wing, confined_to=wing
        )
        yield pa.table({n: [getattr(t, n) for t in found] for n in TUNNELS.names}, TUNNELS)

    return {
        "events": events_view(store, view, asked, wing),
        "chunks": chunks_view(view, asked.scope(wing=wing), asked.zone),
        "facts": loaded_whole(FACTS, facts),
        "tunnels": LazyView(TUNNELS, tunnels),
    }
