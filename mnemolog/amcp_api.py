"""`Memory`'s methods behind the routes of the Agent Memory Continuity Protocol (AMCP)."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from eventlog.errors import InvalidInputError
from mnemolog.core import public, require_count
from mnemolog.search_api import SearchApi
from query.timeframe import named

if TYPE_CHECKING:
    from ingest.imports.amcp_requests import Dedupe, RecordsForgotten, RecordsStored
    from query.export.amcp_answers import Records, SessionRecords

MOST_RECORDS = 500


class AmcpApi(SearchApi):
    @public
    def amcp_remember(self, records: Sequence[Mapping[str, Any]]) -> RecordsStored:
        """Stores all the records, or none."""
        from ingest.imports.amcp_requests import Manner, store_records

        return store_records(self._operation(), self._cleaner, records, Manner(remembering=True))

    @public
    def amcp_import(
        self,
        records: Sequence[Mapping[str, Any]] | str,
        *,
        preserve_ids: bool = True,
        preserve_timestamps: bool = True,
        preserve_origin: bool = True,
        dedupe: Dedupe = None,
    ) -> RecordsStored:
        """Stores records, given as a list or as JSON or JSONL, and says which it skipped."""
        from ingest.imports.amcp_requests import Manner, store_records

        if dedupe not in (None, True, False, "id", "content_hash"):
            raise InvalidInputError("dedupe must be true, false, id or content_hash")
        manner = Manner(
            preserve_ids=preserve_ids,
            preserve_timestamps=preserve_timestamps,
            preserve_origin=preserve_origin,
            dedupe=dedupe,
        )
        return store_records(self._operation(), self._cleaner, records, manner)

    @public
    def amcp_forget(self, *ids: str, deletion_source: str | None = None) -> RecordsForgotten:
        """Like `forget`, as one operation. It takes whole ids only."""
        from ingest.imports.amcp_requests import forget_records

        source = deletion_source and self._cleaner.field(deletion_source)
        return forget_records(self._operation(), ids, source)

    @public
    def amcp_recall(
        self,
        query: str,
        *,
        wing: str | None = None,
        session: str | None = None,
        types: Collection[str] = (),
        limit: int = 10,
    ) -> Records:
        """A search's hits as records. An empty query gives the latest."""
        from query.export.amcp_answers import recall
        from query.search.question import Question

        require_count(limit, "limit", most=MOST_RECORDS)
        filters = named(wing=self._wing(wing), conversation=session)
        text = query.encode(errors="replace").decode().strip()
        question = Question(text, filters, limit)
        if text:
            return self._searched(question, self._ask(), partial(recall, types=types))
        with self._read() as reader:
            return recall(reader, question, types)

    @public
    def amcp_export(self, *, wing: str | None = None, types: Collection[str] = ()) -> Records:
        """What `export` writes in this format. Unlike that, it is open to a confined caller."""
        from query.export.amcp import all_records
        from query.export.amcp_answers import Records

        with self._read() as reader:
            records = all_records(reader.within(wing))
            found = Records([record for record in records if not types or record["type"] in types])
            if reader.has_gaps:
                found.notices.append("part of the log cannot be read: run `mnemolog verify`")
            return found

    @public
    def amcp_sessions(self, *, wing: str | None = None, limit: int = 20) -> Records:
        """A summary of each conversation, the latest first."""
        from query.export.amcp_answers import sessions

        require_count(limit, "limit", most=MOST_RECORDS)
        with self._read() as reader:
            return sessions(reader, named(wing=self._wing(wing)), limit)

    @public
    def amcp_session(self, id: str, *, wing: str | None = None) -> SessionRecords:
        """One conversation's summary and records."""
        from query.export.amcp_answers import session

        with self._read() as reader:
            return session(reader, named(wing=self._wing(wing), conversation=id))
