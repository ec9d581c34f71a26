"""The text index as a projection. It follows the catalog's spans and lives in its generation."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import tantivy

from eventlog.errors import StorageError
from eventlog.locks import try_hold
from eventlog.reader import Position
from projections.catalog.catalog import Catalog
from projections.catalog.view import IN_LIST, SPANS_AT_ONCE, CatalogView, listed
from projections.generations import LOCK, Generations
from projections.projection import DamagedProjectionError
from projections.text import fields
from projections.text.fields import Marker
from projections.text.inspector import Inspector
from projections.text.searcher import Committed

if TYPE_CHECKING:
    from projections.catalog.traces import Traces

# A commit takes about 100 ms, so up to this many spans are scored straight from the catalog.
TAIL_LIMIT = 200
# It sets the size of segments, and a merge maps eight of those into memory.
WRITER_HEAP_BYTES = 32_000_000
DELETE_BATCH = 10_000
RETRIES = 5
WAIT_SECONDS = 10  # for a writer of the index that a purge would copy
# Waits for the catalog to grow. False if it is time to commit.
Wait = Callable[[], bool]


class _OpenIndex:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder
        self.inspector = Inspector(folder)
        self._index = fields.open_index(folder, create=True) if create else None
        self._meta = b""
        self._loaded: Committed | None = None

    def adopt(self) -> None:
        """Checks and seals files that were put together without a writer."""
        self.inspector.check_segments()
        fields.open_index(self.folder)  # it makes a lock file, which the seal makes private
        self.inspector.seal()

    def load(self, *, locked: bool) -> Committed:
        meta = self.inspector.check_segments()
        if meta != self._meta or self._loaded is None:
            if self._index is None or self._meta:
                self._require_seal(meta, locked)
            try:
                self._index = self._index or fields.open_index(self.folder)
                self._index.reload()
                searcher = self._index.searcher()
                self._loaded, self._meta = Committed(searcher, fields.read_marker(searcher)), meta
            except (ValueError, FileNotFoundError, msgspec.DecodeError) as error:
                raise DamagedProjectionError(str(error)) from error
        return self._loaded

    def _require_seal(self, meta: bytes, locked: bool) -> None:
        if self.inspector.is_sealed(meta):
            return
        if not locked:
            with try_hold(self.folder.parent / LOCK) as nobody_writes:
                if not nobody_writes or self.inspector.is_sealed(self.inspector.check_segments()):
                    return
        raise DamagedProjectionError("its list of segments does not match its checksum")

    @contextmanager
    def writer(self) -> Iterator[tantivy.IndexWriter]:
        try:
            self._index = self._index or fields.open_index(self.folder)
            writer = self._index.writer(WRITER_HEAP_BYTES, 1)
            try:
                yield writer
                writer.commit()
            finally:
                writer.wait_merging_threads()
        except ValueError as error:
            raise StorageError(f"cannot write the text index in {self.folder}: {error}") from error
        self.inspector.seal()


class TextIndex:
    def __init__(self, catalog: Catalog, notices: list[str]) -> None:
        self._catalog = catalog
        self._open: _OpenIndex | None = None
        self._guard = threading.Lock()
        self._built_in: Path | None = None
        self.notices = notices

    def position(self) -> Position:
        return self._load(self._catalog.current_folder())[1].position

    def apply(self) -> None:
        self._catalog.apply()
        self._update(rebuild=False)

    def follow(self, wait: Wait) -> None:
        """Indexes what another process is putting into the catalog, in one commit."""
        self._update(rebuild=False, wait=wait)

    def rebuild(self) -> None:
        """Not a second time, if the catalog's own rebuild has just brought a new index along."""
        self._catalog.apply()
        built_in, self._built_in = self._built_in, None
        self._update(rebuild=built_in != self._catalog.current_folder())

    def purge(self) -> None:
        """The catalog's purge has nearly always brought a clean index along."""
        if self._catalog.current_folder():
            self.rebuild()

    def purge_in_place(self, traces: "Traces") -> bool:
        """After the catalog's, which has shown that no writer still reads the erased spans."""
        generations = _generations_in(traces.generation)
        if generations.folder.exists():
            with (
                try_hold(generations.folder / LOCK, WAIT_SECONDS) as held,
                self._catalog.reading() as view,
            ):
                if not held or view.folder != traces.generation or generations.has_strays():
                    return False
                if not self._carry_over(traces.generation, generations, view):
                    return False
                with self._guard:
                    self._open = None  # Windows deletes no open file
                generations.sweep()
        self._catalog.mark_purged(traces.keys)
        return True

    def build_in(self, view: CatalogView, copy_of: Path | None) -> None:
        """Builds the index of a catalog generation that is not in use yet."""
        assert view.folder is not None
        generations, is_carried = _generations_in(view.folder), False
        with generations.exclusive():
            if copy_of and (source := _generations_in(copy_of)).current():
                with try_hold(source.folder / LOCK, WAIT_SECONDS) as held:
                    is_carried = held and self._carry_over(copy_of, generations, view)
            if not is_carried:
                self._build(generations, view)
        with self._guard:
            self._open, self._built_in = None, view.folder

    def _carry_over(self, old: Path, generations: Generations, view: CatalogView) -> bool:
        """Redoes only the segments that hold erased words. False if none can be kept.

        Needs the lock of the index in `old`.
        """
        from projections.catalog.purge import tainted_spans
        from projections.text.sifting import copy_without, is_free_of

        with suppress(DamagedProjectionError, ValueError):
            searcher, marker = self._load(old, locked=True)
            current = _generations_in(old).current()
            if not (searcher and current and _surely_fits(marker, view)):
                return False
            tainted = tainted_spans(view)
            if old == view.folder and is_free_of(current, searcher, tainted):
                return True

            def documents(spans: list[int]) -> Iterator[str]:
                for span, text in view.spans_with_text(None, f"span {IN_LIST}", [listed(spans)]):
                    yield fields.span_document(span, text)

            with generations.aside() as folder:
                copy_without(current, searcher, tainted, folder, documents)
                _OpenIndex(folder).adopt()
            return True
        return False

    def verify(self) -> None:
        """Reads every file, also those that an ordinary start trusts, and heals."""
        if current := self._current_index():
            try:
                Inspector(current).check_segments(thorough=True)
            except DamagedProjectionError as error:
                if self._current_index() == current:  # else another process has just replaced it
                    self.notices.append(f"the text index was rebuilt: {error}")
                    self._update(rebuild=True)
            else:
                self.apply()  # checks the list of segments against its seal

    def _current_index(self) -> Path | None:
        folder = self._catalog.current_folder()
        return folder and _generations_in(folder).current()

    @contextmanager
    def searching(self) -> Iterator[tuple[CatalogView, Committed]]:
        """The index and a snapshot of the catalog that is at least as new."""
        # After one update any tail will do: a running mine could keep it long for ever.
        for tail_limit in (TAIL_LIMIT, *[math.inf] * RETRIES):
            folder = self._catalog.current_folder()
            try:
                index = self._load(folder)
            except DamagedProjectionError:
                self._update(rebuild=False)
                continue
            with self._catalog.reading() as view:
                if view.folder is None:
                    index = Committed(None, Marker())
                fits = view.folder in (folder, None) and _fits(index.marker, view)
                if fits and _lag(index.marker, view) <= tail_limit:
                    yield view, index
                    return
            self._update(rebuild=False)
        raise StorageError("the text index keeps changing or failing; run `mnemolog rebuild`")

    def committed(self, view: CatalogView) -> Committed:
        """The index as it stands, if it fits `view`. Never waits for a commit."""
        with suppress(DamagedProjectionError):
            if _fits((index := self._load(view.folder)).marker, view):
                return index
        return Committed(None, Marker())

    def _load(self, catalog_folder: Path | None, *, locked: bool = False) -> Committed:
        return self._opened(catalog_folder, locked=locked)[1]

    def _opened(
        self, catalog_folder: Path | None, *, locked: bool
    ) -> tuple[_OpenIndex | None, Committed]:
        """Both at once, since another thread may open another generation at any time."""
        folder = catalog_folder and _generations_in(catalog_folder).current()
        if folder is None:
            return None, Committed(None, Marker())
        with self._guard:
            if self._open is None or self._open.folder != folder:
                self._open = _OpenIndex(folder)
            return self._open, self._open.load(locked=locked)

    def _update(self, *, rebuild: bool, wait: Wait | None = None) -> None:
        with self._catalog.reading() as view:
            folder = view.folder
        if folder is None:
            return
        generations = _generations_in(folder)
        try:
            with generations.exclusive(), self._catalog.reading() as view:
                is_due = view.folder == folder and (rebuild or not self._extend(view, wait))
                if is_due and self._catalog.current_folder() == folder:
                    self._build(generations, view, wait)
        except (OSError, ValueError, StorageError, DamagedProjectionError):
            # Another process's rebuild may have removed the generation under this writer.
            if self._catalog.current_folder() == folder:
                raise

    def _extend(self, view: CatalogView, wait: Wait | None) -> bool:
        """False if there is no usable index to extend."""
        try:
            index, (searcher, marker) = self._opened(view.folder, locked=True)
        except DamagedProjectionError as error:
            if self._catalog.current_folder() == view.folder:  # else it is being deleted
                self.notices.append(f"the text index was rebuilt: {error}")
            return False
        if searcher is None or index is None or not _fits(marker, view):
            return False
        if _lag(marker, view) or marker.position.batches != view.position().batches:
            _write(index, view, marker, wait)
        return True

    def _build(self, generations: Generations, view: CatalogView, wait: Wait | None = None) -> None:
        with generations.aside() as folder:
            _write(_OpenIndex(folder, create=True), view, Marker(last_drop=view.last_drop()), wait)


