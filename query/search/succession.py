"""What a ranking becomes once duplicates are one hit and outdated hits yield to what is newer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from eventlog import times
from eventlog.events import key_of
from projections.catalog.records import Filters, Span
from projections.reader import Reader
from query.duplicates.marks import marked_groups
from query.facts.lookup import Fact
from query.facts.related import EndedFact, ended_facts_citing
from query.facts.supersessions import Supersession, supersessions
from query.search.ranker import Ranked

if TYPE_CHECKING:
    from query.changes.chain import Replacement
    from query.changes.verdicts import Inferred

OUTDATED_FACTOR = 0.8
LEAD = 1.01  # of the answer that holds, over the rest of its topic
QUOTED_SHARE = 0.4  # of a hit's score, from which the query stands in it to the letter
DATED_LEAD = 1.0
_LONGEST_CHAIN = 100  # of notes that supersede each other


class Contender(Struct, eq=False):
    span: Span
    score: float
    signals: dict[str, float]
    group: list[Span]  # its duplicates in scope, itself among them; empty if it has none
    superseded: bool
    ended_facts: list[EndedFact] = []
    successors: list[Contender] = []
    supersession: Supersession | None = None  # of a decision record
    inferred: Replacement | None = None

    def rescore(self, signal: str, score: float) -> None:
        """The signals still add up to the score."""
        change = self.signals.get(signal, 0.0) + score - self.score
        self.score, self.signals = score, self.signals | {signal: change}

    @property
    def members(self) -> list[Span]:
        return self.group or [self.span]

    @property
    def outdated(self) -> bool:
        """By what somebody stated, and not by inference."""
        return self.superseded or bool(self.ended_facts or self.supersession)

    @property
    def outdated_since(self) -> int | None:
        if self.superseded:
            return self.span.valid_to
        if self.supersession:
            return self.supersession.since
        ends = (entry.ended_at for entry in self.ended_facts)
        return min((times.from_datetime(end) for end in ends if end), default=None)


class Succession:
    def __init__(self, reader: Reader, filters: Filters, about: int | None = None) -> None:
        self._reader = reader
        self._then = reader.at(about) if about else reader
        self._filters = filters

    def collapsed(self, ranking: Sequence[Ranked]) -> list[Contender]:
        """Each group takes the place of its best member."""
        groups = marked_groups(self._reader, self._filters, [ranked.span for ranked in ranking])
        candidates: dict[str, Contender] = {}
        then = self._then.when.as_of
        for hit in ranking:
            span = first = shown = hit.span
            if group := groups.get(span.id, []):
                first = group[0]
                # A file may have matched by its path, and a long text may be cut elsewhere.
                is_cut_alike = span.parts == 1 or span.text_hash == first.text_hash
                shown = first if is_cut_alike and span.kind != "file" else span
            if first.id not in candidates:
                superseded = span.valid_to <= then
                candidates[first.id] = Contender(shown, hit.score, hit.signals, group, superseded)
        return list(candidates.values())

    def inferring(self, candidates: list[Contender], inferred: Inferred) -> list[Contender]:
        """Marks what was replaced, and lifts each answer above the rest of its topic."""
        for verdict in inferred.verdicts:
            key = verdict.answer.key
            own = [c for c in candidates for member in c.members if member.key == key]
            if not own:
                found = self._reader.numbered([verdict.answer.span], self._filters)
                own = self.collapsed([Ranked(span, 0.0) for span in found])
                candidates = candidates + own
            for answer in sorted(own, key=lambda c: c.span != verdict.answer)[:1]:
                better = candidates[: candidates.index(answer)]
                movable = (c for c in better if not _was_asked_for(c, answer, inferred.is_question))
                if rival := next((c for c in movable if verdict.outranks(c.span)), None):
                    answer.rescore("holds", max(answer.score, LEAD * rival.score))
        for candidate in candidates if inferred.replaced else ():
            candidate.inferred = inferred.replaced.get(candidate.span.key)
        return sorted(candidates, key=lambda candidate: -candidate.score)

    def ordered(self, candidates: list[Contender], limit: int) -> list[Contender]:
        """What replaced a hit takes its place, even if the query does not match it."""
        considered = candidates[: 2 * limit + 10]
        by_key: dict[str, Contender] = {}
        waiting, seen = list(considered), set(considered)
        for _ in range(_LONGEST_CHAIN):
            self._note_ended_facts(waiting)
            records = supersessions(self._then, (candidate.span for candidate in waiting))
            for candidate in waiting:
                candidate.supersession = records.get(candidate.span.key)
            for old in (candidate for candidate in waiting if candidate.outdated):
                by_key = by_key or {key_of(m.id): c for c in candidates[::-1] for m in c.members}
                old.successors = self._successors(old, by_key, considered)
            found = dict.fromkeys(s for candidate in waiting for s in candidate.successors)
            waiting = [successor for successor in found if successor not in seen]
            seen.update(waiting)
            considered += waiting
            if not waiting:
                break
        if any(candidate.outdated for candidate in considered):
            _rescore(considered)
        return sorted(considered, key=lambda candidate: -candidate.score)[:limit]

    def _note_ended_facts(self, candidates: Sequence[Contender]) -> None:
        ids = [member.id for candidate in candidates for member in candidate.members]
        ended = ended_facts_citing(self._then.facts_in(self._filters.wing), ids)
        for candidate in candidates if ended else ():
            own = {key_of(member.id) for member in candidate.members}
            for entry in (e for member in candidate.members for e in ended.get(member.id, ())):
                # "We moved from Auth0 to Clerk" may be the source of both.
                tells_the_change = not own.isdisjoint(_source_keys(entry.replaced_by))
                if not tells_the_change and entry not in candidate.ended_facts:
                    candidate.ended_facts.append(entry)

    def _successors(
        self, old: Contender, by_key: dict[str, Contender], considered: Sequence[Contender]
    ) -> list[Contender]:
        if old.supersession and (record := old.supersession.successor):
            return self._of_record(record, by_key)
        facts = [fact for entry in old.ended_facts for fact in entry.replaced_by]
        keys = [old.span.replaced_by] if old.superseded and old.span.replaced_by else []
        keys += _source_keys(facts)
        if absent := [key for key in keys if key not in by_key]:
            spans = self._reader.spans_of_texts(absent, self._filters)
            for candidate in self.collapsed([Ranked(span, 0.0) for span in spans if not span.part]):
                by_key |= {key_of(member.id): candidate for member in candidate.members}
        found = [by_key[key] for key in keys if key in by_key] or self._naming(facts, considered)
        return [candidate for candidate in dict.fromkeys(found) if candidate is not old]

    def _of_record(self, first: Span, by_key: dict[str, Contender]) -> list[Contender]:
        """Its best hit, else its first chunk if that is in scope."""
        own = [candidate for candidate in by_key.values() if candidate.span.key == first.key]
        if not own:
            spans = self._reader.numbered([first.span], self._filters)
            own = self.collapsed([Ranked(span, 0.0) for span in spans])
            by_key |= {candidate.span.id: candidate for candidate in own}
        return sorted(own, key=lambda candidate: -candidate.score)[:1]

    def _naming(self, facts: Sequence[Fact], candidates: Sequence[Contender]) -> list[Contender]:
        """For a new value without a source: the best hit that names it."""
        if not facts:
            return []
        values = "|".join(re.escape(fact.object) for fact in facts)
        named = re.compile(rf"(?<!\w)(?:{values})(?!\w)", re.IGNORECASE)
        current = [candidate for candidate in candidates if not candidate.outdated]
        texts = self._reader.texts([candidate.span for candidate in current])
        return [c for c in current if named.search(texts[c.span.chunk])][:1]


def _was_asked_for(rival: Contender, answer: Contender, is_question: bool) -> bool:
    """Whoever quotes a text, or names its date, is looking for it, whether it holds or not."""
    is_quoted = not is_question and rival.signals.get("exact", 0) > QUOTED_SHARE * rival.score
    is_of_then = rival.signals.get("date", 0) > answer.signals.get("date", 0) + DATED_LEAD
    return is_quoted or (is_of_then and rival.span.at < answer.span.at)


def _source_keys(facts: Iterable[Fact]) -> list[str]:
    return [key_of(source) for fact in facts for source in fact.sources]


def _successors_first(candidates: Sequence[Contender]) -> list[Contender]:
    ordered: list[Contender] = []
    entered: set[Contender] = set()  # two hits can outdate each other, through different facts
    stack = [(candidate, False) for candidate in reversed(candidates)]
    while stack:
        candidate, is_due = stack.pop()
        if is_due:
            ordered.append(candidate)
        elif candidate not in entered:
            entered.add(candidate)
            stack += [(candidate, True), *((other, False) for other in candidate.successors)]
    return ordered


def _rescore(candidates: Sequence[Contender]) -> None:
    newest_first = _successors_first(candidates)
    for candidate in reversed(newest_first):
        for successor in candidate.successors:
            if successor.score < candidate.score:
                successor.rescore("successor", candidate.score)
    for candidate in newest_first:
        if candidate.outdated:
            ceiling = min(other.score for other in (candidate, *candidate.successors))
            candidate.rescore("outdated", OUTDATED_FACTOR * ceiling)
