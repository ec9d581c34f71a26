"""A conversation whose texts are named by their turn, and by their place in it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from eventlog.keys import derive_key
from ingest.sources.conversation import Conversation, as_count, fingerprint
from ingest.sources.injections import is_memory_call
from ingest.sources.prompts import ANY_HOST, Prompt, without_plan_orders
from ingest.sources.source import Abandoned, Message, MessageKind, Record, Role
from ingest.sources.tool_calls import full_path
from ingest.sources.tool_text import result_text
from ingest.sources.values import as_dict, as_text, first_of, folder_name

_THINKING = re.compile(r"\s*<(think|thinking-content-\w+)>(.*?)(?:</\1>\s*|\Z)", re.DOTALL)


class Turns(Conversation):
    """For formats that have no ids, or whose copies and forks give the same words new ones.

    A text's place is the number of calls before it, so two programs' records of one session agree
    even if they word a call differently, and a reply that was still growing keeps its id.
    """

    def __init__(self, id: str, *, cwd: str = "", started: object = None, agent: str = "") -> None:
        super().__init__(id, started=started)
        self.scope = agent or id  # conversations with one scope share the turns that they agree on
        self.agent = agent
        self._begun: Counter[str] = Counter()
        self._calls_by_id: dict[str, str] = {}
        self.enter(cwd)
        self.begin()

    def enter(self, cwd: str) -> None:
        self.cwd = full_path(cwd, "") if cwd else self.cwd
        self.project = self.project or folder_name(cwd)

    def begin(self, *marks: object) -> None:
        """Start a turn. `marks` tell it from others; turns with the same ones are counted."""
        name = derive_key(self.scope, *map(str, marks))
        self._begun[name] += 1
        self.turn = derive_key(name, str(self._begun[name]))
        self._calls = 0
        self._texts: Counter[str] = Counter()

    def begin_with(self, text: str, role: str = "user") -> None:
        self.begin(role, mark_of(text))

    def typed(self, text: str, parted: Prompt | None = None, command: str = "") -> Iterator[Record]:
        """What a person typed, or what another agent told a subagent."""
        if text.strip():
            role: Role = "assistant" if self.agent else "user"
            parted = parted or (ANY_HOST.split(text) if "</" in text else Prompt(text))
            id = self._next("prompt", text)
            yield from self.prompt(id, role, without_plan_orders(parted), command=command)

    def reply(self, text: str, kind: MessageKind = "message") -> Iterator[Record]:
        role: Role = "system" if kind == "summary" else "assistant"
        return self.say(self._next(kind, text), role, text, kind)

    def raw_reply(self, text: str) -> Iterator[Record]:
        """As the model wrote it, with any thinking in a tag before it."""
        thinking = _THINKING.match(text)
        yield from self.reply(thinking[2].strip() if thinking else "", "thinking")
        yield from self.reply(text[thinking.end() :] if thinking else text)

    def note(self, text: str, label: str, **metadata: str) -> Iterator[Record]:
        return self.aside(self._next("note", text), text, label, **metadata)

    def name(self, title: object) -> Iterator[Record]:
        text = "" if self.agent else as_text(title)
        return self.title(derive_key("title", self.id, text), text)

    def use(self, call_id: str, tool: str, arguments: object) -> Iterator[Record]:
        """A call whose result comes later."""
        id = self._calls_by_id[call_id] = f"{self.turn}/call{self._calls}"
        self._calls += 1
        return self.call(id, id, _called(tool, arguments), arguments)

    def answer(
        self, call_id: str, output: object, *, failed: bool | None = False, exit_code: object = None
    ) -> Iterator[Record]:
        text = result_text(output)
        call = self._calls_by_id.pop(call_id, None) or self._next("output", text)
        return self.result(f"{call}/result", call, text, failed=failed, exit_code=exit_code)

    def used(
        self,
        tool: str,
        arguments: object,
        output: object = "",
        *,
        failed: bool | None = False,
        exit_code: object = None,
    ) -> Iterator[Record]:
        """A call with its result. `failed` is None if the outcome is not known."""
        yield from self.use("", tool, arguments)
        yield from self.answer("", output, failed=failed, exit_code=exit_code)

    def spent_in_all(
        self, request_id: str, sent: object, output: object, read: object = 0, written: object = 0
    ) -> Iterator[Record]:
        """For a count of the tokens `sent` that includes those read from the cache, or written."""
        uncached = as_count(sent) - as_count(read) - as_count(written)
        return self.spent(
            request_id,
            input=sent if uncached < 0 else uncached,  # some providers leave them out after all
            output=output,
            cache_read=read,
            cache_write=written,
        )

    def _next(self, kind: str, text: str) -> str:
        place = f"{kind}{self._calls}" if text.strip() else "empty"
        self._texts[place] += 1
        return f"{self.turn}/{place}.{self._texts[place]}"


def mark_of(text: str) -> str:
    """Stands for a text in an id. Programs and editors differ in the spaces that they keep."""
    return fingerprint("", " ".join(text.split()), None)


def abandoned(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        yield record
        if isinstance(record, Message):
            yield Abandoned(record.id)


def _called(tool: str, arguments: object) -> str:
    """Some hosts reach all MCP servers through one tool, or join the names with a hyphen."""
    given = as_dict(arguments)
    server = as_text(first_of(given, "server_name", "server"))
    if server and "mcp" in tool.lower():
        return f"{server}:{as_text(first_of(given, 'tool_name', 'toolName')) or tool}"
    joined = tool.replace("-", "_")
    return joined if is_memory_call(joined, None) else tool
