"""A call as SpecStory shows it: some of its arguments, then its output. Each host's differs."""

import html
import re
from collections.abc import Iterator

from ingest.sources.source import Record
from ingest.sources.turns import Turns
from ingest.sources.values import content_text

_TOOL = re.compile(r'data-tool-name="([^"]*)"|Tool use: \*\*(.*?)\*\*')
_FENCED = re.compile(r"^(`{3,})(\w*)\n(.*?)\n?^\1$", re.MULTILINE | re.DOTALL)
_QUOTED = re.compile(r"^`([^`\n].*)`$", re.MULTILINE)
_NAMED_FILE = re.compile(
    r"(?:(?:Read|Edit) file: |File created successfully at: )([^\n<]+)"
    r"|(?:^Path:|\*\*ReadFile\*\*) `([^`\n]+)`",
    re.MULTILINE,
)
_UPDATED_FILE = re.compile(r"The file ([^\n]{1,1000}?) has been updated")
_ANSWER = re.compile(
    r'"="((?:(?!"=").)*?)"(?: user notes: ((?:(?!"=").)*?))?'
    r'(?=, "[^"]*"="|\. You can now continue)',
    re.DOTALL,
)
_PATCHED = "Success. Updated the following files:"
_EXIT_CODE = re.compile(r"^(?:Exit code|Process exited with code) (\d{1,9})$", re.MULTILINE)
_CLOSING_CODE = re.compile(r"^Exit Code: (\d{1,9})$", re.MULTILINE)  # Gemini CLI's
_FAILURES = (
    *("<tool_use_error>", "apply_patch verification failed"),
    *("Failed to edit", "File path must be", "Command rejected because"),
)


def call_records(turns: Turns, whole: str, body: str) -> Iterator[Record]:
    tool = (named[1] or named[2] or "") if (named := _TOOL.search(whole[:500])) else ""
    shown, output, blocks = _parted(body)
    quoted = _QUOTED.search(shown[:5000])
    arguments: dict[str, object] = {"input": shown or None}
    code = None
    if re.search("bash|shell|terminal|exec", tool, re.IGNORECASE):
        command = blocks[0] if blocks else quoted[1] if quoted else None
        arguments = {"command": command} if command else arguments
        code = _EXIT_CODE.search(output[:300]) or _CLOSING_CODE.search(output[-300:])
    elif path := _NAMED_FILE.search(whole[:500]) or _UPDATED_FILE.match(output):
        written = html.unescape(path[1] or path[2])
        arguments["path"] = written.partition(" (file state is")[0].strip()
    elif output.startswith(_PATCHED):
        arguments["paths"] = re.findall(r"(?m)^[AMD] (.+)$", output)
    elif quoted and tool.lower() in ("read", "edit", "write", "multiedit"):
        arguments = {"path": quoted[1]} | ({} if shown == quoted[0] else arguments)
    failed = output.startswith(_FAILURES)
    yield from turns.used(tool, arguments, output, failed=failed, exit_code=code and int(code[1]))
    if tool == "AskUserQuestion":
        yield from turns.typed(
            content_text([text for found in _ANSWER.findall(output) for text in found])
        )


def _parted(body: str) -> tuple[str, str, list[str]]:
    """What is shown of the arguments, the output, and the fenced blocks among the arguments."""
    fences = list(_FENCED.finditer(body)) if body.count("```") < 200 else []
    inline = body.find("\n\nResult: ", fences[-1].end() if fences else 0)
    if inline >= 0:
        shown, output = body[:inline], body[inline:].strip().removeprefix("Result: ")
    elif fences and fences[-1][2] in ("", "text"):
        last = fences.pop()
        shown, output = body[: last.start()] + body[last.end() :], last[3]
    else:
        shown, output = body, ""
    shown = re.sub(r"^Tool use: \*\*.*?\*\*", "", shown.strip())
    shown = shown.removesuffix("Result:").removesuffix("Output:").strip()
    return shown, output, [fence[3] for fence in fences]
