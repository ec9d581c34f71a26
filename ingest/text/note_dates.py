"""The date that a note gives itself, in its front matter or its name."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path

from eventlog import times
from eventlog.errors import InvalidInputError
from ingest.sources.values import parse_time
from projections.dates.periods import find_dates, parse_period

_SUFFIXES = (".md", ".markdown", ".mdx", ".qmd", ".rmd", ".txt", ".org", ".rst", ".adoc")
# In order of trust, and spelt without case or separators.
_KEYS = """date created createdat createdon datecreated creationdate createddate createdtime
published publishedat publishdate pubdate updated updatedat modified datemodified lastmod"""
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_ORG_DATE = re.compile(r"^#\+date: *[<\[]?(\d{4}-\d\d-\d\d)", re.IGNORECASE | re.MULTILINE)
_OPENING_CHARACTERS = 16_000
_YEAR = r"(?<!\d)(?:19|20)\d\d(?!\d)"
_YEAR_FIRST = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:([-_./ ])(\d\d)\2(\d\d)|(\d\d)(\d\d)(?:\d{4}|\d{6})?)(?!\d)"
)


def note_date(path: Path, text: str, zone: str) -> int | None:
    """None unless it is past. Raises InvalidInputError if the note's date cannot be read."""
    if path.suffix.lower() not in _SUFFIXES:
        return None
    opening = re.sub(r"\r\n?", "\n", text[:_OPENING_CHARACTERS])
    try:
        at = _start(stated, zone) if (stated := _stated(opening)) else _named(path, zone)
    except InvalidInputError:
        if (at := _named(path, zone)) is None:
            raise
    return at if at is not None and at <= times.now() else None


def _stated(opening: str) -> str | None:
    if not (match := _FRONT_MATTER.match(opening)):
        return org[1] if (org := _ORG_DATE.search(opening[:1000])) else None
    if not re.search(r"\d{4}|\d[-/.]\d\d?[-/.]\d", match[2]):
        return None
    import yaml

    try:  # YAML's base loader makes strings of everything, so a date is read in one way only
        is_toml = match[1] == "+++"
        fields = tomllib.loads(match[2]) if is_toml else yaml.load(match[2], yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = getattr(error, "problem", None) or error
        raise InvalidInputError(f"its front matter cannot be read ({cause})") from error
    named = fields.items() if isinstance(fields, dict) else ()
    values = {re.sub(r"[\W_]", "", str(key).lower()): value for key, value in named}
    for value in filter(None, map(values.get, _KEYS.split())):
        while isinstance(value, list) and value:  # a link to a daily note: [[2024-03-15]]
            value = value[0]
        # Without a digit it is a flag, or a template's placeholder.
        if not isinstance(value, dict) and any(map(str.isdigit, str(value))):
            return str(value).strip("[] ")
    return None


def _start(stated: str, zone: str) -> int:
    if re.fullmatch(r"[0-9]{10}(?:[0-9]{3})?", stated) and (epoch := parse_time(stated)):
        return epoch
    if not re.search(r"\d{4}", stated):
        raise InvalidInputError(f"the date {stated[:100]!r} has no year of four digits")
    return parse_period(stated, zone, times.now()).start


def _named(path: Path, zone: str) -> int | None:
    """A whole day: `2024-03-18 Supplier call.md`, `2024/03/18.md` or `March 18th, 2024.md`."""
    name = "/".join([*path.parts[-3:-1], path.stem]) if len(path.stem) == 2 else path.stem
    if match := _YEAR_FIRST.search(name):
        day = f"{match[1]}-{match[3] or match[5]}-{match[4] or match[6]}"
        with suppress(InvalidInputError):
            return parse_period(day, zone, 0).start
    if re.search(_YEAR, name):
        dates = find_dates(name.replace("_", " "), zone, times.now())
        whole = (each.period for each in dates if re.search(_YEAR, each.words))
        return next((period.start for period in whole if period.precision == "day"), None)
    return None
