"""The transcripts that wait to be stored, and the start of the worker that stores them.

There is a file for each, so repeated requests merge. The worker renames one to `.taken` and
deletes it only once the transcript is stored, so one that it was killed over waits for the next.
One that fails becomes `.failed`: the next worker tries it again, but no hook starts one for it.

Whoever asks puts the request on disk first and tries the lock second. The worker frees the lock
first and looks for requests second. So one of the two always sees the other.
"""

import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cli.hooks.sessions import append
from cli.hooks.switches import read_switches
from cli.hooks.wake_cache import remember_project, stale_projects
from eventlog.disk import PRIVATE_FILE, make_private_folder
from eventlog.errors import MnemologError
from eventlog.hook_folder import (
    FAILED,
    TAKEN,
    WAITING,
    HookFolder,
    read_record,
    record_name,
    records_in,
    write_record,
)

PICK_UP_SECONDS = 300  # between the workers that are started for nothing else


class SaveRequest(NamedTuple):
    transcript: str  # empty if only the project is to be refreshed
    event: str
    session: str
    folder: str
    at: float
    awaited_size: int = 0  # the file lacks the last reply until it is this long
    project: str = ""  # where the session began, if that is not `folder`
    is_shared: bool = False  # the transcript is a database, with other sessions in it too

    @property
    def subject(self) -> str:
        return self.transcript + f"#{self.session}" * self.is_shared or self.folder


def enqueue(hooks: HookFolder, request: SaveRequest) -> None:
    write_record(hooks.queue / record_name(request.subject), request._asdict())


def requests(hooks: HookFolder, state: str) -> list[Path]:
    return [path for path in records_in(hooks.queue) if path.suffix == state]


def take_waiting(hooks: HookFolder) -> list[Path]:
    """Only the holder of the worker's lock may."""
    taken = []
    for path in requests(hooks, WAITING):
        with suppress(FileNotFoundError):
            taken.append(path.replace(path.with_suffix(TAKEN)))
    return taken


def take_leftovers(hooks: HookFolder) -> list[Path]:
    """Those of a killed worker, those that failed, and those kept while the store was away."""
    for path in [*requests(hooks.aside(), WAITING), *requests(hooks, FAILED)]:
        if not (taken := hooks.queue / f"{path.stem}{TAKEN}").exists():
            write_record(taken, read_record(path))
        path.unlink(missing_ok=True)
    return requests(hooks, TAKEN)


def is_work_due(hooks: HookFolder) -> bool:
    return any(path.suffix != FAILED for path in records_in(hooks.queue))


def give_up_missing(hooks: HookFolder) -> None:
    for path in requests(hooks, FAILED):
        if not ((request := read_request(path)) and os.path.lexists(request.transcript)):
            path.unlink(missing_ok=True)


def read_request(path: Path) -> SaveRequest | None:
    try:
        request = SaveRequest(**read_record(path))
    except TypeError:
        return None
    kinds = (str, str, str, str, int | float, int, str, bool)
    if not all(isinstance(value, kind) for value, kind in zip(request, kinds, strict=True)):
        return None
    return request._replace(at=min(time.time(), request.at))  # the clock may have been set back


def take_lock(hooks: HookFolder, name: str = "worker") -> int | None:
    """A descriptor that holds the lock until it is closed, or None if another does."""
    make_private_folder(hooks.path)
    descriptor = os.open(hooks.lock_path(name), os.O_RDWR | os.O_CREAT, PRIVATE_FILE)
    try:
        # Not filelock: it is slow to import, and cannot hand its lock to a child.
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        os.close(descriptor)
        return None
    return descriptor


def start_worker(hooks: HookFolder) -> None:
    lock = None if hooks.obstacle() else take_lock(hooks)
    if lock is None:
        return
    import subprocess

    with suppress(OSError):
        append(hooks.starts, b".")
    command = [sys.executable, "-P", "-m", "cli.hooks.worker", str(hooks.store)]
    null = subprocess.DEVNULL  # a host waits for as long as anything holds the hook's pipes
    start = partial(subprocess.Popen, cwd=hooks.path, stdin=null, stdout=null, stderr=null)
    if sys.platform == "win32":  # a lock cannot be inherited there, so the worker takes it anew
        os.close(lock)
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        worker = start(command, creationflags=flags)
    else:
        try:
            worker = start([*command, str(lock)], pass_fds=[lock], start_new_session=True)
        finally:
            os.close(lock)
    # A caller that lives on, such as a server, must not collect zombies.
    threading.Thread(target=worker.wait, daemon=True).start()


def expect_session(store: Path, folder: str, *, installed: bool = False) -> None:
    """Has the next refresh prepare a folder's wake-up, if hooks are in use or just `installed`."""
    hooks, folder = HookFolder(store), os.path.expanduser(folder)
    if (installed or hooks.projects.is_dir()) and (store / "log").is_dir():
        with suppress(OSError):  # the start hook then does the work itself
            if os.path.isdir(folder):
                remember_project(hooks, os.path.abspath(folder))


def refresh_if_stale(store: Path) -> None:
    """For front ends: has the wake-ups made again before a session needs one, and histories
    picked up."""
    hooks = HookFolder(store)
    with suppress(OSError):  # the start hook then does the work itself
        is_stale = hooks.projects.is_dir() and stale_projects(hooks)
        if is_stale or requests(hooks.aside(), WAITING) or is_pick_up_due(hooks):
            start_worker(hooks)


def is_pick_up_due(hooks: HookFolder, after: float = PICK_UP_SECONDS) -> bool:
    last = read_record(hooks.picked_up).get("at")
    if isinstance(last, float) and 0 <= time.time() - last < after:
        return False
    # Whoever reads the settings says what is wrong with them.
    with suppress(ValueError, OSError, MnemologError):
        return read_switches(hooks).picks_up
    return False


def keep_picking_up(store: Path) -> None:
    """For a server: an assistant without hooks runs nothing else of ours."""

    def tend(hooks: HookFolder) -> None:
        while True:
            with suppress(OSError):
                if is_pick_up_due(hooks, PICK_UP_SECONDS / 2):
                    start_worker(hooks)
            time.sleep(PICK_UP_SECONDS)

    threading.Thread(target=tend, args=[HookFolder(store)], daemon=True).start()
