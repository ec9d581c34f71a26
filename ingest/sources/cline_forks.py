"""Whose turns a session of Cline's CLI opens with.

A fork, a restored checkpoint and an edited prompt each begin a session with a copy of another's
messages, which keep their ids and times. Only a fork names that other session.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath

from ingest.sources.neighbours import json_beside
from ingest.sources.source import SourceFile
from ingest.sources.values import Json, as_dict, as_id, dicts_in, parse_time

_MOST_SEARCHED = 30  # sessions


def start_of(session: str) -> int:
    """Its id opens with that time."""
    return parse_time(session.partition("_")[0]) or 0


def lineage(file: SourceFile, session: str, about: Json, messages: list[Json]) -> Iterator[str]:
    """The session, and then each that the one before was copied from."""
    folder = file.path.parent.parent
    while True:
        yield session
        started = start_of(session)
        copies = [each for each in messages if 0 < (parse_time(each.get("ts")) or 0) < started]
        if not copies:
            return
        fork = as_dict(as_dict(about.get("metadata")).get("fork"))
        named = as_id(fork.get("forkedFromSessionId"))
        session = next(_holders(file, folder, copies[-1], started), named)
        if not (0 < start_of(session) < started and PurePath(session).name == session):
            return
        about = as_dict(json_beside(file, folder / session / f"{session}.json"))


def _holders(file: SourceFile, folder: PurePath, message: Json, before: int) -> Iterator[str]:
    names = []
    with suppress(OSError):
        names = os.listdir(folder) if file.on_disk and message.get("id") else []
    older = sorted((name for name in names if 0 < start_of(name) < before), reverse=True)
    for name in older[:_MOST_SEARCHED]:
        other = as_dict(json_beside(file, folder / name / f"{name}.messages.json"))
        if any(each.get("id") == message["id"] for each in dicts_in(other.get("messages"))):
            yield name
