"""Filing memories in another wing or room, and renaming a wing."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field, structs

from eventlog.errors import InvalidInputError, NotFoundError
from eventlog.events import (
    MOVED_APART,
    ChunkRetired,
    FactAsserted,
    FactInvalidated,
    FileVersion,
    Moved,
    Payload,
    TunnelRemoved,
    WingRenamed,
)
from eventlog.keys import derive_key
from ingest.edits.tunnels import renamed_tunnels
from ingest.mining.job import printable
from ingest.operation import Operation
from ingest.text.chunker import Cleaner
from projections.catalog.items import Item
from projections.catalog.records import EVER, Span
from projections.catalog.roots import project_roots
from projections.catalog.view import IN_LIST, CatalogView, listed
from projections.facts.graph import Graph
from projections.facts.intervals import FactEvent, fold_order, standing_pieces
from projections.facts.names import fact_key
from projections.visibility import (
    Visibility,
)


class MoveSelection(Struct, frozen=True, kw_only=True):
    """The memories that meet every condition given."""

    ids: Sequence[str] = ()
    source: str | None = None  # a file, or a folder of files
    conversation: str | None = None
    wing: str | None = None
    room: str | None = None

    def __post_init__(self) -> None:
        conditions = (self.source, self.conversation, self.wing, self.room)
        if any(given is not None and not given.strip() for given in conditions):
            raise InvalidInputError("a source, conversation, wing or room to move from is blank")
        if not (self.ids or any(conditions)):
            raise InvalidInputError("name what to move: ids, a source, a conversation or a room")

    @property
    def is_piecemeal(self) -> bool:
        """Whether it picks some texts out of a conversation, source or wing."""
        return bool(self.ids or self.room)


class MoveResult(Struct, frozen=True, kw_only=True):
    moved: int  # whole messages, notes and files
    changed: bool
    operation: str | None  # None if nothing was written
    dry_run: bool = False
    notices: list[str] = field(default_factory=list)


class RenameResult(Struct, frozen=True, kw_only=True):
    old: str
    new: str
    moved: int
    tunnels: int
    facts: int
    merged: bool  # whether the new wing held memories already
    changed: bool = True
    operation: str
    notices: list[str] = field(default_factory=list)


def move(
    operation: Operation,
    cleaner: Cleaner,
    selection: MoveSelection,
    wing: str | None,
    room: str | None,
    *,
    dry_run: bool,
) -> MoveResult:
    wing, room = cleaner.name(wing, "wing"), cleaner.name(room, "room")
    if not (wing or room):
        raise InvalidInputError("name the wing or the room to move to")
    operation.access.wing_for(wing)
    origin = operation.access.wing_for(selection.wing)
    moves: dict[str, list[Payload]] = {}

    def plan(view: CatalogView) -> list[Payload]:
        visibility = operation.visibility(view)
        moves.clear()
        for span in (spans := _select(visibility, selection)):
            if span.key in moves or (wing in (None, span.wing) and room in (None, span.room)):
                continue
            if origin and span.kind == "file":
                item = visibility.find_to_change(span.key)
                moves[span.key] = _refiled(view, item, origin, wing, room)
            else:
                is_apart = wing and span.conversation and selection.is_piecemeal
                extra = MOVED_APART if is_apart else None
                moves[span.key] = [Moved(key=span.key, wing=wing, room=room, extra=extra)]
        if dry_run:
            return []
        events = [event for some in moves.values() for event in some]
        left = {span.wing for span in spans if wing not in (None, span.wing)}
        is_whole = bool(wing and selection.conversation and not origin)
        if is_whole and left and not selection.is_piecemeal:
            # Later turns follow what was moved, so what is there already counts as moved too.
            there = sorted({span.key for span in spans} - moves.keys())
            events += [Moved(key=key, wing=wing) for key in there]
        for item in _hidden_among(view, selection, spans) if left or is_whole else ():
            if origin and origin in item.wings:
                events += _refiled(view, item, origin, wing, room)
            elif item.wings <= left or (is_whole and item.wing != wing):  # and no namesake
                events.append(Moved(key=item.key, wing=wing, room=room))
        return events

    changed = bool(operation.commit(plan))
    return MoveResult(
        moved=len(moves),
        changed=changed,
        operation=operation.id if changed else None,
        dry_run=dry_run,
        notices=[] if moves or changed else ["it is all there already, so nothing changed"],
    )


def _hidden_among(view: CatalogView, selection: MoveSelection, shown: list[Span]) -> Iterator[Item]:
    """What was forgotten or rewound goes along, or the old wing's callers could still read it."""
    if selection.is_piecemeal:
        return
    keys = {entry.payload.key for entry in view.entries_of_type(ChunkRetired)}
    sources, once_there = {span.source for span in shown}, set[str]()
    if selection.source:
        where, values = _source_test(view, selection.source)
        sql = f"SELECT key FROM spans WHERE key {IN_LIST} AND {where}"
        once_there = {key for (key,) in view.rows(sql, [listed(keys), *values])}
    for item in map(view.item, sorted(keys - {span.key for span in shown})):
        if not (item and item.fate.hidden):
            continue
        header = item.revision.header if item.revision else None
        is_there = item.key in once_there or (
            header and header.conversation and header.source in sources
        )
        is_its = header and header.conversation == shown[0].conversation
        if (is_there or not selection.source) and (is_its or not selection.conversation):
            yield item


