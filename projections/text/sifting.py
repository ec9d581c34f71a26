"""Copies an index without any trace of certain spans.

Tantivy keeps a deleted document's words until its segment is merged, and its Python binding has no
call to merge one.
"""

import json
import shutil
from collections.abc import Set
from pathlib import Path
from typing import Any, NamedTuple

import tantivy

from eventlog.disk import Disk, make_private_folder, native_path, touch_private
from projections.text import fields
from projections.text.inspector import META, files_of

# Indexing a document again takes ten times as long as merging it, but a merge takes eight commits.
MERGED_FROM_DOCUMENTS = 2_000
_SEGMENTS_OF_A_MERGE = 8
_HEAP_BYTES = 15_000_000
_MANAGED = ".managed.json"  # the files that Tantivy may delete once it has merged them


class _Segment(NamedTuple):
    folder: Path
    entry: dict[str, Any]  # of `meta.json`
    spans: list[Any]  # of its deleted documents too


def copy_without(
    source: Path, searcher: tantivy.Searcher, spans: Set[int], target: Path
) -> list[int]:
    """Returns the spans of the segments left out. Needs the lock that `searcher` was got under."""
    meta, segments = _read_meta(source), _segments(source, searcher)
    large = [
        segment
        for segment in segments
        if len(segment.spans) >= MERGED_FROM_DOCUMENTS and not spans.isdisjoint(segment.spans)
    ]
    make_private_folder(scratch := target / "merging")
    if large:
        _assemble(scratch, meta, large)
        segments = [segment for segment in segments if segment not in large]
        segments += _merged_without(scratch, spans)
    # This alone decides, so a merge that did not happen only costs time.
    kept = [segment for segment in segments if spans.isdisjoint(segment.spans)]
    _assemble(target, meta, kept)
    shutil.rmtree(scratch)
    return [span for segment in segments if segment not in kept for span in segment.spans if span]


def _merged_without(folder: Path, spans: Set[int]) -> list[_Segment]:
    """Tantivy merges by itself when eight segments seem small. So these are said to be nearly
    empty, which only that choice believes, and tiny ones are added."""
    with native_path(folder) as name:
        index = tantivy.Index.open(name)
    index.config_reader("manual")
    writer = index.writer(_HEAP_BYTES, 1)
    writer.delete_documents_by_query(
        tantivy.Query.term_set_query(fields.schema(), "span", [*spans])
    )
    writer.commit()
    writer.wait_merging_threads()
    meta = _read_meta(folder)
    for entry in (entry for entry in meta["segments"] if entry["deletes"]):
        entry["deletes"]["num_deleted_docs"] = entry["max_doc"] - 1
    Disk().replace(folder / META, json.dumps(meta).encode())
    writer = index.writer(_HEAP_BYTES, 1)
    for _ in range(_SEGMENTS_OF_A_MERGE - len(meta["segments"])):
        writer.add_document(fields.marker_document(fields.Marker()))  # the next marker deletes it
        writer.commit()
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    return _segments(folder, index.searcher())


def _read_meta(folder: Path) -> Any:
    return json.loads((folder / META).read_bytes())


def _segments(folder: Path, searcher: tantivy.Searcher) -> list[_Segment]:
    segments = []
    for place, entry in enumerate(_read_meta(folder)["segments"]):
        addresses = [tantivy.DocAddress(place, doc) for doc in range(entry["max_doc"])]
        segments.append(_Segment(folder, entry, searcher.fast_field_values("span", addresses)))
    return segments


def _assemble(folder: Path, meta: dict[str, Any], segments: list[_Segment]) -> None:
    names = [META]
    for segment in segments:
        for name in files_of(json.dumps({"segments": [segment.entry]}).encode()):
            touch_private(folder / name)
            shutil.copyfile(segment.folder / name, folder / name)
            Disk().sync_file(folder / name)
            names.append(name)
    Disk().replace(folder / _MANAGED, json.dumps(names).encode())
    entries = [segment.entry for segment in segments]
    Disk().replace(folder / META, json.dumps(meta | {"segments": entries}).encode())
