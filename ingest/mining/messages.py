"""What the log needs in order to hold one message as a transcript shows it."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec import structs

from eventlog.details import Details, details_in
from eventlog.events import ChunkAdded, ChunkRestored, ChunkRetired, Pinned
from eventlog.keys import KEY_LENGTH, derive_key
from eventlog.times import FOREVER
from ingest.batches import Effect, StoredState
from ingest.mining.job import UPDATED
from ingest.text.chunker import Cleaned, chunks_of
from projections.catalog.items import (
    Item,
    Revision,
    best_original,
    details_of,
    fate_of,
    item_of,
    revisions_of,
    winning_revision,
)

REFILED = "refiled_from"


@dataclass(slots=True)
class MessageSeen:
    """It gathers details while it waits for its batch."""

    id: str  # the source's
    whole: ChunkAdded  # without `extra`
    cleaned: Cleaned
    metadata: dict[str, str]
    details: Details
    own_keys: dict[str, str]  # of its transcript: a key that was taken, and the one used instead
    part_of: str | None = None  # a key
    lengths: Sequence[int] | None = None  # of its chunks, if it has been cut already
    result: "MessageSeen | None" = None
    is_waiting: bool = False

    def effect(self, state: StoredState) -> Effect | None:
        self.is_waiting = False
        key, known = self._place(state)
        if state.is_erased(key):
            return None
        whole, details = self.whole, self.details
        if key != whole.key:
            self.own_keys[whole.key] = key
        if self.result:
            details = structs.replace(details, result=self.result._place(state)[0])
        whole = structs.replace(whole, key=key, extra=_extra(self.metadata, details))
        if known and (before := best_original(known)):
            return self._again(state, whole, details_in(whole.extra), known, before.header)
        if self.part_of:
            outer = self.own_keys.get(self.part_of, self.part_of)
            item = item_of(outer, state.entries(outer))
            if state.is_erased(outer) or (item and _is_cut(state, item)):
                return None
            whole = structs.replace(whole, wing=item.wing) if item else whole
        return self._added(state, whole)

    def _again(
        self,
        state: StoredState,
        whole: ChunkAdded,
        details: Details,
        known: list[Revision],
        before: ChunkAdded,
    ) -> Effect | None:
        """The same words are stored again only if they come with something new."""
        if (whole.parser or 0) < (before.parser or 0):
            return None  # they could never win
        whole, metadata = structs.replace(whole, wing=before.wing), self.metadata
        is_newer = (whole.parser or 0) > (before.parser or 0)
        if refiled := msgspec.json.decode(before.extra or "{}").get(REFILED):
            metadata = metadata | {REFILED: refiled}
        is_copy = whole.conversation != before.conversation or whole.inferred
        if is_copy and whole.revision == before.revision and not _is_earlier(whole, before):
            whole = structs.replace(whole, valid_from=before.valid_from, inferred=before.inferred)
            if whole.conversation != before.conversation:
                whole = structs.replace(
                    whole, conversation=before.conversation, position=before.position
                )
        after = (best_original([*known, Revision(FOREVER, whole)]) or known[0]).header
        had = details_of(known)
        details = details if is_newer else had.merged(details)
        whole = structs.replace(whole, extra=_extra(metadata, details))
        if after.revision != before.revision:
            return self._added(state, whole, retired=before.parts)
        if all(revision.header.revision != whole.revision for revision in known):
            return self._added(state, whole)
        if after.valid_from != before.valid_from and not whole.inferred:
            return self._added(state, whole)
        is_relabelled = (after.speaker, after.position) != (before.speaker, before.position)
        # A subagent's own file takes over from its parent's copy, so that its path erases this.
        source = whole.source if is_newer and details.agent else before.source
        is_news = details != had or is_relabelled or source != before.source
        if whole.parser != after.parser or not is_news:
            return None
        whole = structs.replace(whole, room=before.room, source=source)
        is_counted = any(e.operation in ("", state.operation) for e in state.entries(whole.key))
        return Effect(self._planned(state, whole), counted_as="" if is_counted else UPDATED)

    def _added(self, state: StoredState, whole: ChunkAdded, retired: int = 0) -> Effect:
        chunks = self._planned(state, whole)
        return Effect(chunks, len(chunks), retired, whole.wing, self.cleaned)

    def _planned(self, state: StoredState, whole: ChunkAdded) -> list[ChunkAdded]:
        chunks = chunks_of(whole, self.lengths)
        state.plan(structs.replace(chunks[0], text=""))
        return chunks

    def _place(self, state: StoredState) -> tuple[str, list[Revision]]:
        """Its key, and what is stored there. An unrelated conversation may have taken its id."""
        whole = self.whole
        if state.is_new(whole.key):
            return whole.key, []
        entries = state.entries(whole.key)
        known, own_key = revisions_of(entries), derive_key(whole.key, whole.conversation or "")
        if whole.kind == "title" and self.part_of and fate_of(entries).hidden == "replaced":
            return own_key, revisions_of(state.entries(own_key))  # a withdrawal is for good
        if any(revision.header.conversation == whole.conversation for revision in known):
            return whole.key, known
        if not known and not state.is_erased(whole.key):
            return whole.key, known
        own = revisions_of(state.entries(own_key))
        if own or (known and not any(self._is_fork_of(state, each.header) for each in known)):
            return own_key, own
        return whole.key, known

    def _is_fork_of(self, state: StoredState, other: ChunkAdded) -> bool:
        whole = self.whole
        if other.revision == whole.revision:
            # An id such as "u1" is no proof, but a fork that has such ids keeps the time.
            is_unique = len(self.id) >= KEY_LENGTH
            return is_unique or whole.inferred or whole.valid_from == other.valid_from
        if other.parser == whole.parser and whole.kind != "tool_result":
            return False
        # Two parsers may cut one record differently, and only one copy may have all its output.
        ours, theirs = whole.text, state.view.whole_text(other)
        return bool(theirs) and (_longest_line(ours) in theirs or _longest_line(theirs) in ours)


def _is_cut(state: StoredState, item: Item) -> bool:
    """A call's erased result may have been drawn from all that happened inside the call."""
    result = item.details.result
    return is_censored(item) or bool(result and state.is_erased(result))


