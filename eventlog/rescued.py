"""Events that the log lost while the catalog still had them, kept until `repair` appends them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from eventlog.events import Erased
from eventlog.folding import BEGINNING
from eventlog.keys import random_key
from eventlog.log import EventLog
from eventlog.segments import names_in
from eventlog.writer import Carried

FOLDER = "rescued"


def rescued_files(log: EventLog) -> list[Path]:
    folder = log.store / FOLDER
    return [folder / name for name in names_in(folder) if name.endswith(".jsonl")]


def keep_rescued(log: EventLog, events: Sequence[Carried]) -> Path:
    path = log.store / FOLDER / f"{random_key()}.jsonl"
    log.disk.publish(path, msgspec.json.Encoder().encode_lines(events), path.parent)
    return path


def read_rescued(path: Path) -> Iterator[Carried]:
    for line in path.read_bytes().splitlines():
        with suppress(msgspec.DecodeError, UnicodeError):
            yield msgspec.json.decode(line, type=Carried)


def scrub_rescued(log: EventLog, erasures: dict[str, int]) -> None:
    """Call it once the catalog is rebuilt, which may rescue events itself."""
    for leftover in (log.store / FOLDER).glob("*.tmp"):
        log.disk.remove(leftover)
    for path in rescued_files(log):
        events = list(read_rescued(path))
        kept = [
            event
            for event in events
            if isinstance(event.payload, Erased)
            or event.recorded_at > erasures.get(event.payload.key, BEGINNING)
        ]
        if kept != events:
            log.disk.replace(path, msgspec.json.Encoder().encode_lines(kept))
