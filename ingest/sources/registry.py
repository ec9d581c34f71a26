"""Finds the source that reads a file, ours or a plugin's, by the file's content."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path

from eventlog.errors import InvalidInputError, MnemologError
from eventlog.keys import derive_key
from ingest.sources import (
    aider,
    chatgpt,
    claude_ai,
    claude_code,
    cline,
    cline_cli,
    codex,
    continue_dev,
    copilot_chat,
    copilot_events,
    cursor_agent,
    cursor_database,
    cursor_text,
    gemini_cli,
    generic,
    open_webui,
    opencode,
    opencode_exports,
    opencode_folders,
    pi,
    plain_text,
    slack,
    specstory,
    takeout,
)
from ingest.sources.archives import files_in, reading_errors, refuse
from ingest.sources.source import Appendable, Bookmark, Message, Record, Source, SourceFile

ENTRY_POINT_GROUP = "mnemolog.sources"

_SPECIFIC = (
    *(claude_code.SOURCE, codex.SOURCE, gemini_cli.SOURCE),
    *(chatgpt.SOURCE, claude_ai.SOURCE, claude_ai.PROJECTS, slack.SOURCE),
)
# The first release read some of these files with a fallback.
_LATER = (
    *(cursor_database.SOURCE, cursor_agent.SOURCE, cursor_text.SOURCE),
    *(copilot_chat.SOURCE, copilot_events.EDITOR, copilot_events.CLI),
    *(opencode.DATABASE, opencode_folders.SOURCE, opencode_exports.EXPORT, opencode_exports.SHARE),
    *(cline_cli.SOURCE, cline.ROO, cline.CLINE),
    *(pi.SOURCE, continue_dev.SOURCE, aider.SOURCE, specstory.SOURCE),
    *(takeout.LIST, takeout.PAGE, open_webui.EXPORT, open_webui.DATABASE),
)
_FALLBACKS = (generic.SOURCE, plain_text.SOURCE)
_EXPORT_NAME = re.compile(r"conversations(-\d+)?\.json")
_SLACK_LISTS = ("users.json", "org_users.json", "channels.json", "groups.json", "dms.json")
_EXPORT_FILES = frozenset(
    {*_SLACK_LISTS, "mpims.json", "integration_logs.json", "canvases.json", "lists.json"}
    | {"file_conversations.json", "huddle_transcripts.json", "content_flags.json"}
    | {"chat.html", "export_manifest.json", "user.json", "user_settings.json", "projects.json"}
    | {"message_feedback.json", "model_comparisons.json", "shared_conversations.json"}
    | {"memories.json", "group_chats.json", "shopping.json", "sora.json"}
)
# Gives each message that a fallback would take from a file, with that fallback's format.
Misread = Callable[[], Iterable[tuple[str, Message]]]


@dataclass(frozen=True)
class Transcript:
    format: str
    parser: int
    source: str  # a path, or `archive.zip!member`
    _read: Callable[[], Iterator[Record | Bookmark]] = field(repr=False, compare=False)
    session: tuple[str, str] | None = None  # in a database: its name, and a stamp of its content
    misread: Misread | None = field(default=None, compare=False)
    appendable: Callable[[], Appendable | None] | None = field(default=None, compare=False)
    is_bookmarked: bool = False

    def bookmarked(self, file: Appendable, after: Bookmark | None = None) -> "Transcript":
        """With a bookmark among its records, and without those before `after`."""
        misread = None if after else self.misread
        with reading_errors():
            read = file.read(after).__iter__
        return replace(self, _read=read, misread=misread, appendable=None, is_bookmarked=True)

    def records(self) -> Iterator[Record | Bookmark]:
        """Stream the records. May raise InvalidInputError or OSError part way."""
        with reading_errors():
            yield from self._read()


def open_transcripts(path: Path, *, prose: bool = True) -> Iterator[Transcript]:
    """The transcripts in a file or a zip. Read each one before asking for the next.

    `prose=False` is for project folders: text and Markdown are not tried, and a broken archive
    is just another binary file.
    """
    _sources()  # a plugin that cannot be loaded is no fault of this file
    for name, file in files_in(path):
        try:
            with reading_errors():
                source = detect(file, prose=prose)
        except InvalidInputError as error:
            if prose:
                yield Transcript("generic", 0, name, partial(refuse, error))
        else:
            if source:
                yield from _transcripts(source, name, file)


def _transcripts(source: Source, name: str, file: SourceFile) -> Iterator[Transcript]:
    may_be_misread = source.sessions is None and id(source) in map(id, _LATER)
    whole = Transcript(
        source.format,
        source.version,
        name,
        partial(source.read, file),
        misread=partial(_misread, file) if may_be_misread else None,
        appendable=source.appendable and partial(source.appendable, file),
    )
    if source.sessions is None:
        yield whole
        return
    is_empty = True
    for session in source.sessions(file):
        is_empty = False
        appendable = session.appendable if file.on_disk else None
        about = session.name, session.stamp
        yield replace(whole, _read=session.read, session=about, appendable=appendable)
    if is_empty:
        yield whole


def _misread(file: SourceFile) -> Iterator[tuple[str, Message]]:
    with reading_errors():
        if source := next((each for each in _FALLBACKS if each.recognises(file)), None):
            yield from ((source.format, r) for r in source.read(file) if isinstance(r, Message))


def detect(file: SourceFile, *, prose: bool = True) -> Source | None:
    for source in _sources():
        if (prose or source.format != "text") and source.recognises(file):
            return source
    if prose and _EXPORT_NAME.fullmatch(file.path.name) and "".join(file.head.split()) != "[]":
        raise InvalidInputError("named like a chat export, but in no format known to this version")
    return None


def is_companion(path: Path) -> bool:
    """Whether the file belongs to an export or a transcript folder but holds no conversation."""
    name, folder = path.name, path.absolute().parent
    if name in ("sessions-index.json", "sessions-index", ".project_root", "session_index.jsonl"):
        return True
    if name.endswith(".meta.json"):
        transcript = folder / (name.removesuffix(".meta.json") + ".jsonl")
        return name.startswith("agent-") or transcript.exists()
    if name == "logs.json":
        return (folder / "chats").is_dir()
    if folder.name == "projects" and name.endswith(".json"):
        folder = folder.parent
    elif name not in _EXPORT_FILES:
        return False
    # A project may have its own users.json, so the name alone is not enough.
    may_hold_projects = folder != path.absolute().parent or name in (
        "projects.json",
        "memories.json",
    )
    return _is_export(folder) and not (
        may_hold_projects
        and path.is_file()
        and claude_ai.PROJECTS.recognises(SourceFile.alone(path))
    )


def parsers_version() -> str:
    """Changes when a parser does, or when a third-party source comes or goes."""
    return derive_key(*sorted(f"{source.format}={source.version}" for source in _sources()))


def _is_export(folder: Path) -> bool:
    if any(_EXPORT_NAME.fullmatch(file.name) for file in folder.glob("conversations*.json")):
        return True
    return any((folder / name).exists() for name in _SLACK_LISTS) and any(
        folder.glob("*/[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].json")
    )


@cache
def _sources() -> tuple[Source, ...]:
    """A plugin for one of the later formats goes on reading it, since its ids are in the store."""
    return (*_SPECIFIC, *_plugins(), *_LATER, *_FALLBACKS)


def _plugins() -> Iterator[Source]:
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        with _blamed_on(entry.name):
            source = entry.load()
            if not isinstance(source, Source):
                raise TypeError(f"{entry.value} is not a mnemolog.sources.Source")
        yield _guarded(entry.name, source)


def _guarded(name: str, source: Source) -> Source:
    def read(file: SourceFile) -> Iterator[Record]:
        with _blamed_on(name):
            for record in source.read(file):
                if not isinstance(record, Record):
                    raise TypeError(f"it yielded a {type(record).__name__}, not a record")
                hash(record.details if isinstance(record, Message) else None)  # they are cached
                yield record

    return replace(source, recognises=_blamed_on(name)(source.recognises), read=read)


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except (MnemologError, OSError):
        raise
    except Exception as error:  # other people's code can raise anything
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InvalidInputError(f"the source plugin '{name}' failed: {cause}") from error
