"""Tool output that a host saved beside the transcript, which holds only a preview."""

import re
from collections.abc import Generator
from pathlib import Path

from eventlog.errors import InvalidInputError
from ingest.sources.source import Ignored, Problem, Record, SourceFile
from ingest.sources.tool_text import result_text
from ingest.sources.values import dicts_in, parse_json

_NOTICE = re.compile(
    r"\s*(?:<persisted-output>|<tool_output_masked>|(?:Tool o|O)utput (?:was )?too large"
    r"|(?:Error: )?result \([\d,]+ characters)"
)
# Only these last parts are taken from a path, so a transcript cannot name any other file.
_SAVED = re.compile(
    r"[/\\]([\w-]+[/\\]tool-results|tool-outputs(?:[/\\][\w-]+)?)[/\\]([\w-]{1,200}\.(?:txt|json))"
)
_OUTPUT_PLACE = re.compile(
    r"/(?:[0-9a-f-]{36}/tool-results|tool-outputs/session-[0-9a-f-]{36}"
    r"|\.gemini/tmp/[^/]+/tool-outputs)/[^/]+$"
)


def whole_output(file: SourceFile, preview: str) -> Generator[Record, None, str]:
    """Looks in the transcript's own tree, which may have been moved since."""
    if not (_NOTICE.match(preview) and (named := _SAVED.search(preview, 0, 4000))):
        return preview
    folder, name = named[1].replace("\\", "/"), named[2]
    try:
        for above in file.path.parents[:5]:
            if text := file.load_text(above / folder / name):
                blocks = dicts_in(parse_json(text)) if text.startswith("[") else []
                is_blocks = blocks and all(block.get("type") == "text" for block in blocks)
                return result_text(blocks) if is_blocks else text
    except (OSError, InvalidInputError) as error:
        yield Problem(f"only a preview is stored of the tool output {name}: {error}")
    else:
        yield Ignored("saved tool output that is gone (preview kept)")
    return preview


def is_saved_output(path: Path) -> bool:
    """Whether a transcript that may name it is still there."""
    if "tool-" not in str(path):
        return False
    folder = path.parent
    if folder.name == "tool-results":
        return Path(f"{folder.parent}.jsonl").exists()
    outputs = [each for each in path.parents[:2] if each.name == "tool-outputs"]
    pattern = f"session-*{folder.name[8:16] if folder.name.startswith('session-') else ''}.json*"
    return any(any((each.parent / "chats").glob(pattern)) for each in outputs)


def lies_among_outputs(path: Path) -> bool:
    """Once its transcript is deleted, nothing tells that it was erased with its conversation."""
    return bool(_OUTPUT_PLACE.search(path.as_posix()))
