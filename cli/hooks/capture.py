"""Turns the saving of conversations off and on."""

import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from cli.hooks.pause_tracker import switching, track_pauses
from cli.hooks.switches import Switches, covers
from eventlog.disk import make_private_folder, storage_errors
from eventlog.errors import StorageError
from eventlog.hook_folder import HookFolder
from eventlog.locks import try_hold
from eventlog.pauses import EVERYWHERE
from eventlog.store_folder import CAPTURES
from mnemolog import Memory
from mnemolog.choices import lost_pauses, off_as_before, recall_choices
from mnemolog.settings import update_settings

WORKER_SECONDS = 10


class Capture(Struct, frozen=True, kw_only=True):
    paused: bool
    excluded_projects: list[str]
    changed: bool
    notices: list[str] = field(default_factory=list)


def switch_capture(memory: Memory, action: str, project: str | None) -> Capture:
    """`pause` and `resume` act everywhere, unless a project is named."""
    # The settings first, so that no lock is made beside another program's file of that name.
    now, hooks = memory.settings.hooks, HookFolder(memory.path)
    if action == "status":
        lost = lost_pauses(memory.path)
        excluded = [*now.excluded_projects, *sorted(lost - {EVERYWHERE})]
        paused = now.paused or EVERYWHERE in lost
        return Capture(paused=paused, excluded_projects=excluded, changed=False)
    stops, obstacle = action in ("pause", "off"), hooks.obstacle()
    if stops and not obstacle:
        with storage_errors(f"write to {hooks.path}"):
            make_private_folder(hooks.path)  # for the lock
    with switching(hooks.aside() if obstacle else hooks):
        capture = _switch(memory, hooks, action, project)
    if stops and not _waited_for_the_worker(hooks):
        capture.notices.append(
            "the worker is still reading, and may store what is said until it has finished"
        )
    return capture


def _waited_for_the_worker(hooks: HookFolder) -> bool:
    """Whether its mines that began before the pause have ended."""
    deadline = time.monotonic() + WORKER_SECONDS
    for lock in filter(Path.exists, map(hooks.lock_path, CAPTURES)):
        # A store that cannot be locked cannot be written either.
        with suppress(StorageError), try_hold(lock, max(0, deadline - time.monotonic())) as is_free:
            if not is_free:
                return False
    return True


def _switch(memory: Memory, hooks: HookFolder, action: str, project: str | None) -> Capture:
    notices = recall_choices(memory.path)
    before = memory.settings.hooks
    paused, excluded = before.paused, list(before.excluded_projects)
    was_off = Switches(paused, tuple(excluded)).off_for
    if action in ("pause", "resume") and not project:
        paused = action == "pause"
    elif action in ("pause", "off"):
        name = _project_name(project or ".")
        excluded = list(dict.fromkeys([*excluded, name]))
        if not os.path.isabs(name):
            notices.append(f"{name!r} is no folder here, so it stands for any folder of that name")
    elif action in ("resume", "on"):
        name = _project_name(project or ".")
        excluded = [other for other in excluded if other not in (name, project)]
        notices += [f"it stays off as part of {o}" for o in excluded if covers(o, name)]
    changed = (paused, excluded) != (before.paused, before.excluded_projects)
    if changed:
        switches = Switches(paused, tuple(excluded))
        ended = was_off - switches.off_for
        notices = [notice for notice in notices if notice not in map(off_as_before, ended)]
        update_settings(memory.path, {"hooks.paused": paused, "hooks.excluded_projects": excluded})
        with storage_errors(f"write to {hooks.path}"):
            track_pauses(hooks, switches)
    else:
        notices.append("nothing changed")
    return Capture(paused=paused, excluded_projects=excluded, changed=changed, notices=notices)


def _project_name(project: str) -> str:
    path = os.path.expanduser(project)
    return os.path.realpath(path) if os.path.isdir(path) or os.path.dirname(path) else project
