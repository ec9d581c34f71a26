"""The folders of opencode's older versions, which have a file for each session, message and part.

Sessions lie in `storage/session/PROJECT/`, beside `storage/message/` and `storage/part/`. The
earliest versions have `session/info/`, `session/message/` and `session/part/` for each project.
"""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from eventlog.errors import InvalidInputError
from ingest.sources.neighbours import json_beside
from ingest.sources.opencode import FORMAT, VERSION, created, read_session
from ingest.sources.source import Problem, Record, Source, SourceFile
from ingest.sources.values import Json, as_dict, as_id, parse_json


def sessions_of(path: PurePath) -> Path | None:
    """The folder of the sessions, for the file of a message or a part."""
    for kind in path.parents[1:3] if path.suffix == ".json" else ():
        if kind.name in ("message", "part") and _holds_turns(root := kind.parent):
            return Path(root, "info" if root.name == "session" else "session")
    return None


def files_of_session(path: Path) -> Iterator[Path]:
    """Those whose changes a session's own file does not show."""
    if root := _root_of(path):
        session = _loaded(path)
        for message in _messages(root, session):
            yield message
            yield from _parts(root, session, _loaded(message))


def _root_of(session: PurePath) -> PurePath | None:
    """The folder that holds `message/` and `part/`."""
    folder = session.parent.parent
    if session.suffix != ".json" or folder.name != "session":
        return None
    root = folder if session.parent.name == "info" else folder.parent
    return root if _holds_turns(root) else None


def _holds_turns(root: PurePath) -> bool:
    return all(os.path.isdir(root / name) for name in ("message", "part"))


def _messages(root: PurePath, session: Json) -> list[Path]:
    return _files_of(Path(root, "message"), session)


def _parts(root: PurePath, session: Json, message: Json) -> list[Path]:
    owners = (session, message) if root.name == "session" else (message,)
    return _files_of(Path(root, "part"), *owners)


def _files_of(folder: Path, *owners: Json) -> list[Path]:
    names = [as_id(owner.get("id")) for owner in owners]
    return sorted(folder.joinpath(*names).glob("*.json")) if all(map(_is_plain, names)) else []


def _is_plain(name: str) -> bool:
    return len(name) < 200 and name.isascii() and name.replace("-", "_").isidentifier()


def _loaded(path: Path) -> Json:
    return as_dict(parse_json(path.read_text("utf-8-sig", "replace")))


def _recognises(file: SourceFile) -> bool:
    return file.path.parent.parent.name == "session" and any(
        {"id", "directory"} <= info.keys()
        or ({"time", "title"} <= info.keys() and as_id(info.get("id")).startswith("ses_"))
        for info in file.samples
    )


def _read(file: SourceFile) -> Iterator[Record]:
    if not (file.on_disk and (root := _root_of(file.path))):
        raise InvalidInputError("a session of opencode without its folders; mine those, unpacked")
    problems: list[Problem] = []

    def load(kind: str, paths: list[Path]) -> list[Json]:
        values = []
        for path in paths:
            try:
                values.append(as_dict(file.load_json(path)))
            except InvalidInputError as error:
                problems.append(Problem(f"{kind} {path.name!r}: {error}"))
        return values

    info = as_dict(file.load_json(file.path))
    messages = sorted(load("message", _messages(root, info)), key=created)
    has_parent = os.path.exists(file.path.parent / f"{as_id(info.get('parentID'))}.json")
    entries = [(each, load("part", _parts(root, info, each))) for each in messages]
    opened, started = created(messages[0]) if messages else 0, created(info)
    copied = set(_times_in_originals(file, root, opened, started) if 0 < opened < started else ())
    yield from read_session(info, entries, has_parent, copied)
    yield from problems


def _times_in_originals(
    fork: SourceFile, root: PurePath, opened: int, started: int
) -> Iterator[int]:
    """Later sessions' names sort first, so a fork is mined first and would take its copies."""
    for path in Path(fork.path.parent).glob("*.json"):
        if created(other := as_dict(json_beside(fork, path))) < started:
            times = (created(as_dict(json_beside(fork, each))) for each in _messages(root, other))
            if next(times, None) == opened:
                yield from (opened, *times)


SOURCE = Source(format=FORMAT, version=VERSION, recognises=_recognises, read=_read)
