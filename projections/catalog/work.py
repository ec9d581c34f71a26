"""Conversations, tool calls, token counts and commits, as one caller may see them.

They are read from the details of the messages in sight, so they have no rules of their own.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from msgspec import structs

from eventlog.details import Details, Request
from eventlog.events import ChunkAdded
from eventlog.keys import text_hash
from projections.catalog.items import Item, Revision, details_of, revisions_of
from projections.catalog.paths import is_inside, name_hash, relative_to, spelt_alike
from projections.catalog.records import ALL, COMMIT, Filters, Span
from projections.catalog.view import IN_LIST, listed
from projections.visibility import Visibility

_KEYS_AT_ONCE = 2000
_CALLS_AT_ONCE, _HOUR = 6, 3_600_000_000  # how far before its result a call is sought
_IN_ORDER = "at, position, key"
_BACKWARDS = "at DESC, position DESC, key DESC"


class ToolCall(NamedTuple):
    span: Span  # its first chunk
    tool: str
    command: str | None
    paths: tuple[str, ...]
    changed: tuple[str, ...]  # none if it failed
    folder: str | None
    result: Span | None
    failed: bool | None  # None while it has no outcome
    exit_code: int | None
    earlier_results: tuple[str, ...] = ()  # keys, if its output came in parts
    branch: str | None = None


class Usage(NamedTuple):
    """One request to a model."""

    conversation: str | None
    wing: str
    at: int
    request: Request


class Commit(NamedTuple):
    span: Span  # the first chunk of its message
    commit: str
    author: str | None
    paths: tuple[str, ...]  # relative to `root`
    root: str  # where the project was on the machine that mined it
    renames: tuple[tuple[str, str], ...] = ()  # the old and the new path

    @property
    def written_at(self) -> int:
        """The author's date, which a rebase or an amendment keeps."""
        return self.span.position * 1_000_000


class Session(NamedTuple):
    """As much of a conversation as is in sight."""

    id: str
    assistant: str | None  # the format of its transcript
    spans: list[Span]  # the first chunk of each message of any kind, in order
    details: Mapping[str, Details]  # by key
    calls: list[ToolCall]

    @property
    def wing(self) -> str:
        return self.spans[0].wing

    @property
    def source(self) -> str | None:
        return self.spans[0].source

    @property
    def started_at(self) -> int:
        return self.spans[0].at

    @property
    def ended_at(self) -> int:
        return self.spans[-1].at

    @property
    def title(self) -> Span | None:
        titles = (span for span in self.spans if span.kind == "title")
        return max(titles, key=lambda span: span.recorded_at, default=None)

    @property
    def branch(self) -> str | None:
        """The last one."""
        branches = (self.details[span.key].branch for span in reversed(self.spans))
        return next(filter(None, branches), None)

    @property
    def folder(self) -> str | None:
        """The last one, not counting steps down into a subfolder."""
        folders = [cwd for span in self.spans if (cwd := self.details[span.key].cwd)]
        around = (
            f for f in dict.fromkeys(folders) if f == folders[-1] or is_inside(folders[-1], f)
        )
        return min(around, key=len, default=None)

    @property
    def messages(self) -> int:
        return sum(span.kind == "message" for span in self.spans)

    @property
    def failures(self) -> int:
        return sum(bool(call.failed) for call in self.calls)

    @property
    def files(self) -> list[str]:
        """Those that it changed, in that order, relative to its folder if they are inside it."""
        folder, paths = self.folder, (path for call in self.calls for path in call.changed)
        return list(dict.fromkeys(relative_to(path, folder) for path in paths))


