"""What another tool's record adds to the log, given what the store already holds."""

from itertools import count
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec import structs

from eventlog.events import ChunkAdded, ChunkRetired, Payload
from eventlog.folding import FOREVER
from eventlog.keys import derive_key
from ingest.importing.cleaning import ForeignCleaner
from ingest.mining.batching import State
from ingest.sources.values import as_dict
from ingest.texts import MAX_NAME_LENGTH, chunks_of, revision_of
from projections.catalog.rules import Revision, fate_of, revisions_of

# A piece that another tool cut from a file or a transcript. Mining the original retires it.
EXCERPT = "excerpt"
STAMP = "imported"


class Outcome(NamedTuple):
    payloads: list[Payload]
    erased: bool = False
    is_record: bool = True  # False for a pin or the like, which only adds to a record


class Draft(Protocol):
    @property
    def counted_as(self) -> str: ...

    def outcome(self, state: State) -> Outcome: ...


class TextDraft(NamedTuple):
    whole: ChunkAdded
    counted_as: str
    copy_of: str | None = None  # the key of the mined file that it was exported from

    @classmethod
    def of(
        cls,
        cleaner: ForeignCleaner,
        counted_as: str,
        *,
        text: str,
        details: dict[str, Any],
        modified: int | None,
        **fields: Any,
    ) -> "TextDraft":
        cleaned, fields = cleaner.clean(text), {n: cleaner.value(v) for n, v in fields.items()}
        for name in ("wing", "room", "speaker"):
            fields[name] = (fields.get(name) or "").strip()[:MAX_NAME_LENGTH] or None
        revision = revision_of(fields["kind"], fields.get("role"), cleaned.text)
        stamp = {STAMP: {"revision": revision, "modified": modified or 0}}
        whole = ChunkAdded(
            revision=revision,
            text=cleaned.text,
            length=len(cleaned.text),
            verb="import",
            redactions=cleaned.redactions,
            extra=msgspec.json.encode(cleaner.value(details) | stamp).decode(),
            **fields,
        )
        return cls(whole, counted_as)

    def outcome(self, state: State) -> Outcome:
        whole = self._under_live_key(state)
        if any(state.view.is_erased(key) for key in (whole.key, self.copy_of) if key):
            return Outcome([], erased=True)
        if self.copy_of and state.entries(self.copy_of):
            return Outcome([])
        if known := revisions_of(state.entries(whole.key)):
            if not self._updates(known):
                return Outcome([])
            whole = structs.replace(whole, verb="edit")
        chunks = chunks_of(whole)
        state.plan(structs.replace(chunks[0], text=""))
        return Outcome([*chunks])

    def _updates(self, known: list[Revision]) -> bool:
        """The other tool's later text replaces its earlier one, but never one written here."""
        stamps = [_stamp_of(header) for _, header in known]
        if None in stamps or known[-1].header.revision == self.whole.revision:
            return False
        latest, modified = max(filter(None, stamps), default=0), _stamp_of(self.whole) or 0
        is_old_text = any(header.revision == self.whole.revision for _, header in known)
        return modified > latest if is_old_text else modified >= latest

    def _under_live_key(self, state: State) -> ChunkAdded:
        """A retired excerpt stays retired, so one whose words are needed again gets a new key."""
        whole = self.whole
        for attempt in count():
            if whole.kind != EXCERPT or not _is_stranded(state, whole):
                break
            whole = structs.replace(whole, key=derive_key(self.whole.key, str(attempt)))
        return whole


def _stamp_of(header: ChunkAdded) -> int | None:
    """When the other tool last changed this text; None for one that was written or edited here."""
    stamp = as_dict(details_of(header).get(STAMP))
    modified = stamp.get("modified")
    return modified if stamp.get("revision") == header.revision and type(modified) is int else None


def _is_stranded(state: State, whole: ChunkAdded) -> bool:
    entries = state.entries(whole.key)
    fate = fate_of(entries)
    if fate.hidden != "replaced" and (fate.valid_to == FOREVER or fate.replaced_by):
        return False
    if all(header.revision != whole.revision for _, header in revisions_of(entries)):
        return True
    targets = [
        entry.payload.target or details_of(entry.payload).get("mined_as")
        for entry in entries
        if isinstance(entry.payload, ChunkRetired)
    ]
    return any(
        target and not state.entries(target) and not state.view.is_erased(target)
        for target in targets
    )


def details_of(payload: Payload) -> dict[str, Any]:
    return msgspec.json.decode(payload.extra or "{}", type=dict[str, Any])
