"""Finds the keys that an erasure asks for, among undone, forgotten and older revisions too."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, groupby
from typing import Any

import msgspec
from msgspec import Struct, structs

from eventlog.details import details_in
from eventlog.errors import InvalidInputError, NotFoundError
from eventlog.events import (
    ChunkAdded,
    FileVersion,
    Payload,
    TunnelChange,
    TunnelCreated,
    WingRenamed,
    key_of,
)
from ingest.erasure.imported_copies import imported_copies
from ingest.erasure.named_source import NamedSource
from ingest.imports.additions import EXCERPT
from ingest.mining.job import printable
from projections.catalog.items import fate_of, item_of, versions_of
from projections.catalog.roots import arrival_marks
from projections.catalog.view import CatalogView
from projections.facts.graph import Graph
from projections.facts.intervals import FactEvent
from projections.facts.names import cited_key
from projections.visibility import (
    OWNER,
    Visibility,
    completed,
    is_id_start,
    present,
)

# The columns that hold a user's words, as opposed to keys, numbers and names of our own.
WORDED = (
    *("speaker", "wing", "room", "source", "conversation", "aliases", "project", "root"),
    *("subject", "predicate", "object", "sources", "target_wing", "target_room", "label"),
)
_NO_CONTENT: dict[str, Any] = {"deleted": True, "chunk_keys": (), "lines": (), "revision": None}


class Selection(Struct, frozen=True, kw_only=True):
    """One way of naming what to erase. `wing` may also narrow any other."""

    ids: tuple[str, ...] = ()
    source: str | None = None
    conversation: str | None = None
    fact: tuple[str, str, str] | None = None
    text: str | None = None
    wing: str | None = None

    def __post_init__(self) -> None:
        ways = [self.ids or None, self.source, self.conversation, self.fact, self.text]
        given = sum(way is not None for way in ways)
        if given > 1 or (not given and self.wing is None):
            raise InvalidInputError(
                "name what to erase in one way: ids, a source, a conversation, a wing, "
                "a fact or a text"
            )
        named = (self.source, self.conversation, self.text, self.wing, *(self.fact or ()))
        if any(value is not None and not value.strip() for value in (*named, *self.ids)):
            raise InvalidInputError("an empty name or text would match everything")


def folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def _spellings(text: str) -> list[str]:
    """A Windows path as hosts, JSON and the views write it. Git Bash's `/c/a` fits too much."""
    if not re.match(r"[a-z]:[\\/].", text):
        return [text]
    parts = re.split(r"[\\/]+", text)
    return list(dict.fromkeys([text, *(mark.join(parts) for mark in ("/", "\\", "\\\\"))]))


