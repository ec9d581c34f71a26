"""What part a chunk plays in a developer's work."""

import re
from functools import lru_cache
from typing import Literal

from projections.catalog.records import COMMIT, Span

Role = Literal[
    "function", "code", "test", "manifest", "settings", "changelog", "document",  # of a file
    "commit", "talk", "call", "output",
]  # fmt: skip

_KINDS: dict[str, Role] = {COMMIT: "commit", "tool_call": "call", "tool_result": "output"}
# By lower-case path. The first that fits.
_FILES: dict[Role, str] = {
    "test": r"(?:^|/)(?:tests?|__tests__|spec|testdata)/"
    r"|(?:^|/)test_[^/]*$|(?:^|[/._-])(?:tests?|spec)(?:-d)?\.\w+$",
    "changelog": r"(?:^|/)(?:changelog|changes|history|news|release.?notes)(?:\.(?:md|rst|txt))?$",
    "manifest": r"(?:^|/)(?:(?:package|composer)\.json|(?:cargo|pyproject)\.toml|setup\.(?:py|cfg)"
    r"|go\.mod|gemfile|pom\.xml|build\.gradle(?:\.kts)?|requirements[^/]*\.txt)$",
    "settings": r"\.(?:toml|json|ya?ml|ini|cfg|conf|gradle|properties|tf)$"
    r"|(?:^|/)(?:(?:docker|container|make)file|\.[^/]+)$",
    "document": r"\.(?:mdx?|markdown|rst|txt|adoc|org|pdf|docx|html?|csv|svg)$|(?:^|/)[^./]+$",
}


def role_of(span: Span, *, among_calls: bool) -> Role | None:
    """None for a note, and for talk in a conversation without tools."""
    if span.kind != "file":
        return _KINDS.get(span.kind, "talk" if among_calls else None)
    role = _file_role(span.source or "")
    return "function" if role == "code" and span.functions else role


@lru_cache(maxsize=1024)
def _file_role(path: str) -> Role:
    return next((role for role, name in _FILES.items() if re.search(name, path.lower())), "code")
