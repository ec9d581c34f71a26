"""`Memory`'s methods that count what the store holds, SQL among them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from eventlog.errors import InvalidInputError, ModelUnavailableError
from mnemolog.core import MOST, MemoryCore, public, require_count
from query.timeframe import When, named

if TYPE_CHECKING:
    from projections.visibility import AskedTime
    from query.browse.census import Activity, RecentBatches, Rooms, Status, Taxonomy, Wings
    from query.sql.supervisor import Form, Limits, SqlParquet, SqlReply, SqlResult

TIMEOUT = 30.0
MEMORY_MB = 1024
_LONGEST_TIMEOUT = 86_400


class CountsApi(MemoryCore):
    @public
    def status(self) -> Status:
        """What the store holds today."""
        from query.browse.census import NO_MODEL, status

        try:
            vectors, notices = self._vectors(), []
        except ModelUnavailableError as error:
            vectors, notices = None, [f"{NO_MODEL}: {error}"]
        with self._read() as reader:
            return status(reader, self.path, vectors, notices)

    @public
    def taxonomy(
        self, wing: str | None = None, *, as_of: When = None, known_at: When = None
    ) -> Taxonomy:
        """Wings, rooms, halls, people and projects, with how many chunks each has."""
        from query.browse.census import taxonomy

        with self._read(as_of, known_at) as reader:
            return taxonomy(reader, named(wing=self._wing(wing)))

    def wings(self, *, as_of: When = None, known_at: When = None) -> Wings:
        """The wings, largest first."""
        from query.browse.census import Wings

        found = self.taxonomy(as_of=as_of, known_at=known_at)
        return Wings(wings=found.wings, read_as=found.read_as, notices=found.notices)

    def rooms(self, wing: str | None = None, *, as_of: When = None, known_at: When = None) -> Rooms:
        """The rooms of one wing or of all, largest first."""
        from query.browse.census import Rooms

        found = self.taxonomy(wing, as_of=as_of, known_at=known_at)
        return Rooms(rooms=found.rooms, read_as=found.read_as, notices=found.notices)

    @public
    def activity(
        self, *, wing: str | None = None, as_of: When = None, known_at: When = None
    ) -> Activity:
        """How many chunks began on each day."""
        from query.browse.census import activity

        with self._read(as_of, known_at) as reader:
            return activity(reader, named(wing=self._wing(wing)))

    @public
    def log(self, *, limit: int = 20) -> RecentBatches:
        """The latest batches: who wrote what, and when."""
        from query.browse.census import recent_batches

        with self._read() as reader:
            return recent_batches(reader, require_count(limit, "limit", most=MOST))

    @public
    def sql(
        self,
        query: str,
        *,
        as_of: When = None,
        known_at: When = None,
        limit: int | None = None,
        max_bytes: int | None = None,
        timeout: float = TIMEOUT,
        memory_mb: int = MEMORY_MB,
    ) -> SqlResult:
        """Runs one SELECT over the views that docs/sql.md lists, such as `chunks` and `facts`.

        Rows beyond `limit`, or beyond `max_bytes` of JSON, are left out and `truncated` is set.
        """
        asked, limits = self._ask(as_of, known_at), _limits(limit, timeout, memory_mb, max_bytes)
        return self._run_sql(query, "rows", asked, limits).as_rows(asked)

    @public
    def sql_arrow(
        self,
        query: str,
        *,
        as_of: When = None,
        known_at: When = None,
        timeout: float = TIMEOUT,
        memory_mb: int = MEMORY_MB,
    ) -> Any:
        """Like `sql`, as a `pyarrow.Table`. Notices become warnings."""
        limits = _limits(None, timeout, memory_mb)
        return self._run_sql(query, "arrow", self._ask(as_of, known_at), limits).as_arrow()

    @public
    def sql_parquet(
        self,
        query: str,
        *,
        as_of: When = None,
        known_at: When = None,
        limit: int | None = None,
        timeout: float = TIMEOUT,
        memory_mb: int = MEMORY_MB,
    ) -> SqlParquet:
        """Like `sql`, as the bytes of a Parquet file."""
        limits = _limits(limit, timeout, memory_mb)
        return self._run_sql(query, "parquet", self._ask(as_of, known_at), limits).as_parquet()

    def _run_sql(self, query: str, form: Form, asked: AskedTime, limits: Limits) -> SqlReply:
        from query.sql.supervisor import SqlRequest, run_supervised

        if not query.strip():
            raise InvalidInputError("the query is empty")
        self._store.catalog.apply()  # here, so that catching up does not count against the limits
        request = SqlRequest(
            query=query.encode(errors="replace").decode(),
            form=form,
            limits=limits,
            asked=asked,
            access=self._access,
            store=os.fsencode(self.path),
            workspace=os.fsencode(self._store.log.workspace),
            rooms=self.settings.rooms,
        )
        return run_supervised(request)


def _limits(rows: int | None, seconds: float, megabytes: int, size: int | None = None) -> Limits:
    from query.sql.supervisor import Limits

    if not 0 < seconds <= _LONGEST_TIMEOUT:
        raise InvalidInputError(f"the timeout must be above 0 and at most {_LONGEST_TIMEOUT} s")
    return Limits(
        rows=None if rows is None else require_count(rows, "limit", least=0, most=10**12),
        result_bytes=None if size is None else require_count(size, "max_bytes", most=10**12),
        seconds=seconds,
        megabytes=require_count(megabytes, "the memory limit in MB", least=32, most=10**7),
    )
