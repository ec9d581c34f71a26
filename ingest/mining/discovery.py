"""Finds what there is to mine: this machine's transcripts, and what a project is about."""

import errno
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path

from msgspec import Struct, field, structs

from eventlog.errors import InvalidInputError, ModelUnavailableError
from ingest.mining import git
from ingest.mining.job import MineOptions, printable
from ingest.mining.project_files import project_of
from ingest.mining.refinement import FILES_SENT, OPENING_SENT, Chat, refine
from ingest.mining.router import Router
from ingest.mining.walker import Walk, repository_of
from ingest.sources.layouts import read_with
from ingest.sources.locations import locations
from ingest.sources.registry import is_companion
from ingest.sources.source import SourceFile
from ingest.text.chunker import Cleaner
from projections.catalog.roots import project_roots
from projections.labels.labeller import Labeller, is_prose
from projections.labels.people import speaker_as_person
from projections.labels.rooms import GENERAL
from projections.store import Store

MOST_FILES = 5_000
SAMPLE_CHARACTERS = 32_000
OPENING_KEPT = 4_000
MOST_COMMITS = 5_000
NAMES_LISTED = 20
_AUTOMATION = re.compile(
    r"(?i)\b(?:renovate|dependabot|github|gitlab|actions|ci|semantic-release|weblate|automation"
    r"|openhands|cursoragent)\b|^(?:jenkins|root|jules|amp|\w+bot)$"
)


class FoundTranscripts(Struct, frozen=True, kw_only=True):
    tool: str
    root: str
    paths: list[str]  # what to give to `mine`
    files: int
    bytes: int
    last_at: datetime


class FoundProject(Struct, frozen=True, kw_only=True):
    """Each name comes with the files that carry it; for a person, commits count too."""

    path: str
    wing: str
    files: int
    truncated: bool  # it has more files than were looked at
    is_repository: bool
    rooms: dict[str, int]
    topics: dict[str, int]
    people: dict[str, int]
    projects: dict[str, int]
    proposed_rooms: dict[str, list[str]] = {}  # a chat model's, with their keywords


class Survey(Struct, frozen=True, kw_only=True):
    transcripts: list[FoundTranscripts]
    project: FoundProject | None
    notices: list[str] = field(default_factory=list)


def survey(
    store: Store,
    folder: Path | None,
    rooms: Mapping[str, Sequence[str]],
    cleaner: Cleaner,
    chat: Chat | None,
) -> Survey:
    notices: list[str] = []
    project = None
    if folder:
        project, openings = _survey_project(store, folder, Labeller(rooms), cleaner)
        try:
            if chat and openings:
                better = refine(chat, project.rooms, project.people, _sample(openings, cleaner))
                new = {name: words for name, words in better.rooms.items() if name not in rooms}
                project, _ = _survey_project(store, folder, Labeller({**rooms, **new}), cleaner)
                people = _top(better.people, cleaner)
                project = structs.replace(project, people=people, proposed_rooms=new)
        except ModelUnavailableError as error:
            notices.append(f"the rooms and people are not refined: {error}")
    if chat and not (project and project.files):
        notices.append("the chat model was not asked: there is no project to refine")
    return Survey(
        transcripts=list(_find_transcripts(folder, notices)), project=project, notices=notices
    )


