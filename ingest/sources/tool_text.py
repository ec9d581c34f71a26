"""The text of a tool's arguments and of its result, whatever shape they were saved in."""

import json

from ingest.sources.values import Json, as_dict, as_text, content_text


def render(value: object) -> str:
    """Structured data as `name: value` lines, with its strings verbatim."""
    lines = []
    pending: list[tuple[str, object]] = [("", value)]
    while pending:
        name, item = pending.pop()
        if isinstance(item, dict):
            pending += reversed([(f"{name}.{key}" if name else key, item[key]) for key in item])
        elif isinstance(item, list):
            pending += reversed([(name, each) for each in item])
        elif item is not None:
            text = item if isinstance(item, str) else json.dumps(item)
            lines.append(f"{name[-200:]}: {text}" if name else text)
    return "\n".join(lines)


def result_text(content: object) -> str:
    if isinstance(content, dict):
        return content_text(content) or render(content)
    if isinstance(content, list):
        return content_text([content_text(each) or _found(as_dict(each)) for each in content])
    return render(content)


def _found(block: Json) -> str:
    """A block of a result that has no text of its own, such as a page that a search found."""
    return content_text([reference(block), block.get("resource"), block.get("content")])


def reference(block: Json) -> str:
    names = ("title", "url", "uri", "file_path")
    return " ".join(filter(None, (as_text(block.get(name)) for name in names)))
