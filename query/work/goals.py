"""What a conversation was for, in words that can be understood without it."""

import re
from collections.abc import Container, Iterator, Mapping

from projections.catalog.records import Span, place_of
from projections.catalog.work import Session
from projections.reader import Reader
from query.answers import joined_parts
from query.context.quotations import excerpt, leans, telling_words
from query.work.prompts import (
    PLAN_PARTS,
    handed_plans,
    names_a_task,
    only_asks,
    only_resumes,
    plan_approved_by,
)

LONGEST_GOAL = 360
_PLAN = re.compile(r"^plan: ", re.MULTILINE)
_PLANNING_TOOL = re.compile(r"exit_?plan_?mode", re.IGNORECASE)
# The section with which a host's summary of the talk so far begins, up to the next one.
_PURPOSE = re.compile(
    r"^[#*\d. ]*(?:primary request and intent|(?:overall )?goals?|objective)\b[*: ]*\n"
    r"(.+?)(?=^#|^\**\d\. [^\n]*:\**$|\Z)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_ASKS_FOR_A_CHANGE = re.compile(
    r"(?:^|\b(?:please|now|let['’]?s|(?:can|could) (?:you|we)|help me|(?:need|want|like) to) )"
    r"(?:add|build|create|implement|write|rewrite|fix|refactor|remove|replace|rename|port|migrate"
    r"|convert|make|change|move|split|support|set up|switch|upgrade|(?<=s )use)\b"
    r"|新增|添加|實作|实现|修復|修复|重構|重构"
)
_SEQUEL = re.compile(
    r"^(?:yes|yeah|yep|no|ah|oh|and|but)\b|\b(?:it|this)\W*$"
    r"|\b(?:the (?:same|other|rest)|another|too|also|again|above|your)\b"
    # These are about other work.
    r"|\b(?:add|create|write) (?:\w+ ){0,3}(?:tests?|comment|plan|steps)\b"
)
# These lean on earlier talk only until the request has named its own subject.
_SEVERAL = re.compile(r"\b(?:both|each)\b")
_NAMED_BEFORE = 5  # telling words
# Unlike a step or a phase, which is part of the work at hand.
_TURNS_TO = re.compile(
    r"\b(?:continue|go|move|proceed|jump)(?: on)? to (?:the )?(?:feature|issue|ticket|story) #?\d"
)
_FIRST_SENTENCE = re.compile(r"(?<=\w{3}[.!?:]) ")  # what follows a colon is often pasted


def main_goal(
    reader: Reader,
    session: Session,
    own: list[Span],
    requests: Mapping[Span, str],
    unasked: Container[Span],
) -> tuple[Span, str] | None:
    """The one that led to half of the changed files or more. Failing that, the first, or none.

    The session has changed some. `own` are its spans without its subagents'. At `unasked` ones
    other work may begin, for which no request is in sight.
    """
    first, plans = dict([*requests.items()][:1]), dict(_plans(reader, session, own, requests))
    handed = [place_of(span) for span in plans if span.kind == "attachment"]
    first = {s: text for s, text in first.items() if all(place_of(s) < at for at in handed)}
    stated = {span: text for span, text in requests.items() if _states_a_task(text)}
    opening = {s: text for s, text in first.items() if not (only_asks(text) or only_resumes(text))}
    goals = opening | stated | plans
    summaries = (span for span in reversed(own) if span.kind == "summary")
    summary = next(filter(None, (_purpose(reader, span) for span in summaries)), None)
    changed = {call.span: call.changed for call in session.calls}
    led_to: dict[tuple[Span, str], set[str]] = {}
    files, so_far, current = set[str](), set[str](), None
    for span in session.spans:
        if span in unasked:
            files = set()
        if summary and span == summary[0]:  # it stands for all that came before
            current, led_to = span, {summary: (files := {*so_far})}
        elif span in goals:
            current, files = span, led_to.setdefault((span, goals[span]), set())
        elif current in requests and span in requests and names_a_task(requests[span]):
            # Work that a plain task has begun goes on through the remarks that follow.
            files = files if files and current in stated else set()
        files.update(changed.get(span, ()))
        so_far.update(changed.get(span, ()))
    main = max(reversed(led_to), key=lambda goal: len(led_to[goal]), default=None)
    if not main:
        return None
    if 2 * len(led_to[main]) >= len(so_far):
        return main
    span, text = next(iter(led_to))
    return (span, text) if span not in requests or (span in first and span in stated) else None


def _states_a_task(request: str) -> bool:
    """Unlike "add the same to the other one", a remark, or a chore such as "commit and push"."""
    opening = _FIRST_SENTENCE.split(request.lower())[0]
    if _TURNS_TO.search(opening) and not only_asks(request):
        return True
    several = _SEVERAL.search(opening)
    if several and len(telling_words(opening[: several.start()])) < _NAMED_BEFORE:
        return False
    if _SEQUEL.search(opening) or leans(opening):
        return False
    return bool(_ASKS_FOR_A_CHANGE.search(opening)) and names_a_task(request)


def _plans(
    reader: Reader, session: Session, own: list[Span], requests: Mapping[Span, str]
) -> Iterator[tuple[Span, str]]:
    """Those that the user approved, here or in the conversation that handed one over."""
    approved = [c.span for c in session.calls if c.failed is False and _PLANNING_TOOL.match(c.tool)]
    yield from handed_plans(reader, own)
    yield from filter(None, (plan_approved_by(reader, *request) for request in requests.items()))
    for span in approved:
        text = joined_parts(reader, span, PLAN_PARTS)
        if start := _PLAN.search(text):
            yield span, excerpt(text[start.end() :].lstrip("# "), LONGEST_GOAL)


def _purpose(reader: Reader, summary: Span) -> tuple[Span, str] | None:
    section = _PURPOSE.search(joined_parts(reader, summary))
    return (summary, excerpt(section[1].lstrip("- \n"), LONGEST_GOAL)) if section else None
