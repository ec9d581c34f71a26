"""`blame`: the conversations and commits that changed a file, and what the user had asked for."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from eventlog import times
from projections.catalog.records import Filters, Span
from projections.catalog.work import Commit, ToolCall
from projections.reader import Reader
from query.answers import DatedAnswer, joined_parts, shown_time, unknown_names
from query.work.error_lines import error_in
from query.work.lineage import SECOND, Lineage, lineages, order_of
from query.work.outcomes import outputs_of
from query.work.pastes import is_template, is_typed, own_words, pasted_runs
from query.work.places import Place
from query.work.prompts import has_gap, plan_in, prompt_behind, prompts_behind, with_command

_LONGEST_COMMAND = 600 * SECOND  # tests and hooks may run before git takes the time
_LONGEST_UNCOMMITTED = 86_400 * SECOND
_COMMITTING = re.compile(r"\bgit\b.{0,200}\bcommit\b")
_ASKS_TO_COMMIT = re.compile(
    r"\W*(?:(?:ok|okay|yes|good|great|please|now|just|can you|let's|go ahead and|git)\W+)*commit\b",
    re.IGNORECASE,
)
_SHORT_HASH = 7
# Aider first commits what the user had left uncommitted.
_MADE = re.compile(r"(?<!before applying edits\.\n)^Commit ([0-9a-f]{7})", re.MULTILINE)
_EDITS_AT_ONCE = 30
_FILES_NAMED = 8
_PROMPT_END = 160
_GAP = " […] "


class Prompt(Struct, frozen=True, kw_only=True):
    id: str
    text: str  # of a long one, both ends
    at: datetime


class Touch(Struct, frozen=True, kw_only=True):
    """A commit, or all the edits of one file that followed one request."""

    kind: Literal["conversation", "commit"]
    id: str  # of the last edit, or of the commit's message
    wing: str
    path: str  # as it was then
    at: datetime
    date: str
    conversation: str | None  # of a commit, the one that it came from
    assistant: str | None
    request: Prompt | None
    request_inferred: bool = False  # by the time alone, or across a message that is out of sight
    edits: int = 0
    commit: str | None = None
    author: str | None = None
    message: str | None = None


class BlamedFile(Struct, frozen=True, kw_only=True):
    wing: str
    path: str
    earlier_paths: list[str]  # the latest first
    edits: int
    commits: int


class Blame(DatedAnswer, frozen=True):
    path: str
    files: list[BlamedFile]  # several if the path is ambiguous
    changes: list[Touch]  # the latest first
    truncated: bool


class _History(NamedTuple):
    file: Lineage
    announced: dict[str, Span]  # the edits that their host committed, by the short hash


class _Change(NamedTuple):
    span: Span
    history: _History
    edits: int = 0
    commit: Commit | None = None

    @property
    def path(self) -> str:
        return self.history.file.paths[self.span.key]


def blame(
    reader: Reader, path: str, here: str | None, filters: Filters, limit: int, offset: int
) -> Blame:
    files, others = lineages(reader, path, here, filters)
    histories = [_History(file, dict(_announced(reader, file))) for file in files]
    changes = (each for history in histories for each in _changes(reader, history, filters))
    # A file that was moved in one checkout and not in another has its past under both.
    found = list({(each.span.key, each.path): each for each in changes}.values())
    found.sort(key=lambda each: order_of(each.span), reverse=True)
    return Blame(
        path=path,
        files=[
            BlamedFile(
                wing=file.place.wing,
                path=file.place.path,
                earlier_paths=file.earlier_paths,
                edits=len(file.edits),
                commits=len(file.commits),
            )
            for file in files
        ],
        changes=[_touch(reader, each, filters) for each in found[offset : offset + limit]],
        truncated=len(found) > offset + limit,
        read_as=reader.when.read_as,
        notices=_notices(path, files, others)
        + ([] if files or others else unknown_names(reader, filters)),
    )


def _announced(reader: Reader, file: Lineage) -> Iterator[tuple[str, Span]]:
    """Aider dates only a session's start, but names the commit that it makes of each edit."""
    for edit in (edit for edit in file.edits if file.commits and edit.inferred):
        later = reader.work.around(edit, 0, _EDITS_AT_ONCE).spans
        note = next((span for span in later if span.kind != "tool_call"), None)
        if note and note.role != "user" and (made := _MADE.search(joined_parts(reader, note))):
            yield made[1], edit


def _changes(reader: Reader, history: _History, filters: Filters) -> Iterator[_Change]:
    runs = defaultdict(list)
    prompts = prompts_behind(reader, history.file.edits, filters)
    for edit, prompt in zip(history.file.edits, prompts, strict=True):
        runs[edit.conversation, prompt and prompt.key].append(edit)
    yield from (_Change(edits[-1], history, len(edits)) for edits in runs.values())
    yield from (_Change(commit.span, history, commit=commit) for commit in history.file.commits)


