"""Rows of JSON values, for a terminal and for a spreadsheet."""

import re
from collections.abc import Iterator, Sequence

from msgspec import json

from cli.output import one_line, table

_WIDEST_CELL = 80
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")


def table_lines(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Long cells are cut, but for those of the last column, which push nothing aside."""
    cells = [[one_line(_plain(cell)) for cell in row] for row in (columns, *rows)]
    cells = [[*map(_cut, row[:-1]), row[-1]] for row in cells]
    rule = ["-" * min(max(map(len, column)), _WIDEST_CELL) for column in zip(*cells, strict=True)]
    return table([cells[0], rule, *cells[1:]])


def csv_text(columns: Sequence[str], types: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Numbers and booleans stand bare, null is an empty cell, and all else is quoted."""
    decimals = [kind.startswith("DECIMAL") and kind.endswith(")") for kind in types]
    lines = [map(_quoted, columns), *(map(_csv_cell, row, decimals) for row in rows)]
    # A lone null would make an empty line, which readers skip.
    return "".join((",".join(line) or '""') + "\r\n" for line in lines)


def _csv_cell(value: object, is_decimal: bool) -> str:
    is_bare = is_decimal or not isinstance(value, str | list | dict)
    return _plain(value) if is_bare else _quoted(_plain(value))


def _quoted(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, quoted or not."""
    guarded = f"'{text}" if _FORMULA.match(text) else text
    return '"' + guarded.replace('"', '""') + '"'


def _plain(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.encode(value).decode()


def _cut(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"
