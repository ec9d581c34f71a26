"""Codex's tool calls: the model's own, and those that its scripts make."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ingest.sources.codex_scripts import (
    Progress,
    cell_in,
    commands_in,
    interrupts,
    progress_of,
    session_polled_by,
)
from ingest.sources.conversation import Conversation, by_user, ignored, inside
from ingest.sources.injections import is_memory_call, tag_content
from ingest.sources.source import Ignored, Record, Withdrawn
from ingest.sources.tool_calls import command_line, full_path
from ingest.sources.tool_text import render, result_text
from ingest.sources.values import (
    Json,
    as_dict,
    as_id,
    as_list,
    as_text,
    content_text,
    first_of,
    parse_json,
)

# The events that end a call, and the tool that a script names to make it.
ENDINGS = {
    **dict.fromkeys(("CommandExecution", "exec_command_end"), "exec_command"),
    **dict.fromkeys(("FileChange", "patch_apply_end"), "apply_patch"),
    **dict.fromkeys(("McpToolCall", "mcp_tool_call_end"), "mcp"),
}
_HEADER = re.compile(r"Exit code: |Command: |Chunk ID: |Wall time: |Process exited ")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d{1,10})$", re.MULTILINE)
_INTERRUPT = "\x03"
_REFUSAL = re.compile(
    r"(?:patch|exec command) rejected|(?:apply_patch verification|exec_command|write_stdin) failed"
    r"|failed (?:in sandbox|to parse function)|execution error|aborted|unsupported call"
    r"|Script failed"
)
_NESTED_CALL = re.compile(r"\btools\.(mcp(?=__)|\w+)")
_OTHER, _NOTE = "None of the above", "user_note: "  # Codex adds these to a typed answer
_CHANGES = {"add": "Add", "delete": "Delete"}


@dataclass
class _Script:
    """A call of `exec`, whose JavaScript calls the other tools. It waits for their events."""

    call_id: str
    ids: tuple[str, str]  # of the call and of its result
    tool: str
    code: str
    ran: set[str] = field(default_factory=set)


class ToolCalls:
    def __init__(self, conversation: Conversation, id_of: Callable[[str, str], str]) -> None:
        self._conversation = conversation
        self._id_of = id_of
        self._tools: dict[str, str] = {}  # by call id
        self._running: dict[str, str] = {}  # the call that started each process, by session id
        self._polls: dict[str, str] = {}  # the session id of each `write_stdin` that is waiting
        self._interrupts: dict[str, str] = {}  # a command's call, and the one that sent it Ctrl-C
        self._cells: dict[str, tuple[str, str]] = {}  # a slow script's command and code, by cell id
        self._waits: dict[str, str] = {}  # the cell id of each `wait` that is waiting
        self._records_commands = False  # as events, which then tell how a slow one ended
        self._script: _Script | None = None
        self._has_scripts = False
        self._recalls = False  # the last script read memory, so its late output is left out too

    def call(self, item: Json) -> Iterator[Record]:
        kind, call_id = as_text(item.get("type")), as_id(item.get("call_id"))
        name = as_text(item.get("name")) or kind.removesuffix("_call")
        if (namespace := as_text(item.get("namespace"))) not in ("", "functions"):
            name = f"{namespace.rstrip('_')}__{name}"
        arguments = first_of(item, "arguments", "input", "action", "revised_prompt")
        id = self._id_of("call", call_id or render(arguments))
        self._tools[call_id] = name
        if name in ("write_stdin", "wait"):
            self._note_poll(call_id, as_dict(parse_json(as_text(arguments)) or arguments))
        if name == "exec" and call_id and isinstance(arguments, str) and "tools." in arguments:
            yield from self.give_up()
            self._script = _Script(call_id, (id, self._id_of("result", call_id)), name, arguments)
            self._has_scripts, self._recalls = True, is_memory_call(name, arguments)
        elif name == "wait" and self._recalls:
            yield from self._conversation.recall(id, call_id)
        else:
            yield from self._conversation.call(id, call_id, name, arguments)
            if not call_id and (status := item.get("status")) in ("completed", "failed"):
                yield from self._conversation.ended(call_id, failed=status == "failed")

    def output(self, item: Json) -> Iterator[Record]:
        call_id, text = as_id(item.get("call_id")), _output_text(item.get("output"))
        failed, code = _ending(item.get("output"), text)
        if self._script and self._script.call_id == call_id:
            yield from self._end_script(self._script, text, failed)
            return
        id = self._id_of("result", call_id or text)
        slow = self._cells.pop(self._waits.pop(call_id, ""), None)
        if slow and failed is False and not self._records_commands:
            yield from self._continue(id, call_id, text, *slow, is_late=True)
            return
        if command := self._slow_command(call_id, text, has_ended=code is not None):
            code = None if command in self._interrupts else code
            if call_id == command or failed is not None or not text.rstrip().endswith("Output:"):
                yield from self._conversation.continued(id, call_id, text, command, code)
                return
        yield from self._conversation.result(id, call_id, text, failed=failed, exit_code=code)
        if self._tools.get(call_id) == "request_user_input":
            yield from inside(id, self._conversation.say(f"{id}#reply", "user", _answers_in(text)))

    def _note_poll(self, call_id: str, arguments: Json) -> None:
        if (cell := as_id(arguments.get("cell_id"))) in self._cells:
            self._waits[call_id] = cell
        elif command := self._running.get(session := as_id(arguments.get("session_id"))):
            self._polls[call_id] = session
            if _INTERRUPT in as_text(arguments.get("chars")):
                self._interrupts.setdefault(command, call_id)

    def _slow_command(self, call_id: str, text: str, *, has_ended: bool) -> str | None:
        """The call that started the process, if this output is of one that outlasted its call."""
        session, running = self._polls.pop(call_id, ""), _RUNNING.search(_header(text))
        if running and self._tools.get(call_id) == "exec_command":
            self._running[running[1]] = call_id
            return call_id
        if has_ended:
            return self._running.pop(session, None)
        command = self._running.get(session, "")
        if not running and self._interrupts.get(command) == call_id:  # it was not delivered
            del self._interrupts[command]
        return command if running else None

    def ending(self, event: Json, *, is_replayed: bool) -> Iterator[Record]:
        kind, call_id = as_text(event.get("type")), as_id(first_of(event, "call_id", "id"))
        tool, arguments, text, failed = _as_call(ENDINGS[kind], event)
        conversation, code = self._conversation, event.get("exit_code")
        is_stopped = call_id in self._interrupts  # so it neither passed nor failed
        if is_stopped or event.get("source") in ("user_shell", "unified_exec_interaction"):
            yield ignored(kind, "event")
        elif call_id in self._tools:
            yield from conversation.ended(call_id, failed=failed, exit_code=code)
        elif is_replayed and call_id.startswith("exec-") and not self._has_scripts:
            # A subagent replays these without their scripts, whose ids they have in its parent.
            yield Ignored("call of the session that this one was forked from")
        else:
            self._tools[call_id] = tool
            self._records_commands |= tool == "exec_command"
            self._recalls |= is_memory_call(tool, arguments)
            ids = self._id_of("event", call_id), self._id_of("event result", call_id)
            outer: tuple[str | None, ...] = (None, None)
            if script := self._script:
                # The first takes the script's ids, which a store may know already.
                ids, outer = ids if script.ran else script.ids, script.ids
                yield from [Withdrawn(ids[1])] * (not script.ran)
                script.ran.add(ENDINGS[kind])
            yield from inside(outer[0], conversation.call(ids[0], call_id, tool, arguments))
            result = conversation.result(ids[1], call_id, text, failed=failed, exit_code=code)
            yield from inside(outer[1], result)

    def typed(self, text: str) -> Iterator[Record]:
        """A command that the user ran with `!`."""
        command, result = (tag_content(text, name).strip("\n") for name in ("command", "result"))
        id = self._id_of("typed", text)
        yield from by_user(self._conversation.call(id, id, "shell", {"command": command}))
        code = _ending(result, result)[1]
        yield from self._conversation.result(f"{id}#result", id, result, exit_code=code)

    def give_up(self) -> Iterator[Record]:
        """On a script that has no output. At the end of a file it may yet get one."""
        if self._script:
            yield from self._end_script(self._script, "", None)

    def _end_script(self, script: _Script, text: str, failed: bool | None) -> Iterator[Record]:
        self._script, conversation = None, self._conversation
        self._cells.pop(cell_in(text) or "", None)  # their ids are used again
        unseen = set(_NESTED_CALL.findall(script.code)) - script.ran - {"write_stdin"}
        if script.ran and (self._recalls or not (failed or unseen)):
            yield Ignored("script whose calls are stored")
            return
        call, result = (f"{id}#script" if script.ran else id for id in script.ids)
        runs = commands_in(script.code) if "exec_command" in unseen else {}
        records = conversation.call(call, script.call_id, script.tool, script.code, runs=runs)
        yield from inside(script.ids[0], records)
        command, code = self._running.get(session_polled_by(script.code) or ""), None
        if command and failed is False and not self._records_commands:
            if interrupts(script.code):
                self._interrupts.setdefault(command, script.call_id)
            results = self._continue(result, script.call_id, text, command, script.code)
        else:
            if runs and not failed:
                progress = self._note(progress_of(script.code, text), script.call_id, script.code)
                failed, code = failed if progress.has_ended else None, progress.exit_code
            results = conversation.result(
                result, script.call_id, text, failed=failed, exit_code=code
            )
        yield from inside(script.ids[1], results)

    def _continue(
        self, id: str, call_id: str, text: str, command: str, script: str, *, is_late: bool = False
    ) -> Iterator[Record]:
        """More output of a script's command."""
        progress = self._note(progress_of(script, text, is_late=is_late), command, script)
        if command in self._interrupts:
            progress = Progress()
        yield from self._conversation.continued(id, call_id, text, command, progress.exit_code)
        if progress.has_ended and progress.exit_code is None:
            yield from self._conversation.ended(command)

    def _note(self, progress: Progress, command: str, script: str) -> Progress:
        if progress.cell:
            self._cells[progress.cell] = command, script
        if progress.session:
            self._running[progress.session] = command
        if progress.has_ended:
            self._running = {id: its for id, its in self._running.items() if its != command}
        return progress


