"""Reads and checks records of the Agent Memory Continuity Protocol (AMCP), draft 0.4."""

import io
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from eventlog import times
from eventlog.errors import InvalidInputError
from eventlog.keys import derive_key
from ingest.importing.files import Faults
from ingest.sources.json_stream import read_objects
from ingest.sources.records import Problem
from ingest.sources.source import SourceFile
from ingest.sources.values import Json, as_dict, as_id, as_text, parse_time
from projections.triples.names import cited_key

_MARKS = frozenset(("scope", "visibility", "retention"))


class OwnFact(Struct, frozen=True, kw_only=True):
    subject: str
    predicate: str
    object: str
    wing: str | None = None
    start: str | None = None
    end: str | None = None
    sources: list[str] = []
    confidence: float | None = None


class Own(Struct, frozen=True, kw_only=True):
    """`metadata["x-mnemolog"]`: what our export adds, so that a record comes back as it was."""

    key: str | None = None
    kind: str = "note"
    role: str | None = None
    speaker: str | None = None
    room: str | None = None
    source_format: str | None = None
    parser: int | None = None
    inferred: bool = False
    precision: Literal["year", "month", "week", "day", "instant"] | None = None
    zone: str | None = None
    details: dict[str, Any] = {}
    fact: OwnFact | None = None


class Record(NamedTuple):
    fields: Json  # as given
    own: Own
    key: str
    said: int | None
    updated: int | None
    expires: int | None
    supersedes: list[str]
    superseded_by: list[str]

    @property
    def id(self) -> str:
        return as_id(self.fields.get("id"))


def is_amcp(file: SourceFile) -> bool:
    return any(_is_record(sample) or _is_envelope(sample) for sample in file.samples)


def _is_record(value: object) -> bool:
    return isinstance(value, dict) and "content" in value and not _MARKS.isdisjoint(value)


def _is_envelope(value: Json) -> bool:
    if "content" in value:
        return False
    if isinstance(items := value.get("items"), list):
        return value.get("format") in ("json", "jsonl") or any(map(_is_record, items))
    return value.get("format") in ("json", "jsonl") and isinstance(value.get("data"), str)


def read_records(file: SourceFile, faults: Faults, inside: str = "") -> Iterator[Record]:
    for item in read_objects(file):
        if isinstance(item, Problem):
            faults.add(inside + item.reason)
        elif not _is_envelope(item.value):
            yield from _checked(item.value, f"{inside}line {item.line}", faults)
        elif isinstance(items := item.value.get("items"), list):
            for number, value in enumerate(items, 1):
                yield from _checked(value, f"{inside}item {number}", faults)
        elif data := item.value["data"].encode(errors="replace"):
            yield from read_records(_in_memory(file, data), faults, "data, ")


def _in_memory(file: SourceFile, content: bytes) -> SourceFile:
    return SourceFile(file.path, lambda: io.BytesIO(content), file.load_json, on_disk=False)


def _checked(value: object, place: str, faults: Faults) -> Iterator[Record]:
    try:
        record = _record(value)
    except InvalidInputError as error:
        faults.add(f"{place}: {error}")
    else:
        yield record


def _record(fields: object) -> Record:
    if not isinstance(fields, dict):
        raise InvalidInputError("expected a JSON object")
    if not as_text(fields.get("content")):
        raise InvalidInputError("its content is missing, empty or not text")
    for name in ("scope", "origin", "retention", "metadata", "time"):
        if not isinstance(fields.get(name), dict | None):
            raise InvalidInputError(f"its {name} is not an object")
    origin, retention = as_dict(fields.get("origin")), as_dict(fields.get("retention"))
    moments = [
        _time(as_dict(fields.get("time")).get("timestamp"), "time.timestamp"),
        _time(origin.get("timestamp"), "origin.timestamp"),
        _time(fields.get("created_at"), "created_at"),
    ]
    said, own = next((moment for moment in moments if moment is not None), None), _own(fields)
    # Two applications may both count their ids from 1.
    identity = [as_id(origin.get("app_id")), as_id(fields.get("id"))]
    if not identity[1]:
        identity += [as_id(as_dict(fields.get("scope")).get("id")), fields["content"], str(said)]
    until = retention.get("until") if retention.get("mode") == "ttl" else None
    return Record(
        fields=fields,
        own=own,
        key=own.key or derive_key("amcp", *identity),
        said=said,
        updated=_time(fields.get("updated_at"), "updated_at"),
        expires=_time(until, "retention.until"),
        supersedes=_ids(fields, "supersedes"),
        superseded_by=_ids(fields, "superseded_by"),
    )


def _own(fields: Json) -> Own:
    try:
        own = msgspec.convert(as_dict(fields.get("metadata")).get("x-mnemolog") or {}, Own)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidInputError(f"its metadata x-mnemolog cannot be used: {error}") from error
    if (own.key and cited_key(own.key) != own.key) or not 0 <= (own.parser or 0) < 2**31:
        raise InvalidInputError("its metadata x-mnemolog has a key or parser that is not ours")
    if own.zone:
        times.zone_named(own.zone)
    return own


def _time(value: object, name: str) -> int | None:
    if value in (None, ""):
        return None
    moment = parse_time(value)
    if moment is None:  # parse_time knows no time before 1970, at which a note may be dated
        try:
            moment = times.from_datetime(msgspec.convert(value, datetime))
        except (msgspec.ValidationError, UnicodeError):
            raise InvalidInputError(
                f"cannot read its {name}, {str(value)[:80]!r}: write it like 2026-03-05T14:30:00Z"
            ) from None
    times.to_datetime(moment)  # refuses one outside the years 1 to 9999
    return moment


def _ids(fields: Json, name: str) -> list[str]:
    value = fields.get(name) or []
    ids = [as_id(each) for each in (value if isinstance(value, list) else [value])]
    if not all(ids):
        raise InvalidInputError(f"its {name} is not a list of ids")
    return ids
