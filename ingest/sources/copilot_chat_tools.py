"""Copilot Chat's tool calls, each saved as it was shown, as the model made it, or both."""

from collections import defaultdict, deque
from collections.abc import Iterator

from ingest.sources.neighbours import path_of
from ingest.sources.source import Record
from ingest.sources.tool_text import result_text
from ingest.sources.turns import Turns
from ingest.sources.values import (
    Json,
    as_dict,
    as_id,
    as_text,
    content_text,
    dicts_in,
    first_of,
    parse_json,
)

# The model's names for tools, where they differ from the editor's by more than their spelling.
_NAMES = {
    "copilot_searchCodebase": "semantic_search",
    "copilot_findFiles": "file_search",
    "copilot_findTextInFiles": "grep_search",
    "copilot_findTestFiles": "test_search",
    "copilot_listDirectory": "list_dir",
    "copilot_insertEdit": "insert_edit_into_file",
    "copilot_replaceString": "replace_string_in_file",
    "copilot_multiReplaceString": "multi_replace_string_in_file",
    "copilot_editNotebook": "edit_notebook_file",
    "copilot_getSearchResults": "get_search_view_results",
    "copilot_runTests1": "run_tests",
}


def is_delegated(part: Json) -> bool:
    """A subagent's calls are only shown."""
    return bool(part.get("subAgentInvocationId"))


def match_calls(shown: list[Json], made: list[Json]) -> list[Json]:
    """Gives each shown part its `made` call. Returns parts for those never shown.

    They go last: a turn's calls are saved only when it ends, and the shown ones have ids by then.
    """
    left = list({_id(call): call for call in made}.values())
    for part in shown:
        part["made"] = None
    for mark in (_id, _tool_and_command, _tool):  # many are shown under another id
        waiting: dict[object, deque[Json]] = defaultdict(deque)
        for part in shown:
            if part["made"] is None and not is_delegated(part):
                waiting[mark(part)].append(part)
        calls, left = left, []
        for call in calls:
            if alike := waiting[mark(call)]:
                alike.popleft()["made"] = call
            else:
                left.append(call)
    return [{"made": call} for call in left]


def _id(call: Json) -> str:
    return as_id(first_of(call, "toolCallId", "id")).partition("__vscode-")[0]


def _tool(call: Json) -> str:
    name = as_text(first_of(call, "toolId", "name"))
    return _NAMES.get(name, name).removeprefix("copilot_").replace("_", "").lower()


def _tool_and_command(call: Json) -> tuple[str, str]:
    given = call.get("toolSpecificData") or call.get("arguments")
    fields = as_dict(parse_json(given) if isinstance(given, str) else given)
    command = as_dict(fields.get("commandLine")).get("original") or fields.get("command")
    return _tool(call), as_text(command)


def call_records(turns: Turns, part: Json, results: Json) -> Iterator[Record]:
    made, data = as_dict(part.get("made")), as_dict(part.get("toolSpecificData"))
    details, message = as_dict(part.get("resultDetails")), part.get("invocationMessage")
    command = as_dict(data.get("commandLine"))
    arguments = made.get("arguments") or details.get("input") or data.get("rawInput")
    arguments = arguments or {
        "command": first_of(command, "userEdited", "original") or data.get("command"),
        "paths": [path_of(uri) for uri in as_dict(as_dict(message).get("uris"))],
        "prompt": data.get("prompt"),
    }
    output = (
        _flattened(results.get(as_id(made.get("id"))))
        or content_text(data.get("terminalCommandOutput"))
        or result_text([each.get("value") for each in dicts_in(details.get("output"))])
        or as_text(data.get("result"))
    )
    has_ended = part.get("isComplete", True)
    yield from turns.used(
        as_text(made.get("name") or part.get("toolId")),
        arguments,
        output,
        failed=bool(details.get("isError")) if has_ended else None,
        exit_code=as_dict(data.get("terminalCommandState")).get("exitCode"),
    )


def _flattened(result: object) -> str:
    """A result is saved as the tree that its part of the prompt is rendered from."""
    texts: list[str] = []
    pending = [result]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            texts.append("\n" if node.get("lineBreakBefore") and texts else "")
            pending.append(first_of(node, "text", "children", "node", "value", "content"))
        elif isinstance(node, list):
            pending += reversed(node)
        else:
            texts.append(as_text(node))
    return "".join(texts).lstrip("\n")
