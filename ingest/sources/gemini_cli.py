"""Gemini CLI's sessions: one JSON object, or a log of updates to be replayed."""

import hashlib
import re
from collections.abc import Container, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

from eventlog.errors import InvalidInputError
from eventlog.keys import KEY_LENGTH, derive_key
from ingest.sources.conversation import INJECTED, Conversation, as_count, inside, unknown
from ingest.sources.injections import Tags
from ingest.sources.json_stream import JsonFormat, JsonValue
from ingest.sources.prompts import ATTACHMENT, EDITOR, Aside, Prompt, PromptTags
from ingest.sources.saved_outputs import whole_output
from ingest.sources.source import (
    Abandoned,
    Ignored,
    Message,
    OutdatedBookmarkError,
    Record,
    Role,
    SourceFile,
    Withdrawn,
)
from ingest.sources.tool_calls import full_path
from ingest.sources.tool_text import render, result_text
from ingest.sources.unfinished import failed_by_notice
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
    parse_json,
)
from ingest.text.decoder import decode_text

_TAGS = PromptTags("session_context", "hook_context", "loaded_context")
_HOOK_CONTEXT = Tags("hook_context")
_UNTRUSTED = re.compile(r"<untrusted_context(?: [^>\n]*)?>\n|\n</untrusted_context>")
_FAILED = {"success": False, "error": True, "cancelled": True}  # any other status is not final
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,10}|\(none\))$", re.MULTILINE)
_INLINED_FILES = "--- Content from referenced files ---"
_SHELL = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\n\n"
    r"This produced the following result:\n```\n(.*)\n```\n?",
    re.DOTALL,
)
_STEERING = re.compile(
    r"User (?:steering update|hints):\n<user_input>\n(.*)\n</user_input>\s+Internal instruction:",
    re.DOTALL,
)
_EDITOR_STATE = re.compile(r"Here is (?:a summary of changes in )?the user's editor context")
_NUDGE = re.compile(
    r"System: (?:Please continue\.|Potential loop detected|You (?:previously|successfully) )"
    r"|You have [^\n]{1,100} You have one final chance|This is the Gemini CLI\. We are setting up"
)
_ACKNOWLEDGEMENT = re.compile(r"Got it\. Thanks for the (?:additional )?context!")
_PLAN_FEEDBACK = "Plan rejected. User feedback:"
_COPY = Ignored("second copy of a message")
_KNOWN_PARTS = {"text", "thought", "inlineData", "fileData"}
_NOTICES = ("info", "error", "warning")
HELD_MESSAGES = 32  # in a bookmark. It is nearly always the last few that are written again


def _is_header(record: Json) -> bool:
    return "sessionId" in record and "type" not in record


def _recognises(file: SourceFile) -> bool:
    return any(
        {"sessionId", "projectHash"} <= record.keys()
        or any(
            m.get("type") == "gemini"
            for m in [record, *dicts_in(record.get("messages"))]
            if "content" in m
        )
        for record in file.samples
    )


