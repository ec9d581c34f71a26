"""Codex CLI's rollout files, in all three generations.

Ids come from the session, the text and how often it has occurred. Speech is written twice and
only one copy has an id, so the source's own would change while a file grows.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from eventlog.keys import derive_key
from ingest.sources.checkouts import Checkouts
from ingest.sources.codex_prompts import name_of, naming_of, prompt_in, whole_prompt
from ingest.sources.codex_tools import ENDINGS, ToolCalls
from ingest.sources.conversation import INJECTED, Conversation, as_count, ids_of, ignored, unknown
from ingest.sources.json_stream import JsonFormat, JsonValue
from ingest.sources.prompts import AGENT, Aside, Prompt
from ingest.sources.source import Abandoned, Ignored, Message, Record, Role, SourceFile, Withdrawn
from ingest.sources.tool_calls import full_path
from ingest.sources.tool_text import render
from ingest.sources.values import (
    Json,
    as_dict,
    as_id,
    as_list,
    as_text,
    content_text,
    first_of,
    folder_name,
    parse_json,
    parse_time,
    text_mark,
)

_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context")
_SPEECH: dict[str, Role] = {
    "user_message": "user",
    "UserMessage": "user",
    "agent_message": "assistant",
    "AgentMessage": "assistant",
    "Plan": "assistant",
}
_IMAGE_MARK = re.compile(r"</?image\b[^>]*>")
_FOLDER = re.compile(r"<cwd>([^<]+)</cwd>|Current working directory: (.+)")
_SUMMARY_OPENINGS = (
    "Another language model started to solve this problem and produced a summary",
    "You were originally given instructions from a user over one or more turns",
)
# Known to hold nothing but the host's own text, or what another record has too.
_SILENT = re.compile(
    r"session_meta|world_state|token_usage_record|inter_agent_communication_metadata|compacted"
    r"|(task|turn)_.*|(agent_reasoning|collab_|guardian_|dynamic_tool_|undo_|hook_|exec_).*"
    r"|.*_(begin|end|started|delta|review_mode|compacted|compaction|activity|tool_call|applied)"
    r"|error|warning|plan_update|ghost_snapshot|compaction(_summary|_trigger)?|additional_tools"
    r"|Reasoning|HookPrompt|.*(ToolCall|ReviewMode|Activity|Compaction)|WebSearch|Image.*|Extension"
)
_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")
_REPLAY_MICROSECONDS = 1_000_000  # a replay is written in one burst
_AGENT = {"type": "agent_message"}
_COPY = Ignored("second copy of a message")


def _recognises(file: SourceFile) -> bool:
    samples = file.samples
    if any(r.get("type") in _ENVELOPES and isinstance(r.get("payload"), dict) for r in samples):
        return True
    if not samples or "type" in samples[0] or not {"id", "timestamp"} <= samples[0].keys():
        return False
    return (len(samples) == 1 and "instructions" in samples[0]) or any(
        r.get("record_type") == "state" or (r.get("type") == "message" and "role" in r)
        for r in samples[1:]
    )


def _unread(kind: str, what: str, value: Json) -> Ignored:
    return unknown(kind, what, None if _SILENT.fullmatch(kind) else value)


class _Held(NamedTuple):
    """An item whose event may yet come."""

    role: Role
    texts: list[str]
    timestamp: object


class _Rollout:
    def __init__(self, meta: Json, id: str) -> None:
        project = folder_name(as_text(meta.get("cwd")))
        source = as_dict(meta.get("source"))
        # Codex has a model judge each request for approval, in a session of its own.
        self._is_review = as_dict(source.get("subagent")).get("other") == "guardian"
        reviewed = as_id(meta.get("parent_thread_id")) if self._is_review else ""
        self._session = id
        self.conversation = Conversation(
            reviewed or id, project=project, started=meta.get("timestamp")
        )
        if reviewed:
            self.conversation.give_to(id)
        self.conversation.branch = self._first_branch = as_text(
            as_dict(meta.get("git")).get("branch")
        )
        self.conversation.checkouts = Checkouts()
        self._settle(meta)
        self._turn_id = ""
        self._totals: object = None  # of the tokens so far
        self._is_subagent = "subagent" in source
        self._parent = as_text(meta.get("forked_from_id"))
        self._started = parse_time(meta.get("timestamp")) or 0
        self._owner = id  # the parent, while its history is being replayed
        self._ancestors: list[str] = []  # the sessions whose headers it replays
        self._replay_started = 0
        self._occurrences: Counter[str] = Counter()
        self._inherited: Counter[str] = Counter()  # the same, by the session that first said it
        self._renamed: list[str] = []  # ids that the replay of a replay would have of its own
        self._held: list[_Held] = []
        self._unmatched_replies: list[str] = []  # events whose item may yet come
        self._last_reply = ("", "")  # id and text, until anything else happens
        self._said: set[int] = set()  # hashes of the prompts, summaries and goals so far
        self._goal = ("", "")  # id and text of the last one, which a prompt may repeat
        self._has_prompt_events = False
        self._turns: list[list[str]] = []
        self._calls = ToolCalls(self.conversation, self._id)

    def _settle(self, settings: Json) -> None:
        self.conversation.model = as_text(settings.get("model")) or self.conversation.model
        if cwd := as_text(settings.get("cwd")):
            self.conversation.cwd = full_path(cwd, "")

    def continues_with(self, id: str, timestamp: object) -> bool:
        """Whether a further header belongs to this session, not to a file appended to it."""
        at = parse_time(timestamp) or 0
        if id == self._session:
            return True
        is_fork = bool(self._parent) or self._is_subagent
        if not is_fork or (self._occurrences and (id != self._parent or at < self._started)):
            return False
        if not self._occurrences and self._owner == self._session:
            self._owner, self._replay_started = id, at
        self._ancestors.append(id)
        return True

    def read(self, envelope: str, payload: Json, timestamp: object) -> Iterator[Record]:
        if self._owner != self._session and self._ends_replay(payload, timestamp):
            yield from self._release()
            self._owner = self._session
            self.conversation.branch = self._first_branch  # the replayed checkouts are older
        self._turn_id = as_text(payload.get("turn_id")) or self._turn_id
        if self._is_subagent and self._owner == self._session:
            self.conversation.metadata = self.conversation.metadata or {"agent": "subagent"}
        for record in self._dispatch(envelope, payload, timestamp):
            while self._renamed:
                yield Withdrawn(self._renamed.pop())
            if isinstance(record, Message) and self._turns and record.kind != "title":
                self._turns[-1].append(record.id)
            yield record

    def finish(self) -> Iterator[Record]:
        yield from self._release()
        yield from self.conversation.finish()

    def _ends_replay(self, payload: Json, timestamp: object) -> bool:
        turn, session = as_text(payload.get("turn_id")), self._session
        if _TIME_ORDERED_ID.fullmatch(turn) and _TIME_ORDERED_ID.fullmatch(session):
            return turn > session
        return (parse_time(timestamp) or 0) - self._replay_started >= _REPLAY_MICROSECONDS

    def _dispatch(self, envelope: str, payload: Json, timestamp: object) -> Iterator[Record]:
        if envelope == "event_msg":
            yield from self._event(as_dict(payload.get("item")) or payload, timestamp)
        elif envelope == "response_item" and payload.get("type") == "message":
            yield from self._message_item(payload, timestamp)
        elif envelope in ("response_item", "inter_agent_communication"):
            yield from self._at(timestamp)
            yield from self._other_item(
                payload if envelope == "response_item" else _AGENT | payload
            )
        elif envelope == "compacted" and (text := as_text(payload.get("message"))):
            yield from self._summary(text, timestamp)
        else:
            if envelope == "turn_context":
                self._settle(payload)
            yield _unread(envelope, "record", payload)

    def _at(self, timestamp: object) -> Iterator[Record]:
        """Before anything but speech."""
        yield from self._release()
        yield from self.conversation.set_time(timestamp)
        self._last_reply = ("", "")

    def _summary(self, text: str, timestamp: object) -> Iterator[Record]:
        """The model's reply that it was made from stands just before it."""
        if self._held and self._held[-1].role == "assistant":
            reply = content_text(self._held[-1].texts).strip()
            if reply and text.rstrip().endswith(reply):
                self._held.pop()
                self._last_reply = self._id("assistant", reply), reply
        id, reply = self._last_reply
        if reply and text.rstrip().endswith(reply):
            yield from (_COPY, Withdrawn(id))
        yield from self._at(timestamp)
        self._said.add(text_mark(text.strip()))
        yield from self.conversation.say(self._id("summary", text), "system", text, "summary")

    def _event(self, event: Json, timestamp: object) -> Iterator[Record]:
        kind = as_text(event.get("type"))
        if role := _SPEECH.get(kind):
            text = content_text(first_of(event, "message", "content", "text"))
            yield from self._speech_event(role, text, timestamp)
        elif kind == "token_count":
            yield from self._tokens(as_dict(event.get("info")), timestamp)
        elif kind in ENDINGS:
            yield from self._at(timestamp)
            yield from self._calls.ending(event, is_replayed=self._owner != self._session)
        elif kind == "thread_name_updated":
            name = as_text(event.get("thread_name"))
            yield from self.conversation.title(self._id("title", name), name)
        elif kind in ("thread_goal_updated", "entered_review_mode", "EnteredReviewMode"):
            typed = as_dict(first_of(event, "goal", "target"))  # after /goal or /review
            text = as_text(first_of(typed, "objective", "instructions"))
            if text and text_mark(text.strip()) not in self._said:
                self._said.add(text_mark(text.strip()))
                yield from self._at(timestamp)
                self._goal = self._id("goal", text), text.strip()
                yield from self.conversation.say(self._goal[0], self._prompter, text)
        elif kind == "thread_rolled_back" and type(count := event.get("num_turns")) is int:
            yield from self._release()
            for _ in range(min(count, len(self._turns))):
                ids = self._turns.pop()
                # What a fork drops of its parent's history still stands in the parent.
                yield from (Abandoned(id) for id in ids if id.startswith(self._session))
        else:
            if kind == "task_started":
                self._last_reply = ("", "")
                yield from self._calls.give_up()
            yield _unread(kind, "event", event)

    def _tokens(self, info: Json, timestamp: object) -> Iterator[Record]:
        """Codex repeats a count whenever its rate limits change, with the same running totals."""
        totals, last = info.get("total_token_usage"), as_dict(info.get("last_token_usage"))
        if not last or (totals and totals == self._totals):
            return
        self._totals = totals
        # A fork replays a turn under the turn's own id.
        scope = self._turn_id if _TIME_ORDERED_ID.fullmatch(self._turn_id) else self._owner
        counts = sorted((name, as_count(n)) for name, n in as_dict(totals).items()) or timestamp
        read = as_count(last.get("cached_input_tokens"))
        written = as_count(last.get("cache_write_input_tokens"))
        yield from self.conversation.set_time(timestamp)
        yield from self.conversation.spent(
            derive_key(scope, str(counts)),
            input=as_count(last.get("input_tokens")) - read - written,
            output=last.get("output_tokens"),
            cache_read=read,
            cache_write=written,
        )

    def _speech_event(self, role: Role, text: str, timestamp: object) -> Iterator[Record]:
        copies = [
            held
            for held in self._held
            if held.role == role and (role == "user" or text.strip() in content_text(held.texts))
        ]
        self._held = [held for held in self._held if held not in copies]
        for copy in copies:
            yield _COPY
            yield from self._superseded(copy, text)
        yield from self._release()
        if role == "user":
            self._has_prompt_events = True
            self._unmatched_replies.clear()
        elif not copies and text.strip():
            self._unmatched_replies = [*self._unmatched_replies[-8:], text.strip()]
        yield from self._speak(role, [text], timestamp)

    def _superseded(self, copy: _Held, text: str) -> Iterator[Withdrawn]:
        """A mine may have fallen between an item and its event, which joins blocks otherwise."""
        _, naming = naming_of(copy.role, copy.texts)
        if naming != naming_of(copy.role, [text])[1]:
            key = f"{self._owner}/{derive_key(*naming)}"
            prompt = whole_prompt(copy.texts if copy.role == "user" else [])
            yield from map(Withdrawn, ids_of(f"{key}/{self._occurrences[key] + 1}", prompt))

    def _message_item(self, item: Json, timestamp: object) -> Iterator[Record]:
        content = item.get("content")
        texts = [content_text(block) for block in as_list(content) or [content]]
        text = content_text(texts)
        if item.get("role") == "assistant":
            if copies := [reply for reply in self._unmatched_replies if reply in text]:
                self._unmatched_replies.remove(max(copies, key=len))
                yield _COPY
            else:
                yield from self._release()
                self._held.append(_Held("assistant", texts, timestamp))
            return
        if not self.conversation.project and (folder := _FOLDER.search(text)):
            self.conversation.cwd = full_path((folder[1] or folder[2]).strip(), "")
            self.conversation.project = folder_name(self.conversation.cwd)
        texts = [each for each in texts if not _IMAGE_MARK.fullmatch(each)]
        if item.get("role") != "user":
            yield INJECTED
        elif text.startswith("<user_shell_command>"):
            yield from self._at(timestamp)
            yield from self._calls.typed(text)
        elif text.startswith("<subagent_notification>") and not name_of(text):
            yield from self._at(timestamp)
            yield from self.conversation.prompt(self._id("notice", text), "user", prompt_in(text))
        elif not any(map(name_of, texts)):
            yield INJECTED
        elif self._has_prompt_events:
            yield _COPY
        else:
            self._held.append(_Held("user", texts, timestamp))

    def _other_item(self, item: Json) -> Iterator[Record]:
        kind = as_text(item.get("type"))
        if kind == "reasoning":
            text = content_text([item.get("summary"), item.get("content")])
            yield from self.conversation.say(self._id(kind, text), "assistant", text, "thinking")
        elif kind == "agent_message":
            text, sender = content_text(item.get("content")), {"from": as_text(item.get("author"))}
            prompt = Prompt("", (Aside(AGENT, text, sender),))
            yield from self.conversation.prompt(self._id(kind, text), "assistant", prompt)
        elif kind.endswith("_call"):
            if item.get("name") == "create_goal":
                goal = as_dict(parse_json(as_text(item.get("arguments")))).get("objective")
                self._said.add(text_mark(as_text(goal).strip()))
            yield from self._calls.call(item)
        elif kind.endswith("_output"):
            yield from self._calls.output(item)
        else:
            yield _unread(kind, "item", item)

    def _release(self) -> Iterator[Record]:
        held, self._held = self._held, []
        for role, texts, timestamp in held:
            yield from self._speak(role, texts, timestamp)

    def _speak(self, role: Role, texts: list[str], timestamp: object) -> Iterator[Record]:
        text, (name, naming) = content_text(texts), naming_of(role, texts)
        id = self._id(*naming)
        yield from self.conversation.set_time(timestamp)
        self._last_reply = (id, text.strip()) if role == "assistant" else ("", "")
        if role == "assistant":
            yield from self.conversation.say(id, role, text)
            return
        self._turns += [[]] * bool(name)
        is_repeat = text_mark(name.strip()) in self._said
        self._said.add(text_mark(name.strip()))
        if name and name.strip() == self._goal[1]:
            yield from (_COPY, Withdrawn(self._goal[0]))
        if name.startswith(_SUMMARY_OPENINGS):
            summary = self.conversation.say(id, "system", name, "summary")
            yield from (_COPY, Withdrawn(id)) if is_repeat else summary
            return
        if self._is_review:
            yield Ignored("copy of a session, for an approval review")
            for each in ids_of(id, whole_prompt(texts)):
                yield Withdrawn(each, was_in=self._session)
        else:
            yield from self.conversation.prompt(id, self._prompter, whole_prompt(texts))

    @property
    def _prompter(self) -> Role:
        return "assistant" if self._is_subagent and self._owner == self._session else "user"

    def _id(self, kind: str, text: str) -> str:
        digest = derive_key(kind, text)
        id = _numbered(self._occurrences, f"{self._owner}/{digest}")
        if len(self._ancestors) < 2 or self._owner == self._session:
            return id
        # A fork of a fork. A turn belongs to the last session that was begun before it.
        ordered = filter(_TIME_ORDERED_ID.fullmatch, self._ancestors)
        author = max((each for each in ordered if each < self._turn_id), default=self._owner)
        if (own := _numbered(self._inherited, f"{author}/{digest}")) != id:
            self._renamed.append(id)
        return own


def _numbered(occurrences: Counter[str], key: str) -> str:
    occurrences[key] += 1
    return f"{key}/{occurrences[key]}"


class _Codex(JsonFormat):
    can_resume = True
    _rollout: _Rollout | None = None

    def take(self, item: JsonValue) -> Iterator[Record]:
        line = item.value
        kind, timestamp = as_text(line.get("type")), line.get("timestamp")
        is_header = kind == "session_meta" or (not kind and {"id", "timestamp"} <= line.keys())
        if is_header or self._rollout is None:
            meta = as_dict(line.get("payload", line)) if is_header else {}
            id = as_id(meta.get("id")) or derive_key(render(line))
            if self._rollout is None or not self._rollout.continues_with(id, timestamp):
                yield from self.finish()
                self._rollout, self.session = _Rollout(meta, id), id
        if "payload" in line:
            yield from self._rollout.read(kind, as_dict(line["payload"]), timestamp)
        elif kind:
            yield from self._rollout.read("response_item", line, timestamp)
        else:
            yield ignored(line.get("record_type", "session_meta" if is_header else ""))

    def finish(self) -> Iterator[Record]:
        yield from self._rollout.finish() if self._rollout else ()


SOURCE = _Codex.source("codex", 7, _recognises)
