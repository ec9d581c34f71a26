"""What a date means: a year, month, week or day is a period, and a timestamp is exact."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from functools import lru_cache
from typing import Literal, NamedTuple

from eventlog import times
from eventlog.errors import InvalidInputError
from projections.dates import spellings
from projections.dates.languages import in_english
from projections.dates.mentions import find_spans
from projections.dates.spellings import AmbiguousDateError, DateSpan, Relation
from projections.dates.tenses import Tense

Precision = Literal["year", "month", "week", "day", "instant"]


class Period(NamedTuple):
    """From `start` up to but not including `end`. For an exact instant the two are equal."""

    start: int  # for --from, --since and --at
    end: int  # the exclusive bound for --to
    precision: Precision
    zone: str

    def until(self) -> int:
        """The exclusive bound for --until, which includes an exact timestamp."""
        return max(self.end, self.start + 1)

    def last_instant(self, now: int) -> int:
        """For --as-of and --known-at. A period that contains now means now."""
        return now if self.start <= now < self.end else self.until() - 1

    def ended(self, now: int) -> int:
        """The exclusive bound for --ended. A period that contains now means now."""
        return now if self.start <= now < self.end else self.end

    def describe(self) -> str:
        """How the value was read, such as `2026-03-05 (Europe/Oslo)`."""
        if self.precision == "instant":
            return times.display(self.start, self.precision, self.zone)
        unit = "day" if self.precision == "week" else self.precision
        first = times.display(self.start, unit, self.zone)
        last = times.display(self.end, unit, self.zone, end=True)
        return f"{first} ({self.zone})" if first == last else f"{first} to {last} ({self.zone})"


class NamedDate(NamedTuple):
    period: Period
    relation: Relation
    words: str  # in lower case

    @property
    def likeliest(self) -> Period:
        """When what it asks about was probably said: for "before 2024", in 2023."""
        period, step = self.period, {"before": -1, "after": 1}.get(self.relation, 0)
        shift = step * (period.end - period.start) * (period.precision in ("month", "year"))
        return period._replace(start=period.start + shift, end=period.end + shift)


_LONGEST_VALUE = 100
_ISO_DATE = re.compile(r"([0-9]{4})(?:-([0-9]{2})(?:-([0-9]{2}))?)?")
_ISO_TIMESTAMP = re.compile(
    r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}(?::[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?)?"
    r"|[0-9]{8}T[0-9]{4}(?:[0-9]{2}(?:\.[0-9]+)?)?)(?P<zone>Z|[+-][0-9]{2}(?::?[0-5][0-9])?)?"
)
_WITH_CLOCK = (
    r"(?i)(?:(?P<date>.+?)(?:,? at |,? |(?<=[0-9])t)|at )?"
    r"(?P<hour>[0-9]{1,2})(?=:| ?[ap]\.?m)"
    r"(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r"(?: ?(?:utc|gmt)?(?P<zone>[+-][0-9:]{1,8}|z|utc|gmt|[a-z_]+/[a-z0-9_/+-]+))?"
)
_CLOCK_AGO = rf"{spellings.NUMBER} (?P<unit>sec(?:ond)?|min(?:ute)?|hour)s? ago"
_SHORT_AGO = r"(?P<number>[0-9]{1,6}) ?(?P<unit>[a-z]+)(?: ago)?"
_SHORT_UNITS = {
    "second": "s sec secs second seconds",
    "minute": "min mins minute minutes",
    "hour": "h hr hrs hour hours",
    "day": "d day days",
    "week": "w wk wks week weeks",
    "month": "mo mos month months",
    "year": "y yr yrs year years",
}
_MICROSECONDS = {"s": 1_000_000, "m": 60_000_000, "h": 3_600_000_000}


def parse_period(value: str | date | datetime, zone: str, now: int) -> Period:
    """Read a date or time. Input without a zone is in `zone`; words count from `now`."""
    try:
        period = _read(value, zone, now)
    except AmbiguousDateError as error:
        raise InvalidInputError(f"the date {_quoted(value)} is ambiguous: write {error}") from None
    except (ValueError, OverflowError) as error:
        raise InvalidInputError(
            f"the date {_quoted(value)} does not exist ({error}): "
            "write a date in the years 1 to 9999, such as 2026-03-05"
        ) from None
    if period is None:
        raise InvalidInputError(
            f"cannot read the date {_quoted(value)}: write it like 2026-03-05, 2026-03, 2026, "
            "2026-03-05T14:30, '5 March 2026', yesterday, '3 weeks ago' or 7d"
        )
    return period


def find_periods(text: str, zone: str, now: int, tense: Tense | None = None) -> list[Period]:
    """The dates that a query names, in order. What is unclear or impossible is passed over."""
    return list(dict.fromkeys(date.period for date in find_dates(text, zone, now, tense)))


def find_dates(text: str, zone: str, now: int, tense: Tense | None = None) -> list[NamedDate]:
    """Like `find_periods`, with what the words around each make of it."""
    dates: list[NamedDate] = []
    with suppress(InvalidInputError):
        today = times.to_local(now, zone).date()
        english, translated = in_english(" ".join(text.lower().split()))
        for span, relation, words in find_spans(english, today, tense):
            with suppress(ValueError):
                words = " ".join([words, *translated])
                dates.append(NamedDate(_period(span, zone), relation, words))
    return list({date[:2]: date for date in dates}.values())


def _quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "...")


def _read(value: object, zone: str, now: int) -> Period | None:
    if isinstance(value, datetime):
        return _instant(value, zone if value.utcoffset() is None else _zone_of(value))
    if isinstance(value, date):
        return _period(DateSpan(value, "day"), zone)
    text = str(value).strip()
    if len(text) > _LONGEST_VALUE:
        return None
    text = " ".join(text.split())
    return (
        _read_iso(text, zone)
        or _read_words(text, zone, now)
        or _read_words(in_english(text.lower(), is_value=True)[0], zone, now)
    )


@lru_cache(maxsize=1 << 16)
def _read_iso(text: str, zone: str) -> Period | None:
    """The common forms, which need no grammar and repeat throughout a file of facts."""
    if match := _ISO_DATE.fullmatch(text):
        year, month, day = match.groups()
        first = date(int(year), int(month or 1), int(day or 1))
        return _period(DateSpan(first, "day" if day else "month" if month else "year"), zone)
    if match := _ISO_TIMESTAMP.fullmatch(text):
        moment = datetime.fromisoformat(text)
        return _instant(moment, _zone_of(moment) if match["zone"] else zone)
    return None


def _read_words(text: str, zone: str, now: int) -> Period | None:
    lowered = _spelt_out(text.lower())
    today = times.to_local(now, zone).date()
    if lowered == "now":
        return _exactly(now, zone)
    if match := re.fullmatch(_CLOCK_AGO, lowered):
        elapsed = spellings.number_of(match["number"]) * _MICROSECONDS[match["unit"][0]]
        return _exactly(now - elapsed, zone)
    if match := re.fullmatch(_WITH_CLOCK, text):
        span = spellings.read_span((match["date"] or "today").lower(), today)
        if span is None or span.unit != "day":
            return None
        moment = datetime.combine(span.first, _clock(match))
        if name := match["zone"]:
            moment = moment.replace(tzinfo=times.zone_named(name))
            zone = _zone_of(moment)
        return _instant(moment, zone)
    span = spellings.read_span(lowered, today)
    return _period(span, zone) if span else None


def _spelt_out(text: str) -> str:
    """`7d` is short for `7 days ago`."""
    if match := re.fullmatch(_SHORT_AGO, text):
        number, short = match.groups()
        if short == "m":
            raise AmbiguousDateError(f"{number}min or {number}mo")
        for unit, names in _SHORT_UNITS.items():
            if short in names.split():
                return f"{number} {unit}s ago"
    return text


def _clock(match: re.Match[str]) -> time:
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("with am or pm the hour must be in 1..12")
        hour = hour % 12 + (12 if match["half"].lower() == "p" else 0)
    microsecond = int((match["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(match["minute"] or 0), int(match["second"] or 0), microsecond)


def _zone_of(moment: datetime) -> str:
    """A name that `zone_named` accepts for the zone of an aware datetime."""
    if key := getattr(moment.tzinfo, "key", None):
        return str(key)
    if not moment.utcoffset():
        return "UTC"
    offset = moment.strftime("%z")
    return ":".join(filter(None, (offset[:3], offset[3:5], offset[5:7])))


def _instant(moment: datetime, zone: str) -> Period:
    """A time that the clocks skipped moves forward with them; of a repeated one, the first."""
    if moment.utcoffset() is None:
        moment = moment.replace(tzinfo=times.zone_named(zone))
    return _exactly(times.from_datetime(moment), zone)


def _exactly(us: int, zone: str) -> Period:
    if not times.EARLIEST <= us <= times.LATEST:
        raise ValueError("out of range in UTC")
    return Period(us, us, "instant", zone)


def _period(span: DateSpan, zone: str) -> Period:
    """Clipped to the years 1 to 9999 in UTC, so that `9999-12-31` works as an end in any zone."""
    tz = times.zone_named(zone)
    start = times.from_datetime(datetime.combine(span.first, time.min, tz))
    try:
        after = spellings.shifted(span.first, span.unit, span.length)
        end = times.from_datetime(datetime.combine(after, time.min, tz))
    except (ValueError, OverflowError):
        end = times.from_datetime(datetime.combine(date.max, time.max, tz)) + 1
    if start >= end:
        raise ValueError(f"the clocks in {zone} skipped that day")
    return Period(max(start, times.EARLIEST), min(end, times.LATEST), span.unit, zone)
