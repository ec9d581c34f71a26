"""The tasks of Cline and of its forks Roo Code and Kilo Code, as they were sent to the model.

There nearly everything has the role `user`: tool output, editor state and reminders. What a person
typed stands in a tag.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from ingest.sources.cline_screen import Screen
from ingest.sources.conversation import INJECTED, inside, unknown
from ingest.sources.json_stream import JsonFormat, JsonValue
from ingest.sources.neighbours import json_beside
from ingest.sources.prompts import AGENT, ATTACHMENT, HOST, Aside, Prompt
from ingest.sources.source import Message, Record, SourceFile, Usage
from ingest.sources.tool_text import render
from ingest.sources.turns import Turns, mark_of
from ingest.sources.values import (
    Json,
    as_dict,
    as_id,
    as_list,
    as_text,
    content_text,
    dicts_in,
    first_of,
    parse_json,
    parse_time,
)

FORMAT, VERSION = "cline", 4
HISTORY_FILE = "api_conversation_history.json"
_OPENINGS = ("<task>", "<user_message>", "<environment_details>")
_TYPED = re.compile(r"<(task|feedback|answer|user_message|user_input|user_command)(?: [^<>]*)?>")
_FEEDBACK = re.compile(r"[Tt]he user [^\n]{0,80}the following (?:feedback|context):\s*<feedback>")
_RESULT = re.compile(r"\[([a-z_]+)(?: .{0,20000}?)?\] Result:\s?", re.DOTALL)
_XML_BLOCK = re.compile(r"<(thinking)>|^<([a-z]+(?:_[a-z]+)+)>(?=\s*</?[a-z_]+>)", re.MULTILINE)
_XML_TAG = re.compile(r"<([a-z_]+)>")
_FREE_TEXT = ("content", "diff", "result", "response")  # may hold their own closing tag
_FOLDER = re.compile(r"^# Current Work\w+ Directory \(((?:[/\\~]|\w:).*)\) Files", re.MULTILINE)
_TIME = re.compile(r"^Current time in ISO 8601 UTC format: (\S+)", re.MULTILINE)
_MODEL = re.compile(r"<model>([^<]+)</model>")
_EXIT_CODE = re.compile(r"(?:[Ww]ith exit code|\(exit code|Exit code:) (\d{1,9})")
# Tools through which the model speaks to the user, and the argument that holds its words.
SPEAKING = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
    "act_mode_respond": "response",
}
_REMINDERS = (
    *("[ERROR] You did not use a tool", "[TASK RESUMPTION]", "# task_progress", "# TODO LIST"),
    *("The user has provided feedback", "New instructions for task", "New message to respond"),
    *("You seem to be having trouble", "<mode_notice", "<environment_details>"),
)
_FAILURE = re.compile(
    r"The tool execution failed|The user denied this operation|Error executing|<error_details>"
    r"|<file><path>[^<>]*</path><error>"
)
_INTERRUPTED = re.compile(r"\[Response interrupted by [^\]]{0,400}\]\s*\Z")
_APPENDED = ("<environment_details>", "\n\nNew instructions for task continuation:")
_ATTACHED = ("Files attached by the user", "<file_content", "<folder_content", "<url_content")


def _recognises(file: SourceFile) -> bool:
    first = file.samples[0] if file.samples else {}
    if file.path.name == HISTORY_FILE or file.path.name.endswith(".messages.json"):
        return "role" in first
    texts = [content_text(block) for block in as_list(first.get("content"))]
    return first.get("role") == "user" and any(text.startswith(_OPENINGS) for text in texts)


def _is_roo(file: SourceFile) -> bool:
    return _recognises(file) and (
        any(".roo-c" in part for part in file.path.parts)
        or json_beside(file, file.path.with_name("history_item.json")) is not None
    )


class _Tasks(JsonFormat):
    can_split = False

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        self._task: Task | None = None
        self._array = 0

    def take(self, item: JsonValue) -> Iterator[Record]:
        if self._task is None or item.array != self._array:
            yield from self.finish()
            self._task, self._array = _task_of(self.file, item.value), item.array
        yield from self._task.message(item.value)

    def finish(self) -> Iterator[Record]:
        if self._task:
            yield from self._task.finish()


def _task_of(file: SourceFile, first: Json) -> "Task":
    folder, is_named = file.path.parent, file.path.name == HISTORY_FILE
    id = folder.name if is_named and folder.parent.name == "tasks" else ""
    index = dicts_in(json_beside(file, folder.parent.parent / "state" / "taskHistory.json"))
    about = as_dict(json_beside(file, folder / "history_item.json"))
    about = about or next((each for each in index if each.get("id") == id), {})
    turns = Turns(
        id or mark_of(content_text([first.get("content"), as_id(first.get("ts"))])),
        cwd=as_text(first_of(about, "cwdOnTaskInitialization", "workspace", "cwd")),
        started=id if id.isdigit() else first_of(about, "created_at", "ts"),
    )
    shown = json_beside(file, folder / "ui_messages.json") if is_named else None
    return Task(turns, about, Screen(shown))


class Task:
    _is_tagged = True

    def __init__(self, turns: Turns, about: Json, screen: Screen) -> None:
        self._turns, self._about, self._screen = turns, about, screen
        turns.model = as_text(first_of(about, "modelId", "model", "apiConfigName"))
        self._is_delegated = bool(about.get("parentTaskId")) or self._screen.is_subtask
        self._replies = 0
        self._has_usage = False
        self._open: dict[str, str] = {}  # the tool of each call that has no result yet
        self._opening: tuple[str, int] | None = None  # the first prompt's id and time

    def message(self, message: Json) -> Iterator[Record]:
        at, is_first = parse_time(message.get("ts")), not self._turns.position
        if self._opening and at:
            yield from self._trimmed(*self._opening, at, message.get("role"))
        self._opening = None
        for record in self._message(message):
            if is_first and at and isinstance(record, Message) and not self._opening:
                self._opening = record.id, at
            yield record

    def _trimmed(self, prompt: str, asked: int, until: int, role: object) -> Iterator[Record]:
        """The turns that only the screen has. They stay out if the prompt was erased."""
        shown = list(self._screen.messages(asked, until))
        if shown and shown[-1]["role"] == role:  # the history goes on with that one
            shown.pop()
        for message in shown:
            for record in inside(prompt, self._message(message)):
                is_marked = isinstance(record, Message | Usage)
                yield replace(record, secondhand=True) if is_marked else record

    def _message(self, message: Json) -> Iterator[Record]:
        turns, content = self._turns, message.get("content")
        blocks = list(_blocks_of(content))
        if message.get("role") == "assistant":
            yield from self._unanswered(parse_time(message.get("ts")) or 0)
        request = self._request()
        told = _TIME.search(as_text(blocks[-1].get("text")), 0, 20_000)
        yield from turns.set_time(message.get("ts") or request.get("ts") or (told and told[1]))
        if message.get("isSummary") or message.get("type") == "reasoning":
            turns.begin_with(text := content_text([blocks, message.get("summary")]), "summary")
            yield from turns.reply(text, "summary" if message.get("isSummary") else "thinking")
        elif message.get("isTruncationMarker"):
            yield INJECTED
        elif message.get("role") == "user":
            yield from self._sent(blocks)
        elif message.get("role") == "assistant":
            model = first_of(as_dict(message.get("modelInfo")), "modelId", "id")
            turns.model = as_text(model) or turns.model
            said = render([block.get("id") or block.get("text") for block in blocks])
            # By its time too: a count of equal replies would change when earlier ones are cut out.
            turns.begin("assistant", mark_of(said), parse_time(message.get("ts")))
            self._open.clear()
            for block in blocks:
                yield from self._said(block)
            yield from self._usage(request, as_dict(message.get("metrics")))
        else:
            yield unknown(message.get("role"), "message", message)

    def _request(self, ahead: int = 0) -> Json:
        """The first whose tokens are not counted yet, or a later one."""
        requests, index = self._screen.requests, self._replies + ahead
        return requests[index] if index < len(requests) else {}

    def _unanswered(self, replied: int) -> Iterator[Record]:
        """The tokens of the requests before the one that was answered at that time."""
        while 0 < (parse_time(self._request(1).get("ts")) or 0) <= replied:
            request = self._request()
            yield from self._turns.set_time(request["ts"])
            yield from self._usage(request, {})

    def finish(self) -> Iterator[Record]:
        for request in self._screen.requests[self._replies :]:
            yield from self._usage(request, {})
        if not self._has_usage:
            self._replies = 0
            yield from self._usage(self._about, {})
        yield from self._turns.finish()

    def _usage(self, request: Json, metrics: Json) -> Iterator[Record]:
        id = self._request_id()
        self._replies += 1
        older = as_dict(metrics.get("tokens"))
        counts = (
            request.get("tokensIn") or metrics.get("inputTokens") or older.get("prompt"),
            request.get("tokensOut") or metrics.get("outputTokens") or older.get("completion"),
            request.get("cacheReads") or metrics.get("cacheReadTokens") or older.get("cached"),
            request.get("cacheWrites") or metrics.get("cacheWriteTokens"),
        )
        self._has_usage |= any(counts)
        yield from self._turns.spent_in_all(id, *counts)

    def _request_id(self) -> str:
        return f"{self._turns.id}/{self._replies}"

    def _said(self, block: Json) -> Iterator[Record]:
        kind, turns = block.get("type"), self._turns
        if kind == "tool_use":
            tool = as_text(block.get("name"))
            yield from self._call(as_id(block.get("id")), tool, block.get("input"))
        elif kind in ("thinking", "reasoning"):
            yield from turns.reply(as_text(first_of(block, "thinking", "text")), "thinking")
        elif kind == "text":
            said, notices = _INTERRUPTED.subn("", as_text(block.get("text")))
            yield from [INJECTED] * notices
            for tag, text in _cut_at_xml(said.rstrip() if notices else said):
                if tag in ("", "thinking"):
                    yield from turns.reply(text, "thinking" if tag else "message")
                else:
                    yield from self._call(f"xml{len(self._open)}", tag, _xml_arguments(text))
        else:
            yield unknown(kind, "block", None if kind == "redacted_thinking" else block)

    def _call(self, call_id: str, tool: str, arguments: object) -> Iterator[Record]:
        self._open[call_id] = tool
        if tool in SPEAKING:
            return self._turns.reply(as_text(as_dict(arguments).get(SPEAKING[tool])))
        given = as_dict(arguments)
        if files := dicts_in(given.get("files")):
            arguments = {"paths": [each.get("path") for each in files]} | given
        return self._turns.use(call_id, tool, arguments)

    def _sent(self, blocks: list[Json]) -> Iterator[Record]:
        texts = [as_text(block.get("text")) for block in blocks]
        has_state = any(text.startswith("<environment_details>") for text in texts)
        is_plain = not self._is_tagged or (len(blocks) == 1 and not has_state)
        for text in filter(lambda text: text.startswith("<environment_details>"), texts):
            self._note_state(text)
        announced = ""  # older versions put a result in the block after its heading
        for block, text in zip(blocks, texts, strict=True):
            kind, heading = block.get("type"), _RESULT.match(text)
            if kind == "tool_result":
                call_id, failed = as_id(block.get("tool_use_id")), block.get("is_error") is True
                yield from self._returned(call_id, block.get("content"), failed)
            elif heading and not text[heading.end() :].strip():
                announced = heading[1]
            elif heading or (announced and not text.startswith("<environment_details>")):
                tool, announced = heading[1] if heading else announced, ""
                open_calls = (id for id, name in self._open.items() if name == tool)
                call_id = next(open_calls, next(iter(self._open), tool))
                self._open.setdefault(call_id, tool)
                yield from self._result(call_id, text, False)
            elif kind == "text":
                yield from self._words(text, is_plain)
            elif kind == "file":
                self._turns.begin_with(text := as_text(block.get("content")), "file")
                yield from self._turns.note(text, ATTACHMENT, file=as_text(block.get("path")))
            else:
                yield unknown(kind, "block", None if kind == "image" else block)

    def _note_state(self, text: str) -> None:
        if folder := _FOLDER.search(text):
            self._turns.enter(folder[1])
        if model := _MODEL.search(text):
            self._turns.model = model[1]

    def _returned(self, call_id: str, content: object, failed: bool) -> Iterator[Record]:
        return self._result(call_id, output_of(content), failed)

    def _result(self, call_id: str, text: str, failed: bool) -> Iterator[Record]:
        tool = self._open.pop(call_id, "")
        text = text[heading.end() :] if (heading := _RESULT.match(text)) else text
        if tool in SPEAKING:
            yield from self._words(text, False) if _TYPED.search(text) else [INJECTED]
            return
        # Output may quote any tag, so only feedback that opens it is the user's.
        verdict = as_dict(parse_json(text.partition("\n")[0][:100_000]))
        feedback = as_text(verdict.get("feedback")) if "status" in verdict else ""
        if lead := _FEEDBACK.search(text, 0, 200):
            feedback, _, rest = text[lead.end() :].partition("</feedback>")
            text = text[: lead.start()] + lead[0].removesuffix("<feedback>") + rest
        failed |= bool(_FAILURE.match(text)) or verdict.get("status") in ("error", "denied")
        code = _EXIT_CODE.search(text, 0, 400) if tool == "execute_command" else None
        yield from self._turns.answer(call_id, text, failed=failed, exit_code=code and int(code[1]))
        yield from self._typed(feedback.strip("\r\n"))

    def _words(self, text: str, is_plain: bool) -> Iterator[Record]:
        """A block that is no tool's output."""
        opening = text.lstrip()
        tag = (
            None
            if opening.startswith(("<environment_details>", *_ATTACHED))
            else _TYPED.search(text)
        )
        if tag and (tag.start() == 0 or not is_plain or opening.startswith(_REMINDERS)):
            typed, _, text = text[tag.end() :].partition(f"</{tag[1]}>")
            yield from self._typed(re.sub(r"\A\r?\n|\r?\n\Z", "", typed))
            opening, is_plain = (text := text.strip()), False
        if opening.startswith(_REMINDERS):
            yield INJECTED
        elif is_plain and not opening.startswith(_ATTACHED):
            yield from self._typed(text)
        elif opening:
            self._turns.begin_with(text, "note")
            yield from self._turns.note(text, ATTACHMENT if opening.startswith(_ATTACHED) else HOST)

    def _typed(self, text: str) -> Iterator[Record]:
        if text:
            self._turns.begin_with(text)
            # Under the same id, since a subtask may be known as one only later.
            told = Prompt("", (Aside(AGENT, text),)) if self._is_delegated else None
            self._is_delegated = False
            yield from self._turns.typed(text, told or self._parted(text))

    def _parted(self, text: str) -> Prompt | None:
        return None


