"""The `[hooks]` settings, read without the cost of msgspec, and when capture was off."""

import os
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from cli.hooks.call import is_inside
from eventlog.hook_folder import HookFolder
from eventlog.pauses import EVERYWHERE, Pause, is_newer_than, load_pauses, running, switched_off
from mnemolog.location import CONFIG_NAME


class Switches(NamedTuple):
    """Mirrors `mnemolog.settings.HookSettings`."""

    paused: bool = False
    excluded_projects: tuple[str, ...] = ()
    remind_every: int = 15
    recall_on_prompt: bool = False
    check_edits: bool = False
    refresh_projects: bool = True
    pick_up: bool = False
    silent_save: bool = True
    desktop_toast: bool = False
    wake_up_budget: int = 900

    @property
    def off_for(self) -> set[str]:
        return switched_off(self.paused, self.excluded_projects)

    @property
    def picks_up(self) -> bool:
        return self.pick_up and not self.paused

    def captures(self, folder: str) -> bool:
        return not any(covers(project, folder) for project in self.off_for)


def covers(project: str, folder: str) -> bool:
    """A project is a folder with all below it and its worktrees, or the bare name of one."""
    if project == EVERYWHERE:
        return True
    if not os.path.dirname(folder):  # some histories name only the project, or not even that
        return os.path.basename(project) == folder
    from projections.repositories import repository_at

    places = [folder]
    if (found := repository_at(folder)) and found.root != found.checkout:
        places.append(found.root + os.path.realpath(folder).removeprefix(found.checkout))
    if os.path.isabs(os.path.expanduser(project)):
        return any(is_inside(place, project) for place in places)
    return any(project in place.split(os.sep) for place in places)


def read_switches(hooks: HookFolder) -> Switches:
    """Raises ValueError, OSError or MnemologError, naming the cause."""
    path = hooks.store / CONFIG_NAME
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        content = b""
    if hooks.is_aside or not content.strip():  # settings that are lost end no pause
        off = running(load_pauses(hooks.path))
        return Switches(EVERYWHERE in off, tuple(off - {EVERYWHERE}))
    switches = _parsed(content, path)
    if is_newer_than(hooks.path, path):  # nor do older ones that were copied over them
        off = running(load_pauses(hooks.path)) - switches.off_for
        excluded = (*switches.excluded_projects, *(off - {EVERYWHERE}))
        return switches._replace(
            paused=switches.paused or EVERYWHERE in off, excluded_projects=excluded
        )
    return switches


def _parsed(content: bytes, path: Path) -> Switches:
    if b"hooks" not in content:
        return Switches()
    import tomllib

    try:
        table = tomllib.loads(content.decode("utf-8-sig")).get("hooks", {})
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    if not isinstance(table, dict):
        raise ValueError(f"{path}: hooks must be a table")
    values = {}
    for name, value in table.items():
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = tuple(value)
        if name not in Switches._fields or type(value) is not type(getattr(Switches(), name)):
            raise ValueError(f"{path}: hooks.{name} is unknown or has a value of the wrong type")
        values[name] = value
    return Switches(**values)


def read_pauses(
    hooks: HookFolder, anew: Mapping[Pause, list[int]] | None = None
) -> Callable[[str], list[tuple[int, int]]]:
    """Gives the times when capture was off for a folder, but for a pause's dates in `anew`."""
    pauses = [
        Pause(pause.project, after + 1, before)
        for pause in load_pauses(hooks.path)
        for after, before in pairwise(
            [pause.start - 1, *sorted((anew or {}).get(pause, ())), pause.end]
        )
    ]

    def of_folder(folder: str) -> list[tuple[int, int]]:
        covering = {
            project for project in {pause[0] for pause in pauses} if covers(project, folder)
        }
        return [(start, end) for project, start, end in pauses if project in covering]

    return of_folder