def _sample(openings: Mapping[str, str], cleaner: Cleaner) -> dict[str, str]:
    """From all over the project, prose first. Secrets go before the cut, which could hide one."""
    prose = list(filter(is_prose, openings))
    share = FILES_SENT // 2
    chosen = [
        name for names in (prose, list(openings)) for name in names[:: len(names) // share + 1]
    ]
    texts = {cleaner.field(name): cleaner.clean(openings[name]).text for name in chosen}
    return {name: " ".join(text.split())[:OPENING_SENT] for name, text in texts.items()}


def _find_transcripts(project: Path | None, notices: list[str]) -> Iterator[FoundTranscripts]:
    for place in locations(project):
        tool, root = place.tool, place.root
        if os.path.isdir(root) and not os.access(root, os.R_OK | os.X_OK):
            notices.append(f"cannot read {printable(root)}: {os.strerror(errno.EACCES)}")
        files = {folder: list(_transcript_files(folder, notices)) for folder in place.paths()}
        if statuses := [status for listed in files.values() for status in listed]:
            yield FoundTranscripts(
                tool=tool,
                root=printable(root),
                paths=[printable(folder) for folder, listed in files.items() if listed],
                files=len(statuses),
                bytes=sum(status.st_size for status in statuses),
                last_at=datetime.fromtimestamp(max(s.st_mtime for s in statuses), UTC),
            )


def _transcript_files(folder: Path, notices: list[str]) -> Iterator[os.stat_result]:
    def complain(error: OSError) -> None:
        notices.append(f"cannot read {printable(error.filename)}: {error.strerror}")

    is_file = os.path.isfile(folder)
    listing = (
        [(str(folder.parent), [""], [folder.name])]
        if is_file
        else os.walk(folder, onerror=complain)
    )
    suffixes = (".md",) if ".specstory" in folder.parts else (".jsonl", ".json", ".jsonl.zst")
    for parent, _, names in listing:
        for path in (Path(parent, name) for name in names):
            if is_file or (
                path.name.endswith(suffixes) and not (is_companion(path) or read_with(path))
            ):
                with suppress(OSError):  # its tool has just deleted it
                    yield path.stat()


def _survey_project(
    store: Store, folder: Path, labeller: Labeller, cleaner: Cleaner
) -> tuple[FoundProject, dict[str, str]]:
    """Also the opening of each file."""
    with store.reading() as view:
        project = project_of(folder, project_roots(view))
    walk = Walk(folder, project=project.root, store=store.path)
    paths = list(islice((found for found in walk if isinstance(found, Path)), MOST_FILES + 1))
    openings = {}
    found_rooms, topics, projects = Counter[str](), Counter[str](), Counter[str]()
    people = Counter(_authors(folder))
    for path in paths[:MOST_FILES]:
        if not (text := _opening(path)):
            continue
        source = project.relative(path)
        openings[source] = text[:OPENING_KEPT]
        labels = labeller.label(text, kind="file", source=source)
        found_rooms[labels.room] += 1
        people.update(labels.people)
        projects.update(labels.projects)
        if is_prose(source):
            paragraphs = filter(str.strip, re.split(r"\n\s*\n", text))
            topics.update({labeller.label(p, kind="note").room for p in paragraphs} - {GENERAL})

    top = partial(_top, cleaner=cleaner)
    surveyed = FoundProject(
        path=printable(folder),
        wing=Router(store, MineOptions()).wing_of(project),
        files=len(openings),
        truncated=len(paths) > MOST_FILES,
        is_repository=repository_of(folder) is not None,
        rooms=top(found_rooms),
        topics=top(topics),
        people=top(_under_full_names(people)),
        projects=top(projects),
    )
    return surveyed, openings


def _top(counts: Counter[str], cleaner: Cleaner) -> dict[str, int]:
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:NAMES_LISTED]
    return {cleaner.field(name): count for name, count in ranked}


def _opening(path: Path) -> str:
    with suppress(OSError):  # `mine` will name it
        if path.is_file() and not path.is_symlink():
            return SourceFile.alone(path).head[:SAMPLE_CHARACTERS]
    return ""


def _authors(folder: Path) -> list[str]:
    if repository_of(folder) is None:
        return []
    try:
        log = ("log", "-z", f"-{MOST_COMMITS}", "--format=%aN", "HEAD", "--", ".")
        names = [name.decode(errors="replace") for name in git.git_fields(folder, *log)]
    except InvalidInputError:  # no git, or no commits yet
        return []
    return [n for n in names if speaker_as_person(n, "user") and not _AUTOMATION.search(n)]


def _under_full_names(people: Counter[str]) -> Counter[str]:
    """`Kai` counts as `Kai Tanaka` if there is no other Kai."""
    first_names = {name: name.partition(" ")[0] for name in people if " " in name}
    namesakes = Counter(first_names.values())
    full_names = {first: name for name, first in first_names.items() if namesakes[first] == 1}
    return Counter(full_names.get(name, name) for name in people.elements())