def _blocks_of(content: object) -> Iterator[Json]:
    """Kilo Code puts the blocks that follow a tool's result at the end of that result."""
    for block in as_list(content) or [as_text(content)]:
        if not isinstance(block, dict):
            yield {"type": "text", "text": block}
            continue
        inner = dicts_in(block.get("content")) if block.get("type") == "tool_result" else []
        texts = [as_text(each.get("text")) for each in inner]
        end = next((n for n, text in enumerate(texts) if text.startswith(_APPENDED)), len(inner))
        yield block | {"content": inner[:end]} if inner[end:] else block
        yield from inner[end:]


def output_of(content: object) -> str:
    results = [first_of(each, "text", "result", "error") for each in dicts_in(content)]
    return content_text(results) or content_text(content) or ("" if results else render(content))


def _cut_at_xml(text: str) -> Iterator[tuple[str, str]]:
    """Before models had tools of their own, a reply held its calls and its thinking as XML."""
    done = 0
    while found := _XML_BLOCK.search(text, done):
        tag = found[1] or found[2]
        if (end := text.find(f"</{tag}>", found.end())) < 0:
            break
        yield "", text[done : found.start()].strip()
        yield tag, text[found.end() : end].strip()
        done = end + len(tag) + 3
    yield "", text[done:].strip() if done else text


def _xml_arguments(text: str) -> Json:
    arguments: Json = {}
    done = 0
    with suppress(ValueError):
        while tag := _XML_TAG.search(text, done):
            find = text.rindex if tag[1] in _FREE_TEXT else text.index
            done = find(f"</{tag[1]}>", tag.end())
            arguments[tag[1]] = text[tag.end() : done].strip("\r\n")
    if paths := re.findall(r"<path>([^<>\n]+)</path>", as_text(arguments.get("args"))):
        arguments["paths"] = paths
    return arguments


ROO = _Tasks.source("roo", VERSION, _is_roo)
CLINE = _Tasks.source(FORMAT, VERSION, _recognises)
