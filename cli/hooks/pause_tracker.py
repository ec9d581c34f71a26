"""Notes when capture stops and starts, since a transcript goes on growing in between.

A pause is a span of dates, and the clock may be wrong. So a pause follows a clock that is set back,
and also takes in whatever dates a transcript gained while it lasted. It gives up only dates that
the clock skipped; repeated_dates.py deals with those that it shows twice.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from cli.hooks.call import Call
from cli.hooks.queue import take_lock
from cli.hooks.repeated_dates import SECOND, Anew, stamps_in
from cli.hooks.switches import Switches, covers, read_pauses, read_switches
from eventlog.disk import keyed_paths
from eventlog.errors import StorageError
from eventlog.hook_folder import HookFolder, read_record, write_record
from eventlog.keys import derive_key
from eventlog.pauses import FOREVER, Pause, load_pauses, merged, running, save_pauses
from eventlog.store_folder import has_events

JITTER = 2 * SECOND  # hooks that run at once read the clock in any order
SAME_TALK = 600 * SECOND  # dates this near are one span, which also covers a subagent's between
LEAPS_KEPT = 8  # the longest, since a machine that was switched off looks the same
PATIENCE_SECONDS, POLL_SECONDS = 30.0, 0.005


class _Leap(NamedTuple):
    """Dates that the clock skipped while the pause of this project and start was running."""

    project: str
    start: int
    left: int
    landed: int


@contextmanager
def switching(hooks: HookFolder, seconds: float = PATIENCE_SECONDS) -> Iterator[None]:
    """Held from reading the switches until the pauses agree, or stale ones would undo a switch."""
    deadline = time.monotonic() + seconds
    with ExitStack() as held:
        with suppress(OSError):  # what cannot be written, or is not there, is not undone either
            while hooks.path.is_dir() or has_events(hooks.path.parent):
                if (lock := take_lock(hooks, "switches")) is not None:
                    held.callback(os.close, lock)
                    break
                if time.monotonic() >= deadline:
                    raise StorageError(f"another process is holding {hooks.lock_path('switches')}")
                time.sleep(POLL_SECONDS)
        yield


def track_pauses(hooks: HookFolder, switches: Switches, call: Call | None = None) -> None:
    before = pauses = load_pauses(hooks.path)
    now = time.time_ns() // 1000
    remembered = hooks.whereabouts.pauses()
    if pauses or remembered or switches.off_for:
        # A store that was away, or is an older copy, may have missed a setting of the clock.
        pauses = merged(pauses, (p for p in remembered if p.project in running(before)))
        pauses = _following_the_clock(hooks, pauses, now)
    was_off = running(pauses)
    watched = _watch(hooks, call, is_off=bool(was_off)) if call else []
    if was_off != switches.off_for:
        watched = keyed_paths(hooks.sessions, r"\.size")
    for path in watched:
        pauses = merged(pauses, _gained(hooks, path, pauses, now))
    ended = was_off - switches.off_for
    pauses = [
        pause._replace(end=now) if pause.end == FOREVER and pause.project in ended else pause
        for pause in pauses
    ]
    pauses += [Pause(project, now) for project in sorted(switches.off_for - was_off)]
    if pauses != before:
        save_pauses(hooks.path, pauses)
        hooks.whereabouts.note_pauses(pauses)


def kept_out(
    hooks: HookFolder, anew: Anew | None = None
) -> Callable[[str], list[tuple[int, int]]] | None:
    """For a history of many projects: the pauses, and all times for a project that is off.

    None if capture was never off.
    """
    if read_switches(hooks).off_for or load_pauses(hooks.path):
        with switching(hooks):
            track_pauses(hooks, switches := read_switches(hooks))
        pauses, projects = read_pauses(hooks, anew), switches._replace(paused=False)
        return lambda folder: pauses(folder) if projects.captures(folder) else [(0, FOREVER)]
    return None


def _following_the_clock(hooks: HookFolder, pauses: list[Pause], now: int) -> list[Pause]:
    """The machine's record follows too, since the store may lack some of its pauses."""
    path, uptime, remembered = _clock_record(hooks), _uptime(), hooks.whereabouts.pauses()
    every = merged(pauses, remembered)
    match read_record(path):
        case {"at": int(last), "uptime": int(earlier)}:
            elapsed = uptime - earlier if uptime >= earlier else uptime
        case _:
            last = max((at for pause in every for at in pause[1:] if at < FOREVER), default=now)
            elapsed = uptime
    leaps = _leaps(hooks)
    if now - last > 2 * elapsed:
        leaps += [_Leap(*p[:2], last + elapsed, now - elapsed) for p in every if p.end == FOREVER]

    def followed(some: list[Pause]) -> Iterator[Pause]:
        for project, start, end in some:
            if end == FOREVER:  # it was set back at some moment since the last look
                yield Pause(project, min(now - elapsed, start - 1))
                end = last + elapsed
            yield from _without_leaps(Pause(project, start, end), leaps, now)

    is_set_back = now < last - JITTER
    kept = sorted((x for x in leaps if x.landed <= now), key=lambda x: x.left - x.landed)
    with suppress(OSError):
        if is_set_back and remembered:
            save_pauses(hooks.whereabouts.folder, list(dict.fromkeys(followed(remembered))))
        write_record(path, {"at": now, "uptime": uptime, "leaps": kept[:LEAPS_KEPT]})
    return list(dict.fromkeys(followed(pauses))) if is_set_back else pauses