class _GeminiCli(JsonFormat):
    """Holds the last version of every message, since any of them may be written again."""

    can_resume = rewrites = True

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        self._begin()
        self._is_resumed = False

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_is_resumed": True}

    def _begin(self) -> None:
        self._header: Json = {}
        self._messages: dict[str, Json] = {}
        self._listed: dict[str, None] = {}  # what Gemini itself would show, in order
        self._rewound: set[str] = set()
        self._copies: dict[str, str] = {}  # what a compression wrote again, and the original
        self._calls: set[str] = set()  # the ids in `toolCalls` so far
        # Those that it has let go of, and the length up to which a patch adds nothing to each.
        self._settled: dict[str, int] = {}
        self._opened: tuple[tuple[object, ...], Conversation] | None = None

    def _change(self, ids: Iterable[str]) -> None:
        if any(id in self._settled for id in ids):
            raise OutdatedBookmarkError

    def take(self, item: JsonValue) -> Iterator[Record]:
        line = item.value
        if _is_header(line) and line["sessionId"] != self._header.get("sessionId"):
            self._change(self._settled)
            yield from self.finish()
            self._begin()
            self.session = as_id(line["sessionId"])
        if "$rewindTo" in line:
            target = as_id(line["$rewindTo"])
            while target in self._listed:
                id = self._listed.popitem()[0]
                self._change(rewound := {id, self._copies.get(id, id)})
                self._rewound |= rewound
        elif "$set" in line or _is_header(line):
            update = as_dict(line.get("$set", line))
            self._header |= {key: value for key, value in update.items() if key != "messages"}
            if "messages" in update:
                before, self._listed = self._listed, {}
                for message in dicts_in(update["messages"]):
                    self._add(message)
                self._note_copies([id for id in before if id not in self._listed], before)
        elif "$patch" in line:
            self._patch(as_dict(line["$patch"]))
        elif "type" in line:
            self._add(line)
        else:
            yield unknown(next(iter(line), ""), "record", line)

    def _add(self, message: Json) -> None:
        count = len(self._settled) + len(self._messages)
        id = as_id(message.get("id")) or derive_key(str(count), render(message))
        self._change([id])
        self._messages[id] = message
        self._listed[id] = None
        self._rewound.discard(id)

    def _patch(self, patch: Json) -> None:
        """It changes what the model will see. What it shortens or removes was still said."""
        for update in (patch, *dicts_in(patch.get("updates"))):
            id, length = as_id(update.get("id")), len(_joined(_parts(update)))
            if length > self._settled.get(id, length):
                raise OutdatedBookmarkError
            message = self._messages.get(id, {})
            if length > len(_joined(_parts(message))):
                message["content"] = update["content"]
            results = {
                as_id(c.get("id")): c.get("result") for c in dicts_in(update.get("toolCalls"))
            }
            for call in dicts_in(message.get("toolCalls")):
                call["result"] = call.get("result") or results.get(as_id(call.get("id")))
        removed = [id for id in map(as_id, as_list(patch.get("removeIds"))) if id in self._listed]
        for id in removed:
            self._listed.pop(id, None)
        self._note_copies(removed)

    def _note_copies(self, removed: list[str], older: Container[str] = ()) -> None:
        """The turns that a compression keeps are removed, and written again under new ids."""
        self._change(self._settled if removed else ())
        originals = [
            (id, "\n".join([_joined(_parts(self._messages[id])), *_texts(self._messages[id])]))
            for id in reversed(removed)
        ]
        copies: dict[str, str] = {}
        is_compression = False
        for id in reversed(self._listed) if removed else ():
            message = self._messages[id]
            text, texts = _joined(_parts(message)).strip(), _texts(message)
            if is_compression := _is_summary(text) or bool(_ACKNOWLEDGEMENT.fullmatch(text)):
                break
            sources = [next((i for i, old in originals if each in old), "") for each in texts]
            if id in older or not all(sources) or (not texts and "model" in message):
                break
            copies[id] = sources[-1] if sources else id
        # A copy of a reply has neither a model nor tokens.
        replies = [
            self._messages[id] for id in copies if self._messages[id].get("type") == "gemini"
        ]
        if is_compression or (replies and not any("model" in reply for reply in replies)):
            self._copies |= copies

    def settle(self) -> Iterator[Record]:
        if ids := list(self._messages)[:-HELD_MESSAGES]:
            yield from self._records(ids)
        for id in ids:
            message = self._messages.pop(id)
            is_whole = all(call.get("result") for call in dicts_in(message.get("toolCalls")))
            self._settled[id] = len(_joined(_parts(message))) if is_whole else -1

    def finish(self) -> Iterator[Record]:
        conversation = yield from self._records(self._messages)
        title = as_text(self._header.get("summary"))
        id = derive_key("title", conversation.id, title)
        if self._header.get("kind") != "subagent":
            yield from conversation.title(id, title)
        elif title:  # only the start of its result
            yield from (_COPY, Withdrawn(id))

    def _conversation(self) -> Conversation:
        cwd = _project_root(self.file, as_text(self._header.get("projectHash")))
        first = next(iter(self._settled or self._messages), "")
        id = as_id(self._header.get("sessionId")) or derive_key(first)
        started, kind = self._header.get("startTime"), self._header.get("kind")
        if self._opened is None:
            conversation = Conversation(id, project=folder_name(cwd), started=started)
            conversation.cwd = cwd and full_path(cwd, "")
            if kind == "subagent":
                conversation.metadata = {"agent": "subagent"}
            self._opened = (id, cwd, started, kind), conversation
        elif self._is_resumed and self._opened[0] != (id, cwd, started, kind):
            raise OutdatedBookmarkError
        return self._opened[1]

    def _records(self, ids: Iterable[str]) -> Generator[Record, None, Conversation]:
        conversation = self._conversation()
        for id in ids:
            message = self._messages[id]
            name = f"{conversation.id}/{id}"
            if id in self._copies:
                parts = self._message(Conversation(conversation.id), name, message)
                yield from (Withdrawn(part.id) for part in parts if isinstance(part, Message))
                yield _COPY
                continue
            for record in self._message(conversation, name, message):
                yield record
                if isinstance(record, Message) and id in self._rewound:
                    yield Abandoned(record.id)
        return conversation

    def _message(self, conversation: Conversation, id: str, message: Json) -> Iterator[Record]:
        kind = as_text(message.get("type")).strip().lower()
        if kind not in ("user", "gemini"):
            yield unknown(kind, "record", None if kind in _NOTICES else message)
            return
        yield from conversation.set_time(message.get("timestamp"))
        conversation.model = as_text(message.get("model"))
        if kind == "user":
            yield from self._prompt(conversation, id, message)
        else:
            yield from self._reply(conversation, id, message)
        # Turns that Gemini adds to its own history have their calls and results as parts.
        for index, part in enumerate(dicts_in(_parts(message))):
            tool = as_dict(first_of(part, "functionCall", "functionResponse"))
            if as_id(tool.get("id")) and as_id(tool["id"]) not in self._calls:
                yield from conversation.block(f"{id}#part{index}", "tool", part)
            elif not (tool or part.keys() & _KNOWN_PARTS):
                yield unknown(next(iter(part), ""), "part", part)

    def _prompt(self, conversation: Conversation, id: str, message: Json) -> Iterator[Record]:
        role: Role = "assistant" if self._header.get("kind") == "subagent" else "user"
        text = _joined(_parts(message))
        typed, inlined, files = text.partition(_INLINED_FILES)
        shown = _joined(_parts({"content": message.get("displayContent")}))
        typed = shown or (typed.rstrip("\r\n") if inlined else typed)
        prompt = _TAGS.split(typed)
        if _is_summary(prompt.words):
            yield from conversation.say(id, "system", prompt.words, "summary")
        elif shell := _SHELL.match(prompt.words):
            yield from conversation.call(id, id, "run_shell_command", {"command": shell[1]})
            yield from inside(id, conversation.result(f"{id}#result", id, shell[2]))
            rest = prompt.words[shell.end() :]
            yield from inside(id, conversation.say(f"{id}#words", role, rest))
        elif _EDITOR_STATE.match(prompt.words):
            state, fence, rest = prompt.words.partition("\n}\n```")
            yield from conversation.prompt(id, role, Prompt(rest, (Aside(EDITOR, state + fence),)))
        elif _NUDGE.match(prompt.words) or not typed:
            yield from (INJECTED, Withdrawn(id))
        else:
            words = steering[1] if (steering := _STEERING.match(prompt.words)) else prompt.words
            files = _HOOK_CONTEXT.remove(files).removesuffix("--- End of content ---")
            asides = (*prompt.asides, Aside(ATTACHMENT, files.strip("\r\n")))
            yield from conversation.prompt(id, role, Prompt(words, asides, prompt.was_injected))

    def _reply(self, conversation: Conversation, id: str, message: Json) -> Iterator[Record]:
        parts = _parts({"content": message.get("displayContent") or message.get("content")})
        thoughts = list(filter(_is_thought, parts))
        for thought in dicts_in(message.get("thoughts")):
            thoughts += [as_text(thought.get("subject")), as_text(thought.get("description"))]
        thinking, text = content_text(thoughts), _joined(parts)
        yield from conversation.say(f"{id}#thinking", "assistant", thinking, "thinking")
        is_fixed = _ACKNOWLEDGEMENT.fullmatch(text) and "model" not in message
        yield from (
            (INJECTED, Withdrawn(id)) if is_fixed else conversation.say(id, "assistant", text)
        )
        tokens = {name: as_count(count) for name, count in as_dict(message.get("tokens")).items()}
        own_id = as_id(message.get("id"))
        yield from conversation.spent(
            own_id if len(own_id) >= KEY_LENGTH else id,
            input=tokens.get("input", 0) + tokens.get("tool", 0) - tokens.get("cached", 0),
            output=tokens.get("output", 0) + tokens.get("thoughts", 0),
            cache_read=tokens.get("cached"),
        )
        for index, call in enumerate(dicts_in(message.get("toolCalls"))):
            yield from conversation.set_time(call.get("timestamp") or message.get("timestamp"))
            name, result = as_text(call.get("name")), f"{id}#result{index}"
            self._calls.add(as_id(call.get("id")))
            yield from conversation.call(f"{id}#call{index}", id, name, call.get("args"))
            output = yield from _whole_output(self.file, _output(call))
            output, reply = _reply_in(name, _unwrapped(output))
            failed = _FAILED.get(as_text(call.get("status")) or "success")
            code = _exit_code(output) if name == "run_shell_command" and failed is False else None
            yield from conversation.result(result, id, output, failed=failed, exit_code=code)
            yield from inside(result, conversation.say(f"{result}#reply", "user", reply))


