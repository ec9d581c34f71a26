"""Copilot's log of events, which its CLI writes, and VS Code beside its own record of a chat."""

import re
from collections import Counter
from collections.abc import Iterator

from eventlog.keys import derive_key
from ingest.sources.conversation import INJECTED, as_count, unknown
from ingest.sources.json_stream import JsonFormat, JsonValue
from ingest.sources.neighbours import workspace_folder
from ingest.sources.prompts import AGENT, ATTACHMENT, PLUGIN
from ingest.sources.source import Record, SourceFile
from ingest.sources.turns import Turns
from ingest.sources.values import Json, as_dict, as_id, as_text, content_text, dicts_in, first_of

_OPENING = ("session.start", "user.message", "assistant.message")
# Each of these only repeats another event, or says how the program is set up.
_BOOKKEEPING = re.compile(
    r"(hook|subagent|permission|model|mcp|user_input|external_tool|exit_plan_mode)\..*|abort"
    r"|assistant\.(turn_\w+|intent|usage|message_start|\w+_delta)|tool\.execution_p\w+"
    r"|session\.(info|error|warning|idle|truncation|task_complete|compaction_start|binary_asset"
    r"|(usage|auto|model|mcp)_\w+|\w+_(changed|updated|loaded))"
)
_EXIT_CODE = re.compile(r"<[^<>]*with exit code (-?\d{1,9})>\s*$")
_ANSWER = re.compile(r"User (?:responded|selected): ")


def _recognises(file: SourceFile) -> bool:
    return any(event.get("type") in _OPENING and "data" in event for event in file.samples)


def _is_from_editor(file: SourceFile) -> bool:
    return _recognises(file) and any(
        "vscodeVersion" in as_dict(event.get("data")) for event in file.samples
    )


