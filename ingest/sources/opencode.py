"""A session of opencode or of its fork Kilo Code, and the database that holds them."""

import hashlib
import pickle
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from functools import partial

import msgspec

from ingest.sources.conversation import INJECTED, as_count, ignored, part_id, unknown
from ingest.sources.databases import Database, database_source, object_in, tables_of
from ingest.sources.prompts import ATTACHMENT, PLUGIN
from ingest.sources.source import (
    HEAD_BYTES,
    Appendable,
    Bookmark,
    Ignored,
    Message,
    Problem,
    Record,
    SourceFile,
    StoredSession,
)
from ingest.sources.turns import Turns, abandoned, mark_of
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

FORMAT, VERSION = "opencode", 3
BOOKMARK_BYTES = HEAD_BYTES  # a smaller session is not worth one
_encode = msgspec.msgpack.Encoder().encode
_BOOKKEEPING = (
    *("step-start", "step-finish", "snapshot", "patch", "compaction", "retry", "agent", "file"),
    *("agent-switched", "model-switched", "location-switched", "system"),
)
_COPIED = Ignored("copy of a turn of another session or task")
_FROM_A_TASK = "msg_migrated_"  # Kilo Code's copy has no tokens, and tools' output as the user's
_USERS_CALL = "The following tool was executed by the user"
_NARRATION = ("Called the Read tool with", _USERS_CALL)
_EARLIEST = "0."
_CACHE_IN_INPUT = (_EARLIEST, "1.0.")  # until its messages had a `finish`
_THINKING_IN_OUTPUT = (*_CACHE_IN_INPUT, "1.1.")  # later ones give a total that tells
_UNNAMED = ("New session - ", "Child session - ")
_FAILED = {"completed": False, "error": True}
_SESSION_COLUMNS = {
    "id": "id",
    "parent_id": "parentID",
    "directory": "directory",
    "title": "title",
    "time_created": "created",
    "revert": "revert",
    "version": "version",
}

Entry = tuple[Json, list[Json]]  # a message and its parts
Row = tuple[object, object, object]  # an id, the column that places it, and its JSON


class _Session:
    """A child session is a subagent's, and joins its parent. One found alone may be a person's."""

    def __init__(self, info: Json, has_parent: bool) -> None:
        is_child = has_parent or as_text(info.get("title")).endswith(" subagent)")
        own_id, parent = as_id(info.get("id")) or FORMAT, as_id(info.get("parentID")) * is_child
        cwd, agent = as_text(info.get("directory")), own_id if parent else ""
        self._turns = Turns(parent or own_id, cwd=cwd, started=created(info), agent=agent)
        self._version, self._created = as_text(info.get("version")), created(info)
        self._reverted_from = as_dict(info.get("revert")).get("messageID")
        self._has_begun = self._has_own = self._is_reverted = self._is_users_call = False

    def take(self, message: Json, parts: list[Json], is_copy: bool = False) -> Iterator[Record]:
        # A fork copies every message under a new id, but keeps its time.
        if not self._has_begun:
            self._turns.scope = mark_of(content_text([part.get("text") for part in parts]))
            self._has_begun = True
        self._turns.begin(message.get("role"), created(message) or message.get("id"))
        if self._reverted_from is not None:
            self._is_reverted |= message.get("id") == self._reverted_from
        records = list(self._message(message, parts))
        if is_copy or as_text(message.get("id")).startswith(_FROM_A_TASK):
            return iter([_COPIED])
        self._has_own |= any(isinstance(record, Message) for record in records)
        return abandoned(records) if self._is_reverted else iter(records)

    def finish(self, title: object) -> Iterator[Record]:
        yield from self._turns.finish()
        if self._has_own and not as_text(title).startswith(_UNNAMED):
            yield from self._turns.name(title)

    def _message(self, message: Json, parts: list[Json]) -> Iterator[Record]:
        turns = self._turns
        yield from turns.set_time(created(message))
        model = message.get("modelID") or first_of(as_dict(message.get("model")), "modelID", "id")
        turns.model = "" if self._is_users_call else as_text(model)
        self._is_users_call = any(as_text(each.get("text")) == _USERS_CALL for each in parts)
        turns.enter(_folder_of(message))
        for part in parts:
            yield from _part(turns, message, part)
        # Older versions put a whole turn in one message, and give it only its last step's tokens.
        steps = [part.get("tokens") for part in parts if part.get("type") == "step-finish"]
        for number, tokens in enumerate(dicts_in(steps) or [as_dict(message.get("tokens"))]):
            yield from self._spent(part_id(turns.turn, number), message, tokens)

    def _spent(self, id: str, message: Json, tokens: Json) -> Iterator[Record]:
        """Older versions count as the provider does, so that the figures may overlap."""
        counts = tokens | as_dict(tokens.get("cache"))
        names = ("input", "output", "read", "write", "reasoning", "total")
        sent, output, read, written, thought, total = (as_count(counts.get(n)) for n in names)
        # A fork's copy may be of any version, and of two counts of a request the higher stands.
        version = _EARLIEST if 0 < created(message) < self._created else self._version
        if total:
            has_thought = total == sent + output + read + written
        else:
            is_googles = as_text(message.get("providerID")).startswith("google")
            has_thought = version.startswith(_THINKING_IN_OUTPUT) and not is_googles
        output += 0 if has_thought and thought <= output else thought
        is_early = version.startswith(_CACHE_IN_INPUT) and "finish" not in message and not total
        if is_early and not written:
            return self._turns.spent_in_all(id, sent, output, read)
        return self._turns.spent(
            id, input=sent, output=output, cache_read=read, cache_write=written
        )


