"""When capture was off, and for what: `pauses.json`. Light, since hooks import it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from eventlog.disk import Disk, make_private_folder, storage_errors
from eventlog.errors import InvalidInputError

FILE_NAME = "pauses.json"
EVERYWHERE = ""
FOREVER = 2**62  # as in eventlog.times, whose imports would slow every hook


class Pause(NamedTuple):
    project: str
    start: int
    end: int = FOREVER


def load_pauses(folder: Path) -> list[Pause]:
    """Damage is an error: taken for no pause, it would let in what the user kept out."""
    path = folder / FILE_NAME
    with storage_errors(f"read {path}"):
        try:
            record = json.loads(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (ValueError, RecursionError):
            record = None
    rows = record.get("pauses") if isinstance(record, dict) else None
    if not (isinstance(rows, list) and all(map(_is_pause, rows))):
        raise InvalidInputError(f"{path} is damaged; `mnemolog repair` mends it")
    return [Pause(*row) for row in rows]


def _is_pause(row: object) -> bool:
    return isinstance(row, list) and list(map(type, row)) == [str, int, int]


def save_pauses(folder: Path, pauses: list[Pause]) -> None:
    make_private_folder(folder)
    Disk().replace(folder / FILE_NAME, json.dumps({"pauses": pauses}).encode())


def is_newer_than(folder: Path, settings: Path) -> bool:
    """Whether the pauses were written after the settings, which then cannot have ended one."""
    try:
        return (folder / FILE_NAME).stat().st_mtime_ns > settings.stat().st_mtime_ns
    except OSError:
        return False


def merged(ours: list[Pause], theirs: Iterable[Pause]) -> list[Pause]:
    """Those of both. Of a pause that both have, `ours` knows whether it has ended.

    If only `theirs` has an end for it, that counts too: the clock may have been set back since.
    """
    known, ended = {p[:2] for p in ours}, {p[:2] for p in ours if p.end != FOREVER}
    return [*ours, *(p for p in theirs if p[:2] not in (known if p.end == FOREVER else ended))]


def switched_off(paused: bool, excluded_projects: Iterable[str]) -> set[str]:
    """What these two settings turn capture off for."""
    return {*filter(None, excluded_projects), *[EVERYWHERE] * paused}


def running(pauses: Iterable[Pause]) -> set[str]:
    return {pause.project for pause in pauses if pause.end == FOREVER}
