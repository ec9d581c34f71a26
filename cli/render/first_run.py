"""What `init` found, means to do, and did."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cli.install.hosts import host_named
from cli.render.passages import hit_lines
from cli.render.receipts import mining_summary
from cli.render.terminal import bold, counted, one_line, table, tallies

if TYPE_CHECKING:
    from cli.commands.first_run import Initialised
    from cli.install.assistants import FoundAssistant


def findings(result: Initialised) -> Iterator[str]:
    for found in result.transcripts:
        kind = "database" if found.paths[0].endswith((".db", ".vscdb")) else "transcript"
        yield (
            f"{bold(found.tool)}  {counted(found.files, kind)} in {one_line(found.root)} "
            f"({found.bytes / 1e6:,.1f} MB, latest {found.last_at.astimezone().date()})"
        )
    if not result.transcripts:
        yield "No transcripts to mine."
    if project := result.project:
        files = "over " * project.truncated + counted(project.files, "text file")
        yield f"{bold(one_line(project.wing))}  {files} in {one_line(project.path)}"
        names = ("rooms", "topics", "people", "projects")
        yield from tallies(**{name: getattr(project, name) for name in names})
    if result.assistants:
        yield bold("Assistants")
        states = [(a.name, a.state + f" ({a.detail})" * bool(a.detail)) for a in result.assistants]
        yield from (f"    {line}" for line in table(states))


def plan(result: Initialised, assistants: list[FoundAssistant], picks_up: bool) -> list[str]:
    steps = []
    if offers := result.offers:
        steps.append(f"mine the {' and the '.join(offers)} into {result.store}")
    for room, words in result.project.proposed_rooms.items() if result.project else ():
        steps.append(f"file text of any wing in the room {room} if it has: {', '.join(words)}")
    if assistants:
        names = ", ".join(each.name for each in assistants)
        steps.append(f"add itself to the settings of {names}, and keep a backup of each")
    if picks_up:
        steps.append("save new chats of assistants that have no hooks, such as Cursor and Cline")
    return [f"  - {one_line(step)}" for step in steps]


def outcome(result: Initialised) -> Iterator[str]:
    for name, report in result.mined.items():
        yield "\n" + bold(f"{'Would mine' if result.dry_run else 'Mined'} the {name}")
        yield from (f"    {line}" for line in mining_summary(report))
    if result.installed:
        yield "\n" + bold("Would set up" if result.dry_run else "Set up")
    for done in result.installed:
        files = ", ".join(file.path for file in done.files if file.changed)
        step = files if result.dry_run else host_named(done.host).next_step
        yield f"    {done.host}: {one_line(step)}"
    if result.dry_run:
        yield "\nNothing was written."
        return
    if found := result.first_search:
        yield "\n" + bold(one_line(f"$ mnemolog search {shlex.quote(found.query)}"))
        for number, hit in enumerate(found.results, 1):
            yield from hit_lines(number, hit)
    if result.mined or result.installed:
        yield f"\nThe store is {one_line(result.store)}. Next:"
        steps = [('mnemolog search "a question"', ""), ("mnemolog serve", "to browse it all")]
        if result.installed:
            steps.append(("mnemolog doctor", "to see that the assistants are saving"))
        if "project" in result.mined and result.project and result.project.is_repository:
            steps.append(("mnemolog mine DIR --git-history", "to search the project's past"))
        yield from (f"    {line}" for line in table(steps))
