"""The log of one store: many processes append to it and read it at once."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path

from eventlog.disk import Disk, is_keyed, names_in, storage_errors
from eventlog.errors import DamagedLogError
from eventlog.events import Event
from eventlog.keys import random_key
from eventlog.locks import hold
from eventlog.reader import Position, Stretch, read_stretches
from eventlog.segments import Segment, list_origins, list_segments, uncovered
from eventlog.store_folder import ReadOnlyDisk
from eventlog.writer import Appended, HeadFile, Writer

WRITES_KNOWN = 1_000
REWRITING = "rewriting"  # the note left by a scrub, as opposed to that of a new `erased` event
_SET_ASIDE = re.compile(r"o[0-9a-f]+-\d{10}-\d{10}(-e\d+)?\.parquet\.\d+")


class EventLog:
    def __init__(
        self,
        store: Path,
        *,
        disk: Disk | None = None,
        state_folder: Path | None = None,
        workspace: Path | None = None,
    ) -> None:
        """With a `workspace` of its own for locks and all that is derived, it is only read."""
        self.store = store
        self.workspace = workspace or store
        self.folder = store / "log"
        self.scratch = store / "tmp"
        self.set_aside = store / "damaged"
        self.erasure_notes = store / "erasing"
        self.disk = disk or (Disk() if self.workspace == store else ReadOnlyDisk())
        self.head_file = HeadFile(store, self.disk, state_folder)
        self.last_appended: Appended | None = None
        # Origins and stamps. Plain strings, so that no other thread runs while they are searched.
        self.written: deque[tuple[str, str]] = deque(maxlen=WRITES_KNOWN)

    def origins(self) -> list[str]:
        return list_origins(self.folder)

    def segments(self, origin: str) -> list[Segment]:
        """The files to read for an origin, in order."""
        return uncovered(list_segments(self.folder, origin))

    def read(self, position: Position) -> Iterator[Stretch]:
        """Every batch after `position`; nothing if it is the end. May raise PositionLostError.

        Origins come one after another, and an imported event can come twice, so a reader must
        depend neither on order nor on uniqueness.
        """
        with storage_errors(f"read the log in {self.folder}"):
            appended = self.last_appended
            if appended and (stretch := appended.following(position)):
                position = stretch.position
                yield stretch
            yield from read_stretches(self.folder, position)

    def events(self) -> Iterator[Event]:
        """Every readable event, as stored."""
        for stretch in self.read(Position()):
            yield from stretch.events

    @contextmanager
    def writing(self, *, erasure_note: str | None = None) -> Iterator[Writer]:
        """Holds the append lock: check preconditions inside, append, and leave quickly."""
        with hold(self.lock_path("append")):
            yield Writer(self, erasure_note)

    def maintaining(self) -> AbstractContextManager[None]:
        """Held by whatever adds, replaces or removes segments other than by appending."""
        return hold(self.lock_path("maintenance"), timeout=None)

    def swap(self, old: Sequence[Segment], new: Segment, content: bytes) -> None:
        """Replaces segments by one that covers them, once it has read back whole."""
        if new in old:
            raise DamagedLogError(f"{new.path} is damaged: its name miscounts its erased events")
        self.disk.publish_checked(new.path, content, self.scratch)
        self._remove(old)

    def drop_covered(self, cover: Segment, covered: Sequence[Segment]) -> None:
        """Finishes a swap that was killed, perhaps before it had synced `cover`."""
        if covered:
            self.disk.sync_folder(cover.folder)
            self._remove(covered)

    def sync(self) -> None:
        """Makes durable whatever a killed process added or removed without syncing."""
        for origin in self.origins():
            for folder in sorted({segment.folder for segment in self.segments(origin)}):
                self.disk.sync_folder(folder)

    def note_erasure(self, name: str | None = None) -> None:
        """Comes before an `erased` event does, so that a killed erasure is taken up again."""
        note = self.erasure_notes / (name or random_key())
        self.disk.make_folder(note.parent)
        if not note.exists():
            self.disk.write(note, b"")
        self.disk.sync_path(note.parent)

    def unfinished_erasures(self) -> list[Path]:
        names = names_in(self.erasure_notes)
        return [self.erasure_notes / name for name in names if name == REWRITING or is_keyed(name)]

    def place_aside(self, segment: Segment) -> Path:
        """An unused name for a damaged file."""
        self.disk.make_folder(self.set_aside)
        names = (f"{segment.origin}-{segment.name}.{number}" for number in count(1))
        return next(path for name in names if not (path := self.set_aside / name).exists())

    def damaged_files(self) -> list[Path]:
        """The segments that `repair` has set aside, as `<origin>-<name>.<number>`."""
        names = filter(_SET_ASIDE.fullmatch, names_in(self.set_aside))
        return [self.set_aside / name for name in names]

    def _remove(self, segments: Sequence[Segment]) -> None:
        """Not synced: a file that comes back is covered. Erasure syncs for itself."""
        for segment in segments:
            self.disk.remove(segment.path)

    def has_just_written(self, segment: Segment) -> bool:
        return (segment.origin, segment.stamp()) in self.written

    def lock_path(self, name: str) -> Path:
        locks, disk = (
            self.workspace / "locks",
            self.disk if self.workspace == self.store else Disk(),
        )
        with storage_errors(f"create the store {self.store}"):
            disk.make_folder(locks)
        return locks / f"{name}.lock"
