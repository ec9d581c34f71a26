"""One import: where it writes, and what it has done so far."""

from collections.abc import Callable, Iterable

from eventlog.events import Payload
from ingest.importing.cleaning import ForeignCleaner
from ingest.importing.drafts import Draft, Outcome, TextDraft
from ingest.importing.report import Imported
from ingest.mining.batching import BATCH_CHANGES, BATCH_CHARACTERS, State
from ingest.operation import Operation
from ingest.texts import Cleaner
from projections.catalog.records import Entry
from projections.catalog.view import CatalogView


class Run:
    def __init__(
        self, operation: Operation, cleaner: Cleaner, dry_run: bool, progress: Callable[[int], None]
    ) -> None:
        self.operation = operation
        self.cleaner = ForeignCleaner(cleaner)
        self.zone = operation.store.zone
        self.report = Imported(format="", dry_run=dry_run)
        self.progress = progress
        self._rehearsed: dict[str, list[Entry]] = {}  # what a dry run would have stored

    def write(self, drafts: Iterable[Draft]) -> None:
        """Stores what is new in another tool's records, in batches of bounded size."""
        batch: list[Draft] = []
        characters = 0
        for draft in drafts:
            batch.append(draft)
            characters += len(draft.whole.text) if isinstance(draft, TextDraft) else 0
            if characters >= BATCH_CHARACTERS or len(batch) >= BATCH_CHANGES:
                self._commit(batch)
                batch, characters = [], 0
        self._commit(batch)

    def _commit(self, batch: list[Draft]) -> None:
        report = self.report
        outcomes: list[Outcome] = []

        def plan(view: CatalogView) -> list[Payload]:
            state = State(view, self._rehearsed if report.dry_run else {})
            outcomes[:] = [draft.outcome(state) for draft in batch]
            return [] if report.dry_run else [p for each in outcomes for p in each.payloads]

        if self.operation.commit(plan):
            report.operation = self.operation.id
        for draft, outcome in zip(batch, outcomes, strict=True):
            report.added += len(outcome.payloads)
            report.redactions += sum(getattr(p, "redactions", 0) for p in outcome.payloads)
            if outcome.payloads:
                report.count(draft.counted_as)
            elif outcome.erased:
                report.erased += 1
            elif outcome.is_record:
                report.unchanged += 1
        self.progress(report.added)
