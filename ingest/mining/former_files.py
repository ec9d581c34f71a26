"""A transcript that was stored as a project file, before its format had a reader.

Its messages would have other ids than its chunks, so nothing that was removed could be kept out.
"""

from eventlog.keys import text_hash
from projections.catalog.view import CatalogView

ERASED = "it was erased, as a project file"
STAYS = (
    "stays a project file, since you erased or forgot some of it as one; "
    "a copy under another name is read as a conversation, with that text"
)


def why_not_a_transcript(view: CatalogView, file_key: str, source: str) -> str | None:
    """`source` is the name that its messages would have."""
    if view.unheard_of({file_key}):
        return None
    if view.value("SELECT 1 FROM sources WHERE source_hash = ?", [text_hash(source)]):
        return None  # they are stored already, and the removal was theirs too
    if view.is_erased(file_key):
        return ERASED
    if not (item := view.item(file_key)):
        return None
    chunks = {key for version in item.versions for key in version.file.chunk_keys}
    return STAYS if item.fate.hidden or any(map(view.is_erased, chunks)) else None