class _Events(JsonFormat):
    can_resume = True

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        self._agents: dict[str, Turns] = {}  # the main one is ""
        self._tool_names: dict[str, str] = {}  # by call id
        self._output: Counter[str] = Counter()  # tokens counted so far, by model
        self._thought = ""

    def finish(self) -> Iterator[Record]:
        for turns in self._agents.values():
            yield from turns.finish()

    def take(self, item: JsonValue) -> Iterator[Record]:
        event, data = item.value, as_dict(item.value.get("data"))
        kind, text = as_text(event.get("type")), content_text(data.get("content"))
        if kind == "session.start" or not self._agents:
            yield from self.finish()
            self._start(event, data)
        turns = self._speaker(as_id(event.get("agentId") or data.get("parentToolCallId")))
        yield from turns.set_time(event.get("timestamp"))
        model = first_of(data, "newModel", "selectedModel", "model")
        turns.model = as_text(model) or turns.model
        if kind in ("session.start", "session.resume", "session.context_changed"):
            context = as_dict(data.get("context")) or data
            turns.enter(as_text(context.get("gitRoot")))
            turns.enter(as_text(context.get("cwd")))
            turns.branch = as_text(context.get("branch")) or turns.branch
        elif kind == "user.message":
            yield from _user_message(turns, text, data)
        elif kind == "assistant.message":
            yield from self._reply(turns, text, data, as_id(event.get("id")))
        elif kind == "assistant.reasoning":
            yield from self._thinking(turns, text)
        elif kind in ("tool.execution_start", "tool.user_requested"):
            yield from self._call(turns, data)
        elif kind == "tool.execution_complete":
            yield from self._result(turns, data)
        elif kind in ("skill.invoked", "system.notification"):
            yield from turns.note(text, PLUGIN if kind == "skill.invoked" else AGENT)
        elif kind == "session.compaction_complete":
            yield from turns.reply(as_text(data.get("summaryContent")), "summary")
        elif kind == "session.title_changed":
            yield from turns.name(data.get("title"))
        elif kind == "session.shutdown":
            yield from self._totals(turns, data)
        elif kind == "system.message":
            yield INJECTED
        else:
            yield unknown(kind, "record", None if _BOOKKEEPING.fullmatch(kind) else data)

    def _start(self, event: Json, data: Json) -> None:
        opening = derive_key(as_id(event.get("id")), str(event.get("timestamp")))
        self.session = as_id(data.get("sessionId")) or opening
        cwd = workspace_folder(self.file, self.file.path.parent.parent.parent)
        self._agents = {"": Turns(self.session, cwd=cwd, started=data.get("startTime"))}
        self._tool_names, self._output = {}, Counter()

    def _speaker(self, agent: str) -> Turns:
        if agent not in self._agents:
            main = self._agents[""]
            turns = self._agents[agent] = Turns(self.session, cwd=main.cwd, agent=agent)
            turns.project, turns.branch, turns.position = main.project, main.branch, main.position
        return self._agents[agent]

    def _reply(self, turns: Turns, text: str, data: Json, id: str) -> Iterator[Record]:
        yield from self._thinking(turns, as_text(data.get("reasoningText")))
        yield from turns.reply(text)
        for request in dicts_in(data.get("toolRequests")):
            yield from self._call(turns, request)
        self._output[turns.model] += as_count(data.get("outputTokens"))
        yield from turns.spent(f"{turns.id}/{id}", output=data.get("outputTokens"))

    def _thinking(self, turns: Turns, text: str) -> Iterator[Record]:
        """It may be both in a reply and an event of its own."""
        if text and text != self._thought:
            self._thought = text
            yield from turns.reply(text, "thinking")

    def _call(self, turns: Turns, call: Json) -> Iterator[Record]:
        if (call_id := as_id(call.get("toolCallId"))) not in self._tool_names:
            tool = self._tool_names[call_id] = as_text(first_of(call, "toolName", "name"))
            yield from turns.use(call_id, tool, call.get("arguments"))

    def _result(self, turns: Turns, data: Json) -> Iterator[Record]:
        call_id, result = as_id(data.get("toolCallId")), data.get("result")
        output = content_text(as_dict(result).get("content", result))
        output = output or as_text(as_dict(data.get("error")).get("message"))
        if self._tool_names.pop(call_id, "") == "ask_user" and (lead := _ANSWER.match(output)):
            yield from turns.typed(output[lead.end() :])
            output = ""
        code = _EXIT_CODE.search(output[-200:])
        failed = data.get("success") is False
        yield from turns.answer(call_id, output, failed=failed, exit_code=code and int(code[1]))

    def _totals(self, turns: Turns, data: Json) -> Iterator[Record]:
        """Only here are the tokens that were sent counted, for all of a model's requests."""
        for model, metrics in as_dict(data.get("modelMetrics")).items():
            usage, turns.model = as_dict(as_dict(metrics).get("usage")), model
            yield from turns.spent_in_all(
                f"{turns.id}/{model}/{as_id(data.get('sessionStartTime'))}",
                usage.get("inputTokens"),
                as_count(usage.get("outputTokens")) - self._output[model],
                usage.get("cacheReadTokens"),
                usage.get("cacheWriteTokens"),
            )


def _user_message(turns: Turns, text: str, data: Json) -> Iterator[Record]:
    turns.begin_with(text)
    origin = as_text(data.get("source"))
    if data.get("isAutopilotContinuation"):
        yield INJECTED
    elif origin not in ("", "user") and not turns.agent:
        yield from turns.note(text, AGENT if origin.startswith("agent") else PLUGIN)
    else:
        yield from turns.typed(text)
    for attached in dicts_in(data.get("attachments")):
        name = as_text(attached.get("displayName"))
        yield from turns.note(as_text(attached.get("text")), ATTACHMENT, file=name)


CLI = _Events.source("copilot-cli", 2, _recognises)
# VS Code's own record of the chat has the same ids and a higher version, so its words win.
EDITOR = _Events.source("copilot-vscode", 1, _is_from_editor)
