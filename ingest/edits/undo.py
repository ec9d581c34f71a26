"""Reversing an operation by appending one event."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec import Struct, field

from eventlog import times
from eventlog.errors import InvalidInputError, NotFoundError
from eventlog.events import (
    ChunkAdded,
    Erased,
    FactAsserted,
    FactInvalidated,
    FileVersion,
    Moved,
    Payload,
    Reverted,
    type_name,
)
from eventlog.times import FOREVER
from ingest.operation import Operation
from projections.catalog.view import IN_LIST, CatalogView, listed
from projections.visibility import (
    completed,
)

_FACT_TYPES = (type_name(FactAsserted), type_name(FactInvalidated))
_NAMED_AT_MOST = 3


class Undone(Struct, frozen=True, kw_only=True):
    undone: str  # the operation that was named
    changed: bool = True
    operation: str | None = None  # the undo's own; None if nothing changed
    actor: str  # who made the undone operation, and when
    recorded_at: datetime
    events: dict[str, int]  # the undone operation's, by type; a message counts once
    restored: list[str] = field(default_factory=list)  # operations that stand again
    notices: list[str] = field(default_factory=list)


def undo(operation: Operation, target: str) -> Undone:
    target = target.strip().encode(errors="replace").decode()
    with operation.store.reading() as view:
        sql = "SELECT operation FROM operations WHERE operation BETWEEN ?1 AND ?1 || '~' LIMIT 9"
        target = completed(target, (id for (id,) in view.rows(sql, [target])))
    fallen: set[str] = set()

    def plan(view: CatalogView) -> list[Payload]:
        _require_reversible(view, target)
        fallen.clear()
        fallen.update(view.reverts.undone())
        return [] if target in fallen else [Reverted(key=target)]

    changed = bool(operation.commit(plan))
    with operation.store.reading() as view:
        [(actor, recorded_at)] = view.rows(
            "SELECT actor, recorded_at FROM operations WHERE operation = ?", [target]
        )
        return Undone(
            undone=target,
            changed=changed,
            operation=operation.id if changed else None,
            actor=actor,
            recorded_at=times.to_datetime(recorded_at),
            events=_events_of(view, target, recorded_at),
            restored=sorted(fallen - view.reverts.undone()) if changed else [],
            notices=_what_remains(view, target) if changed else [_already_undone(view, target)],
        )


def _require_reversible(view: CatalogView, target: str) -> None:
    if not view.value("SELECT 1 FROM operations WHERE operation = ?", [target]):
        if view.owner_of(target):
            raise NotFoundError(
                f"{target} is a memory, not an operation: "
                f"`mnemolog history {target}` lists its operations"
            )
        raise NotFoundError(f"no operation has the id {target[:100]!r}: see `mnemolog log`")
    erasure = "SELECT 1 FROM entries WHERE operation = ? AND +type = ?"
    if view.value(erasure, [target, type_name(Erased)]):
        raise InvalidInputError(f"{target} is an erasure, and what it erased cannot come back")


def _events_of(view: CatalogView, target: str, recorded_at: int) -> dict[str, int]:
    sql = "SELECT type, count(*) FROM entries WHERE operation = ? GROUP BY +type"
    counts: Counter[str] = Counter(dict(view.rows(sql, [target])))
    # The catalog has no entries for facts, but it counts each batch's events.
    sql = "SELECT counts FROM batches WHERE appended_at >= ? AND operation = ?"
    for (summary,) in view.rows(sql, [recorded_at, target]):
        counts.update({k: n for k, n in msgspec.json.decode(summary).items() if k in _FACT_TYPES})
    return dict(counts)


def _already_undone(view: CatalogView, target: str) -> str:
    undos = _listed([entry.operation for entry in view.entries(target)])
    return f"{target} was already undone by {undos}; undo that to bring it back"


def _what_remains(view: CatalogView, target: str) -> list[str]:
    """Where the undo does less than one might think."""
    notices = []
    sql = "SELECT key FROM entries WHERE operation = ? AND +type = ?"
    for (earlier,) in view.rows(sql, [target, type_name(Reverted)]):
        if not view.reverts.stands(earlier):
            others = _listed([entry.operation for entry in view.entries(earlier)])
            notices.append(f"{earlier} stays undone, by {others}")
    texts = (type_name(ChunkAdded), type_name(FileVersion))
    rewriters = view.rows(
        "SELECT DISTINCT later.operation FROM entries own JOIN entries later USING (key) "
        "WHERE own.operation = ? AND +own.type IN (?, ?) AND +later.type = own.type "
        "AND later.recorded_at > own.recorded_at ORDER BY 1",
        [target, *texts],
    )
    if standing := [other for (other,) in rewriters if view.reverts.stands(other)]:
        notices.append(f"later versions of its texts remain, written by {_listed(standing)}")
    return notices + list(_mined_after_move(view, target))


def _mined_after_move(view: CatalogView, target: str) -> Iterator[str]:
    """A conversation grew in the wing that it was moved to, and no event moved those turns."""
    moved = view.entries_where("operation = ? AND +type = ?", target, type_name(Moved))
    wing = next((each.payload.wing for each in moved if isinstance(each.payload, Moved)), None)
    if not wing:
        return
    keys = listed(each.payload.key for each in moved)
    grown = view.rows(
        "SELECT DISTINCT conversation FROM spans WHERE conversation IN "
        f"(SELECT conversation FROM spans WHERE key {IN_LIST} AND +wing != ? AND recorded_to = ?) "
        "AND +wing = ? AND recorded_to = ? AND NOT EXISTS (SELECT 1 FROM entries "
        "WHERE key = spans.key AND (recorded_at <= ? OR +type = 'moved')) ORDER BY 1",
        [keys, wing, FOREVER, wing, FOREVER, moved[0].recorded_at],
    )
    if grown:
        yield (
            f"turns that were mined after the move stay in {wing}, in "
            f"{_listed([name for (name,) in grown])}; `move --conversation` takes them elsewhere"
        )


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMED_AT_MOST
    return ", ".join(names[:_NAMED_AT_MOST]) + f" and {more} more" * (more > 0)
