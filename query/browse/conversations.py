"""The list of conversations, and one of them in brief."""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from itertools import islice, starmap
from typing import Any

from msgspec import Struct, structs

from eventlog import times
from eventlog.errors import InvalidInputError, NotFoundError
from projections.catalog.paths import is_absolute, normalised
from projections.catalog.records import Filters, Span, place_of
from projections.catalog.work import Session
from projections.reader import Reader
from query.answers import DatedAnswer, shown_time, unknown_names
from query.context.hindsight import outdated
from query.work.brief import ChangedFile, Digest, Offer, Quote
from query.work.prompts import handed_plans, title_of
from query.work.setbacks import FailedCommand

# A format, the name of its file where several programs write that format, and the command.
_RESUME = (
    ("claude-code", "", "claude --resume"),
    ("codex", "", "codex resume"),
    ("gemini-cli", "", "gemini --resume"),
    ("opencode", r"\bkilo[\w.-]*\.db$|\bkilo.storage.session\b", "kilo --session"),
    ("opencode", "", "opencode --session"),
    ("copilot-cli", "", "copilot --resume"),
    ("cline", r"\.messages\.json$", "cline --id"),
)
_SESSION_ID = re.compile(r"\w[\w.-]*", re.ASCII)
_IDS_NAMED = 5
MOST_SHOWN = 20  # in each list of a brief


class ListedConversation(Struct, frozen=True, kw_only=True):
    """A row of the view `conversations`."""

    conversation: str
    assistant: str | None
    wing: str
    title: str | None
    branch: str | None
    started_at: datetime
    ended_at: datetime
    date: str  # `ended_at` on the store's clock
    messages: int
    tool_calls: int
    failures: int
    files: int


class ConversationList(DatedAnswer, frozen=True):
    conversations: list[ListedConversation]  # the latest first
    truncated: bool  # more follow this page
    total: int  # on all pages


class Brief(ListedConversation, frozen=True, kw_only=True):
    folder: str | None
    resume: str | None  # the host's command, on the machine that has the transcript
    asked: list[Quote]
    decided: list[Quote]
    instructed: list[Quote]
    changed: list[ChangedFile]  # the latest first
    failed: list[FailedCommand]
    ended: list[Quote]
    left: list[Quote]  # to do
    omitted: dict[str, int]  # how many more each of these lists had
    read_as: dict[str, str] = {}
    notices: list[str] = []


def list_conversations(
    reader: Reader, filters: Filters, limit: int, offset: int
) -> ConversationList:
    sessions = list(islice(reader.work.sessions(filters), offset, offset + limit + 1))
    is_whole = not offset and len(sessions) <= limit
    return ConversationList(
        conversations=[_listed(reader, session) for session in sessions[:limit]],
        truncated=len(sessions) > limit,
        total=len(sessions) if is_whole else reader.work.session_count(filters),
        read_as=reader.when.read_as,
        notices=[] if sessions else unknown_names(reader, filters),
    )


def brief_of(reader: Reader, given: str, filters: Filters) -> Brief:
    """`given` is the conversation's id, or that of one of its messages, or the start of either."""
    session = _session(reader, given.strip().encode(errors="replace").decode(), filters)
    digest = Digest(reader, session)

    def quotes(found: Iterable[tuple[Span, str]]) -> list[Quote]:
        return [digest.quote(span, text) for span, text in found]

    def judged(span: Span, text: str, offer: Offer | None = None) -> Quote:
        quote = digest.quote(span, text, offer)
        if (stale := outdated(reader, span, text)) is None:
            return quote
        by, how = (stale.by[0].id, "inferred") if stale.by else (None, "stated")
        return structs.replace(quote, outdated=True, replaced_by=by, replaced_how=how)

    requests = [*handed_plans(reader, session.spans), *digest.requests()]
    asked = quotes(sorted(requests, key=lambda request: place_of(request[0])))
    whole: dict[str, list[Any]] = {
        "asked": asked,
        "decided": digest.decisions(),
        "instructed": digest.directives("rule", "limit"),
        "changed": digest.changed_files(),
        "failed": digest.setbacks.failed_commands,
        "ended": quotes(digest.ending),
        "left": quotes(digest.left()),
    }
    shown: dict[str, Any] = {name: items[-MOST_SHOWN:] for name, items in whole.items()}
    shown["asked"] = asked[:1] + asked[1:][1 - MOST_SHOWN :]
    shown |= {name: whole[name][:MOST_SHOWN] for name in ("changed", "left")}
    shown |= {name: list(starmap(judged, shown[name])) for name in ("decided", "instructed")}
    return Brief(
        **structs.asdict(_listed(reader, session)),
        **shown,
        folder=session.folder,
        resume=_resume_command(session),
        omitted={n: len(items) - MOST_SHOWN for n, items in whole.items() if items[MOST_SHOWN:]},
        read_as=reader.when.read_as,
    )


def _session(reader: Reader, given: str, filters: Filters) -> Session:
    if not given:
        raise InvalidInputError("the id is empty")
    if session := reader.work.session(given, filters):
        return session
    ids = reader.work.session_ids(given, filters)
    if len(ids) > 1:
        some = ", ".join(ids[:_IDS_NAMED]) + ", …" * (len(ids) > _IDS_NAMED)
        raise InvalidInputError(f"{len(ids)} conversations begin with {given[:100]!r}: {some}")
    with suppress(NotFoundError, InvalidInputError):
        spans = [] if ids else reader.spans_of([reader.item(given).key], filters, limit=1)
        ids += [span.conversation for span in spans if span.conversation]
    if ids and (session := reader.work.session(ids[0], filters)):
        return session
    raise NotFoundError(f"no conversation has the id {given[:100]!r}, or a message with it")


def _listed(reader: Reader, session: Session) -> ListedConversation:
    last = session.spans[-1]
    return ListedConversation(
        conversation=session.id,
        assistant=session.assistant,
        wing=session.wing,
        title=title_of(reader, session),
        branch=session.branch,
        started_at=times.to_datetime(session.started_at),
        ended_at=times.to_datetime(session.ended_at),
        date=shown_time(last.at, last.precision, last.zone or reader.zone),
        messages=session.messages,
        tool_calls=len(session.calls),
        failures=session.failures,
        files=len(session.files),
    )


def _resume_command(session: Session) -> str | None:
    """Hosts look for a session among those of the working folder."""
    commands = (
        command
        for assistant, file, command in _RESUME
        if assistant == session.assistant and re.search(file, session.source or "")
    )
    command, folder = next(commands, None), session.folder
    is_subagent = all(details.agent for details in session.details.values())
    if not command or is_subagent or not _SESSION_ID.fullmatch(session.id):
        return None
    if folder and folder.isprintable() and is_absolute(normalised(folder)):
        return f"cd {shlex.quote(folder)} && {command} {session.id}"
    return f"{command} {session.id}"
