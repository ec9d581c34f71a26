"""Copies an index without any trace of certain spans.

Tantivy keeps a deleted document's words until its segment is merged, and its Python binding has no
call to merge one.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Set
from pathlib import Path
from typing import Any, NamedTuple

import tantivy

from eventlog.disk import Disk, make_private_folder, touch_private
from projections.text import fields
from projections.text.inspector import META, SEAL, Inspector, files_of

# Indexing a document again takes ten times as long as merging it, but a merge takes eight commits.
MERGED_FROM_DOCUMENTS = 2_000
_SEGMENTS_OF_A_MERGE = 8
_HEAP_BYTES = 15_000_000
_MANAGED = ".managed.json"  # the files that Tantivy may delete once it has merged them
_LOCKS = (".tantivy-meta.lock", ".tantivy-writer.lock")

# Gives those of some spans that the catalog still has, as JSON.
Documents = Callable[[list[int]], Iterable[str]]


class _Segment(NamedTuple):
    folder: Path
    entry: dict[str, Any]  # of `meta.json`
    spans: list[Any]  # of its deleted documents too


def is_free_of(folder: Path, searcher: tantivy.Searcher, spans: Set[int]) -> bool:
    """Also of files that killed writers left. Raises DamagedProjectionError."""
    meta = Inspector(folder).check_segments(thorough=True)
    own = {*files_of(meta), META, SEAL, _MANAGED, *_LOCKS}
    return own.issuperset(os.listdir(folder)) and not _holds_any(searcher, spans)


def copy_without(
    source: Path, searcher: tantivy.Searcher, spans: Set[int], target: Path, documents: Documents
) -> None:
    """Needs the lock that `searcher` was got under. Files that killed writers left stay behind."""
    meta = _read_meta(source)
    if not _holds_any(searcher, spans):
        _assemble(target, meta, _unlisted(source))
        return
    segments = _segments(source, searcher)
    kept = [segment for segment in segments if spans.isdisjoint(segment.spans)]
    tainted = [segment for segment in segments if segment not in kept]
    large = [segment for segment in tainted if len(segment.spans) >= MERGED_FROM_DOCUMENTS]
    merging, redone = target / "merging", target / "redone"
    if large:
        _assemble(merging, meta, large)
        tainted = [segment for segment in tainted if segment not in large]
        tainted += _merged_without(merging, spans)
    # This alone decides, so a merge that did not happen only costs time.
    merged = [segment for segment in tainted if spans.isdisjoint(segment.spans)]
    left_out = [span for each in tainted if each not in merged for span in each.spans if span]
    # Apart from those that are kept, which a commit might set about merging.
    _assemble(redone, meta, merged)
    writer = fields.open_index(redone).writer(_HEAP_BYTES, 1)
    for document in documents(left_out):
        writer.add_json(document)
    writer.delete_documents_by_query(fields.markers())
    hits = searcher.search(fields.markers(), 1, count=False).hits
    if not any(segments[address.segment_ord] in kept for _, address in hits):
        writer.add_document(fields.marker_document(fields.read_marker(searcher)))
    writer.commit()
    writer.wait_merging_threads()
    _assemble(target, _read_meta(redone), kept + _unlisted(redone))
    for folder in filter(Path.exists, (merging, redone)):
        shutil.rmtree(folder)


def _merged_without(folder: Path, spans: Set[int]) -> list[_Segment]:
    """Tantivy merges by itself when eight segments seem small. So these are said to be nearly
    empty, which only that choice believes, and tiny ones are added."""
    index = fields.open_index(folder)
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
        writer.add_document(fields.marker_document(fields.Marker()))  # deleted afterwards
        writer.commit()
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    return _segments(folder, index.searcher())


def _holds_any(searcher: tantivy.Searcher, spans: Set[int]) -> bool:
    return any(searcher.doc_freq("span", span) for span in spans)  # it counts deleted ones too


def _read_meta(folder: Path) -> Any:
    return json.loads((folder / META).read_bytes())


def _segments(folder: Path, searcher: tantivy.Searcher) -> list[_Segment]:
    segments = []
    for place, entry in enumerate(_read_meta(folder)["segments"]):
        addresses = [tantivy.DocAddress(place, doc) for doc in range(entry["max_doc"])]
        segments.append(_Segment(folder, entry, searcher.fast_field_values("span", addresses)))
    return segments


def _unlisted(folder: Path) -> list[_Segment]:
    """Without their spans."""
    return [_Segment(folder, entry, []) for entry in _read_meta(folder)["segments"]]


def _assemble(folder: Path, meta: dict[str, Any], segments: list[_Segment]) -> None:
    make_private_folder(folder)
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