def _answers_in(output: str) -> str:
    """The options that the user chose, and the notes that they typed."""
    questions = as_dict(as_dict(parse_json(output)).get("answers")).values()
    given = (as_dict(question).get("answers") for question in questions)
    answers = [content_text(each) for some in given for each in as_list(some) or [some]]
    own = [answer.removeprefix(_NOTE) for answer in answers if answer != _OTHER]
    return content_text(own) or content_text(answers)


def _as_call(tool: str, event: Json) -> tuple[str, object, str, bool]:
    """The tool, the arguments and the output that an event tells of, and whether it failed."""
    failed = event.get("success") is False or event.get("status") in ("failed", "declined")
    text = as_text(event.get("aggregated_output"))
    text = text or content_text([event.get("stdout"), event.get("stderr")])
    if tool == "exec_command":
        cwd = as_text(event.get("cwd"))
        command = command_line(event.get("command"))
        return tool, {"cmd": command, "workdir": full_path(cwd, "") if cwd else None}, text, failed
    if tool == "apply_patch":
        return tool, _patch(as_dict(event.get("changes"))), text, failed
    call, outcome = as_dict(event.get("invocation")) or event, as_dict(event.get("result"))
    result, error = as_dict(outcome.get("Ok")) or outcome, outcome.get("Err") or event.get("error")
    text = result_text(result.get("content")) or render(result.get("structuredContent") or error)
    name = f"mcp__{as_text(call.get('server'))}__{as_text(call.get('tool'))}"
    return name, call.get("arguments"), text, bool(failed or error or result.get("isError"))


