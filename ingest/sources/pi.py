"""Pi's sessions: a header, then entries that form a tree."""

import re
from collections.abc import Iterator

from eventlog.keys import derive_key
from ingest.sources.conversation import by_user, ignored, unknown
from ingest.sources.exports import Node, branches
from ingest.sources.json_stream import JsonFormat, JsonValue
from ingest.sources.prompts import ATTACHMENT, PLUGIN
from ingest.sources.source import Abandoned, Message, Record, SourceFile
from ingest.sources.turns import Turns, mark_of
from ingest.sources.values import Json, as_dict, as_id, as_list, as_text, content_text, parse_time

_BOOKKEEPING = ("model_change", "thinking_level_change", "custom", "label")
_SUMMARIES = ("compaction", "branch_summary", "compactionSummary", "branchSummary")
_EXTENSIONS = ("custom_message", "hookMessage", "custom")
_ANSWERED = "User answered: "
_EXIT_CODE = re.compile(r"Command exited with code (\d{1,9})\s*$")
# An extension keeps a subagent's session in a folder that is named like its parent's file.
_SUBAGENT_RUN = re.compile(r"Z_([0-9a-f-]{36})/[^/]+/run-\d+/[^/]+$")
# Pi puts the files named on its command line, and a skill's text, before the user's words.
_ATTACHED = re.compile(r'<(file|skill) name="([^"]*)"[^>]*>\r?\n?(.*?)</\1>\s*', re.DOTALL)


def _recognises(file: SourceFile) -> bool:
    return any(
        entry.get("type") == "session" and {"id", "cwd", "timestamp"} <= entry.keys()
        for entry in file.samples
    )


class _Pi(JsonFormat):
    can_resume = True

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        self._turns: Turns | None = None
        self._nodes: dict[str, Node] = {}
        self._texts: dict[str, list[str]] = {}  # the ids of each entry's messages
        self._shells: set[str] = set()
        self._delegated_at: int | None = None  # what is older, a subagent has from its parent

    def take(self, item: JsonValue) -> Iterator[Record]:
        entry = item.value
        if entry.get("type") == "session" or self._turns is None:
            yield from self.finish()
            self.session = as_id(entry.get("id")) or derive_key(str(entry.get("timestamp")))
            cwd, started = as_text(entry.get("cwd")), entry.get("timestamp")
            run = _SUBAGENT_RUN.search(self.file.path.as_posix())
            self._turns = Turns(run[1] if run else self.session, cwd=cwd, started=started)
            self._delegated_at = (parse_time(started) or 0) if run else None
            self._nodes, self._texts = {}, {}
        if entry.get("type") == "session":
            return
        records = list(self._entry(self._turns, entry))
        if "parentId" in entry and (id := as_id(entry.get("id"))):
            self._nodes[id] = Node(as_id(entry["parentId"]), {}, None)
            self._texts[id] = [record.id for record in records if isinstance(record, Message)]
        yield from records

    def finish(self) -> Iterator[Record]:
        if self._turns:
            yield from self._turns.finish()
            _, left = branches(self._nodes, next(reversed(self._nodes), ""))
            yield from (Abandoned(id) for entry in left for id in self._texts[entry])

    def _entry(self, turns: Turns, entry: Json) -> Iterator[Record]:
        message = as_dict(entry.get("message")) or entry
        kind = as_text(message.get("role") or entry.get("type"))
        if kind in _BOOKKEEPING and message is entry:
            yield ignored(kind)
            return
        text = content_text(message.get("content"))
        stamp = entry.get("timestamp") or message.get("timestamp")
        # A fork has its origin's opening and times. Entries get their ids only with an upgrade.
        if not turns.position:
            turns.scope = mark_of(text)
        turns.begin(kind, parse_time(stamp), parse_time(message.get("timestamp")))
        yield from turns.set_time(stamp)
        if self._delegated_at is not None and (parse_time(stamp) or 0) >= self._delegated_at:
            turns.agent = self.session
        if kind == "user":
            yield from _prompt(turns, text)
        elif kind == "assistant":
            yield from self._reply(turns, message)
        elif kind == "toolResult":
            call_id, failed = as_id(message.get("toolCallId")), message.get("isError") is True
            named = _EXIT_CODE.search(text[-100:])
            code = (int(named[1]) if named else None) if failed else 0
            exit_code = code if call_id in self._shells else None
            if message.get("toolName") == "ask_user" and text.startswith(_ANSWERED):
                yield from turns.typed(text.removeprefix(_ANSWERED))
                text = ""
            yield from turns.answer(call_id, text, failed=failed, exit_code=exit_code)
        elif kind == "bashExecution":
            command, code = {"command": message.get("command")}, message.get("exitCode")
            output, ending = message.get("output"), None if message.get("cancelled") else False
            yield from by_user(turns.used("bash", command, output, failed=ending, exit_code=code))
        elif kind in _SUMMARIES:
            yield from turns.reply(as_text(message.get("summary")), "summary")
        elif kind in _EXTENSIONS:
            yield from turns.note(text, PLUGIN)
        elif kind == "session_info":
            yield from turns.name(entry.get("name"))
        else:
            yield unknown(kind, "record", entry)

    def _reply(self, turns: Turns, message: Json) -> Iterator[Record]:
        turns.model, content = as_text(message.get("model")), message.get("content")
        for block in as_list(content) or [as_text(content)]:
            kind = block.get("type") if isinstance(block, dict) else "text"
            if kind == "text":
                yield from turns.reply(content_text(block))
            elif kind == "thinking":
                yield from turns.reply(as_text(block.get("thinking")), "thinking")
            elif kind == "toolCall":
                call_id, tool = as_id(block.get("id")), as_text(block.get("name"))
                self._shells |= {call_id} if tool == "bash" else set()
                yield from turns.use(call_id, tool, block.get("arguments"))
            else:
                yield unknown(kind, "block", block)
        usage = as_dict(message.get("usage"))
        yield from turns.spent(
            turns.turn,
            input=usage.get("input"),
            output=usage.get("output"),
            cache_read=usage.get("cacheRead"),
            cache_write=usage.get("cacheWrite"),
        )


def _prompt(turns: Turns, text: str) -> Iterator[Record]:
    start = 0
    while attached := _ATTACHED.match(text, start):
        label = ATTACHMENT if attached[1] == "file" else PLUGIN
        yield from turns.note(attached[3], label, file=attached[2])
        start = attached.end()
    yield from turns.typed(text[start:])


SOURCE = _Pi.source("pi", 3, _recognises)
