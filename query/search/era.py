"""The time that a question names in its own words, and what held then.

Unlike `--as-of`, it hides nothing that came later, since people often tell of a thing afterwards.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from eventlog import times
from eventlog.events import key_of
from projections.catalog.records import Filters, Span
from projections.dates.periods import NamedDate, find_dates
from projections.dates.tenses import looks_ahead
from projections.reader import Reader
from projections.visibility import AskedTime
from query.facts.lookup import Fact
from query.facts.related import ended_facts_citing, facts_named_in
from query.search.question import split_query
from query.search.ranker import Ranked

MOST_DATES = 4
# What a version gains by having stood then. One written then has the signal `date` instead.
STOOD_GAIN, ENDED_GAIN = 0.5, 0.8  # if it still stands, and if it does not
LATER_SHARE = 0.7  # of the score of the version of then, at most, for a later one
# An old chunk is no counterpart of a new one that matches this much better: a changelog's entry.
COUNTERPART_SHARE = 0.5
_COMPARED = 60  # of the best hits
_LITERAL = re.compile(r"`[^`]*`")


class Window(NamedTuple):
    start: int
    end: int  # exclusive

    def overlaps(self, span: Span) -> bool:
        return span.at < self.end and self.start < span.valid_to


class Era(Struct, frozen=True):
    """Empty for a question that names no date."""

    now: int
    windows: tuple[Window, ...] = ()
    read_as: dict[str, str] = {}
    words: str = ""  # those of the question that name it

    @classmethod
    def of(cls, text: str, when: AskedTime) -> Era:
        """An explicit as-of or known-at wins."""
        now, focus = when.as_of, _LITERAL.sub(" ", split_query(text)[0])
        dates = find_dates(focus, when.zone, now) if when.is_present else []
        if dates and looks_ahead(focus):  # then a past date is not what it asks about
            dates = [date for date in dates if date.period.end > now or date.relation == "since"]
        if not (dates := dates[:MOST_DATES]):
            return cls(now)
        return cls(
            now,
            tuple(_window(date, now) for date in dates),
            {"asked_about": " and ".join(_described(date, now) for date in dates)},
            " ".join(date.words for date in dates),
        )

    @property
    def moments(self) -> list[int]:
        """The last instant of each window that is over, the latest first."""
        return sorted({w.end - 1 for w in self.windows if w.end <= self.now}, reverse=True)

    @property
    def moment(self) -> int | None:
        """The one instant that the question is about. None if that may be now."""
        is_over = self.windows and all(window.end <= self.now for window in self.windows)
        return self.moments[0] if is_over else None

    def widened(self, filters: Filters) -> Filters:
        """To the versions that held then and have ended since."""
        return structs.replace(filters, held=tuple(w for w in self.windows if w.start <= self.now))

    def facts(self, reader: Reader, wing: str | None, text: str, limit: int) -> list[Fact]:
        """Those that `text` names, at the end of each window and then at its start."""
        moments = [window.end - 1 for window in self.windows] + [w.start for w in self.windows]
        if self.moment is None:
            moments.append(self.now)
        found: dict[object, Fact] = {}
        for moment in dict.fromkeys(moments):
            for fact in facts_named_in(reader.at(moment).facts_in(wing), text, limit):
                found.setdefault((str(fact), fact.wing), fact)
        return list(found.values())[:limit]

    def reordered(self, reader: Reader, filters: Filters, ranked: list[Ranked]) -> list[Ranked]:
        """The version that held then takes the place of the same thing's other versions."""
        if not self.moments:
            return ranked
        over = [window for window in self.windows if window.end <= self.now]
        versions = _Versions(reader, filters, self.moments, ranked)
        pairs = [(hit, list(versions.of_then(hit))) for hit in ranked[:_COMPARED]]
        for hit in versions.hits:
            is_version = hit.span.kind == "file" or hit.span.valid_to <= self.now
            if is_version and any(hit.span.at < w.start and w.overlaps(hit.span) for w in over):
                gain = ENDED_GAIN if hit.span.valid_to <= self.now else STOOD_GAIN
                _rescore(hit, "then", hit.score + gain * _match(hit))
        for hit, counterparts in pairs:
            for old in counterparts:
                _rescore(old, "then", max(old.score, hit.score))
            if counterparts:
                ceiling = LATER_SHARE * min(old.score for old in counterparts)
                _rescore(hit, "not_then", min(hit.score, ceiling))
        return sorted(versions.hits, key=lambda hit: -hit.score)


