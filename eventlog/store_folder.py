"""What a folder is to mnemolog: a store, somebody's own, or read-only. Light, for the hooks."""

import errno
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from eventlog.disk import STAGED, Disk, is_keyed, names_in
from eventlog.errors import InvalidInputError
from eventlog.segments import list_origins

BACKUP_MARKER = "mnemolog-backup.json"
LEAST_FREE_BYTES = 2_000_000
CAPTURES = ("save", "refresh", "pick-up")  # the worker's ways to store text, each with a lock

# What a drive, a file manager or a syncing tool keeps in any folder, and what keeps one in git.
_LITTER = re.compile(
    r"desktop\.ini|thumbs\.db|icon\r|@eadir|lost\+found|\$recycle\.bin|system volume information"
    r"|\.(ds_store|localized|directory|hidden|nomedia|keep|gitkeep|gitignore|zfs|apdisk|fseventsd)"
    r"|\.(_|trash|spotlight-|temporaryitems|documentrevisions|volumeicon|metadata_|com\.apple\."
    r"|apple(double|db|desktop)|snapshot|nfs|fuse_hidden|smbdelete|@|stfolder|stignore|stversions"
    r"|sync|dropbox|nextcloud|owncloud|csync|unison|tmp\.drive|megaignore|debris|849c9593-).*"
    r"|\..*\.(icloud|sw[op])",
    re.IGNORECASE,
)
_LOCKS = {"append.lock", "maintenance.lock", "settings.lock", "tokens.lock"}
_FILES = {"config.toml", "tokens.json", "losses.json", BACKUP_MARKER}
# The folders of a store that has no events, and what they may hold besides keyed names.
_FOLDERS = {
    "log": (),
    "locks": ("erasure.lock",),
    "tmp": (),
    "heads": (),
    "erasing": ("rewriting",),
    "cache": ("segments", "embeddings", "sync"),
    "projections": ("catalog", "vectors", "triples"),
    "hooks": (
        *("queue", "sessions", "projects", "cache", "failures"),
        *("saved.json", "pauses.json", "picked-up.json", "starts"),
        *(f"{name}.lock" for name in ("worker", "switches", *CAPTURES)),
    ),
}


def has_events(store: Path) -> bool:
    return bool(list_origins(store / "log"))


def foreign_name(folder: Path) -> str | None:
    """The first thing in a folder that is not mnemolog's, unless the folder is a store already."""
    name = None if _is_a_store(folder) else _first_foreign_name(folder)
    return None if name and _is_a_store(folder) else name  # another writer may have just begun it


def _is_a_store(folder: Path) -> bool:
    return has_events(folder) or not _LOCKS.isdisjoint(names_in(folder / "locks"))


def _first_foreign_name(folder: Path) -> str | None:
    for name in names_in(folder):
        if name in _FOLDERS and (folder / name).is_dir():
            for inner in names_in(folder / name):
                if not (inner in _FOLDERS[name] or _is_anybodys(inner)):
                    return f"{name}/{inner}"
        elif not (name in _FILES or _is_anybodys(name)):
            return name
    return None


def is_of_any_folder(name: str) -> bool:
    """Any other dotfile, such as `.git` or `.ssh`, shows that the folder is somebody's."""
    return bool(_LITTER.fullmatch(name))


def _is_anybodys(name: str) -> bool:
    return is_of_any_folder(name) or is_keyed(name, rf"|{STAGED}|\.json")


def dead_link(store: Path) -> Path | None:
    """The store, its log or a folder above it, if that is a link to nothing."""
    paths = (store / "log", store, *store.parents)
    return next((path for path in paths if os.path.islink(path) and not os.path.exists(path)), None)


def require_adoptable(store: Path) -> None:
    if link := dead_link(store):
        raise InvalidInputError(
            f"{link} is a link to {os.path.realpath(link)}, which is not there: "
            "mount its drive, make that folder or delete the link"
        )
    if name := foreign_name(store):
        raise InvalidInputError(
            f"{store} is not a store, and holds {name!r}: "
            f"name a new or empty folder, such as {store / 'mnemolog'}"
        )


def is_read_only(store: Path) -> bool:
    """Going by the locks, since nothing may be changed without them."""
    locks = f"{store}/locks"  # every call asks, and pathlib is slow
    if not os.path.isdir(locks):
        return os.path.isdir(store / "log") and not os.access(store, os.W_OK)
    paths = (locks, *(f"{locks}/{name}" for name in _LOCKS))
    # In this order, or a lock that another writer makes in between would seem closed to us.
    return any(os.access(path, os.F_OK) and not os.access(path, os.W_OK) for path in paths)


def is_full(folder: Path) -> bool:
    with suppress(OSError, AttributeError):  # Windows has no `statvfs`
        drive = os.statvfs(folder)
        return bool(drive.f_blocks) and drive.f_bavail * drive.f_frsize < LEAST_FREE_BYTES
    return False


class ReadOnlyDisk(Disk):
    """For a store whose locks cannot be taken, whatever else its permissions allow."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise OSError(errno.EROFS, "the store is read-only")

    write = link = rename = remove = create_folder = _refuse

    def sync_folder(self, path: Path) -> None:
        """Nothing has changed, and read-only media may refuse."""
