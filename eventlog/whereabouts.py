"""What this machine remembers of a store that it writes to. Light, since hooks import it.

It is kept outside the store, so that it can tell when the store has gone or was replaced, where
it may be now, and what its owner had kept out. Without it a store still works.
"""

import json
import os
import platform
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from eventlog.disk import Disk, make_private_folder, names_in, storage_errors
from eventlog.errors import MnemologError, StorageError
from eventlog.keys import derive_key
from eventlog.pauses import Pause, load_pauses, merged, save_pauses
from eventlog.segments import list_origins, list_segments
from eventlog.store_folder import dead_link, has_events, require_adoptable

LIVES_KEPT, COPIES_KEPT = 8, 16
FOLDERS_SEARCHED = 3_000
EARLIER = "store"


class Life(NamedTuple):
    """One of the stores that have been at a path."""

    origins: list[str]
    inode: int  # of its folder, which keeps it when it is moved within a drive
    mount: str
    has_hooks: bool


class Copy(NamedTuple):
    """A backup or a remote, as last used, or what is left of an earlier store."""

    verb: str  # `backup`, `sync` or EARLIER
    place: str
    options: list[str]
    problem: str


class Absence(NamedTuple):
    reason: str
    command: list[str] | None  # that cures it
    advice: str
    is_missed: bool  # else a program may have deleted a store that it was done with

    def __str__(self) -> str:
        return f"{self.reason}; {self.advice}"


def default_state_folder() -> Path:
    if configured := os.environ.get("MNEMOLOG_STATE"):
        return Path(configured)
    import platformdirs

    return platformdirs.user_state_path("mnemolog", appauthor=False)


def command_for(store: Path, *words: object) -> list[str]:
    """It names the store, since the user's shell may have another than a hook or a server."""
    return ["mnemolog", *map(str, words), "--store", str(store)]


