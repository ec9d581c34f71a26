"""What Cline and Roo Code showed of a task, which they keep in `ui_messages.json`.

It has each request's tokens. And it stayed whole where older versions of Roo Code cut the turns
after the first prompt out of a long task's history.
"""

import re
from collections.abc import Iterator

from ingest.sources.values import (
    Json,
    as_dict,
    as_text,
    dicts_in,
    first_of,
    parse_json,
    parse_time,
)

_REQUEST = "api_req_started"
_TOOLS = {
    **dict.fromkeys(("newFileCreated", "editedExistingFile"), "write_to_file"),
    **dict.fromkeys(("listFilesTopLevel", "listFilesRecursive"), "list_files"),
    "appliedDiff": "apply_diff",
}
_ARGUMENTS = ("path", "regex", "query", "mode", "diff")
_WITH_CONTENT = ("write_to_file", "new_task")  # that of any other tool is its result
_HUMP = re.compile(r"(?=[A-Z])")
# A request is shown as its blocks, joined.
_NEXT_BLOCK = re.compile(r"\n\n(?=<environment_details>|\[TASK RESUMPTION\]|\[ERROR\] You did not)")


class Screen:
    def __init__(self, entries: object) -> None:
        self._entries = dicts_in(entries)
        self.requests = [_fields(each) | {"ts": each.get("ts")} for each in self._of_kind(_REQUEST)]

    @property
    def is_subtask(self) -> bool:
        """Known only once it has handed its result back."""
        return any(_fields(each).get("tool") == "finishTask" for each in self._of_kind("tool"))

    def messages(self, after: int, until: int) -> Iterator[Json]:
        """The turns shown after a prompt and up to that time, in the history's own shape."""
        reply: Json = {}
        sent: Json = {}  # a request that got no reply is sent again, with more in it
        for entry in self._entries:
            if not after < (parse_time(entry.get("ts")) or 0) <= until:
                continue
            if _kind(entry) == _REQUEST:
                yield from [reply] if reply else ()
                request = as_text(_fields(entry).get("request"))
                if reply or sent:
                    blocks = _NEXT_BLOCK.split(request.replace("] Result:\n\n", "] Result:\n", 1))
                    sent = {"role": "user", "content": blocks, "ts": entry["ts"]}
                reply = {}
            elif block := _block(entry):
                yield from [sent] if sent else ()
                blocks = [*reply.get("content", ()), block]
                reply, sent = {"role": "assistant", "content": blocks, "ts": entry["ts"]}, {}
        yield from filter(None, (reply, sent))

    def _of_kind(self, kind: str) -> Iterator[Json]:
        return (each for each in self._entries if _kind(each) == kind)


def _kind(entry: Json) -> str:
    return as_text(first_of(entry, "say", "ask"))


def _fields(entry: Json) -> Json:
    return as_dict(parse_json(as_text(entry.get("text"))))


def _block(entry: Json) -> Json | None:
    """What the model said or did, if the entry shows that."""
    kind, text = _kind(entry), as_text(entry.get("text"))
    if not text:
        return None
    if kind in ("text", "reasoning"):
        return {"type": kind, "text": text}
    if entry.get("partial") or not (call := _call(kind, text, _fields(entry))):
        return None
    return {"type": "tool_use", "id": entry["ts"], "name": call[0], "input": call[1]}


def _call(kind: str, text: str, fields: Json) -> tuple[str, Json] | None:
    match kind:
        case "command":
            return "execute_command", {"command": text}
        case "completion_result":
            return "attempt_completion", {"result": text}
        case "followup":
            return "ask_followup_question", fields or {"question": text}
        case "browser_action_launch":
            return "browser_action", {"url": text}
        case "browser_action":
            return kind, fields
        case "use_mcp_server":
            names = {"server_name": fields.get("serverName"), "tool_name": fields.get("toolName")}
            return "use_mcp_tool", names | {"arguments": fields.get("arguments")}
        case "tool" if (shown := as_text(fields.get("tool"))) not in ("", "finishTask"):
            tool = _TOOLS.get(shown) or _HUMP.sub("_", shown).lower()
            kept = (*_ARGUMENTS, "content") if tool in _WITH_CONTENT else _ARGUMENTS
            return tool, {name: fields[name] for name in kept if name in fields}
    return None