class Work:
    def __init__(self, visibility: Visibility) -> None:
        self._visibility = visibility
        self._view = visibility.view

    def details(self, spans: Iterable[Span]) -> dict[str, Details]:
        """By key."""
        return {span.key: details for span, details in self._with_details(spans)}

    # Conversations

    def session(self, id: str, filters: Filters = ALL) -> Session | None:
        spans = self._first_parts(Filters(wing=filters.wing), "conversation = ?", id)
        if not spans:
            return None
        details = self.details(spans)
        calls = self.calls_among(spans, details)
        return Session(id, self.assistant(spans[0]), spans, details, calls)

    def around(self, span: Span, before: int, after: int) -> Session:
        """Its message, and at most so many others to each side."""

        def side(comparison: str, order: str, count: int) -> list[Span]:
            where = f"conversation = ? AND (at, position, key) {comparison} (?, ?, ?)"
            place = [span.conversation, span.at, span.position, span.key]
            filters = Filters(wing=span.wing, first_parts=True)
            return self._visibility.spans(filters, where, place, order=order, limit=count)

        spans = side("<", _BACKWARDS, before)[::-1] + side(">=", _IN_ORDER, after + 1)
        details = list(self._with_details(each for each in spans if each.kind == "tool_call"))
        by_key = {each.key: own for each, own in details}
        return Session(span.conversation or "", None, spans, by_key, self._calls(details))

    def sessions(self, filters: Filters = ALL) -> Iterator[Session]:
        """Those with a message that fits, the latest first. Each is read when it is reached."""
        wing = self._visibility.access.wing_for(filters.wing)
        wings = (
            [wing] if wing else [w for (w,) in self._view.rows("SELECT DISTINCT wing FROM spans")]
        )
        activity = (self._activity(structs.replace(filters, wing=each)) for each in wings)
        seen = set()
        for _, id in heapq.merge(*activity):
            if id not in seen and (session := self.session(id, filters)):
                seen.add(id)
                yield session

    def session_count(self, filters: Filters = ALL) -> int:
        """How many `sessions` gives."""
        condition, values = self._visibility.scope(filters).sql()
        query = f"SELECT count(DISTINCT +conversation) FROM spans WHERE {condition}"
        return int(self._view.value(query, values))

    def session_ids(self, start: str, filters: Filters = ALL) -> list[str]:
        condition, values = self._visibility.scope(filters).sql(indexed=False)
        rows = self._view.rows(
            f"SELECT DISTINCT conversation FROM spans WHERE conversation BETWEEN ? AND ? "
            f"AND {condition} ORDER BY conversation",
            [start, f"{start}\U0010ffff", *values],
        )
        return [id for (id,) in rows]

    def assistant(self, span: Span) -> str | None:
        """The format of the transcript that it is from."""
        item = self._visibility.item(span.key)
        return item.revision.header.source_format if item and item.revision else None

    def prompts_before(self, span: Span, most: int, filters: Filters = ALL) -> list[Span]:
        """The user's last messages before it, nearest first."""
        return self._visibility.spans(
            Filters(wing=filters.wing, kind="message", first_parts=True),
            "conversation = ? AND (at, position) < (?, ?) AND role = 'user'",
            [span.conversation, span.at, span.position],
            order=_BACKWARDS,
            limit=most,
        )

    def rewound_positions(self, conversation: str) -> set[int]:
        """Those of its turns that were taken back."""
        headers = (revision.header for _, revision in self._abandoned([conversation]))
        return {each.position or 0 for each in headers if each.conversation == conversation}

    def _abandoned(self, conversations: Iterable[str]) -> Iterator[tuple[Item, Revision]]:
        rewinds = f"SELECT DISTINCT key FROM rewinds WHERE conversation_hash {IN_LIST}"
        for (key,) in self._view.rows(rewinds, [listed(map(text_hash, conversations))]):
            item = self._visibility.item(key)
            if item and item.revision and item.fate.hidden == "abandoned":
                yield item, item.revision

    def _activity(self, filters: Filters) -> Iterator[tuple[int, str]]:
        condition, values = self._visibility.scope(filters).sql()
        return self._view.stream(
            f"SELECT -at, conversation FROM spans WHERE +conversation IS NOT NULL AND {condition} "
            "ORDER BY at DESC, conversation",
            values,
        )

    # Tool calls and commits

    def calls(self, filters: Filters = ALL) -> Iterator[ToolCall]:
        """Oldest first."""
        spans = self._with_details(self._first_parts(structs.replace(filters, kind="tool_call")))
        while some := list(islice(spans, _KEYS_AT_ONCE)):
            yield from self._calls(some)

    def calls_among(self, spans: Iterable[Span], details: Mapping[str, Details]) -> list[ToolCall]:
        return self._calls((s, details[s.key]) for s in spans if s.kind == "tool_call")

    def calls_behind(self, spans: Iterable[Span]) -> list[ToolCall]:
        """Those of which these are chunks, and those just before the results among them."""
        messages = {span.key: span for span in spans}.values()
        calls = listed(span.key for span in messages if span.kind == "tool_call")
        results = [(s.conversation, s.at, s.position) for s in messages if s.kind == "tool_result"]
        before = f"""span IN (SELECT span FROM json_each(?) CROSS JOIN span_rows
            WHERE conversation = json_extract(value, '$[0]')
            AND json_extract(value, '$[1]') >= at AND json_extract(value, '$[1]') - {_HOUR} <= at
            AND json_extract(value, '$[2]') - position BETWEEN 1 AND {_CALLS_AT_ONCE})"""
        found = self._first_parts(ALL, f"key {IN_LIST}", calls)
        found += self._first_parts(ALL, f"{before} AND +kind = 'tool_call'", listed(results))
        return self._calls(self._with_details(dict.fromkeys(found)))

    def commits(self, filters: Filters = ALL) -> list[Commit]:
        """Newest first. Of the copies that two checkouts leave in a wing, one."""
        spans = self._first_parts(structs.replace(filters, kind=COMMIT))
        found = self._commits(self._with_details(reversed(spans)))
        return list({(each.span.wing, each.commit, *each.paths): each for each in found}.values())

    def touching(self, name: str, filters: Filters = ALL) -> tuple[list[ToolCall], list[Commit]]:
        """Those that changed a file of this name, in any folder and any case. Oldest first."""
        where = "key IN (SELECT key FROM touches WHERE name_hash = ?)"
        found = list(self._with_details(self._first_parts(filters, where, name_hash(name))))
        calls = self._calls(each for each in found if each[0].kind == "tool_call")
        commits = self._commits(each for each in found if each[0].kind == COMMIT)
        return (
            [call for call in calls if name_hash(name) in map(name_hash, call.changed)],
            [commit for commit in commits if name_hash(name) in map(name_hash, commit.paths)],
        )

    def changing(self, names: Iterable[str], filters: Filters, most: int) -> list[tuple[Span, str]]:
        """The latest calls and commits that changed a file of one of these names, with its path."""
        hashes = set(map(name_hash, names))
        where = f"key IN (SELECT key FROM touches WHERE name_hash {IN_LIST})"
        wanted, values = structs.replace(filters, first_parts=True), [listed(hashes)]
        spans = self._visibility.spans(wanted, where, values, order=_BACKWARDS, limit=most)
        return [
            (span, path)
            for span, details in self._with_details(spans)
            for path in (details.paths if span.kind == COMMIT else details.edited)
            if not details.failed and name_hash(path) in hashes
        ]

    def _calls(self, found: Iterable[tuple[Span, Details]]) -> list[ToolCall]:
        found = list(found)
        keys = listed(details.result for _, details in found if details.result)
        ahead_too = self._first_parts(Filters(with_future=True), f"key {IN_LIST}", keys)
        results = {span.key: span for span in ahead_too}
        calls = []
        for span, details in found:
            result, failed = results.get(details.result or ""), details.failed
            exit_code = details.exit_code
            if result and result.at > self._visibility.when.as_of:  # it was still running
                result = failed = exit_code = None
            calls.append(
                ToolCall(
                    span=span,
                    tool=details.tool or "",
                    command=details.command,
                    paths=_spelt(details.paths, details.cwd),
                    changed=() if failed else _spelt(details.edited, details.cwd),
                    folder=details.cwd,
                    result=result,
                    failed=failed,
                    exit_code=exit_code,
                    earlier_results=details.earlier_results,
                    branch=details.branch,
                )
            )
        return calls

    def _commits(self, found: Iterable[tuple[Span, Details]]) -> list[Commit]:
        commits = []
        for span, details in found:
            root, _, commit = (span.source or "").rpartition("!")
            commits.append(Commit(span, commit, span.speaker, details.paths, root, details.renames))
        return commits

    # Tokens

    def usage(self, filters: Filters = ALL) -> list[Usage]:
        """Each request once, however many forks repeat it. Oldest first."""
        # A request has a time of its own, which may be later than its message's.
        place = Filters(wing=filters.wing, conversation=filters.conversation)
        fullest: dict[str, Usage] = {}
        for usage in (*self._spent(place), *self._rewound(place)):
            request = usage.request
            if request.tokens > fullest.setdefault(request.id, usage).request.tokens:
                fullest[request.id] = usage
        in_time = self._visibility.scope(filters).covers
        found = (usage for usage in fullest.values() if in_time(usage.at))
        return sorted(found, key=lambda usage: (usage.at, usage.request.id))

    def _spent(self, place: Filters) -> Iterator[Usage]:
        if place.conversation:
            spans = self._first_parts(place, "conversation = ?", place.conversation)
        else:
            spans = self._first_parts(place, "key IN (SELECT key FROM spenders)")
        for span, details in self._with_details(spans):
            for request in details.requests:
                yield Usage(span.conversation, span.wing, request.at or span.at, request)

    def _rewound(self, place: Filters) -> Iterator[Usage]:
        """A turn that was taken back is out of sight, but its tokens were spent.

        They count while the conversation is in sight, and go where it is moved.
        """
        wings: dict[str, list[str]] = {}
        for item, revision in self._abandoned(self._conversations(place)):
            header: ChunkAdded = revision.header
            id, requests = header.conversation, item.details.requests
            if not (id and requests) or place.conversation not in (None, id):
                continue
            if id not in wings:
                spans = self._first_parts(ALL, "conversation = ?", id)
                wings[id] = list(dict.fromkeys(span.wing for span in spans))
            for wing in [item.wing] if item.wing in wings[id] else wings[id][:1]:
                if place.wing in (None, wing):
                    said = header.valid_from or revision.recorded_at
                    yield from (Usage(id, wing, each.at or said, each) for each in requests)

    def _conversations(self, place: Filters) -> list[str]:
        if place.conversation:
            return [place.conversation]
        condition, values = self._visibility.scope(place).sql()
        query = f"SELECT DISTINCT +conversation FROM spans WHERE {condition}"
        return [id for (id,) in self._view.rows(query, values) if id]

    def _first_parts(self, filters: Filters, where: str = "", *values: object) -> list[Span]:
        wanted = structs.replace(filters, first_parts=True)
        return self._visibility.spans(wanted, where, values, order=_IN_ORDER)

    def _with_details(self, spans: Iterable[Span]) -> Iterator[tuple[Span, Details]]:
        waiting = iter(spans)
        while some := list(islice(waiting, _KEYS_AT_ONCE)):
            entries = self._view.all_entries_of({span.key for span in some})
            for span in some:
                yield span, details_of(revisions_of(self._visibility.standing(entries[span.key])))


def _spelt(paths: tuple[str, ...], folder: str | None) -> tuple[str, ...]:
    return paths and tuple(dict.fromkeys(spelt_alike(path, folder) for path in paths))
