"""The sessions of Cline's CLI: `ID.messages.json`, its manifest `ID.json`, `ID.compaction.json`."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from eventlog.details import Details
from ingest.sources.cline import FORMAT, HISTORY_FILE, SPEAKING, VERSION, Task, output_of
from ingest.sources.cline_screen import Screen
from ingest.sources.json_stream import JsonFormat, JsonValue
from ingest.sources.neighbours import json_beside
from ingest.sources.prompts import Prompt, PromptTags
from ingest.sources.source import Message, Record, Role, SourceFile, Usage, Withdrawn
from ingest.sources.tool_calls import command_line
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

_SHELL, _QUESTION, _SUBMISSION = "run_commands", "ask_question", "submit_and_exit"
_EXIT_CODE = re.compile(r"Command exited with code (-?\d{1,9})")
_RUNS_ON = re.compile(r"The (?:user chose to proceed while|command was still starting or running)")
_DISMISSED = "[User dismissed the question]"
_END_OF_TASK = "Warning: this is a legacy conversation"
# Cline sends these as if they were typed, in the same tag.
_STOCK_PROMPTS = ("[TASK RESUMPTION]", "The user approved switching to act mode.")
# And these with no tag.
_REMINDER = re.compile(
    rf"\[SYSTEM\] |<SYSTEM_NOTICE>|{_END_OF_TASK}"
    r"|Detected \d+ consecutive identical calls|Stopped after \d+/\d+ consecutive mistakes"
)
_TAGS = PromptTags("mode_notice", "hook_context", "system-reminder")
_COMPACTED = "source_message_count"


def _recognises(file: SourceFile) -> bool:
    keys = file.samples[0].keys() if file.samples else set[str]()
    is_named = file.path.name == HISTORY_FILE or file.path.name.endswith(".messages.json")
    is_session = "sessionId" in keys and (is_named or {"agent", "version"} <= keys)
    return "messages" in keys and (is_session or {_COMPACTED, "conversation_id"} <= keys)


class _Sessions(JsonFormat):
    can_split = False

    def take(self, item: JsonValue) -> Iterator[Record]:
        whole, messages = item.value, dicts_in(item.value.get("messages"))
        own = as_id(first_of(whole, "sessionId", "conversation_id")) or FORMAT
        agent = own if whole.get("agent") in ("subagent", "teammate") else ""
        id, path = own.partition("__")[0] if agent else own, self.file.path
        manifest = f"{path.parent.name if agent else path.name.rsplit('.', 2)[0]}.json"
        about = as_dict(json_beside(self.file, path.parent / manifest))
        started = about.get("started_at") or _start_of(id)
        turns = Turns(id, cwd=as_text(about.get("cwd")), started=started, agent=agent)
        turns.branch = as_text(as_dict(as_dict(about.get("metadata")).get("git")).get("branch"))
        if _COMPACTED in whole or path.name.endswith(".compaction.json"):
            return _summaries(turns, messages, whole.get("updated_at"))
        return _Session(turns, about).read(messages)


def _start_of(session: str) -> int:
    """Its id opens with that time."""
    return parse_time(session.partition("_")[0]) or 0


def _summaries(turns: Turns, messages: list[Json], updated: object) -> Iterator[Record]:
    """The rest of what a compaction kept is in the session's own file."""
    for about in (as_dict(each.get("metadata")) for each in messages):
        if text := as_text(about.get("summary")):
            at = about.get("generatedAt")
            turns.scope = mark_of(text)  # a fork carries it over
            turns.begin("summary", at)
            yield from turns.set_time(at or updated)
            yield from turns.reply(text, "summary")


