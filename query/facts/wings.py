"""Explains an empty answer about facts whose cause is a misspelt wing."""

from projections.store import Store
from query.suggestions import near_names


def unknown_wing(store: Store, wing: str) -> list[str]:
    """It names other wings, so it is not for a confined caller."""
    with store.triples.reading() as graph:
        if graph.view.spans(None, "wing = ?", [wing], limit=1):
            return []
        known = graph.view.rows("SELECT DISTINCT wing FROM spans")
        if not graph.is_empty:
            from projections.triples.view import connected

            with connected(graph, names_only=True) as connection:
                known += connection.execute("SELECT DISTINCT wing FROM visible").fetchall()
    wings = {name for (name,) in known if name}
    if wing in wings:
        return []
    near = " or ".join(map(repr, near_names(wing, sorted(wings))))
    return [f"nothing has the wing {wing!r}" + f"; did you mean {near}?" * bool(near)]
