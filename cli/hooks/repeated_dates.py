"""Tells what is said now from what was said in a pause, when the clock shows its dates again.

A pause that has ended and still lies ahead of the clock is whole on disk. So each transcript's
dates are noted then, and one that it gains later, as the clock shows it, is not of that pause.
Without such a note the pause holds for all its dates. The notes lie outside the store, since they
are about this machine's files.
"""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cli.hooks.call import Call
from eventlog.disk import keyed_paths
from eventlog.errors import MnemologError
from eventlog.hook_folder import HookFolder, read_record, write_record
from eventlog.keys import derive_key
from eventlog.pauses import FOREVER, Pause, load_pauses

SECOND = 10**6
LEAD = 60 * SECOND  # a host dates a prompt before it runs the hook, and writes it afterwards
_STAMP = re.compile(rb'"timestamp": ?"(\d{4}-[\d:.T+-]+Z?)"')

Anew = dict[Pause, list[int]]  # for a pause, those of its dates at which something else was said
Dates = Callable[[], Iterable[int]]


class _Note(NamedTuple):
    taken_at: int
    looked_at: int
    old: list[int]
    new: list[int]


def note_session(hooks: HookFolder, call: Call) -> None:
    """By every hook, so that it comes before the session's next words."""
    transcript = call.transcript
    if transcript.endswith((".json", ".jsonl")) and (ahead := _ahead(hooks)):
        files = session_files(transcript, call.session)
        with suppress(OSError):
            _noted(hooks, transcript, ahead, lambda: _stamps(files))


def anew_in_session(hooks: HookFolder, transcript: str, session: str) -> Anew:
    files = session_files(transcript, session)

    def elsewhere() -> Iterator[int]:
        """A session that is forked or resumed begins with a copy of another."""
        watched = map(read_record, keyed_paths(hooks.sessions, r"\.size"))
        others = {Path(str(record.get("transcript"))) for record in watched}
        return _stamps(others.union(files[0].parent.glob("*.json*")).difference(files))

    return _anew(hooks, transcript, lambda: _stamps(files), elsewhere)


def anew_in_history(hooks: HookFolder, place: str, paths: Iterable[Path]) -> Anew:
    """For a database, or all the files of an assistant without hooks."""

    def dates() -> Iterator[int]:
        from ingest.sources.registry import open_transcripts
        from ingest.sources.source import Message

        for path in paths:
            for file in filter(os.path.isfile, (path, *path.rglob("*"))):
                for transcript in open_transcripts(file):
                    records = transcript.records()
                    yield from (r.at for r in records if isinstance(r, Message) and r.at)

    return _anew(hooks, place, dates, None)


def session_files(transcript: str, session: str) -> list[Path]:
    """The transcript, and its subagents' where Claude Code and Gemini CLI put them."""
    path = Path(transcript)
    found = list((path.parent / path.stem / "subagents").glob("**/agent-*.jsonl"))
    if path.parent.name == "chats" and session.replace("-", "").isalnum():
        found += (path.parent / session).glob("*.json*")
    return [path, *sorted(file for file in found if file.is_file())]


def stamps_in(transcript: str | Path, offset: int = 0) -> Iterator[int]:
    """Without a reader, which a hook has no time to import."""
    from datetime import datetime

    with open(transcript, "rb") as file:
        file.seek(offset)
        for stamp in (stamp for line in file for stamp in _STAMP.findall(line)):
            with suppress(ValueError):
                yield round(datetime.fromisoformat(stamp.decode()).timestamp() * SECOND)


def _stamps(files: Iterable[Path]) -> Iterator[int]:
    for file in files:
        if file.suffix in (".json", ".jsonl") and os.path.isfile(file):
            yield from stamps_in(file)


def _anew(hooks: HookFolder, subject: str, dates: Dates, elsewhere: Dates | None) -> Anew:
    """A history has all that its copies are made from, so it is not read until the dates come."""
    with suppress(OSError, MnemologError):  # what cannot be read whole shows nothing
        notes = _noted(hooks, subject, _ahead(hooks), dates)
        now = _now()
        due = [
            pause
            for pause, note in notes.items()
            if pause.end > min(note.looked_at - LEAD, now) and (elsewhere or pause.start <= now)
        ]
        found = set(dates()) if due else set()
        now = _now()
        for pause in due:
            taken_at, _, old, new = notes[pause]
            gained = {at for at in found if pause.start <= at < pause.end}.difference(old, new)
            said = {at for at in gained if taken_at - LEAD <= at <= now}
            if said and elsewhere:
                said.difference_update(elsewhere())
            notes[pause] = _Note(taken_at, now, [*old, *(gained - said)], [*new, *said])
        if due:
            _save(hooks, subject, notes)
        return {pause: note.new for pause, note in notes.items()}
    return {}


def _ahead(hooks: HookFolder) -> list[Pause]:
    pauses = load_pauses(hooks.path)
    now = _now()
    return [pause for pause in pauses if now < pause.end < FOREVER]


def _noted(hooks: HookFolder, subject: str, ahead: list[Pause], dates: Dates) -> dict[Pause, _Note]:
    notes = dict(_notes_in(read_record(_path(hooks, subject))))
    now = _now()
    # Again if the clock has been set back once more.
    if unnoted := [pause for pause in ahead if pause not in notes or now < notes[pause].taken_at]:
        found = set(dates())
        for pause in unnoted:
            new = notes[pause].new if pause in notes else []
            old = {at for at in found if pause.start <= at < pause.end}.difference(new)
            notes[pause] = _Note(now, now, list(old), new)
        _save(hooks, subject, notes)
    return notes


def _notes_in(record: dict[str, Any]) -> Iterator[tuple[Pause, _Note]]:
    for row in record["notes"] if isinstance(record.get("notes"), list) else ():
        match row:
            case [[str(project), int(start), int(end)], int(taken), int(looked), [*old], [*new]]:
                if all(isinstance(at, int) for at in (*old, *new)):
                    yield Pause(project, start, end), _Note(taken, looked, old, new)


def _save(hooks: HookFolder, subject: str, notes: dict[Pause, _Note]) -> None:
    write_record(_path(hooks, subject), {"notes": [[p, *note] for p, note in notes.items()]})


def _path(hooks: HookFolder, subject: str) -> Path:
    return hooks.aside().sessions / f"{derive_key(subject)}.dates"


def _now() -> int:
    return time.time_ns() // 1000
