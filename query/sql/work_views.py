"""The rows of the views `conversations`, `tool_calls`, `usage` and `commits`."""

from collections.abc import Iterator

from projections.reader import Reader
from query.answers import joined_parts
from query.work.prompts import title_of

Rows = Iterator[dict[str, object]]


def conversation_rows(reader: Reader) -> Rows:
    for session in reader.work.sessions():
        paths = session.files
        yield {
            "conversation": session.id,
            "assistant": session.assistant,
            "wing": session.wing,
            "title": title_of(reader, session),
            "branch": session.branch,
            "started_at": session.started_at,
            "ended_at": session.ended_at,
            "messages": session.messages,
            "tool_calls": len(session.calls),
            "failures": session.failures,
            "files": len(paths),
            "paths": paths,
            "folder": session.folder,
        }


def tool_call_rows(reader: Reader) -> Rows:
    for call in reader.work.calls():
        yield {
            "id": call.span.id,
            "conversation": call.span.conversation,
            "wing": call.span.wing,
            "at": call.span.at,
            "tool": call.tool,
            "command": call.command,
            "paths": call.paths,
            "failed": bool(call.failed),
            "exit_code": call.exit_code,
            "changed": call.changed,
            "result": call.result.id if call.result else None,
        }


def usage_rows(reader: Reader) -> Rows:
    for conversation, wing, at, request in reader.work.usage():
        yield {
            "conversation": conversation,
            "wing": wing,
            "at": at,
            "model": request.model,
            "input_tokens": request.input_tokens,
            "output_tokens": request.output_tokens,
            "cache_read_tokens": request.cache_read_tokens,
            "cache_write_tokens": request.cache_write_tokens,
            "cache_write_1h_tokens": request.cache_write_1h_tokens,
        }


def commit_rows(reader: Reader) -> Rows:
    for commit in reader.work.commits():
        yield {
            "wing": commit.span.wing,
            "commit": commit.commit,
            "at": commit.span.at,
            "author": commit.author,
            "message": joined_parts(reader, commit.span),
            "paths": commit.paths,
            "id": commit.span.id,
        }
