"""Which conversation a title in a Claude Code file belongs to."""

from collections.abc import Iterator
from typing import NamedTuple

from eventlog.keys import derive_key
from ingest.sources.claude_code_session import Thread
from ingest.sources.conversation import inside
from ingest.sources.source import Ignored, Record, Withdrawn
from ingest.sources.values import Json, as_id, as_text

TITLE_KEYS = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}


class _Title(NamedTuple):
    text: str
    thread: Thread | None
    leaf: str  # the last record that it sums up, if nothing else names its session


class Titles:
    """A `summary` record is often about an earlier session, which lies in another file."""

    def __init__(self) -> None:
        self._titles: dict[str, _Title] = {}
        self._threads: dict[str, Thread | None] = {}  # by the uuid of each record

    def place(self, uuid: str, thread: Thread | None) -> None:
        self._threads.setdefault(uuid, thread)

    def note(self, record: Json, thread: Thread | None) -> None:
        text = as_text(record.get(TITLE_KEYS[record["type"]]))
        leaf, session = as_id(record.get("leafUuid")), as_id(record.get("sessionId"))
        title = _Title(text, thread, "" if session else leaf)
        self._titles.setdefault(derive_key("title", leaf or session, text), title)

    def records(self, first: Thread | None) -> Iterator[Record]:
        """For the end of the file, since a leaf may follow its summary."""
        for id, (text, thread, leaf) in self._titles.items():
            if leaf and leaf not in self._threads:
                yield Ignored("title of a conversation in another file")
                yield Withdrawn(id, unless_with=leaf)
            else:
                owner = self._threads.get(leaf) or thread or first or Thread(id)
                yield from inside(leaf, owner.conversation.title(id, text))
