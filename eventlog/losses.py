"""Events that cannot be read, and the record of those that `repair` could not bring back."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from eventlog.log import EventLog

FILE_NAME = "losses.json"


class Fault(Struct, frozen=True):
    """Events that cannot be read. `last_seq` is None where no later event shows it."""

    origin: str
    first_batch: int
    last_batch: int
    first_seq: int
    last_seq: int | None
    reason: str
    segment: str | None = None  # the damaged file, if there still is one


def read_losses(log: EventLog) -> list[Fault]:
    """If the record is damaged, its losses count as problems again until the next repair."""
    with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode((log.store / FILE_NAME).read_bytes(), type=list[Fault])
    return []


def write_losses(log: EventLog, losses: list[Fault]) -> None:
    if losses:
        log.disk.replace(log.store / FILE_NAME, msgspec.json.format(msgspec.json.encode(losses)))
    else:
        log.disk.remove(log.store / FILE_NAME)


def is_recorded(losses: Iterable[Fault], origin: str, first: int, last: int) -> bool:
    """Whether each of these batches is among the losses."""
    for loss in sorted(losses, key=lambda loss: loss.first_batch):
        if loss.origin == origin and loss.first_batch <= first <= loss.last_batch:
            first = loss.last_batch + 1
    return first > last
