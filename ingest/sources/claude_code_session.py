"""The state of one speaker's side of a Claude Code session: the main thread, or a subagent."""

import re
from collections.abc import Sequence

from eventlog.keys import derive_key
from ingest.sources.claude_code_queue import PromptQueue
from ingest.sources.conversation import Conversation
from ingest.sources.records import Role
from ingest.sources.values import Json, as_text, folder_name

_POSITIONS_AN_AGENT = 100_000


class Session:
    def __init__(self, id: str, agent: str = "", *, folders: Sequence[str] = ()) -> None:
        self.conversation = Conversation(id)
        self.prompter: Role = "assistant" if agent else "user"
        self.queue = PromptQueue(id)
        self.using_tools = False
        self.last_id = id
        self._agent = agent
        self._folders = folders  # those that hold the transcript
        self._root = ""
        if agent:
            # A subagent shares its parent's session id. A range of its own keeps its messages
            # next to each other.
            slot = 10 + int(derive_key(agent), 16) % 20_000
            self.conversation.position = slot * _POSITIONS_AN_AGENT

    def enter(self, record: Json) -> None:
        if folder := as_text(record.get("cwd")).replace("\\", "/").rstrip("/"):
            self._root = self._root or self._starting_folder(folder)
            inside = folder.startswith(self._root + "/")
            self.conversation.project = folder_name(self._root if inside else folder)
        labels = {"branch": as_text(record.get("gitBranch")), "agent": self._agent}
        self.conversation.metadata = {key: value for key, value in labels.items() if value}

    def _starting_folder(self, cwd: str) -> str:
        """A subagent may start in a subfolder, but is filed under the session's own folder."""
        folder = cwd[:1000] if self._agent else ""
        while folder:
            if re.sub("[^A-Za-z0-9]", "-", folder) in self._folders:
                return folder
            folder = folder.rpartition("/")[0]
        return cwd
