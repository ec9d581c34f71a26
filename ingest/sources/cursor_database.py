"""Cursor's chats in the editor's `state.vscdb`. Its login token lies in the same file."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from eventlog.errors import InvalidInputError
from eventlog.keys import derive_key
from ingest.sources.checkouts import Checkouts
from ingest.sources.conversation import unknown
from ingest.sources.cursor_agent import FORMAT, folder_of_slug
from ingest.sources.databases import Database, database_source, object_in, opened, tables_of
from ingest.sources.neighbours import path_of, workspace_folder
from ingest.sources.prompts import ATTACHMENT, HOST
from ingest.sources.source import Message, Problem, Record, SourceFile, StoredSession
from ingest.sources.tool_text import render
from ingest.sources.turns import Turns, abandoned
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

_CHAT = "composerData:"
_OLD_PANEL = "workbench.panel.aichat.view.aichat.chatdata"
_WITH_PREFIX = "FROM cursorDiskKV WHERE key >= ?1 || ':' AND key < ?1 || ';'"
_USER, _ASSISTANT = (1, "user"), (2, "ai")
_FAILED = {"completed": False, "error": True}
# The editor's own notes on a call, which the model never wrote.
_NOT_ARGUMENTS = ("parsingResult", "requestedSandboxPolicy", "options", "effectiveUri")


def _recognises(file: SourceFile) -> bool:
    if "cursorDiskKV" in (tables := tables_of(file)):
        return True
    if "ItemTable" not in tables:
        return False
    with opened(file) as database:
        return bool(_item(database, _OLD_PANEL))


def _item(database: Database, key: str) -> Json:
    sql = "SELECT value FROM ItemTable WHERE key = ?"
    rows = database.rows(sql, key) if database.columns("ItemTable") else []
    return object_in(rows[0][0], key, []) if rows else {}


class _Chats:
    def __init__(self, database: Database, file: SourceFile) -> None:
        self._database, self._file = database, file
        self._parents: dict[str, str] = {}  # of subagents' chats

    def sessions(self) -> Iterator[StoredSession]:
        for tab in dicts_in(_item(self._database, _OLD_PANEL).get("tabs")):
            id = as_id(tab.get("tabId")) or derive_key(render(tab))
            chat = {"name": tab.get("chatTitle"), "createdAt": tab.get("lastSendTime")}
            read = partial(self._conversation, id, chat, dicts_in(tab.get("bubbles")), [])
            yield StoredSession(id, render(tab), read)
        if not self._database.columns("cursorDiskKV"):
            return
        stamps = {}
        for (key,) in self._database.rows(f"SELECT key {_WITH_PREFIX}", "composerData"):
            id, chat = str(key).removeprefix(_CHAT), self._chat(str(key), [])
            self._parents |= dict.fromkeys(map(as_id, as_list(chat.get("subagentComposerIds"))), id)
            size = f"SELECT count(*), total(length(value)) {_WITH_PREFIX}"
            stamps[id] = derive_key(str(chat), str(self._database.rows(size, f"bubbleId:{id}")))
        for id, stamp in stamps.items():
            yield StoredSession(id, stamp, partial(self._read, id))

    def _chat(self, key: str, problems: list[Problem]) -> Json:
        rows = self._database.rows("SELECT value FROM cursorDiskKV WHERE key = ?", key)
        return object_in(rows[0][0], key, problems) if rows else {}

    def _read(self, id: str) -> Iterator[Record]:
        problems: list[Problem] = []
        chat = self._chat(_CHAT + id, problems)
        rows = self._database.rows(
            f"SELECT key, value {_WITH_PREFIX} ORDER BY rowid", f"bubbleId:{id}"
        )
        bubbles = {
            str(key).rpartition(":")[2]: object_in(value, str(key), problems) for key, value in rows
        }
        headers = dicts_in(chat.get("fullConversationHeadersOnly"))
        listed = [bubbles.pop(as_id(header.get("bubbleId")), {}) for header in headers]
        listed = list(filter(None, listed)) or dicts_in(chat.get("conversation"))
        # A bubble that the chat does not list was rewound, unless it is too new to be listed yet.
        last = max(map(_time, listed), default=0)
        unlisted = sorted(filter(None, bubbles.values()), key=_time)
        left = [bubble for bubble in unlisted if 0 < _time(bubble) < last]
        listed += [bubble for bubble in unlisted if not 0 < _time(bubble) < last]
        yield from self._conversation(id, chat, listed, left)
        yield from problems

    def _conversation(
        self, id: str, chat: Json, bubbles: list[Json], left: list[Json]
    ) -> Iterator[Record]:
        if not bubbles:
            return
        chat = self._headers.get(id, {}) | chat
        parent = as_id(as_dict(chat.get("subagentInfo")).get("parentComposerId"))
        parent = parent or self._parents.get(id, "")
        cwd = self._folder(id, chat, bubbles)

        def read(bubbles: list[Json]) -> Iterator[Record]:
            agent = id if parent or chat.get("isSubagent") else ""
            turns = Turns(parent or id, cwd=cwd, started=chat.get("createdAt"), agent=agent)
            turns.model = as_text(as_dict(chat.get("modelConfig")).get("modelName"))
            turns.branch = as_text(chat.get("createdOnBranch"))
            turns.checkouts = Checkouts(has_one_shell=True)
            for bubble in bubbles:
                yield from _bubble(turns, bubble)
            yield from turns.finish()
            yield from turns.name(chat.get("name"))

        live = set()
        for record in read(bubbles):
            live.add(record.id if isinstance(record, Message) else "")
            yield record
        if left:
            yield from abandoned(r for r in read(left) if getattr(r, "id", None) not in live)

    def _folder(self, id: str, chat: Json, bubbles: list[Json]) -> str:
        storages = self._file.path.parent.parent.parent / "User" / "workspaceStorage"
        workspace = as_dict(chat.get("workspaceIdentifier"))
        storage = as_id(workspace.get("id") or chat.get("workspaceId"))
        uris = (uri for bubble in bubbles for uri in as_list(bubble.get("workspaceUris")))
        named = next(filter(None, (as_text(b.get("workspaceProjectDir")) for b in bubbles)), "")
        slug = path_of(named).partition("/.cursor/projects/")[2]
        return (
            path_of(workspace.get("uri"))
            or path_of(next(uris, ""))
            or (workspace_folder(self._file, storages / storage) if storage.isalnum() else "")
            or workspace_folder(self._file, self._file.path.parent)
            or self._workspaces.get(id, "")
            or (folder_of_slug(slug) if slug else named)
        )

    @cached_property
    def _headers(self) -> dict[str, Json]:
        index = dicts_in(_item(self._database, "composer.composerHeaders").get("allComposers"))
        headers = {as_id(header.get("composerId")): header for header in index}
        columns = ("composerId", "workspaceId", "isSubagent", "value")
        if self._database.columns("composerHeaders") >= set(columns):
            sql = f"SELECT {', '.join(columns)} FROM composerHeaders"
            for id, workspace, is_subagent, value in self._database.rows(sql):
                known = {"workspaceId": workspace, "isSubagent": is_subagent}
                headers[id] = known | object_in(value, str(id), [])
        return headers

    @cached_property
    def _workspaces(self) -> dict[str, str]:
        """Older versions list a project's chats only in that project's own database."""
        folders: dict[str, str] = {}
        user = Path(self._file.path.parent.parent)
        for path in user.glob("workspaceStorage/*/state.vscdb") if self._file.on_disk else ():
            with suppress(InvalidInputError, OSError), opened(SourceFile.alone(path)) as database:
                chats = dicts_in(_item(database, "composer.composerData").get("allComposers"))
                ids = [as_id(chat.get("composerId")) for chat in chats]
                folders |= dict.fromkeys(ids, workspace_folder(self._file, path.parent))
        return folders


def _time(bubble: Json) -> int:
    sent = as_dict(bubble.get("timingInfo")).get("clientRpcSendTime")
    return parse_time(first_of(bubble, "createdAt", "timestamp") or sent) or 0


def _bubble(turns: Turns, bubble: Json) -> Iterator[Record]:
    text = as_text(first_of(bubble, "text", "rawText"))
    yield from turns.set_time(_time(bubble))
    turns.model = as_text(as_dict(bubble.get("modelInfo")).get("modelName")) or turns.model
    if bubble.get("type") in _USER:
        turns.begin_with(text)
        yield from (turns.note(text, HOST) if bubble.get("isSimulatedMsg") else turns.typed(text))
        context = as_dict(bubble.get("context")) or bubble
        for kind in ("selections", "terminalSelections"):
            yield from turns.note(content_text(dicts_in(context.get(kind))), ATTACHMENT)
    elif bubble.get("type") in _ASSISTANT:
        blocks = [
            first_of(b, "thinking", "text") for b in dicts_in(bubble.get("allThinkingBlocks"))
        ]
        yield from turns.reply(content_text(bubble.get("thinking") or blocks), "thinking")
        yield from turns.reply(text)
        yield from _call(turns, as_dict(bubble.get("toolFormerData")))
    else:
        yield unknown(as_id(bubble.get("type")), "bubble", text)
    tokens = as_dict(bubble.get("tokenCount"))
    request = f"{turns.id}/{as_id(bubble.get('bubbleId')) or turns.position}"
    yield from turns.spent(
        request, input=tokens.get("inputTokens"), output=tokens.get("outputTokens")
    )


def _call(turns: Turns, call: Json) -> Iterator[Record]:
    if not (tool := as_text(call.get("name"))):
        return
    given = _unpacked(call.get("rawArgs")) or _unpacked(call.get("params"))
    if isinstance(given, dict):
        given = {k: v for k, v in given.items() if k not in _NOT_ARGUMENTS and v != ""}
    result = _unpacked(call.get("result")) or _unpacked(call.get("error"))
    fields, failed = as_dict(result), _FAILED.get(as_text(call.get("status")))
    output = first_of(fields, "output", "contents", "result", "modelVisibleErrorMessage") or result
    if "afterContentId" in fields:  # the names of two snapshots, where the change is what matters
        diff = as_dict(as_dict(call.get("additionalData")).get("precomputedDiff"))
        lines = (line for line in dicts_in(diff.get("lines")) if line.get("type") == "added")
        output = [line.get("content") for line in lines]
    code = first_of(fields, "exitCode", "exitCodeV2")
    if "terminal" in tool and fields.get("notInterrupted"):
        output, code = fields.get("output"), code or 0  # a code of 0 is not written
    if fields.get("isRunningInBackground") or fields.get("poppedOutIntoBackground"):
        failed = code = None
    yield from turns.used(tool, given, output, failed=failed, exit_code=code)


def _unpacked(value: object) -> object:
    return (parse_json(value) or value.removeprefix("{}")) if isinstance(value, str) else value


# An agent's transcript has the same ids and a lower version, so these words win.
SOURCE = database_source(FORMAT, 4, _recognises, lambda *at: _Chats(*at).sessions())
