"""The `chunks` view: what search can find at the asked time."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from eventlog.folding import FOREVER
from eventlog.keys import text_hash
from projections.catalog.records import Scope, split_names
from projections.catalog.rules import version_at, versions_of
from projections.catalog.view import CatalogView
from projections.projection import DamagedProjectionError
from query.chunks import shown_time
from query.sql.lazy import INTEGER, TEXT, TEXTS, TIME, LazyView

BATCH_ROWS = 10_000
SCHEMA = pa.schema(
    {
        "id": TEXT,
        "text": TEXT,
        "wing": TEXT,
        "room": TEXT,
        "hall": TEXT,
        "kind": TEXT,
        "role": TEXT,
        "speaker": TEXT,
        "source": TEXT,
        "line": INTEGER,
        "conversation": TEXT,
        "position": INTEGER,
        "at": TIME,
        "date": TEXT,
        "inferred": pa.bool_(),
        "valid_to": TIME,
        "recorded_at": TIME,
        "people": TEXTS,
        "projects": TEXTS,
        "key": TEXT,
        "part": INTEGER,
        "parts": INTEGER,
    }
)

# The catalog's columns that a column is made from, and how.
Recipe = tuple[Sequence[str], Callable[..., object] | None]


def chunks_view(view: CatalogView, scope: Scope, zone: str) -> LazyView:
    return LazyView(SCHEMA, partial(_read, view, scope, _recipes(view, scope, zone)))


def _recipes(view: CatalogView, scope: Scope, zone: str) -> dict[str, Recipe]:
    @lru_cache(maxsize=256)
    def lines_of(file_key: str) -> dict[str, int]:
        version = version_at(versions_of(view.entries(file_key, scope.known_at)), scope.as_of)
        pairs = zip(version.file.chunk_keys, version.file.lines, strict=True) if version else ()
        return dict(reversed(list(pairs)))

    def line(kind: str, key: str, chunk_id: str) -> int | None:
        return lines_of(key).get(chunk_id) if kind == "file" else None

    def date(at: int, precision: str | None, own_zone: str | None) -> str:
        return shown_time(at, precision, own_zone or zone)

    text = "(SELECT text FROM chunks WHERE chunks.chunk = spans.chunk)"
    return {name: ([name], None) for name in SCHEMA.names} | {
        "text": ([text, "text_hash"], _checked),
        "line": (["kind", "key", "id"], line),
        "date": (["at", "precision", "zone"], date),
        "inferred": (["inferred"], bool),
        "valid_to": ([f"nullif(valid_to, {FOREVER})"], None),
        "people": (["people"], split_names),
        "projects": (["projects"], split_names),
    }


def _checked(text: object, expected_hash: int) -> str:
    if not isinstance(text, str) or text_hash(text) != expected_hash:
        raise DamagedProjectionError("a text in the catalog does not match its hash")
    return text


def _read(
    view: CatalogView, scope: Scope, recipes: dict[str, Recipe], names: list[str]
) -> Iterator[Any]:
    selected = list(dict.fromkeys(["span", *(c for name in names for c in recipes[name][0])]))
    condition, values = scope.sql(indexed=False)
    sql = (
        f"SELECT {', '.join(selected)} FROM spans WHERE span > ? AND {condition} "
        f"ORDER BY span LIMIT {BATCH_ROWS}"
    )
    last = 0
    while rows := view.rows(sql, [last, *values]):
        last = rows[-1][0]
        found = dict(zip(selected, zip(*rows, strict=True), strict=True))
        arrays = {}
        for name in names:
            sources, convert = recipes[name]
            inputs = [found[source] for source in sources]
            cells = list(map(convert, *inputs)) if convert else inputs[0]
            arrays[name] = pa.array(cells, SCHEMA.field(name).type)
        yield pa.table(arrays)
