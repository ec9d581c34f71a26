"""What began, ended or changed between two instants of valid time."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from eventlog import times
from eventlog.errors import InvalidInputError
from eventlog.events import FileVersion
from projections.catalog.records import STATING_KINDS, Filters, Span
from projections.catalog.stretches import bounds
from projections.facts.graph import Graph
from projections.reader import Reader
from projections.visibility import AskedTime
from query.answers import DatedAnswer, optional_time, shown_time, unknown_names
from query.changes.sequels import turn_of

Kind = Literal["fact", "note", "file", "tunnel", "statement"]
Happening = Literal["began", "ended", "changed"]
_Turn = tuple[int, str, str, str | None]  # when, and the subject, predicate and wing

EXCERPT_CHARACTERS = 300
_NOTE_KINDS = ("note", "diary", "identity")
_A_SECOND = 1_000_000


class Window(NamedTuple):
    after: int  # exclusive: what began at this instant already held then
    through: int
    wing: str | None

    def holds(self, moment: int) -> bool:
        return self.after < moment <= self.through


class Detail(Struct, frozen=True, kw_only=True):
    date: str
    name: str  # a subject and predicate, a note's room, a file's path, or a tunnel's ends
    wing: str | None
    before: str | None = None  # a fact's value, the start of a note, or a tunnel's label
    after: str | None = None
    id: str | None = None  # of the note, file or tunnel
    previous_id: str | None = None  # of the memory that a note or statement replaced
    sources: list[str] = []


class Difference(Detail, frozen=True):
    kind: Kind
    change: Happening
    at: datetime


class _Found(NamedTuple):
    """Enough to sort and count a change. A costly detail is read only for the page asked for."""

    at: int
    kind: Kind
    name: str
    change: Happening
    detail: Detail | Callable[[], Detail]


class Diff(DatedAnswer, frozen=True):
    changes: list[Difference]  # in order of time
    total: int  # before `limit` and `offset`
    truncated: bool  # more follow this page
    counts: dict[str, dict[str, int]]  # of all pages, by kind and change
    start: datetime
    end: datetime
    known_at: datetime | None
    inferred_since: str | None  # the date of the oldest statement read, if there are older ones


def diff(
    reader: Reader,
    start: AskedTime,
    filters: Filters,
    limit: int | None,
    offset: int,
    latest_first: bool,
    statements: int,
) -> Diff:
    """From `start` to the reader's time."""
    end = reader.when
    if start.is_present:
        raise InvalidInputError("give the date to start from")
    read_as = {"start": start.read_as["as_of"]}
    read_as |= {name.replace("as_of", "end"): when for name, when in end.read_as.items()}
    if start.as_of > end.as_of:
        until = read_as.get("end") or read_as.get("known_at") or "now"
        raise InvalidInputError(f"the start, {read_as['start']}, ends after the end, {until}")
    window = Window(after=start.as_of, through=end.as_of, wing=filters.wing)
    found = [
        each for of_kind in (_facts, _notes, _files, _tunnels) for each in of_kind(reader, window)
    ]
    inferred, unread = _statements(reader, window, statements)
    notices = [
        f"changes were inferred only from the latest {statements} statements, back to "
        f"{unread}; give an earlier end, or a wing, for more"
    ] * bool(unread)
    found += inferred
    found.sort(key=lambda each: each[:4], reverse=latest_first)
    page = []
    for at, kind, _, change, detail in found[offset:][:limit]:
        details = structs.asdict(detail() if callable(detail) else detail)
        page.append(Difference(kind, change, times.to_datetime(at), **details))
    notices += [] if found else unknown_names(reader, filters)
    if not found and window.through - window.after < _A_SECOND:
        notices.insert(0, "a date means its last instant, so give an earlier start")
    counts: dict[str, dict[str, int]] = {}
    for (kind, change), count in sorted(Counter((f.kind, f.change) for f in found).items()):
        counts.setdefault(kind, {})[change] = count
    return Diff(
        changes=page,
        total=len(found),
        truncated=offset + len(page) < len(found),
        counts=counts,
        start=times.to_datetime(window.after),
        end=times.to_datetime(window.through),
        known_at=optional_time(end.known_at),
        inferred_since=unread,
        read_as=read_as,
        notices=notices,
    )


def _happening(before: object, after: object) -> Happening:
    return "began" if before is None else "ended" if after is None else "changed"


def _facts(reader: Reader, window: Window) -> Iterator[_Found]:
    """One value that ends as one other begins is a change."""
    graph = reader.facts_in(window.wing)
    turns = [] if graph.is_empty else graph.whole.turns(window.after, window.through)
    for turn in turns:
        moment, subject, predicate, wing, ended, begun = turn
        pairs = [(old, None) for old in ended or ()] + [(None, new) for new in begun or ()]
        if ended and begun and len(pairs) == 2:
            pairs = [(ended[0], begun[0])]
        for old, new in pairs:
            name = "\x00".join((subject, predicate, new or old or "", wing or ""))
            detail = partial(_fact_detail, graph, reader.zone, turn[:4], old, new)
            yield _Found(moment, "fact", name, _happening(old, new), detail)


