"""Claude Code's background commands, whose end only a later notification tells.

One that is still waiting where the file ends does not count: Claude Code kills its commands when it
exits, and on Windows that reads as a failure with code 1.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ingest.sources.injections import tag_content
from ingest.sources.prompts import AGENT
from ingest.sources.source import Message, Outcome, Record
from ingest.sources.values import as_dict, as_id

_TASK_ID = re.compile(r"^Command .* with ID: (\w+)", re.MULTILINE)
_ENDING = re.compile(r'" (?:failed with exit code|completed \(exit code) (\d{1,9})\)?\.?\Z')
_KILL = re.compile(r"\b(?:p?kill|killall|taskkill|Stop-Process|fuser -k)\b", re.IGNORECASE)
# 128 and a signal that stops a server. A crash, such as 134 or 139, is a failure.
_STOPPED = (129, 130, 137, 143)


class BackgroundCommands:
    def __init__(self) -> None:
        self._calls: dict[str, str] = {}  # by task id: older notifications name no call
        self._doubtful: set[str] = set()  # those that ran while something was killed

    def start(self, call_id: str, output: str, summary: object) -> None:
        named = _TASK_ID.search(output[-2000:])
        if task := as_id(as_dict(summary).get("backgroundTaskId")) or (named and named[1]):
            self._calls[task] = call_id

    def joined(self, message: Message) -> Iterator[Record]:
        """The message, and any outcome that it tells of. It is then that command's result."""
        if self._calls and _KILL.search(message.details.command or ""):
            self._doubtful.update(self._calls)
        if outcome := self._outcome_in(message):
            yield from (replace(message, continues=outcome.call_id), outcome)
        else:
            yield message

    def _outcome_in(self, message: Message) -> Outcome | None:
        if not self._calls or (message.kind, message.speaker) != ("attachment", AGENT):
            return None
        task = tag_content(message.text, "task-id")
        ending = _ENDING.search(tag_content(message.text, "summary"))
        if task not in self._calls or not ending:
            return None
        call_id, code = self._calls.pop(task), int(ending[1])
        if code in _STOPPED or (code and task in self._doubtful):
            return None
        return Outcome(message.conversation, call_id, code != 0, code)
