"""Reading JSON whose types nobody guarantees, and which may stop in the middle of a value."""

import json
import re
from datetime import UTC, datetime, timedelta
from typing import Any
from zlib import crc32

Json = dict[str, Any]

DECODER = json.JSONDecoder(strict=False)
# A string, which may lack its end, or a structural character.
TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{},]', re.DOTALL)
VALUE_AT_LINE_START = re.compile(r'^(?:\{\s*"|\[\s*[{\[])', re.MULTILINE)
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

_START = re.compile(r'\s*(?=\{\s*"|\[\s*[{\[])')
_LEADING_NOTE = re.compile(r"(?:```jsonl?|//.*)\r?\n")
_OBJECT_LINE = re.compile(r'^\{".*\}\r?$', re.MULTILINE)
_MAX_SAMPLES = 200
_MAX_FAILURES = 5
_MAX_TOKENS = 20_000
_MAX_DEPTH = 50

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LATEST = (datetime(9999, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND
_EPOCH_NUMBER = re.compile(r"(\d{9,19})(?:\.(\d+))?", re.ASCII)
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d),?")
_ZONE = re.compile(r" ?(?:UTC|GMT|Z)? ?([+-]\d\d:?\d\d)?$", re.IGNORECASE)
_WRITTEN_FORMS = tuple(
    date + clock + zone
    for date in ("%Y-%m-%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%a %d %b %Y")
    for clock in (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
    for zone in ("", "%z")
)


def parse_json(text: str) -> Any:
    """None if it is not JSON."""
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_id(value: object) -> str:
    return str(value) if type(value) is int else as_text(value)


def as_dict(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def dicts_in(value: object) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def first_of(record: Json, *keys: str) -> Any:
    """The value of the first of these keys that is neither missing, null nor empty text."""
    for key in keys:
        if (value := record.get(key)) is not None and value != "":
            return value
    return None


def content_text(content: object) -> str:
    """The words of a string, a block or a list of either. Images and the like have none."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(content_text, content)))
    return as_text(content.get("text") if isinstance(content, dict) else content)


def text_mark(text: str) -> int:
    """Tells texts apart like `hash`, but is the same in every process."""
    return len(text) << 32 | crc32(text.encode("utf-8", "surrogatepass"))


def folder_name(path: str) -> str | None:
    name = path.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return name if name and not name.endswith(":") else None


def parse_time(value: object) -> int | None:
    """UTC microseconds, or None if `value` is no unambiguous time. No zone means UTC.

    Not dateutil, which guesses at `01/02/2026` and fills in what is missing from today's date.
    Ids are derived from the result, so it may depend on neither.
    """
    if not isinstance(value, str):
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        return _from_epoch(*f"{value:.6f}".split(".")) if 0 < value < 1e19 else None
    text = value.strip()
    if len(text) > 64:
        return None
    if number := _EPOCH_NUMBER.fullmatch(text):
        return _from_epoch(number[1], number[2] or "")
    moment = _parse_date(text)
    if moment is None:
        return None
    at = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND
    return at if 0 < at < _LATEST else None


def _from_epoch(whole: str, fraction: str) -> int | None:
    at = int(whole + fraction[:6].ljust(6, "0"))
    while at >= 10**17:  # past the year 5000 in seconds, so a finer unit
        at //= 1000
    return at or None


def _parse_date(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if not re.search(r"\d{4}", text):
            return None
    text = _YEAR_FIRST.sub(lambda date: f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}", text)
    text = _ZONE.sub(lambda zone: zone[1] or "", text, count=1)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        text = " ".join(text.replace(",", " ").replace(" at ", " ").split())
    for form in _WRITTEN_FORMS:
        try:
            return datetime.strptime(text, form)  # noqa: DTZ007 - the caller adds UTC
        except ValueError:
            continue
    return None


def sample_json(head: str) -> list[Json]:
    """The objects at the start of a file.

    The parsers that take cut-off JSON (ijson, pydantic's) stop at a raw control character or some
    lone surrogates, and tools write both. A file with one in its first record would be missed.
    """
    samples: list[Json] = []
    start = _first_value(head)
    failures = 0
    while start is not None and len(samples) < _MAX_SAMPLES and failures < _MAX_FAILURES:
        try:
            value, end = DECODER.raw_decode(head, start)
            following = _START.match(head, end)
        except (ValueError, RecursionError) as error:
            failures += 1
            value = _close(head[start : getattr(error, "pos", None)])
            end, following = start + 1, None
        for item in as_list(value)[:_MAX_SAMPLES] or [value]:
            samples += [item] if isinstance(item, dict) else dicts_in(item)[:_MAX_SAMPLES]
        if following:
            start = following.end()
        else:
            line = VALUE_AT_LINE_START.search(head, end)
            start = line.start() if line else None
    return samples


def _first_value(head: str) -> int | None:
    note = _LEADING_NOTE.match(head)
    if start := _START.match(head, note.end() if note else 0):
        return start.end()
    # JSON Lines whose first line is damaged, as `tail -c` leaves it. Prose that merely quotes
    # some JSON has other lines too.
    rest = head.find("\n") + 1
    if not rest or not _OBJECT_LINE.match(head, rest):
        return None
    lines = head[rest:].split("\n", 20)[:-1]
    return rest if 4 * sum(line[:1] not in "{\r" for line in lines) <= len(lines) else None


def _close(fragment: str) -> Any:
    """The value that `fragment` begins, up to its last whole member."""
    closers = ""
    cut, cut_closers = 0, ""
    for count, token in enumerate(TOKEN.finditer(fragment)):
        mark = fragment[token.start()]
        if count > _MAX_TOKENS or len(closers) > _MAX_DEPTH:
            break
        if mark == ",":
            cut, cut_closers = token.start(), closers
        elif mark != '"':
            closers = closers[1:] if mark in "]}" else ("]" if mark == "[" else "}") + closers
            cut, cut_closers = token.end(), closers
    return parse_json(fragment[:cut] + cut_closers)
