"""Memories without a query: one whole and its history, or those of a room, source or agent."""

import os
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from eventlog import times
from eventlog.errors import InvalidInputError, NotFoundError
from eventlog.events import (
    ChunkAdded,
    ChunkRetired,
    FileVersion,
    InferenceDismissed,
    Moved,
    key_of,
    type_name,
)
from projections.catalog.items import Item, version_at
from projections.catalog.records import COMMIT, Entry, Filters, Span
from projections.reader import Reader
from query.answers import (
    Answer,
    Chunk,
    DatedAnswer,
    chunk_fields,
    chunks_of,
    did_you_mean,
    near_names,
    optional_time,
    unknown_names,
    whole_message,
)
from query.work.patches import Patch, patches_of

_VERBS = {"mine": "mined", "add": "added", "edit": "edited", "import": "imported"}


class Shown(Chunk, frozen=True, kw_only=True):
    """`text` is the whole message, or the whole version of the file."""

    chunks: int
    valid_to: datetime | None  # when it was superseded, or the file changed
    replaced_by: str | None
    metadata: dict[str, object]
    before: list[Chunk] = []
    after: list[Chunk] = []
    patches: list[Patch] = []  # of a commit
    notices: list[str] = []


def show(reader: Reader, given: str, context: int) -> Shown:
    chunk_id = reader.full_id(given)
    item = reader.item(chunk_id)
    ends = (entry.payload for entry in item.entries if isinstance(entry.payload, ChunkRetired))
    originals = [end.target for end in ends if end.reason == "replaced"]
    if item.fate.hidden == "replaced" and originals and originals[-1]:
        with suppress(NotFoundError):
            shown = show(reader, originals[-1], context)
            shown.notices.append(
                f"{chunk_id} was imported, and this mined original has replaced it; "
                f"`mnemolog history {chunk_id}` has the imported text"
            )
            return shown
    if item.fate.hidden:
        raise NotFoundError(
            f"{chunk_id} was {item.fate.hidden}; `mnemolog history {chunk_id}` still has it"
        )
    ever = Filters(with_ended=True, with_future=reader.when.is_present)
    known = sorted(reader.spans_of([item.key], ever), key=lambda span: (span.at, span.part))
    if not known:
        raise NotFoundError(f"{chunk_id} did not exist yet at that time")
    if item.revision is None:
        return _show_file(reader, item, key_of(chunk_id), known)
    span, header, beside = known[0], item.revision.header, reader.conversations.beside
    patches, notices = patches_of(reader, header, span.wing) if span.kind == COMMIT else ([], [])
    return Shown(
        **chunk_fields(reader, span, reader.whole_text(header)),
        chunks=header.parts,
        valid_to=optional_time(span.valid_to),
        replaced_by=span.replaced_by,
        metadata=msgspec.json.decode(header.extra or "{}"),
        before=[whole_message(reader, other) for other in reversed(beside(span, -context))],
        after=[whole_message(reader, other) for other in beside(span, context)],
        patches=patches,
        notices=notices,
    )


def _show_file(reader: Reader, item: Item, chunk_key: str, known: list[Span]) -> Shown:
    """The version asked about if it holds the chunk, else the last one that did."""
    holding = [
        version
        for version in item.versions
        if version.file.valid_from <= reader.when.as_of
        and not version.file.deleted
        and (chunk_key == item.key or chunk_key in version.file.chunk_keys)
    ]
    if not holding:
        raise NotFoundError(f"{chunk_key} was not in {known[0].source} yet at that time")
    version = version_at(holding, reader.when.as_of) or holding[-1]
    start = version.file.valid_from
    inside = [span for span in known if span.at <= start] or known
    span = next((span for span in reversed(inside) if span.id == chunk_key), inside[-1])
    span = span._replace(at=start, recorded_at=version.recorded_at)
    file, commit = version.file, version.file.revision
    fields, keys = chunk_fields(reader, span, reader.files.text(file)), file.chunk_keys
    fields["line"] = file.lines[keys.index(span.id)] if span.id in keys else None
    return Shown(
        **fields,
        chunks=len(keys),
        valid_to=optional_time(min(version.valid_to, item.fate.valid_to)),
        replaced_by=item.fate.replaced_by,
        metadata={"project": file.project} | ({"commit": commit} if commit else {}),
    )


class Change(Struct, frozen=True, kw_only=True):
    action: str
    recorded_at: datetime
    actor: str
    operation: str
    undone: bool
    at: datetime | None = None  # from when it holds
    text: str | None = None
    detail: str | None = None


class History(Answer, frozen=True):
    id: str
    changes: list[Change]  # oldest first


def history(reader: Reader, given: str) -> History:
    changes, mined = [], set()
    for entry in reader.history(given):
        change = _change(reader, entry)
        if change.action == "mined" and (words := (change.at, change.text)) in mined:
            change = structs.replace(change, action="updated")  # its details, or its speaker
        elif change.action == "mined" and not change.undone:
            mined.add(words)
        changes.append(change)
    return History(id=reader.full_id(given), changes=changes)


