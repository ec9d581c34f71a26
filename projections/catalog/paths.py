"""Paths as transcripts and commits name them. They may be from any machine, so no disk is asked."""

import posixpath
import re
import unicodedata

from eventlog.keys import text_hash

_DRIVE = re.compile(r"[A-Za-z]:/")
_ANY_DRIVE = re.compile(r"[A-Za-z]:/|/[A-Za-z]/")


def normalised(path: str) -> str:
    """With forward slashes, composed accents, a capital drive letter, and no `.` or `..`."""
    path = unicodedata.normalize("NFC", path.replace("\\", "/"))
    return posixpath.normpath(path[0].upper() + path[1:] if _DRIVE.match(path) else path)


def spelt_alike(path: str, folder: str | None) -> str:
    """On Windows one file is `C:/a`, `c:/a` and, to Git Bash, `/c/a`."""
    is_windows = folder and folder[1:2] == ":"
    drive = (_ANY_DRIVE if is_windows else _DRIVE).match(path)
    return f"{drive[0].strip('/:').upper()}:/{path[3:]}" if drive else path


def is_absolute(path: str) -> bool:
    """Of a normalised path."""
    return path.startswith("/") or bool(_DRIVE.match(path))


def is_inside(path: str, folder: str) -> bool:
    return normalised(path).startswith(normalised(folder).rstrip("/") + "/")


def relative_to(path: str, folder: str | None) -> str:
    """The path as it is, unless it is inside the folder."""
    if not (folder and is_inside(path, folder)):
        return path
    return normalised(path)[len(normalised(folder).rstrip("/")) + 1 :]


def name_hash(path: str) -> int:
    """Stands for the last component, in any case."""
    return text_hash(posixpath.basename(normalised(path)).casefold())
