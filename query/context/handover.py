"""Where the last conversation of a wing and a branch stopped, for the one that carries on."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from projections.catalog.paths import normalised
from projections.catalog.records import STATING_KINDS, Filters, Span
from projections.reader import Reader
from query.answers import shown_time
from query.context.hindsight import Outdated, outdated
from query.context.quotations import Line, leans, some_of, stands_alone
from query.work.brief import Digest, with_offer
from query.work.directives import directives_in

CONVERSATIONS = 50  # the latest ones, among which a branch is looked for
LOOKED_BACK = 4  # for work, behind conversations that were only talk
FAILURES, STEPS, LIMITS, FILES, CHOICES = 2, 5, 2, 5, 2
LATEST_ANSWERS = 10  # of the user's messages, among which a choice still bears on the work
_ENDINGS: dict[str | None, str] = {"assistant": "Last reply", "user": "Then the user said"}
_SESSION_SPEAKERS = ("user", "assistant", "tool")  # unlike the people of a team's chat
_DETACHED = "HEAD"  # as a branch, it is none
# The plans and memories that a host keeps for itself.
_HOSTS_NOTES = re.compile(
    r"(?:^|/)(?:\.(?:claude|cursor)/plans|\.claude/projects/[^/]+/memory|\.gemini/tmp"
    r"|\.copilot/session-state|share/opencode/plans)/"
)


class _Ending(NamedTuple):
    conversation: str
    branch: str | None


class Handover:
    def __init__(
        self, reader: Reader, wing: str | None, branch: str | None, prompts: Sequence[Span]
    ) -> None:
        """`prompts` are the user's latest messages and plans, so subagents' work is left out."""
        self._reader, self._wing = reader, wing
        ids = islice(filter(None, dict.fromkeys(s.conversation for s in prompts)), CONVERSATIONS)
        ends = [s for id in ids for s in reader.spans(Filters(conversation=id), "said", 1)]
        ends.sort(key=lambda span: (-span.at, span.conversation))
        self._ended = {span.conversation: span.at for span in ends}
        details = reader.work.details(ends)
        named = ((span.conversation or "", details[span.key].branch) for span in ends)
        endings = [_Ending(id, None if its == _DETACHED else its) for id, its in named]
        branches = dict.fromkeys(filter(None, (ending.branch for ending in endings)))
        self.other_branches = [each for each in branches if _start(endings, each)]
        self._digests = list(self._chosen(endings[_start(endings, branch) :]))
        self.has_work = any(map(_has_worked, self._digests))
        self.conversations = {digest.session.id for digest in self._digests}

    def lines(self) -> Iterator[Line]:
        """Talk that came after the last work is only named."""
        for number, digest in enumerate(self._digests, 1):
            yield self._heading(
                digest, "Last" if number == 1 else "Before it, the last work was in"
            )
            if number == len(self._digests):
                yield from self._account(digest)
            else:
                yield from self._quoted("Asked", islice(digest.requests(latest_first=True), 1))

    def _account(self, digest: Digest) -> Iterator[Line]:
        """What matters most comes first, since the budget may end anywhere."""
        last = dict(islice(digest.requests(latest_first=True), 1))
        opening = {s: text for s, text in islice(digest.from_the_opening(), 1) if not leans(text)}
        first = self._quoted("First request", opening.items(), even_stale=False)
        if goal := digest.goal():
            yield from self._quoted(_label_of_goal(goal[0]), [goal])
        elif digest.session.files and opening != last:
            yield from first
        for span, request in last.items():
            yield from self._quoted("Last request", [(span, request)])
            if question := digest.question_behind(span, request):
                yield _line("In answer to", question.id, question.text)
        for each in reversed(digest.setbacks.unsolved()[-FAILURES:]):
            yield _line("Unsolved", each.id, str(each))
        changed = digest.changed_files()
        of_the_project = [f for f in changed if not _HOSTS_NOTES.search(normalised(f.path))]
        if files := of_the_project or changed:
            names = some_of([file.path for file in files], FILES)
            yield _line("Files changed, latest first", files[0].id, names)
        left = digest.left()
        if steps := [(span.id, text) for span, text in left if span.kind == "tool_call"]:
            yield _line("Left to do", steps[0][0], some_of([s for _, s in steps], STEPS, "; "))
        for span, text in digest.ending:
            if span.role != "assistant" or stands_alone(text, as_request=True):
                yield from self._quoted(_ENDINGS.get(span.role, "Cut off after"), [(span, text)])
            added = (said for each, said in left if each == span and said not in text)
            yield from (_line("It adds", span.id, said) for said in added)
        chosen = [each for each in digest.choices(LATEST_ANSWERS) if each.span not in last]
        for span, answer, offer in reversed(chosen[-CHOICES:]):
            if not self._outdated(span, answer):
                yield _line("The user chose", span.id, with_offer(answer, offer))
        yield from first
        yield from self._quoted("Limit", digest.directives("limit")[-LIMITS:], even_stale=False)

    def _quoted(
        self, label: str, quotations: Iterable[tuple[Span, str]], *, even_stale: bool = True
    ) -> Iterator[Line]:
        for span, text in quotations:
            stale = self._outdated(span, text)
            if even_stale or not stale:
                yield _line(f"{label} ({stale})" if stale else label, span.id, text)

    def _outdated(self, span: Span, text: str) -> Outdated | None:
        # Following a sentence up is the slowest part of a wake-up.
        is_decision = span.hall == "facts" or directives_in(text, "decision")
        may_be = is_decision or self._is_followed(span)
        return outdated(self._reader, span, text) if may_be else None

    def _is_followed(self, span: Span) -> bool:
        """Whether anything was stated in the wing after its conversation ended."""
        after = self._ended[span.conversation] + 1
        later = Filters(wing=span.wing, kinds=STATING_KINDS, since=after)
        return bool(self._reader.spans(later, limit=1))

    def _chosen(self, endings: Sequence[_Ending]) -> Iterator[Digest]:
        """The latest, and if that was only talk, the latest that did some work."""
        branch = endings[0].branch if endings else None
        alike = (e for e in endings if branch is None or e.branch in (branch, None))
        is_first = True
        for ending in islice(alike, LOOKED_BACK + 1):
            calls = Filters(conversation=ending.conversation, kinds=("tool_call",))
            if not (is_first or self._reader.spans(calls, limit=1)):
                continue
            session = self._reader.work.session(ending.conversation, Filters(wing=self._wing))
            if session and any(span.speaker in _SESSION_SPEAKERS for span in session.spans):
                digest = Digest(self._reader, session)
                has_worked = _has_worked(digest)
                if has_worked or is_first:
                    yield digest
                if has_worked:
                    return
                is_first = False

    def _heading(self, digest: Digest, opening: str) -> Line:
        session, last = digest.session, digest.session.spans[-1]
        details = [
            shown_time(last.at, last.precision, last.zone or self._reader.zone),
            session.wing != self._wing and f"in {session.wing}",
            session.branch not in (None, _DETACHED) and f"on the branch {session.branch}",
        ]
        about = ", ".join(detail for detail in details if isinstance(detail, str))
        text = " ".join(f"{opening} conversation: {about} [{last.id}]".split())
        return Line(last.id, text, text)


def _label_of_goal(span: Span) -> str:
    if span.kind == "summary":
        return "Task, by the assistant's summary"
    return "Task" if (span.kind, span.role) == ("message", "user") else "Task, by the approved plan"


def _has_worked(digest: Digest) -> bool:
    return bool(digest.session.files or digest.setbacks.unsolved())


def _start(endings: Sequence[_Ending], branch: str | None) -> int:
    """The latest on the branch or on no known one. A branch that has none takes the very latest."""
    if branch is None or all(ending.branch != branch for ending in endings):
        return 0
    return next(n for n, ending in enumerate(endings) if ending.branch in (branch, None))


def _line(label: str, id: str, text: str) -> Line:
    text = " ".join(text.split())
    return Line(id, f"- {label}: {text} [{id}]", text.casefold())