def _patch(changes: Json) -> str:
    lines = ["*** Begin Patch"]
    for path, value in changes.items():
        change = as_dict(value)
        lines.append(f"*** {_CHANGES.get(as_text(change.get('type')), 'Update')} File: {path}")
        if moved := as_text(change.get("move_path")):
            lines.append(f"*** Move to: {moved}")
        lines.append(as_text(first_of(change, "unified_diff", "content")).removesuffix("\n"))
    return content_text([*lines, "*** End Patch"])


def _output_text(output: object) -> str:
    """Output is text, blocks, or either of them encoded as JSON once more."""
    if isinstance(output, str) and output.startswith(('{"output"', '[{"type"', '[{"text"')):
        decoded = parse_json(output) or {}
        wrapped = as_dict(decoded).get("output") if "metadata" in decoded else None
        return as_text(wrapped) or content_text(decoded) or output
    return result_text(first_of(as_dict(output), "content", "output") or output)


def _header(text: str) -> str:
    return text[:20_000].partition("\nOutput:")[0] if _HEADER.match(text) else ""


def _ending(output: object, text: str) -> tuple[bool | None, object]:
    """Whether a call failed, or None while it runs, and its exit code."""
    if isinstance(output, str) and output.startswith('{"output"'):
        return False, as_dict(as_dict(parse_json(output)).get("metadata")).get("exit_code")
    if code := _EXIT_CODE.search(header := _header(text)):
        return False, int(code[1])
    if _RUNNING.search(header):
        return None, None
    return as_dict(output).get("success") is False or bool(_REFUSAL.match(text)), None