def _refiled(
    view: CatalogView, item: Item, origin: str, wing: str | None, room: str | None
) -> list[Payload]:
    """`Moved` would take a file's versions from every wing, so where it has others, undone ones
    too, its versions in `origin` are stated again."""
    payloads = (entry.payload for entry in view.all_entries(item.key)) if item.versions else ()
    if all(item.wing_of(p) == origin for p in payloads if isinstance(p, FileVersion)):
        return [Moved(key=item.key, wing=wing, room=room)]
    again: list[Payload] = [
        structs.replace(file, wing=wing or origin, room=room or file.room)
        for _, file, _ in item.versions
        if file.wing == origin
    ]
    return again + [Moved(key=item.key, room=room)] * bool(room and item.fate.room)


def _select(visibility: Visibility, selection: MoveSelection) -> list[Span]:
    """The chunks selected, whatever their time."""
    exact: dict[str, Any] = {
        "wing": visibility.access.wing_for(selection.wing),
        "room": selection.room and printable(selection.room.strip()),
        "conversation": selection.conversation and printable(selection.conversation),
    }
    filters = structs.replace(EVER, first_parts=True, **exact)
    where, values = (
        _source_test(visibility.view, selection.source) if selection.source else (None, [])
    )
    if selection.ids:
        items = {name: visibility.find_to_change(name) for name in selection.ids}
        for name, item in items.items():
            if item.fate.hidden:
                raise InvalidInputError(f"{name} was {item.fate.hidden}: see `mnemolog history`")
        where = f"key {IN_LIST} AND {where or 1}"
        values.insert(0, listed(item.key for item in items.values()))
    rows = visibility.spans(filters, where, values)
    if not rows:
        named = {"source": selection.source, **exact}
        wanted = " and ".join(f"the {name} {value!r}" for name, value in named.items() if value)
        raise NotFoundError(f"nothing to move has {wanted or 'any text'}")
    is_vague = selection.source and not (selection.ids or os.path.isabs(selection.source))
    if is_vague and len(wings := sorted({span.wing for span in rows})) > 1:
        raise InvalidInputError(
            f"the wings {', '.join(wings[:5])} each have the source {selection.source!r}: "
            "give its full path, or the wing to move from"
        )
    return rows


