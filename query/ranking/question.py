"""What ranking is asked."""

from typing import Literal

from msgspec import Struct

from projections.catalog.records import Scope

Mode = Literal["hybrid", "keyword", "vector"]


class Question(Struct, frozen=True, kw_only=True):
    text: str
    scope: Scope
    limit: int
    mode: Mode = "hybrid"
    zone: str = "UTC"
    recent: bool = False
