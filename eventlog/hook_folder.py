"""What the hooks keep in `<store>/hooks/`, and how they are faring. Light, since hooks import it.

Stored text is only ever written under `cache/`, which erasure deletes.
"""

import json
import os
import shlex
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from eventlog.disk import keyed_paths, write_disposable
from eventlog.errors import MnemologError
from eventlog.keys import derive_key
from eventlog.store_folder import has_events, is_full, is_read_only, require_adoptable
from eventlog.whereabouts import Whereabouts, command_for

FAILURES_KEPT = 20
FAILURE_SECONDS = 7 * 86_400
LONGEST_REASON = 500
TRIES_BEFORE_TELLING = 3
WAITING, TAKEN, FAILED = ".json", ".taken", ".failed"  # the states of a request


class HookFailure(TypedDict):
    at: str  # the last time, in ISO 8601 UTC
    hook: str  # or `worker`
    reason: str
    count: int
    is_retried: bool  # its transcript still waits to be stored


class HookStatus(TypedDict):
    queued: int  # transcripts that wait to be stored
    last_saved_at: str | None
    failures: list[HookFailure]  # the latest first


class HookFolder:
    def __init__(self, store: Path, aside: Path | None = None) -> None:
        self.store = store
        self.path = aside or store / "hooks"
        self.is_aside = aside is not None
        self.queue = self.path / "queue"
        self.sessions = self.path / "sessions"
        self.projects = self.path / "projects"
        self.cache = self.path / "cache"
        self.picked_up = self.path / "picked-up.json"
        self.starts = self.path / "starts"  # a byte for each worker since the last that finished
        self._failures = self.path / "failures"
        self._saved = self.path / "saved.json"
        self.erase_again = self.path / "erase-again"  # text older than an erasure was stored

    @cached_property
    def whereabouts(self) -> Whereabouts:
        return Whereabouts(self.store)

    def lock_path(self, name: str) -> Path:
        return self.path / f"{name}.lock"

    def aside(self) -> "HookFolder":
        """Outside the store: where requests wait while there is an `obstacle`."""
        return HookFolder(self.store, self.whereabouts.folder)

    def obstacle(self) -> str | None:
        """Why nothing may be written to the store's folder."""
        if is_read_only(self.store):
            return f"the store {self.store} is read-only"
        if not has_events(self.store):
            if absence := self.whereabouts.absence():
                return str(absence)
            try:
                require_adoptable(self.store)
            except MnemologError as error:
                return str(error)
        return None

    def warning(self) -> str | None:
        """For the wake-up: what keeps conversations from being saved, or splits the memory."""
        doctor = f"`{shlex.join(command_for(self.store, 'doctor'))}` says what to do"
        if obstacle := self.obstacle():
            advice = "" if "`" in obstacle else f"; {doctor}"
            return f"conversations are not being saved, but wait: {obstacle}{advice}"
        if is_full(self.store):
            return f"conversations are not being saved: the disk of {self.store} is full"
        if absence := self.whereabouts.absence():
            return str(absence)
        requests = {request.stem: request for request in records_in(self.queue)}
        for _, path, _, reason, count in self._recorded_failures():
            request = requests.get(path.stem)
            is_lasting = request and (request.suffix == FAILED or count >= TRIES_BEFORE_TELLING)
            # Some sessions keep no transcript, which is nothing to be told of at every start.
            if (
                request
                and is_lasting
                and os.path.lexists(str(read_record(request).get("transcript")))
            ):
                return f"a conversation is not saved: {reason}; {doctor}"
        return None

    def status(self) -> HookStatus:
        queued = self._queued()
        failures = [
            HookFailure(
                at=_iso(at), hook=hook, reason=reason, count=count, is_retried=path.stem in queued
            )
            for at, path, hook, reason, count in self._recorded_failures()
            if time.time() - at < FAILURE_SECONDS or path.stem in queued
        ]
        saved = read_record(self._saved).get("at")
        return HookStatus(
            queued=len(queued | self.aside()._queued()),
            last_saved_at=_iso(saved) if isinstance(saved, float) and _is_time(saved) else None,
            failures=failures,
        )

    def note_predating_erasure(self, chunks: int) -> None:
        """After every mine, also one that failed in part: the next will not count them again."""
        if chunks:
            write_disposable(self.erase_again, b"")

    def note_saved(self, added: dict[str, int]) -> None:
        """`added` counts chunks by wing."""
        now = time.time()
        latest = {wing: (now, chunks) for wing, chunks in added.items()}
        write_record(self._saved, {"at": now, "added": self._additions() | latest})

    def last_addition(self, wing: str | None) -> tuple[str, int] | None:
        """When a save last added to a wing, or to any, and how many chunks."""
        found = [entry for name, entry in self._additions().items() if wing in (None, name)]
        return (_iso(max(found)[0]), max(found)[1]) if found else None

    def note_failure(self, hook: str, reason: str, *, subject: str = "") -> None:
        """One record a subject, so that a later success with it can take the record away."""
        reason = " ".join(reason.encode(errors="replace").decode().split())[:LONGEST_REASON]
        path = self._failures / record_name(subject or hook + reason)
        earlier = read_record(path).get("count")
        count = earlier + 1 if isinstance(earlier, int) else 1
        write_record(path, {"at": time.time(), "hook": hook, "reason": reason, "count": count})
        queued = self._queued()
        past = [old for _, old, *_ in self._recorded_failures() if old.stem not in queued]
        for old in past[FAILURES_KEPT:]:
            old.unlink(missing_ok=True)

    def note_outcome(self, hook: str, subject: str, problems: Iterable[object]) -> None:
        """Notes these as the subject's failure, or takes that away if there are none."""
        if causes := "; ".join(map(str, problems)):
            self.note_failure(hook, causes, subject=subject)
        else:
            self.clear_failure(subject)

    def clear_failure(self, subject: str) -> None:
        (self._failures / record_name(subject)).unlink(missing_ok=True)

    def clear_failures(self) -> None:
        for path in (*records_in(self._failures), self.erase_again):
            path.unlink(missing_ok=True)

    def _queued(self) -> set[str]:
        """A request has the same name as the record of its failure."""
        return {path.stem for path in records_in(self.queue)}

    def _additions(self) -> dict[str, tuple[float, int]]:
        added, found = read_record(self._saved).get("added"), {}
        for wing, entry in added.items() if isinstance(added, dict) else ():
            match entry:
                case [float(at), int(chunks)] if _is_time(at):
                    found[wing] = at, chunks
        return found

    def _recorded_failures(self) -> list[tuple[float, Path, str, str, int]]:
        found = []
        for path in records_in(self._failures):
            match read_record(path):
                case {"at": float(at), "hook": str(hook), "reason": str(why), "count": int(count)}:
                    found += [(at, path, hook, why, count)] * _is_time(at)
        return sorted(found, reverse=True)


def record_name(subject: str) -> str:
    """A safe file name, whatever a host sent."""
    return f"{derive_key(subject)}.json"


def records_in(folder: Path) -> list[Path]:
    try:
        return keyed_paths(folder, r"\.(?!tmp)\w+")
    except OSError:
        return []


def read_record(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def write_record(path: Path, record: dict[str, Any]) -> None:
    """Readers see the old record or the new. Nothing is synced, since that keeps a host waiting."""
    write_disposable(path, json.dumps(record).encode())


def _is_time(seconds: float) -> bool:
    return 0 <= seconds < 10**11


def _iso(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