def _extra(metadata: Mapping[str, str], details: Details) -> str | None:
    members = {**metadata, **msgspec.to_builtins(details)} if metadata else details
    extra = msgspec.json.encode(members).decode()
    return None if extra == "{}" else extra


def _is_earlier(one: ChunkAdded, other: ChunkAdded) -> bool:
    return not one.inferred and (other.inferred or (one.valid_from or 0) < (other.valid_from or 0))


def _longest_line(text: str) -> str:
    return max(text[:1000].split("\n"), key=len).strip()


def _is_edited(item: Item) -> bool:
    return item.revision is not None and item.revision.header.verb == "edit"


def is_censored(item: Item) -> bool:
    return item.fate.hidden == "forgotten" or _is_edited(item)


class MessageWithdrawn(NamedTuple):
    """What should never have been stored goes, unless the user has edited or pinned it."""

    key: str
    conversations: Container[str]  # those of its transcript, since an id may be another's too

    def effect(self, state: StoredState) -> Effect | None:
        item = item_of(self.key, state.entries(self.key))
        if not (item and item.revision) or item.fate.hidden or _is_edited(item):
            return None
        is_pinned = any(isinstance(entry.payload, Pinned) for entry in item.entries)
        if is_pinned or item.revision.header.conversation not in self.conversations:
            return None
        retirement = ChunkRetired(key=self.key, reason="replaced")
        state.plan(retirement)
        return Effect([retirement], retired=item.revision.header.parts)


class BranchSeen(NamedTuple):
    """A transcript shows a message as abandoned, or as live. The later transcript is right.

    A retirement or a return is recorded even where it changes nothing yet, since an older copy of
    the transcript may be mined later, here or on another machine.
    """

    key: str
    abandoned: bool
    last_times: Mapping[str, int]  # of each conversation in that transcript
    resumed_after: int | None
    own_keys: Mapping[str, str]

    def effect(self, state: StoredState) -> Effect | None:
        key = self.own_keys.get(self.key, self.key)
        entries = state.entries(key)
        revision, fate = winning_revision(revisions_of(entries)), fate_of(entries)
        if fate.hidden not in (None, "abandoned") or state.is_erased(key):
            return None
        seen = self.last_times.get(revision.header.conversation or "") if revision else None
        seen = max(self.last_times.values(), default=0) if seen is None else seen
        if self.abandoned:
            if fate.hidden or seen < fate.hidden_at:
                return None
            retirement = ChunkRetired(key=key, reason="abandoned", valid_from=seen)
            state.plan(retirement)
            return Effect([retirement], retired=revision.header.parts if revision else 0)
        is_due = bool(fate.hidden)
        if self.resumed_after is not None:
            is_due |= fate.hidden_at <= self.resumed_after
            seen += 1  # going back adds no message, and a tie would hide both branches
        if not (revision and is_due and seen > fate.hidden_at):
            return None
        restoration = ChunkRestored(key=key, valid_from=seen)
        state.plan(restoration)
        return Effect([restoration])
