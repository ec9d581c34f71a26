"""What every source does alike: number the messages, carry times over, pair calls and results."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from eventlog.details import Details, Request
from eventlog.keys import derive_key
from ingest.sources import injections
from ingest.sources.checkouts import Checkouts
from ingest.sources.injections import without_recall
from ingest.sources.prompts import ANY_HOST, ATTACHMENT, HOST, Prompt
from ingest.sources.source import (
    Ignored,
    Message,
    MessageKind,
    Outcome,
    Record,
    Role,
    Usage,
    Withdrawn,
)
from ingest.sources.tool_calls import call_details
from ingest.sources.tool_text import reference, render, result_text
from ingest.sources.unfinished import failed_by_notice, starts_in_background
from ingest.sources.values import (
    Json,
    as_dict,
    as_id,
    as_text,
    content_text,
    dicts_in,
    first_of,
    parse_json,
    parse_time,
)

RECALLED = Ignored("recalled memory")
INJECTED = Ignored("injected text")
_TEXTLESS = ("image", "image_url", "input_image", "input_audio", "redacted_thinking", "flag")
_POSITIONS_AN_AGENT = 100_000
_MOST_TOKENS = 10**12
_PROSE = re.compile(r"\S\s+\S|[\u0e00-\u0eff\u3040-\u9fff]{2}")
_TEXT_KEYS = ("text", "content", "message")


def ignored(kind: object, what: str = "record") -> Ignored:
    return Ignored(f"{as_text(kind)[:60] or 'untyped'} {what}")


def unknown(kind: object, what: str, value: object) -> Ignored:
    """For a type that the reader does not know. The report names it if it holds text."""
    pending: list[tuple[str, object]] = [("", value)]
    while pending:
        key, item = pending.pop()
        if isinstance(item, dict):
            pending += item.items()
        elif isinstance(item, list):
            pending += ((key, each) for each in item)
        elif isinstance(item, str) and item and (key in _TEXT_KEYS or _PROSE.search(item, 0, 500)):
            return replace(ignored(kind, what), unread=True)
    return ignored(kind, what)


def as_count(value: object) -> int:
    number = value if type(value) is int else value and _as_integer(value)
    return number if type(number) is int and 0 < number < _MOST_TOKENS else 0


def _as_integer(value: object) -> int | None:
    """A tool in between may have made it a float or a string."""
    number = parse_json(value) if isinstance(value, str) and len(value) < 20 else value
    if isinstance(number, float) and number.is_integer():
        return int(number)
    return number if type(number) is int else None


def part_id(record_id: str, index: int) -> str:
    """A record's first text carries the record's own id."""
    return f"{record_id}#{index}" if index else record_id


def aside_id(turn_id: str, number: int) -> str:
    return f"{turn_id}#aside{number}"


def ids_of(turn_id: str, prompt: Prompt) -> list[str]:
    """Those of the messages that `Conversation.prompt` makes of it."""
    numbers = range(0 if prompt.words.strip() else 1, len(prompt.asides))
    return [turn_id, *(aside_id(turn_id, number) for number in numbers)]


def fingerprint(role: str, text: str, at: int | None) -> str:
    """A turn's content, whatever line endings, accents and outer space it was saved with.

    A format without ids derives each from this and the id before, so conversations share ids only
    while they agree.
    """
    words = unicodedata.normalize("NFC", text.replace("\r\n", "\n").strip())
    return derive_key(role, words, str(at or ""))


def opening_is_complete(times: list[int | None]) -> bool:
    """A dated first turn is enough to name a conversation. "hi" alone is not."""
    return len(times) >= 2 or any(times)


class Conversation:
    """Makes the records of one conversation. Call `finish` after its last message."""

    def __init__(self, id: str, *, project: str | None = None, started: object = None) -> None:
        self.id = id
        self.project = project
        self.room: str | None = None
        self.metadata: dict[str, str] = {}  # given to every message from now on
        self.model = self.branch = self.cwd = ""  # likewise
        self.checkouts: Checkouts | None = None  # if `branch` is to follow them
        self.position = 0  # of the last message
        self._started = self._at = parse_time(started)
        self._inferred = True
        self._tools: dict[str, str | None] = {}  # by call id; None for a memory tool
        self._undecided: dict[str, list[Record]] = {}
        self._commands: dict[str, bool] = {}  # with no result yet: whether in the background

    def give_to(self, agent: str) -> None:
        """To a subagent under its parent's id. A range of its own keeps its messages together."""
        self.metadata = {"agent": agent}
        self.position = (10 + int(derive_key(agent), 16) % 20_000) * _POSITIONS_AN_AGENT

    def set_time(self, value: object) -> Iterator[Record]:
        """Date the next messages. Without a time of their own they take the one before."""
        at = parse_time(value)
        self._inferred = at is None
        if at is not None:
            self._at = at
            self._started = self._started or at
        elif value:
            yield Ignored("unreadable time (message kept)")

    def say(
        self,
        id: str,
        role: Role,
        text: str,
        kind: MessageKind = "message",
        *,
        speaker: str = "",
        **metadata: str,
    ) -> Iterator[Record]:
        model = self.model if role == "assistant" and not speaker else ""
        details = Details(model=model or None, branch=self.branch or None, cwd=self.cwd or None)
        return self._message(id, role, text, kind, speaker, metadata, details)

    def aside(
        self, id: str, text: str, label: str, *, part_of: str | None = None, **metadata: str
    ) -> Iterator[Record]:
        """Text that came in a turn but that its speaker did not write. `label` is its speaker."""
        records = self.say(id, "system", text, "attachment", speaker=label, **metadata)
        return inside(part_of, records)

    def prompt(
        self, id: str, role: Role, prompt: Prompt, *, speaker: str = "", **metadata: str
    ) -> Iterator[Record]:
        """The typed words take the turn's id. Without any, the first aside does."""
        yield from [INJECTED] * prompt.was_injected
        before = self.position
        if prompt.is_notice:
            yield from self.aside(id, prompt.words, HOST)
        else:
            yield from self.say(id, role, prompt.words, "message", speaker=speaker, **metadata)
        for number, (label, text, details) in enumerate(prompt.asides):
            own, outer = (id, None) if self.position == before else (aside_id(id, number), id)
            yield from self.aside(own, text, label, part_of=outer, **details)
        if self.position == before:
            yield Withdrawn(id)

    def _message(
        self,
        id: str,
        role: Role,
        text: str,
        kind: MessageKind,
        speaker: str,
        metadata: dict[str, str],
        details: Details,
        call_id: str | None = None,
    ) -> Iterator[Record]:
        words = without_recall(text)
        is_empty = not words or words.isspace()
        if len(words) != len(text):
            yield from _recalled(id) if is_empty else [RECALLED]
        if is_empty:
            return
        self.position += 1
        yield Message(
            id=id,
            conversation=self.id,
            position=self.position,
            role=role,
            speaker=speaker or role,
            text=words,
            kind=kind,
            at=self._at,
            inferred=self._inferred,
            project=self.project,
            room=self.room,
            metadata=self.metadata | (metadata and {k: v for k, v in metadata.items() if v}),
            details=details,
            call_id=call_id,
        )

    def spent(
        self,
        request_id: str,
        *,
        input: object = 0,
        output: object = 0,
        cache_read: object = 0,
        cache_write: object = 0,
        cache_write_1h: object = 0,
    ) -> Iterator[Record]:
        """The tokens of one request, after its messages. `input` leaves out the cached ones.

        The id must be the same in a fork, and differ from that of any other request anywhere.
        """
        request = Request(
            id=request_id,
            at=self._at,
            model=self.model or None,
            input_tokens=as_count(input),
            output_tokens=as_count(output),
            cache_read_tokens=as_count(cache_read),
            cache_write_tokens=as_count(cache_write),
            cache_write_1h_tokens=min(as_count(cache_write_1h), as_count(cache_write)),
        )
        if request.tokens:
            yield Usage(self.id, request)

    def title(self, id: str, text: str) -> Iterator[Record]:
        """A title stands before the first message, whenever it was written."""
        if text.strip():
            yield Message(
                id=id,
                conversation=self.id,
                position=0,
                role="system",
                speaker="system",
                text=text,
                kind="title",
                at=self._started,
                inferred=True,
                project=self.project,
            )

    def call(
        self, id: str, call_id: str, tool: str, arguments: object, *, runs: Json | None = None
    ) -> Iterator[Record]:
        """`runs` has the arguments of a shell's call, if this is a script that makes one."""
        if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
            parsed = parse_json(arguments)  # or free text that happens to open with a brace
            arguments = arguments if parsed is None else parsed
        yield from self._undecided.pop(call_id, ())
        if injections.is_memory_call(tool, arguments):
            yield from self.recall(id, call_id)
            return
        self._tools[call_id] = tool
        text = "\n".join(filter(None, (tool, render(arguments))))
        details = call_details(tool, arguments, self.cwd)
        if runs:
            run = call_details("shell", runs, self.cwd)
            details = replace(details, command=run.command, cwd=run.cwd).merged(run)
        details = replace(details, model=self.model or None, branch=self.branch or None)
        if details.command:
            self._commands[call_id] = starts_in_background(arguments)
            if self.checkouts:
                self.checkouts.note_call(call_id, details.command, details.cwd or "", self.cwd)
        records = self._message(id, "tool", text, "tool_call", "", {}, details, call_id)
        if injections.may_be_memory_call(tool):
            self._undecided[call_id] = list(records)  # its result will tell
        else:
            yield from records

    def recall(self, id: str, call_id: str) -> Iterator[Record]:
        """Leaves out a call that reads memory, and later its result."""
        self._tools[call_id] = None
        return _recalled(id)

    def result(
        self,
        id: str,
        call_id: str,
        text: str,
        *,
        tool: str = "",
        failed: bool | None = False,
        exit_code: object = None,
    ) -> Iterator[Record]:
        """`failed` is None if the tool is still running. An exit code but 0 is a failure."""
        name = self._tools.get(call_id, tool)
        call = self._undecided.pop(call_id, [])
        if (
            name is None
            or injections.is_memory_call(name, None)
            or injections.is_memory_result(name, text)
        ):
            yield from _recalled(id, *(each.id for each in call if isinstance(each, Message)))
            return
        yield from call
        if self.checkouts:
            self.branch = self.checkouts.branch_in(call_id, text) or self.branch
        in_background = self._commands.pop(call_id, None)
        if in_background and not (failed or exit_code):
            failed = exit_code = None
        elif in_background is False and failed is False and exit_code is None:
            failed = failed_by_notice(text)
        outcomes = list(self.ended(call_id, failed=failed, exit_code=exit_code))
        metadata = {"error": "true" * any(outcome.failed for outcome in outcomes)}
        details = Details(branch=self.branch or None, cwd=self.cwd or None, tool=name or None)
        yield from self._message(id, "tool", text, "tool_result", "", metadata, details, call_id)
        yield from outcomes

    def continued(
        self, id: str, call_id: str, text: str, command: str, exit_code: object = None
    ) -> Iterator[Record]:
        """A result that holds a part of the output of the call `command`, and maybe its end."""
        if self._tools.get(command, "") is None:
            yield from _recalled(id)
            return
        if self.checkouts and call_id != command:
            self.branch = self.checkouts.branch_in(command, text) or self.branch
        outcomes = list(self.ended(command, failed=None, exit_code=exit_code))
        error = {"error": "true"} if any(outcome.failed for outcome in outcomes) else {}
        for record in self.result(id, call_id, text, failed=None if call_id == command else False):
            if isinstance(record, Message):
                record = replace(record, continues=command, metadata=record.metadata | error)
            yield record
        yield from outcomes

    def ended(
        self, call_id: str, *, failed: bool | None = False, exit_code: object = None
    ) -> Iterator[Outcome]:
        """For an outcome that the source records apart from the call's result."""
        code = _as_integer(exit_code)
        code = code if code is not None and abs(code) < 2**32 else None
        if failed is not None or code is not None:
            yield Outcome(self.id, call_id, bool(failed or code), code)

    def block(self, id: str, role: Role, block: Json, *, speaker: str = "") -> Iterator[Record]:
        """One content block in the shape of Anthropic's API, which several formats share."""
        kind = as_text(block.get("type"))
        if kind == "text" and len(block) == 2 and isinstance(plain := block.get("text"), str):
            yield from self.speech(id, role, plain, speaker=speaker)  # by far the commonest
            return
        tool, source = as_text(block.get("name")), as_dict(block.get("source"))
        if kind.endswith("tool_use"):
            if server := as_text(block.get("server_name") or block.get("integration_name")):
                tool = f"{server}:{tool}" if server not in tool else tool
            yield from self.call(id, as_id(block.get("id")), tool, block.get("input"))
        elif kind.endswith("tool_result"):
            if block.keys().isdisjoint(("content", "text")) and (
                (other := unknown(kind, "block", block)).unread
            ):
                yield other
            text = result_text(block.get("content", block.get("text")))
            failed = None if block.get("is_running") else block.get("is_error") is True
            call_id = as_id(block.get("tool_use_id"))
            code = block.get("exit_code")
            yield from self.result(id, call_id, text, tool=tool, failed=failed, exit_code=code)
        elif call := as_dict(block.get("functionCall")):
            call_id = as_id(first_of(call, "id", "name"))
            yield from self.call(id, call_id, as_text(call.get("name")), call.get("args"))
        elif reply := as_dict(block.get("functionResponse")):
            text, call_id = result_text(reply.get("response")), as_id(first_of(reply, "id", "name"))
            failed = "error" in as_dict(reply.get("response"))
            yield from self.result(id, call_id, text, failed=failed)
        elif kind in ("thinking", "reasoning") or block.get("thought") is True:
            text = as_text(block.get("thinking") or block.get("text"))
            yield from self.say(id, "assistant", text, "thinking")
        elif kind in ("document", "search_result", "file", "input_file"):
            text = as_text(source.get("data")) if source.get("type") == "text" else ""
            text = content_text([text, *map(block.get, ("text", "content")), source.get("content")])
            name = as_text(first_of(block, "title", "filename"))
            yield from (
                self.aside(id, text, ATTACHMENT, file=name) if text else [ignored(kind, "block")]
            )
        elif isinstance(words := block.get("text", block.get("refusal")), str):
            yield from self.speech(id, role, words, speaker=speaker)
            cited = [as_dict(c.get("details")) | c for c in dicts_in(block.get("citations"))]
            links = "\n".join(dict.fromkeys(filter(None, map(reference, cited))))
            yield from self.aside(f"{id}#citations", links, "citation", part_of=id)
        else:
            yield unknown(kind, "block", None if kind in _TEXTLESS else block)

    def speech(self, id: str, role: Role, text: str, *, speaker: str = "") -> Iterator[Record]:
        """A turn in a format that has no tags of its own, but may be a copy of a host's."""
        if role == "user" and "</" in text:
            return self.prompt(id, role, ANY_HOST.split(text), speaker=speaker)
        return self.say(id, role, text, speaker=speaker)

    def finish(self) -> Iterator[Record]:
        for records in self._undecided.values():
            yield from records
        self._undecided.clear()


def inside(id: str | None, records: Iterable[Record]) -> Iterator[Record]:
    """Marks messages as parts of the one with this id."""
    if not id:
        return iter(records)
    return (replace(r, part_of=id) if isinstance(r, Message) and r.id != id else r for r in records)


def by_user(records: Iterable[Record]) -> Iterator[Record]:
    """For a call that the user made, as with `!`. No model wrote it."""
    for record in records:
        if isinstance(record, Message):
            record = replace(record, details=replace(record.details, model=None))
        yield record


def _recalled(*ids: str) -> Iterator[Record]:
    for id in ids:
        yield RECALLED
        yield Withdrawn(id)
