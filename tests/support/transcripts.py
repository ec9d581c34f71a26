"""Builders of invented transcripts."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ingest.sources.registry import open_transcripts
from ingest.sources.source import Abandoned, Ignored, Message, Outcome, Problem
from tests.support import histories

START = datetime(2026, 1, 2, 3, 0, tzinfo=UTC)
SESSION = "session-1"


def iso(minute):
    return (START + timedelta(minutes=minute)).isoformat().replace("+00:00", ".000Z")


def epoch(minute):
    return int(START.timestamp()) + 60 * minute


def micros(minute):
    return epoch(minute) * 1_000_000


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_jsonl(path, records):
    return write(path, jsonl(records))


def claude_record(kind, uuid, content, *, parent=None, at=None, session=SESSION, **fields):
    """One Claude Code line. `fields` add to its keys or replace them."""
    return {
        "parentUuid": parent,
        "isSidechain": False,
        "cwd": "/home/ada/kiln",
        "sessionId": session,
        "gitBranch": "main",
        "type": kind,
        "message": {"role": kind, "content": content},
        "uuid": uuid,
        "timestamp": at or iso(0),
    } | fields


def user(uuid, content, **fields):
    return claude_record("user", uuid, content, **fields)


def assistant(uuid, content, **fields):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return claude_record("assistant", uuid, blocks, **fields)


def tool_call(uuid, name, arguments, *, call="call-1", **fields):
    block = {"type": "tool_use", "id": call, "name": name, "input": arguments}
    return assistant(uuid, [block], **fields)


def tool_result(uuid, content, *, call="call-1", **fields):
    return user(uuid, [{"type": "tool_result", "tool_use_id": call, "content": content}], **fields)


def chain(records):
    """Make each record the child of the one before it."""
    parent = None
    for record in records:
        if "uuid" in record:
            record["parentUuid"], parent = record.get("parentUuid") or parent, record["uuid"]
    return records


def claude_session(texts, *, session=SESSION, **fields):
    """User and assistant in turn, a minute apart."""
    return chain(
        [
            (assistant if n % 2 else user)(
                f"{session}-{n}", text, session=session, **{"at": iso(n)} | fields
            )
            for n, text in enumerate(texts)
        ]
    )


def codex_line(kind, payload, minute=0):
    return {"timestamp": iso(minute), "type": kind, "payload": payload}


def codex_item(role, text):
    block = {"type": "input_text" if role == "user" else "output_text", "text": text}
    return {"type": "message", "role": role, "content": [block]}


def codex_call(id, tool, arguments, status, output="", minute=0):
    """A call and its output. `status` is a header's line, as "exited with code 0"."""
    call = {"type": "function_call", "name": tool, "arguments": json.dumps(arguments)}
    text = f"Chunk ID: {id}\nProcess {status}\nOutput:\n{output}" if status else output
    items = call, {"type": "function_call_output", "output": text}
    return [codex_line("response_item", item | {"call_id": id}, minute) for item in items]


def codex_session(texts, *, session=SESSION, paginated=False):
    meta = {"id": session, "timestamp": iso(0), "cwd": "/home/ada/kiln"}
    context = "<environment_context>\n  <cwd>/home/ada/kiln</cwd>\n</environment_context>"
    lines = [
        codex_line("session_meta", meta),
        codex_line("response_item", codex_item("user", context)),
    ]
    for n, text in enumerate(texts):
        event = {"type": "agent_message" if n % 2 else "user_message", "message": text}
        if paginated:
            kind, block = ("AgentMessage", "Text") if n % 2 else ("UserMessage", "text")
            item = {"type": kind, "id": f"item-{n}", "content": [{"type": block, "text": text}]}
            event = {"type": "item_completed", "item": item}
        copies = [
            codex_line("event_msg", event, n),
            codex_line("response_item", codex_item(_role(n), text), n),
        ]
        lines += copies if n % 2 != paginated else copies[::-1]
    return lines


def codex_script(code, output, call="c"):
    """As the versions that record no event for its commands write it."""
    items = [
        {"type": "custom_tool_call", "name": "exec", "input": code},
        {"type": "custom_tool_call_output", "output": output},
    ]
    return [codex_line("response_item", item | {"call_id": call}) for item in items]


def gemini_message(id, kind, text, minute=0, **fields):
    return {"id": id, "timestamp": iso(minute), "type": kind, "content": text} | fields


def gemini_session(texts, *, session=SESSION):
    return [{"sessionId": session, "projectHash": "abc", "startTime": iso(0)}] + [
        gemini_message(f"m{n}", "gemini" if n % 2 else "user", text, n)
        for n, text in enumerate(texts)
    ]


def chatgpt_node(parent, role, text, minute=0, **fields):
    content = {"content_type": "text", "parts": [text]}
    message = {"author": {"role": role}, "create_time": epoch(minute), "content": content}
    return {"parent": parent, "message": message | fields}


