"""From the chunk that matches a question to the chunk that answers it.

A question names the error and not the fix, or the plan and not the edit. The answer may share no
word with it, and is found by what came next.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from projections.catalog.records import Span
from projections.catalog.work import Session
from projections.reader import Reader
from query.search.intent import Sought
from query.search.question import asks
from query.work.failures import Failure, failures_in
from query.work.outcomes import judged_calls

# Failures are sought in so many stretches, of so many messages to each side of a match.
STRETCHES, REACH = 2, 30
UNCONFIRMED = 10  # messages after a failure that may be its fix, if the command never passed
REMARK = 3  # of those, if nothing was done about it: the output, a thought and a comment
FOLLOWED, NEXT_STEPS = 3, 6  # the assistant's best matches, and the messages after each


class Link(NamedTuple):
    """The best of `targets` takes a score from the best of `sources`. Both are messages' keys.

    A `retried` link has no sources: its targets are the attempts that did not last.
    """

    signal: Literal["fix", "failure", "action", "reply", "result", "retried"]
    sources: list[str]
    targets: list[str]


def links_from(reader: Reader, matches: Sequence[Span], sought: Sought) -> list[Link]:
    """`matches` are from conversations, the best first."""
    links: list[Link] = []
    if sought in ("fix", "failure"):
        links = [
            link
            for session in _stretches(reader, matches)
            for failure in _failures(reader, session)
            for link in _episode(session.spans, failure, sought)
        ]
    elif sought in ("choice", "reason", "value"):
        said = [span for span in matches if _is_said_by(span, "assistant")][:FOLLOWED]
        links = [_sequel(reader, span, sought) for span in said]
    if sought not in ("fix", "time", "place"):
        spans = [span for span in matches if span.kind == "tool_call"]
        calls = reader.work.calls_among(spans, reader.work.details(spans)) if spans else []
        answered = (call for call in calls if call.result and not call.changed)
        links += (Link("result", [c.span.key], _keys(filter(None, [c.result]))) for c in answered)
    return [link for link in links if link.targets]


def _stretches(reader: Reader, matches: Sequence[Span]) -> list[Session]:
    read: list[Session] = []
    for span in matches:
        if len(read) < STRETCHES and not any(span.key in _keys(each.spans) for each in read):
            read.append(reader.work.around(span, REACH, REACH))
    return read


def _failures(reader: Reader, session: Session) -> list[Failure]:
    """Also of calls that are never run again as they were, such as an edit or a fetch."""
    failures = failures_in(judged_calls(reader, session))
    runs = {call.span.key for failure in failures for call in failure.attempts}
    others = (call for call in session.calls if call.failed and call.span.key not in runs)
    return failures + [Failure([call], [], None) for call in others]


def _episode(spans: list[Span], failure: Failure, sought: Sought) -> Iterator[Link]:
    first, last = (spans.index(failure.attempts[n].span) for n in (0, -1))
    if failure.success:
        since = spans[last + 1 : spans.index(failure.success.span)]
    else:  # the user's next words begin something else
        later = spans[last + 1 :][:UNCONFIRMED]
        since = list(takewhile(lambda span: not _is_said_by(span, "user"), later))
        if not any(call.span in since for call in failure.remedy):  # it was left as it was
            since = since[:REMARK]
    errors = _keys(call.result for call in failure.attempts if call.result)
    members = _keys([*spans[first : last + 1], *since]) + errors
    told = _keys(span for span in since if _is_said_by(span, "assistant"))
    if sought == "fix":
        yield Link("fix", members, told)
        yield Link("fix", members, _keys(c.span for c in failure.remedy if c.span in since))
    else:
        members += _keys(span for span in spans[:first][-3:] if _is_said_by(span, "assistant"))
        yield Link("failure", members, errors)
        yield Link("reply", members, told[:1])
    tried = _keys(span for span in spans[first:last] if span.role == "assistant")
    yield Link("retried", [], tried)


def _sequel(reader: Reader, said: Span, sought: Sought) -> Link:
    """What the assistant did after its words, or what the user answered."""
    session = reader.work.around(said, 0, NEXT_STEPS)
    later = session.spans[1:]
    steps = list(takewhile(lambda span: span.kind != "message", later))
    if sought in ("choice", "reason"):
        turn = [span for span in later[len(steps) :][:1] if span.role == "user"]
        # A reply that asks anything has not chosen yet, though it may give a reason.
        is_open = asks if sought == "reason" else lambda text: "?" in text
        texts = reader.texts(turn)
        return Link("reply", [said.key], _keys(s for s in turn if not is_open(texts[s.chunk])))
    calls = [call for call in session.calls if call.span in steps and not call.failed]
    edits = [call.span for call in calls if call.changed]
    printed = (call.result for call in calls if call.command and call.result)
    return Link("action", [said.key], _keys(edits or printed))


def _is_said_by(span: Span, role: str) -> bool:
    return (span.kind, span.role) == ("message", role)


def _keys(spans: Iterable[Span]) -> list[str]:
    return [span.key for span in spans]