@lru_cache(maxsize=4)
def _generations_in(catalog_folder: Path) -> Generations:
    return Generations(catalog_folder / "text")


def _lag(marker: Marker, view: CatalogView) -> int:
    return view.last_span() - marker.last_span + view.last_drop() - marker.last_drop


def _fits(marker: Marker, view: CatalogView) -> bool:
    """A power cut can take the catalog back to before the index, and span numbers are reused."""
    return (
        marker.version == fields.VERSION
        and marker.last_drop <= view.last_drop()
        and marker.last_span <= view.last_span()
        and _describe(view, marker.last_span) in (marker.last_document, "")
    )


def _surely_fits(marker: Marker, view: CatalogView) -> bool:
    """Also where the last span indexed has been dropped since, as by this very erasure."""
    sql = "SELECT key FROM dropped_spans WHERE drop_number > ? AND span = ?"
    dropped = view.value(sql, [marker.last_drop, marker.last_span])
    return _fits(marker, view) and marker.last_document.startswith(dropped or "")


def _describe(view: CatalogView, span: int) -> str:
    sql = "SELECT id || ':' || recorded_from || ':' || recorded_to FROM spans WHERE span = ?"
    return view.value(sql, [span]) or ""


def _write(index: _OpenIndex, view: CatalogView, marker: Marker, wait: Wait | None) -> None:
    with index.writer() as writer:
        marker = _add(writer, view, marker)
        while wait and view.renewed_after(wait):
            marker = _add(writer, view, marker)
        writer.add_document(fields.marker_document(marker))


def _add(writer: tantivy.IndexWriter, view: CatalogView, marker: Marker) -> Marker:
    drops = view.rows("SELECT span FROM dropped_spans WHERE drop_number > ?", [marker.last_drop])
    stale = iter([0, *(span for (span,) in drops if span <= marker.last_span)])
    while spans := list(islice(stale, DELETE_BATCH)):
        query = tantivy.Query.term_set_query(fields.schema(), "span", spans)
        writer.delete_documents_by_query(query)
    new = view.spans_with_text(None, "span > ?", [marker.last_span])
    # In bursts, or Tantivy's thread would be woken for each.
    while documents := list(starmap(fields.span_document, islice(new, SPANS_AT_ONCE))):
        for document in documents:
            writer.add_json(document)
    return Marker(
        position=view.position(),
        last_span=view.last_span(),
        last_drop=view.last_drop(),
        last_document=_describe(view, view.last_span()),
    )
