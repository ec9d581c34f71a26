"""Which messages of a transcript were said while capture was off."""

from msgspec import Struct

from ingest.mining.job import MineOptions
from ingest.sources.source import Message


class Surroundings(Struct):
    """What the messages so far have shown."""

    folders: dict[str, str] = {}  # by conversation: where it is now
    dated: set[str] = set()


class Gaps:
    def __init__(self, options: MineOptions, modified: int, known: Surroundings) -> None:
        self._everywhere, self._of_folder = options.leave_out, options.message_pauses
        self._modified = modified
        self._folders, self._dated = known.folders, known.dated

    def holds(self, message: Message) -> bool:
        if self._of_folder is None:
            return message.at is not None and self.holds_time(message.conversation, message.at)
        name = message.conversation
        self._folders[name] = (
            message.details.cwd or self._folders.get(name) or message.project or ""
        )
        if message.at is None:
            return self.holds_time(name, self._modified)
        if not message.inferred:
            self._dated.add(name)
        # Where only the start is dated, it may have been said at any time since.
        return self.holds_time(name, message.at, None if name in self._dated else self._modified)

    def holds_time(self, conversation: str, at: int, latest: int | None = None) -> bool:
        if not (self._of_folder or self._everywhere):
            return False
        own = self._of_folder(self._folders.get(conversation, "")) if self._of_folder else ()
        last = max(at, latest or at)
        return any(start <= last and at < end for start, end in (*self._everywhere, *own))
