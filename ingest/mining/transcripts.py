"""Feeds one transcript's records to the batches."""

from collections import Counter
from functools import cached_property

import msgspec

from eventlog.events import ChunkAdded, ChunkRetired, type_name
from eventlog.keys import derive_key
from ingest.mining.batching import Batcher, FileRun
from ingest.mining.messages import BranchSeen, MessageSeen
from ingest.mining.report import MineOptions, MineReport, printable
from ingest.mining.wings import Router
from ingest.sources.records import Abandoned, Ignored, Message, Problem, Resumed
from ingest.sources.registry import Transcript
from ingest.texts import MAX_NAME_LENGTH, Cleaner, revision_of
from projections.store import Store

PROBLEMS_NAMED = 20
SHORT_FIELD = 1_000


class TranscriptMiner:
    def __init__(
        self,
        store: Store,
        batcher: Batcher,
        router: Router,
        cleaner: Cleaner,
        options: MineOptions,
        report: MineReport,
    ) -> None:
        self._store = store
        self._batcher = batcher
        self._router = router
        self._cleaner = cleaner
        self._options = options
        self._report = report
        self._fields: dict[str, str] = {}

    def mine(self, transcript: Transcript, run: FileRun, modified: int) -> tuple[int, int]:
        """Returns how many messages and how many problems it holds."""
        messages = problems = 0
        last_times: dict[str, int] = {}
        branches: dict[str, bool] = {}
        resumed: dict[str, int] = {}
        ignored: Counter[str] = Counter()
        source = printable(transcript.source)
        self._fields.clear()
        begun: set[str] = set()
        for record in self._router.with_projects(transcript.records()):
            match record:
                case Message(at=int(at)) if any(a <= at < b for a, b in self._options.leave_out):
                    ignored["said while capture was paused"] += 1
                case Message(text=text) if text:
                    if record.conversation not in begun:
                        begun.add(record.conversation)
                        record = self._noting_project(record)
                    seen = self._message(record, transcript, source, modified)
                    messages += 1
                    if record.at is not None:
                        name = seen.whole.conversation or ""
                        last_times[name] = max(record.at, last_times.get(name, record.at))
                    if seen.whole.key in self._ever_abandoned:
                        branches.setdefault(seen.whole.key, False)
                    self._batcher.add(seen, run, len(text))
                case Abandoned():
                    branches[derive_key(transcript.format, record.id)] = True
                case Resumed():
                    resumed[key := derive_key(transcript.format, record.id)] = record.after
                    branches.setdefault(key, False)
                case Ignored():
                    ignored[printable(record.label)] += 1
                case Problem():
                    problems += 1
                    if problems <= PROBLEMS_NAMED:
                        self._report.complain(source, record.reason)
        if problems > PROBLEMS_NAMED:
            self._report.complain(source, f"and {problems - PROBLEMS_NAMED} more problems")
        for key, abandoned in branches.items() if messages else ():
            self._ever_abandoned.add(key)
            self._batcher.add(BranchSeen(key, abandoned, last_times, resumed.get(key)), run)
        self._report.ignored = dict(ignored + Counter(self._report.ignored))
        return messages, problems

    @cached_property
    def _ever_abandoned(self) -> set[str]:
        with self._store.reading() as view:
            rows = view.rows("SELECT key FROM entries WHERE type = ?", [type_name(ChunkRetired)])
        return {key for (key,) in rows}

    def _noting_project(self, first: Message) -> Message:
        """Lets the hooks send the project's later conversations to the same wing."""
        if not first.project or self._options.wing in (None, first.project):
            return first
        metadata = {**first.metadata, "refiled_from": first.project}
        return msgspec.structs.replace(first, metadata=metadata)

    def _field(self, value: str) -> str:
        """Names and paths repeat on every line, so each is cleaned once."""
        if len(value) > SHORT_FIELD:
            return self._cleaner.field(value)
        if value not in self._fields:
            if len(self._fields) > 10_000:
                self._fields.clear()
            self._fields[value] = self._cleaner.field(value)
        return self._fields[value]

    def _name(self, value: str) -> str:
        return self._field(value)[:MAX_NAME_LENGTH]

    def _message(
        self, message: Message, transcript: Transcript, source: str, modified: int
    ) -> MessageSeen:
        cleaned = self._cleaner.clean(message.text, tool_output=message.kind == "tool_result")
        details = {self._field(k): self._field(v) for k, v in message.metadata.items()}
        whole = ChunkAdded(
            key=derive_key(transcript.format, message.id),
            revision=revision_of(message.kind, message.role, cleaned.text),
            text=cleaned.text,
            length=len(cleaned.text),
            kind=message.kind,
            verb="mine",
            role=message.role,
            speaker=self._name(message.speaker),
            wing=self._router.wing(self._name(message.project or transcript.format)),
            room=self._options.room or (self._name(message.room) if message.room else None),
            source=self._field(source),
            source_format=transcript.format,
            parser=transcript.parser,
            conversation=self._field(message.conversation),
            position=message.position,
            valid_from=modified if message.at is None else message.at,
            inferred=message.inferred or message.at is None,
            redactions=cleaned.redactions,
            extra=msgspec.json.encode(details).decode() if details else None,
        )
        return MessageSeen(whole, cleaned)
