"""`check`: compares a text with the facts, and says when it cannot tell."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple

from msgspec import Struct

from eventlog.errors import InvalidInputError
from projections.catalog.records import Filters
from projections.dates import spellings
from projections.dates.periods import Period, find_periods, parse_period
from projections.facts.graph import Graph
from projections.facts.intervals import Bound, Interval
from projections.facts.names import entity_id
from projections.reader import Reader
from projections.visibility import AskedTime
from query.answers import DatedAnswer, unknown_names
from query.facts import statements
from query.facts.lookup import Fact, Families, facts_of
from query.facts.related import possible_names, wordings_in, words_of
from query.facts.statements import Statement

Intervals = Sequence[Interval]
Verdict = Literal["contradicted", "supported", "unknown"]

_DAY = 86_400 * 10**6
_UNITS = {"year": int(365.25 * _DAY), "month": int(30.44 * _DAY), "week": 7 * _DAY, "day": _DAY}
_UNSURE = re.compile(
    r"(?i)\b(?:if|unless|whether|when|while|suppos\w+|imagin\w+|assum\w+|pretend\w*|maybe|perhaps"
    r"|sa(?:y|ys|id)|claim\w*|th(?:ink|inks|ought)|believ\w+|heard|wish|hope\w*|would|could|might"
    r"|will|should|wrong\w*|false\w*|untrue|not true|outdated|stale|incorrect\w*|mistake\w*|myth"
    r"|example|e\.g|tomorrow|next|soon|or|before|after|previously|back then|at the time|originally"
    r"|temporarily|deny|denie[sd]|doubt\w*|rumou?r\w*)\b|[?\"“”]"
)
_DURATION = (
    r"(?i)(?:^ |\bfor )(?:(?P<over>over|more than|at least)|(?P<under>under|less than|at most)"
    rf"|about|around|roughly|almost|nearly|the (?:last|past))? ?{spellings.NUMBER} "
    r"(?P<unit>year|month|week|day)s?\b(?! (?:ago|old|a|an|per|each|every)\b)"
)
_OTHER_DURATION = re.compile(r"(?i)\bfor (?:\S+ ){0,4}(?:decades?|years|months|weeks|ages)\b")
_DISTANT_YEAR = re.compile(r"(?i)\b(?:in|since|during) ([12][0-9]{3})\b")  # search knows near ones
_AT_PRESENT = r"(?i)\b(?:any ?more|now|today|these days)\b"
_QUALIFIER = r"(?i) (?:for|in|on|at|to|with|as) "
_CLAUSE_END = re.compile(r"[;(—]|, (?!\d{4})|\b(?:but|because|which|who|where|so|and (?!\d))")

_MILDEST_FIRST = ("supported", "unknown", "contradicted")

MOST_SENTENCES = 1000
LONGEST_SENTENCE = 600
FACTS_CITED = 5
_TITLES = ("role", "title", "position", "job_title", "is", "holds_role", "has_role")
_TENURES = ("works_at", "works_for", "employer", "employed_by", "joined", "started_at", "member_of")
_CONTRAST = re.compile(r"(?i)\b(?:not|no longer|instead|rather|replac\w+|from|was|were)\b|n't")
_MESSAGES = {
    "agrees": "agrees with",
    "other_value": "the facts give another value:",
    "other_holder": "someone else holds that role:",
    "ended": "that has ended:",
    "not_yet": "that has not begun:",
    "still_true": "that still holds:",
    "duration": "the duration does not fit the dates:",
    "start": "the start does not fit the dates:",
    "undated": "cannot tell, since the start is not known:",
    "unclear": "cannot tell from",
}


class Judgement(NamedTuple):
    verdict: Verdict
    kind: str
    cited: Intervals


class Finding(Struct, frozen=True):
    verdict: Verdict
    kind: str
    sentence: str
    message: str
    facts: list[Fact]


class Checked(DatedAnswer, frozen=True):
    verdict: Verdict  # supported only if every sentence is
    findings: list[Finding]  # contradictions first
    unchecked: int  # sentences that say nothing which a fact bears on


def check(reader: Reader, text: str, wing: str | None) -> Checked:
    graph, asked = reader.facts_in(wing), reader.when
    if not text.strip():
        raise InvalidInputError("the text is empty")
    every = statements.sentences(text.encode(errors="replace").decode())
    findings, unchecked = [], 0
    for sentence in islice(every, MOST_SENTENCES):
        is_readable = len(sentence) <= LONGEST_SENTENCE and not graph.is_empty
        own = _Sentence(graph, sentence, asked).findings() if is_readable else []
        findings += own
        unchecked += not own
    left_out = sum(1 for _ in every)
    unchecked += left_out
    findings.sort(key=lambda finding: finding.verdict)
    verdicts = {finding.verdict for finding in findings}
    verdict: Verdict = "unknown"
    if "contradicted" in verdicts:
        verdict = "contradicted"
    elif verdicts == {"supported"} and not unchecked:
        verdict = "supported"
    notices = [f"only the first {MOST_SENTENCES} sentences were checked"] * bool(left_out)
    notices += unknown_names(reader, Filters(wing=wing))
    return Checked(verdict, findings, unchecked, read_as=asked.read_as, notices=notices)


class _Sentence:
    def __init__(self, graph: Graph, text: str, asked: AskedTime) -> None:
        self._graph, self._text, self._asked = graph, text, asked
        mentions = list(possible_names(text))
        known = graph.spellings({mention.name for mention in mentions}).keys()
        self._written: dict[str, list[str]] = {}
        for start, end, name in mentions:
            if name in known or name in graph.aliases.leaders:
                self._written.setdefault(graph.aliases.leader(name), []).append(text[start:end])
        self._names = [name for written in self._written.values() for name in written]
        lowered = set(words_of(text))
        self._says_we = not lowered.isdisjoint(("we", "our"))
        if graph.wing and self._says_we:
            self._written.setdefault(graph.entity(graph.wing), []).append("we")
        self._families = Families(graph, graph.about(self._written, ["subject"]))

    def findings(self) -> list[Finding]:
        judged = _with_citations(chain(self._by_predicate(), self._by_implied_subject()))
        if all(each.verdict == "unknown" for each in judged):
            judged = _with_citations(self._without_predicate()) or judged
        findings = {}
        for each in judged:
            facts = facts_of(self._graph, each.cited[:FACTS_CITED], self._asked.as_of)
            message = f"{_MESSAGES[each.kind]} {'; '.join(dict.fromkeys(map(str, facts)))}"
            findings[message] = Finding(each.verdict, each.kind, self._text, message, facts)
        return list(findings.values())

    def _by_predicate(self) -> Iterator[Judgement | None]:
        for family, intervals in self._families.intervals.items():
            predicate = intervals[0].support[0].predicate
            if statements.could_state(self._text, predicate):
                is_set = family in self._families.single_valued
                subjects = self._written[family[0]]
                stated = self._find(statements.forms_for(predicate, "named"), subjects)
                for found in stated:
                    yield self._judge_value(found, intervals, is_set or found.is_definite)
                if not stated and self._find(statements.forms_for(predicate, "topic"), subjects):
                    holding = [i for i in intervals if i.holds(self._asked.as_of)]
                    yield Judgement("unknown", "unclear", holding)

    def _by_implied_subject(self) -> Iterator[Judgement | None]:
        """A phrase like "our auth provider" is clear enough where only one subject has one."""
        if not self._says_we:
            return
        for wording in sorted(wordings_in(words_of(self._text))):
            latest = self._graph.latest(wording, self._asked.as_of, 10, budget=100)
            families = {interval.triple[:2] for interval in latest}
            if len(families) == 1:
                own = Families(self._graph, self._graph.of_families(families))
                forms = statements.forms_for(latest[0].support[0].predicate, "implied")
                for found in self._find(forms, ["we"]):
                    yield self._judge_value(found, list(own.all()), bool(own.single_valued))

    def _without_predicate(self) -> Iterator[Judgement | None]:
        if self._says_we and not self._graph.wing:
            for found in self._find([statements.USE_FORM], ["we"]):
                users = self._holders(found.value)
                if len({interval.triple.subject for interval in users}) == 1:
                    yield self._judge_value(found, users, False)
        for subject, written in self._written.items():
            own = [i for i in self._families.all() if i.triple.subject == subject]
            forms = [statements.USE_FORM, *statements.TENURE_FORMS] if own else []
            for found in self._find(forms, written):
                value = self._graph.entity(found.value)
                linked = [i for i in own if i.triple.object == value]
                if not found.value:
                    jobs = [i for i in own if i.triple.predicate in _TENURES]
                    linked = [i for i in jobs if i.holds(self._asked.as_of)]
                if linked and len({interval.triple.object for interval in linked}) == 1:
                    yield _judge(found, linked, [], False, self._asked)
        for found in self._find([statements.TITLE_FORM], None) if self._names else ():
            yield self._judge_title(found)

    def _judge_title(self, found: Statement) -> Judgement | None:
        """For "Kai is the CTO", where the role is the object: `Maya role CTO`."""
        holders = [i for i in self._holders(found.value) if i.triple.predicate in _TITLES]
        person = self._graph.entity(found.subject)
        same = [interval for interval in holders if interval.triple.subject == person]
        others = [i for i in holders if not _is_like(i.triple.subject, person)]
        is_only = found.is_definite and sum(i.holds(self._asked.as_of) for i in others) == 1
        judged = _judge(found, same, others, is_only, self._asked)
        if judged and judged.kind == "other_value":
            return judged._replace(kind="other_holder")
        return judged

    def _holders(self, value: str) -> list[Interval]:
        return self._graph.intervals(self._graph.about([self._graph.entity(value)], ["object"]))

    def _find(self, forms: Iterable[str], subjects: list[str] | None) -> list[Statement]:
        return list(statements.find_statements(self._text, forms, subjects, self._names))

    def _judge_value(
        self, found: Statement, intervals: Intervals, is_exclusive: bool
    ) -> Judgement | None:
        value = self._graph.entity(found.value)
        same = [interval for interval in intervals if interval.triple.object == value]
        rivals = [interval for interval in intervals if interval.triple.object != value]
        # "Amazon RDS, running PostgreSQL" names the known value too, and does not deny it.
        also_named = () if _CONTRAST.search(self._text) else self._written
        known = {rival.triple.object for rival in rivals}
        if not same and any(name in also_named or _is_like(value, name) for name in known):
            is_exclusive = False
        return _judge(found, same, rivals, is_exclusive, self._asked)


def _with_citations(judged: Iterable[Judgement | None]) -> list[Judgement]:
    return [each for each in judged if each and each.cited]


def _is_like(name: str, other: str) -> bool:
    """`Kai` may be `Kai Tanaka`, `Postgres` `PostgreSQL` and `NYC` `New York City`."""
    short, long = sorted((entity_id(name), entity_id(other)), key=len)
    initials = "".join(word[0] for word in words_of(long))
    squashed = "".join(words_of(long))
    return (
        set(words_of(short)) <= set(words_of(long))
        or (squashed.startswith("".join(words_of(short))) and not short[-1:].isdigit())
        or short.replace(".", "") == initials
    )


def _judge(
    statement: Statement, same: Intervals, rivals: Intervals, is_exclusive: bool, asked: AskedTime
) -> Judgement | None:
    """`same` has the stated value and `rivals` another. None if nothing is being asserted."""
    as_of, zone, same = asked.as_of, asked.zone, sorted(same, key=lambda each: each.start.at)
    after = _CLAUSE_END.split(statement.after)[0]
    if _UNSURE.search(statement.before) or _UNSURE.search(after) or "?" in statement.after:
        return None
    duration = re.search(_DURATION, after)
    context = f"{statement.before} {after.replace(duration[0], ' ') if duration else after}"
    if not duration and _OTHER_DURATION.search(after):
        return Judgement("unknown", "unclear", same)
    periods = find_periods(context, zone, as_of, "past") or [
        parse_period(year, zone, as_of) for year in _DISTANT_YEAR.findall(context)
    ]
    is_since = bool(periods and re.search(r"(?i)\bsince\b", context))
    if periods and not is_since:
        if statement.is_denial or re.search(r"(?i)\b(?:until|till|by|ago)\b", context):
            return Judgement("unknown", "unclear", same)
        # In the present tense, a date without a year may also be the coming one.
        coming = [] if statement.is_past else find_periods(context, zone, as_of, "future")
        excluding = rivals if is_exclusive else []
        judged = [_at_a_date(each, same, excluding) for each in (periods, coming) if each]
        return min(judged, key=lambda each: _MILDEST_FIRST.index(each.verdict))
    holding = [interval for interval in same if interval.holds(as_of)]
    others = [interval for interval in rivals if interval.holds(as_of)]
    if statement.is_denial:
        is_bare = re.fullmatch(r"\W*", re.sub(_AT_PRESENT, "", after))
        if statement.is_past or duration or not same or not is_bare:
            return Judgement("unknown", "unclear", holding or others)
        if holding:
            return Judgement("contradicted", "still_true", holding)
        return Judgement("unknown" if "never" in statement.wording else "supported", "agrees", same)
    if statement.is_past:
        if not same:
            return Judgement("unknown", "unclear", others)
        if duration:
            return _lasting(duration, same, same, as_of, is_past=True)
        return Judgement("supported", "agrees", same)
    if holding:
        if duration:
            return _lasting(duration, holding, same, as_of, is_past=False)
        if is_since:
            return _since(periods[0], holding, same)
        return Judgement("supported", "agrees", holding)
    # "Uses Auth0 for the old admin site" may be true of a part, whatever holds for the whole.
    is_qualified = not (duration or is_since) and re.match(_QUALIFIER, after)
    if is_qualified or re.search(r"(?i)\balso\b", statement.wording) or " too" in after:
        return Judgement("unknown", "unclear", [*same, *others])
    is_perfect = re.search(r"(?i)\b(?:has|have)\b.*\b(?:been|\w+ed)\b|'ve", statement.wording)
    if is_perfect and same and not is_since:  # "has worked at" is true of what has ended, too
        return Judgement("unknown", "unclear", same)
    if ended := [interval for interval in same if interval.end.at <= as_of]:
        return Judgement("contradicted", "ended", [ended[-1], *(others if is_exclusive else ())])
    if same:
        return Judgement("contradicted", "not_yet", same[:1])
    if others and is_exclusive and not re.match(r",? and\b", statement.after):
        return Judgement("contradicted", "other_value", others)
    return Judgement("unknown", "unclear", others)


def _at_a_date(periods: Sequence[Period], same: Intervals, excluding: Intervals) -> Judgement:
    start, end = min(p.start for p in periods), max(p.until() for p in periods)
    if then := [interval for interval in same if interval.overlaps(start, end)]:
        return Judgement("supported", "agrees", then)
    others = [i for i in excluding if i.start.at <= start and end <= i.end.at]
    # Facts are often dated by when they were mentioned, so an earlier date proves nothing.
    if same and all(interval.end.at <= start for interval in same):
        return Judgement("contradicted", "ended", [same[-1], *others])
    if others:
        return Judgement("contradicted", "other_value", others)
    return Judgement("unknown", "unclear", same)


def _since(period: Period, holding: Intervals, same: Intervals) -> Judgement:
    if not all(_slack(interval.start) for interval in holding):
        return Judgement("unknown", "undated", holding)
    starts = (interval.start for interval in same)
    if any(period.start - _slack(start) <= start.at < period.until() for start in starts):
        return Judgement("supported", "agrees", holding)
    return Judgement("contradicted", "start", holding)


def _lasting(
    duration: re.Match[str], intervals: Intervals, ever: Intervals, as_of: int, *, is_past: bool
) -> Judgement:
    """People round, so a duration may be off by one of its units, or by a fifth."""
    if not all(_slack(interval.start) for interval in intervals):
        return Judgement("unknown", "undated", intervals)
    unit = _UNITS[duration["unit"].lower()]
    stated = spellings.number_of(duration["number"].lower()) * unit
    lengths = [min(i.end.at, as_of) - i.start.at for i in intervals]
    lengths.append(sum(max(min(i.end.at, as_of) - i.start.at, 0) for i in ever))
    vagueness = max(_slack(i.start) + _slack(i.end) * is_past for i in intervals)
    tolerance = max(unit, stated // 5)
    fits = any(
        (duration["under"] or stated - tolerance < length)
        and (duration["over"] or length - vagueness < stated + tolerance)
        for length in lengths
    )
    if fits:
        return Judgement("supported", "agrees", intervals)
    return Judgement("contradicted", "duration", intervals)


def _slack(bound: Bound) -> int:
    """Zero for an exact time: that is when a fact was said or set, maybe long after it began."""
    return _UNITS.get(bound.precision or "", 0)
