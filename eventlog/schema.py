"""An event as one row of named columns, and the hash chain over rows. Needs no Arrow."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from operator import itemgetter
from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from eventlog.errors import NewerFormatError
from eventlog.events import EVENT_TYPES, FORMAT, Blank, Event, Payload, type_name

# Null columns are absent from a row, and times are integers.
Row = dict[str, Any]
Columns = dict[str, tuple[Any, ...]]

ENVELOPE = (
    "format",
    "origin",
    "seq",
    "batch",
    "appended_at",
    "event_id",
    "recorded_at",
    "operation",
    "actor",
    "type",
    "key",
)
KEPT_BY_ERASURE = frozenset((*ENVELOPE, "digest", "hash"))
FIRST_HASH = bytes(32)
SALT_BYTES = 16

_NOT_PAYLOAD = KEPT_BY_ERASURE | {"salt"}
_canonical = msgspec.json.Encoder(order="sorted").encode
_encode = msgspec.json.Encoder().encode
_envelope_of = itemgetter(*ENVELOPE)


def payload_digest(row: Row) -> bytes:
    payload = {name: value for name, value in row.items() if name not in _NOT_PAYLOAD}
    return hashlib.sha256(row["salt"] + _canonical(payload)).digest()


def chain_hash(previous: bytes, row: Row) -> bytes:
    return _chained(previous, _envelope_of(row), row["digest"])


def _chained(previous: bytes, envelope: tuple[object, ...], digest: bytes) -> bytes:
    return hashlib.sha256(previous + _encode(envelope) + digest).digest()


@cache
def _payload_columns() -> type[Struct]:
    """Any payload as this encodes to its canonical form, with no sorting or sifting."""
    names = {name for kind in get_args(Payload) for name in kind.__struct_fields__} - {"key"}
    fields = [(name, Any, None) for name in sorted(names)]
    return msgspec.defstruct("PayloadColumns", fields, omit_defaults=True)


@cache
def _layout(kind: type[Payload]) -> tuple[str, Callable[[tuple[Any, ...]], tuple[Any, ...]]]:
    """Its name, and what turns its values, with a None after them, into `_payload_columns`."""
    own = kind.__struct_fields__
    places = (own.index(n) if n in own else -1 for n in _payload_columns().__struct_fields__)
    return type_name(kind), itemgetter(*places)


def seal(
    drafts: Sequence[tuple[tuple[Any, ...], Payload]], previous: bytes
) -> tuple[list[Event], Columns]:
    """The events that follow the one whose hash is `previous`, and the same as columns.

    Each payload comes with the values of ENVELOPE from `origin` to `actor`.
    """
    salts, widened = os.urandom(SALT_BYTES * len(drafts)), _payload_columns()
    events, rows = [], []
    for start, (given, payload) in zip(range(0, len(salts), SALT_BYTES), drafts, strict=True):
        (kind, widen), salt = _layout(type(payload)), salts[start : start + SALT_BYTES]
        envelope = (payload.format, *given, kind, payload.key)
        values = widen(astuple(payload) + (None,))  # noqa: RUF005
        digest = hashlib.sha256(salt + _encode(widened(*values))).digest()
        previous = _chained(previous, envelope, digest)
        rows.append(envelope + (salt, digest, previous) + values)  # noqa: RUF005
        events.append(Event(*given, kind, previous, payload))  # type: ignore[call-arg]
    names = (*ENVELOPE, "salt", "digest", "hash", *widened.__struct_fields__)
    return events, dict(zip(names, zip(*rows, strict=True), strict=True))


def is_blank(row: Row) -> bool:
    return "salt" not in row


def blanked(row: Row) -> Row:
    return {name: value for name, value in row.items() if name in KEPT_BY_ERASURE}


def first_fault(rows: Iterable[Row], previous: bytes | None) -> str | None:
    """What is wrong with consecutive rows, if anything. None for `previous` trusts the first."""
    for row in rows:
        if not row.keys() >= KEPT_BY_ERASURE:
            return "an event has lost part of its envelope"
        if is_blank(row):
            if row.keys() != KEPT_BY_ERASURE:
                return f"event {row['seq']} has a payload but no salt"
        elif payload_digest(row) != row["digest"]:
            return f"the payload of event {row['seq']} does not match its digest"
        if row["seq"] == 1:
            previous = FIRST_HASH
        if previous is not None and chain_hash(previous, row) != row["hash"]:
            return f"the hash chain breaks at event {row['seq']}"
        previous = row["hash"]
    return None


def require_known(formats: Iterable[int], types: Iterable[str], where: str) -> None:
    newest = max(formats, default=FORMAT)
    if newest > FORMAT:
        raise NewerFormatError(
            f"{where} has log format {newest}, newer than format {FORMAT} of this version: "
            "upgrade mnemolog"
        )
    if unknown := sorted(set(types) - EVENT_TYPES):
        raise NewerFormatError(
            f"{where} has the event type {unknown[0]!r}, unknown to this version: upgrade mnemolog"
        )


def to_event(row: Row) -> Event:
    payload = Blank(key=row["key"]) if is_blank(row) else msgspec.convert(row, Payload)
    return msgspec.convert(row | {"payload": payload}, Event)