class Whereabouts:
    def __init__(self, store: Path) -> None:
        self.store = store
        state = default_state_folder()
        if state.is_relative_to(store):  # as the default store's is, on macOS and Windows
            state = store.with_name(f"{store.name}-state")
        place = os.path.join(os.path.realpath(store.parent), store.name)
        self.folder = state / "stores" / derive_key(platform.node(), place)

    def is_known(self) -> bool:
        """Whether this machine has written to the store that is there now."""
        return self._lives() != self._missing()

    def note(self) -> None:
        """After a write. It never fails, since the write has not."""
        with suppress(OSError, MnemologError):
            if origins := list_origins(self.store / "log"):
                lives, inode = self._lives(), self.store.stat().st_ino
                has_hooks = (self.store / "hooks" / "projects").is_dir()
                others = [life for life in lives if set(life.origins).isdisjoint(origins)]
                now = [*others, Life(origins, inode, _mount_of(self.store), has_hooks)]
                # A sync or a restore may have brought only part of an earlier store.
                for life in (life for life in lives if life not in others):
                    is_earlier = life.inode != inode or life != lives[-1]
                    for folder in self._remains_of(life) if is_earlier else ():
                        self.note_copy(Copy(EARLIER, str(folder), [], ""))
                if now != lives:
                    self._save("lives", now[-LIVES_KEPT:])
                self.note_pauses(load_pauses(self.store / "hooks"))

    def note_pauses(self, pauses: list[Pause]) -> None:
        kept = self.pauses()
        if (now := merged(pauses, kept)) != kept and self._lives():
            with suppress(OSError):
                save_pauses(self.folder, now)

    def pauses(self) -> list[Pause]:
        with suppress(MnemologError):
            return load_pauses(self.folder)
        return []

    def copies(self) -> list[Copy]:
        """The latest first."""
        rows = self._load("copies", str, str, list, str)
        return [Copy(*row) for row in rows]

    def note_copy(self, copy: Copy) -> None:
        others = [other for other in self.copies() if other.place != copy.place]
        with suppress(OSError):
            if (now := [copy, *others][:COPIES_KEPT]) != self.copies():
                self._save("copies", now)

    def forget_failed_copies(self) -> None:
        if any(copy.problem for copy in self.copies()):
            self._save("copies", [copy._replace(problem="") for copy in self.copies()])

    def missing_origins(self) -> set[str]:
        return {origin for life in self._missing() for origin in life.origins}

    def forget_missing(self) -> None:
        """And their copies, which would be refused as those of another store.

        If none is missing, it is what is left of an earlier one that is given up.
        """
        missing = self._missing()
        here = [life for life in self._lives() if life not in missing]
        copies = [
            c
            for c in self.copies()
            if (missing or c.verb != EARLIER) and any(_holds(Path(c.place), life) for life in here)
        ]
        self._save("copies", copies)
        self._save("lives", here)

    def unmounted(self) -> str | None:
        """The drive that the store was on, if that is not there."""
        lives = self._lives()
        is_away = lives and not has_events(self.store) and not os.path.ismount(lives[-1].mount)
        return lives[-1].mount if is_away else None

    def gone(self) -> Absence | None:
        return None if has_events(self.store) else self.absence()

    def absence(self) -> Absence | None:
        """Of a store that was here, whether or not another has begun in its place."""
        if not (missing := self._missing()):
            return None
        store, is_replaced = self.store, has_events(self.store)
        afresh = command_for(store, "reconnect", "--afresh")
        if drive := self.unmounted():
            advice = f"mount it, or start a new store with `{shlex.join(afresh)}`"
            return Absence(
                f"the drive {drive}, with the store {store}, is away", None, advice, True
            )
        if dead_link(store) == (log := store / "log"):
            reason = f"{log} is a link to {os.path.realpath(log)}, which is not there"
            return Absence(reason, None, "mount its drive, put it back or delete the link", True)
        reason = f"the store that was at {store} is gone"
        reason += ", and a new one has begun there" * is_replaced
        remains = [
            folder
            for folder in self._remains_of(*missing)
            if any(
                _can_give(folder, x) or (_is_folder_of(x, folder) and not is_replaced)
                for x in missing
            )
        ]
        # Starting afresh gives them all up, so it is advised only when none can be found.
        found = (x for x in missing[::-1] if any(_holds(f, x) for f in remains) or self._copy_of(x))
        life = next(found, missing[-1])
        remains = [folder for folder in remains if _holds(folder, life)]
        if moved := next((folder for folder in remains if _is_folder_of(life, folder)), None):
            command = command_for(store, "restore" if is_replaced else "reconnect", moved)
            reason += f"; it is now at {moved}"
        elif remains:
            command = command_for(store, "restore", remains[0])
            reason += f"; {remains[0]} has events of it"
        elif copy := self._copy_of(life):
            words = ["restore"] if os.path.isdir(copy.place) else ["sync", *copy.options]
            command = command_for(store, *words, copy.place)
            verb = "restore" if is_replaced else "reconnect"
            reason += f" (if it was only moved, `mnemolog {verb} FOLDER` brings all of it back)"
        elif not is_replaced and names_in(store / "projections" / "catalog"):
            command = command_for(store, "repair")
            reason = f"the log of the store {store} is gone, but its catalog is there"
        else:
            back = "`mnemolog restore BACKUP`" + " or `mnemolog reconnect FOLDER`" * (
                not is_replaced
            )
            advice = f"bring it back with {back}, or do without it: `{shlex.join(afresh)}`"
            return Absence(reason, afresh, advice, life.has_hooks)
        advice = f"run `{shlex.join(command)}`"
        return Absence(reason, command, advice, missing[-1].has_hooks or bool(moved))

    def _lives(self) -> list[Life]:
        return [Life(*row) for row in self._load("lives", list, int, str, bool)]

    def _missing(self) -> list[Life]:
        here = set(list_origins(self.store / "log"))
        return [life for life in self._lives() if here.isdisjoint(life.origins)]

    def _remains_of(self, *lives: Life) -> list[Path]:
        """Its own folder, and any with its events that is no backup, remote or store in use here.

        A folder that was moved to another drive is only one of those.
        """
        found, others = [], {os.path.realpath(self.store)}
        others |= {os.path.realpath(copy.place) for copy in self.copies() if copy.verb != EARLIER}
        for folder in dict.fromkeys(islice(self._nearby(), FOLDERS_SEARCHED)):
            with suppress(OSError):
                origins = set(list_origins(folder / "log"))
                held = [life for life in lives if not origins.isdisjoint(life.origins)]
                if held and os.path.realpath(folder) not in others:
                    is_own = any(_is_folder_of(life, folder) for life in held)
                    found += [folder] * (is_own or not Whereabouts(folder).is_known())
        return found

    def _nearby(self) -> Iterator[Path]:
        """Where a store lands when it, or a folder above it, is renamed or tidied away."""
        store = Path(os.path.realpath(self.store))
        above = next(path for path in store.parents if os.path.isdir(path))
        below = store.relative_to(above).parts[1:]
        yield from (child.joinpath(*below) for child in _children(above))
        home = Path(os.path.expanduser("~"))
        for root in (above, home):
            yield from _children(root)
            yield from (child / store.name for child in _children(root))
        yield from chain.from_iterable(map(_children, _children(above)))

    def _copy_of(self, life: Life) -> Copy | None:
        """A backup before a remote, since it has the settings too."""
        for copy in sorted(self.copies(), key=lambda copy: copy.verb):
            with suppress(OSError):
                if "://" in copy.place or _can_give(Path(copy.place), life):
                    return copy
        return None

    def _load(self, name: str, *kinds: type) -> list[list[Any]]:
        """The rows that are as they were written."""
        try:
            rows = json.loads((self.folder / f"{name}.json").read_bytes())
        except (OSError, ValueError, RecursionError):
            return []
        return [
            row
            for row in (rows if isinstance(rows, list) else ())
            if isinstance(row, list)
            and tuple(map(type, row)) == kinds
            and all(isinstance(word, str) for word in row[kinds.index(list)])
        ]

    def _save(self, name: str, rows: list[Life] | list[Copy]) -> None:
        make_private_folder(self.folder)
        Disk().replace(self.folder / f"{name}.json", json.dumps(rows).encode())


def require_own_place(store: Path) -> None:
    """Before the first file of a store is made."""
    with storage_errors(f"use the store {store}"):
        if has_events(store):
            return
        # What is written below a mount point is hidden when the drive comes back.
        if (whereabouts := Whereabouts(store)).unmounted():
            raise StorageError(str(whereabouts.absence()))
        if dead_link(store) and whereabouts.missing_origins():  # so its drive is there
            make_private_folder(Path(os.path.realpath(store)))
        require_adoptable(store)


def _is_folder_of(life: Life, folder: Path) -> bool:
    return os.path.lexists(folder) and folder.lstat().st_ino == life.inode


def _holds(folder: Path, life: Life) -> bool:
    return not set(life.origins).isdisjoint(list_origins(folder / "log"))


def _can_give(folder: Path, life: Life) -> bool:
    """Whether it has a segment that is not cut short. If not, a restore would bring nothing."""
    for segment in (s for origin in life.origins for s in list_segments(folder / "log", origin)):
        with suppress(OSError), segment.path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            if file.read() == b"PAR1":
                return True
    return False


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [folder / name for name in names_in(folder)]
    return []


def _mount_of(store: Path) -> str:
    path = Path(os.path.realpath(store))
    return str(next((p for p in (path, *path.parents) if os.path.ismount(p)), path.anchor))
