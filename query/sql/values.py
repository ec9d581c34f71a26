"""DuckDB's values in other forms. What a form cannot hold exactly goes as DuckDB's own text."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import duckdb
from duckdb.sqltypes import VARCHAR, DuckDBPyType

_INTEGERS = frozenset(
    f"{sign}{name}"
    for sign in ("", "u")
    for name in ("tinyint", "smallint", "integer", "bigint", "hugeint")
)
_NATIVE = _INTEGERS | {"boolean", "varchar"}
_ALTERED_BY_ARROW = frozenset(
    ["uhugeint", "bignum", "bit", "time with time zone", "variant", "geometry", "type"]
)
_NOT_IN_PARQUET = _ALTERED_BY_ARROW | {"interval", "union"}
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d) ([\d:]+)(\.\d+)?(\+00)?")

Reader = Callable[[Any], Any]


def for_json(kind: DuckDBPyType) -> tuple[DuckDBPyType, Reader]:
    """The type to cast a column to, and what makes a fetched value that is not null into JSON.

    Python's own types would turn a month into 30 days, and `infinity` into a date.
    """
    inner = _children(kind)
    if kind.id in ("list", "array"):
        item, read = for_json(inner["child"])
        return duckdb.list_type(item), lambda items: [_read(read, each) for each in items]
    if kind.id == "map":
        value, read = for_json(inner["value"])
        return duckdb.map_type(VARCHAR, value), lambda m: {k: _read(read, v) for k, v in m.items()}
    if kind.id == "struct" and inner and all(inner):
        fields = {name: for_json(child) for name, child in inner.items()}
        shape = duckdb.struct_type({name: cast for name, (cast, _) in fields.items()})
        return shape, lambda struct: {k: _read(fields[k][1], v) for k, v in struct.items()}
    if kind.id in _NATIVE:
        return kind, _same
    readers: dict[str, Reader] = {"float": _real, "double": _real, "decimal": _exact, "bignum": int}
    return VARCHAR, _iso if kind.id.startswith("timestamp") else readers.get(kind.id, _same)


def for_arrow(kind: DuckDBPyType, *, parquet: bool) -> DuckDBPyType:
    return VARCHAR if _holds(kind, _NOT_IN_PARQUET if parquet else _ALTERED_BY_ARROW) else kind


def _holds(kind: DuckDBPyType, names: frozenset[str]) -> bool:
    inner = _children(kind)
    is_empty = kind.id == "struct" and not inner
    return is_empty or kind.id in names or any(_holds(child, names) for child in inner.values())


def _children(kind: DuckDBPyType) -> dict[str, DuckDBPyType]:
    if kind.id not in ("list", "array", "map", "struct", "union"):
        return {}
    return {name: child for name, child in kind.children if isinstance(child, DuckDBPyType)}


def _read(reader: Reader, value: Any) -> Any:
    return None if value is None else reader(value)


def _same(value: Any) -> Any:
    return value


def _real(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _exact(text: str) -> int | float | str:
    if "." not in text:
        return int(text)
    return number if Decimal(repr(number := float(text))) == Decimal(text) else text


def _iso(text: str) -> str:
    if not (match := _TIMESTAMP.fullmatch(text)):
        return text
    day, clock, fraction, zone = match.groups()
    return f"{day}T{clock}{fraction.ljust(7, '0') if fraction else ''}{'Z' if zone else ''}"
