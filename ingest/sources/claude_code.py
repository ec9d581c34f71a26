"""Claude Code's session files."""

import re
from collections.abc import Generator, Iterator
from pathlib import Path

from msgspec.structs import replace

from eventlog.keys import derive_key
from ingest.sources.claude_code_progress import Delegations, relayed_in
from ingest.sources.claude_code_prompts import (
    CLARIFICATION,
    asides_in,
    interjection_in,
    prompt_in,
    queued_form,
    reply_in,
    without_reminders,
)
from ingest.sources.claude_code_session import QueuedPrompt, Rewinds, Thread
from ingest.sources.claude_code_tasks import BackgroundCommands
from ingest.sources.claude_code_titles import TITLE_KEYS, Titles
from ingest.sources.conversation import aside_id, ignored, inside, part_id, unknown
from ingest.sources.injections import tag_content
from ingest.sources.json_stream import JsonFormat, JsonValue
from ingest.sources.prompts import PASTED, Prompt
from ingest.sources.saved_outputs import whole_output
from ingest.sources.source import (
    Abandoned,
    Ignored,
    Message,
    Piece,
    Problem,
    Record,
    SourceFile,
    Withdrawn,
)
from ingest.sources.tool_text import result_text
from ingest.sources.unfinished import failed_by_notice
from ingest.sources.values import Json, as_dict, as_id, as_text, content_text, parse_json, text_mark

_BOOKKEEPING = {
    "file-history-snapshot": "messageId",
    "summary": "leafUuid",
    "ai-title": "sessionId",
    "custom-title": "sessionId",
    "queue-operation": "sessionId",
    "permission-mode": "sessionId",
    "last-prompt": "sessionId",
}
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (\d{1,9})\b")
_COMMAND = re.compile("<command-|<bash-")
_NO_PROMPT = Prompt("")
_SUMMARY = "This session is being continued from a previous conversation"
# Known to hold nothing but the host's own text, or what another record has too.
_SILENT_RECORDS = re.compile(
    r"api-request.*|file-history-.*|agent-(name|color|setting)|.*-(state|link|snapshot|latch)"
    r"|progress|call-started|declined-call|tools-used|last-prompt|(permission-)?mode|compact_boundary|tag"
    r"|started|relocated|bridge-session|content-replacement|speculation-accept"
)
_SILENT_NOTICES = re.compile(
    r"api_.*|.*(error|_boundary|_fallback|_status|_start)|stop_hook_summary|turn_duration|init"
    r"|informational|memory_saved|scheduled_task_fire|agents_killed|permission_retry"
)
_SILENT_ATTACHMENTS = re.compile(
    r"(async_)?hook_.*|.*_(reminder|reminder_sent|delta|listing|change|notice|snapshot|style)"
    r"|(plan|auto)_mode.*|ultra.*|.*(skill|skills|memory|memories|_file_reference|_status|_usd)"
    r"|environment|model|date|(session|team)_context|instructions|command_permissions|todo"
    r"|token_usage|agent_mention|already_read_file|max_turns_reached|structured_output"
)


def _recognises(file: SourceFile) -> bool:
    """The first line nearly always tells, which spares the samples."""
    first = parse_json(file.head[: file.head.find("\n") + 1])
    return _is_own(as_dict(first)) or any(map(_is_own, file.samples))


def _is_own(record: Json) -> bool:
    kind, message = as_text(record.get("type")), as_dict(record.get("message"))
    if kind in ("user", "assistant") and ("content" in message or "role" in message):
        return True
    if "parentUuid" in record and ("sessionId" in record or "isSidechain" in record):
        return True
    return kind in _BOOKKEEPING and _BOOKKEEPING[kind] in record


