"""Chooses the wing that mined text goes to."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from eventlog.events import MOVED_APART, Moved, WingRenamed, type_name
from eventlog.times import FOREVER
from ingest.mining.job import MineOptions
from ingest.mining.project_files import Project
from ingest.sources.source import Bookmark, Message, Record
from ingest.sources.values import UUID
from projections.catalog.items import Item
from projections.catalog.view import CatalogView
from projections.catalog.wings import Claims
from projections.labels.rooms import KeywordGroups
from projections.store import Store
from projections.visibility import OWNER, present

# A conversation is routed by its opening, so that a huge one need not be held in memory.
OPENING_RECORDS = 60
_LONGEST_PATH = 4096
# Any other name may be a stranger's too: every Slack workspace has its `general`.
_UUID = re.compile(UUID, re.IGNORECASE)
# Conversations, each time with the folders of the projects that they came to name.
Trail = list[tuple[str, dict[str | None, str]]]


class Router:
    def __init__(self, store: Store, options: MineOptions) -> None:
        self._store = store
        self._options = options
        self._wing_keywords = KeywordGroups(options.wing_keywords)
        self._claims: Claims = {}
        self._of_folder, self._renamed = cache(self._wing_of_folder), cache(self._new_name)
        # For each conversation of the transcript being read, by the project that a message names.
        self._routes: dict[str, dict[str | None, str]] = {}
        self._moved: dict[str, str] = {}
        with store.reading() as view:
            self._any_moved = type_name(Moved) in view.totals()

    def wing_of(self, project: Project) -> str:
        """A project whose files are all in one wing stays there."""
        with self._store.reading() as view:
            wings = view.rows(
                "SELECT DISTINCT wing FROM files CROSS JOIN spans USING (key) "
                "WHERE project = ? AND recorded_to = ? AND valid_to = ? LIMIT 2",
                (project.name, FOREVER, FOREVER),
            )
        settled: str | None = wings[0][0] if len(wings) == 1 else None
        return self._options.wing or settled or self._of_folder(str(project.root))

    def wing_at(self, folder: str) -> str:
        """For what belongs with the conversations that were held there."""
        return self._options.wing or self._of_folder(folder)

    def wing_for(self, message: Message, source: str) -> str:
        """For a message that `routing` has yielded."""
        return (
            self._options.wing
            or self._moved.get(message.conversation)
            or self._routes.get(message.conversation, {}).get(message.project)
            or self._renamed(message.project or source)
        )

    def routing(
        self, records: Iterable[Record | Bookmark], trail: Trail
    ) -> Iterator[Record | Bookmark]:
        """Yields a transcript's records, each once its wing is decided.

        `trail` stands for the records before these, and is added to.
        """
        self._routes, self._moved = {}, {}
        if self._options.wing:
            yield from records
            return
        for conversation, folders in trail:
            self._route(conversation, folders, ())
        for stretch in _stretches(records):
            if messages := [record for record in stretch if isinstance(record, Message)]:
                conversation, folders = messages[0].conversation, {}
                routes = self._routes.get(conversation)
                for message in messages:
                    is_known = message.project in folders or message.project in (routes or ())
                    if not is_known and (folder := _project_folder(message)):
                        folders[message.project] = folder
                if folders or routes is None:
                    trail.append((conversation, folders))
                    self._route(conversation, folders, messages)
            yield from stretch

    def _route(
        self, conversation: str, folders: dict[str | None, str], messages: Sequence[Message]
    ) -> None:
        keywords, is_opening = self._options.wing_keywords, conversation not in self._routes
        routes = self._routes.setdefault(conversation, {})
        routes |= {project: self._of_folder(folder) for project, folder in folders.items()}
        may_stay = not routes and bool(_UUID.search(conversation))
        if not (is_opening and (routes or keywords or self._any_moved or may_stay)):
            return
        # A conversation that is stored goes on growing where it is.
        first, stays, was_moved = self._stored_in(conversation, bool(routes), may_stay=may_stay)
        if first and was_moved:
            self._moved[conversation] = first
        elif first and (routes or stays):
            routes[next(iter(routes), None)] = first
        if keywords:
            speech = "\n".join(each.text for each in messages if each.role != "tool")
            if matched := first or self._wing_keywords.best(speech):
                routes[None] = first or self._renamed(matched)

    def _stored_in(self, conversation: str, has_folder: bool, *, may_stay: bool) -> "_Filing":
        name = conversation.encode(errors="replace").decode()
        with self._store.catalog.reading(may_lag=True) as view:  # the last batch is soon enough
            start = _end(view, name, "at, position")
            if not start or not (may_stay or any(item.fate.wing for item in start)):
                return _Filing(start and start.item.wing)
            wing, last = start.item.wing, _end(view, name, "at DESC, position DESC")
            if not last or last.item.wing != wing:
                return _Filing(None if _is_apart(start.item) else wing)
            moved = [item for item in start if item.fate.wing == wing]
            if has_folder:  # a new name for one folder's wing is nothing to another's turns
                moved = [item for item in moved if not _was_only_renamed(view, item)]
            return _Filing(wing, stays=may_stay, was_moved=bool(moved))

    def _wing_of_folder(self, folder: str) -> str:
        with self._store.read(OWNER, present()) as reader:
            return reader.wings.of_folder(folder, self._claims)

    def _new_name(self, wing: str) -> str:
        with self._store.read(OWNER, present()) as reader:
            return reader.wings.renamed(wing)


class _Filing(NamedTuple):
    """Where a stored conversation begins."""

    wing: str | None
    stays: bool = False  # it names no folder, and ends there too
    was_moved: bool = False  # all of it, to that wing


class _End(NamedTuple):
    outermost: Item
    item: Item  # the nearest that was not moved apart, if there is one


def _end(view: CatalogView, conversation: str, order: str) -> _End | None:
    """Of the messages that show, and failing those, of the forgotten ones."""
    sql = f"SELECT key FROM spans WHERE conversation = ? AND (recorded_to = ?) = ? ORDER BY {order}"
    outermost = None
    for is_shown in (True, False):
        for (key,) in view.stream(sql, [conversation, FOREVER, is_shown]):
            if (item := view.item(key)) and (is_shown or item.fate.hidden == "forgotten"):
                outermost = outermost or item
                if not _is_apart(item):
                    return _End(outermost, item)
    return _End(outermost, outermost) if outermost else None


def _was_only_renamed(view: CatalogView, item: Item) -> bool:
    renames = {entry.operation for entry in view.entries_of_type(WingRenamed)}
    others = (entry.payload for entry in item.entries if entry.operation not in renames)
    return not any(isinstance(other, Moved) and other.wing for other in others)


def _is_apart(item: Item) -> bool:
    return any(entry.payload.extra == MOVED_APART for entry in item.entries)


def _project_folder(message: Message) -> str | None:
    """The working folder, or the one above it that the source has named the project after."""
    folder = (message.details.cwd or "")[:_LONGEST_PATH].rstrip("/")
    while folder and folder.rpartition("/")[2] != message.project:
        folder = folder.rpartition("/")[0]
    return folder or None


def _stretches(records: Iterable[Record | Bookmark]) -> Iterator[list[Record | Bookmark]]:
    """Short runs of records, each with the messages of one conversation."""
    held: list[Record | Bookmark] = []
    conversation = None
    try:
        for record in records:
            following = record.conversation if isinstance(record, Message) else conversation
            if following != conversation or len(held) >= OPENING_RECORDS:
                yield held
                held, conversation = [], following
            held.append(record)
    except Exception:  # whatever stopped the source, what it had read is still stored
        yield held
        raise
    yield held
