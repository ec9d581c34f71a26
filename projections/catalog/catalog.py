"""The catalog as a projection: follows the log, and is rebuilt aside."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from eventlog.disk import Disk, touch_private
from eventlog.errors import StorageError
from eventlog.events import Event, Reverted, TimeCorrected
from eventlog.integrity.losses import is_recorded, keep_rescued, read_losses, rescued_files
from eventlog.integrity.watch import SegmentWatch
from eventlog.keys import derive_key
from eventlog.log import EventLog
from eventlog.reader import Gap, Position, PositionLostError
from eventlog.time_corrections import corrected, read_corrections
from projections.catalog import database
from projections.catalog.handle import Handle
from projections.catalog.leap import Leap, find_leap
from projections.catalog.view import IN_LIST, CatalogView, Recurring, listed
from projections.generations import Generations
from projections.labels import RULES_VERSION
from projections.projection import DamagedProjectionError

if TYPE_CHECKING:
    from projections.catalog.traces import Traces
    from projections.labels.labeller import Foreseen, Labeller

BOOKMARKS = 32  # the latest are kept


class _RedatedError(PositionLostError):
    """Events that may have been applied have other times now."""


class Catalog:
    def __init__(
        self,
        log: EventLog,
        rooms: Mapping[str, Sequence[str]],
        notices: list[str],
        before_swap: Callable[[CatalogView, Path | None], None],
    ) -> None:
        """`before_swap` adds what lives inside a new generation, given any that it is a copy of."""
        self._generations = Generations(log.workspace / "projections" / "catalog")
        self._before_swap = before_swap
        self._log = log
        self.rooms = rooms
        self.foreseen: Foreseen = {}
        self._threads = threading.local()
        self._kept = Recurring(None)
        self._survey = SegmentWatch(log)
        self._notices = notices
        self.gaps: tuple[Gap, ...] = ()  # this and the next, as of the last catching up
        self.leap: Leap | None = None

    def position(self) -> Position:
        with self.reading() as view:
            return view.position()

    def apply(self) -> None:
        if getattr(self._threads, "view", None):
            return  # an enclosing read has caught up, and its snapshot must hold
        folder = self._generations.current()
        try:
            if (handle := self._handle()).folder is not None:
                folder = handle.folder
                self._catch_up(handle.connection, handle.after_writing)
        except _RedatedError:
            self.heal(folder, None)
        except PositionLostError as lost:
            self.heal(folder, f"{lost}; run `mnemolog verify`")
        except database.FAILURES as error:
            if not database.is_damage(error):
                raise
            self.heal(folder, str(error))

    def catch_up(self) -> Path | None:
        """Applies, and gives the generation that did. One that is swapped in since may lag."""
        self.apply()
        used = getattr(self._threads, "view", None) or getattr(self._threads, "handle", None)
        return used.folder if used else None

    def rebuild(self) -> None:
        with self._generations.exclusive():
            self._build(lambda view: self._before_swap(view, None))
        self.apply()

    def purge(self) -> None:
        """Copies the rows that stay, which leaves every stray byte behind."""
        from projections.catalog.purge import drop_remains, is_purgeable

        if not self._generations.folder.is_dir():
            return
        self.apply()
        with self._generations.exclusive():
            old = self._open_if_usable()
            if old and is_purgeable(CatalogView(old.connection, old.folder)):
                drop_remains(old.connection)
                self._copy(old)
            else:
                self._build(lambda view: self._before_swap(view, None))
            del old  # and its connection, since Windows deletes no open file
        self.apply()
        with self._generations.exclusive():
            self._generations.sweep()

    def purge_in_place(self, traces: "Traces") -> bool:
        """The text index, which comes next, must end it with `mark_purged`."""
        from projections.catalog.purge import drop_remains, is_purgeable
        from projections.scouring import scour

        self.apply()
        with self._generations.exclusive():
            handle, folder = self._open_if_usable(), traces.generation
            own = {*database.files_of(database.FILE_NAME), "text"}
            if not (handle and handle.folder == folder and own.issuperset(os.listdir(folder))):
                return False
            view = CatalogView(handle.connection, folder)
            unpurged = {key for (key,) in view.rows("SELECT key FROM erased_from")}
            if unpurged != traces.keys or not is_purgeable(view):
                return False
            drop_remains(handle.connection)
            self._generations.sweep()
            return scour(folder / database.FILE_NAME, traces.allowed(view))

    def mark_purged(self, keys: Iterable[str]) -> None:
        deletion = f"DELETE FROM erased_from WHERE key {IN_LIST}"
        self._handle().connection.execute(deletion, [listed(keys)])

    def heal(self, damaged: Path | None, cause: str | None) -> None:
        """Rebuilds, unless another process already has. A `cause` is told to the user."""
        self._threads.handle = None
        with self._generations.exclusive():
            if self._generations.current() in (damaged, None):
                if cause:
                    self._notices.append(f"the catalog was rebuilt from the log: {cause}")
                self._build(None)
        handle = self._handle()
        self._catch_up(handle.connection, handle.after_writing)

    def verify(self) -> None:
        if not self._generations.folder.is_dir():
            return
        self.apply()
        if folder := self._handle().folder:
            try:
                database.check_whole(folder / database.FILE_NAME)
            except database.FAILURES as error:
                if not database.is_damage(error):
                    raise
                self.heal(folder, str(error))

    def log_warnings(self) -> list[str]:
        """Damage to the log, whether it came before or after its events were applied."""
        losses = read_losses(self._log) if self.gaps else []
        reasons = [
            g.reason for g in self.gaps if not is_recorded(losses, g.origin, g.first, g.last)
        ]
        warnings = [
            f"answers may leave out part of the log: {reason}; run `mnemolog verify`"
            for reason in self._survey.warnings() or reasons
        ]
        return warnings + [
            f"memories that the log has lost are kept in {path}; `mnemolog repair` puts them back"
            for path in rescued_files(self._log)
        ]

    def erasures(self) -> dict[str, int]:
        """The erasures applied so far, which the log may have lost since. Builds nothing."""
        with suppress(*database.FAILURES):
            if handle := self._open_if_usable():
                return dict(database.checked(handle.connection.execute("SELECT * FROM erased")))
        return {}

    def current_folder(self) -> Path | None:
        return self._generations.current()

    @contextmanager
    def reading(self, *, may_lag: bool = False) -> Iterator[CatalogView]:
        """A snapshot of what has been applied. A nested call shares the outer one's.

        With `may_lag` it is of the generation that this thread last used, which is quicker.
        """
        if view := getattr(self._threads, "view", None):
            yield view
            return
        handle = (may_lag and getattr(self._threads, "handle", None)) or self._handle()
        with database.transaction(handle.connection, "DEFERRED"):
            [(purges,)] = handle.connection.execute("PRAGMA user_version")
            if ((kept := self._kept).folder, kept.purges) != (handle.folder, purges):
                self._kept = kept = Recurring(handle.folder, purges)
            self._threads.view = CatalogView(handle.connection, handle.folder, kept)
            try:
                yield self._threads.view
            finally:
                self._threads.view = None

    def write_meta(self, name: str, value: str, *, generation: Path | None) -> None:
        """Saves a value worked out from `generation`, unless that has been replaced since."""
        handle = self._handle()
        if handle.folder == generation:
            database.write_meta(handle.connection, name, value)
            handle.after_writing()

    def remember_files(self, fingerprints: Iterable[tuple[Path, str, str]]) -> None:
        handle = self._handle()
        rows = [(os.fsencode(path), mark, outcome) for path, mark, outcome in fingerprints]
        if rows:
            with database.transaction(handle.connection):
                statement = "INSERT OR REPLACE INTO fingerprints VALUES (?, ?, ?)"
                handle.connection.executemany(statement, rows)
            handle.after_writing()

    def remember_bookmarks(self, bookmarks: Iterable[tuple[str, int, bytes]]) -> None:
        if rows := list(bookmarks):
            handle = self._handle()
            with database.transaction(connection := handle.connection):
                connection.executemany("INSERT OR REPLACE INTO bookmarks VALUES (?, ?, ?)", rows)
                latest = "SELECT rowid FROM bookmarks ORDER BY 1 DESC LIMIT ?"
                connection.execute(
                    f"DELETE FROM bookmarks WHERE rowid NOT IN ({latest})", [BOOKMARKS]
                )
            handle.after_writing()

    def put_off_checkpoints(self) -> None:
        """Most of them, until `checkpoint` is called in this thread."""
        self._handle().is_in_bulk = True

    def checkpoint(self) -> None:
        handle = self._handle()
        handle.is_in_bulk = False
        handle.checkpoint()

    def close(self) -> None:
        self._threads, self._kept = threading.local(), Recurring(None)

    @cached_property
    def _labeller(self) -> "Labeller":
        from projections.labels.labeller import Labeller

        return Labeller(self.rooms, self.foreseen)

    @cached_property
    def _recipe(self) -> str:
        """Changes with anything but the log that the tables depend on."""
        rooms = msgspec.json.encode(dict(self.rooms)).decode()
        return derive_key(database.SCHEMA, str(database.SCHEMA_VERSION), str(RULES_VERSION), rooms)

    def _handle(self) -> Handle:
        handle: Handle | None = getattr(self._threads, "handle", None)
        if handle and getattr(self._threads, "view", None):
            return handle
        has_events = bool(self._log.origins())
        folder = self._generations.current() if has_events else None
        if handle is None or handle.folder != folder or (has_events and folder is None):
            handle = self._open_current() if has_events else self._open_empty()
            self._threads.handle = handle
        return handle

    def _open_empty(self) -> Handle:
        handle = Handle(None)
        database.create_tables(handle.connection)
        return handle

    def _open_current(self) -> Handle:
        if handle := self._open_if_usable():
            return handle
        with self._generations.exclusive():
            if handle := self._open_if_usable():
                return handle
            return Handle(self._build(None))

    def _open_if_usable(self) -> Handle | None:
        folder = self._generations.current()
        if folder is None or not (folder / database.FILE_NAME).exists():
            return None
        try:
            handle = Handle(folder)
            # Not `read_meta`: the rows of release 0.1 have no checksums.
            recipe = "SELECT 1 FROM meta WHERE name = 'recipe' AND value = ?"
            fits = handle.connection.execute(recipe, [self._recipe]).fetchone()
        except (sqlite3.OperationalError, FileNotFoundError, DamagedProjectionError):
            if folder != self._generations.current():
                return None
            raise
        return handle if fits else None

    def _build(self, before_swap: Callable[[CatalogView], None] | None) -> Path:
        old = self._generations.current()
        with self._generations.aside() as folder:
            path = folder / database.FILE_NAME
            touch_private(path)
            with closing(database.connect(path)) as connection:
                database.create_tables(connection)
                database.write_meta(connection, "recipe", self._recipe)
                corrections = read_corrections(self._log.folder).items()
                with database.transaction(connection):
                    rows = ((*wrong, right) for wrong, right in corrections)
                    connection.executemany("INSERT INTO corrections VALUES (?, ?, ?)", rows)
                try:
                    with database.unlogged(connection):
                        self._catch_up(connection)
                        connection.execute("DELETE FROM erased_from")  # no index has their spans
                    if before_swap:
                        before_swap(CatalogView(connection, folder))
                    if old:
                        self._rescue(old, connection)
                except PositionLostError as lost:
                    raise StorageError(f"the log changed while it was read: {lost}") from lost
                # Closing would checkpoint too, but would not report a full disk.
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return folder

    def _copy(self, old: Handle) -> None:
        with self._generations.aside() as folder:
            touch_private(path := folder / database.FILE_NAME)
            old.connection.execute("VACUUM INTO ?", [f"{path.absolute().as_uri()}?mode=rw"])
            Disk().sync_file(path)
            with closing(database.connect(path)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
                self._before_swap(CatalogView(connection, folder), old.folder)
                connection.execute("DELETE FROM erased_from")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _rescue(self, old: Path, connection: sqlite3.Connection) -> None:
        """The old generation may be the last holder of text that the log has lost."""
        from projections.catalog.rescue import lost_events

        new = CatalogView(connection, None)
        if lost := lost_events(old, new, lambda: self._catch_up(connection)):
            keep_rescued(self._log, lost)

    def _catch_up(
        self, connection: sqlite3.Connection, after_commit: Callable[[], None] = lambda: None
    ) -> None:
        while not self._follow(connection, after_commit):
            pass

    def _follow(self, connection: sqlite3.Connection, after_commit: Callable[[], None]) -> bool:
        """False if another process moved the position meanwhile."""
        view = CatalogView(connection, None)
        position = view.position()
        for stretch in self._log.read(position):
            from projections.catalog.spans import apply_events

            with database.transaction(connection), database.uninterrupted():
                if view.position() != position:
                    return False
                if stretch.events:
                    apply_events(connection, self._dated(stretch.events, view), self._labeller)
                position = stretch.position
                database.write_meta(connection, "position", msgspec.json.encode(position).decode())
            after_commit()
        self.gaps, self.leap = position.gaps, find_leap(view)
        return True

    def _dated(self, events: list[Event], view: CatalogView) -> list[Event]:
        may_differ = any(isinstance(event.payload, TimeCorrected | Reverted) for event in events)
        if may_differ and read_corrections(self._log.folder) != view.corrections():
            raise _RedatedError("its times were corrected")
        corrections = view.corrections({event.operation for event in events})
        return [corrected(event, corrections) for event in events] if corrections else events
