"""Lists of `{role, content}` messages, as chat APIs and data sets write them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from eventlog.keys import derive_key
from ingest.sources.conversation import (
    INJECTED,
    Conversation,
    as_count,
    fingerprint,
    opening_is_complete,
    part_id,
    unknown,
)
from ingest.sources.json_stream import JsonFormat, JsonValue, read_json
from ingest.sources.source import Piece, Problem, Record, Role, SourceFile
from ingest.sources.tool_calls import full_path
from ingest.sources.tool_text import render, result_text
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
    parse_time,
)
from projections.dates.day_order import DayOrder

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "chatgpt", "claude"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_ROLE_KEYS = ("role", "from", "sender", "author", "speaker", "type")
_CONTENT_KEYS = ("content", "text", "value", "parts", "message")
_LIST_KEYS = ("messages", "conversations", "conversation", "turns", "history", "chat", "contents")
_TIME_KEYS = (
    "timestamp",
    "created_at",
    "createdAt",
    "create_time",
    "created",
    "time",
    "date",
    "ts",
)
_CONVERSATION_KEYS = (
    "conversation_id",
    "conversationId",
    "session_id",
    "sessionId",
    "chat_id",
    "thread_id",
)


def _role(message: Json) -> Role | None:
    for key in _ROLE_KEYS:
        label = message.get(key)
        if role := _ROLES.get(as_text(as_dict(label).get("role", label)).strip().lower()):
            return role
    return "user" if as_text(message.get("speaker")) else None


def _content(message: Json) -> object:
    return first_of(message, *_CONTENT_KEYS)


def _time(value: Json) -> object:
    return first_of(value, *_TIME_KEYS)


def _listed(value: Json) -> list[object] | None:
    return next((value[key] for key in _LIST_KEYS if isinstance(value.get(key), list)), None)


def _leaves(values: list[Json]) -> Iterator[Json]:
    for value in values:
        listed = _listed(value)
        yield from [value] if listed is None else _leaves(dicts_in(listed))


def _recognises(file: SourceFile) -> bool:
    objects = list(_leaves(file.samples))
    spoken = [each for each in objects if _role(each) and content_text(_content(each))]
    roles = {_role(each) for each in spoken}
    if 2 * sum(_role(each) is not None for each in objects) < len(objects):
        return False
    # Other data has a "type" or a "role" of "user" too, so weaker keys need both sides to speak.
    return {"user", "assistant"} <= roles or any(
        (_role(each) in ("user", "assistant") and {"role", "content"} <= each.keys())
        or (each.get("from") == "human" and "value" in each)
        or ("speaker" in each and len(spoken) > 1)
        for each in spoken
    )


@dataclass
class _Dialogue:
    """One conversation. Its first messages wait until they are enough to name it."""

    header: Json
    own_id: str
    order: DayOrder
    conversation: Conversation | None = None
    waiting: list[tuple[Role, Json]] = field(default_factory=list)
    last_id: str = ""
    has_usage: bool = False  # in its messages
    own_ids: set[str] = field(default_factory=set)

    def add(self, message: Json) -> Iterator[Record]:
        role = _role(message)
        if role is None and as_text(message.get("role")) and content_text(_content(message)):
            role, message = "user", {"name": message["role"]} | message
        if role is None or role == "system":
            yield INJECTED if role else unknown(message.get("type"), "record", message)
            return
        self.waiting.append((role, message))
        self.has_usage |= "usage" in message
        times = [parse_time(_time(each)) for _, each in self.waiting]
        if self.conversation or self.own_id or opening_is_complete(times):
            yield from self._flush()

    def finish(self) -> Iterator[Record]:
        if self.waiting:
            yield from self._flush()
        if self.conversation:
            yield from self.conversation.finish()
            if not self.has_usage:
                yield from _usage(self.conversation, self.conversation.id, self.header)
            title = as_text(self.header.get("title"))
            yield from self.conversation.title(derive_key(self.conversation.id, title), title)

    def _flush(self) -> Iterator[Record]:
        waiting, self.waiting = self.waiting, []
        prints = [
            fingerprint(role + _name(each), _words(each), parse_time(_time(each)))
            for role, each in waiting
        ]
        if self.conversation is None:
            started = _time(self.header)
            opening = [str(parse_time(started) or ""), *prints]
            self.last_id = self.own_id or derive_key("conversation", *opening)
            project = folder_name(as_text(first_of(self.header, "project", "cwd")))
            self.conversation = Conversation(
                self.last_id, project=project, started=self.order.readable(started)
            )
            if cwd := as_text(self.header.get("cwd")):
                self.conversation.cwd = full_path(cwd, "")
            self.conversation.branch = as_text(first_of(self.header, "branch", "gitBranch"))
        for (role, message), turn in zip(waiting, prints, strict=True):
            id = self.last_id = derive_key(self.last_id, turn)
            own = as_id(first_of(message, "id", "uuid", "message_id"))
            # Every file numbers from 1, so a mere number identifies nothing.
            if own and self.own_id and not self.own_id.isdigit() and own not in self.own_ids:
                self.own_ids.add(own)
                id = f"{self.own_id}/{own}"
            self.conversation.model = as_text(message.get("model") or self.header.get("model"))
            yield from self.conversation.set_time(self.order.readable(_time(message)))
            yield from _message(self.conversation, id, role, message)
            yield from _usage(self.conversation, id, message)


def _name(message: Json) -> str:
    name = as_text(first_of(message, "name", "speaker"))
    return "" if name.lower() in _ROLES else name


def _words(message: Json) -> str:
    content = _content(message)
    calls = [call.get("function") for call in dicts_in(message.get("tool_calls"))]
    others = [
        [block.get(key) for key in ("id", "tool_use_id", "content", "thinking")]
        for block in dicts_in(content)
    ]
    names = [[as_dict(call).get("name"), as_dict(call).get("arguments")] for call in calls]
    return content_text(content) or render([others, names])


def _message(conversation: Conversation, id: str, role: Role, message: Json) -> Iterator[Record]:
    content, name = _content(message), _name(message)
    if role == "tool":
        call_id = as_id(message.get("tool_call_id"))
        failed = message.get("is_error") is True or message.get("status") == "error"
        yield from conversation.result(id, call_id, result_text(content), tool=name, failed=failed)
        return
    thinking = as_text(first_of(message, "reasoning_content", "reasoning"))
    yield from conversation.say(f"{id}#thinking", "assistant", thinking, "thinking")
    content = as_dict(content).get("parts", content)
    for index, block in enumerate(as_list(content) or [content]):
        if isinstance(block, dict):
            yield from conversation.block(part_id(id, index), role, block, speaker=name)
        else:
            yield from conversation.speech(part_id(id, index), role, render(block), speaker=name)
    for index, call in enumerate(
        dicts_in(message.get("tool_calls") or [message.get("function_call")])
    ):
        function = as_dict(call.get("function")) or call
        tool, arguments = as_text(function.get("name")), first_of(function, "arguments", "args")
        yield from conversation.call(f"{id}#call{index}", as_id(call.get("id")), tool, arguments)


def _usage(conversation: Conversation, id: str, holder: Json) -> Iterator[Record]:
    """OpenAI's APIs count cached tokens in the input, and Anthropic's apart."""
    usage = as_dict(holder.get("usage"))
    parts = as_dict(first_of(usage, "prompt_tokens_details", "input_tokens_details"))
    cached = as_count(parts.get("cached_tokens"))
    return conversation.spent(
        id,
        input=as_count(first_of(usage, "prompt_tokens", "input_tokens")) - cached,
        output=first_of(usage, "completion_tokens", "output_tokens"),
        cache_read=cached or usage.get("cache_read_input_tokens"),
        cache_write=usage.get("cache_creation_input_tokens"),
        cache_write_1h=as_dict(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"),
    )


def _whole_conversations(value: Json) -> Iterator[Json]:
    inner = [each for each in dicts_in(_listed(value)) if _listed(each) is not None]
    if not inner:
        yield value
    for each in inner:
        yield from _whole_conversations(each)


class _Generic(JsonFormat):
    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        self._dialogues: dict[str, _Dialogue] = {}  # of loose messages
        self._restarts = 0
        self._instructions: object = None
        self._previous_role: Role | None = None
        self._order = DayOrder(self._times)

    def _times(self) -> Iterator[str]:
        for value in (item.value for item in self.values() if isinstance(item, JsonValue)):
            yield from (as_text(_time(each)) for each in (value, *dicts_in(_listed(value))))

    def values(self) -> Iterator[JsonValue | Problem]:
        """Whole conversations, and loose messages."""
        for item in read_json(self.file):
            if isinstance(item, Problem):
                yield item
            elif isinstance(item.value, dict | list):
                value = {"messages": item.value} if isinstance(item.value, list) else item.value
                yield from (
                    JsonValue(each, item.line, item.array) for each in _whole_conversations(value)
                )
            else:
                yield Problem(f"line {item.line}: expected a message or a list of messages")

    def take(self, item: JsonValue) -> Iterator[Record]:
        value = item.value
        if (listed := _listed(value)) is None:
            if (key := self._conversation_of(item)) not in self._dialogues:
                self._dialogues[key] = _Dialogue(
                    {}, as_id(first_of(value, *_CONVERSATION_KEYS)), self._order
                )
            yield from self._dialogues[key].add(value)
            return
        dialogue = _Dialogue(
            value, as_id(first_of(value, *_CONVERSATION_KEYS, "id", "uuid")), self._order
        )
        for message in listed:
            if isinstance(message, dict):
                yield from dialogue.add(message)
            else:
                yield Problem("a conversation lists something that is not a message")
        yield from dialogue.finish()

    def finish(self) -> Iterator[Record]:
        for dialogue in self._dialogues.values():
            yield from dialogue.finish()

    def pieces(self, items: Iterator[JsonValue]) -> Iterator[Piece]:
        for number, item in enumerate(items):
            key = self._conversation_of(item) if _listed(item.value) is None else f"#{number}"
            name = as_id(first_of(item.value, "title", *_CONVERSATION_KEYS))
            yield Piece.of_json(key, name, item.value)

    def _conversation_of(self, loose: JsonValue) -> str:
        role, content = _role(loose.value), _content(loose.value)
        if role == "system" and self._previous_role is None:
            self._instructions = content
        elif role == "system" != self._previous_role and content == self._instructions:
            self._restarts += 1  # the opening instructions again: another conversation
        self._previous_role = role or self._previous_role
        own_id = as_id(first_of(loose.value, *_CONVERSATION_KEYS))
        return f"={own_id}" if own_id else f"{loose.array}.{self._restarts}"


SOURCE = _Generic.source("generic", 3, _recognises)
