"""What a query's process is asked, and what it answers."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

from query.asked import AskedTime

Form = Literal["rows", "arrow", "parquet"]


class Limits(Struct, frozen=True, kw_only=True):
    rows: int | None
    result_bytes: int | None  # of the rows as JSON
    seconds: float
    megabytes: int

    def too_slow(self) -> str:
        return f"the query was stopped at its time limit of {self.seconds:g} s"

    def too_big(self) -> str:
        return f"the query was stopped at its memory limit of {self.megabytes} MB"


class Request(Struct, frozen=True, kw_only=True):
    query: str
    form: Form
    limits: Limits
    asked: AskedTime
    wing: str | None
    store: bytes  # its path, which need not be valid text
    rooms: dict[str, list[str]]


class Reply(Struct, frozen=True, kw_only=True):
    columns: list[str] = []
    types: list[str] = []
    content: bytes = b""  # in the form that was asked for
    row_count: int = 0
    truncated: bool = False
    notices: list[str] = []
    fault: Literal["query", "storage", "projection"] | None = None
    message: str = ""


class SqlResult(Struct, frozen=True, kw_only=True):
    columns: list[str]
    types: list[str]  # DuckDB's names for them
    rows: list[list[Any]]  # JSON values
    truncated: bool
    as_of: datetime
    known_at: datetime | None
    read_as: dict[str, str]
    notices: list[str] = field(default_factory=list)


class SqlParquet(Struct, frozen=True, kw_only=True):
    content: bytes
    columns: list[str]
    row_count: int
    truncated: bool
    notices: list[str] = field(default_factory=list)
