"""Copies a store's log and settings to a folder, which is then a store itself."""

import json
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct, field, structs

from eventlog.disk import storage_errors
from eventlog.erasure import read_erasures
from eventlog.errors import InvalidInputError
from eventlog.integrity import losses
from eventlog.integrity.watch import SegmentWatch
from eventlog.keys import derive_key
from eventlog.log import REWRITING, EventLog
from eventlog.pauses import load_pauses, merged, save_pauses
from eventlog.replication.copier import push
from eventlog.replication.storage import FolderStorage
from eventlog.segments import Segment
from eventlog.store_folder import BACKUP_MARKER, foreign_name
from eventlog.whereabouts import Whereabouts, command_for
from ingest.erasure.purge import enforce
from ingest.maintenance.restoration import batches_only_in
from ingest.maintenance.sync.remote import MARKER
from projections.store import Store

# What a store has that is written to, served or synced, and a mere backup has not.
_SIGNS_OF_USE = (
    "hooks/projects",
    "hooks/sessions",
    "hooks/saved.json",
    "tokens.json",
    "cache/sync",
)


class Marker(Struct, frozen=True):
    """Shows which settings `backup` put there itself. Release 0.1 left none."""

    store: str = ""
    settings: str = ""  # their digest


class Backup(Struct, frozen=True, kw_only=True):
    folder: str
    added: int  # events that it did not have
    segments: int  # files written
    problems: list[str]
    lacking: int = 0  # batches that it holds and the store does not
    notices: list[str] = field(default_factory=list)


def back_up(log: EventLog, copy: Store, settings: Path) -> Backup:
    disk = copy.log.disk
    with storage_errors(f"back up to {copy.path}"), closing(copy):
        _require_suitable(log, copy.log)
        disk.make_folder(copy.log.folder)
        with copy.log.maintaining():
            with log.maintaining():
                erasures = read_erasures(log).items()
            if erasures and erasures - read_erasures(copy.log).items():
                copy.log.note_erasure()  # it may have been used as a store, and have indexes
            copied = push(log, FolderStorage(copy.path, disk), set(_suspects(log, copy.log)))
            if copied.scrubbed:  # perhaps by an erasure that came in between
                copy.log.note_erasure(REWRITING)
        copy.log.sync()  # an earlier backup may have been killed
        enforce(copy)
        lacking, notices, is_in_use = batches_only_in(copy.log, log), [], _is_in_use(copy.log)
        if lacking:
            notices.append(
                f"{copy.path} holds batches of events that the store lacks ({lacking:,}), and so "
                f"keeps its settings; `{shlex.join(command_for(log.store, 'restore', copy.path))}` "
                "brings them back"
            )
        elif is_in_use:
            notices.append(f"{copy.path} is a store in use, so it keeps its own settings")
        else:
            notices += _copy_settings(log, copy.log, settings)
        if not is_in_use:
            notices += _copy_pauses(log, copy.log)
        incomplete = [f"in the backup: {reason}" for reason in SegmentWatch(copy.log).warnings()]
    return Backup(
        folder=str(copy.path).encode(errors="replace").decode(),
        added=copied.events,
        segments=copied.segments,
        problems=[*copied.problems, *incomplete],
        lacking=lacking,
        notices=[*copied.notices, *notices, *copy.notices],
    )


def read_marker(folder: Path) -> Marker:
    with suppress(OSError, ValueError, TypeError):
        return Marker(**json.loads((folder / BACKUP_MARKER).read_bytes()))
    return Marker()


def _is_in_use(copy: EventLog) -> bool:
    """A backup that was merely compacted or repaired is not."""
    is_kept_here = Whereabouts(copy.store).is_known() and not read_marker(copy.store).store
    has_signs = any((copy.store / sign).exists() for sign in _SIGNS_OF_USE)
    is_written = any(head.origin in copy.origins() for head in copy.head_file.heads())
    return is_kept_here or has_signs or is_written


