"""`init`: from nothing to a store that has the user's history and keeps itself current."""

import os
import sys
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Annotated

from msgspec import Struct, field
from typer import Argument, Option

from cli import options
from cli.grammar import App, Invocation, Output, Report
from cli.hooks.pause_tracker import kept_out
from cli.hooks.queue import expect_session
from cli.install.assistants import FoundAssistant, find_assistants, set_up
from cli.install.installer import Installation
from cli.render import first_run as render
from eventlog.disk import storage_errors
from eventlog.hook_folder import HookFolder
from ingest.mining.discovery import FoundProject, FoundTranscripts
from ingest.mining.job import PAUSED
from mnemolog import Memory
from mnemolog.results import Hit, MineReport
from mnemolog.settings import update_settings
from projections.labels.rooms import GENERAL

app = App()
FIRST_HITS = 3
TOPICS_TRIED = 3
DECISIONS_READ = 200
TITLE_WORDS = 12


class FirstSearch(Struct, frozen=True):
    query: str
    results: list[Hit]


class Initialised(Struct, kw_only=True):
    store: str
    transcripts: list[FoundTranscripts]
    project: FoundProject | None
    assistants: list[FoundAssistant]
    mined: dict[str, MineReport] = field(default_factory=dict)  # `transcripts` and `project`
    installed: list[Installation] = field(default_factory=list)
    picks_up: bool = False  # histories without hooks, from now on
    first_search: FirstSearch | None = None
    asked: bool = False
    dry_run: bool = False
    notices: list[str] = field(default_factory=list)

    @property
    def offers(self) -> dict[str, list[str]]:
        """What there is to mine."""
        project = self.project
        paths = {
            "transcripts": [path for found in self.transcripts for path in found.paths],
            "project": [project.path] if project and project.files else [],
        }
        return {name: listed for name, listed in paths.items() if listed}


@app.command()
def init(
    call: Invocation,
    folder: Annotated[str | None, Argument(metavar="DIR", help="else the current folder")] = None,
    yes: Annotated[
        bool, Option("--yes", "-y", "--auto-mine", help="mine it all without asking")
    ] = False,
    install: Annotated[
        bool, Option("--install", help="with --yes: also set up the assistants")
    ] = False,
    no_install: Annotated[bool, Option("--no-install", help="offer only to mine")] = False,
    no_transcripts: Annotated[bool, Option("--no-transcripts", help="only the project")] = False,
    no_embed: options.NoEmbed = False,
    dry_run: options.DryRun = False,
    endpoint: Annotated[
        str | None,
        Option(metavar="URL", help="have this OpenAI-compatible server refine rooms and people"),
    ] = None,
    chat_model: Annotated[str | None, Option(metavar="MODEL", help="the one to ask there")] = None,
    # MemPalace's.
    no_llm: Annotated[bool, Option("--no-llm", hidden=True)] = False,
    lang: Annotated[str | None, Option(hidden=True)] = None,
) -> Output:
    """Find this machine's histories and assistants, and a project; ask once; mine and set up.

    Safe to repeat. Without a terminal it only reports, unless --yes is given.
    """
    memory, folder = call.memory, folder if folder is not None else _current_project()
    chat = {} if no_llm else {"endpoint": endpoint, "chat_model": chat_model}
    survey = memory.survey(folder, **chat)
    result = Initialised(
        store=str(memory.path),
        transcripts=[] if no_transcripts else survey.transcripts,
        project=survey.project,
        assistants=find_assistants(memory.path),
        picks_up=memory.settings.hooks.pick_up,
        dry_run=dry_run,
        notices=survey.notices,
    )
    # Scripts were written when --yes only mined, so it alone changes no other program's settings.
    installs = not no_install and (install or not yes)
    waiting = [each for each in result.assistants if each.state == "not set up"]
    can_pick_up = bool(result.transcripts or result.assistants) and not no_transcripts
    will_pick_up = installs and can_pick_up and not result.picks_up
    plan = render.plan(result, waiting if installs else [], will_pick_up)
    is_person = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
    result.asked = bool(plan) and is_person and not (yes or dry_run or call.wants_json)
    if result.asked:
        print(*render.findings(result), "", "It will:", *plan, sep="\n")
    is_agreed, failed = yes or (result.asked and _agrees("Go ahead?")), False
    if is_agreed or dry_run:
        if installs:  # first, since mining a long history may be interrupted
            result.installed, faults = set_up(waiting, memory.path, dry_run=dry_run)
            result.notices += faults
            result.picks_up, failed = result.picks_up or will_pick_up, bool(faults)
        elif waiting and not no_install:
            names = ", ".join(each.name for each in waiting)
            result.notices.append(f"{names}: not set up; add --install for that")
        _mine(call, result, folder, embed=not no_embed)
    elif plan and not result.asked:
        result.notices.append("nothing was changed; --yes mines it all, and --install sets up too")
    if folder is None:
        result.notices.append("this folder is not a project; `mnemolog init DIR` looks at one")
    yield Report(result, failed=failed or any(each.files.failed for each in result.mined.values()))
    yield from chain(() if result.asked else render.findings(result), render.outcome(result))


