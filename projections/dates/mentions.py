"""Finds the dates within a sentence, with their ranges and the words that lead up to them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from projections.dates.spellings import (
    BARE_MONTH,
    BARE_YEAR,
    RELATIONS,
    DateSpan,
    Reader,
    Relation,
    calendar,
    compiled,
    fields_of,
    forms_for,
    shifted,
)
from projections.dates.tenses import Tense, horizon, tense_of

_RELATION = rf"({'|'.join(RELATIONS)}) "
_PART_OF = r"(?:the )?(?:(?:early|late|mid|(?:end|start|beginning|middle) of)[ -])?"
_LINK = r",? (?:and|or|to|through|until|till|vs\.?|versus) |, | ?– ?| - "
_RANGE = r"to|through|til|[–-]"
_BETWEEN = r"\bbetween(?: the)?(?: \S+)?$"


class FoundSpan(NamedTuple):
    span: DateSpan
    relation: Relation
    words: str


@lru_cache(maxsize=8)  # a search reads its question twice
def find_spans(text: str, today: date, tense: Tense | None) -> list[FoundSpan]:
    """The dates named within `text` (lower case, single spaces), in order. A range is one."""
    found: list[FoundSpan] = []
    last: _Match | None = None
    for this in _matches(text, today):
        tense = tense or tense_of(text)  # most questions name no date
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
    read: Reader
    span: DateSpan

    @property
    def lacks_a_year(self) -> bool:
        fields = fields_of(self.match).keys()
        return bool(fields) and fields <= {"month", "day", "last"}

    def span_by(self, latest: date) -> DateSpan:
        """In "March and June 2024", the year is also that of March."""
        with suppress(ValueError):
            if self.lacks_a_year:
                return self.read(fields_of(self.match), latest)
        return self.span

    def span_in(self, tense: Tense, today: date) -> DateSpan:
        fields = fields_of(self.match)
        with suppress(ValueError, OverflowError):
            is_far = self.span.first > horizon(today, "future")
            if fields.get("step") == "this" and "month" in fields and tense == "past" and is_far:
                return calendar({"month": fields["month"]}, today)
            if _relation(self.match.string, self.match.start()) != "since":
                return self.span_by(horizon(today, tense, is_day="day" in fields))
        return self.span

    def span_after(self, start: "_Match", today: date) -> DateSpan:
        """As a range's end. A range that is about to end is more likely than last year's."""
        with suppress(ValueError, OverflowError):
            span = self.span_by(shifted(start.span.first, "year", 1) - timedelta(1))
            is_near = span.first <= horizon(today, "near", is_day=span.unit == "day")
            if is_near or "year" in fields_of(start.match):
                return span
        return self.span


def _matches(text: str, today: date) -> list[_Match]:
    found: list[_Match] = []
    taken = bytearray(len(text))
    for form, read in forms_for(text):
        for match in compiled(form).finditer(text):
            start, end = match.span()
            if any(taken[start:end]):
                continue
            taken[start:end] = b"\1" * (end - start)
            with suppress(ValueError, OverflowError):
                found.append(_Match(match, read, read(fields_of(match), today)))
    found.sort(key=lambda each: each.match.start())
    return [each for one in found for each in _with_second(one, text, taken, today)]


def _with_second(one: _Match, text: str, taken: bytearray, today: date) -> Iterator[_Match]:
    """After "in 2022 and" or "from March to", a bare year or month is a date too."""
    yield one
    if one.span.unit in ("year", "month") and (link := re.match(_LINK, text[one.match.end() :])):
        form = BARE_YEAR if one.span.unit == "year" else BARE_MONTH
        match = compiled(form).match(text, one.match.end() + link.end())
        if match and not taken[match.start()]:
            yield from _with_second(
                _Match(match, calendar, calendar(fields_of(match), today)), text, taken, today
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
    return RELATIONS[match[1]] if match else "in"
