"""The ways people write calendar dates. No clocks or zones here: `periods` adds those."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache
from typing import Literal, NamedTuple, cast, get_args

from projections.dates.tenses import horizon

Unit = Literal["year", "month", "week", "day"]
Relation = Literal["in", "before", "until", "since", "after"]


class DateSpan(NamedTuple):
    """`length` calendar units from the day `first`."""

    first: date
    unit: Unit
    length: int = 1


class AmbiguousDateError(ValueError):
    """Day and month could stand in either order."""


MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = tuple(name[:3] for name in MONTH_NAMES)
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_COUNTED = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {"a": 1, "an": 1, "a couple of": 2} | {w: n for n, w in enumerate(_COUNTED.split(), 1)}
_NAMED_DAYS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1}
# The first month, and how many.
_PARTS_OF_A_YEAR = {"early": (1, 4), "mid": (5, 4), "middle of": (5, 4), "late": (9, 4)}
_PARTS_OF_A_YEAR |= {"start of": (1, 1), "beginning of": (1, 1), "end of": (12, 1)}
_PARTS_OF_A_YEAR |= {"first half of": (1, 6), "second half of": (7, 6)}
_PARTS_OF_A_YEAR |= {
    name: (3 * n + 1, 3)
    for n, nth in enumerate(("first", "second", "third", "fourth"))
    for name in (f"q{n + 1}", f"q{n + 1} of", f"{nth} quarter of")
}
_ROUGHLY: dict[Unit, int] = {"day": 0, "week": 3, "month": 15, "year": 91}  # days to either side
_STEPS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1}

NUMBER = rf"(?P<number>[0-9]{{1,6}}|{'|'.join(sorted(_NUMBERS, key=len, reverse=True))})"
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])\.?"
)
_ANY_MONTH = _MONTH.replace("P<month>", ":")
_WEEKDAY = r"(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>[0-9]{3,4})"
_UNIT = r"(?P<unit>day|week|month|year)"
_STEP = rf"(?P<step>{'|'.join(_STEPS)})"
_GAP = r"(?:, ?|[ /-])"
_LEADING_WEEKDAY = r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? (?=\S)"

_Fields = dict[str, str]
Reader = Callable[[_Fields, date], DateSpan]


def number_of(word: str) -> int:
    return _NUMBERS.get(word) or int(word)


def shifted(day: date, unit: Unit, steps: int) -> date:
    """`day` moved by whole units. The 31st becomes the last day of a shorter month."""
    if unit in ("day", "week"):
        return day + timedelta(days=steps * (7 if unit == "week" else 1))
    year, month = divmod(day.year * 12 + day.month - 1 + steps * (12 if unit == "year" else 1), 12)
    days = 31 if month == 11 else (date(year, month + 2, 1) - date(year, month + 1, 1)).days
    return date(year, month + 1, min(day.day, days))


def _around(day: date, unit: Unit) -> DateSpan:
    if unit == "week":
        return DateSpan(day - timedelta(days=day.weekday()), unit)
    first = {"day": day, "month": day.replace(day=1), "year": date(day.year, 1, 1)}
    return DateSpan(first[unit], unit)


def calendar(fields: _Fields, today: date) -> DateSpan:
    """Any of year, month and day. Without a year, the latest such date that has begun."""
    name = fields.get("month", "1")
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    day = int(fields.get("day", 1))
    unit: Unit = "day" if "day" in fields else "month" if "month" in fields else "year"
    if "year" in fields:
        year = int(fields["year"])
    elif "year_step" in fields:
        year = today.year + _STEPS[fields["year_step"]]
    elif fields.get("step") == "this":
        year = today.year
    else:
        named, now = (month, day), (today.month, today.day if "day" in fields else 1)
        if fields.get("step") == "next":
            year = today.year + (named <= now)
        else:
            year = today.year - (named >= now if "step" in fields else named > now)
            year -= year % 4 * (named == (2, 29))
    return DateSpan(date(year, month, day), unit)


def _on_weekday(fields: _Fields, today: date) -> DateSpan:
    """In "Monday, January 4", the weekday tells whether it is the coming one."""
    coming = calendar(fields, horizon(today, "planned"))
    fits = _WEEKDAYS[coming.first.weekday()] == fields["weekday"][:3]
    return coming if fits else calendar(fields, today)


def _days_of_month(fields: _Fields, today: date) -> DateSpan:
    first = calendar(fields, today).first
    if (last := first.replace(day=int(fields["last"]))) <= first:
        raise ValueError("no range")
    return DateSpan(first, "day", last.day - first.day + 1)


def _short_year(fields: _Fields, today: date) -> DateSpan:
    year = today.year + 10 - (today.year + 10 - int(fields["short_year"])) % 100
    return calendar(fields | {"year": str(year)}, today)


def _part_of_year(fields: _Fields, today: date) -> DateSpan:
    month, length = _PARTS_OF_A_YEAR[fields["part"]]
    return DateSpan(calendar(fields, today).first.replace(month=month), "month", length)


def _quarter(fields: _Fields, today: date) -> DateSpan:
    first = today.replace(month=today.month - (today.month - 1) % 3, day=1)
    return DateSpan(shifted(first, "month", 3 * _STEPS[fields["step"]]), "month", 3)


def _either_order(fields: _Fields, _today: date) -> DateSpan:
    year, one, other = int(fields["year"]), int(fields["one"]), int(fields["other"])
    if one != other and 1 <= one <= 12 and 1 <= other <= 12:
        raise AmbiguousDateError(f"{date(year, other, one)} or {date(year, one, other)}")
    return DateSpan(date(year, min(one, other), max(one, other)), "day")


def _iso_week(fields: _Fields, _today: date) -> DateSpan:
    day = date.fromisocalendar(int(fields["year"]), int(fields["week"]), int(fields.get("day", 1)))
    return DateSpan(day, "day" if "day" in fields else "week")


def _named_day(fields: _Fields, today: date) -> DateSpan:
    return DateSpan(shifted(today, "day", _NAMED_DAYS.get(fields["name"], 0)), "day")


def _day_ago(fields: _Fields, today: date) -> DateSpan:
    return DateSpan(shifted(today, cast(Unit, fields["unit"]), -number_of(fields["number"])), "day")


def _roughly_ago(fields: _Fields, today: date) -> DateSpan:
    """In a question, "two months ago" means about then, not that very day."""
    day = _day_ago({"number": "1"} | fields, today).first
    slack = _ROUGHLY[cast(Unit, fields["unit"])]
    return DateSpan(shifted(day, "day", -slack), "day", 2 * slack + 1)


def _stepped(fields: _Fields, today: date) -> DateSpan:
    unit = cast(Unit, fields["unit"])
    return _around(shifted(today, unit, _STEPS[fields["step"]]), unit)


def _up_to_today(fields: _Fields, today: date) -> DateSpan:
    first = shifted(today, cast(Unit, fields["unit"]), -number_of(fields.get("number", "1")))
    return DateSpan(first, "day", (today - first).days + 1)


def _weekday(fields: _Fields, today: date) -> DateSpan:
    ahead = _WEEKDAYS.index(fields["weekday"][:3]) - today.weekday()
    step = _STEPS.get(fields.get("step", ""))
    if step is None:
        ahead = -(-ahead % 7)
    elif step:
        ahead = step * (step * ahead % 7 or 7)
    return DateSpan(shifted(today, "day", ahead), "day")


def _last_weekend(_fields: _Fields, today: date) -> DateSpan:
    return DateSpan(shifted(today, "day", -today.weekday() - 2), "day", 2)


_ISO_DAY = rf"{_YEAR}(?P<gap>[-/.])(?P<month>[0-9]{{1,2}})(?P=gap)(?P<day>[0-9]{{1,2}})"
_EITHER_ORDER = r"(?P<one>[0-9]{1,2})[-/.](?P<other>[0-9]{1,2})[-/.](?P<year>[0-9]{4})"
_DAY_MONTH = rf"{_DAY}(?:\.? | of |[-/])?{_MONTH}"
_MONTH_DAY = rf"{_MONTH}[ /-](?:the )?{_DAY}"
_NAMED_DAY = rf"(?P<name>{'|'.join(_NAMED_DAYS)}|today|this morning)"
_AGO = rf"{NUMBER} {_UNIT}s? ago"

# A whole value, such as an option or a spreadsheet cell. A date without a year is not guessed at.
_VALUE_FORMS: tuple[tuple[str, Reader], ...] = (
    (_ISO_DAY, calendar),
    (rf"{_YEAR}(?:[-/](?P<month>[0-9]{{1,2}}))?", calendar),
    (r"(?P<year>[0-9]{4})(?P<month>[0-9]{2})(?P<day>[0-9]{2})", calendar),
    (r"(?P<year>[0-9]{4})-?w(?P<week>[0-9]{2})(?:-?(?P<day>[1-7]))?", _iso_week),
    (_EITHER_ORDER, _either_order),
    (r"(?P<month>[0-9]{1,2})[-/.](?P<year>[0-9]{4})", calendar),
    (rf"(?:the )?{_DAY_MONTH}{_GAP}?{_YEAR}", calendar),
    (rf"{_MONTH_DAY}{_GAP}{_YEAR}", calendar),
    (rf"{_MONTH}{_GAP}{_YEAR}", calendar),
    (rf"{_YEAR}{_GAP}{_MONTH}(?:{_GAP}{_DAY})?", calendar),
    (rf"(?:the )?{_NAMED_DAY}", _named_day),
    (_AGO, _day_ago),
    (rf"{_STEP} {_UNIT}", _stepped),
    (rf"{_STEP} {_WEEKDAY}", _weekday),
    (rf"{_STEP} {_MONTH}", calendar),
)

# Inside a sentence. The first form to match a stretch of text takes it.
_RECENT_YEAR = r"(?P<year>(?:19|20)[0-9]{2})"
_SOME_YEAR = rf"(?:,? of |{_GAP})(?:{_RECENT_YEAR}|(?P<year_step>last|this|next) year)"
RELATIONS: dict[str, Relation] = {
    "before": "before", "prior to": "before", "until": "until", "till": "until",
    "since": "since", "after": "after",
}  # fmt: skip
_WHEN = rf"(?:in|during|{'|'.join(RELATIONS)}|throughout|early|late|mid|(?:as|end|start) of)[ -]"
_NOT_A_COUNT = r"(?! ?(?:[kmg]i?b|bytes|bits|ms|px|rows|lines|tokens|files|steps|seconds)\b)"
# Any plural makes a count of "after 2000 requests".
_NO_PLURAL = r"(?! (?!(?:does|versus|plus|this|besides|across|perhaps|always)\b)[a-z]{3,}s\b)"
_QUARTER = r"quarter(?! of\b)"
_NOT_THE_VERB = r"(?! (?:be|have|not|i|we|need|also|still|well|fail)\b)"
# Without `_RECENT_YEAR`, whose words a text would then need.
_LAST_DAY = (
    rf"(?P<last>[0-9]{{1,2}})(?:st|nd|rd|th)?(?! {_ANY_MONTH})(?:,? (?P<year>[12][0-9]{{3}}))?"
    f"{_NOT_A_COUNT}{_NO_PLURAL}"
)
_SENTENCE_FORMS: tuple[tuple[str, Reader], ...] = (
    (rf"{_RECENT_YEAR}-w(?P<week>[0-9]{{2}})", _iso_week),
    (_ISO_DAY.replace(_YEAR, _RECENT_YEAR) + r"(?:t[0-9:.]+z?)?", calendar),
    (_EITHER_ORDER.replace("(?P<year>[0-9]{4})", _RECENT_YEAR), _either_order),
    (rf"{_RECENT_YEAR}-(?P<month>0[1-9]|1[0-2])", calendar),
    (rf"(?:{_WHEN})(?P<month>0?[1-9]|1[0-2])[/.]{_RECENT_YEAR}", calendar),
    (rf"(?P<part>{'|'.join(_PARTS_OF_A_YEAR)})[ /-]"
     rf"(?:{_RECENT_YEAR}{_NOT_A_COUNT}{_NO_PLURAL}|(?P<year_step>last|this) year)", _part_of_year),
    (rf"{_MONTH} {_DAY}[–-]{_LAST_DAY}", _days_of_month),
    (rf"(?:between|from) {_MONTH} {_DAY} (?:and|to|through|until) {_LAST_DAY}", _days_of_month),
    (_DAY_MONTH + _SOME_YEAR, calendar),
    (_MONTH_DAY + _SOME_YEAR, calendar),
    (_MONTH + _SOME_YEAR, calendar),
    (rf"{_MONTH} ['’](?P<short_year>[0-9]{{2}})(?!['’])", _short_year),
    (rf"{_RECENT_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}", calendar),
    (rf"{_WEEKDAY},? (?:the )?{_DAY_MONTH}", _on_weekday),
    (rf"{_WEEKDAY},? {_MONTH_DAY}", _on_weekday),
    (rf"(?P<step>last|next) {_MONTH_DAY}{_NOT_A_COUNT}{_NO_PLURAL}", calendar),
    (rf"(?:(?:on|by|since|until|before|after) (?:the )?|(?![0-9]+ may\b)){_DAY_MONTH}", calendar),
    (_MONTH_DAY + _NOT_A_COUNT, calendar),
    (rf"(?:{_WHEN}|(?:month|week|beginning|middle) of ){_MONTH}", calendar),
    (rf"(?:from|between) {_MONTH}(?= (?:to|and|until|through) {_ANY_MONTH})",
     calendar),
    (rf"between {_RECENT_YEAR}(?= and (?:19|20)[0-9]{{2}}\b{_NOT_A_COUNT}{_NO_PLURAL})", calendar),
    (rf"(?!this (?:may|mar)){_STEP} {_MONTH}{_NOT_THE_VERB}", calendar),
    (rf"(?:{_WHEN}|year |(?:spring|summer|autumn|fall|winter)(?: of)? ){_RECENT_YEAR}"
     + _NOT_A_COUNT + _NO_PLURAL, calendar),
    (_NAMED_DAY, _named_day),
    (_AGO, _roughly_ago),
    (rf"this time last {_UNIT}", _roughly_ago),
    (rf"(?<!the ){_STEP} {_QUARTER}", _quarter),
    (rf"(?:last|past) {NUMBER} {_UNIT}s(?! of\b)", _up_to_today),
    (rf"(?:past|the last) {_UNIT}(?! of\b)", _up_to_today),
    (rf"(?!\w+ day){_STEP} {_UNIT}(?! of\b)", _stepped),
    (r"(?:last|past) weekend(?! of\b)", _last_weekend),
    (rf"(?:{_STEP}|on) {_WEEKDAY}(?! of\b| before\b|,? (?:the )?[0-9]|,? {_ANY_MONTH})", _weekday),
)  # fmt: skip
BARE_YEAR, BARE_MONTH = _RECENT_YEAR + _NOT_A_COUNT, _MONTH + _NOT_THE_VERB
# For a part of a form, the words of which a text must have one to match it.
_NEEDED = {
    _MONTH: _MONTHS,
    _UNIT: get_args(Unit),
    _WEEKDAY: ("day",),
    _NAMED_DAY: ("day", "night", "morrow", "morning"),
    "weekend": ("weekend",),
    _QUARTER: ("quarter",),
    _RECENT_YEAR: ("19", "20", "year"),
}


@cache
def compiled(form: str) -> re.Pattern[str]:
    """Compiled on first use: most commands never meet most forms."""
    return re.compile(rf"(?<![\w/])(?<!\w[.-])(?:{form})(?![\w/]|[.:-][0-9])")


def fields_of(match: re.Match[str]) -> _Fields:
    return {name: value for name, value in match.groupdict().items() if value}


def read_span(text: str, today: date) -> DateSpan | None:
    """The date that all of `text` (lower case, single spaces) names.

    Raises ValueError or OverflowError when the form is known but the calendar has no such date.
    """
    text = re.sub(_LEADING_WEEKDAY, "", text)
    for form, read in _VALUE_FORMS:
        if match := compiled(form).fullmatch(text):
            return read(fields_of(match), today)
    return None


def forms_for(text: str) -> list[tuple[str, Reader]]:
    """Those that a sentence has the words for, since compiling one is most of the cost."""
    absent = [part for part, words in _NEEDED.items() if not any(word in text for word in words)]
    return [each for each in _SENTENCE_FORMS if not any(part in each[0] for part in absent)]