class _ClaudeCode(JsonFormat):
    can_resume = True

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        self._sessions: dict[tuple[str, str], Thread] = {}
        self._current: Thread | None = None
        self._rewinds = Rewinds()
        self._texts: dict[str, int] = {}  # a hash of the text under each id so far
        self._titles = Titles()
        self._delegations = Delegations()
        self._background = BackgroundCommands()
        self._already_stored: list[str] = []
        self._attached: set[str] = set()
        self._is_prompt = False

    def finish(self) -> Iterator[Record]:
        for session in self._sessions.values():
            for prompt in session.queue.undelivered():
                yield from self._queued(session, prompt)
            yield from map(Abandoned, session.queue.delivered)
            yield from session.conversation.finish()
        yield from self._titles.records(next(iter(self._sessions.values()), None))
        yield from self._rewinds.branches()

    def take(self, item: JsonValue) -> Iterator[Record]:
        """Read one record, and note where it hangs in the session's tree."""
        self._already_stored, self._is_prompt = [], False
        record, ids, spoken = item.value, [], item.value.get("type") == "assistant"
        is_message = spoken or record.get("type") == "user"
        results = (self._message if is_message else self._record)(record, item.line)
        for result in _unforked(record, results) if "forkedFrom" in record else results:
            if isinstance(result, Message):
                digest = text_mark(result.text)
                if self._texts.get(result.id, digest) != digest:
                    # The same uuid for other words: keep both.
                    result = replace(result, id=derive_key(result.id, result.text))
                if result.id in self._texts:
                    yield Ignored("repeated record")
                    continue
                self._texts[result.id] = digest
                if not result.secondhand:  # a subagent's work is no part of the tree
                    ids.append(result.id)
                    spoken |= result.kind != "attachment"
                    self._delegations.note(result)
                yield from self._background.joined(result)
            elif not (isinstance(result, Withdrawn) and result.id in self._texts):
                yield result
        if uuid := as_id(record.get("uuid")):
            parent = as_id(record.get("parentUuid") or record.get("logicalParentUuid"))
            ids += self._already_stored
            spoken |= bool(self._already_stored) or self._is_prompt
            self._rewinds.add(uuid, parent, ids, prompt=self._is_prompt, spoken=spoken)
            self._titles.place(uuid, self._current)

    def pieces(self, items: Iterator[JsonValue]) -> Iterator[Piece]:
        session = ""
        unplaced: list[Json] = []  # titles and snapshots name no session, and precede their own
        for item in items:
            unplaced.append(item.value)
            named = _session_id(item.value)
            session = named or session
            if named or "message" in item.value:
                yield from (Piece.of_json(session, session, record) for record in unplaced)
                unplaced.clear()
        yield from (Piece.of_json(session, session, record) for record in unplaced)

    def _record(self, record: Json, line: int) -> Iterator[Record]:
        """Any but a message."""
        kind = as_text(record.get("type"))
        attachment = as_dict(record.get("attachment"))
        if kind in TITLE_KEYS:
            owner = self._session(record) if record.get("sessionId") else self._current
            self._titles.note(record, owner)
        elif kind == "queue-operation":
            yield from self._queue_row(record)
        elif attachment.get("type") == "queued_command":
            yield from self._queued_attachment(record, attachment)
        elif attachment:
            yield from self._attachment(record, attachment)
        elif kind == "system":
            yield from self._notice(record)
        elif relayed := relayed_in(record):
            yield from self._delegations.secondhand(record, self._relayed(relayed, line))
        else:
            yield unknown(kind, "record", None if _SILENT_RECORDS.fullmatch(kind) else _own(record))

    def _relayed(self, record: Json, line: int) -> Iterator[Record]:
        if not as_id(record.get("uuid")):  # nothing would match it with the subagent's own copy
            yield Ignored("subagent progress without an id", unread=True)
            return
        parent = self._current
        yield from self._message(record, line)
        self._current = parent

    def _enter(self, record: Json) -> Generator[Record, None, Thread]:
        session = self._session(record)
        session.enter(record)
        yield from session.conversation.set_time(record.get("timestamp"))
        return session

    def _attachment(self, record: Json, attachment: Json) -> Iterator[Record]:
        kind = as_text(attachment.get("type"))
        if (asides := asides_in(attachment)) is None:
            yield unknown(
                kind, "attachment", not _SILENT_ATTACHMENTS.fullmatch(kind) and attachment
            )
            return
        session = yield from self._enter(record)
        # After a compaction the same files are attached again.
        digest = derive_key(session.conversation.id, str(asides))
        if digest in self._attached or not any(aside.text for aside in asides):
            yield ignored(kind, "attachment")
            return
        self._attached.add(digest)
        id = f"{as_id(record.get('uuid')) or digest}#attached"
        yield from session.conversation.prompt(id, "user", Prompt("", tuple(asides)))

    def _notice(self, record: Json) -> Iterator[Record]:
        kind, text = as_text(record.get("subtype")), as_text(record.get("content"))
        if kind not in ("local_command", "away_summary"):
            holds_text = kind and not _SILENT_NOTICES.fullmatch(kind)
            yield unknown(f"system {kind}", "record", text) if holds_text else ignored("system")
            return
        session = yield from self._enter(record)
        id = f"{as_id(record.get('uuid')) or derive_key(session.last_id, text)}#notice"
        if kind == "away_summary":
            yield from session.conversation.say(id, "system", text, "summary")
        elif text.startswith("<"):
            command, prompt = tag_content(text, "command-name")[:100], prompt_in(text, {})
            yield from session.conversation.prompt(id, session.prompter, prompt, command=command)
        else:
            yield ignored("system")

    def _session(self, record: Json) -> Thread:
        if not (id := _session_id(record)):
            opening = content_text(as_dict(record.get("message")).get("content"))
            stamp = as_id(record.get("uuid") or record.get("timestamp"))
            id = self._current.conversation.id if self._current else derive_key(stamp, opening)
        agent = as_text(record.get("agentId")) or "subagent"
        key = (id, agent if record.get("isSidechain") is True else "")
        if key not in self._sessions:
            self._sessions[key] = Thread(*key, folders=self.file.path.parts[-6:-1])
        self._current = self._sessions[key]
        return self._current

    def _message(self, record: Json, line: int) -> Iterator[Record]:
        content = as_dict(record.get("message")).get("content")
        if not isinstance(content, str | list):
            yield Problem(f"line {line}: a {record['type']} record without message content")
            return
        if record.get("isApiErrorMessage") or record["message"].get("model") == "<synthetic>":
            yield Ignored("API error or notice")
            return
        session = yield from self._enter(record)
        conversation = session.conversation
        blocks = list(map(_block, content)) if isinstance(content, list) else [_block(content)]
        kinds = [block.get("type") for block in blocks]
        uuid = as_id(record.get("uuid")) or derive_key(session.last_id, _outline(blocks))
        session.last_id = uuid
        opening = as_text(blocks[0].get("text")) if blocks and record["type"] == "user" else ""
        if record.get("isCompactSummary") or opening.startswith(_SUMMARY):
            yield from conversation.say(uuid, "system", content_text(blocks), "summary")
        elif record["type"] == "user":
            yield from self._user_blocks(session, record, uuid, blocks, "tool_result" in kinds)
        else:
            yield from self._reply(session, record, uuid, blocks)
        session.using_tools = "tool_use" in kinds or "tool_result" in kinds

    def _reply(
        self, session: Thread, record: Json, uuid: str, blocks: list[Json]
    ) -> Iterator[Record]:
        conversation, usage = session.conversation, as_dict(record["message"].get("usage"))
        session.queue.note_reply()
        conversation.model = as_text(record["message"].get("model"))
        for index, block in enumerate(blocks):
            if block.get("name") in ("Bash", "PowerShell"):
                session.shells.add(as_id(block.get("id")))
            yield from conversation.block(part_id(uuid, index), "assistant", block)
        request = session.request_id(record)
        if usage:
            yield from conversation.spent(
                request,
                input=usage.get("input_tokens"),
                output=usage.get("output_tokens"),
                cache_read=usage.get("cache_read_input_tokens"),
                cache_write=usage.get("cache_creation_input_tokens"),
                cache_write_1h=as_dict(usage.get("cache_creation")).get(
                    "ephemeral_1h_input_tokens"
                ),
            )

    def _user_blocks(
        self, session: Thread, record: Json, uuid: str, blocks: list[Json], has_result: bool
    ) -> Iterator[Record]:
        conversation = session.conversation
        role = session.prompter
        texts = [as_text(block.get("text")) for block in blocks]
        prompts, queued = [prompt_in(text, record) if text else _NO_PROMPT for text in texts], None
        if not has_result:
            whole = "\n".join(filter(None, map(queued_form, texts)))
            session.request = ("", "")
            conversation.model = ""
            is_typed = any(map(_has_words, prompts))
            if not is_typed:
                queued = session.queue.disown(whole, if_typed=not record.get("isMeta"))
            if role == "user" and whole and not record.get("isMeta"):
                is_notice = all(p.is_notice for p in prompts if _has_words(p))
                self._is_prompt = not is_notice and not any(map(_COMMAND.match, texts))
                self._already_stored = session.queue.start_turn(uuid, whole)
        for index, (block, text, prompt) in enumerate(zip(blocks, texts, prompts, strict=True)):
            id = part_id(uuid, index)
            if block.get("type") == "tool_result":
                yield from self._tool_result(session, record, id, block)
            elif not text or block.get("type", "text") != "text":
                yield from conversation.block(id, role, block)
            elif text.startswith("<bash-input>"):
                command = tag_content(text, "bash-input")
                yield from conversation.call(id, "typed", "Bash", {"command": command})
            elif text.startswith(("<bash-stdout>", "<bash-stderr>")):
                output = yield from whole_output(self.file, tag_content(text, "bash-stdout"))
                output = content_text([output, tag_content(text, "bash-stderr")])
                code = parse_json(tag_content(text, "bash-exit-code"))
                yield from conversation.result(id, "typed", output, tool="Bash", exit_code=code)
            elif self._already_stored:
                yield Ignored("copy of a queued prompt")
                if prompt.is_notice:  # earlier versions could take it for a second one
                    asides = (aside_id(id, number) for number in range(len(prompt.asides)))
                    yield from map(Withdrawn, (id, *asides))
            else:
                command = tag_content(text, "command-name")[:100] if prompt.was_injected else ""
                yield from inside(queued, conversation.prompt(id, role, prompt, command=command))
                yield from self._interjection(session, record, text)

    def _tool_result(self, session: Thread, record: Json, id: str, block: Json) -> Iterator[Record]:
        written = result_text(block.get("content", block.get("text")))
        output = yield from whole_output(self.file, without_reminders(written))
        output, reply = reply_in(output, block, record)
        call_id, summary = as_id(block.get("tool_use_id")), record.get("toolUseResult")
        ending = _ending(block, output, summary) if call_id in session.shells else {}
        if ending.get("is_running"):
            self._background.start(call_id, output, summary)
        conversation = session.conversation
        yield from conversation.block(id, "tool", block | {"content": output} | ending)
        if reply:
            yield from inside(id, conversation.speech(f"{id}#reply", "user", reply))
        elif CLARIFICATION in written:  # earlier versions took it for one
            yield Withdrawn(f"{id}#reply")
        yield from self._interjection(session, record, written)

    def _interjection(self, session: Thread, record: Json, text: str) -> Iterator[Record]:
        if typed := interjection_in(text):
            yield from self._taken_in(session, typed, prompt_in(typed, {}), record.get("timestamp"))

    def _queue_row(self, record: Json) -> Iterator[Record]:
        session = self._session(record)
        operation, timestamp = record.get("operation"), record.get("timestamp")
        raw = content_text(record.get("content"))
        # A slash command is written out in full when it runs.
        is_command = raw.startswith("/") and "/" not in raw.split(maxsplit=1)[0][1:]
        text, content = "" if is_command else queued_form(raw), prompt_in(raw, record)
        prompt = None
        if operation == "enqueue" and text:
            queued = session.queue.enqueue(text, timestamp, content)
            # Outside tool use it starts the next turn at once, under a uuid that forks share.
            prompt = queued if session.using_tools else None
        elif operation == "remove" and (text or not raw):
            prompt = session.queue.remove(text, timestamp, content)
        elif operation == "dequeue":
            session.queue.dequeue()
        elif operation == "popAll":
            for withdrawn in session.queue.withdraw():
                if not withdrawn.stored:
                    yield from self._queued(session, withdrawn)
                yield from map(Abandoned, withdrawn.ids)
        yield from self._queued(session, prompt)

    def _queued_attachment(self, record: Json, attachment: Json) -> Iterator[Record]:
        raw, marks = content_text(attachment.get("prompt")), record | attachment
        is_meta = record.get("isMeta") or attachment.get("isMeta")
        marks["isMeta"] = is_meta or attachment.get("commandMode", "prompt") != "prompt"
        content, text = prompt_in(raw, marks), queued_form(raw)
        session = self._session(record)
        session.enter(record)
        timestamp = record.get("timestamp") or attachment.get("timestamp")
        queued = None if _has_words(content) else session.queue.disown(text, if_typed=True)
        if text and not queued and (content.words or content.asides):
            yield from self._taken_in(session, raw, content, timestamp)
            return
        id = f"{as_id(record.get('uuid')) or derive_key(session.last_id, raw)}#queued"
        yield from session.conversation.set_time(timestamp)
        yield from inside(queued, session.conversation.prompt(id, session.prompter, content))

    def _taken_in(
        self, session: Thread, raw: str, content: Prompt, timestamp: object
    ) -> Iterator[Record]:
        prompt = session.queue.attach(queued_form(raw), timestamp, content)
        yield from self._queued(session, prompt)
        self._already_stored = prompt.ids

    def _queued(self, session: Thread, prompt: QueuedPrompt | None) -> Iterator[Record]:
        if prompt is None or prompt.stored:
            yield ignored("queue-operation")
            return
        prompt.stored = True
        yield from session.conversation.set_time(prompt.timestamp)
        yield from session.conversation.prompt(prompt.id, session.prompter, prompt.content)


