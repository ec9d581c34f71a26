"""How each command went, by its exit and its output, also those that the user pasted."""

import re
from collections.abc import Iterator

from projections.catalog.records import Filters, Span, place_of
from projections.catalog.work import Session, ToolCall
from projections.reader import Reader
from query.work import exits
from query.work.commands import steps_of
from query.work.error_lines import error_in, has_passed
from query.work.pastes import own_words, pasted_runs

PASTED = "pasted"  # the speaker of a paste, and the tool of a run that the user pasted
_LONGEST_REFUSAL = 500
_CHECKS_PENDING = 8  # gh's exit
_PARTS_READ = 4  # at each end of a long output
_OUTPUTS_READ = 50  # the last ones of a slow command

_REFUSED = re.compile(
    r"doesn't want to (?:proceed|take this action)"
    r"|(?:rejected|cancell?ed|denied|aborted|interrupted) by (?:the )?user"
    r"|requires? (?:explicit |manual )?approval|requested permissions|was blocked"
    r"|user (?:denied|rejected|cancell?ed)|permission (?:to use|for this tool use) .*denied"
    r"|^<tool_use_error>|^\[Operation Cancelled\]|Script error:\s+exec_command failed",
    re.IGNORECASE,
)
_STOPPED = re.compile(r"Exit code \d+\n\[Request interrupted by user")  # in Claude Code
# Of a background command, Claude Code's notification is all the output that there is.
_NOTIFICATION_TAGS = re.compile(r"^<status>\w+</status>$|^<summary>|</summary>$", re.MULTILINE)
# A script of Codex's may print a command's result as JSON.
_PRINTED_RESULT = re.compile(
    r'^\{"(?:chunk_id|exit_code)":.{0,200}?"output":"(.*?)(?:"\})?$', re.MULTILINE
)
_ESCAPES = {"n": "\n", "r": "", "t": "\t", "u001b": "\x1b", '"': '"', "\\": "\\"}
_ESCAPE = re.compile(r'\\([nrt"\\]|u001b)')
_SUCCEEDED = re.compile(r"(?i)\b(?:success(?:ful(?:ly)?)?|succeeded|all \w+ passed|built in)\b")
_CONFIRMED = re.compile(
    r"\b(?:works|worked|working now|(?:that|it|this)(?:'s)? (?:fixed|solved|did it))\b"
)
_DENIED = re.compile(r"\b(?:not|no|never|still|but|if|how)\b|n't|\?")


def judged_calls(reader: Reader, session: Session) -> list[ToolCall]:
    """Its calls as their output shows them to have gone, and the runs that the user pasted."""
    calls = [*(judged(reader, call) for call in session.calls), *_pasted_calls(reader, session)]
    return sorted(calls, key=lambda call: place_of(call.span))


def is_from_the_user(span: Span) -> bool:
    """Typed, or pasted in a host that sets a paste apart."""
    return (span.kind, span.role) == ("message", "user") or span.speaker == PASTED


def error_of(reader: Reader, call: ToolCall) -> str | None:
    output = _output(reader, call.result)
    if call.tool == PASTED:
        output = dict(pasted_runs(output)).get(call.command or "", output)
    return error_in(_NOTIFICATION_TAGS.sub("", output), failed=True)


def was_refused(reader: Reader, call: ToolCall) -> bool:
    """By the user or a sandbox, so that it never ran."""
    may_be = call.failed and not call.exit_code
    return bool(may_be and _REFUSED.search(_output(reader, call.result)[:_LONGEST_REFUSAL]))