def chatgpt_conversation(texts, *, session=SESSION, title=None):
    mapping = {"n-1": {"parent": None, "message": None}} | {
        f"n{n}": chatgpt_node(f"n{n - 1}", _role(n), text, n) for n, text in enumerate(texts)
    }
    return {
        "title": title,
        "create_time": epoch(0),
        "mapping": mapping,
        "current_node": f"n{len(texts) - 1}",
        "conversation_id": session,
    }


def claude_ai_conversation(texts, *, session=SESSION, title=""):
    messages = [
        {
            "uuid": f"m{n}",
            "sender": "assistant" if n % 2 else "human",
            "created_at": iso(n),
            "text": "",
            "content": [{"type": "text", "text": text}],
        }
        for n, text in enumerate(texts)
    ]
    return {"uuid": session, "name": title, "created_at": iso(0), "chat_messages": messages}


def slack_message(author, text, minute=0, **fields):
    return {
        "type": "message",
        "user": author,
        "text": text,
        "ts": f"{epoch(minute)}.000000",
    } | fields


def slack_day(texts, *, session=SESSION):
    escaped = (t.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") for t in texts)
    return [slack_message(f"U{n % 3}", text, n, channel=session) for n, text in enumerate(escaped)]


def generic_conversation(texts, *, session=SESSION):
    messages = [
        {"role": _role(n), "content": text, "timestamp": iso(n)} for n, text in enumerate(texts)
    ]
    return {"id": session, "messages": messages}


def text_session(texts, *, session=SESSION):
    turns = (f"[{iso(n)}] {_role(n).title()}: {text}\n\n" for n, text in enumerate(texts))
    return f"# Conversation {session}\n\n" + "".join(turns)


def _role(n):
    return "assistant" if n % 2 else "user"


# For each JSON format: the records of one conversation, and whether its files are JSON Lines.
JSON_FORMATS = {
    "claude-code": (claude_session, True),
    "codex": (codex_session, True),
    "gemini-cli": (gemini_session, True),
    "chatgpt": (lambda texts, **ids: [chatgpt_conversation(texts, **ids)], False),
    "claude-ai": (lambda texts, **ids: [claude_ai_conversation(texts, **ids)], False),
    "slack": (slack_day, False),
    "generic": (lambda texts, **ids: [generic_conversation(texts, **ids)], True),
    "cline": (histories.cline_session, True),
    "continue": (histories.continue_session, True),
    "copilot-cli": (histories.copilot_events, True),
    "copilot-vscode": (histories.copilot_chat, True),
    "cursor": (histories.cursor_transcript, True),
    "gemini-takeout": (histories.takeout_list, False),
    "open-webui": (histories.open_webui_export, False),
    "opencode": (histories.opencode_export, True),
    "pi": (histories.pi_session, True),
}
PROSE_FORMATS = {
    "text": text_session,
    "aider": histories.aider_history,
    "specstory": histories.specstory_copy,
}
FORMATS = [*JSON_FORMATS, *PROSE_FORMATS]
# Those that do not give each message a time, or hold one conversation whose times go on.
ROUGHLY_DATED = ("aider", "continue", "copilot-vscode", "cursor", "gemini-takeout", "specstory")


def transcript(format, *conversations, **dump_options):
    """The text of a file in any format. Each conversation is a list of texts."""
    named = [(texts, f"session-{n}") for n, texts in enumerate(conversations, 1)]
    if format == "specstory":  # a file holds one conversation
        return histories.specstory_copy([text for texts in conversations for text in texts])
    if format in PROSE_FORMATS:
        return "".join(PROSE_FORMATS[format](texts, session=name) for texts, name in named)
    build, is_lines = JSON_FORMATS[format]
    records = [record for texts, name in named for record in build(texts, session=name)]
    values = records if is_lines else [records]
    return "".join(json.dumps(value, **dump_options) + "\n" for value in values)


class Reading:
    """All that the sources yield for a path, sorted by kind."""

    def __init__(self, path, **options):
        self.formats, self.sources, records = [], [], []
        for found in open_transcripts(path, **options):
            self.formats.append(found.format)
            self.sources.append(found.source)
            records += found.records()
        self.messages = [r for r in records if isinstance(r, Message)]
        self.outcomes = [r for r in records if isinstance(r, Outcome)]
        self.problems = [r.reason for r in records if isinstance(r, Problem)]
        self.ignored = [r.label for r in records if isinstance(r, Ignored)]
        self.retired = left = {r.id for r in records if isinstance(r, Abandoned)}
        self.abandoned = [m.text for m in self.messages if m.id in left]
        self.speech = [m for m in self.messages if m.kind == "message" and m.id not in left]
        self.said = [(m.speaker, m.text) for m in self.speech]
        self.labelled = [(m.speaker, m.text) for m in self.messages if m.id not in left]
        self.unread = [r.label for r in records if isinstance(r, Ignored) and r.unread]
        self.texts = [m.text for m in self.messages]
        self.ids = {m.id for m in self.messages}


def labelled(reading):
    return [(m.speaker, m.text) for m in reading.messages if m.kind == "attachment"]


def of_kind(reading, kind):
    return [m.text for m in reading.messages if m.kind == kind]
