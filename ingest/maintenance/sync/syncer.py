"""One run of `sync`. Every step leaves both sides valid, so an interrupted run is just repeated."""

import hashlib
import re
import shlex
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from eventlog import times
from eventlog.disk import storage_errors
from eventlog.erasure import ERASED
from eventlog.errors import DamagedLogError, InvalidInputError, NewerFormatError
from eventlog.events import ChunkAdded, FactAsserted, type_name
from eventlog.integrity.losses import Fault, is_recorded, read_losses
from eventlog.locks import hold
from eventlog.log import EventLog
from eventlog.replication.copier import graft, pull, push
from eventlog.replication.storage import Overlay, Stamp, is_staged
from eventlog.schema import Row
from eventlog.segments import Segment, last_segment, parse_name
from eventlog.time_corrections import Corrections, corrected_time, read_corrections
from ingest.erasure.copies import copies_with_erased_text
from ingest.erasure.eraser import erase_orphans
from ingest.erasure.late_text import Arrivals
from ingest.erasure.purge import enforce
from ingest.maintenance.clock import clock_fault, correct_if_clear
from ingest.maintenance.sync.outgoing import Outgoing, first_outgoing
from ingest.maintenance.sync.remote import Exchange, FolderRemote, Remote, is_litter, kept_ledger
from ingest.maintenance.sync.vector_exchange import exchange_vectors
from projections.facts.names import cited_key
from projections.store import Store

STAGED_FOR = 3600 * 10**6

_CHUNK_ADDED, _FACT_ASSERTED = type_name(ChunkAdded), type_name(FactAsserted)
_LOSS = re.compile(r"losses/(o[0-9a-f]+)-(\d{1,10})-(\d{1,10})", re.ASCII)
_DIFFERS = Stamp(-1, 0)  # of a size that no file has
# Syncing tools add words of their own to a name, such as " (conflicted copy)" or " 2".
_RENAMED = re.compile(
    r"log/(origin=o[0-9a-f]+)[^/]*/(month=\d{4}-\d\d)[^/]*/(\d{10}-\d{10}(?:-e\d+(?!\w))?)"
    r"[^/]*\.parquet[^/]*",
    re.ASCII,
)
_UNFINISHED = (".tmp", ".part", ".partial", ".!sync")
_NAMED_AT_MOST = 3


def sync(
    store: Store,
    remote: Remote,
    progress: Callable[[str, int, int | None], None],
    confirm: Callable[[Outgoing], bool] | None = None,
) -> Exchange:
    with storage_errors(f"sync with {remote}"):
        outgoing = first_outgoing(store, remote)
    if outgoing and confirm and not confirm(outgoing):
        raise InvalidInputError(f"nothing was exchanged with {remote}")
    with (
        hold(store.log.lock_path("sync"), timeout=None),
        kept_ledger(store.path, remote) as ledger,
        storage_errors(f"sync with {remote}"),
    ):
        exchange = Exchange(store, remote, ledger, progress)
        if outgoing and not confirm:
            exchange.notices.append(str(outgoing))
        _exchange_events(exchange)
        if exchange.added:
            progress("indexing", 0, None)
            store.text.apply()
        exchange_vectors(exchange)
    return exchange


def _exchange_events(exchange: Exchange) -> None:
    """Takes before it gives, so that nothing is sent that another machine has erased."""
    store, log, remote = exchange.store, exchange.store.log, exchange.remote
    _settle_strays(exchange)
    erasures = store.catalog.erasures()
    watched, gate = _WatchedRemote(exchange), _Gate(exchange, erasures)
    pulled = pull(watched, log, erasures, gate, is_shared=True)
    exchange.added = pulled.events
    if pulled.is_log_moved:
        store.catalog.rebuild()
    correct_if_clear(store)
    has_crossed = gate.arrivals.erased_keys or (gate.cited and gate.cited & _erased_keys(store))
    if has_crossed and (orphans := erase_orphans(store)):
        exchange.notices.append(f"erased facts or tunnels that rested on erased text: {orphans}")
    if log.unfinished_erasures():
        exchange.progress("erasing", 0, None)
        enforce(store)
    _announce_losses(log, remote)
    pushed = push(log, watched, pulled.unreadable, is_shared=True)
    if pushed.is_log_moved:
        store.catalog.rebuild()
    exchange.sent, exchange.moved = pushed.events, pulled.moved | pushed.moved
    exchange.notices += [*pulled.notices, *pushed.notices]
    if pushed.segments:
        watched.check_clock(watched.list("log/"))  # the listing enters them in the ledger
    _clear_staged(remote, everything=watched.wrote_blanks)
    exchange.held_back = pushed.held_back | pulled.held_back
    advice = f"; sync on a machine that has it whole{_last_resort(remote)}"
    exchange.problems += [
        reason + advice * reason.startswith(f"{remote}/")
        for reason in dict.fromkeys([*pulled.damaged, *pushed.damaged])
    ]
    exchange.problems += [
        f"origin {origin} is held back: {reason}" for origin, reason in exchange.held_back.items()
    ]
    if (leap := clock_fault(store)) and leap.last > leap.now + times.MOST_AHEAD:
        exchange.problems.append(f"other machines hold back what is written here: {leap.warning}")
    if _erased_keys(store):
        exchange.notices += [*gate.arrivals.notices(store), *_copies_beside(remote, log)]


