"""What a transcript's messages change in the log."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import structs

from eventlog.events import ChunkAdded, ChunkRestored, ChunkRetired
from eventlog.folding import FOREVER
from ingest.mining.batching import Effect, State
from ingest.texts import Cleaned, chunks_of
from projections.catalog.rules import Revision, fate_of, revisions_of, winning_revision


class MessageSeen(NamedTuple):
    whole: ChunkAdded
    cleaned: Cleaned

    def effect(self, state: State) -> Effect | None:
        whole, retired = self.whole, 0
        if state.view.is_erased(whole.key):
            return None
        known = revisions_of(state.entries(whole.key))
        if before := winning_revision(known):
            after = winning_revision([*known, Revision(FOREVER, whole)]) or before
            replaces = after.header.revision != before.header.revision
            redates = after.header.valid_from != before.header.valid_from and not whole.inferred
            is_known = any(revision.header.revision == whole.revision for revision in known)
            if is_known and not (replaces or redates):
                return None
            retired = before.header.parts if replaces else 0
            whole = structs.replace(whole, wing=before.header.wing)
        chunks = chunks_of(whole)
        state.plan(structs.replace(chunks[0], text=""))
        return Effect([*chunks], len(chunks), retired, whole.wing, self.cleaned)


class BranchSeen(NamedTuple):
    """A transcript shows a message as abandoned, or as live. The later transcript is right.

    A retirement or a return is recorded even where it changes nothing yet, since an older copy of
    the transcript may be mined later, here or on another machine.
    """

    key: str
    abandoned: bool
    last_times: Mapping[str, int]  # of each conversation in that transcript
    resumed_after: int | None = None

    def effect(self, state: State) -> Effect | None:
        entries = state.entries(self.key)
        revision, fate = winning_revision(revisions_of(entries)), fate_of(entries)
        if fate.hidden not in (None, "abandoned") or state.view.is_erased(self.key):
            return None
        seen = self.last_times.get(revision.header.conversation or "") if revision else None
        seen = max(self.last_times.values(), default=0) if seen is None else seen
        if self.abandoned:
            if fate.hidden or seen < fate.hidden_at:
                return None
            retirement = ChunkRetired(key=self.key, reason="abandoned", valid_from=seen)
            state.plan(retirement)
            return Effect([retirement], retired=revision.header.parts if revision else 0)
        is_due = bool(fate.hidden)
        if self.resumed_after is not None:
            is_due |= fate.hidden_at <= self.resumed_after
            seen += 1  # going back adds no message, and a tie would hide both branches
        if not (revision and is_due and seen > fate.hidden_at):
            return None
        restoration = ChunkRestored(key=self.key, valid_from=seen)
        state.plan(restoration)
        return Effect([restoration])
