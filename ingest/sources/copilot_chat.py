"""Copilot Chat in VS Code: a session as one JSON object, or as a log of changes to it."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from eventlog.keys import derive_key
from ingest.sources.conversation import ignored, unknown
from ingest.sources.copilot_chat_tools import call_records, is_delegated, match_calls
from ingest.sources.json_stream import JsonFormat, JsonValue
from ingest.sources.neighbours import path_of, workspace_folder
from ingest.sources.prompts import HOST
from ingest.sources.source import Problem, Record, SourceFile
from ingest.sources.turns import Turns
from ingest.sources.values import (
    Json,
    as_dict,
    as_id,
    as_list,
    as_text,
    content_text,
    dicts_in,
    first_of,
    folder_name,
)

_SNAPSHOT, _SET, _PUSH, _DELETE = range(4)
_CALL, _EDIT = "toolInvocationSerialized", "textEditGroup"
_PROSE = ("", "markdownContent", "markdownVuln", "inlineReference")
_DISPLAY = (
    *("prepareToolInvocation", "undoStop", "codeblockUri", "mcpServersStarting", "progressMessage"),
    *("progressTask", "progressTaskSerialized", "command", "confirmation", "warning", "treeData"),
    *("elicitation", "elicitationSerialized", "multiDiffData", "workspaceEdit", "hook", _EDIT),
)
_EMPTY_FENCE = re.compile(r"\n?^(`{3,})\w*\n\n?\1$\n?", re.MULTILINE)  # where an edit was shown


def _recognises(file: SourceFile) -> bool:
    for value in file.samples[:1]:
        session = as_dict(value.get("v")) if value.get("kind") == _SNAPSHOT else value
        if "responderUsername" in session or {"creationDate", "requests"} <= session.keys():
            return True
        if any({"requestId", "message"} <= r.keys() for r in dicts_in(session.get("requests"))):
            return True
    return False


class _Chat(JsonFormat):
    can_split = False

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        self._session: Json = {}

    def take(self, item: JsonValue) -> Iterator[Record]:
        change = item.value
        if change.get("kind", _SNAPSHOT) == _SNAPSHOT:
            yield from self.finish()
            self._session = as_dict(change.get("v", change))
            return
        try:
            _apply(self._session, change)
        except (LookupError, TypeError, ValueError, AttributeError):
            yield Problem(f"line {item.line}: a change that does not fit the session")

    def finish(self) -> Iterator[Record]:
        session, requests = self._session, dicts_in(self._session.get("requests"))
        if not requests:
            return
        own = [as_dict(as_dict(r.get("result")).get("metadata")).get("sessionId") for r in requests]
        id = as_id(session.get("sessionId")) or as_id(own[0])
        turns = Turns(
            id or derive_key(str(requests[0].get("requestId")), str(requests[0].get("timestamp"))),
            cwd=workspace_folder(self.file, self.file.path.parent.parent),
            started=session.get("creationDate"),
        )
        for request in requests:
            yield from _request(turns, request)
        yield from turns.finish()
        yield from turns.name(session.get("customTitle"))


def _apply(session: Json, change: Json) -> None:
    *steps, last = change["k"]
    holder: Any = session
    for step in steps:
        holder = holder[step]
    if change["kind"] == _SET:
        holder[last] = change.get("v")
    elif change["kind"] == _PUSH:
        kept = as_list(holder.get(last))[: change.get("i")]
        holder[last] = kept + as_list(change.get("v"))
    elif change["kind"] == _DELETE:
        holder[last] = None
    else:
        raise ValueError(change["kind"])


def _request(turns: Turns, request: Json) -> Iterator[Record]:
    text, result = content_text(request.get("message")), as_dict(request.get("result"))
    metadata, parts = as_dict(result.get("metadata")), dicts_in(request.get("response"))
    turns.begin_with(text)
    yield from turns.set_time(request.get("timestamp"))
    if request.get("confirmation") or request.get("isSystemInitiated"):
        yield from turns.note(text, HOST)  # a button's text, or a terminal's notice
    else:
        yield from turns.typed(text)
    model = as_text(metadata.get("resolvedModel")) or as_text(request.get("modelId"))
    turns.model = model.removeprefix("copilot/")
    # The response is what the user saw. The rounds have each call as the model made it.
    rounds = dicts_in(metadata.get("toolCallRounds"))
    made = [call for round in rounds for call in dicts_in(round.get("toolCalls"))]
    results = as_dict(metadata.get("toolCallResults"))
    shown = [part for part in parts if part.get("kind") == _CALL]
    has_edits = any(part.get("kind") == _EDIT for part in parts)
    lists_edits = has_edits and not made and (bool(result) or all(map(is_delegated, shown)))
    unmatched = match_calls(shown, made)
    yield from (ignored(part["kind"], "block") for part in parts if part.get("kind") in _DISPLAY)
    for kind, run in groupby((p for p in parts if p.get("kind") not in _DISPLAY), _kind):
        if kind == "prose":
            prose = "".join(map(_words, run))
            yield from turns.reply(_EMPTY_FENCE.sub("", prose) if has_edits else prose)
        elif kind == "thinking":
            yield from turns.reply(content_text([part.get("value") for part in run]), "thinking")
        elif kind == _CALL:
            for part in run:
                yield from call_records(turns, part, results)
        else:
            yield from (unknown(kind, "block", part) for part in run)
    for part in unmatched:
        yield from call_records(turns, part, results)
    for part in parts if lists_edits else ():
        if part.get("kind") == _EDIT:
            edit = {"path": path_of(part.get("uri")), "text": content_text(part.get("edits"))}
            yield from turns.used("edit", edit)
    counts = as_dict(result.get("usage")) | request | metadata  # copies of one count
    output = first_of(counts, "outputTokens", "completionTokens")
    yield from turns.spent(turns.turn, input=counts.get("promptTokens"), output=output)


def _kind(part: Json) -> str:
    kind = as_text(part.get("kind"))
    return "prose" if kind in _PROSE else kind


def _words(part: Json) -> str:
    if (reference := part.get("inlineReference")) is None:
        return as_text(as_dict(part.get("content")).get("value") or part.get("value"))
    name = as_text(part.get("name") or as_dict(reference).get("name"))
    return name or folder_name(path_of(as_dict(reference).get("uri", reference))) or ""


SOURCE = _Chat.source("copilot-vscode", 4, _recognises)
