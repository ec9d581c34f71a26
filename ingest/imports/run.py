"""One import: what it reads, where it writes, and what it has done so far."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct, field

from eventlog import times
from eventlog.errors import InvalidInputError
from eventlog.times import FOREVER
from ingest.batches import Batcher, Effect, Mutation
from ingest.erasure.late_text import Arrivals
from ingest.facts.claims import Claim, Draft, commit_draft, intervals_of
from ingest.imports.additions import ForeignCleaner, TextAddition
from ingest.mining.job import FileProblem, printable, reason_of
from ingest.operation import Operation
from ingest.text.chunker import Cleaner
from projections.catalog.view import CatalogView
from projections.facts.intervals import OPEN_END, OPEN_START, Bound, Triple
from projections.facts.names import cited_key, fact_key

FAULTS_NAMED = 5
VERB = "import"


class Imported(Struct, kw_only=True):
    format: str  # jsonl, mempalace or amcp
    added: int = 0  # events
    counts: dict[str, int] = field(default_factory=dict)  # what is new, by kind
    unchanged: int = 0  # events or records that the store already had
    erased: int = 0  # left out, because they were erased
    retired: int = 0  # drawers that mined text has taken over from
    redactions: int = 0
    embedded: int = 0
    files: list[str] = field(default_factory=list)
    problems: list[FileProblem] = field(default_factory=list)
    timezone: str | None = None  # of the store that a whole-history export was made from
    dry_run: bool = False
    operation: str | None = None  # None for JSONL, whose events keep their own
    notices: list[str] = field(default_factory=list)

    def count(self, kind: str, number: int = 1) -> None:
        self.counts[kind] = self.counts.get(kind, 0) + number

    def complain(self, path: object, reason: str) -> None:
        self.problems.append(FileProblem(printable(str(path)), printable(reason)))

    @contextmanager
    def passing_over(self, path: Path, place: str = "") -> Iterator[None]:
        """Reports a file, or a place in it, that cannot be read."""
        try:
            yield
        except (InvalidInputError, OSError) as error:
            self.complain(path, place + reason_of(error))


def modified_at(path: Path) -> int:
    return min(path.stat().st_mtime_ns // 1000, times.now())


@dataclass
class Faults:
    """What is wrong with a file that must be imported whole or not at all."""

    path: object
    count: int = 0
    named: tuple[str, ...] = ()

    def add(self, fault: str) -> None:
        self.count += 1
        self.named = (*self.named, fault)[:FAULTS_NAMED]

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except InvalidInputError as error:
            self.add(f"{place}: {error}")

    def raise_if_any(self) -> None:
        if self.count:
            more = f"; and {self.count - FAULTS_NAMED} more" * (self.count > FAULTS_NAMED)
            raise InvalidInputError(
                f"nothing was imported from {self.path}: {'; '.join(self.named)}{more}"
            )


class ImportRun:
    def __init__(
        self, operation: Operation, cleaner: Cleaner, dry_run: bool, progress: Callable[[int], None]
    ) -> None:
        self.operation = operation
        self.cleaner = ForeignCleaner(cleaner)
        self.zone = operation.store.zone
        self.report = Imported(format="", dry_run=dry_run)
        self.progress = progress
        self.arrivals = Arrivals()
        self._batcher = Batcher(operation, self._count, dry_run=dry_run)

    def write(self, changes: Iterable[Mutation]) -> None:
        for change in changes:
            characters = len(change.whole.text) if isinstance(change, TextAddition) else 0
            self._batcher.add(change, characters)
        self._batcher.flush()

    def write_facts(self, claims: Sequence[Claim], *, are_ours: bool = False) -> list[Claim]:
        """Returns those that changed anything. One imported before is never asserted again.

        With `are_ours` the claims came out of a mnemolog store, so what was written here stands.
        """
        report, ordered = self.report, sorted(claims, key=lambda c: (_end(c).at, _start(c).at))

        def fill(draft: Draft) -> tuple[int, list[Claim], int]:
            kept = [
                claim for claim in ordered if not _is_erased(draft.graph.visibility.view, claim)
            ]
            still_open = {(draft.triple(c), _start(c).at) for c in kept if c.end is None}
            changed = [claim for claim in kept if _draft_claim(draft, claim, still_open, are_ours)]
            events = len(draft.changes)
            if report.dry_run:
                draft.changes.clear()
            return len(kept), changed, events

        if not claims:
            return []
        (kept, changed, events), is_written = commit_draft(self.operation, ordered, fill)
        report.added += events
        report.erased += len(claims) - kept
        report.unchanged += kept - len(changed)
        if changed:
            report.count("facts", len(changed))
        if is_written:
            report.operation = self.operation.id
        return changed

    def _count(self, effects: list[Effect | None]) -> None:
        report = self.report
        report.operation = self._batcher.written or report.operation
        for effect in filter(None, effects):
            self.arrivals.note(effect.payloads)
            report.added += len(effect.payloads)
            report.redactions += sum(getattr(p, "redactions", 0) for p in effect.payloads)
            if effect.payloads:
                report.count(effect.counted_as)
            elif effect.erased:
                report.erased += 1
            else:
                report.unchanged += 1
        self.progress(report.added)


def _draft_claim(
    draft: Draft, claim: Claim, still_open: set[tuple[Triple, int]], are_ours: bool
) -> bool:
    triple, start, end = draft.triple(claim), _start(claim), _end(claim)
    events = draft.histories(triple).get(triple, [])
    if are_ours and any(
        event.verb != VERB and event.valid_from < end.at and start.at < event.valid_to
        for event in events
    ):
        return False
    imported = [event for event in events if event.verb == VERB]
    ends = {e.valid_to for e in imported if e.asserted and e.valid_from == start.at}
    if end.at in ends:
        return False
    draft.make_true(claim, VERB, start, end)
    if FOREVER in ends and (triple, start.at) not in still_open:
        # It was open when last imported, and has been closed since.
        later = [e.start for e in events if e.asserted and e.valid_from >= end.at]
        until = min(later, key=lambda bound: bound.at, default=OPEN_END)
        for interval in intervals_of({triple: events}):
            if end.at < until.at and interval.holds(end.at):
                draft.make_false(interval, claim, VERB, end, until)
    return True


def _is_erased(view: CatalogView, claim: Claim) -> bool:
    key = fact_key(claim.subject, claim.predicate, claim.object, claim.wing)
    if view.value("SELECT 1 FROM erased WHERE key = ?", [key]):
        return True
    cited = [cited_key(source) for source in claim.sources]
    return bool(cited) and all(key and view.is_erased(key) for key in cited)


def _start(claim: Claim) -> Bound:
    return claim.start or OPEN_START


def _end(claim: Claim) -> Bound:
    return claim.end or OPEN_END