def _copy_settings(log: EventLog, copy: EventLog, settings: Path) -> Iterator[str]:
    """With the recorded losses. It replaces only settings that it put there."""
    target, marker = copy.store / settings.name, read_marker(copy.store)
    ours, theirs = _content(settings), _content(target)
    if ours != theirs and _names(theirs) - _names(ours) and _names(ours) <= {"timezone"}:
        yield (
            f"the store's settings are blank, so {target} was kept: `mnemolog restore` brings it "
            "back, and if you delete it the next backup takes the blank ones"
        )
    elif ours.strip():
        if ours != theirs and theirs and _digest(theirs) != marker.settings:
            kept = target.with_name(f"{target.name}.{_digest(theirs)}")
            copy.disk.replace(kept, theirs)
            yield f"the settings that were in {copy.store} are now {kept.name}"
        _update(copy, target, ours)
        marker = Marker(settings=_digest(ours))
    marker = Marker(str(log.store), marker.settings)
    _update(copy, copy.store / BACKUP_MARKER, json.dumps(structs.asdict(marker)).encode())
    _update(copy, copy.store / losses.FILE_NAME, _content(log.store / losses.FILE_NAME))


def _copy_pauses(log: EventLog, copy: EventLog) -> Iterator[str]:
    """They go wherever the events go, and join those of another machine or of a later store."""
    try:
        pauses, older = load_pauses(log.store / "hooks"), []
    except InvalidInputError as error:
        yield f"the pauses were not copied: {error}"
        return
    with suppress(InvalidInputError):
        older = load_pauses(copy.store / "hooks")
    # Also none: copied over the store with the settings, the file shows that they are older.
    if (pauses := merged(pauses, older)) != older or not (copy.store / "hooks").exists():
        save_pauses(copy.store / "hooks", pauses)


def _update(copy: EventLog, path: Path, content: bytes) -> None:
    if content and content != _content(path):
        copy.disk.replace(path, content)


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _names(settings: bytes) -> set[str]:
    with suppress(ValueError):
        return set(tomllib.loads(settings.decode("utf-8-sig")))
    return set()


def _digest(content: bytes) -> str:
    return derive_key(content.hex())


def _suspects(log: EventLog, copy: EventLog) -> Iterator[Segment]:
    """The copy's damaged files, and each origin's last if the log's has other bytes."""
    survey = SegmentWatch(copy)
    survey.warnings()
    seen = survey.seen()
    for origin in copy.origins():
        segments = copy.segments(origin)
        for segment in segments:
            relative = segment._replace(folder=segment.folder.relative_to(copy.store))
            with suppress(FileNotFoundError):
                if seen.as_damaged(segment) or (
                    segment == segments[-1]
                    and (log.store / relative.path).read_bytes() != segment.path.read_bytes()
                ):
                    yield relative


def _require_suitable(log: EventLog, copy: EventLog) -> None:
    ours, theirs = log.store.resolve(), copy.store.resolve()
    if theirs.is_relative_to(ours):
        raise InvalidInputError(f"a backup must lie outside the store, and {copy.store} does not")
    if theirs.exists() and not theirs.is_dir():
        raise InvalidInputError(f"{copy.store} is a file, not a folder")
    if not theirs.parent.is_dir():  # most likely a drive that is not mounted
        raise InvalidInputError(f"the folder {theirs.parent} does not exist")
    if (theirs / MARKER).exists():
        raise InvalidInputError(f"{copy.store} is a sync remote: back up to a folder of its own")
    if origins := set(copy.origins()):
        if origins.isdisjoint(log.origins()):
            restore = shlex.join(command_for(log.store, "restore", copy.store))
            raise InvalidInputError(
                f"{copy.store} holds another store, not a backup of this one: "
                f"name a new folder, or merge the two with `{restore}`"
            )
    elif foreign_name(copy.store) or (
        not (copy.store / BACKUP_MARKER).exists()
        and any((copy.store / name).exists() for name in ("config.toml", "hooks", "tokens.json"))
    ):
        raise InvalidInputError(f"{copy.store} is neither empty nor a backup of this store")
