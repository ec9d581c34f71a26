"""A transcript that was stored as a project file, before its format had a reader.

Its messages would have other ids than its chunks, so nothing that was removed could be kept out.
"""

from collections.abc import Callable, Iterable

from eventlog.keys import text_hash
from projections.catalog.view import CatalogView

ERASED = "it was erased, as a project file"
IN_A_PART = (
    "its turns stay project files, since you erased or forgot some of them as such; "
    "a copy of its folders elsewhere is read as a conversation, with that text"
)
STAYS = (
    "stays a project file, since you erased or forgot some of it as one; "
    "a copy under another name is read as a conversation, with that text"
)


def has_messages(view: CatalogView, source: str) -> bool:
    """If they are stored already, any removal was theirs too."""
    return bool(view.value("SELECT 1 FROM sources WHERE source_hash = ?", [text_hash(source)]))


def why_not_a_transcript(
    view: CatalogView, file_key: str, chunk_keys: Callable[[], Iterable[str]]
) -> str | None:
    """The chunks' keys are those of its content now."""
    if view.is_erased(file_key):
        return ERASED
    item = view.item(file_key)
    return STAYS if item and (item.fate.hidden or any(map(view.is_erased, chunk_keys()))) else None