def _fact_detail(graph: Graph, zone: str, turn: _Turn, old: str | None, new: str | None) -> Detail:
    moment, family, wing = turn[0], turn[1:3], turn[3]
    intervals = [i for i in graph.intervals(graph.of_families([family])) if i.triple.wing == wing]
    ended = next((i for i in intervals if (i.triple.object, i.end.at) == (old, moment)), None)
    begun = next((i for i in intervals if (i.triple.object, i.start.at) == (new, moment)), None)
    latest = begun or ended
    assert latest is not None
    bound = latest.start if begun else latest.end
    return Detail(
        date=shown_time(moment, bound.precision, bound.zone or zone),
        name=" ".join(graph.names_of(latest)[:2]),
        wing=wing,
        before=graph.names_of(ended)[2] if ended else None,
        after=graph.names_of(begun)[2] if begun else None,
        sources=latest.sources,
    )


def _notes(reader: Reader, window: Window) -> Iterator[_Found]:
    """Also a message that a note supersedes."""
    texts = Filters(wing=window.wing, first_parts=True, with_ended=True)
    notes = reader.spans(structs.replace(texts, kinds=_NOTE_KINDS, since=window.after + 1))
    begun = {span.key: span for span in notes if span.at < span.valid_to}
    pairs: list[tuple[int, Span | None, Span | None]] = []
    for old in (span for span in reader.ended(window.after, texts) if span.kind != "file"):
        new = begun.get(old.replaced_by or "")
        pairs.append((old.valid_to, old, new if new and new.at == old.valid_to else None))
    replacing = {new.key for *_, new in pairs if new}
    pairs += [(new.at, None, new) for key, new in begun.items() if key not in replacing]
    for moment, before, after in pairs:
        name = "".join(span.key for span in (after, before) if span)
        detail = partial(_note_detail, reader, moment, before, after)
        yield _Found(moment, "note", name, _happening(before, after), detail)


def _note_detail(reader: Reader, moment: int, old: Span | None, new: Span | None) -> Detail:
    latest = new or old
    assert latest is not None
    texts = reader.texts([span for span in (old, new) if span])
    return Detail(
        date=shown_time(moment, new and new.precision, (new and new.zone) or reader.zone),
        name=latest.room,
        wing=latest.wing,
        before=_excerpt(texts[old.chunk], old) if old else None,
        after=_excerpt(texts[new.chunk], new) if new else None,
        id=latest.id,
        previous_id=old.id if old and new else None,
        sources=[latest.source] if latest.source else [],
    )


def _excerpt(text: str, span: Span) -> str:
    return text[:EXCERPT_CHARACTERS] + "…" * (len(text) > EXCERPT_CHARACTERS or span.parts > 1)


def _statements(reader: Reader, window: Window, most: int) -> tuple[list[_Found], str | None]:
    """Inferred changes, each of which takes a search. And the date where it had to stop."""
    said = Filters(
        wing=window.wing,
        since=window.after + 1,
        kinds=STATING_KINDS,
        by_people=True,
        first_parts=True,
    )
    spans = reader.spans(said, "said", most + 1)
    texts, found = reader.texts(spans), []
    for span in spans[:most]:
        if turn := turn_of(reader, span, texts[span.chunk]):
            detail = Detail(
                date=shown_time(span.at, span.precision, span.zone or reader.zone),
                name=span.room,
                wing=span.wing,
                before=turn.old_words,
                after=turn.new.words,
                id=span.id,
                previous_id=turn.old.id,
                sources=[span.source] if span.source else [],
            )
            found.append(_Found(span.at, "statement", span.id, "changed", detail))
    return found, shown_time(spans[most].at, "day", reader.zone) if spans[most:] else None


def _files(reader: Reader, window: Window) -> Iterator[_Found]:
    for whole in reader.files.changed(window.after, window.through):
        item = whole.within(window.wing) if window.wing else whole
        if item is None or item.fate.hidden:
            continue
        # A version's end is a step of its own where the next version is in another wing.
        steps: dict[int, FileVersion | None] = {item.fate.valid_to: None}
        for _, file, end in item.versions:
            steps |= {file.valid_from: None if file.deleted else file, end: None}
        old: FileVersion | None = None
        for moment in sorted(steps):
            new = steps[moment] if moment < item.fate.valid_to else None
            latest = new or old
            is_same = old is not None and new is not None and old.chunk_keys == new.chunk_keys
            if latest and window.holds(moment) and not is_same:
                path, commit = latest.source, [new.revision] if new and new.revision else []
                date, wing = shown_time(moment, None, reader.zone), item.wing_of(latest)
                detail = Detail(date=date, name=path, wing=wing, id=item.key, sources=commit)
                yield _Found(moment, "file", f"{path} {item.key}", _happening(old, new), detail)
            old = new


def _tunnels(reader: Reader, window: Window) -> Iterator[_Found]:
    tunnels = [stretch.tunnel for stretch in reader.tunnels(window.wing)]
    begun = {(bounds(tunnel)[0], tunnel.key): tunnel for tunnel in tunnels}
    ended = {(bounds(tunnel)[1], tunnel.key): tunnel for tunnel in tunnels}
    for (moment, key), latest in (ended | begun).items():
        if window.holds(moment):
            old, new = ended.get((moment, key)), begun.get((moment, key))
            precision = latest.from_precision if new else latest.to_precision
            zone = latest.from_zone if new else latest.to_zone
            detail = Detail(
                date=shown_time(moment, precision, zone or reader.zone),
                name=f"{latest.wing}/{latest.room} <-> {latest.target_wing}/{latest.target_room}",
                wing=latest.wing,
                before=old.label if old else None,
                after=new.label if new else None,
                id=key,
                sources=list(latest.sources),
            )
            yield _Found(moment, "tunnel", key, _happening(old, new), detail)
