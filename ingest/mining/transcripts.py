"""What a transcript's records change in the log."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec import structs

from eventlog.details import Details, Request
from eventlog.events import ChunkAdded
from eventlog.keys import KEY_LENGTH, derive_key
from ingest.mining.bookmarks import Bookmarks
from ingest.mining.copies import Copies
from ingest.mining.gaps import Gaps, Surroundings
from ingest.mining.job import PAUSED, FileRun, MineJob, printable
from ingest.mining.messages import REFILED, BranchSeen, MessageSeen, MessageWithdrawn
from ingest.mining.preparer import CleanedFields, PreparedMessage, PreparedUsage
from ingest.mining.removals import Removals, Vicinity
from ingest.mining.router import Router, Trail
from ingest.mining.titles import TitleClaimed, TitleDisowned
from ingest.sources.registry import Transcript
from ingest.sources.source import (
    Abandoned,
    Bookmark,
    Ignored,
    Message,
    Outcome,
    Problem,
    Resumed,
    Usage,
    Withdrawn,
)
from ingest.text.chunker import MAX_NAME_LENGTH, revision_of
from projections.catalog.database import retired_as

PROBLEMS_NAMED = 20
# A conversation, and whether secondhand. Such a message may give way, and its requests with it.
_Strand = tuple[str, bool]


class _Carriers:
    """Gives the messages of a transcript the results, outcomes and tokens that follow them."""

    _send: Callable[[MessageSeen], None]

    def __init__(self) -> None:
        self._open_calls: dict[tuple[str, str], MessageSeen] = {}
        self._slow: set[tuple[str, str]] = set()  # their output may go on after their outcome
        self._last: dict[_Strand, MessageSeen] = {}
        self._paying: dict[_Strand, tuple[str, MessageSeen]] = {}  # the last request, its carrier
        self._early: dict[_Strand, list[Request]] = defaultdict(list)
        self._latest: _Strand = ("", False)  # that of the last message
        # Claude Code may write a refused call's result on the line before the call.
        self._unclaimed: tuple[tuple[str, str], MessageSeen, list[Outcome]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_send": None}

    def start(self, send: Callable[[MessageSeen], None]) -> None:
        """Those from before a bookmark have left with their batch."""
        self._send = send
        paying = (carrier for _, carrier in self._paying.values())
        for seen in (*self._open_calls.values(), *self._last.values(), *paying):
            seen.is_waiting = False

    def add(self, message: Message, seen: MessageSeen) -> None:
        self._latest = strand = message.conversation, message.secondhand
        self._last[strand] = seen
        if message.continues:
            self._continue((message.conversation, message.continues), seen)
        unclaimed, self._unclaimed = self._unclaimed, None
        if message.call_id is not None:
            name = (message.conversation, message.call_id)
            if message.kind == "tool_call":
                self._open_calls[name] = seen
                if unclaimed and unclaimed[0] == name:
                    seen.result = unclaimed[1]
                    for outcome in unclaimed[2]:
                        self.end(outcome)
            elif (call := self._open_calls.get(name)) and not call.result:
                call.result = seen
                self._changed(name)
            elif len(message.call_id) >= KEY_LENGTH:  # a short id may be used again
                self._unclaimed = name, seen, []
        self._send(seen)
        for request in self._early.pop(strand, ()):
            self.spend(strand, request)

    def end(self, outcome: Outcome) -> None:
        if call := self._open_calls.get(name := (outcome.conversation, outcome.call_id)):
            ending = Details(failed=outcome.failed, exit_code=outcome.exit_code)
            call.details = call.details.merged(ending)
            self._changed(name)
        elif self._unclaimed and self._unclaimed[0] == name:
            self._unclaimed[2].append(outcome)

    def spend(self, strand: _Strand, request: Request) -> None:
        if strand not in self._last:
            self._early[strand].append(request)
            return
        if strand not in self._paying or self._paying[strand][0] != request.id:
            self._paying[strand] = request.id, self._last[strand]
        carrier = self._paying[strand][1]
        carrier.details = carrier.details.merged(Details(requests=(request,)))
        self._send(carrier)

    def withdraw(self, key: str) -> None:
        """The next message takes over the requests of one that is going."""
        strand = self._latest
        if (last := self._last.get(strand)) and last.whole.key == key:
            self._early[strand] += self._last.pop(strand).details.requests
            self._paying.pop(strand, None)

    def _continue(self, name: tuple[str, str], output: MessageSeen) -> None:
        if call := self._open_calls.get(name):
            self._slow.add(name)
            if call.result:
                earlier = (*call.details.earlier_results, call.result.whole.key)
                call.details = structs.replace(call.details, earlier_results=earlier)
            call.result = output
            self._send(call)

    def _changed(self, name: tuple[str, str]) -> None:
        call = self._open_calls[name]
        has_ended = call.details.exit_code if call.details.command else call.details.failed
        if call.result and has_ended is not None and name not in self._slow:
            del self._open_calls[name]
        self._send(call)


@dataclass
class _Progress:
    """All that a transcript's records so far mean for the later ones, and for the report."""

    messages: int = 0
    problems: int = 0
    complaints: list[str] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)
    unread: Counter[str] = field(default_factory=Counter)
    keys: list[str] = field(default_factory=list)  # of the messages, if it may get a bookmark
    last_times: dict[str, int] = field(default_factory=dict)
    branches: dict[str, bool] = field(default_factory=dict)  # whether each key is abandoned
    resumed: dict[str, int] = field(default_factory=dict)
    withdrawn: set[str] = field(default_factory=set)
    former: set[str] = field(default_factory=set)  # conversations that withdrawn ones were in
    own_keys: dict[str, str] = field(default_factory=dict)
    begun: dict[str, str] = field(default_factory=dict)  # each conversation's name in the log
    carriers: _Carriers = field(default_factory=_Carriers)
    surroundings: Surroundings = field(default_factory=Surroundings)
    vicinity: Vicinity = field(default_factory=Vicinity)
    trail: Trail = field(default_factory=list)