def _without_leaps(pause: Pause, leaps: list[_Leap], now: int) -> Iterator[Pause]:
    """Only a clock that is back in a stretch shows that the machine was not just switched off."""
    project, start, end = pause
    own = sorted(x for x in leaps if x[:2] == pause[:2] and now < x.landed < end)
    if own and start < own[0].left < now + JITTER:
        for leap in own:
            yield Pause(project, start, leap.left)
            start = leap.landed
    yield Pause(project, start, end)


def _clock_record(hooks: HookFolder) -> Path:
    return hooks.whereabouts.folder / "clock.json"


def _leaps(hooks: HookFolder) -> list[_Leap]:
    rows, leaps = read_record(_clock_record(hooks)).get("leaps"), []
    for row in rows if isinstance(rows, list) else ():
        match row:
            case [str(project), int(start), int(left), int(landed)]:
                leaps.append(_Leap(project, start, left, landed))
    return leaps


def _uptime() -> int:
    """By a clock that nobody sets, and that goes on while the machine sleeps."""
    if sys.platform == "win32":
        return time.monotonic_ns() // 1000
    return time.clock_gettime_ns(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)) // 1000


def _watch(hooks: HookFolder, call: Call, *, is_off: bool) -> list[Path]:
    """The record of the size of the call's transcript, if it needs a look."""
    if not (transcript := call.transcript):
        return []
    path = hooks.sessions / f"{derive_key(transcript)}.size"
    if read_record(path).get("folder") != call.folder:  # a new session, or one that has moved
        with suppress(OSError):
            record = {"transcript": transcript, "folder": call.folder, "size": _size(transcript)}
            write_record(path, record)
    return [path] if is_off else []


def _gained(hooks: HookFolder, path: Path, pauses: list[Pause], now: int) -> Iterator[Pause]:
    """Pauses for the dates that a transcript has gained with capture off, and that none covers."""
    match record := read_record(path):
        case {"transcript": str(transcript), "folder": str(folder), "size": int(seen)}:
            if (size := _size(transcript)) == seen:
                return
            for project, start, end in pauses:
                if end == FOREVER and covers(project, folder):
                    leaps = _leaps(hooks)  # which may yet be taken out of it
                    others = [
                        at
                        for at in _dates(transcript, seen)
                        if not start <= at < now or any(x.left <= at < x.landed for x in leaps)
                    ]
                    yield from (Pause(project, *span) for span in _spans(others))
            with suppress(OSError):
                write_record(path, record | {"size": size})


def _size(transcript: str) -> int:
    return os.path.getsize(transcript) if os.path.isfile(transcript) else 0


def _dates(transcript: str, offset: int) -> Iterator[int]:
    with suppress(OSError, ValueError):
        yield from stamps_in(transcript, offset)


def _spans(dates: list[int]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for at in sorted(dates):
        start = spans.pop()[0] if spans and at - spans[-1][1] < SAME_TALK else at
        spans.append((start, at + 1))
    return spans
