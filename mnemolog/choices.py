"""Brings settings and privacy choices back to a store. Where two disagree, less is captured."""

import shlex
import tomllib
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from eventlog import pauses as pause_file
from eventlog import times
from eventlog.disk import Disk, storage_errors
from eventlog.errors import InvalidInputError
from eventlog.hook_folder import HookFolder
from eventlog.log import EventLog
from eventlog.pauses import (
    EVERYWHERE,
    Pause,
    load_pauses,
    merged,
    running,
    save_pauses,
    switched_off,
)
from eventlog.whereabouts import Whereabouts
from mnemolog.location import CONFIG_NAME
from mnemolog.settings import load_settings, update_settings

_MODEL = {"model", "endpoint"}  # taken together or not at all
_STRICT = {"redact": True, "hooks.pick_up": False, "hooks.refresh_projects": False}


def lacks_choices(store: Path) -> bool:
    """Whether `recall_choices` has any to give back."""
    ours = load_pauses(store / "hooks")
    return merged(ours, Whereabouts(store).pauses()) != ours or bool(_unnamed(store))


def lost_pauses(store: Path) -> set[str]:
    """The running ones that the settings lack. Hooks keep them all the same."""
    ours = load_pauses(store / "hooks")
    remembered = running(merged(ours, Whereabouts(store).pauses())[len(ours) :])
    return _unnamed(store) | (remembered - _off_for(store))


def recall_choices(store: Path) -> list[str]:
    """Gives a new store, or an older copy, the pauses that this machine remembers."""
    was_off = _off_for(store)
    _take_pauses(store, Whereabouts(store).pauses(), _unnamed(store))
    return _newly_off(store, was_off)


def _unnamed(store: Path) -> set[str]:
    """Settings that are wholly blank, or an older copy, have been lost, and so end no pause."""
    if _chosen(store) and not pause_file.is_newer_than(store / "hooks", store / CONFIG_NAME):
        return set()
    return running(load_pauses(store / "hooks")) - _off_for(store)


def take_choices(store: Path, copy: Path, *, is_new: bool) -> list[str]:
    """A store that `is_new`, or has no settings of its own, also takes those that it lacks."""
    notices: list[str] = []
    still, was_off = _unnamed(store), _off_for(store)
    try:
        theirs, off = _chosen(copy), _off_for(copy)
    except InvalidInputError as error:
        theirs, off = {}, set()
        notices.append(f"the copy's settings were not restored: {error}")
    try:
        pauses = load_pauses(copy / "hooks")
    except InvalidInputError:
        pauses = []
        notices.append(f"the pauses that have ended were not restored: {copy} has them damaged")
    ours = _chosen(store)
    # It would be sent texts that were never meant for it.
    refuses_endpoint = bool(theirs.get("endpoint")) and _has_own_texts(store, copy)
    if theirs and not ours and not refuses_endpoint:
        with storage_errors(f"restore the settings of {store}"):
            Disk().make_folder(store)
            Disk().replace(store / CONFIG_NAME, (copy / CONFIG_NAME).read_bytes())
    else:
        takes_all = is_new or set(ours) <= {"timezone"}
        wanted = theirs.keys() if takes_all else theirs.keys() & {"hooks.refresh_projects"}
        lacking = (
            wanted - (ours.keys() - {"timezone"}) - {"hooks.paused", "hooks.excluded_projects"}
        )
        if refuses_endpoint and "endpoint" in lacking:
            options = ["--model", theirs.get("model", ""), "--endpoint", theirs["endpoint"]]
            notices.append(
                "the copy's endpoint was not taken, since this store has texts of its own; "
                f"to send them all there: `mnemolog rebuild {shlex.join(options)}`"
            )
        if refuses_endpoint or ours.keys() & _MODEL:
            lacking -= _MODEL
        # `init` turns some on in a new store, before it can know better.
        stricter = [
            n for n, value in _STRICT.items() if theirs.get(n) == value != ours.get(n, value)
        ]
        lacking |= set(stricter * is_new)
        notices += [
            f"{n} is {str(theirs[n]).lower()} again, as in {copy}" for n in stricter * is_new
        ]
        if changes := {name: theirs[name] for name in theirs if name in lacking}:
            update_settings(store, changes)
    # A backup by release 0.1 does not say since when.
    dated = {pause.project for pause in (*pauses, *load_pauses(store / "hooks"))}
    pauses += [Pause(project, 0) for project in sorted(off - dated)]
    _take_pauses(store, pauses, still)
    notices += (newly_off := _newly_off(store, was_off))
    if newly_off and is_new and HookFolder(store).status()["last_saved_at"]:
        notices.append(
            "hooks have saved conversations here without those choices: "
            "`mnemolog conversations` lists them, and `mnemolog erase` removes one"
        )
    return notices


def _has_own_texts(store: Path, copy: Path) -> bool:
    return not set(EventLog(store).origins()) <= set(EventLog(copy).origins())


def mend_pauses(store: Path) -> list[str]:
    hooks, notices = store / "hooks", []
    try:
        load_pauses(hooks)
    except InvalidInputError:
        remembered = Whereabouts(store).pauses()
        with storage_errors(f"mend the pauses in {hooks}"):
            save_pauses(hooks, remembered or [Pause(EVERYWHERE, 0, times.now())])
        notices.append(
            f"{hooks / pause_file.FILE_NAME} was damaged, and "
            + ("has been made again" if remembered else "hooks will leave out all said until now")
        )
    return notices


def set_aside_damaged_settings(store: Path) -> list[str]:
    try:
        load_settings(store)
    except InvalidInputError as error:
        names = (store / f"{CONFIG_NAME}.damaged-{number}" for number in count(1))
        aside = next(path for path in names if not path.exists())
        with storage_errors(f"set aside the settings of {store}"):
            Disk().rename(store / CONFIG_NAME, aside)
        return [f"{error}; that file is now {aside.name}"]
    return []


def _take_pauses(store: Path, pauses: Iterable[Pause], still: set[str]) -> None:
    ours, off = load_pauses(store / "hooks"), _off_for(store)
    every = merged(ours, pauses)
    # The settings first: a hook ends each running pause that they do not name.
    if added := sorted((still | running(every[len(ours) :])) - off):
        excluded = load_settings(store).hooks.excluded_projects + list(filter(None, added))
        changes = {
            "hooks.paused": EVERYWHERE in (*off, *added),
            "hooks.excluded_projects": excluded,
        }
        update_settings(store, changes)
    if every != ours:
        with storage_errors(f"write the pauses of {store}"):
            save_pauses(store / "hooks", every)


def _newly_off(store: Path, was_off: set[str]) -> list[str]:
    added = sorted(_off_for(store) - was_off)
    return list(map(off_as_before, added))


def off_as_before(project: str) -> str:
    return f"capture is {f'off for {project}' if project else 'paused'}, as it was"


def _off_for(store: Path) -> set[str]:
    hooks = load_settings(store).hooks
    return switched_off(hooks.paused, hooks.excluded_projects)


def _chosen(store: Path) -> dict[str, Any]:
    """The settings that the file names, by their dotted names."""
    load_settings(store)
    path = store / CONFIG_NAME
    chosen: dict[str, Any] = {}
    for name, value in tomllib.loads(path.read_text("utf-8-sig") if path.exists() else "").items():
        if isinstance(value, dict):
            chosen |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            chosen[name] = value
    return chosen
