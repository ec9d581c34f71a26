"""The ways people write calendar dates. No clocks or zones here: `periods` adds those."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import cache, lru_cache
from typing import Literal, NamedTuple, cast, get_args

from projections.dates.tenses import Tense, horizon

Unit = Literal["year", "month", "week", "day"]
Relation = Literal["in", "before", "until", "since", "after"]


class DateSpan(NamedTuple):
    """`length` calendar units from the day `first`."""

    first: date
    unit: Unit
    length: int = 1


class FoundSpan(NamedTuple):
    span: DateSpan
    relation: Relation
    words: str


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
_Reader = Callable[[_Fields, date], DateSpan]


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


def _calendar(fields: _Fields, today: date) -> DateSpan:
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
    coming = _calendar(fields, horizon(today, "planned"))
    fits = _WEEKDAYS[coming.first.weekday()] == fields["weekday"][:3]
    return coming if fits else _calendar(fields, today)


def _days_of_month(fields: _Fields, today: date) -> DateSpan:
    first = _calendar(fields, today).first
    if (last := first.replace(day=int(fields["last"]))) <= first:
        raise ValueError("no range")
    return DateSpan(first, "day", last.day - first.day + 1)


def _short_year(fields: _Fields, today: date) -> DateSpan:
    year = today.year + 10 - (today.year + 10 - int(fields["short_year"])) % 100
    return _calendar(fields | {"year": str(year)}, today)


def _part_of_year(fields: _Fields, today: date) -> DateSpan:
    month, length = _PARTS_OF_A_YEAR[fields["part"]]
    return DateSpan(_calendar(fields, today).first.replace(month=month), "month", length)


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
_VALUE_FORMS: tuple[tuple[str, _Reader], ...] = (
    (_ISO_DAY, _calendar),
    (rf"{_YEAR}(?:[-/](?P<month>[0-9]{{1,2}}))?", _calendar),
    (r"(?P<year>[0-9]{4})(?P<month>[0-9]{2})(?P<day>[0-9]{2})", _calendar),
    (r"(?P<year>[0-9]{4})-?w(?P<week>[0-9]{2})(?:-?(?P<day>[1-7]))?", _iso_week),
    (_EITHER_ORDER, _either_order),
    (r"(?P<month>[0-9]{1,2})[-/.](?P<year>[0-9]{4})", _calendar),
    (rf"(?:the )?{_DAY_MONTH}{_GAP}?{_YEAR}", _calendar),
    (rf"{_MONTH_DAY}{_GAP}{_YEAR}", _calendar),
    (rf"{_MONTH}{_GAP}{_YEAR}", _calendar),
    (rf"{_YEAR}{_GAP}{_MONTH}(?:{_GAP}{_DAY})?", _calendar),
    (rf"(?:the )?{_NAMED_DAY}", _named_day),
    (_AGO, _day_ago),
    (rf"{_STEP} {_UNIT}", _stepped),
    (rf"{_STEP} {_WEEKDAY}", _weekday),
    (rf"{_STEP} {_MONTH}", _calendar),
)

# Inside a sentence. The first form to match a stretch of text takes it.
_RECENT_YEAR = r"(?P<year>(?:19|20)[0-9]{2})"
_SOME_YEAR = rf"(?:,? of |{_GAP})(?:{_RECENT_YEAR}|(?P<year_step>last|this|next) year)"
_RELATIONS: dict[str, Relation] = {
    "before": "before", "prior to": "before", "until": "until", "till": "until",
    "since": "since", "after": "after",
}  # fmt: skip
_RELATION = rf"({'|'.join(_RELATIONS)}) "
_PART_OF = r"(?:the )?(?:(?:early|late|mid|(?:end|start|beginning|middle) of)[ -])?"
_WHEN = rf"(?:in|during|{'|'.join(_RELATIONS)}|throughout|early|late|mid|(?:as|end|start) of)[ -]"
_LINK = r",? (?:and|or|to|through|until|till|vs\.?|versus) |, | ?– ?| - "
_RANGE = r"to|through|til|[–-]"
_BETWEEN = r"\bbetween(?: the)?(?: \S+)?$"
_NOT_A_COUNT = r"(?! ?(?:[kmg]i?b|bytes|bits|ms|px|rows|lines|tokens|files|steps|seconds)\b)"
# Any plural makes a count of "after 2000 requests".
_NO_PLURAL = r"(?! (?!(?:does|versus|plus|this|besides|across|perhaps|always)\b)[a-z]{3,}s\b)"
_NOT_THE_VERB = r"(?! (?:be|have|not|i|we|need|also|still|well|fail)\b)"
# Without `_RECENT_YEAR`, whose words a text would then need.
_LAST_DAY = (
    rf"(?P<last>[0-9]{{1,2}})(?:st|nd|rd|th)?(?! {_ANY_MONTH})(?:,? (?P<year>[12][0-9]{{3}}))?"
    f"{_NOT_A_COUNT}{_NO_PLURAL}"
)
_SENTENCE_FORMS: tuple[tuple[str, _Reader], ...] = (
    (rf"{_RECENT_YEAR}-w(?P<week>[0-9]{{2}})", _iso_week),
    (_ISO_DAY.replace(_YEAR, _RECENT_YEAR) + r"(?:t[0-9:.]+z?)?", _calendar),
    (_EITHER_ORDER.replace("(?P<year>[0-9]{4})", _RECENT_YEAR), _either_order),
    (rf"{_RECENT_YEAR}-(?P<month>0[1-9]|1[0-2])", _calendar),
    (rf"(?:{_WHEN})(?P<month>0?[1-9]|1[0-2])[/.]{_RECENT_YEAR}", _calendar),
    (rf"(?P<part>{'|'.join(_PARTS_OF_A_YEAR)})[ /-]"
     rf"(?:{_RECENT_YEAR}{_NOT_A_COUNT}{_NO_PLURAL}|(?P<year_step>last|this) year)", _part_of_year),
    (rf"{_MONTH} {_DAY}[–-]{_LAST_DAY}", _days_of_month),
    (rf"(?:between|from) {_MONTH} {_DAY} (?:and|to|through|until) {_LAST_DAY}", _days_of_month),
    (_DAY_MONTH + _SOME_YEAR, _calendar),
    (_MONTH_DAY + _SOME_YEAR, _calendar),
    (_MONTH + _SOME_YEAR, _calendar),
    (rf"{_MONTH} ['’](?P<short_year>[0-9]{{2}})(?!['’])", _short_year),
    (rf"{_RECENT_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}", _calendar),
    (rf"{_WEEKDAY},? (?:the )?{_DAY_MONTH}", _on_weekday),
    (rf"{_WEEKDAY},? {_MONTH_DAY}", _on_weekday),
    (rf"(?P<step>last|next) {_MONTH_DAY}{_NOT_A_COUNT}{_NO_PLURAL}", _calendar),
    (rf"(?:(?:on|by|since|until|before|after) (?:the )?|(?![0-9]+ may\b)){_DAY_MONTH}", _calendar),
    (_MONTH_DAY + _NOT_A_COUNT, _calendar),
    (rf"(?:{_WHEN}|(?:month|week|beginning|middle) of ){_MONTH}", _calendar),
    (rf"(?:from|between) {_MONTH}(?= (?:to|and|until|through) {_ANY_MONTH})",
     _calendar),
    (rf"between {_RECENT_YEAR}(?= and (?:19|20)[0-9]{{2}}\b{_NOT_A_COUNT}{_NO_PLURAL})", _calendar),
    (rf"(?!this (?:may|mar)){_STEP} {_MONTH}{_NOT_THE_VERB}", _calendar),
    (rf"(?:{_WHEN}|year |(?:spring|summer|autumn|fall|winter)(?: of)? ){_RECENT_YEAR}"
     + _NOT_A_COUNT + _NO_PLURAL, _calendar),
    (_NAMED_DAY, _named_day),
    (_AGO, _roughly_ago),
    (rf"this time last {_UNIT}", _roughly_ago),
    (rf"(?<!the ){_STEP} quarter(?! of\b)", _quarter),
    (rf"(?:last|past) {NUMBER} {_UNIT}s(?! of\b)", _up_to_today),
    (rf"(?:past|the last) {_UNIT}(?! of\b)", _up_to_today),
    (rf"(?!\w+ day){_STEP} {_UNIT}(?! of\b)", _stepped),
    (r"(?:last|past) weekend(?! of\b)", _last_weekend),
    (rf"(?:{_STEP}|on) {_WEEKDAY}(?! of\b| before\b|,? (?:the )?[0-9]|,? {_ANY_MONTH})", _weekday),
)  # fmt: skip
# For a part of a form, the words of which a text must have one to match it.
_NEEDED = {
    _MONTH: _MONTHS,
    _UNIT: get_args(Unit),
    _WEEKDAY: ("day",),
    _NAMED_DAY: ("day", "night", "morrow", "morning"),
    "weekend": ("weekend",),
    "quarter(?!": ("quarter",),
    _RECENT_YEAR: ("19", "20", "year"),
}


@cache
def _compiled(form: str) -> re.Pattern[str]:
    """Compiled on first use: most commands never meet most forms."""
    return re.compile(rf"(?<![\w/])(?<!\w[.-])(?:{form})(?![\w/]|[.:-][0-9])")


def _fields(match: re.Match[str]) -> _Fields:
    return {name: value for name, value in match.groupdict().items() if value}


def read_span(text: str, today: date) -> DateSpan | None:
    """The date that all of `text` (lower case, single spaces) names.

    Raises ValueError or OverflowError when the form is known but the calendar has no such date.
    """
    text = re.sub(_LEADING_WEEKDAY, "", text)
    for form, read in _VALUE_FORMS:
        if match := _compiled(form).fullmatch(text):
            return read(_fields(match), today)
    return None


@lru_cache(maxsize=8)  # a search reads its question twice
def find_spans(text: str, today: date, tense: Tense) -> list[FoundSpan]:
    """The dates named within `text` (lower case, single spaces), in order. A range is one."""
    found: list[FoundSpan] = []
    last: _Match | None = None
    for this in _matches(text, today):
        this = this._replace(span=this.span_in(tense, today))
        span, (start, end) = this.span, this.match.span()
        link = text[last.match.end() : start] if last else ""
        if last and re.fullmatch(_LINK, link):
            lead = text[: last.match.start()] + last.match[0].split()[0]
            is_choice = not re.search(_RANGE, link) and not re.search(_BETWEEN, lead)
            span = span if is_choice else this.span_after(last, today)
            earlier = found[-1]._replace(span=last.span_by(span.first))
            if not is_choice and earlier.span.first < span.first:
                with suppress(ValueError, OverflowError):  # it ends with the year 9999
                    words = text[last.match.start() : end]
                    found[-1], last = FoundSpan(_joined(earlier.span, span), "in", words), None
                    continue
            found[-1] = earlier
        found.append(FoundSpan(span, _relation(text, start), text[start:end]))
        last = this
    return found


class _Match(NamedTuple):
    match: re.Match[str]
    read: _Reader
    span: DateSpan

    @property
    def lacks_a_year(self) -> bool:
        fields = _fields(self.match).keys()
        return bool(fields) and fields <= {"month", "day", "last"}

    def span_by(self, latest: date) -> DateSpan:
        """In "March and June 2024", the year is also that of March."""
        with suppress(ValueError):
            if self.lacks_a_year:
                return self.read(_fields(self.match), latest)
        return self.span

    def span_in(self, tense: Tense, today: date) -> DateSpan:
        fields = _fields(self.match)
        with suppress(ValueError, OverflowError):
            is_far = self.span.first > horizon(today, "future")
            if fields.get("step") == "this" and "month" in fields and tense == "past" and is_far:
                return _calendar({"month": fields["month"]}, today)
            if _relation(self.match.string, self.match.start()) != "since":
                return self.span_by(horizon(today, tense, is_day="day" in fields))
        return self.span

    def span_after(self, start: "_Match", today: date) -> DateSpan:
        """As a range's end. A range that is about to end is more likely than last year's."""
        with suppress(ValueError, OverflowError):
            span = self.span_by(shifted(start.span.first, "year", 1) - timedelta(1))
            is_near = span.first <= horizon(today, "present", is_day=span.unit == "day")
            if is_near or "year" in _fields(start.match):
                return span
        return self.span


def _matches(text: str, today: date) -> list[_Match]:
    found: list[_Match] = []
    taken = bytearray(len(text))
    # Compiling is most of the cost, so a form is tried only if the text has a word that it needs.
    absent = [part for part, words in _NEEDED.items() if not any(word in text for word in words)]
    for form, read in _SENTENCE_FORMS:
        if any(part in form for part in absent):
            continue
        for match in _compiled(form).finditer(text):
            start, end = match.span()
            if any(taken[start:end]):
                continue
            taken[start:end] = b"\1" * (end - start)
            with suppress(ValueError, OverflowError):
                found.append(_Match(match, read, read(_fields(match), today)))
    found.sort(key=lambda each: each.match.start())
    return [each for one in found for each in _with_second(one, text, taken, today)]


def _with_second(one: _Match, text: str, taken: bytearray, today: date) -> Iterator[_Match]:
    """After "in 2022 and" or "from March to", a bare year or month is a date too."""
    yield one
    if one.span.unit in ("year", "month") and (link := re.match(_LINK, text[one.match.end() :])):
        form = _RECENT_YEAR + _NOT_A_COUNT if one.span.unit == "year" else _MONTH + _NOT_THE_VERB
        match = _compiled(form).match(text, one.match.end() + link.end())
        if match and not taken[match.start()]:
            yield from _with_second(
                _Match(match, _calendar, _calendar(_fields(match), today)), text, taken, today
            )


def _joined(first: DateSpan, last: DateSpan) -> DateSpan:
    if first.unit == last.unit == "year":
        return DateSpan(first.first, "year", last.first.year - first.first.year + last.length)
    after = shifted(last.first, last.unit, last.length)
    return DateSpan(first.first, "day", (after - first.first).days)


def _relation(text: str, start: int) -> Relation:
    """By the word that leads up to the date at `start`, which some forms include."""
    own = re.match(_RELATION, text[start:])
    match = own or re.search(rf"\b{_RELATION}{_PART_OF}$", text[max(start - 40, 0) : start])
    return _RELATIONS[match[1]] if match else "in"
