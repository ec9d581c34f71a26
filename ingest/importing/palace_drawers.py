"""MemPalace's drawers and diary entries as texts to store."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from eventlog import times
from eventlog.keys import derive_key
from ingest.importing.cleaning import ForeignCleaner
from ingest.importing.drafts import EXCERPT, TextDraft
from ingest.importing.palace_rows import TEXT, Row, zoneless
from ingest.notes import DEFAULT_WING
from ingest.sources.values import as_id, as_text, first_of, parse_time

SOURCE_FORMAT = "mempalace"
_PART_ID = re.compile(r"(.+)_chunk_(\d{6})")
# Stored in a column of their own, or of use only to MemPalace's miner.
_NOT_DETAILS = frozenset(
    (
        *(TEXT, "wing", "room", "source_file", "agent", "role", "session_id"),
        *("chunk_index", "chunk_total", "parent_drawer_id", "parent_entry_id"),
        *("id_recipe", "normalize_version", "convo_chunker_version", "source_dir_ino"),
        "content_hash",
    )
)


def drawer_key(drawer_id: str) -> str:
    """Also for the id of one row of a long drawer."""
    part = _PART_ID.fullmatch(drawer_id)
    return derive_key(SOURCE_FORMAT, part[1] if part else drawer_id)


class DrawerReader:
    def __init__(
        self, cleaner: ForeignCleaner, zone: str, undated: int, complain: Callable[[str], None]
    ) -> None:
        self._cleaner = cleaner
        self._zone = zone
        self._undated = undated
        self._complain = complain

    def drafts(self, rows: Iterable[Row]) -> Iterator[TextDraft]:
        groups: dict[str, list[Row]] = {}
        for row in rows:
            if row.metadata.get("ingest_mode") == "registry":
                continue
            if parent := as_id(first_of(row.metadata, "parent_drawer_id", "parent_entry_id")):
                groups.setdefault(parent, []).append(row)
            else:
                yield from self._draft(derive_key(SOURCE_FORMAT, row.id), row.id, [row])
        for parent, parts in groups.items():
            parts.sort(key=lambda part: (_index(part), part.id))
            if [_index(part) for part in parts] != list(range(len(parts))):
                self._complain(f"{parent} lacks some of its rows; the rest are imported")
            yield from self._draft(derive_key(SOURCE_FORMAT, parent), parent, parts)

    def _draft(self, key: str, drawer_id: str, parts: list[Row]) -> Iterator[TextDraft]:
        row, metadata = parts[0], parts[0].metadata
        text = "".join(as_text(part.metadata.get(TEXT)) for part in parts)
        if not text.strip():
            self._complain(f"{drawer_id} has no text")
            return
        fields = _fields(metadata, _index(row))
        said, inferred = self._said(row, fields["kind"])
        yield TextDraft.of(
            self._cleaner,
            "diary_entries" if fields["kind"] == "diary" else "drawers",
            text=text,
            details={n: v for n, v in metadata.items() if n not in _NOT_DETAILS and v != ""},
            modified=self._time(row, "last_modified") or self._time(row, "filed_at"),
            key=key,
            source=as_text(metadata.get("source_file")) or None,
            source_format=SOURCE_FORMAT,
            valid_from=said,
            inferred=inferred,
            aliases=tuple(dict.fromkeys([drawer_id, *(part.id for part in parts)])),
            **fields,
        )

    def _said(self, row: Row, kind: str) -> tuple[int, bool]:
        """Its time, and whether that is only its file's or its filing's."""
        if own := self._time(row, "timestamp"):
            return own, False
        filed = self._time(row, "filed_at")
        if filed and kind != EXCERPT:
            return filed, False
        names = ("authored_at", "source_mtime", "filed_at", "date")
        said = next(filter(None, (self._time(row, name) for name in names)), self._undated)
        return min(said, filed or said), True

    def _time(self, row: Row, name: str) -> int | None:
        local = zoneless(row.metadata.get(name))
        if local is None:
            return parse_time(row.metadata.get(name))
        if row.offset is not None:
            return times.from_datetime(local) - row.offset
        return times.from_datetime(local.replace(tzinfo=times.zone_named(self._zone)))


def _index(row: Row) -> int:
    index = row.metadata.get("chunk_index")
    return index if isinstance(index, int) else 0


def _fields(metadata: dict[str, Any], index: int) -> dict[str, Any]:
    wing, room = as_id(metadata.get("wing")).strip(), as_id(metadata.get("room"))
    filing = {"wing": wing or DEFAULT_WING, "room": room}
    if metadata.get("type") == "diary_entry":
        agent = as_text(metadata.get("agent")).lower() or wing.removeprefix("wing_")
        return filing | {"kind": "diary", "room": "diary", "speaker": agent}
    mode = metadata.get("ingest_mode")
    if mode == "sweep":
        role, session = as_text(metadata.get("role")) or None, as_id(metadata.get("session_id"))
        spoken = {"role": role, "speaker": role, "conversation": session or None}
        return filing | spoken | {"kind": EXCERPT}
    if mode == "convos":
        conversation = as_text(metadata.get("source_file")) or None
        return filing | {"kind": EXCERPT, "conversation": conversation, "position": index}
    # Older releases mark a mined row only by the default name of their miner.
    if mode or "source_mtime" in metadata or metadata.get("added_by") == "mempalace":
        return filing | {"kind": EXCERPT, "position": index}
    return filing | {"kind": "note"}