class _Session(Task):
    _is_tagged = False

    def __init__(self, turns: Turns, about: Json) -> None:
        super().__init__(turns, about, Screen(None))
        self._current: Json = {}  # the message being read

    def read(self, messages: list[Json]) -> Iterator[Record]:
        """A fork, a restored checkpoint and an edited prompt each begin a session with copies of
        another's messages. Those keep their ids, so each turn is named by its own."""
        texts = (content_text(each.get("content")) for each in messages)
        # A resumed task's turns keep the names and the tokens that they have in its own file.
        of_task = next((n for n, text in enumerate(texts) if text.startswith(_END_OF_TASK)), 0)
        own_scope, started, has_own = self._turns.scope, _start_of(self._turns.id), False
        for number, message in enumerate(messages):
            if number < of_task:  # Cline stamps them at a later run
                message = message | {"id": None, "ts": None}
            self._current, at = message, parse_time(message.get("ts"))
            self._turns.scope = as_id(message.get("id")) or own_scope
            for record in self.message(message):
                has_own |= isinstance(record, Message) and (at or started) >= started
                if not (isinstance(record, Usage) and number < of_task):
                    yield record
        yield from self._turns.finish()
        if has_own:
            yield from self._turns.name(as_dict(self._about.get("metadata")).get("title"))

    def _request_id(self) -> str:
        return self._turns.turn

    def _parted(self, text: str) -> Prompt:
        prompt = _TAGS.split(text)
        words = prompt.words.lstrip()
        is_typed = "<user_input" in content_text(self._current.get("content"))
        if words.startswith(_STOCK_PROMPTS) or (_REMINDER.match(words) and not is_typed):
            return Prompt("", was_injected=True)
        shown_as = as_dict(self._current.get("metadata")).get("displayRole")
        return prompt._replace(is_notice=shown_as not in (None, "user"))

    def _call(self, call_id: str, tool: str, arguments: object) -> Iterator[Record]:
        if tool == _SHELL and (commands := _commands(arguments)):
            arguments = {"command": commands}
        summary = as_text(as_dict(arguments).get("summary")) if tool == _SUBMISSION else ""
        for record in super()._call(call_id, tool, arguments):
            yield _as_speech(record, "assistant", summary) if summary else record

    def _returned(self, call_id: str, content: object, failed: bool) -> Iterator[Record]:
        if self._open.get(call_id) in SPEAKING:
            yield from super()._returned(call_id, content, failed)
            return
        tool, parts = self._open.pop(call_id, ""), _parts_of(content)
        text = output_of(parts or content)
        errors = [as_text(each.get("error")) for each in parts if each.get("success") is False]
        failed |= bool(errors) or (tool == _QUESTION and text == _DISMISSED)
        codes = (int(found[1]) for error in errors if (found := _EXIT_CODE.match(error)))
        is_done = not any(_RUNS_ON.match(as_text(each.get("result"))) for each in parts)
        code = next(codes, 0 if parts and is_done and not failed else None)
        records = self._turns.answer(
            call_id,
            text,
            failed=failed or (False if is_done else None),
            exit_code=code if tool == _SHELL else None,
        )
        for record in records:
            if failed or not isinstance(record, Message):
                yield record
            elif tool == _SUBMISSION:
                yield Withdrawn(record.id)  # it repeats the summary
            else:
                yield _as_speech(record, "user", text) if tool == _QUESTION else record


def _as_speech(record: Record, role: Role, text: str) -> Record:
    """For what the model or the user said through a tool."""
    if not isinstance(record, Message):
        return record
    had = record.details
    details = Details(model=had.model, branch=had.branch, cwd=had.cwd)
    return replace(
        record, kind="message", role=role, speaker=role, text=text, details=details, call_id=None
    )


def _commands(arguments: object) -> str:
    """One a line. Each is a text, or a program with its `args`."""
    given = as_dict(arguments).get("commands", arguments)
    lines = []
    for each in as_list(given) or [given]:
        command = first_of(each, "command", "cmd") if isinstance(each, dict) else each
        lines.append(command_line([command, *as_list(as_dict(each).get("args"))]))
    return content_text(lines)


def _parts_of(content: object) -> list[Json]:
    """A result for each command, file or query. One alone is written as JSON in a text."""
    if isinstance(content, str) and content.startswith(('{"query":', '[{"query":', '{"text":')):
        content = parse_json(content)
    parts = dicts_in(content) or dicts_in([content])
    return [each for each in parts if not each.keys().isdisjoint(("success", "finishReason"))]


SOURCE = _Sessions.source(FORMAT, VERSION, _recognises)
