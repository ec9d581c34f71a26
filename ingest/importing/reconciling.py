"""Retires imported excerpts whose originals have been mined, so that search shows each once."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby
from pathlib import PureWindowsPath
from typing import NamedTuple

import msgspec

from eventlog.events import ChunkRetired, Payload, Pinned
from eventlog.folding import FOREVER
from ingest.importing.covering import MinedTalk, is_raw_json, squeezed
from ingest.importing.drafts import EXCERPT
from ingest.mining.batching import BATCH_CHANGES
from ingest.operation import Operation
from projections.catalog.items import load_item
from projections.catalog.records import MACHINE_KINDS
from projections.catalog.rules import Version
from projections.catalog.view import CatalogView

_STANDING = f"recorded_to = {FOREVER} AND valid_to = {FOREVER}"
_MINED_TALK = f"recorded_to = {FOREVER} AND +kind != '{EXCERPT}'"
_IN_LIST = "IN (SELECT value FROM json_each(?))"
# An excerpt is dated by its file's last record, which may follow the last message.
_AFTERWARDS = 3_600_000_000
_SAME_TIME = 2_000_000  # file systems round modification times
# What a source known only by its time or its file name must share with the mined text.
_LEAST_SHARED = 80


class _Source(NamedTuple):
    """The excerpts of one file or session."""

    path: PureWindowsPath  # reads both kinds of separator
    conversation: str | None
    wing: str
    at: int
    keys: list[str]


def retire_covered(operation: Operation, *, everything: bool = False) -> int:
    """Looks at what `operation` mined, or at all that is mined. Returns how many it retired."""
    with operation.store.reading() as view:
        if not view.value("SELECT 1 FROM spans WHERE kind = ?", [EXCERPT]):
            return 0
        mined_by = None if everything else operation.id
        found = list({each.key: each for each in _Matcher(view, mined_by).retirements()}.values())
    retired = 0
    for start in range(0, len(found), BATCH_CHANGES):

        def plan(view: CatalogView, start: int = start) -> list[Payload]:
            return [r for r in found[start : start + BATCH_CHANGES] if _is_untouched(view, r.key)]

        retired += len(operation.commit(plan))
    return retired


def _is_untouched(view: CatalogView, key: str) -> bool:
    entries = view.entries(key)
    return bool(entries) and not any(isinstance(e.payload, ChunkRetired | Pinned) for e in entries)


class _Matcher:
    def __init__(self, view: CatalogView, mined_by: str | None) -> None:
        self._view = view
        self._touched, self._values = "1", []
        if mined_by:
            self._touched = "key IN (SELECT key FROM entries WHERE operation = ?)"
            self._values = [mined_by]

    def retirements(self) -> Iterator[ChunkRetired]:
        conversations = self._view.rows(
            "SELECT source, conversation, min(at), max(at) FROM spans WHERE conversation IN "
            f"(SELECT conversation FROM spans WHERE {self._touched}) AND {_MINED_TALK} "
            "GROUP BY 1, 2 ORDER BY 1, min(span)",
            self._values,
        )
        files = self._view.rows(
            f"SELECT source, key FROM files WHERE {self._touched}", self._values
        )
        if conversations or files:
            sources = self._sources()
            yield from self._talk([s for s in sources if s.conversation], conversations)
            yield from self._files([s for s in sources if not s.conversation], files)

    def _sources(self) -> list[_Source]:
        rows = self._view.rows(
            "SELECT coalesce(source, ''), conversation, wing, at, key FROM spans "
            f"WHERE kind = ? AND part = 0 AND {_STANDING} ORDER BY 1, 2, 3, position, at",
            [EXCERPT],
        )
        sources = []
        for (path, conversation, wing), group in groupby(rows, lambda row: row[:3]):
            *_, moments, keys = zip(*group, strict=True)
            sources.append(
                _Source(PureWindowsPath(path), conversation, wing, max(moments), [*keys])
            )
        return sorted(sources, key=lambda source: source.at)

    def _talk(
        self, sources: list[_Source], conversations: list[tuple[str | None, str, int, int]]
    ) -> Iterator[ChunkRetired]:
        """A transcript is known by its file's name or its session's id, else by its time."""
        by_name: dict[str | None, list[_Source]] = {}
        for source in sources:
            for name in {source.path.stem, source.conversation} - {""}:
                by_name.setdefault(name, []).append(source)
        moments = [source.at for source in sources]
        for path, group in groupby(conversations, lambda row: row[0]):
            rows = list(group)
            ids = [row[1] for row in rows]
            stem = PureWindowsPath((path or "").rpartition("!")[2]).stem
            named = {id(s): s for name in (stem, *ids) for s in by_name.get(name, ())}
            candidates = named | {
                id(source): source
                for *_, first, last in rows
                for source in sources[
                    bisect_left(moments, first) : bisect_right(moments, last + _AFTERWARDS)
                ]
            }
            if not candidates:
                continue
            talk = MinedTalk(self._spoken(ids))
            for source in candidates.values():
                texts = self._texts(source)
                covering = (
                    talk.covering_json if is_raw_json(texts[source.keys[0]]) else talk.covering
                )
                targets = {key: t for key, text in texts.items() if (t := covering(text))}
                is_certain = source.conversation in (path, *ids) or source.path.stem in ids
                if is_certain or _shares_enough(texts, targets, is_named=id(source) in named):
                    for key, target in targets.items():
                        yield ChunkRetired(key=key, reason="replaced", target=target)

    def _spoken(self, conversations: list[str]) -> Iterator[tuple[str, bool, str]]:
        for conversation in conversations:
            spans = self._view.spans(
                None,
                f"conversation = ? AND {_MINED_TALK}",
                [conversation],
                order="at, position, key, part",
            )
            texts = self._view.texts(spans)
            for span in spans:
                yield span.key, span.kind in MACHINE_KINDS, texts[span.chunk]

    def _files(
        self, sources: list[_Source], files: list[tuple[str, str]]
    ) -> Iterator[ChunkRetired]:
        by_name: dict[str, list[_Source]] = {}
        for source in sources:
            by_name.setdefault(source.path.name, []).append(source)
        for relative, file_key in files:
            for source in by_name.get(PureWindowsPath(relative).name, ()):
                if _ends_with(source.path, relative):
                    yield from self._file(source, file_key)

    def _file(self, source: _Source, file_key: str) -> Iterator[ChunkRetired]:
        item = load_item(self._view, file_key)
        if item is None or item.fate.hidden or not item.versions:
            return
        texts, file = self._texts(source), item.versions[-1].file
        holders: dict[str, Version] = {}
        for version in item.versions:
            chunks = (row for key in version.file.chunk_keys for row in self._view.chunk_rows(key))
            content = squeezed("".join(text for *_, text in chunks))
            for key, text in texts.items():
                if key not in holders and squeezed(text) in content:
                    holders[key] = version
        in_folder = f"{PureWindowsPath(file.root).name}/{file.source}"
        is_certain = source.wing == item.wing or _ends_with(source.path, in_folder)
        if not is_certain and not (len(holders) == len(texts) and _has_moved(source)):
            return
        for key, version in holders.items():
            start = version.file.valid_from
            if start <= source.at + _SAME_TIME:
                yield ChunkRetired(key=key, reason="replaced", target=file_key)
            else:
                # The mined file starts later, so the excerpt still answers for the time before.
                # A `target` would keep it in today's results, as it does a superseded note.
                extra = msgspec.json.encode({"mined_as": file_key}).decode()
                yield ChunkRetired(key=key, reason="superseded", valid_from=start, extra=extra)

    def _texts(self, source: _Source) -> dict[str, str]:
        keys = msgspec.json.encode(source.keys).decode()
        spans = self._view.spans(None, f"key {_IN_LIST} AND {_STANDING}", [keys], order="part")
        chunks, texts = self._view.texts(spans), dict.fromkeys(source.keys, "")
        for span in spans:
            texts[span.key] += chunks[span.chunk]
        return texts


def _shares_enough(texts: dict[str, str], covered: dict[str, str], *, is_named: bool) -> bool:
    """A greeting that two conversations share does not make them one."""
    shared, whole = sum(len(texts[key]) for key in covered), sum(map(len, texts.values()))
    if is_named:
        return shared >= min(_LEAST_SHARED, whole)
    return shared >= max(_LEAST_SHARED, whole / 2)


def _ends_with(path: PureWindowsPath, relative: str) -> bool:
    return f"/{path.as_posix()}".endswith(f"/{relative}")


def _has_moved(source: _Source) -> bool:
    """Else it is another project that has the same file, such as a licence."""
    return not os.path.exists(source.path.as_posix())