def _change(reader: Reader, entry: Entry) -> Change:
    action, at, text, detail = type_name(entry.payload).replace("_", " "), None, None, None
    match entry.payload:
        case ChunkAdded() as header:
            action, at = _VERBS.get(header.verb, header.verb), header.valid_from
            text, detail = reader.whole_text(header), header.source
        case FileVersion(deleted=True) as file:
            action, at, detail = "deleted", file.valid_from, file.source
        case FileVersion() as file:
            action, at, detail = "version", file.valid_from, file.source
            text = reader.files.text(file)
        case ChunkRetired() as retired:
            action, at = retired.reason, retired.valid_from
            detail = retired.target and f"by {retired.target}"
        case InferenceDismissed(target=target):
            action = "dismissed"
            detail = f"its replacement by {target}" if target else "every replacement so far"
        case Moved(wing=wing, room=room):
            detail = "to " + "/".join(filter(None, (wing, room)))
    return Change(
        action=action,
        recorded_at=times.to_datetime(entry.recorded_at),
        actor=entry.actor,
        operation=entry.operation,
        undone=reader.is_undone(entry.operation),
        at=optional_time(at),
        text=text,
        detail=detail,
    )


class Recalled(DatedAnswer, frozen=True):
    results: list[Chunk]  # the newest first; the chunks of one text stay in order
    total: int
    offset: int


def recall(reader: Reader, filters: Filters, limit: int, offset: int) -> Recalled:
    spans = reader.spans(filters, "said", offset + limit)[offset:]
    chunks, total = chunks_of(reader, spans), reader.count(filters)
    notices = [] if spans else unknown_names(reader, filters)
    return Recalled(chunks, total, offset, read_as=reader.when.read_as, notices=notices)


class Place(Struct, frozen=True):
    source: str  # as results show it
    wing: str
    room: str
    chunks: int


class FromSource(Answer, frozen=True):
    ids: list[str]  # of whole messages, notes and files, past and present
    places: list[Place]  # the largest first


def from_source(reader: Reader, source: str) -> FromSource:
    """`source` is as results show it, or the file's full path. It never stands for a folder."""
    source = source.replace("\0", "").encode(errors="replace").decode()
    if not source.strip():
        raise InvalidInputError("the source is empty")
    expanded = os.path.expanduser(source)
    path = Path(os.path.realpath(expanded)) if os.path.isabs(expanded) else None
    spans = reader.files.from_source(source, path)
    chunks = dict.fromkeys((span.source or "", span.wing, span.room, span.id) for span in spans)
    counts = Counter(chunk[:3] for chunk in chunks)
    return FromSource(
        ids=list(dict.fromkeys(span.key for span in spans)),
        places=[Place(*place, count) for place, count in counts.most_common()],
    )


class DiaryEntry(Chunk, frozen=True, kw_only=True):
    """`text` is the whole entry."""

    topic: str


class Diary(Answer, frozen=True):
    agent: str
    focus: str | None
    entries: list[DiaryEntry]  # the newest first
    total: int
    offset: int


class Agent(Struct, frozen=True):
    name: str
    focus: str | None
    entries: int
    last_at: datetime | None  # of the latest entry


class Agents(Answer, frozen=True):
    agents: list[Agent]


class Identity(Answer, frozen=True):
    """Every field is None while no identity is set."""

    id: str | None = None
    text: str | None = None
    at: datetime | None = None


def read_diary(reader: Reader, agent: str, wing: str | None, limit: int, offset: int) -> Diary:
    """`wing` narrows the entries, but not the focus."""
    written = Filters(kind="diary", speaker=agent, wing=wing, first_parts=True)
    spans = reader.spans(written, "written", offset + limit)
    entries = [_entry(reader, span) for span in spans[offset:]]
    diary = Diary(agent, _focus(reader, agent), entries, reader.count(written), offset)
    if not diary.total:
        others = (other.name for other in list_agents(reader).agents if other.name != agent)
        guess = did_you_mean(near_names(agent, others))
        diary.notices.append(f"{agent!r} has no diary entries{guess}")
        diary.notices.extend(unknown_names(reader, Filters(wing=wing)))
    return diary


def list_agents(reader: Reader) -> Agents:
    own = Filters(kinds=("diary", "focus"), first_parts=True)
    tallies = {tally.group: tally for tally in reader.tally(own, "speaker", "kind")}
    agents = []
    for name in sorted({name for name, _ in tallies if name is not None}):
        diary = tallies.get((name, "diary"))
        entries, last_at = (diary.chunks, optional_time(diary.last_at)) if diary else (0, None)
        agents.append(Agent(name, _focus(reader, name), entries, last_at))
    return Agents(agents=agents)


def read_identity(reader: Reader) -> Identity:
    found = _latest(reader, "identity", None)
    return Identity(id=found.id, text=found.text, at=found.at) if found else Identity()


def _focus(reader: Reader, agent: str) -> str | None:
    found = _latest(reader, "focus", agent)
    return found.text.strip() if found else None


def _latest(reader: Reader, kind: str, speaker: str | None) -> Chunk | None:
    spans = reader.spans(Filters(kind=kind, speaker=speaker, first_parts=True), "written", 1)
    return whole_message(reader, spans[0]) if spans else None


def _entry(reader: Reader, span: Span) -> DiaryEntry:
    item = reader.item_by_key(span.key)
    extra = item.revision.header.extra if item and item.revision else None
    topic = msgspec.json.decode(extra or "{}").get("topic")
    return DiaryEntry(**structs.asdict(whole_message(reader, span)), topic=str(topic or "general"))
