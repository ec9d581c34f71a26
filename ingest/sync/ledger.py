"""What a store has already checked on one remote. Losing it costs only a second look."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from eventlog.disk import Disk, make_private_folder
from eventlog.keys import derive_key
from ingest.sync.remote import Remote, Stamp


class Ledger(Struct):
    """Holds nothing derived from a text, since erasure does not come here."""

    segments: dict[str, Stamp] = {}  # the same bytes as the log's file of that name
    packs: dict[str, Stamp] = {}  # intact
    damaged_packs: dict[str, Stamp] = {}
    settled: dict[str, str] = {}  # by model, the state of both sides when nothing was left to do


@contextmanager
def kept_ledger(store: Path, remote: Remote) -> Iterator[Ledger]:
    """Saved even after a failure, so that the next run goes on from there."""
    path = store / "cache" / "sync" / f"{derive_key(str(remote))}.json"
    ledger, before = Ledger(), b""
    with suppress(OSError, msgspec.DecodeError, UnicodeError):
        before = path.read_bytes()
        ledger = msgspec.json.decode(before, type=Ledger)
    try:
        yield ledger
    finally:
        if (after := msgspec.json.encode(ledger)) != before:
            with suppress(OSError):
                make_private_folder(path.parent)
                Disk().replace(path, after)
