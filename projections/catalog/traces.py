"""What a few messages or notes have left in the catalog's file, noted before they are erased.

Damage could hide a row from its deletion, and checking the whole catalog is slow. So each row that
is found is checked, and the file is afterwards searched, as bytes, for any that was not.
"""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import msgspec

from eventlog.events import ChunkAdded
from eventlog.keys import text_hash
from projections.catalog import database, packs
from projections.catalog.view import IN_LIST, CatalogView, listed
from projections.scouring import MOST_TRACES

_IN_ONE_PIECE = 256  # bytes of a long value, which SQLite spreads over pages
_EIGHT_BYTES = 2**47  # the least integer that SQLite stores in as many
# Its row in `erased` and in `erased_from`; its `erased` entry, twice, and that in two indexes.
_MENTIONS_OF_AN_ERASED_KEY = 6


class Traces(NamedTuple):
    generation: Path
    keys: frozenset[str]
    hashes: frozenset[int]  # of their texts
    packs: frozenset[bytes]  # how those begin that hold their texts and headers
    # The words that also stand apart from a key.
    wings: frozenset[tuple[str, int]]  # each with the time that follows it in `spans_by_wing`
    sources: frozenset[str]

    def allowed(self, view: CatalogView) -> dict[bytes, int]:
        """How often each may stand in the file, once the erasure has been applied."""
        has_source = "SELECT 1 FROM sources WHERE source_hash = ?"
        gone = [*self.packs, *map(database.integer_trace, self.hashes)]
        for source in self.sources:
            if not view.value(has_source, [text_hash(source)]):
                gone.append(source.encode()[:_IN_ONE_PIECE])
        for wing, at in self.wings:
            if not view.spans(None, "wing = ?", [wing], limit=1):
                gone.append(wing.encode() + at.to_bytes(8) if at >= _EIGHT_BYTES else wing.encode())
        dropped = "SELECT count(*) FROM dropped_spans WHERE key = ?"
        return dict.fromkeys(gone, 0) | {
            key.encode(): _MENTIONS_OF_AN_ERASED_KEY + view.value(dropped, [key])
            for key in self.keys
        }


def traces_of(view: CatalogView, keys: Collection[str], copying_kind: str) -> Traces | None:
    """None unless they are surely a few messages or notes that take nothing else along.

    A text of `copying_kind` may repeat any other.
    """
    if view.folder is None or not 0 < len(keys) <= MOST_TRACES:
        return None
    try:
        traces = _traces(view, view.folder, frozenset(keys))
        if traces is None or _may_take_more(view, keys, copying_kind):
            return None
        database.check_small_tables(view.folder / database.FILE_NAME)
    except (*database.FAILURES, msgspec.DecodeError, TypeError):
        return None
    return traces


def _traces(view: CatalogView, generation: Path, keys: frozenset[str]) -> Traces | None:
    def rows(table: str) -> list[tuple[object, ...]]:
        sql = f"SELECT * FROM {table} WHERE key {IN_LIST}"
        return database.checked(view.rows(sql, [listed(keys)]))

    headers = [
        entry.payload
        for entries in view.all_entries_of(keys).values()
        for entry in entries
        if isinstance(entry.payload, ChunkAdded)
    ]
    if {header.key for header in headers} != keys or any(
        header.aliases or len(view.parts(header)) != header.parts for header in headers
    ):
        return None
    chunks, references = rows("chunk_rows"), [payload for *_, payload in rows("entries")]
    if any(file for *_, file, _ in chunks) or len(chunks) > MOST_TRACES:
        return None
    spans = view.spans_in(None, "key", keys)
    wings = frozenset((span.wing, span.at) for span in spans)
    sources = frozenset(header.source for header in headers if header.source)
    hashes = {span.text_hash for span in spans}
    hashes.update(digest for *_, digest in chunks if isinstance(digest, int))
    references += (chunk for *_, chunk, _, _ in chunks)
    numbers = {each >> packs.SLOT_BITS for each in references if isinstance(each, int)}
    contents = view.rows(f"SELECT content FROM packs WHERE pack {IN_LIST}", [listed(numbers)])
    starts = frozenset(content[:_IN_ONE_PIECE] for (content,) in contents)
    is_few = sum(map(len, (keys, hashes, starts, wings, sources))) <= MOST_TRACES
    return Traces(generation, keys, frozenset(hashes), starts, wings, sources) if is_few else None


def _may_take_more(view: CatalogView, keys: Collection[str], copying_kind: str) -> bool:
    """Each question is put to a table and to an index, since damage may hide a row from one."""
    for access in ("", "NOT INDEXED"):
        tunnels = view.rows(f"SELECT * FROM entries {access} WHERE type = 'tunnel_created'")
        payloads = [payload for *_, payload in database.checked(tunnels)]
        if any(key.encode() in payload for key in keys for payload in payloads):
            return True
        if view.value(f"SELECT 1 FROM span_rows {access} WHERE kind = ?", [copying_kind]):
            return True
    citing = """SELECT 1 FROM citations WHERE source = ?1
        UNION ALL SELECT 1 FROM facts WHERE instr(event, CAST(?1 AS BLOB))"""
    return any(view.value(citing, [key]) for key in keys)