def _mine(call: Invocation, result: Initialised, folder: str | None, *, embed: bool) -> None:
    memory, hooks, is_real = call.memory, HookFolder(call.memory.path), not result.dry_run
    rooms = result.project.proposed_rooms if result.project else {}
    changes: dict[str, object] = {f"rooms.{name}": words for name, words in rooms.items()}
    if result.picks_up and not memory.settings.hooks.pick_up:
        changes["hooks.pick_up"] = True
    if changes and is_real:
        update_settings(memory.path, changes)
    with storage_errors(f"read {hooks.path}"):
        pauses = kept_out(hooks)
    offers = result.offers
    for name, paths in offers.items():
        result.mined[name] = report = memory.mine(
            *([folder] if folder and name == "project" else paths),  # a path may not be printable
            mode="convos" if name == "transcripts" else "auto",
            # Last, so that everything is searchable by keyword before the slow part.
            embed=embed and name == list(offers)[-1],
            dry_run=result.dry_run,
            pauses=pauses,
            progress=call.progress,
        )
        result.notices += report.notices
        if count := report.ignored.get(PAUSED):
            result.notices.append(f"messages left out, since capture is or was off: {count:,}")
    if not is_real:
        return
    if folder:
        expect_session(memory.path, folder, installed=bool(result.installed) or result.picks_up)
    if result.mined:
        result.first_search = _first_search(memory, result.project)


def _first_search(memory: Memory, project: FoundProject | None) -> FirstSearch | None:
    """For what has lately been decided on most, else the latest conversation or the project."""
    decisions = memory.recall(hall="facts", limit=DECISIONS_READ).results
    # A room's name is a poor question unless the decision uses that word.
    named = (each for each in decisions if each.conversation and each.room in each.text.lower())
    rooms = Counter(each.room for each in named if each.room != GENERAL)
    titles = [each.title for each in memory.conversations(limit=1).conversations if each.title]
    questions = [f"what did we decide about {room}" for room, _ in rooms.most_common(TOPICS_TRIED)]
    questions += [" ".join(title.split()[:TITLE_WORDS]) for title in titles]
    questions += [project.wing, *project.rooms][:TOPICS_TRIED] if project else []
    for question in questions:
        found = memory.search(question, limit=FIRST_HITS)
        if found.results and not found.weak:
            return FirstSearch(question, found.results)
    return None


def _current_project() -> str | None:
    """A whole home folder is mined only when it is named."""
    home = Path(os.path.realpath(os.path.expanduser("~")))
    return None if home.is_relative_to(os.path.realpath(".")) else "."


def _agrees(question: str) -> bool:
    try:
        return input(f"{question} [Y/n] ").strip().lower() in ("", "y", "yes")
    except EOFError:
        print()
        return False