def _block(block: object) -> Json:
    return {"type": "text", "text": block} if isinstance(block, str) else as_dict(block)


def _has_words(prompt: Prompt) -> bool:
    return bool(prompt.words) or any(aside.label == PASTED for aside in prompt.asides)


def _own(record: Json) -> Json:
    """Without the folder, whose name may hold a space."""
    return {key: value for key, value in record.items() if key != "cwd"}


def _unforked(record: Json, records: Iterator[Record]) -> Iterator[Record]:
    """A fork made through the SDK renames every record, and notes the name that it had."""
    uuid = as_id(record.get("uuid"))
    original = as_id(as_dict(record.get("forkedFrom")).get("messageUuid"))
    for each in records:
        if original and isinstance(each, Message) and original != uuid == each.id.split("#")[0]:
            yield Withdrawn(each.id)
            each = replace(each, id=each.id.replace(uuid, original, 1), part_of=each.id)
        yield each


def _ending(block: Json, output: str, summary: object) -> Json:
    """Claude Code names the code of a failure. Otherwise it is 0, unless the command was let go."""
    if block.get("is_error") is True:
        named = _EXIT_CODE.match(output)
        return {"exit_code": int(named[1]) if named else None}
    noted = as_dict(summary)  # a subagent's results have none
    is_noted = noted.get("interrupted") or noted.get("backgroundTaskId")
    if is_noted or (not noted and failed_by_notice(output) is None):
        return {"is_running": True}
    return {"exit_code": None if noted.get("returnCodeInterpretation") else 0}


def _session_id(record: Json) -> str:
    return as_id(record.get("sessionId") or record.get("session_id"))


def _outline(blocks: list[Json]) -> str:
    """What tells apart records that lack a uuid."""
    keys = ("text", "thinking", "id", "name", "input", "tool_use_id", "content")
    values = (block.get(key) for block in blocks for key in keys)
    return "\n".join(content_text(v) if isinstance(v, list) else result_text(v) for v in values)


def folder_of_memory(path: Path) -> str | None:
    """Claude Code keeps its notes on a project beside that project's sessions."""
    folders = (each.parent for each in path.parents[:3] if each.name == "memory")
    for folder in (each for each in folders if each.parent.name == "projects"):
        for session in sorted(folder.glob("*.jsonl")):
            samples = SourceFile.alone(session).samples if session.is_file() else []
            if cwd := next((as_text(each.get("cwd")) for each in samples if "cwd" in each), ""):
                return cwd.replace("\\", "/").rstrip("/")
    return None


SOURCE = _ClaudeCode.source("claude-code", 7, _recognises)