def _source_test(view: CatalogView, source: str) -> tuple[str, list[object]]:
    """A source as results show it, or as a path on this machine."""
    path = Path(os.path.realpath(os.path.expanduser(source.replace("\0", ""))))
    inside = "(source = ? OR instr(source, ?) = 1 OR instr(source, ?) = 1)"
    tests, values = [], list[object]()
    for name in {printable(source).rstrip("/"), printable(path)} - {""}:
        tests.append(inside)
        values += [name, f"{name}/", f"{name}!"]
    for root, project in project_roots(view):
        of_project = "key IN (SELECT key FROM files WHERE project = ?)"
        if Path(root).is_relative_to(path):
            tests.append(of_project)
            values.append(project)
        elif path.is_relative_to(root):
            name = printable(path.relative_to(root).as_posix())
            tests.append(f"({of_project} AND {inside})")
            values += [project, name, f"{name}/", f"{name}!"]
    return f"({' OR '.join(tests) or 0})", values


def rename_wing(operation: Operation, cleaner: Cleaner, old: str, new: str) -> RenameResult:
    """One batch, so that no reader sees the wing half renamed."""
    old, new = cleaner.name(old, "wing") or "", cleaner.name(new, "wing") or ""
    if not (old and new):
        raise InvalidInputError("a wing's name cannot be blank")
    if old == new:
        raise InvalidInputError(f"the wing is already called {new!r}")
    results: list[RenameResult] = []

    def plan(view: CatalogView) -> list[Payload]:
        visibility, items = operation.visibility(view), _items_in(view, old)
        moves = [event for item in items for event in _refiled(view, item, old, new, None)]
        tunnels = list(renamed_tunnels(visibility, old, new))
        facts = _moved_facts(Graph(visibility, old).by_wing()[0], old, new)
        if not (moves or tunnels or facts):
            raise NotFoundError(f"there is no wing {old!r}: `mnemolog wings` lists them")
        merged = bool(visibility.spans(structs.replace(EVER, wing=new), limit=1))
        results.append(
            RenameResult(
                old=old,
                new=new,
                moved=len(items),
                tunnels=sum(isinstance(change, TunnelRemoved) for change in tunnels),
                facts=sum(isinstance(change, FactInvalidated) for change in facts),
                merged=merged,
                operation=operation.id,
            )
        )
        renamed = WingRenamed(key=derive_key("wing", old), wing=old, target_wing=new)
        return [renamed, *moves, *tunnels, *facts]

    operation.commit(plan)
    return results[-1]


def _items_in(view: CatalogView, wing: str) -> list[Item]:
    """Hidden memories too, so that none comes back into the old wing."""
    shown = view.rows("SELECT DISTINCT key FROM spans WHERE wing = ?", [wing])
    retired = (entry.payload.key for entry in view.entries_of_type(ChunkRetired))
    keys = dict.fromkeys([*(key for (key,) in shown), *retired])
    return [item for item in map(view.item, keys) if item and wing in item.wings]


def _moved_facts(graph: Graph, old: str, new: str) -> list[FactAsserted | FactInvalidated]:
    """Each is retracted in `old`, and what still stood of it is asserted in `new`."""
    histories: dict[object, list[FactEvent]] = {}
    for event in () if graph.is_empty else graph.whole.events():
        histories.setdefault(graph.triple_of(event), []).append(event)
    pieces = [piece for history in histories.values() for piece in standing_pieces(history)]
    pieces.sort(key=lambda piece: fold_order(piece[2]))
    retractions = [
        FactInvalidated(**_triple(event, old), verb="retract")
        for event in {event.key: event for *_, event in pieces}.values()
    ]
    assertions = [
        FactAsserted(
            **_triple(event, new),
            verb=event.verb,
            valid_from=start.closed_at,
            from_precision=start.precision,
            from_zone=start.zone,
            valid_to=end.closed_at,
            to_precision=end.precision,
            to_zone=end.zone,
            sources=tuple(event.sources),
            confidence=event.confidence,
        )
        for start, end, event in pieces
    ]
    return [*retractions, *assertions]


def _triple(event: FactEvent, wing: str) -> dict[str, Any]:
    names = {"subject": event.subject, "predicate": event.predicate, "object": event.object}
    return names | {
        "wing": wing,
        "key": fact_key(event.subject, event.predicate, event.object, wing),
    }
