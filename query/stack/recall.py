"""What a wing or room holds, without a query."""

from msgspec import Struct, field

from projections.catalog.records import MACHINE_KINDS, Scope
from projections.catalog.view import CatalogView
from query.asked import AskedTime
from query.chunks import Chunk, chunk_fields
from query.suggestions import unknown_names

_SPOKEN = f"+kind NOT IN {MACHINE_KINDS}"


class Recalled(Struct, frozen=True, kw_only=True):
    results: list[Chunk]  # the newest first; the chunks of one text stay in order
    total: int
    offset: int
    read_as: dict[str, str]
    notices: list[str] = field(default_factory=list)


def recall(
    view: CatalogView, scope: Scope, asked: AskedTime, *, limit: int, offset: int
) -> Recalled:
    order = "at DESC, CASE kind WHEN 'file' THEN 0 ELSE position END DESC, key, position, part"
    spans = view.spans(scope, _SPOKEN, order=order, limit=offset + limit, by_scope=True)[offset:]
    texts = view.texts(spans)
    return Recalled(
        results=[Chunk(**chunk_fields(view, s, texts[s.chunk], scope, asked.zone)) for s in spans],
        total=view.count(scope, _SPOKEN),
        offset=offset,
        read_as=asked.read_as,
        notices=[] if spans else unknown_names(view, scope),
    )