def _parts(message: Json) -> list[object]:
    return as_list(content := message.get("content")) or [content]


def _texts(message: Json) -> list[str]:
    """What tells a turn from others: its words, and the ids of its calls."""
    spoken = [part for part in _parts(message) if not _is_thought(part)]
    calls = [as_id(call.get("id")) or render(call) for call in dicts_in(message.get("toolCalls"))]
    return [text for each in (*spoken, *calls) if (text := content_text(each).strip())]


def _is_thought(part: object) -> bool:
    return bool(as_dict(part).get("thought"))


def _is_summary(text: str) -> bool:
    opening = ("<state_snapshot>", "<scratchpad>", "```xml")
    return text.lstrip().startswith(opening) and "</state_snapshot>" in text


def _joined(parts: list[object]) -> str:
    """Parts are slices of one text, but a tag that opens a part must still start a line."""
    texts = filter(None, (content_text(part) for part in parts if not _is_thought(part)))
    return "".join(
        f"\n{text}" if index and text.startswith(("<hook_", "<session_", "<loaded_")) else text
        for index, text in enumerate(texts)
    )


def _output(call: Json) -> str:
    result = call.get("result")
    texts = []
    for part in as_list(result) or [result]:
        response = as_dict(as_dict(part).get("functionResponse")).get("response")
        output = first_of(as_dict(response), "output", "error", "content") or response
        texts.append(content_text(part) if output is None else result_text(output))
    return content_text(texts) or as_text(call.get("resultDisplay"))