class TranscriptMiner:
    """Turns each record of a transcript into a change."""

    def __init__(self, job: MineJob, router: Router, recipe: str) -> None:
        self._job = job
        self._router = router
        self._removals = Removals(job.store)
        self._bookmarks = Bookmarks(job.store, lambda: (recipe, job.cleaner, len(self._removals)))
        self.copies = Copies(job)
        self._fields = CleanedFields(job.cleaner)
        self._field = self._fields.__getitem__

    def mine(self, transcript: Transcript, run: FileRun, modified: int) -> tuple[int, int]:
        """Returns how many messages and how many problems it holds."""
        report, source = self._job.report, printable(transcript.source)
        transcript, state = self._resume(transcript, run)
        for reason in state.complaints:
            report.complain(source, reason)
        try:
            self._take_records(transcript, run, modified, state)
        finally:
            _add_counts(report.unread, state.unread)
        if state.problems > PROBLEMS_NAMED:
            report.complain(source, f"and {state.problems - PROBLEMS_NAMED} more problems")
        for key, abandoned in state.branches.items() if state.messages else ():
            self._ever_abandoned.add(key)
            after = state.resumed.get(key)
            self._job.add(BranchSeen(key, abandoned, state.last_times, after, state.own_keys), run)
        conversations = {*state.begun.values(), *state.former}
        for key in sorted(state.withdrawn):
            self._job.add(MessageWithdrawn(key, conversations), run, about=key)
        _add_counts(report.ignored, state.ignored)
        # Nothing tells when those pauses have changed.
        run.may_bookmark &= not (self._job.options.message_pauses and state.ignored[PAUSED])
        return state.messages, state.problems

    def _resume(self, transcript: Transcript, run: FileRun) -> tuple[Transcript, _Progress]:
        rest, kept = self._bookmarks.resume(transcript, run)
        if kept is None:
            return rest, _Progress()
        state: _Progress = pickle.loads(kept[0])
        state.own_keys.update(kept[1])
        # Another copy of the transcript may have abandoned some since.
        for key in filter(self._ever_abandoned.__contains__, state.keys):
            state.branches.setdefault(key, False)
        return rest, state

    def _take_records(
        self, transcript: Transcript, run: FileRun, modified: int, state: _Progress
    ) -> None:
        def send(seen: MessageSeen) -> None:
            """Again, if its batch left before its last details came."""
            if not seen.is_waiting:
                seen.is_waiting = True
                self._job.add(seen, run, len(seen.whole.text), seen.whole.key)

        source, carriers = printable(transcript.source), state.carriers
        carriers.start(send)
        gaps = Gaps(self._job.options, modified, state.surroundings)
        stored_otherwise = self.copies.filter_for(transcript, run, state.begun)
        records = self._removals.applied_to(transcript.records(), transcript.format, state.vicinity)
        for record in self._router.routing(records, state.trail):
            match record:
                case Message() if gaps.holds(record):
                    state.ignored[PAUSED] += 1
                case Message() if reason := stored_otherwise(record):
                    state.messages += 1
                    state.ignored[reason] += 1
                case Message(text=text) if text:
                    if record.conversation not in state.begun:
                        state.begun[record.conversation] = self._field(record.conversation)
                        record = self._noting_project(record)
                    seen = self._message(record, transcript, source, modified, state.own_keys)
                    key = seen.whole.key
                    state.messages += 1
                    if record.at is not None:
                        self._job.note_time(record.at, source, run)
                        name, last = seen.whole.conversation or "", state.last_times
                        last[name] = max(record.at, last.get(name, record.at))
                    if key in self._ever_abandoned:
                        state.branches.setdefault(key, False)
                    if run.may_bookmark:
                        state.keys.append(key)
                    state.withdrawn.discard(key)
                    if record.kind == "title" and seen.part_of:
                        claim = TitleClaimed(key, seen.part_of, state.begun[record.conversation])
                        self._job.add(claim, run, about=key)
                    carriers.add(record, seen)
                case Outcome():
                    carriers.end(record)
                case Usage(conversation=name, request=request) if not gaps.holds_time(
                    name, request.at or 0
                ):
                    is_clean = isinstance(record, PreparedUsage)
                    request = request if is_clean else self._fields.within(request)
                    carriers.spend((name, record.secondhand), request)
                case Abandoned():
                    state.branches[derive_key(transcript.format, record.id)] = True
                case Resumed():
                    state.resumed[key := derive_key(transcript.format, record.id)] = record.after
                    state.branches.setdefault(key, False)
                case Withdrawn(id=id, unless_with=str(other)):
                    key, other_key = (derive_key(transcript.format, each) for each in (id, other))
                    # Alone in its file, it was stored as a conversation named after that message.
                    holders = {*state.begun.values(), other}
                    self._job.add(TitleDisowned(key, other_key, holders), run, about=key)
                case Withdrawn():
                    if record.was_in:
                        state.former.add(self._field(record.was_in))
                    state.withdrawn.add(key := derive_key(transcript.format, record.id))
                    carriers.withdraw(key)
                case Ignored():
                    state.ignored[label := printable(record.label)] += 1
                    if record.unread:
                        state.unread[f"{transcript.format} {label}"] += 1
                case Problem():
                    state.problems += 1
                    if state.problems <= PROBLEMS_NAMED:
                        state.complaints.append(record.reason)
                        self._job.report.complain(source, record.reason)
                case Bookmark():
                    progress = pickle.dumps(state)
                    self._bookmarks.keep(transcript, run, record, progress, state.own_keys)

    @cached_property
    def _ever_abandoned(self) -> set[str]:
        with self._job.store.reading() as view:
            rows = view.rows(f"SELECT key FROM entries WHERE {retired_as('abandoned')}")
        return {key for (key,) in rows}

    def _noting_project(self, first: Message) -> Message:
        """Lets the hooks send the project's later conversations to the same wing."""
        if not first.project or self._job.options.wing in (None, first.project):
            return first
        metadata = {**first.metadata, REFILED: first.project}
        return structs.replace(first, metadata=metadata)

    def _message(
        self,
        message: Message,
        transcript: Transcript,
        source: str,
        modified: int,
        own_keys: dict[str, str],
    ) -> MessageSeen:
        kind, role, clean, lengths = message.kind, message.role, self._field, None
        if isinstance(message, PreparedMessage):
            cleaned, revision, lengths = message.cleaned, message.revision, message.lengths
            self._job.store.catalog.foreseen[revision, kind, role, message.speaker] = message.labels
            details = message.cleaned_details
        else:
            cleaned = self._job.cleaner.clean(message.text, tool_output=kind == "tool_result")
            revision = revision_of(kind, role, cleaned.text)
            details = self._fields.details(message.details)
        metadata = {clean(k): clean(v) for k, v in message.metadata.items()}
        whole = ChunkAdded(
            key=derive_key(transcript.format, message.id),
            revision=revision,
            text=cleaned.text,
            length=len(cleaned.text),
            kind=kind,
            verb="mine",
            role=role,
            speaker=clean(message.speaker)[:MAX_NAME_LENGTH],
            wing=clean(self._router.wing_for(message, transcript.format))[:MAX_NAME_LENGTH],
            room=self._job.options.room or clean(message.room or "")[:MAX_NAME_LENGTH] or None,
            source=clean(source),
            source_format=transcript.format,
            # The higher version wins, in any order of mining and of syncing.
            parser=transcript.parser - message.secondhand,
            conversation=clean(message.conversation),
            position=message.position,
            valid_from=modified if message.at is None else message.at,
            inferred=message.inferred or message.at is None,
            redactions=cleaned.redactions,
        )
        outer = message.part_of and derive_key(transcript.format, message.part_of)
        return MessageSeen(message.id, whole, cleaned, metadata, details, own_keys, outer, lengths)


def _add_counts(totals: dict[str, int], counts: Counter[str]) -> None:
    for name, count in counts.items():
        totals[name] = totals.get(name, 0) + count