def _last_resort(remote: Remote) -> str:
    folder = shlex.quote(str(remote)) if isinstance(remote, FolderRemote) else "A_DOWNLOAD_OF_IT"
    return f". If there is none, run `mnemolog repair --from {folder}`"


def _copies_beside(remote: Remote, log: EventLog) -> list[str]:
    """A syncing tool's history and unfinished downloads are that tool's to delete."""
    return copies_with_erased_text(log, remote.root) if isinstance(remote, FolderRemote) else []


def _erased_keys(store: Store) -> set[str]:
    store.catalog.apply()
    return set(store.catalog.erasures())


def _clear_staged(remote: Remote, *, everything: bool) -> None:
    """A killed write leaves its file, which may hold erased text. A live writer tries again."""
    for name, stamp in remote.list("tmp/").items():
        if is_staged(name) and (everything or stamp.modified // 1000 < times.now() - STAGED_FOR):
            remote.delete(name)


def _announce_losses(log: EventLog, remote: Remote) -> None:
    """Tells other machines not to wait for batches that `repair` has given up on."""
    names = {f"losses/{f.origin}-{f.first_batch}-{f.last_batch}" for f in read_losses(log)}
    for name in sorted(names - remote.list("losses/").keys()) if names else ():
        remote.write(name, b"")


class _Gate:
    """Decides whether a segment's new events may enter the log."""

    def __init__(self, exchange: Exchange, erased: Container[str]) -> None:
        self._exchange, self._remote, self._erased = exchange, exchange.remote, erased
        self.arrivals = Arrivals()  # this and the next, among the events admitted
        self.cited: set[str] = set()

    def __call__(self, rows: Sequence[Row]) -> str | None:
        if _days_ahead(rows, {}) > 1:
            days = _days_ahead(rows, read_corrections(self._exchange.store.log.folder))
            if days > 1:
                return (
                    f"it has events dated {days:,.1f} days ahead. Check both machines' clocks, "
                    f"then sync on the one that wrote them{_last_resort(self._remote)}"
                )
        origin, last = rows[0]["origin"], rows[0]["batch"] - 1
        held = last_segment(self._exchange.store.log.folder, origin)
        first = held.last + 1 if held else 1
        if first <= last and not is_recorded(self._losses, origin, first, last):
            return (
                f"its batches {first}-{last} have not reached {self._remote} whole; "
                f"sync on a machine that has them, then here again{_last_resort(self._remote)}"
            )
        self._exchange.arrived_facts.update(
            row["event_id"] for row in rows if row["type"] == _FACT_ASSERTED
        )
        for row in rows:
            if row["type"] == ERASED:
                self.arrivals.erased_keys.add(row["key"])
            elif row["type"] == _CHUNK_ADDED and row["key"] not in self._erased:
                self.arrivals.note_text(row.get("valid_from"))
        sources = (source for row in rows for source in row.get("sources") or ())
        self.cited.update(filter(None, map(cited_key, sources)))
        return None

    @cached_property
    def _losses(self) -> list[Fault]:
        announced = filter(None, map(_LOSS.fullmatch, self._remote.list("losses/")))
        return [Fault(match[1], int(match[2]), int(match[3]), 0, None, "") for match in announced]


def _days_ahead(rows: Sequence[Row], corrections: Corrections) -> float:
    names = ("appended_at", "recorded_at")
    latest = max(corrected_time(row, name, corrections) for row in rows for name in names)
    return (latest - times.now()) / times.MOST_AHEAD


class _WatchedRemote:
    """The remote as copying sees it.

    Copying takes two files of one name and size to be the same. This compares each such pair
    once, so that a fork or a flipped bit is not overlooked.
    """

    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._remote, self._ledger = exchange, exchange.remote, exchange.ledger
        self._digests: dict[str, bytes] = {}  # of what has passed through, to spare a download
        self._last_written = ""
        self.wrote_blanks = False

    def __str__(self) -> str:
        return str(self._remote)

    def list(self, prefix: str) -> Mapping[str, Stamp]:
        stamps = self._remote.list(prefix)
        if prefix != "log/":
            return stamps
        self._ledger.namesakes = {
            name: both for name, both in self._ledger.namesakes.items() if name in stamps
        }
        return {
            name: _DIFFERS if self._differs_unseen(name, stamp) else stamp
            for name, stamp in stamps.items()
            if parse_name(name)
        }

    def read(self, name: str) -> bytes:
        content = self._remote.read(name)
        self._passed(name, content)
        return content

    def write(self, name: str, content: bytes) -> None:
        self._remote.write(name, content)
        self._last_written = name
        self.wrote_blanks |= bool((segment := parse_name(name)) and segment.erased)
        self._passed(name, content)

    def delete(self, name: str) -> None:
        self._remote.delete(name)
        self._digests.pop(name, None)

    def check_clock(self, stamps: Mapping[str, Stamp]) -> None:
        """A server dates a new file by a clock of its own."""
        stamp = stamps.get(self._last_written, _DIFFERS)
        if stamp != _DIFFERS and times.now() - stamp.modified // 1000 > times.MOST_AHEAD:
            self._exchange.notices.append(
                f"this machine's clock says {times.iso(times.now())[:10]}, and that of {self} "
                f"{times.iso(stamp.modified // 1000)[:10]}: if this one is wrong, other machines "
                "hold back what is written here until you set it and sync again"
            )

    def _passed(self, name: str, content: bytes) -> None:
        self._digests[name] = hashlib.sha256(content).digest()
        self._exchange.progress("copying segments", len(self._digests), None)

    def _differs_unseen(self, name: str, stamp: Stamp) -> bool:
        own = self._exchange.store.path / name
        with suppress(FileNotFoundError):
            status = own.stat()
            both = stamp, Stamp(status.st_size, status.st_mtime_ns)
            if self._ledger.namesakes.get(name) != both and status.st_size == stamp.size:
                if name not in self._digests:
                    self.read(name)
                if self._digests[name] != hashlib.sha256(own.read_bytes()).digest():
                    return True
                self._ledger.namesakes[name] = both
        return False


def _settle_strays(exchange: Exchange) -> None:
    """Gives each conflicted copy its own name back, since no erasure would reach it otherwise."""
    remote, ignored = exchange.remote, []
    for name in sorted(remote.list("log/")):
        if parse_name(name) or is_litter(name) or name.lower().endswith(_UNFINISHED):
            continue
        match = _RENAMED.fullmatch(name)
        if segment := match and parse_name("log/{}/{}/{}.parquet".format(*match.groups())):
            with suppress(FileNotFoundError):  # another machine has seen to it
                if problem := _take_back(exchange, name, segment):
                    exchange.problems.append(f"{remote}/{name} {problem}")
        elif name.endswith(".parquet"):  # other readers of the log would take it in
            exchange.problems.append(f"{remote}/{name} is not a segment of the log: move it away")
        else:
            ignored.append(name)
    if ignored:
        more = ", ..." * (len(ignored) > _NAMED_AT_MOST)
        exchange.notices.append(f"ignored in {remote}: {', '.join(ignored[:_NAMED_AT_MOST])}{more}")


def _take_back(exchange: Exchange, name: str, segment: Segment) -> str | None:
    """Returns why it could not."""
    remote, log = exchange.remote, exchange.store.log
    proper, content = segment.path.as_posix(), remote.read(name)
    try:
        copied, original = _last_hash(content, segment), None
        with suppress(FileNotFoundError):
            original = _last_hash(remote.read(proper), segment)
    except NewerFormatError:
        return "is a copy of a segment in a newer format: upgrade mnemolog"
    if copied is None and original is None:
        return "is a damaged or half-copied copy of a segment: delete it if it stays so"
    if copied and original and copied != original:
        branch = Overlay()  # two clones have each sent a file of that name
        branch.write(proper, content)
        try:
            with log.maintaining():
                graft(branch, remote, log)
        except DamagedLogError as error:
            return f"holds another history than {segment.name}: {error}"
    if original is None:
        remote.delete(proper)
        remote.write(proper, content)
    remote.delete(name)
    return None


def _last_hash(content: bytes, segment: Segment) -> bytes | None:
    """It vouches for every event before it. None if the file is damaged."""
    from eventlog import parquet

    with suppress(DamagedLogError):
        return bytes(parquet.decode_checked(content, segment)[-1]["hash"])
    return None
