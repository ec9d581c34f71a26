"""What a commit changed, from the stored versions of its files. Its message often does not say."""

from itertools import islice

from msgspec import Struct

from eventlog.details import commit_in
from eventlog.events import ChunkAdded, FileVersion
from projections.catalog.items import Item
from projections.reader import Reader

MOST_FILES = 10
MOST_LINES = 60  # of one file's diff
LONGEST_LINE = 240
LONGEST_FILE = 5_000  # lines, since difflib's time can grow with their square
CONTEXT = 2


class Patch(Struct, frozen=True, kw_only=True):
    path: str
    id: str  # of the file
    since: str | None  # the commit of the version before; None for the first that is stored
    diff: str  # unified, without the two lines that name the file
    omitted: int  # lines of the diff


def patches_of(reader: Reader, header: ChunkAdded, wing: str) -> tuple[list[Patch], list[str]]:
    """With a notice, if some of its files are missing."""
    if not (made := commit_in(header.extra)):
        return [], []
    known = {(f.project, f.source): f.key for f in reader.files.called(made.paths, wing)}
    keys = filter(None, (known.get((made.project, path)) for path in made.paths))
    files = filter(None, map(reader.item_by_key, keys))
    patches = [*islice(filter(None, (_patch(reader, f, made.commit) for f in files)), MOST_FILES)]
    if not (missing := len(made.paths) - len(patches)):
        return patches, []
    notice = f"{missing:,} of its {len(made.paths):,} changed files not shown"
    return patches, [f"{notice}; `git show {made.commit[:12]}` has all"]


def _patch(reader: Reader, item: Item, commit: str) -> Patch | None:
    from difflib import unified_diff

    # Between two commits, the hooks also store the file as it is being edited.
    committed = [version.file for version in item.versions if version.file.revision]
    if not (new := next((file for file in committed if file.revision == commit), None)):
        return None
    old = next(reversed(committed[: committed.index(new)]), None)
    before, after = _lines(reader, old), _lines(reader, new)
    if max(len(before), len(after)) > LONGEST_FILE:
        return None
    lines = [*unified_diff(before, after, lineterm="", n=CONTEXT)][2:]
    first = (line.removesuffix("\r") for line in lines[:MOST_LINES])
    shown = (line[:LONGEST_LINE] + "…" * (len(line) > LONGEST_LINE) for line in first)
    return Patch(
        path=new.source,
        id=item.key,
        since=old.revision if old else None,
        diff="\n".join(shown),
        omitted=max(len(lines) - MOST_LINES, 0),
    )


def _lines(reader: Reader, file: FileVersion | None) -> list[str]:
    """As git counts them: a form feed ends none."""
    text = reader.files.text(file) if file else ""
    return text.removesuffix("\n").split("\n") if text else []
