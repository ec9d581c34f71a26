"""`erase`: shows what a selection names, then erases it."""

from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct, field, structs

from eventlog.erasure import erasure_of
from eventlog.errors import DamagedLogError, NotFoundError, StorageError
from eventlog.events import (
    ChunkAdded,
    EntityAliased,
    Erased,
    FileVersion,
    Moved,
    Payload,
    Reverted,
    TunnelChange,
    WingRenamed,
    type_name,
)
from eventlog.integrity.losses import read_losses
from eventlog.locks import hold
from eventlog.times import FOREVER
from ingest.erasure.purge import enforce_locked
from ingest.erasure.selection import Search, Selection
from ingest.imports.additions import EXCERPT
from ingest.operation import Operation
from projections.catalog.traces import Traces, traces_of
from projections.catalog.view import CatalogView
from projections.facts.names import cited_key
from projections.store import Store

EXCERPT_CHARACTERS = 80
SEARCHES = 5


class _RefiledError(Exception):
    """What the search found may lie in another wing by now, or have a copy there."""


class _Refilings(NamedTuple):
    renamings: int
    moves: int = 0  # of what was found, or by an undo


class Target(Struct, frozen=True, kw_only=True):
    """A message, note, file, chunk of a file, fact or tunnel."""

    id: str
    kind: str
    wing: str | None = None  # this and what follows only in a preview
    source: str | None = None
    excerpt: str | None = None


class Erasure(Struct, frozen=True, kw_only=True):
    erased: int  # 0 in a preview
    matches: list[Target]
    dry_run: bool = False
    operation: str | None = None
    notices: list[str] = field(default_factory=list)


def erase(
    operation: Operation, selection: Selection, *, dry_run: bool, previewed: Erasure | None
) -> Erasure:
    log = operation.store.log
    if dry_run or not log.origins():
        return structs.replace(_erase(operation, selection, True, previewed), dry_run=dry_run)
    # From the start, or another process would take it for interrupted, and finish it by a copy.
    with hold(log.lock_path("erasure"), timeout=None):
        for _ in range(SEARCHES):
            with suppress(_RefiledError):
                return _erase(operation, selection, False, previewed)
    raise StorageError("nothing was erased, since memories kept being moved meanwhile: try again")


def _erase(
    operation: Operation, selection: Selection, dry_run: bool, previewed: Erasure | None
) -> Erasure:
    store = operation.store
    store.catalog.apply()
    traces = None if dry_run else _traces(store, selection)
    if not (dry_run or traces):
        store.catalog.verify()  # an erasure cannot be undone, so it must not rest on damage
    if warnings := store.catalog.log_warnings():
        raise DamagedLogError(f"erasing needs a whole log; run `mnemolog repair`: {warnings[0]}")
    # Not a plan: searching reads everything, and must not be repeated under the append lock.
    with store.reading() as view:
        search = Search(view, selection)
        found = keys = search.keys()
        seen, refilings = [view.position().batches], _refilings(view, selection, found)
        if previewed:
            keys = _shown_in(view, previewed, keys, search)
        described = {key: _describe(view, search, key) for key in keys}
        whole = [
            key for key in keys if (owner := search.owner(key)) == key or owner not in described
        ]
    matches, notices = [described[key][0] for key in whole], search.notices
    if dry_run and matches and (aside := store.log.damaged_files()):
        notices.append(
            f"erasing also deletes the damaged files in {store.log.set_aside} ({len(aside)}), "
            "since they cannot be searched"
        )
    if read_losses(store.log):
        notices.append(
            "events that the log has lost were not searched, and a backup or remote may hold "
            "the text among them: run `mnemolog repair --from` that copy, and erase again"
        )
    if dry_run:
        return Erasure(erased=0, matches=matches, dry_run=True, notices=notices)
    events: list[Payload] = [*search.deletions, *(erasure for _, erasure in described.values())]

    def plan(view: CatalogView) -> list[Payload]:
        now = _refilings(view, selection, found)
        if selection.wing is not None and now.renamings != refilings.renamings:
            raise StorageError("nothing was erased, since a wing has just been renamed: try again")
        if now != refilings:
            raise _RefiledError
        seen.append(view.position().batches)
        return events

    operation.commit(plan)
    try:
        enforce_locked(store, notices, is_verified=not traces, traces=traces)
    except StorageError:
        store.notices += notices
        raise
    # Whoever wrote between the search and the erasure had no erasure to warn of.
    if seen[-1] != seen[0] and not selection.ids and _finds_more(store, selection, found):
        notices.append("more matches were stored meanwhile, and were not erased: erase again")
    return Erasure(
        erased=len(matches),
        matches=[Target(id=match.id, kind=match.kind) for match in matches],
        operation=operation.id if events else None,
        notices=notices,
    )


