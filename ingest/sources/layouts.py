"""The other files of a history's folder: those read with a transcript, and those left unread."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ingest.sources import opencode_folders
from ingest.sources.cline import HISTORY_FILE
from ingest.sources.databases import tables_of
from ingest.sources.saved_outputs import lies_among_outputs
from ingest.sources.source import SourceFile

UNREAD = (
    "it looks like an assistant's history, in a format that this version cannot read; "
    "--mode projects stores a text file as it is"
)
BESIDE = "an assistant keeps it beside its history; --mode projects stores it as a file"
_DATABASES = (".db", ".vscdb", ".sqlite", ".sqlite3")
_TASK_FILES = (
    "ui_messages.json",
    "history_item.json",
    "task_metadata.json",
    "context_history.json",
)
# The name of an assistant's or an editor's own folder, and what in it shows it to be that.
_OWN_FOLDERS = {
    **dict.fromkeys(("workspaceStorage", "globalStorage", "session-state", ".specstory"), ("",)),
    "opencode": ("opencode.db", "storage/session", "project/global/storage"),
    "kilo": ("kilo.db", "storage/session"),
    ".kilocode": ("cli",),
    "storage": ("session/global", "session/info"),
    ".copilot": ("session-state",),
    ".cursor": ("projects",),
    ".cline": ("data",),
    ".continue": ("sessions",),
    ".pi": ("agent",),
}
_HISTORY_FOLDER = re.compile(r"(?:session|chat|thread|conversation|transcript)s|history$", re.I)
_HISTORY_TABLE = re.compile(r"(?:message|thread|conversation|turn|blob)s?", re.IGNORECASE)
_JSON = (".json", ".jsonl", ".ndjson")
_STRUCTURED = (*_JSON, ".yaml", ".yml", ".toml", ".xml")
_SPEAKER = r"""\b(?:role|type|kind|say|sender|author|speaker|source|from)"?\s*[:=>]\s*["']?(?:{})"""
_ASKING = re.compile(_SPEAKER.format("user|human") + r'|"(?:prompt|user)"\s*:\s*"', re.I)
_ANSWERING = re.compile(
    _SPEAKER.format(r"assistant|agent|completion|(?:model|bot|ai)\b")
    + r'|"(?:response|assistant)"\s*:',
    re.IGNORECASE,
)


def read_with(path: Path) -> Path | None:
    """The transcript, or the folder of them, whose reading makes use of this file."""
    name, folder = path.name, path.parent
    if name.endswith(("-wal", "-shm")) and name[:-4].endswith(_DATABASES):
        owner = folder / name[:-4]
    elif name in _TASK_FILES:
        owner = folder / HISTORY_FILE
    elif name == "taskHistory.json":
        owner = folder.parent / "tasks"
    elif name == "workspace.json":
        owner = folder / "chatSessions"
    elif name == "sessions.json" and folder.name == "sessions":
        owner = folder
    elif name == f"{folder.name}.json":
        owner = folder / f"{folder.name}.messages.json"
    elif sessions := opencode_folders.sessions_of(path):
        owner = sessions
    else:
        return None
    return owner if os.path.exists(owner) else None


def changing_with(path: Path) -> Iterator[os.stat_result]:
    """Of the files in which a transcript can grow while its own stays as it is."""
    log = [Path(f"{path}-wal")] if path.name.endswith(_DATABASES) else []
    for other in log or opencode_folders.files_of_session(path):
        with suppress(FileNotFoundError):
            yield other.stat()


def why_unread(path: Path, mined: Path) -> str | None:
    """For a file that no source knows, outside any project. None if it may be stored."""
    file = SourceFile.alone(path)
    if any(map(_HISTORY_TABLE.fullmatch, tables_of(file))):
        return UNREAD
    if path == mined:
        return None  # the user has named it
    if lies_among_outputs(path):
        return BESIDE
    suffix, folders = path.suffix.lower(), path.parent.relative_to(mined.parent).parts
    # People keep notes of their own in YAML and the like, also in a folder of `sessions`.
    if suffix in _JSON and any(map(_HISTORY_FOLDER.search, folders)):
        return UNREAD
    if suffix in _STRUCTURED and _ASKING.search(file.head) and _ANSWERING.search(file.head):
        return UNREAD
    for folder in path.parents:
        is_task = folder.parent.name == "tasks"
        signs = (HISTORY_FILE,) if is_task else _OWN_FOLDERS.get(folder.name, ())
        if any(os.path.exists(folder / sign) for sign in signs):
            return BESIDE
    return None
