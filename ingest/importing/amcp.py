"""Stores AMCP records as notes, with their pins and their succession."""

from collections.abc import Iterator
from typing import NamedTuple

from eventlog import times
from eventlog.errors import InvalidInputError
from eventlog.events import ChunkRetired, Pinned, Unpinned
from eventlog.keys import derive_key
from eventlog.periods import parse_period
from ingest.facts.claims import Claim, ClaimMaker, end_of, start_of
from ingest.importing.amcp_reading import OwnFact, Record, read_records
from ingest.importing.drafts import EXCERPT, Outcome, TextDraft
from ingest.importing.facts import import_facts
from ingest.importing.files import Faults
from ingest.importing.run import Run
from ingest.mining.batching import State
from ingest.notes import DEFAULT_WING
from ingest.sources.source import SourceFile
from ingest.sources.values import as_dict, as_id, as_text, dicts_in
from projections.catalog.rules import revisions_of, winning_revision

_LATEST_POSITION = 2**31
_NOTHING = Outcome([], is_record=False)


class _Pin(NamedTuple):
    key: str
    counted_as: str = "pins"

    def outcome(self, state: State) -> Outcome:
        """What was unpinned here stays unpinned."""
        entries = state.entries(self.key)
        if not entries or any(isinstance(e.payload, Pinned | Unpinned) for e in entries):
            return _NOTHING
        state.plan(pin := Pinned(key=self.key))
        return Outcome([pin])


class _Expiry(NamedTuple):
    key: str
    until: int
    counted_as: str = "expiries"

    def outcome(self, state: State) -> Outcome:
        return _end(state, ChunkRetired(key=self.key, reason="superseded", valid_from=self.until))


class _Succession(NamedTuple):
    older: str  # a key, or the id of a record that an earlier file brought
    newer: str
    counted_as: str = "supersessions"

    def outcome(self, state: State) -> Outcome:
        older, newer = (
            name if state.entries(name) else state.view.owner_of(name) or ""
            for name in (self.older, self.newer)
        )
        successor = winning_revision(revisions_of(state.entries(newer)))
        if successor is None or older == newer:
            return _NOTHING
        start = successor.header.valid_from
        return _end(
            state, ChunkRetired(key=older, reason="superseded", valid_from=start, target=newer)
        )


def _end(state: State, ending: ChunkRetired) -> Outcome:
    entries = state.entries(ending.key)
    if not entries or any(
        isinstance(known := entry.payload, ChunkRetired)
        and (known.reason, known.target) == (ending.reason, ending.target)
        for entry in entries
    ):
        return _NOTHING
    state.plan(ending)
    return Outcome([ending])


def import_amcp(run: Run, file: SourceFile, undated: int) -> None:
    """Reads the file twice: to check all of it, then to store it."""
    faults, maker = Faults(file.path), ClaimMaker(run.cleaner.plain)
    keys: dict[str, str] = {}
    claims: list[Claim] = []
    for record in read_records(file, faults):
        if record.id:
            keys[record.id] = record.key
        if record.own.fact and not record.fields.get("deleted_at"):
            try:
                claims.append(_claim(maker, record.own.fact, run.zone))
            except InvalidInputError as error:
                faults.add(f"the fact {record.id[:80]}: {error}")
    faults.raise_if_any()
    marks: list[_Pin | _Expiry | _Succession] = []
    run.write(_texts(run, read_records(file, faults), undated, keys, marks))
    run.write(marks)
    import_facts(run.operation, claims, run.report, are_ours=True)
    if faults:
        run.report.complain(file.path, "it changed while it was read: import it again")


def _texts(
    run: Run,
    records: Iterator[Record],
    undated: int,
    keys: dict[str, str],
    marks: list[_Pin | _Expiry | _Succession],
) -> Iterator[TextDraft]:
    def key_of(record_id: str) -> str:
        return keys.get(record_id) or run.cleaner.value(record_id)

    deleted = 0
    for record in records:
        if record.fields.get("deleted_at"):
            deleted += 1
        elif not record.own.fact:
            draft = _text(run, record, undated)
            key, is_pinned = draft.whole.key, bool(record.fields.get("pinned"))
            marks += [_Succession(key_of(older), key) for older in record.supersedes]
            marks += [_Succession(key, key_of(newer)) for newer in record.superseded_by]
            if is_pinned:
                marks.append(_Pin(key))
            elif record.expires is not None:  # by the protocol, a pin outlasts retention
                marks.append(_Expiry(key, record.expires))
            yield draft
    if deleted:
        run.report.notices.append(f"records that are marked as deleted are left out: {deleted}")


def _text(run: Run, record: Record, undated: int) -> TextDraft:
    fields, own = record.fields, record.own
    origin, time = as_dict(fields.get("origin")), as_dict(fields.get("time"))
    order = time.get("event_order")
    given = {name: value for name, value in fields.items() if name != "content"}
    if own.key:
        given["metadata"] = {k: v for k, v in fields["metadata"].items() if k != "x-mnemolog"}
    is_file = own.kind == "file"  # only mining gives a file its versions
    draft = TextDraft.of(
        run.cleaner,
        "records",
        text=fields["content"],
        details=own.details | {"amcp": given},
        modified=record.updated,
        key=derive_key("amcp", record.key) if is_file else record.key,
        kind=EXCERPT if is_file else own.kind,
        role=own.role,
        speaker=own.speaker if own.key else as_id(origin.get("agent_id") or origin.get("user_id")),
        wing=as_id(as_dict(fields.get("scope")).get("id")).strip() or DEFAULT_WING,
        room=own.room,
        source=next((as_text(ref.get("uri")) for ref in dicts_in(fields.get("source_refs"))), None),
        source_format=own.source_format if own.key else "amcp",
        parser=own.parser,
        conversation=as_id(origin.get("session_id") or time.get("sequence_id")) or None,
        position=order if type(order) is int and abs(order) < _LATEST_POSITION else None,
        valid_from=undated if record.said is None else record.said,
        from_precision=own.precision,
        from_zone=own.zone,
        inferred=own.inferred or record.said is None,
        aliases=(record.id,) if record.id and (is_file or record.id != record.key) else None,
    )
    return draft._replace(copy_of=record.key) if is_file else draft


def _claim(maker: ClaimMaker, fact: OwnFact, zone: str) -> Claim:
    start, end = (parse_period(t, zone, times.now()) if t else None for t in (fact.start, fact.end))
    return maker.claim(
        *(fact.subject, fact.predicate, fact.object),
        wing=fact.wing,
        start=start_of(start),
        end=end_of(end),
        sources=fact.sources,
        confidence=fact.confidence,
    )
