"""Explains an empty answer whose cause is a misspelt filter."""

from collections.abc import Iterable

from projections.catalog.records import Scope
from projections.catalog.view import CatalogView


def near_names(name: str, known: Iterable[str], count: int = 3) -> list[str]:
    from difflib import get_close_matches

    folded = {other.casefold(): other for other in known}
    return [folded[match] for match in get_close_matches(name.casefold(), folded, count)]


def unknown_names(view: CatalogView, scope: Scope, *, confined: bool = True) -> list[str]:
    """A caller who may be confined to the scope's wing hears of no other wing."""
    notices = []
    for column in ("wing", "room", "hall", "speaker", "kind"):
        if (name := getattr(scope, column)) is None:
            continue
        is_narrow = scope.wing and (confined or column != "wing")
        inside, values = ("WHERE wing = ?", [scope.wing]) if is_narrow else ("", [])
        rows = view.rows(f"SELECT DISTINCT {column} FROM spans {inside}", values)
        known = [value for (value,) in rows if value]
        if name not in known:
            near = " or ".join(map(repr, near_names(name, known)))
            notices.append(
                f"nothing has the {column} {name!r}" + f"; did you mean {near}?" * bool(near)
            )
    return notices
