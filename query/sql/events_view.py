"""The `events` view: the log's rows, without what has been erased."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from eventlog import parquet
from eventlog.errors import DamagedLogError
from eventlog.events import Erased, type_name
from eventlog.rows import KEPT_BY_ERASURE
from projections.catalog.view import CatalogView
from projections.store import Store
from query.asked import AskedTime
from query.sql.confinement import Confinement
from query.sql.lazy import INTEGER, TEXT, TIME, LazyView

_STORED = {name: kind for name, kind in parquet.COLUMNS.items() if name != "salt"}
SCHEMA = pa.schema({**_STORED, "undone": pa.bool_(), "erased": pa.bool_()})
_ALWAYS_READ = ("type", "key", "target", "kind", "recorded_at")


def events_view(store: Store, view: CatalogView, asked: AskedTime, wing: str | None) -> LazyView:
    return LazyView(SCHEMA, _Events(store, view, asked, wing).read)


class _Events:
    def __init__(self, store: Store, view: CatalogView, asked: AskedTime, wing: str | None) -> None:
        self._store = store
        self._view = view
        self._asked = asked
        self._confinement = None if wing is None else Confinement(view, wing, asked.known_at)
        self._is_dated = "as_of" in asked.read_as

    def read(self, names: list[str]) -> Iterator[Any]:
        needed = {*_ALWAYS_READ, *(name for name in names if name in _STORED)}
        needed |= {"salt"} if "erased" in names else set()
        needed |= {"operation"} if "undone" in names else set()
        needed |= {"valid_from"} if self._is_dated else set()
        needed |= set(Confinement.NEEDS if self._confinement else ())
        for table in self._segments(list(needed)):
            table = self._without_erased(table.filter(self._recorded(table)))
            if self._is_dated:
                table = table.filter(self._begun(table))
            if self._confinement:
                table = self._confinement.narrowed(table)
            if "undone" in names:
                undone = pa.array(self._view.reverts.undone(self._asked.known_at), TEXT)
                table = table.append_column("undone", pc.is_in(table["operation"], undone))
            if "erased" in names:
                table = table.append_column("erased", pc.is_null(table["salt"]))
            yield table

    def _segments(self, columns: list[str]) -> Iterator[Any]:
        """Only as far as the catalog has come, since that says what is erased."""
        for origin, last in self._view.position().batches.items():
            reached, is_listed = 0, False
            while not is_listed:
                is_listed = True
                for segment in self._store.log.segments(origin):
                    if segment.last <= reached or segment.first > last:
                        continue
                    try:
                        table = parquet.read_table(segment, columns)
                    except FileNotFoundError:  # compacted meanwhile
                        is_listed = False
                        break
                    except DamagedLogError as error:
                        notice = f"`events` leaves out part of the log: {error}"
                        self._store.notices.append(f"{notice}; run `mnemolog verify`")
                    else:
                        batch = table["batch"]
                        yield table.filter(
                            pc.and_(pc.greater(batch, reached), pc.less_equal(batch, last))
                        )
                    reached = segment.last

    def _recorded(self, table: Any) -> Any:
        return pc.less_equal(table["recorded_at"].cast(INTEGER), self._asked.known_at)

    def _begun(self, table: Any) -> Any:
        started = pc.less_equal(table["valid_from"], pa.scalar(self._asked.as_of, TIME))
        is_later_text = pc.is_in(table["key"], self._later_file_chunks)
        return pc.and_not(pc.fill_null(started, True), is_later_text)

    @cached_property
    def _later_file_chunks(self) -> Any:
        """A file's chunk has no date of its own, but that of the first version that holds it."""
        sql = "SELECT id FROM spans WHERE kind = 'file' GROUP BY id HAVING min(at) > ?"
        return pa.array([key for (key,) in self._view.rows(sql, [self._asked.as_of])], TEXT)

    @cached_property
    def _erasures(self) -> tuple[Any, Any]:
        rows = self._view.rows("SELECT key, horizon FROM erased")
        return pa.array([key for key, _ in rows], TEXT), pa.array([at for _, at in rows], INTEGER)

    def _without_erased(self, table: Any) -> Any:
        """A segment can still hold an erased payload: after a crash, or from another copy."""
        keys, horizons = self._erasures
        if not len(keys):
            return table

        def is_named_in(column: str) -> Any:
            horizon = horizons.take(pc.index_in(table[column], keys))
            return pc.fill_null(pc.less_equal(table["recorded_at"].cast(INTEGER), horizon), False)

        of_erased_file = pc.and_kleene(pc.equal(table["kind"], "file"), is_named_in("target"))
        hidden = pc.or_(is_named_in("key"), pc.fill_null(of_erased_file, False))
        hidden = pc.and_not(hidden, pc.equal(table["type"], type_name(Erased)))
        return pa.table(
            {
                name: column
                if name in KEPT_BY_ERASURE
                else pc.if_else(hidden, pa.scalar(None, column.type), column)
                for name, column in zip(table.column_names, table.columns, strict=True)
            }
        )