class Search:
    def __init__(self, view: CatalogView, selection: Selection) -> None:
        self._view = view
        self._selection = selection
        self._source = NamedSource(view, selection.source)
        self._visibility = Visibility(view, OWNER, present())
        self._graph = Graph(self._visibility).with_undone()
        self._citing: dict[str, list[FactEvent]] = {}  # the facts that `resting_on` has met
        self.notices: list[str] = []
        # They take the wing's versions out of the files that other wings keep.
        self.deletions: list[FileVersion] = []

    def keys(self) -> list[str]:
        """Those asked for, then what cannot stay without them. A file's chunks follow its key."""
        wing = self._selection.wing
        found = dict.fromkeys(self._asked())
        keys = list(found) if wing is None else self._with_marks(self._in_wing(found, wing))
        elsewhere = list(self._source.moved_away())
        if not keys and not self.notices:
            reasons = ("nothing in the store matches, so nothing was erased", *elsewhere)
            raise NotFoundError(": ".join(reasons))
        self.notices += elsewhere
        if self._view.value("SELECT 1 FROM spans WHERE kind = ?", [EXCERPT]):
            keys += imported_copies(self._view, self._payloads(), set(keys))
        keys = [each for key in keys for each in (key, *self._chunks_of_file(key))]
        keys += list(self.resting_on(keys))
        return list(dict.fromkeys(self._with_former_keys(keys)))

    @cached_property
    def _facts(self) -> dict[str, list[FactEvent]]:
        """All of them, which is slow."""
        return _by_key(() if self._graph.is_empty else self._graph.whole.events())

    def fact(self, key: str) -> list[FactEvent]:
        """Its events, or none if the key is not a fact's."""
        if self._view.value("SELECT 1 FROM chunks WHERE key = ?", [key]):
            return []
        if self._view.value("SELECT 1 FROM entries WHERE key = ? AND +type != 'erased'", [key]):
            return []
        return self._citing.get(key) or self._facts.get(key, [])

    def owner(self, key: str) -> str:
        return self._view.value("SELECT owner FROM chunks WHERE key = ?", [key]) or key

    def wings(self, key: str) -> set[str | None]:
        """Where it is filed, undone or not."""
        if events := self.fact(key):
            return {event.wing for event in events}
        entries = self._view.all_entries(owner := self.owner(key))
        if files := self._versions(owner):
            return {file.wing for file in [f for f in files if key in f.chunk_keys] or files}
        if item := self._view.item(owner) or item_of(owner, entries):
            return {item._replace(fate=fate_of(self._visibility.standing(entries))).wing}
        return {getattr(e.payload, name, None) for e in entries for name in ("wing", "target_wing")}

    def _versions(self, key: str) -> list[FileVersion]:
        """Undone ones too, each with the wing that it is in."""
        wing_of = self._visibility.version_wing
        return [
            structs.replace(file, wing=wing_of(key, file.valid_from, file.wing))
            for entry in self._view.all_entries(key)
            if isinstance(file := entry.payload, FileVersion)
        ]

    def _in_wing(self, found: Iterable[str], wing: str) -> list[str]:
        """Of a file that other wings have versions of, only the chunks that they lack."""
        keys, shared = [], set()
        for key in (key for key in found if wing in self.wings(key)):
            owner = self.owner(key)
            others = [f for f in self._versions(owner) if f.wing != wing and not f.deleted]
            if not others:
                keys.append(key)
                continue
            shared.add(owner)
            kept = {chunk for file in others for chunk in file.chunk_keys}
            chunks = self._chunks_of_file(key) if key == owner else [key]
            keys += (chunk for chunk in chunks if chunk not in kept and wing in self.wings(chunk))
            self.deletions += (
                structs.replace(others[-1], valid_from=file.valid_from, **_NO_CONTENT)
                for _, file, _ in versions_of(self._view.entries(key))
                if file.wing == wing
            )
        if shared:
            self.notices.append(
                "files that also have versions in other wings keep their names, those versions "
                f"and any text that they share: {len(shared)}"
            )
        return keys

    def _with_marks(self, keys: list[str]) -> list[str]:
        """The mark of a move lies in no wing. It goes with its project's last file."""
        doomed, files = set(keys), "SELECT key FROM files WHERE project = ? AND source != ''"
        for mark in arrival_marks(self._view):
            own = {key for (key,) in self._view.rows(files, [mark.project])}
            keys += [mark.key] * (bool(own) and own <= doomed)
        return keys

    def _with_former_keys(self, keys: list[str]) -> Iterator[str]:
        """Renaming a wing copies its facts and tunnels to new keys, and the old keep their words.

        An old key that has been written to since, or whose rename is undone, is in use and stays.
        """
        renames = {entry.operation for entry in self._visibility.entries_of_type(WingRenamed)}

        @cache
        def left_behind() -> dict[tuple[str, str, str, str], str]:
            return {
                (last.operation, last.subject, last.predicate, last.object): key
                for key, (*_, last) in self._facts.items()
                if last.operation in renames and not last.asserted
            }

        def former(key: str) -> Iterator[str | None]:
            for fact in self.fact(key):
                yield left_behind().get((fact.operation, fact.subject, fact.predicate, fact.object))
            for entry in self._view.all_entries(key):
                if entry.operation in renames and isinstance(entry.payload, TunnelCreated):
                    for alias in entry.payload.aliases or ():
                        ending = self._view.all_entries(alias)[-1:]
                        yield from (alias for last in ending if last.operation == entry.operation)

        found = set(keys)
        while keys:
            yield from keys
            keys = [
                old for key in keys if renames for old in former(key) if old and old not in found
            ]
            found.update(keys)

    def _asked(self) -> Iterator[str]:
        asked = self._selection
        if asked.ids:
            yield from filter(None, map(self._key_of_id, asked.ids))
        elif asked.fact:
            yield from (event.key for event in self._graph.events_of(*asked.fact))
        elif asked.text is not None:
            for spelling in _spellings(folded(printable(asked.text))):
                yield from self._containing(spelling)
        elif asked.source is not None or asked.conversation is not None:
            yield from (payload.key for payload in self._payloads() if self._is_from(payload))
        else:
            kinds = ChunkAdded | FileVersion | TunnelChange | WingRenamed
            yield from (payload.key for payload in self._payloads() if isinstance(payload, kinds))
            yield from self._facts

    def _key_of_id(self, given: str) -> str | None:
        given, view = printable(given.strip()), self._view
        if is_id_start(given) and not view.owner_of(given):
            tunnels = (tunnel.key for tunnel in self._payloads("type = 'tunnel_created'"))
            given = completed(given, [*view.keys_starting(given, 9), *self._facts, *tunnels])
        if owner := view.owner_of(given):
            is_file_chunk = cited_key(given) and self.owner(key_of(given)) == owner
            return key_of(given) if is_file_chunk else owner
        entries = view.all_entries(given)
        if self.fact(given) or any(isinstance(e.payload, TunnelChange) for e in entries):
            return given
        if view.value("SELECT 1 FROM erased WHERE key = ?", [cited_key(given)]):
            self.notices.append(f"{given} was already erased")
            return None
        raise NotFoundError(f"no memory has the id {given[:100]!r}, so nothing was erased")

    def _payloads(self, condition: str = "type NOT IN ('erased', 'reverted')") -> Iterator[Payload]:
        for (packed,) in self._view.stream(f"SELECT payload FROM entries WHERE {condition}"):
            yield self._view.payload(packed)

    def _is_from(self, payload: Payload) -> bool:
        if (named := self._selection.conversation) is None:
            return self._source.gave(payload)
        return isinstance(payload, ChunkAdded) and payload.conversation == named.strip()

    def _containing(self, literal: str) -> Iterator[str]:
        rows = self._view.stream("SELECT key, slicing, text FROM chunks ORDER BY 1, 2, part")
        for (key, _), parts in groupby(rows, key=lambda row: row[:2]):
            if literal in folded("".join(text for *_, text in parts)):
                yield key
        for payload in self._payloads():
            if any(literal in folded(words) for words in _words_of(payload)):
                yield payload.key
            elif isinstance(payload, FileVersion):
                yield from self._straddled(payload.chunk_keys, literal)
        for key, events in self._facts.items():
            if any(literal in folded(words) for event in events for words in _words_of(event)):
                yield key
        actors = self._view.rows("SELECT DISTINCT actor FROM operations")
        if any(literal in folded(actor) for (actor,) in actors):
            self.notices.append("the text is also in the name of a writer, which cannot be erased")

    def _straddled(self, keys: Sequence[str], literal: str) -> Iterator[str]:
        texts = [folded("".join(row[-1] for row in self._view.chunk_rows(key))) for key in keys]
        whole, ends = "".join(texts), list(accumulate(map(len, texts)))
        start = whole.find(literal)
        while start >= 0:
            last = bisect_right(ends, start + len(literal) - 1)
            yield from keys[bisect_right(ends, start) : last + 1]
            start = whole.find(literal, start + 1)

    def _chunks_of_file(self, key: str) -> list[str]:
        sql = "SELECT key FROM chunks WHERE file = ? ORDER BY chunk"
        return [chunk for (chunk,) in self._view.rows(sql, [key])]

    def resting_on(self, keys: list[str]) -> Iterator[str]:
        """Facts and tunnels that have no source but erased text."""
        view, doomed = self._view, set(keys)
        earlier = {key for (key,) in view.rows("SELECT key FROM erased")}
        aliases = dict(view.rows("SELECT alias, key FROM aliases"))
        names = {self._selection.conversation, *self._source.names}

        def goes(source: str) -> bool:
            return source in names or aliases.get(source, cited_key(source)) in doomed

        cited = {*doomed, *filter(None, names), *(a for a, key in aliases.items() if key in doomed)}
        self._citing = {} if self._graph.is_empty else _by_key(self._graph.events_citing(cited))
        kept = 0
        for key, citations in self._citations():
            if key not in doomed and any(goes(s) for sources in citations for s in sources):
                if all(
                    sources and all(goes(s) or cited_key(s) in earlier for s in sources)
                    for sources in citations
                ):
                    yield key
                else:
                    kept += 1
        if kept:
            self.notices.append(
                f"facts or tunnels that cite this text but also rest on something else stay: {kept}"
            )

    def _citations(self) -> Iterator[tuple[str, list[Sequence[str]]]]:
        """The sources of each assertion. Undone ones count only where none stands."""
        stands = self._view.reverts.stands
        for key, events in self._citing.items():
            asserted = [event for event in events if event.asserted]
            standing = [event for event in asserted if stands(event.operation)]
            yield key, [event.sources for event in standing or asserted]
        tunnels: dict[str, list[Sequence[str]]] = {}
        for payload in self._payloads("type = 'tunnel_created'"):
            if isinstance(payload, TunnelChange):
                tunnels.setdefault(payload.key, []).append(payload.sources)
        yield from tunnels.items()


def _by_key(events: Iterable[FactEvent]) -> dict[str, list[FactEvent]]:
    by_key: dict[str, list[FactEvent]] = {}
    for event in events:
        by_key.setdefault(event.key, []).append(event)
    return by_key


def _words_of(record: Payload | FactEvent) -> Iterable[str]:
    for name in WORDED:
        value = getattr(record, name, None) or ()
        yield from [value] if isinstance(value, str) else value
    yield from _strings_in(getattr(record, "extra", None))


def _strings_in(extra: str | None) -> Iterator[str]:
    """The values of a JSON object, where escapes cannot hide them."""
    try:
        waiting = [msgspec.json.decode(extra)] if extra else []
    except msgspec.DecodeError:
        waiting = [extra]
    details = details_in(extra)
    if details.requests or details.earlier_results or details.failed is not None:
        # A short secret, such as a PIN, turns up by chance in counts, times and ids.
        waiting[0] |= dict.fromkeys(("failed", "exit_code", "result", "earlier_results"))
        waiting[0]["requests"] = [request.model for request in details.requests]
    while waiting:
        match waiting.pop():
            case dict() as mapping:
                waiting += mapping.values()
            case list() as values:
                waiting += values
            case value if value is not None:
                yield str(value)