def read_session(
    info: Json, entries: list[Entry], has_parent: bool = False, copied: Container[int] = ()
) -> Iterator[Record]:
    """`copied` has the times of the messages that are read with another session."""
    folder = next(filter(None, (_folder_of(message) for message, _ in entries)), "")
    session = _Session({"directory": folder} | info, has_parent)  # early versions name none
    for message, parts in entries:
        yield from session.take(message, parts, created(message) in copied)
    yield from session.finish(info.get("title"))


def created(value: Json) -> int:
    return parse_time(as_dict(value.get("time")).get("created") or value.get("created")) or 0


def _folder_of(message: Json) -> str:
    return as_text(as_dict(message.get("path")).get("cwd"))


def _part(turns: Turns, message: Json, part: Json) -> Iterator[Record]:
    kind, text = as_text(part.get("type")), as_text(part.get("text"))
    if kind == "text" and (part.get("synthetic") or part.get("ignored")):
        label = ATTACHMENT if text.startswith(("<path>", "<file>")) else PLUGIN
        yield from [INJECTED] if text.startswith(_NARRATION) else turns.note(text, label)
    elif kind == "text" and message.get("role") == "user":
        yield from turns.typed(text)
    elif kind == "text":
        yield from turns.reply(text, "summary" if message.get("summary") is True else "message")
    elif kind == "reasoning":
        yield from turns.reply(text, "thinking")
    elif kind == "tool":
        yield from _tool(turns, as_text(first_of(part, "tool", "name")), part.get("state"))
    elif kind == "subtask":
        yield from turns.note(as_text(part.get("prompt")), PLUGIN)
    else:
        yield ignored(kind, "block") if kind in _BOOKKEEPING else unknown(kind, "block", part)


def _tool(turns: Turns, tool: str, state: object) -> Iterator[Record]:
    state = as_dict(state)
    metadata, error = as_dict(state.get("metadata")), state.get("error")
    answers = content_text(as_list(metadata.get("answers"))) if tool == "question" else ""
    output = first_of(state, "output", "content") or as_dict(error).get("message", error)
    yield from turns.used(
        tool,
        state.get("input"),
        "" if answers else output,
        failed=_FAILED.get(as_text(state.get("status"))),
        exit_code=metadata.get("exit"),
    )
    yield from turns.typed(answers)


def from_newer_layout(kind: str, message: Json) -> Entry:
    """A row of `session_message` holds its parts itself."""
    text = first_of(message, "text", "summary")
    parts: list[Json] = [{**message, "type": kind}]
    if kind == "assistant":
        parts = dicts_in(message.get("content"))
    elif kind in ("user", "synthetic", "skill", "compaction"):
        parts = [{"type": "text", "text": text, "synthetic": kind in ("synthetic", "skill")}]
    elif kind == "shell":
        output = as_dict(message.get("output")).get("output", message.get("output"))
        state = {"input": {"command": message.get("command")}, "output": output}
        parts = [{"type": "tool", "tool": "bash", "state": state | {"metadata": message}}]
    return message | {"role": kind, "summary": kind == "compaction"}, parts


# The database


