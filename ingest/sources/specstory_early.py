"""Cursor's steps in SpecStory's copies from before late 2025, which only rules set apart."""

import re
from collections.abc import Iterator

from ingest.sources.markdown_lines import without_margins
from ingest.sources.prompts import HOST
from ingest.sources.source import Record
from ingest.sources.turns import Turns

_RULE = "\n\n---\n\n"
_LOOKUPS = {
    "Listed": "list_dir",
    "Searched codebase": "codebase_search",
    "Searched web": "web_search",
    "Grep search for": "grep_search",
}
_UNFENCED = r"(?:(?!\n```).)*"
# An output may hold rules and fences of its own, but it ends before the next step.
_OUTPUT = rf"(?:(?!{_RULE}(?:```bash\n|```diff\n|Read file: |<details>)).)*?"
_STEP = re.compile(
    r"\n*(?:Read file: (?P<path>[^\n]+)"
    rf"|```bash\n(?P<command>{_UNFENCED})\n```(?:\n\n```\n(?P<output>{_OUTPUT})\n?```)?"
    rf"|(?P<diffs>(?:```diff\n{_UNFENCED}\n```\n*?)+)"
    rf"|<details>\s*<summary>(?P<lookup>{'|'.join(_LOOKUPS)}) (?P<sought>[^\n]*?)"
    rf"(?: \S+ \*\*\d+\*\* \w+)?</summary>(?P<found>{_OUTPUT})</details>"
    r"|(?P<notice>Cancelled|\*\*Apply failed\*\*|Command contains newline characters\."
    r"|(?:Tool call timed out after|Model provided invalid arguments to|Error calling tool"
    r"|Could not resolve URI:|Could not find file|Cannot edit files blocked by) [^\n]*)"
    rf")\n*?(?:{_RULE}|\Z)",
    re.DOTALL,
)
_THINKING = ("```thinking\n", "<think>")


def early_reply(turns: Turns, text: str) -> Iterator[Record]:
    """A step fills all that lies between two rules. Other rules are the assistant's own."""
    text, done, start = _without_rules(text), 0, 0
    while start < len(text):
        if step := _STEP.match(text, start):
            yield from _words(turns, text[done:start])
            yield from _step(turns, step)
            done = start = step.end()
        else:
            rule = text.find(_RULE, start)
            start = len(text) if rule < 0 else rule + len(_RULE)
            if text.startswith(_THINKING, start):
                yield from _words(turns, text[done:start])
                done = start
    yield from _words(turns, text[done:])


def _step(turns: Turns, step: re.Match[str]) -> Iterator[Record]:
    if step["notice"]:
        return turns.note(step["notice"], HOST)
    if path := step["path"]:
        return turns.used("read_file", {} if path == "undefined" else {"path": path})
    if step["diffs"]:
        return turns.used("edit_file", {"diff": step["diffs"].rstrip("\n")})  # it names no file
    if step["lookup"]:
        found = step["found"].strip()
        return turns.used(_LOOKUPS[step["lookup"]], {"input": step["sought"]}, found)
    failed = None if step["output"] is None else False
    output = step["output"] or ""
    return turns.used("run_terminal_cmd", {"command": step["command"]}, output, failed=failed)


def _words(turns: Turns, text: str) -> Iterator[Record]:
    text = _without_rules(text)
    if text.startswith("<think>"):
        thought, _, text = text.removeprefix("<think>").partition("</think>")
        yield from turns.reply(thought.strip("\n"), "thinking")
    elif text.startswith(_THINKING):
        lines = text.split("\n")
        if end := _end_of_thought(lines):
            yield from turns.reply("\n".join(lines[1:end]), "thinking")
            text = "\n".join(lines[end + 1 :])
    yield from turns.reply(_without_rules(text))


def _without_rules(text: str) -> str:
    """Those at its ends, where a step that the copy does not show may have left several."""
    return without_margins(text.split("\n"), "---")


def _end_of_thought(lines: list[str]) -> int | None:
    """Code inside it has the same fence, which follows a colon or names a language."""
    is_in_code, before = False, ""
    for index, line in enumerate(lines[1:], 1):
        if line.startswith("```"):
            is_introduced = before.endswith((":", "：")) and index < len(lines) - 1
            if not is_in_code and line.rstrip() == "```" and not is_introduced:
                return index
            is_in_code = not is_in_code
        before = line.rstrip() or before
    return None
