"""Continue's sessions: one JSON object each, rewritten as it grows."""

import re
from collections.abc import Iterator

from ingest.sources.conversation import INJECTED, unknown
from ingest.sources.json_stream import JsonFormat, JsonValue
from ingest.sources.neighbours import json_beside, path_of
from ingest.sources.prompts import ATTACHMENT
from ingest.sources.source import Record, SourceFile
from ingest.sources.turns import Turns, mark_of
from ingest.sources.values import Json, as_dict, as_id, as_text, content_text, dicts_in, first_of

_UNNAMED = ("New Session", "Untitled Session")
_FAILED = {"done": False, "errored": True, "canceled": True}
_EXIT_CODE = re.compile(
    r"(?:Command failed with |Error executing [^:]+: Error \()exit code (\d{1,9})"
)


def _recognises(file: SourceFile) -> bool:
    return any(
        "history" in session and {"sessionId", "workspaceDirectory"} <= session.keys()
        for session in file.samples
    ) or any(
        {"message", "contextItems"} <= item.keys()
        for session in file.samples
        for item in dicts_in(session.get("history"))
    )


class _Continue(JsonFormat):
    def take(self, item: JsonValue) -> Iterator[Record]:
        session, history = item.value, dicts_in(item.value.get("history"))
        opening = content_text(
            [as_dict(each.get("message")).get("content") for each in history[:2]]
        )
        self.session = as_id(session.get("sessionId")) or mark_of(opening)
        index = dicts_in(json_beside(self.file, self.file.path.parent / "sessions.json"))
        listed = next((each for each in index if each.get("sessionId") == self.session), session)
        cwd = path_of(session.get("workspaceDirectory"))
        turns = Turns(self.session, cwd=cwd, started=listed.get("dateCreated"))
        turns.model = as_text(session.get("chatModelTitle"))
        answered: set[str] = set()
        for entry in history:
            yield from _entry(turns, entry, answered)
        if not any(as_dict(entry.get("message")).get("usage") for entry in history):
            yield from _usage(turns, self.session, session)
        yield from turns.finish()
        title = as_text(session.get("title"))
        if history and title not in _UNNAMED and not title.startswith("<think>"):
            yield from turns.name(title)


def _entry(turns: Turns, entry: Json, answered: set[str]) -> Iterator[Record]:
    message = as_dict(entry.get("message"))
    role, text = message.get("role"), content_text(message.get("content"))
    states = dicts_in(entry.get("toolCallStates") or [entry.get("toolCallState")])
    states = states or [{"toolCall": call} for call in dicts_in(message.get("toolCalls"))]
    calls = [as_dict(state.get("toolCall")) for state in states]
    summary = as_text(entry.get("conversationSummary"))
    turns.begin_with(text + "".join(as_id(call.get("id")) for call in calls), str(role))
    if role == "user":
        for attached in dicts_in(entry.get("contextItems")):
            name = as_text(attached.get("name"))
            yield from turns.note(as_text(attached.get("content")), ATTACHMENT, file=name)
        yield from turns.typed("" if text == summary else text)
    elif role == "thinking":
        yield from turns.reply(text, "thinking")
    elif role == "assistant":
        turns.model = as_text(as_dict(message.get("usage")).get("model")) or turns.model
        yield from turns.reply(as_text(as_dict(entry.get("reasoning")).get("text")), "thinking")
        yield from turns.raw_reply("" if text == summary else text)
        for state, call in zip(states, calls, strict=True):
            function, call_id = as_dict(call.get("function")), as_id(call.get("id"))
            yield from turns.use(call_id, as_text(function.get("name")), function.get("arguments"))
            output = dicts_in(state.get("output"))
            failed = _FAILED.get(status := as_text(state.get("status")))
            if output or failed:
                answered.add(call_id)
                texts = [each.get("content") for each in output]
                code = _exit_code(status, output[0]) if output else None
                yield from turns.answer(call_id, texts, failed=failed, exit_code=code)
        yield from _usage(turns, turns.turn, message)
    elif role == "tool":
        if (call_id := as_id(message.get("toolCallId"))) not in answered:
            yield from turns.answer(call_id, text)
    else:
        yield INJECTED if role == "system" else unknown(role, "message", message)
    yield from turns.reply(summary, "summary")


def _exit_code(status: str, output: Json) -> int | None:
    """The editor gives it in the output's status, and the CLI in the text of an error."""
    told = as_text(output.get("content" if status == "errored" else "status"))
    named = _EXIT_CODE.match(told)
    return int(named[1]) if named else None


def _usage(turns: Turns, id: str, holder: Json) -> Iterator[Record]:
    """The CLI keeps a request's counts as OpenAI's API names them."""
    usage = as_dict(holder.get("usage"))
    cache = as_dict(first_of(usage, "promptTokensDetails", "prompt_tokens_details"))
    return turns.spent_in_all(
        id,
        first_of(usage, "promptTokens", "prompt_tokens"),
        first_of(usage, "completionTokens", "completion_tokens"),
        first_of(cache, "cachedTokens", "cached_tokens"),
        cache.get("cacheWriteTokens"),
    )


SOURCE = _Continue.source("continue", 3, _recognises)