def _is_database(file: SourceFile) -> bool:
    tables = tables_of(file)
    is_laid_out = {"message", "part"} <= tables or "session_message" in tables
    return is_laid_out and not tables.isdisjoint(("session", "session_v2"))


def _stored_sessions(database: Database, file: SourceFile) -> Iterator[StoredSession]:
    tables = [t for t in ("message", "part", "session_message") if database.columns(t)]
    changes = defaultdict(list)
    for table in tables:
        stamp = "max(time_updated)" if "time_updated" in database.columns(table) else "random()"
        for id, *marks in database.rows(
            f"SELECT session_id, count(*), {stamp} FROM {table} GROUP BY session_id"
        ):
            changes[id].append(marks)
    sessions: dict[object, Json] = {id: {"id": id} for id in changes}
    for table in ("session", "session_v2"):
        columns = sorted(database.columns(table) & _SESSION_COLUMNS.keys())
        for row in database.rows(f"SELECT {', '.join(columns)} FROM {table}") if columns else ():
            info = dict(zip(map(_SESSION_COLUMNS.__getitem__, columns), row, strict=True))
            sessions[info.get("id")] = info | {"revert": parse_json(as_text(info.get("revert")))}
    # The oldest first, so that a fork's copies stay with the session that they came from.
    for info in sorted(sessions.values(), key=created):
        rows = partial(_SessionRows, database, tables, info, info.get("parentID") in sessions)
        stamp = str((info, changes[info.get("id")]))
        yield StoredSession(str(info.get("id")), stamp, partial(_read_whole, rows), rows)


def _read_whole(rows: Callable[[], Appendable]) -> Iterator[Record]:
    return (record for record in rows().read(None) if not isinstance(record, Bookmark))


class _SessionRows:
    """A bookmark's offset counts messages. It stands before the last turn, which may yet change."""

    def __init__(self, database: Database, tables: list[str], info: Json, has_parent: bool) -> None:
        def rows(table: str, column: str) -> list[Row]:
            order = "id" if table == "part" else "time_created, id"
            sql = f"SELECT id, {column}, data FROM {table} WHERE session_id = ? ORDER BY {order}"
            return database.rows(sql, info.get("id")) if table in tables else []

        parts = defaultdict(list)
        for part in rows("part", "message_id"):
            parts[part[1]].append(part)
        messages = rows("message", "time_created")
        older = {id for id, _, _ in messages}
        self._entries: list[tuple[Row, list[Row] | None]] = [
            *((row, parts[row[0]]) for row in messages),
            *((row, None) for row in rows("session_message", "type") if row[0] not in older),
        ]
        self._strays = [part for id, some in parts.items() if id not in older for part in some]
        self._session, self._title = _Session(info, has_parent), info.get("title")
        self._start = hashlib.sha256(pickle.dumps(self._session))
        self._hash = self._start.copy()

    def digest(self, offset: int) -> bytes:
        self._hash = self._start.copy()
        for entry in self._entries[:offset]:
            self._hash.update(_encode(entry))
        return self._hash.digest()

    def read(self, after: Bookmark | None) -> Iterator[Record | Bookmark]:
        session = pickle.loads(after.reader) if after else self._session
        start, hash = (after.offset, self._hash) if after else (0, self._start.copy())
        backwards = range(len(self._entries) - 1, start, -1)
        prompts = (n for n in backwards if _entry(*self._entries[n], [])[0].get("role") == "user")
        last_turn, size = next(prompts, start), 0
        for number, entry in enumerate(self._entries[start:], start):
            if number < last_turn:
                hash.update(content := _encode(entry))
                size += len(content)
            elif number == last_turn and (after or size >= BOOKMARK_BYTES):
                yield Bookmark(number, hash.digest(), pickle.dumps(session))
            problems: list[Problem] = []
            yield from session.take(*_entry(*entry, problems))
            yield from problems
        yield from session.finish(self._title)
        problems = []
        for id, _, data in self._strays:
            object_in(data, str(id), problems)
        yield from problems


def _entry(row: Row, parts: list[Row] | None, problems: list[Problem]) -> Entry:
    rows = [row, *(parts or ())]
    message, *own = (object_in(data, str(id), problems) | {"id": id} for id, _, data in rows)
    if parts is None:
        return from_newer_layout(as_text(row[1]), message)
    return message | {"created": row[1]}, own


DATABASE = database_source(FORMAT, VERSION, _is_database, _stored_sessions)
