"""Mines again what the user has mined of a project, as it was asked for then.

The log says what that was. So undoing or erasing a mine also ends its refreshing.
"""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import structs

from eventlog.events import FileVersion
from eventlog.keys import text_hash
from eventlog.times import FOREVER
from ingest.mining.commits import mined_histories
from ingest.mining.job import MineJob, MineOptions, MineReport, Mode, Pauses, printable
from ingest.mining.miner import Miner, conclude
from ingest.mining.project_files import Reach
from ingest.mining.relocation import follow_moves
from ingest.mining.walker import repository_of
from ingest.operation import Operation
from ingest.text.chunker import Cleaner
from projections.catalog.roots import Departure, Home, departures, homes, is_usurped, project_roots
from projections.catalog.view import CatalogView
from projections.repositories import repository_at

# While one of these is in git's folder, the files are neither the old ones nor the new.
_UNDER_WAY = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "BISECT_LOG")
_decode_reach = msgspec.json.Decoder(Reach).decode


class _Mined(NamedTuple):
    path: Path
    mode: Mode = "auto"
    room: str | None = None
    wing: str | None = None
    git_history: bool = False

    def covers(self, other: "_Mined") -> bool:
        return other.path.is_relative_to(self.path) and self.git_history >= other.git_history


def refresh(
    operation: Operation, cleaner: Cleaner, folder: Path, options: MineOptions
) -> MineReport:
    """The projects that hold `folder`, or that lie in it or in its repository."""
    top, store, report = repository_of(folder) or folder, operation.store, MineReport()
    follow_moves(MineJob(operation, cleaner, options, lambda *_: None, report), folder)
    with store.reading() as view:
        moved, found = homes(view), list[_Mined]()
        for root, project in project_roots(view):
            if not (folder.is_relative_to(root) or Path(root).is_relative_to(top)):
                continue
            if is_usurped(view, root, project):
                report.notices.append(
                    f"{root} is not the folder that was mined; `mine` it to go on"
                )
            else:
                found += _mined_of(view, Path(root), project, moved.get(project))
        former = list(departures(view, moved))
    options = structs.replace(options, pauses=_with_former_pauses(options, former))
    for mined in found:
        if _is_under_way(mined.path):
            report.notices.append(f"{mined.path} waits for a merge, rebase or bisection to end")
        elif not options.is_paused(mined.path):
            asked = structs.replace(
                options,
                mode=mined.mode,
                room=mined.room,
                wing=mined.wing,
                git_history=mined.git_history,
            )
            Miner(MineJob(operation, cleaner, asked, lambda *_: None, report)).mine([mined.path])
    report.notices = list(dict.fromkeys(report.notices))  # each project's mine adds its own
    return conclude(operation, report) if report.operation else report


def _with_former_pauses(options: MineOptions, former: list[Departure]) -> Pauses:
    """Capture is turned off by path, so a project that moves takes the pauses of then along."""
    of_path = options.pauses or (lambda _: ())

    def pauses(folder: str) -> list[tuple[int, int]]:
        found = list(of_path(folder))
        for left in former:
            if Path(folder).is_relative_to(left.now_at):
                there = of_path(left.root + folder.removeprefix(left.now_at))
                found += (pause for pause in there if pause[0] < left.at)
        return found

    return cache(pauses)


def _mined_of(view: CatalogView, root: Path, project: str, home: Home | None) -> list[_Mined]:
    """Without those that are gone, or that another one includes."""
    by_path = {mined.path: mined for mined in _mined_files(view, root, project, home)}
    for within in mined_histories(view, project) if repository_of(root) else ():
        holder = next(
            (each for each in by_path.values() if each.covers(_Mined(root / within))), None
        )
        mined = by_path.get(root / within) or holder or _Mined(root)
        by_path[root / within] = mined._replace(path=root / within, git_history=True)
    present = [mined for mined in by_path.values() if os.path.exists(mined.path)]
    wing = _main_wing(view, project) if present else None
    return [
        mined._replace(wing=wing)
        for mined in present
        if not any(other is not mined and other.covers(mined) for other in present)
    ]


def _mined_files(
    view: CatalogView, root: Path, project: str, home: Home | None
) -> Iterator[_Mined]:
    marked = (
        "key IN (SELECT key FROM files WHERE project = ?) AND +type = 'file_version' "
        """AND instr(payload, CAST('"mined_depth"' AS BLOB))"""
    )
    seen, roots = set(), {text_hash(printable(root)), *(home.arrival.came_from if home else ())}
    for entry in view.standing(view.entries_where(marked, project), FOREVER):
        match entry.payload:
            case FileVersion(extra=str(extra)) as version if text_hash(version.root) in roots:
                reach = _decode_reach(extra)
                asked = tuple(version.source.split("/")[: reach.mined_depth]), extra, version.room
                if asked not in seen:
                    seen.add(asked)
                    mode: Mode = "projects" if reach.as_files else "auto"
                    yield _Mined(root.joinpath(*asked[0]), mode, version.room)


def _main_wing(view: CatalogView, project: str) -> str | None:
    """For new files of a project that is spread over wings. Else mining finds its wing."""
    wings = view.rows(
        "SELECT wing FROM files CROSS JOIN spans USING (key) "
        "WHERE project = ? AND recorded_to = ? AND valid_to = ? "
        "GROUP BY wing ORDER BY count(DISTINCT key) DESC",
        (project, FOREVER, FOREVER),
    )
    return str(wings[0][0]) if len(wings) > 1 else None


def _is_under_way(path: Path) -> bool:
    found = repository_at(str(path))
    if not (found and found.git_folder):
        return False
    own = Path(found.git_folder)
    if found.checkout != found.root:
        own = own / "worktrees" / os.path.basename(found.checkout)
    return any(os.path.exists(own / name) for name in _UNDER_WAY)
