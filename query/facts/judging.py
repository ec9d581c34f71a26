"""Compares one statement with the intervals that it is about."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from eventlog import datewords
from eventlog.periods import Period, find_periods, parse_period
from projections.triples.fold import Interval
from projections.triples.records import Bound
from query.facts.statements import Statement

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
    rf"|about|around|roughly|almost|nearly|the (?:last|past))? ?{datewords.NUMBER} "
    r"(?P<unit>year|month|week|day)s?\b(?! (?:ago|old|a|an|per|each|every)\b)"
)
_OTHER_DURATION = re.compile(r"(?i)\bfor (?:\S+ ){0,4}(?:decades?|years|months|weeks|ages)\b")
_DISTANT_YEAR = re.compile(r"(?i)\b(?:in|since|during) ([12][0-9]{3})\b")  # search knows near ones
_CLAUSE_END = re.compile(r"[;(—]|, (?!\d{4})|\b(?:but|because|which|who|where|so|and (?!\d))")


class Judgement(NamedTuple):
    verdict: Verdict
    kind: str
    cited: Sequence[Interval]


def judge(
    statement: Statement,
    same: Sequence[Interval],
    rivals: Sequence[Interval],
    *,
    is_exclusive: bool,
    as_of: int,
    zone: str,
) -> Judgement | None:
    """`same` has the stated value and `rivals` another. None if nothing is being asserted."""
    after = _CLAUSE_END.split(statement.after)[0]
    if _UNSURE.search(statement.before) or _UNSURE.search(after) or "?" in statement.after:
        return None
    duration = re.search(_DURATION, after)
    context = f"{statement.before} {after.replace(duration[0], ' ') if duration else after}"
    if not duration and _OTHER_DURATION.search(after):
        return Judgement("unknown", "unclear", same)
    periods = find_periods(context, zone, as_of) or [
        parse_period(year, zone, as_of) for year in _DISTANT_YEAR.findall(context)
    ]
    is_since = bool(periods and re.search(r"(?i)\bsince\b", context))
    if periods and not is_since:
        return _at_a_date(statement, same, rivals, periods, context, is_exclusive)
    holding = [interval for interval in same if interval.holds(as_of)]
    others = [interval for interval in rivals if interval.holds(as_of)]
    if statement.is_denial:
        if statement.is_past or duration or not same or not re.fullmatch(r"\W*", _bare(after)):
            return Judgement("unknown", "unclear", holding or others)
        if holding:
            return Judgement("contradicted", "still_true", holding)
        return Judgement("unknown" if "never" in statement.wording else "supported", "agrees", same)
    if statement.is_past:
        if duration and same:
            return _lasting(duration, same, as_of, is_past=True)
        return (
            Judgement("supported", "agrees", same)
            if same
            else Judgement("unknown", "unclear", others)
        )
    if holding:
        if duration:
            return _lasting(duration, holding, as_of, is_past=False, earlier=same)
        if is_since:
            return _since(periods[0], holding, same)
        return Judgement("supported", "agrees", holding)
    # "Uses Auth0 for the old admin site" may be true of a part, whatever holds for the whole.
    is_qualified = not (duration or is_since) and re.match(
        r"(?i) (?:for|in|on|at|to|with|as) ", after
    )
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


def _bare(text: str) -> str:
    return re.sub(r"(?i)\b(?:any ?more|now|today|these days)\b", "", text)


def _at_a_date(
    statement: Statement,
    same: Sequence[Interval],
    rivals: Sequence[Interval],
    periods: Sequence[Period],
    context: str,
    is_exclusive: bool,
) -> Judgement:
    start, end = min(p.start for p in periods), max(p.until() for p in periods)
    if statement.is_denial or re.search(r"(?i)\b(?:until|till|by|ago)\b", context):
        return Judgement("unknown", "unclear", same)
    if then := [interval for interval in same if interval.overlaps(start, end)]:
        return Judgement("supported", "agrees", then)
    others = [i for i in rivals if i.start.at <= start and end <= i.end.at]
    # Facts are often dated by when they were mentioned, so an earlier date proves nothing.
    if same and all(interval.end.at <= start for interval in same):
        return Judgement("contradicted", "ended", [same[-1], *(others if is_exclusive else ())])
    if others and is_exclusive:
        return Judgement("contradicted", "other_value", others)
    return Judgement("unknown", "unclear", same)


def _since(period: Period, holding: Sequence[Interval], same: Sequence[Interval]) -> Judgement:
    if not all(map(_has_known_start, holding)):
        return Judgement("unknown", "undated", holding)
    fits = any(
        period.start <= i.start.at + _slack(i.start) and i.start.at < period.until() for i in same
    )
    return Judgement(
        "supported" if fits else "contradicted", "agrees" if fits else "start", holding
    )


def _lasting(
    duration: re.Match[str],
    intervals: Sequence[Interval],
    as_of: int,
    *,
    is_past: bool,
    earlier: Sequence[Interval] = (),
) -> Judgement:
    """People round, so a duration may be off by one of its units, or by a fifth."""
    if not all(map(_has_known_start, intervals)):
        return Judgement("unknown", "undated", intervals)
    unit = _UNITS[duration["unit"].lower()]
    stated = datewords.number_of(duration["number"].lower()) * unit
    lengths = [min(i.end.at, as_of) - i.start.at for i in intervals]
    lengths.append(sum(max(min(i.end.at, as_of) - i.start.at, 0) for i in earlier or intervals))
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


def _has_known_start(interval: Interval) -> bool:
    """An exact time is when a fact was said or set, which may be long after it began."""
    return interval.start.precision in _UNITS


def _slack(bound: Bound) -> int:
    return _UNITS.get(bound.precision or "", 0)