def _touch(reader: Reader, change: _Change, filters: Filters) -> Touch:
    span, history, edits, commit = change
    message = joined_parts(reader, span) if commit else None
    cause, is_inferred = span if not commit else None, False
    if commit and message:
        cause, is_inferred = _cause(reader, commit, message, history, filters)
    prompt = cause and prompt_behind(reader, cause, filters)
    is_inferred |= bool(cause and prompt and has_gap(reader, prompt, cause, filters.wing))
    return Touch(
        kind="commit" if commit else "conversation",
        id=span.id,
        wing=span.wing,
        path=change.path,
        at=times.to_datetime(span.at),
        date=shown_time(span.at, None, reader.zone),
        conversation=cause.conversation if cause else None,
        assistant=reader.work.assistant(cause) if cause else None,
        request=_prompt(reader, prompt) if prompt else None,
        request_inferred=is_inferred,
        edits=edits,
        commit=commit.commit if commit else None,
        author=commit.author if commit else None,
        message=message,
    )


def _cause(
    reader: Reader, commit: Commit, message: str, history: _History, filters: Filters
) -> tuple[Span | None, bool]:
    """The tool call behind a commit's change of the file, and whether that is a guess."""
    if edit := history.announced.get(commit.commit[:_SHORT_HASH]):
        return edit, False
    cause_by = partial(_cause_by, reader, commit, message, history, filters)
    latest, is_guess = cause_by(attrgetter("span.at"))
    if commit.written_at == commit.span.at or (latest and not is_guess):
        return latest, is_guess
    original = cause_by(attrgetter("written_at"))
    # If nothing had edited the file by then, an amendment brought it in.
    return original if not latest or original[0] in history.file.edits else (latest, is_guess)


def _cause_by(
    reader: Reader,
    commit: Commit,
    message: str,
    history: _History,
    filters: Filters,
    time_of: Callable[[Commit], int],
) -> tuple[Span | None, bool]:
    at = time_of(commit)
    earlier = [time for time in map(time_of, history.file.commits) if time < at]
    first = (
        bisect_right(history.file.edits, max(earlier), key=lambda edit: edit.at) if earlier else 0
    )
    edits = [edit for edit in history.file.edits[first:] if edit.at < at + SECOND]
    edits = [edit for edit in edits if edit not in history.announced.values()]
    is_recent = bool(edits) and at - edits[-1].at <= _LONGEST_UNCOMMITTED
    if call := _committing_call(reader, commit, at, message, filters):
        # "Commit that" says less than the request for the edit.
        own = [edit for edit in edits if edit.conversation == call.span.conversation]
        if own or not (is_recent and _only_commits(reader, call, filters)):
            return own[-1] if own else call.span, False
    return edits[-1] if is_recent else None, is_recent


def _only_commits(reader: Reader, call: ToolCall, filters: Filters) -> bool:
    """Whether the user asked for that, or said nothing. Else its shell may have made the edit."""
    prompt = prompt_behind(reader, call.span, filters)
    return not prompt or bool(_ASKS_TO_COMMIT.match(reader.texts([prompt])[prompt.chunk]))


def _committing_call(
    reader: Reader, commit: Commit, at: int, message: str, filters: Filters
) -> ToolCall | None:
    """It ran just before, and names the commit's subject or was answered with its hash."""
    words = re.escape(message.strip().partition("\n")[0])  # quoted, alone on a line, or one word
    whole_subject = re.compile(
        rf"[\"'\n]\s*{words}\s*[\"'\n\\]|(?:-\w*m ?|--message[= ]){words}(?![^\s;&|])"
    )
    just_before = structs.replace(filters, since=at - _LONGEST_COMMAND, until=at + SECOND)
    for call in reversed(list(reader.work.calls(just_before))):
        if call.command and _COMMITTING.search(call.command):
            output = "".join(joined_parts(reader, part) for part in outputs_of(reader, call))
            is_named = whole_subject.search(call.command) and not call.failed
            if is_named or commit.commit[:_SHORT_HASH] in output:
                return call
    return None


def _prompt(reader: Reader, span: Span) -> Prompt:
    """Of a long paste, the command and the error. Else both ends, where the user's words are."""
    text = plan_in(reader, span) or joined_parts(reader, span).strip()
    text = (is_template(text) and own_words(text)) or text
    if len(text) > 2 * _PROMPT_END and (error := error_in(text)) and not is_typed(error, text):
        commands = [command for command, output in pasted_runs(text) if error_in(output)]
        text = _GAP.join(filter(None, (own_words(text), *commands[-1:], error)))
    if len(text) > 2 * _PROMPT_END + len(_GAP):
        text = text[:_PROMPT_END] + _GAP + text[-_PROMPT_END:]
    text = with_command(text, reader.work.details([span])[span.key])
    return Prompt(id=span.id, text=text, at=times.to_datetime(span.at))


def _notices(path: str, files: Sequence[Lineage], others: Sequence[Place]) -> list[str]:
    shown = [file.place for file in files]
    if not (shown or others):
        return [
            "no stored edit or commit names such a file; reading one does not count, commits "
            "come from `mine --git-history`, and what an older mnemolog mined must be mined again"
        ]
    if len(shown) > 1:
        return [f"{path} fits {len(shown)} files: {_listed(shown)}; give more of it, or a wing"]
    gone = [f"{f.place.path} was renamed to {f.renamed_to}" for f in files if f.renamed_to]
    return gone + [f"other files of that name were changed: {_listed(others)}"] * bool(others)


def _listed(places: Sequence[Place]) -> str:
    named = ", ".join(f"{place.path} in {place.wing}" for place in places[:_FILES_NAMED])
    return named + ", …" * (len(places) > _FILES_NAMED)
