"""Explains an empty answer whose cause is a misspelt filter."""

from collections.abc import Iterable

from projections.catalog.records import Scope
from projections.catalog.view import CatalogView


def near_names(name: str, known: Iterable[str], count: int = 3) -> list[str]:
    from difflib import get_close_matches

    folded = {other.casefold(): other for other in known}
    return [folded[match] for match in get_close_matches(name.casefold(), folded, count)]


def unknown_names(view: CatalogView, scope: Scope) -> list[str]:
    """Looks only inside the scope's wing for other names, since a caller may be confined to it."""
    notices = []
    inside, values = ("WHERE wing = ?", [scope.wing]) if scope.wing else ("", [])
    for column in ("wing", "room", "hall", "speaker", "kind"):
        if (name := getattr(scope, column)) is None:
            continue
        rows = view.rows(f"SELECT DISTINCT {column} FROM spans {inside}", values)
        known = [value for (value,) in rows if value]
        if name not in known:
            near = " or ".join(map(repr, near_names(name, known)))
            notices.append(
                f"nothing has the {column} {name!r}" + f"; did you mean {near}?" * bool(near)
            )
    return notices