def _window(date: NamedDate, now: int) -> Window:
    start, end = date.period.start, date.period.until()
    match date.relation:
        case "before" | "until":  # what held "until March" may have ended on any day of it
            start, end = start - 1, start
        case "since":
            end = max(end, now + 1)
        case "after":
            start, end = end, max(end, now) + 1
    return Window(start, min(end, now + 1) if start <= now else end)


def _described(date: NamedDate, now: int) -> str:
    relation = "" if date.relation == "in" else f"the time {date.relation} "
    return relation + date.period.describe() + ", which is still ahead" * (date.period.start > now)


def _match(hit: Ranked) -> float:
    return hit.score - hit.signals.get("date", 0.0)


def _rescore(hit: Ranked, signal: str, score: float) -> None:
    if change := score - hit.score:
        hit.signals = hit.signals | {signal: hit.signals.get(signal, 0.0) + change}
        hit.score = score


def _holds(span: Span, moment: int) -> bool:
    return span.at <= moment < span.valid_to


def _fact_holds(fact: Fact, moment: int) -> bool:
    at = times.to_datetime(moment)
    return (fact.valid_from or at) <= at and (fact.valid_to is None or at < fact.valid_to)


class _Versions:
    """Finds what stood in a hit's place at some moments: in its file, its note or its fact."""

    def __init__(
        self, reader: Reader, filters: Filters, moments: Sequence[int], ranked: list[Ranked]
    ) -> None:
        self._reader, self._filters, self._moments = reader, filters, moments
        self.hits = list(ranked)  # best first; joined by the notes that only their heirs led to
        best = ranked[:_COMPARED]
        self._older = reader.superseded() if any(h.span.kind == "note" for h in best) else {}
        self._ended = ended_facts_citing(reader.facts_in(filters.wing), [h.span.id for h in best])

    def of_then(self, hit: Ranked) -> Iterator[Ranked]:
        if hit.span.kind != "message" and any(_holds(hit.span, m) for m in self._moments):
            return
        for moment in self._moments:
            find = self._chunk if hit.span.kind == "file" else self._note
            if old := find(hit, moment) or self._source(hit, moment):
                yield old

    def _chunk(self, hit: Ranked, moment: int) -> Ranked | None:
        least, now = COUNTERPART_SHARE * _match(hit), self._reader.when.as_of
        chunks = (other for other in self.hits if other.span.key == hit.span.key)
        ended = (other for other in chunks if other.span.valid_to <= now)
        return next((o for o in ended if _holds(o.span, moment) and _match(o) >= least), None)

    def _note(self, hit: Ranked, moment: int) -> Ranked | None:
        lineage = [hit.span.key]
        for key in lineage:
            lineage += [older for older in self._older.get(key, ()) if older not in lineage]
        if not (keys := lineage[1:]):
            return None
        for other in self.hits:
            if other.span.key in keys and _holds(other.span, moment):
                return other
        for span in self._reader.spans_of(keys, self._filters):
            if _holds(span, moment):
                self.hits.append(Ranked(span, 0.0))
                return self.hits[-1]
        return None

    def _source(self, hit: Ranked, moment: int) -> Ranked | None:
        """The source of the value of then, if `hit` is the source of another value only."""
        own = {_family(entry.fact) for entry in self._ended.get(hit.span.id, ())}
        found = None
        for other in self.hits[:_COMPARED] if self._ended else ():
            for entry in self._ended.get(other.span.id, ()):
                if not _fact_holds(entry.fact, moment):
                    continue
                if other is hit:
                    return None
                heirs = {key_of(source) for new in entry.replaced_by for source in new.sources}
                if hit.span.key in heirs or _family(entry.fact) in own:
                    found = found or other
        return found


def _family(fact: Fact) -> tuple[str, str]:
    return fact.subject, fact.predicate