def judged(reader: Reader, call: ToolCall) -> ToolCall:
    if not (call.command and call.result and steps_of(call.command)):
        return call
    if "*** Begin Patch" in call.command:  # an edit, which is never run again as it was
        return call._replace(command=None)
    if was_refused(reader, call) or _is_unfinished(reader, call):
        return call._replace(failed=None)
    if call.failed and not (call.exit_code == 1 and exits.ends_in_a_filter(call.command)):
        return _pointing_at_error(reader, call) if call.earlier_results else call
    # Then the status is that of `tail`, of `|| true` or of `grep`, or the host has none.
    has_no_exit = call.failed is False and call.exit_code is None
    goes_by_output = has_no_exit or exits.hides_an_exit(call.command)
    if not (goes_by_output or exits.steps_passed_over(call.command)):
        return call
    outputs = _texts_of_outputs(reader, call)
    last = outputs[call.result]
    if part := _first_with_error(outputs):
        if not call.failed and len(steps_of(call.command)) == 1 and has_passed(last):
            return call
        if goes_by_output or exits.hides_a_check(call.command):
            return call._replace(failed=True, result=part)
        return call._replace(failed=None)
    if exits.counted_faults(call.command, last):
        return call._replace(failed=True)
    if call.failed:
        is_clean = exits.seeks_faults(call.command) and not error_in(last, failed=True)
        return call._replace(failed=False if is_clean else None)
    if _is_cut_short(call.command, last) or exits.fell_back(call.command, last):
        return call._replace(failed=None)
    # A background command's result is a notification, without its output.
    return call if call.result.kind == "tool_result" else call._replace(failed=None)


def _is_unfinished(reader: Reader, call: ToolCall) -> bool:
    """Stopped by the user, or a look at checks that are still running."""
    is_pending = call.exit_code == _CHECKS_PENDING and "gh pr checks" in (call.command or "")
    has_exited = call.failed and call.exit_code  # `was_refused` has read the others
    return is_pending or bool(has_exited and _STOPPED.match(_output(reader, call.result)))


def _is_cut_short(command: str, output: str) -> bool:
    """By `head`, before anything said how it went."""
    kept = exits.lines_kept(command)
    is_full = kept is not None and len(output.splitlines()) >= kept
    return is_full and not (has_passed(output) or _SUCCEEDED.search(output))


def outputs_of(reader: Reader, call: ToolCall) -> list[Span]:
    """The parts of a slow command's output, the last first."""
    keys = call.earlier_results[-_OUTPUTS_READ:]
    earlier = reader.spans_of(keys, Filters(first_parts=True)) if keys else []
    return [call.result, *sorted(earlier, key=place_of, reverse=True)] if call.result else []


def _pointing_at_error(reader: Reader, call: ToolCall) -> ToolCall:
    """The last part of a slow command's output may hold only its exit code."""
    outputs = _texts_of_outputs(reader, call)
    part = _first_with_error(outputs) or _first_with_error(outputs, failed=True)
    return call._replace(result=part or call.result)


def _texts_of_outputs(reader: Reader, call: ToolCall) -> dict[Span, str]:
    return {part: _output(reader, part) for part in outputs_of(reader, call)}


def _first_with_error(outputs: dict[Span, str], *, failed: bool = False) -> Span | None:
    return next((part for part, text in outputs.items() if error_in(text, failed=failed)), None)


def _pasted_calls(reader: Reader, session: Session) -> Iterator[ToolCall]:
    """Saying "that worked" next counts as a run that passed."""
    said = list(filter(is_from_the_user, session.spans))
    texts = reader.texts(said)
    failing: list[str] = []
    for span in said:
        text = _output(reader, span) if span.parts > 1 else texts[span.chunk]
        runs = [(command, bool(error_in(output))) for command, output in pasted_runs(text)]
        if failing and not runs:
            words = "" if span.speaker == PASTED else own_words(text).lower()
            is_confirmed = _CONFIRMED.search(words) and not _DENIED.search(words)
            runs = [(command, False) for command in failing if is_confirmed]
        failing = [command for command, failed in runs if failed]
        for command, failed in runs:
            yield ToolCall(span, PASTED, command, (), (), None, span, failed, None)


def _output(reader: Reader, span: Span | None) -> str:
    parts = reader.spans_of([span.key]) if span and span.parts > 1 else [span] if span else []
    del parts[_PARTS_READ:-_PARTS_READ]
    texts = reader.texts(parts)
    return _PRINTED_RESULT.sub(_unescaped, "".join(texts[part.chunk] for part in parts))


def _unescaped(result: re.Match[str]) -> str:
    """Not as JSON, since the middle of a long one is not read."""
    return _ESCAPE.sub(lambda escape: _ESCAPES[escape[1]], result[1])
