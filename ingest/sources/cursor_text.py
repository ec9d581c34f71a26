"""The transcripts that Cursor wrote as plain text, until it took to JSON in 2026."""

import re
from collections.abc import Iterator
from itertools import islice

from ingest.sources.cursor_agent import FORMAT, prompt_records, turns_of
from ingest.sources.markdown_lines import sections, without_margins
from ingest.sources.source import Record, Source, SourceFile
from ingest.sources.turns import Turns

_OPENING = re.compile(r"\s*user:\s*\n<[a-z_]+>")
_TAG = re.compile(r"<[a-z_]+>")
_TOOL = re.compile(r"\[Tool (call|result)\] (\S+)")
_ARGUMENT = re.compile(r"  (-?\w+):(?: (.*))?")
# Values are not escaped. Inside one of these, only a name that its tool takes begins another.
_FREE_TEXT = ("contents", "code_edit", "old_string", "new_string", "command", "plan", "prompt")
_PATHS = ("path", "file_path", "target_file")
_AFTER_COMMAND = (
    *("description", "explanation", "is_background", "block_until_ms"),
    *("working_directory", "required_permissions"),
)
_EARLY_CALLS = 50
_Part = tuple[str, str, list[str]]  # its kind, its tool, and its lines


def _recognises(file: SourceFile) -> bool:
    is_marked = "<user_query>" in file.head or "agent-transcripts" in file.path.parts
    return is_marked and bool(_OPENING.match(file.head))


def _read(file: SourceFile) -> Iterator[Record]:
    [(_, lines)] = sections(file)
    parts = _parts(lines)
    calls = (_arguments(body) for kind, _, body in parts if kind == "call")
    opening = "\n".join(parts[0][2]) if parts else ""
    turns = turns_of(file.path, opening, islice(calls, _EARLY_CALLS))
    waiting: list[tuple[str, str]] = []
    for number, (kind, tool, body) in enumerate(parts):
        text = without_margins(body)
        if kind == "user":
            waiting.clear()
            yield from prompt_records(turns, text)
        elif kind == "call":
            waiting.append((tool, str(number)))
            yield from turns.use(str(number), tool, _arguments(body))
        elif kind == "result":
            yield from _result(turns, waiting, tool, text)
        else:
            yield from turns.reply(text, "thinking" if kind == "think" else "message")
    yield from turns.finish()


def _result(turns: Turns, waiting: list[tuple[str, str]], tool: str, text: str) -> Iterator[Record]:
    """Cursor nearly always leaves the output out, and then the outcome is not known."""
    call = next((each for each in waiting if each[0] == tool), None)
    if call:
        waiting.remove(call)
    if text:
        yield from turns.answer(call[1] if call else "", text)


def _parts(lines: list[str]) -> list[_Part]:
    """A marker inside a prompt or a thought is only quoted."""
    last = {line.rstrip(): index for index, line in enumerate(lines) if line.startswith("</")}
    parts: list[_Part] = []
    kind = closing = ""
    for index, line in enumerate(lines):
        bare, begun = line.rstrip(), None
        if closing:
            closing = "" if bare == closing else closing
            begun = ("assistant", "") if kind == "think" and not closing else None
        elif kind == "user" and bare == "<user_query>":
            closing = "</user_query>" if last.get("</user_query>", 0) > index else ""
        elif kind == "assistant" and bare == "<think>" and last.get("</think>", 0) > index:
            begun, closing = ("think", ""), "</think>"
        elif kind != "user" and (tool := _TOOL.fullmatch(bare)):
            begun = tool[1], tool[2]
        elif _is_speaker(lines, index, is_in_call=kind == "call"):
            begun = bare[:-1], ""
        if begun:
            kind = begun[0]
            parts.append((*begun, []))
        elif parts:
            parts[-1][2].append(line)
    return parts


def _is_speaker(lines: list[str], index: int, *, is_in_call: bool) -> bool:
    """A file of YAML that is being written may have the same line."""
    marker = lines[index].rstrip()
    if marker not in ("user:", "assistant:") or (index and lines[index - 1].strip()):
        return False
    following = "".join(lines[index + 1 : index + 2])
    if marker == "user:":
        return bool(_TAG.match(following))
    return not (is_in_call and following.startswith((" ", "\t", "- ")))


def _arguments(lines: list[str]) -> dict[str, object]:
    values: dict[str, list[str]] = {}
    name = "input"
    for line in lines:
        found = _ARGUMENT.fullmatch(line)
        if found and found[1] not in values and _may_follow(found[1], list(values)):
            values[name := found[1]] = [found[2] or ""]
        else:
            values.setdefault(name, []).append(line)
    texts = {name: "\n".join(value).rstrip("\n") for name, value in values.items()}
    return {name: True if text == "true" else text for name, text in texts.items() if text}


def _may_follow(name: str, earlier: list[str]) -> bool:
    if not earlier or earlier[-1] not in _FREE_TEXT:
        return True
    if name in _PATHS:
        return not any(path in earlier for path in _PATHS)
    if earlier[-1] == "command":
        return name in _AFTER_COMMAND
    return earlier[-1].endswith("_string") and name in ("old_string", "new_string", "replace_all")


SOURCE = Source(format=FORMAT, version=2, recognises=_recognises, read=_read)
