"""One conversation in brief. Nothing is paraphrased: every part is a quotation or a count."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, takewhile
from typing import Literal

from msgspec import Struct

from projections.catalog.paths import relative_to
from projections.catalog.records import Span
from projections.catalog.work import Session, ToolCall
from projections.reader import Reader
from query.answers import joined_parts, shown_time
from query.context.quotations import excerpt, key_sentence, sentences_of, stands_alone
from query.work.commands import is_check, is_script, kind_of, steps_of
from query.work.directives import Directive, directives_in, is_choice
from query.work.failures import (
    PASTED,
    Failure,
    error_of,
    failures_in,
    is_from_the_user,
    judged_calls,
    was_refused,
)
from query.work.pastes import error_in, own_words
from query.work.plans import open_steps
from query.work.prompts import goes_on, names_a_task

LONGEST_REQUEST, LONGEST_ENDING, LONGEST_COMMAND = 240, 320, 120
STEPS_SHOWN = 5
MOVED_ON = 4  # tasks after a failure, from which it is no longer where the work stopped
_PARTS_READ = 8
_LAST_SENTENCES = 3
_HEADINGS = re.compile(r"\A(?:\s*#{1,6} .*\n)+")
_LEAVES_WORK = re.compile(
    r"\b(?:next steps?|still (?:to do|fail\w*|broken|needs?|open|missing)|not yet|remain(?:s|ing)"
    r"|left to do|todo(?=: )|follow-up|(?:did|could|have)(?:n't| not)"
    r"|want me to|sh(?:all|ould) i)\b",
    re.IGNORECASE,
)
_THANKS = re.compile(
    r"(?:thank|cheers)(?!.*(?:\?|\b(?:now|next|please|also|but)\b))", re.IGNORECASE
)


class Quote(Struct, frozen=True):
    """On one line. `…` stands where words are left out."""

    id: str
    text: str
    speaker: str | None
    date: str
    outdated: bool = False  # of a decision or an instruction
    replaced_by: str | None = None  # if that is inferred from a later statement
    replaced_how: Literal["stated", "inferred"] | None = None


class ChangedFile(Struct, frozen=True):
    path: str  # relative to the conversation's folder, if it is inside
    edits: int
    id: str  # of the last edit


class FailedCommand(Struct, frozen=True, kw_only=True):
    id: str  # of the last failure's output
    command: str | None  # None for an error that the user pasted without its command
    attempts: int
    error: str | None
    pasted: bool  # the user ran it
    then: list[str]  # the next files changed and commands run after that
    passed: str | None  # the id of the run that worked
    passed_as: str | None = None  # its command, if that was spelt otherwise or is a wider one

    def __str__(self) -> str:
        times = f" {self.attempts} times" * (self.attempts > 1) + " for the user" * self.pasted
        what = f"`{self.command}` failed{times}" if self.command else "the user pasted an error"
        error = f': "{self.error}"' if self.error else ""
        then = f"; then {', '.join(self.then)}" if self.then else ""
        outcome = f"passed in {self.passed}" if self.passed else "not seen to pass since"
        other = f"`{self.passed_as}` " * bool(self.passed_as)
        return f"{what}{error}{then}; {other}{outcome}"


class Digest:
    """Each part is read when it is first asked for."""

    def __init__(self, reader: Reader, session: Session) -> None:
        self._reader, self.session = reader, session
        is_subagent = all(session.details[span.key].agent for span in session.spans)
        self._speech = [
            span
            for span in session.spans
            if span.kind == "message" and (is_subagent or not session.details[span.key].agent)
        ]
        self._prompts = [span for span in self._speech if span.role == "user"]

    def quote(self, span: Span, text: str) -> Quote:
        date = shown_time(span.at, span.precision, span.zone or self._reader.zone)
        return Quote(span.id, text, span.speaker, date)

    def requests(self, *, latest_first: bool = False) -> Iterator[tuple[Span, str]]:
        """The user's messages, without pasted output and mere answers such as "ok" or "B"."""
        prompts = reversed(self._prompts) if latest_first else self._prompts
        return filter(None, map(self._request, prompts))

    def main_request(self) -> tuple[Span, str] | None:
        """The one that led to half of the changed files or more. Failing that, the first."""
        changed = {call.span: call.changed for call in self.session.calls if call.changed}
        first = next(self.requests(), None)
        prompts, files, most, main = set(self._prompts), set[str](), 0, None
        for span in reversed(self.session.spans):
            files.update(changed.get(span, ()))
            request = self._request(span) if files and span in prompts else None
            if request and (request == first or names_a_task(request[1])):
                if len(files) > most:
                    most, main = len(files), request
                files = set()
        return first if main and 2 * most < len(self.session.files) else main

    def question_behind(self, span: Span, request: str) -> tuple[Span, str] | None:
        """What the assistant had just asked, if the request cannot be understood without it."""
        before = self._speech[: self._speech.index(span)][-1:] if goes_on(request) else []
        for reply in (each for each in before if each.role == "assistant"):
            closing = sentences_of(self._text(reply))[-_LAST_SENTENCES:]
            if questions := [sentence for sentence in closing if sentence.endswith("?")]:
                return reply, excerpt(" ".join(questions), LONGEST_REQUEST)
        return None

    def _request(self, span: Span) -> tuple[Span, str] | None:
        words = own_words(self._prompt_texts[span])
        is_the_only_one = words and len(self._prompts) == 1
        if is_the_only_one or any(map(_asks_something, sentences_of(words))):
            return span, excerpt(words, LONGEST_REQUEST)
        return None

    @cached_property
    def _last_asked(self) -> tuple[int, ...]:
        return next((_place(span) for span, _ in self.requests(latest_first=True)), ())

    def directives(self, *kinds: Directive) -> list[tuple[Span, str]]:
        return [
            (span, sentence)
            for span, text in self._prompt_texts.items()
            for kind in kinds
            for sentence in directives_in(text, kind)
        ]

    def decisions(self) -> list[tuple[Span, str]]:
        found = self.directives("decision")
        choices = (request for request in self.requests() if is_choice(request[1]))
        found += [(span, text) for span, text in choices if span not in dict(found)]
        for span in self._speech:
            if span.hall == "facts" and (sentence := self._deciding_sentence(span)):
                found.append((span, sentence))
        return sorted(dict.fromkeys(found), key=lambda pair: _place(pair[0]))

    def changed_files(self) -> list[ChangedFile]:
        """The latest first."""
        edits = [(path, call) for call in reversed(self.session.calls) for path in call.changed]
        counts, last = Counter(path for path, _ in edits), dict(reversed(edits))
        folder = self.session.folder
        return [
            ChangedFile(relative_to(path, folder), count, last[path].span.id)
            for path, count in counts.items()
        ]

    @cached_property
    def failed_commands(self) -> list[FailedCommand]:
        """In the order of their last failures."""
        found = list(map(self._failed_command, self._failures))
        return found + [each for each in self._reported() if each.id not in {f.id for f in found}]

    def unsolved(self) -> list[FailedCommand]:
        """Without what was presumably done otherwise or given up, and each error once."""
        tasks = (span for span, text in self.requests(latest_first=True) if names_a_task(text))
        left_behind = next(map(_place, islice(tasks, MOVED_ON - 1, None)), ())

        def matters(failure: Failure) -> bool:
            last = failure.attempts[-1]
            if _place(last.span) < left_behind:
                return False
            if is_script(command := last.command or ""):
                return not failure.remedy
            is_repeated = last.tool == PASTED or failure.attempts[1:]
            is_lasting = is_repeated or any(map(is_check, steps_of(command)))
            return bool(is_lasting) or _place(last.span) > self._last_asked

        judged = zip(self._failures, self.failed_commands, strict=False)
        found = [each for failure, each in judged if not each.passed and matters(failure)]
        found += self.failed_commands[len(self._failures) :] * (not self._ends_checked)
        firsts = {each.error or each.id: each for each in reversed(found)}
        return [each for each in found if each in firsts.values()]

    @property
    def _ends_checked(self) -> bool:
        """Whether tests or a build passed after the last edit, made since the user's last words."""
        said = max(map(_place, filter(is_from_the_user, self.session.spans)), default=())
        later = [call for call in reversed(self._calls) if _place(call.span) > said]
        passed = (c for c in takewhile(lambda c: not c.changed, later) if c.failed is False)
        kinds = {kind_of(step) for call in passed for step in steps_of(call.command or "")}
        return any(call.changed for call in later) and not kinds.isdisjoint(("test", "build"))

    def left(self) -> list[tuple[Span, str]]:
        """The plan's open steps, and what the last reply says is not done."""
        found = open_steps(self._reader, self.session.calls)
        for span in (span for span, _ in self.ending if span.role == "assistant"):
            closing = sentences_of(self._text(span))[-_LAST_SENTENCES:]
            found += [(span, s) for s in closing if _LEAVES_WORK.search(s) and stands_alone(s)]
        return [(span, excerpt(text, LONGEST_REQUEST)) for span, text in found]

    @cached_property
    def ending(self) -> list[tuple[Span, str]]:
        """The last reply to the last request, and any message or step that came after it."""
        replies = [span for span in self._speech if span.role == "assistant"][-1:]
        replies = [span for span in replies if _place(span) > self._last_asked]
        found = [(s, excerpt(_HEADINGS.sub("", self._text(s)), LONGEST_ENDING)) for s in replies]
        for span in self._speech[-1:]:
            if span.role == "user" and not _THANKS.match(words := own_words(self._text(span))):
                found.append((span, excerpt(words, LONGEST_REQUEST)))
            later = [call for call in self.session.calls if _place(call.span) > _place(span)]
            steps = [call for call in later if call.command or call.changed]
            if self.session.assistant != "aider":  # which applies its edits after it has replied
                found += [(call.span, self._last_step(call)) for call in steps[-1:]]
        return [(span, text) for span, text in found if text]

    def _last_step(self, call: ToolCall) -> str:
        if call.changed or not call.command:
            return ", ".join(self._steps([call]))
        outcome = {None: "with no outcome", True: "which failed", False: "which passed"}[
            call.failed
        ]
        outcome = "which was refused" if was_refused(self._reader, call) else outcome
        return f"`{excerpt(call.command, LONGEST_COMMAND)}`, {outcome}"

    @cached_property
    def _calls(self) -> list[ToolCall]:
        return judged_calls(self._reader, self.session)

    @cached_property
    def _failures(self) -> list[Failure]:
        return sorted(
            failures_in(self._calls), key=lambda failure: _place(failure.attempts[-1].span)
        )

    @cached_property
    def _prompt_texts(self) -> dict[Span, str]:
        starts = self._reader.texts(self._prompts)
        return {s: starts[s.chunk] if s.parts == 1 else self._text(s) for s in self._prompts}

    def _deciding_sentence(self, span: Span) -> str | None:
        text = self._text(span)
        words = own_words(text) if span.role == "user" else text
        sentence = key_sentence(words, "facts", only=True)
        return sentence if sentence and stands_alone(sentence) else None

    def _failed_command(self, failure: Failure) -> FailedCommand:
        last, success = failure.attempts[-1], failure.success
        # Every attempt's edits are part of what passed.
        remedy = failure._replace(attempts=failure.attempts[:1]).remedy if success else []
        if not remedy or len(set(self._steps(remedy))) > STEPS_SHOWN:
            remedy = self._in_the_same_turn(last, failure.remedy)
        if not success:  # what an assistant runs after its own failure may be no attempt at a fix
            remedy = [call for call in remedy if last.tool == PASTED or call.changed]
        other = (success and success.command) or ""
        is_same = steps_of(other) == steps_of(last.command or "")
        if is_same and (remedy or other == last.command):  # or else an option may be the fix
            other = ""
        return FailedCommand(
            id=(last.result or last.span).id,
            command=excerpt(failure.attempts[0].command or "", LONGEST_COMMAND),
            attempts=len(failure.attempts),
            error=error_of(self._reader, last),
            pasted=last.tool == PASTED,
            then=list(dict.fromkeys(self._steps(remedy)))[:STEPS_SHOWN],
            passed=success.span.id if success else None,
            passed_as=excerpt(other, LONGEST_COMMAND) or None,
        )

    def _in_the_same_turn(self, call: ToolCall, later: list[ToolCall]) -> list[ToolCall]:
        """Those before the user's next request."""
        prompts = (span for span in self._prompts if _place(span) > _place(call.span))
        end = next((_place(span) for span in prompts if self._request(span)), None)
        return list(takewhile(lambda step: end is None or _place(step.span) < end, later))

    def _steps(self, calls: Iterable[ToolCall]) -> Iterator[str]:
        folder = self.session.folder
        for call in calls:
            if call.changed:
                yield from (f"changed {relative_to(path, folder)}" for path in call.changed)
            elif call.command and not call.command.startswith(("git add", "git commit")):
                yield f"ran `{excerpt(call.command, LONGEST_COMMAND)}`"

    def _reported(self) -> Iterator[FailedCommand]:
        """An error in the user's last message. Of an earlier one, nothing tells how it ended."""
        for span in list(filter(is_from_the_user, self.session.spans))[-1:]:
            text = self._text(span)
            typed = "" if span.speaker == PASTED else " ".join(own_words(text).split())
            if (error := error_in(text)) and error not in typed:
                later = (c for c in self.session.calls if _place(c.span) > _place(span))
                then = list(dict.fromkeys(self._steps(c for c in later if c.changed)))
                yield FailedCommand(
                    id=span.id,
                    command=None,
                    attempts=1,
                    error=error,
                    pasted=True,
                    then=then[-STEPS_SHOWN:],
                    passed=None,
                )

    def _text(self, span: Span) -> str:
        return joined_parts(self._reader, span, _PARTS_READ)


def _asks_something(sentence: str) -> bool:
    return stands_alone(sentence, as_request=True) and not _THANKS.match(sentence)


def _place(span: Span) -> tuple[int, ...]:
    return span.at, span.position