def erase_orphans(store: Store) -> int:
    """Erases the facts and tunnels that rest only on erased text. Follow it with `enforce`.

    The machine that erased the text may not have had them. Returns their number.
    """
    with store.reading() as view:
        texts = [key for (key,) in view.rows("SELECT key FROM erased WHERE horizon = ?", [FOREVER])]
        if not texts:
            return 0
        orphans = Search(view, Selection(ids=tuple(texts))).resting_on(texts)
        events = [Erased(key=key, forever=False) for key in orphans]
    return len(Operation(store, "mnemolog").commit(lambda _: events))


def _refilings(view: CatalogView, selection: Selection, found: list[str]) -> _Refilings:
    renamings, undos = (view.totals().get(type_name(kind), 0) for kind in (WingRenamed, Reverted))
    if selection.wing is None:
        return _Refilings(renamings)
    return _Refilings(renamings, undos + len(view.entries_about(found, Moved)))


def _finds_more(store: Store, selection: Selection, found: list[str]) -> bool:
    with store.reading() as view, suppress(NotFoundError):
        return not set(found).issuperset(Search(view, selection).keys())
    return False


def _traces(store: Store, selection: Selection) -> Traces | None:
    keys = {cited_key(given.strip()) or "" for given in selection.ids}
    if selection.wing is not None or "" in keys:
        return None
    with store.catalog.reading() as view:
        return traces_of(view, keys, EXCERPT)


def _shown_in(view: CatalogView, preview: Erasure, keys: list[str], search: Search) -> list[str]:
    """With the facts that have come to rest on those since, as when a wing is renamed."""
    ids = [match.id for match in preview.matches]
    shown = set(ids)
    if ids and not all(key in shown or search.owner(key) in shown for key in keys):
        shown.update(Search(view, Selection(ids=tuple(ids))).resting_on(ids))
    kept = [key for key in keys if key in shown or search.owner(key) in shown]
    if len(kept) < len(keys):
        search.notices.append("more matches were stored after the preview, and were not erased")
    return kept


def _describe(view: CatalogView, search: Search, key: str) -> tuple[Target, Erased]:
    if events := search.fact(key):
        words = f"{events[0].subject} {events[0].predicate} {events[0].object}"
        fact = Target(id=key, kind="fact", wing=events[0].wing, excerpt=words)
        return fact, Erased(key=key, forever=False)
    owner = search.owner(key)
    text = view.value("SELECT text FROM chunks WHERE key = ? ORDER BY chunk DESC, part", [key])
    payloads = [entry.payload for entry in view.all_entries(owner)]
    target = Target(id=key, kind="chunk", excerpt=text)
    for payload in payloads:
        match payload:
            case ChunkAdded(kind=kind, source=source):
                text = "".join(part[-1] for part in view.parts(payload)[:1])
                target = Target(id=key, kind=kind, source=source, excerpt=text)
            case FileVersion(source="", root=root):
                target = Target(id=key, kind="folder", source=root)
            case FileVersion(source=source):
                kind = "file" if owner == key else "chunk"
                target = Target(id=key, kind=kind, source=source, excerpt=text)
            case TunnelChange() as tunnel:
                words = f"{tunnel.wing}/{tunnel.room} to {tunnel.target_wing}/{tunnel.target_room}"
                target = Target(id=key, kind="tunnel", excerpt=words)
            case EntityAliased(subject=name, object=other):
                target = Target(id=key, kind="alias", excerpt=f"{name} is {other}")
            case _ if target.kind == "chunk" and text is None and not isinstance(payload, Erased):
                target = Target(id=key, kind=type_name(payload))
    wing = min(filter(None, search.wings(key)), default=None)
    excerpt = target.excerpt and target.excerpt[:EXCERPT_CHARACTERS]
    kinds = [type_name(payload) for payload in payloads if not isinstance(payload, Erased)]
    return structs.replace(target, wing=wing, excerpt=excerpt), erasure_of(key, kinds)
