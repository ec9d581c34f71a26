"""The transcripts that Cursor writes of an agent's chat: without ids, results or models."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath

from ingest.sources.conversation import INJECTED, ignored, unknown
from ingest.sources.injections import tag_content
from ingest.sources.json_stream import JsonFormat, JsonValue
from ingest.sources.prompts import ATTACHMENT
from ingest.sources.source import Record, SourceFile
from ingest.sources.tool_calls import call_details
from ingest.sources.turns import Turns, mark_of
from ingest.sources.values import UUID, Json, as_dict, as_id, as_list, as_text, content_text

FORMAT = "cursor"
_WITHHELD = re.compile(r"(?:\A|\s)\[REDACTED\]\s*\Z")
_STAMP = re.compile(r"\w+, (.+) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)")
_ATTACHED = ("attached_files", "code_selection", "terminal_selection", "additional_data")
_WRAPPED = re.compile(r"\s*<([a-z_]+)[ >].*</[a-z_]+>\s*", re.DOTALL)


def _recognises(file: SourceFile) -> bool:
    return any(
        line.get("role") in ("user", "assistant")
        and "type" not in line
        and isinstance(as_dict(line.get("message")).get("content"), list)
        for line in file.samples
    )


class _Transcript(JsonFormat):
    can_split = False
    can_resume = True

    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        opening = [_blocks(line) for line in file.samples]
        arguments = [block.get("input") for blocks in opening for block in blocks]
        self._turns = turns_of(file.path, content_text(opening[:2]), arguments)

    def finish(self) -> Iterable[Record]:
        return self._turns.finish()

    def take(self, item: JsonValue) -> Iterator[Record]:
        line, turns = item.value, self._turns
        if line.get("role") not in ("user", "assistant"):
            kind = line.get("type") or line.get("role")
            yield ignored(kind) if kind == "turn_ended" else unknown(kind, "record", line)
            return
        yield from turns.set_time(line.get("timestamp"))
        for block in _blocks(line):
            kind, text = block.get("type"), as_text(block.get("text"))
            if kind == "text" and line["role"] == "user":
                yield from prompt_records(turns, text)
            elif kind == "text":
                withheld = _WITHHELD.search(text, max(0, len(text) - 40))
                yield from turns.reply(text[: withheld.start()].rstrip() if withheld else text)
            elif kind == "thinking":
                yield from turns.reply(as_text(block.get("thinking")), "thinking")
            elif kind == "tool_use":
                tool = as_text(block.get("name"))
                yield from turns.use(as_id(block.get("id")), tool, block.get("input"))
            elif kind == "tool_result":
                call_id, failed = as_id(block.get("tool_use_id")), block.get("is_error") is True
                yield from turns.answer(call_id, block.get("content"), failed=failed)
            else:
                yield unknown(kind, "block", None if kind == "image" else block)


def turns_of(path: PurePath, opening: str, arguments: Iterable[object]) -> Turns:
    """The path names the chat and its project. The `arguments` of early calls help to find that."""
    is_named = "agent-transcripts" in path.parts or re.fullmatch(UUID, path.stem)
    id = path.stem if is_named else mark_of(opening)
    parent = path.parent.parent.name if path.parent.name == "subagents" else ""
    slug = next((p.parent.name for p in path.parents if p.name == "agent-transcripts"), "")
    calls = (call_details("", given, "") for given in arguments)
    cwd = folder_of_slug(slug, *(path for call in calls for path in call.paths))
    turns = Turns(parent or id, cwd=cwd, agent=id if parent else "")
    turns.project = turns.project or slug.rpartition("-")[2] or None
    return turns


def _blocks(line: Json) -> list[Json]:
    content = as_dict(line.get("message")).get("content")
    blocks = as_list(content) or [as_text(content)]
    return [b if isinstance(b, dict) else {"type": "text", "text": b} for b in blocks]


def prompt_records(turns: Turns, text: str) -> Iterator[Record]:
    before, is_tagged, rest = text.partition("<user_query>")
    if not is_tagged and _WRAPPED.fullmatch(text):
        before, typed = text, ""
    elif is_tagged:
        typed = rest.rpartition("</user_query>")[0] or rest
        typed = re.sub(r"\A\r?\n|\r?\n\Z", "", typed)
    else:
        before, typed = "", text
    if stamp := _STAMP.fullmatch(tag_content(before, "timestamp")[:100]):
        zone = f"{stamp[2] or '+'}{stamp[3] or 0:0>2}:{stamp[4] or '00'}"
        yield from turns.set_time(f"{stamp[1]} {zone}")
    if typed:
        turns.begin_with(typed)
        yield from turns.typed(typed)
    yield from turns.note(content_text([tag_content(before, t) for t in _ATTACHED]), ATTACHMENT)
    if before.strip():
        yield INJECTED


@lru_cache(maxsize=64)
def folder_of_slug(slug: str, *paths: str) -> str:
    """A slug cannot tell a hyphen from a separator, but a path inside it can, or else the disk."""
    wanted = _slug(slug)
    for path in paths:
        for end in re.finditer("/|$", path[:1000]):
            if wanted and _slug(path[: end.start()]) == wanted:
                return path[: end.start()]
    drive = f"{slug[0]}:\\" if os.name == "nt" and slug else "/"
    return next(_folders_named(drive, wanted), "") if wanted else ""


def _folders_named(folder: str, wanted: str) -> Iterator[str]:
    if _slug(folder) == wanted:
        yield folder
        return
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            path = os.path.join(folder, name)
            if _slug(name) and f"{wanted}-".startswith(f"{_slug(path)}-"):
                yield from _folders_named(path, wanted)


def _slug(path: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", path.lower()))


SOURCE = _Transcript.source(FORMAT, 2, _recognises)