def _whole_output(file: SourceFile, preview: str) -> Generator[Record, None, str]:
    """An output that was masked to save context is saved with the response around it."""
    output = yield from whole_output(file, preview)
    response = as_dict(parse_json(output)) if preview.startswith("<tool_output_masked>") else {}
    if response.keys() in ({"output"}, {"error"}):
        return (yield from whole_output(file, result_text(*response.values())))
    return output


def _unwrapped(output: str) -> str:
    """Without what Gemini CLI and its hooks add for the model."""
    output = _HOOK_CONTEXT.remove(output)
    if output.rstrip().endswith("</untrusted_context>") or output.startswith("<untrusted_context"):
        output = _UNTRUSTED.sub("", output)
        return output.replace("&lt;/untrusted_context&gt;", "</untrusted_context>")
    return output


def _reply_in(tool: str, output: str) -> tuple[str, str]:
    """A tool's output, and what the user typed to refuse a plan or to answer a question."""
    if tool == "exit_plan_mode" and output.startswith(_PLAN_FEEDBACK):
        feedback = output.removeprefix(_PLAN_FEEDBACK).partition("\n\nThe plan is stored at")[0]
        return _PLAN_FEEDBACK, feedback.strip()
    answers = as_dict(as_dict(parse_json(output)).get("answers")) if tool == "ask_user" else {}
    return output, content_text(list(answers.values()))


def _exit_code(output: str) -> int | None:
    """It follows the output, and newer versions leave out a 0."""
    if not output.startswith(("Output: ", "Command: ")) and failed_by_notice(output) is not False:
        return None
    if codes := _EXIT_CODE.findall(output[-2000:]):
        return int(codes[-1]) if codes[-1] != "(none)" else None
    return 0 if "Output: " in output[:200] and "\nSignal: " not in output[-2000:] else None


def _project_root(file: SourceFile, project_hash: str) -> str:
    chats = next((folder for folder in file.path.parents[:2] if folder.name == "chats"), None)
    if chats is None:
        return ""
    marker = Path(chats.parent, ".project_root")
    try:
        if file.on_disk and marker.is_file():
            return (decode_text(marker.read_bytes()) or "").strip()
        known = as_dict(file.load_json(chats.parent.parent.parent / "projects.json"))
    except (OSError, InvalidInputError):
        return ""  # the conversation is still mined, under the default wing
    for path, name in as_dict(known.get("projects")).items():
        digest = hashlib.sha256(path.encode("utf-8", "replace")).hexdigest()
        if name == chats.parent.name or digest == project_hash:
            return path
    return ""


SOURCE = _GeminiCli.source("gemini-cli", 4, _recognises)
