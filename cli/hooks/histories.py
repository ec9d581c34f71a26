"""Stores what is new in the histories of assistants that have no hooks."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from cli.hooks.pause_tracker import kept_out
from cli.hooks.refreshes import QUICK_SECONDS, REST_FACTOR
from cli.hooks.repeated_dates import anew_in_history
from cli.hooks.switches import read_switches
from eventlog.hook_folder import HookFolder, read_record, records_in, write_record
from eventlog.keys import derive_key
from ingest.sources.locations import locations
from mnemolog import Memory

HOOKED_TOOLS = ("Claude Code", "Codex", "Gemini CLI", "opencode")
LONGEST_REST_SECONDS = 1_800


def pick_up(hooks: HookFolder, memory: Memory) -> int:
    """Returns the chunks added. A history in which no file has changed is not opened."""
    switches, last = read_switches(hooks), read_record(hooks.picked_up)
    if not switches.picks_up or _is_resting(last):
        return 0
    known, began = last.get("stamps"), time.thread_time()
    write_record(hooks.picked_up, last | {"at": time.time()})  # also if this one fails
    stamps, added = {}, 0
    for place, paths in _histories(hooks).items():
        stamp = derive_key(*_marks(paths))
        anew = anew_in_history(hooks, place, paths)
        if not (isinstance(known, dict) and known.get(place) == stamp):
            pauses = kept_out(hooks, anew)
            report = memory.mine(*paths, mode="convos", embed=False, pauses=pauses)
            added += report.added
            hooks.note_predating_erasure(report.predating_erasure)
            if report.added:
                hooks.note_saved(report.wings)
            hooks.note_outcome("worker", place, report.failures)
            if report.failures:
                continue
        stamps[place] = stamp
    seconds = time.thread_time() - began
    write_record(hooks.picked_up, {"at": time.time(), "seconds": seconds, "stamps": stamps})
    return added


def _is_resting(last: dict[str, object]) -> bool:
    match last:
        case {"at": float(at), "seconds": float(seconds)} if seconds > QUICK_SECONDS:
            return 0 <= time.time() - at < min(REST_FACTOR * seconds, LONGEST_REST_SECONDS)
    return False


def _histories(hooks: HookFolder) -> dict[str, list[Path]]:
    """The machine's, and those in the folders of recent projects."""
    folders = (read_record(path).get("folder") for path in records_in(hooks.projects))
    projects = [None, *(Path(folder) for folder in folders if isinstance(folder, str))]
    places = dict.fromkeys(place for project in projects for place in locations(project))
    found = {f"{p.tool} in {p.root}": p.paths() for p in places if p.tool not in HOOKED_TOOLS}
    return {place: paths for place, paths in found.items() if paths}


def _marks(paths: Iterable[Path]) -> Iterator[str]:
    for path in paths:
        inside = (os.path.join(at, name) for at, _, names in os.walk(path) for name in names)
        for file in (str(path), f"{path}-wal", *inside):
            with suppress(OSError):
                status = os.stat(file)
                yield f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}:{status.st_mtime_ns}"
