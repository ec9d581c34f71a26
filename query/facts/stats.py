"""Counts over the whole graph."""

from msgspec import Struct, field

from projections.triples.graph import Graph

PREDICATES_LISTED = 100


class FactStats(Struct, frozen=True, kw_only=True):
    entities: int = 0
    facts: int = 0  # intervals, whenever they hold
    current: int = 0
    ended: int = 0
    future: int = 0
    aliases: int | None = 0  # None inside a wing, since aliases belong to the whole store
    predicates: dict[str, int] = field(default_factory=dict)  # the commonest, with their facts
    read_as: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def count_facts(graph: Graph, as_of: int) -> int:
    if graph.is_empty:
        return 0
    from projections.triples.view import HOLDS, connected

    with connected(graph) as connection:
        query = f"SELECT count(*) FROM intervals WHERE {HOLDS}"
        return int(connection.execute(query, {"as_of": as_of}).fetchall()[0][0])


def fact_stats(graph: Graph, as_of: int, read_as: dict[str, str]) -> FactStats:
    groups = set(graph.aliases.leaders.values())
    aliases = None if graph.wing else len(graph.aliases.leaders) - len(groups)
    if graph.is_empty:
        return FactStats(aliases=aliases, read_as=read_as)
    from projections.triples.view import connected

    with connected(graph) as connection:
        run = connection.execute
        run("CREATE TABLE f AS SELECT s, p, o, predicate, valid_from, valid_to FROM intervals")
        ((facts, ended, future),) = run(
            "SELECT count(*), count(*) FILTER (valid_to <= $1), count(*) FILTER (valid_from > $1) "
            "FROM f",
            [as_of],
        ).fetchall()
        ((entities,),) = run(
            "SELECT count(*) FROM (SELECT s FROM f UNION SELECT o FROM f)"
        ).fetchall()
        predicates = run(
            "SELECT min(predicate), count(*) FROM f GROUP BY p ORDER BY 2 DESC, 1 LIMIT ?",
            [PREDICATES_LISTED],
        ).fetchall()
    return FactStats(
        entities=entities,
        facts=facts,
        current=facts - ended - future,
        ended=ended,
        future=future,
        aliases=aliases,
        predicates=dict(predicates),
        read_as=read_as,
    )
