"""A subagent's work as its parent's file repeats it, in `progress` records.

They hold its prompt, calls and results under the uuids that they have in its own file, which may be
missing. What it said and thought in between is only there.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ingest.sources.source import Message, Record, Usage
from ingest.sources.values import Json, as_dict, as_id

_SURROUNDINGS = ("sessionId", "cwd", "gitBranch", "timestamp")
_DELEGATING_TOOLS = ("Task", "Agent", "Skill")


def relayed_in(record: Json) -> Json | None:
    """The message in a progress record, as the subagent's own file would have it."""
    data = as_dict(record.get("data"))
    inner = as_dict(data.get("message"))
    if record.get("type") != "progress" or inner.get("type") not in ("user", "assistant"):
        return None
    outer = {key: record[key] for key in _SURROUNDINGS if key in record}
    return outer | inner | {"isSidechain": True, "agentId": data.get("agentId")}


class Delegations:
    """The calls that started subagents. If one was erased, its subagent's work is left out."""

    def __init__(self) -> None:
        self._calls: dict[str, str] = {}  # the id of each one's message
        self._last: str | None = None  # stands in for a call that the file lacks

    def note(self, message: Message) -> None:
        self._last = message.id
        if message.kind == "tool_call" and message.details.tool in _DELEGATING_TOOLS:
            self._calls[message.call_id or ""] = message.id

    def secondhand(self, progress: Json, records: Iterable[Record]) -> Iterator[Record]:
        call = self._calls.get(as_id(progress.get("parentToolUseID")), self._last)
        for each in records:
            if isinstance(each, Message):
                yield replace(each, secondhand=True, part_of=call or each.part_of)
            else:
                yield replace(each, secondhand=True) if isinstance(each, Usage) else each
