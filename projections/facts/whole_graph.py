"""The whole graph as a DuckDB view over its events. intervals.py does the same for one triple."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from eventlog.errors import StorageError
from eventlog.times import BEGINNING, FOREVER
from projections.facts.graph import Family, Graph
from projections.facts.intervals import FactEvent

_NEEDED = (
    *("recorded_at", "event_id", "operation", "key", "asserted", "subject", "predicate", "object"),
    *("subject_id", "predicate_id", "object_id", "wing", "valid_from", "valid_to", "confidence"),
    "sources",
)
_FEW_EVENTS = 10_000
_VISIBILITY = ("recorded_at", "operation", "key", "wing")
_NAMES = (*_VISIBILITY, "subject", "object", "subject_id", "object_id")

_VISIBLE = """
CREATE TEMP VIEW visible AS
SELECT stored.* FROM stored, asked
WHERE recorded_at <= asked.known_at
  AND (asked.wings IS NULL OR list_position(asked.wings, wing) IS NOT NULL)
  AND operation NOT IN (SELECT operation FROM undone)
  AND NOT EXISTS (SELECT 1 FROM erased WHERE erased.key = stored.key AND recorded_at <= horizon)
"""

# An event that was imported twice covers the same segments twice, which changes nothing.
_INTERVALS = """
CREATE TEMP VIEW intervals AS
WITH named AS (
    SELECT coalesce(a.leader, subject_id) AS s, predicate_id AS p,
           coalesce(b.leader, object_id) AS o, wing,
           coalesce(a.spelling, subject) AS subject, predicate,
           coalesce(b.spelling, object) AS object,
           valid_from, valid_to, recorded_at, sources, confidence, key, asserted, event_id
    FROM visible LEFT JOIN aliases a ON a.name = subject_id
                 LEFT JOIN aliases b ON b.name = object_id
    WHERE valid_from < valid_to
), repeated AS MATERIALIZED (
    SELECT hash(s, p, o, wing) AS digest FROM named GROUP BY ALL HAVING count(*) > 1
), events AS MATERIALIZED (
    SELECT *, dense_rank() OVER (ORDER BY s, p, o, wing) AS triple,
           row_number() OVER (ORDER BY recorded_at, event_id) AS turn
    FROM named SEMI JOIN repeated ON digest = hash(s, p, o, wing)
), cuts AS (
    SELECT DISTINCT triple, unnest([valid_from, valid_to]) AS start FROM events
), segments AS (
    SELECT triple, start, lead(start) OVER (PARTITION BY triple ORDER BY start) AS stop FROM cuts
), true_segments AS (
    SELECT triple, start, stop, coalesce(max(turn) FILTER (NOT asserted), 0) AS last_denial
    FROM segments JOIN events USING (triple) WHERE valid_from <= start AND start < valid_to
    GROUP BY ALL HAVING arg_max(asserted, turn)
), marked AS (
    SELECT *, start IS DISTINCT FROM lag(stop) OVER (PARTITION BY triple ORDER BY start) AS opens
    FROM true_segments
), islands AS (
    SELECT *, sum(opens::INTEGER) OVER (PARTITION BY triple ORDER BY start) AS island FROM marked
), support AS (
    SELECT triple, island, turn, min(start) AS start, max(stop) AS stop
    FROM islands JOIN events USING (triple)
    WHERE turn > last_denial AND valid_from <= start AND start < valid_to GROUP BY ALL
), folded AS (
    SELECT min(turn) AS turn, min(start) AS start, max(stop) AS stop,
           flatten(list(sources ORDER BY turn)) AS cited, arg_max(confidence, turn) AS latest
    FROM support JOIN events USING (triple, turn) GROUP BY triple, island
)
SELECT s, p, o, wing, subject, predicate, object, start AS valid_from, stop AS valid_to,
       recorded_at, list_filter(cited, lambda source, n: list_position(cited, source) = n)
       AS sources, latest AS confidence, key
FROM folded JOIN events USING (turn)
UNION ALL
SELECT * EXCLUDE (asserted, event_id)
FROM named ANTI JOIN repeated ON digest = hash(s, p, o, wing) WHERE asserted
"""
_HOLDS = "($as_of IS NULL OR valid_from <= $as_of AND $as_of < valid_to)"
_HAS_WORDS = """len(list_filter(
    $words::TEXT[], lambda word: NOT contains(concat_ws(' ', s, p, o, lower(predicate)), word)
)) = 0"""
_ORDER = "s, p, valid_from, o, wing NULLS FIRST"


class FactCounts(NamedTuple):
    entities: int
    facts: int
    ended: int
    future: int
    predicates: dict[str, int]  # the commonest


class WholeGraph:
    """An `as_of` of None asks for every interval."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def table(self, as_of: int | None) -> Any:
        """Arrow, with a row for each interval."""
        query = f"""
            SELECT subject, predicate, object,
                   make_timestamptz(nullif(valid_from, {BEGINNING})) AS valid_from,
                   make_timestamptz(nullif(valid_to, {FOREVER})) AS valid_to,
                   make_timestamptz(recorded_at) AS recorded_at, sources, confidence, wing, key
            FROM (FROM intervals WHERE {_HOLDS} ORDER BY {_ORDER})
        """
        with self._intervals() as connection:
            return connection.sql(query, params={"as_of": as_of}).to_arrow_table()

    def page(
        self,
        as_of: int | None,
        begun_by: int,
        predicate: str | None,
        limit: int | None,
        offset: int,
        words: Sequence[str] | None = None,
    ) -> tuple[list[Any], int]:
        """Triple and start of each interval on the page, and how many there are in all.

        A triple must hold each of `words`, which are spelt like the ids of names.
        """
        by_name = as_of is not None or words is not None
        order = _ORDER if by_name else f"valid_from, valid_to, {_ORDER}"
        with self._intervals() as connection:
            connection.execute(
                "CREATE TEMP TABLE found AS SELECT s, p, o, wing, valid_from, valid_to "
                f"FROM intervals WHERE {_HOLDS} AND valid_from <= $begun "
                f"AND ($predicate IS NULL OR p = $predicate) AND {_HAS_WORDS}",
                {"as_of": as_of, "begun": begun_by, "predicate": predicate, "words": words or []},
            )
            ((total,),) = connection.execute("SELECT count(*) FROM found").fetchall()
            query = f"SELECT s, p, o, wing, valid_from FROM found ORDER BY {order} LIMIT ? OFFSET ?"
            return connection.execute(query, [limit, offset]).fetchall(), total

    def count(self, as_of: int) -> int:
        with self._intervals() as connection:
            query = f"SELECT count(*) FROM intervals WHERE {_HOLDS}"
            return int(connection.execute(query, {"as_of": as_of}).fetchall()[0][0])

    def counts(self, as_of: int, most_predicates: int) -> FactCounts:
        with self._intervals() as connection:
            run = connection.execute
            run(
                "CREATE TEMP TABLE f AS "
                "SELECT s, p, o, predicate, valid_from, valid_to FROM intervals"
            )
            ((entities, facts, ended, future),) = run(
                "SELECT (SELECT count(*) FROM (SELECT s FROM f UNION SELECT o FROM f)), count(*), "
                "count(*) FILTER (valid_to <= $1), count(*) FILTER (valid_from > $1) FROM f",
                [as_of],
            ).fetchall()
            predicates = run(
                "SELECT min(predicate), count(*) FROM f GROUP BY p ORDER BY 2 DESC, 1 LIMIT ?",
                [most_predicates],
            ).fetchall()
        return FactCounts(entities, facts, ended, future, dict(predicates))

    def turns(self, after: int, through: int) -> list[Any]:
        """Moment, subject, predicate and wing, then the values that ended and those that began."""
        query = """
            WITH edges AS (
                SELECT s, p, o, wing, unnest([valid_from, valid_to]) AS moment,
                       unnest([true, false]) AS begins FROM intervals
            )
            SELECT moment, s, p, wing, list(o) FILTER (NOT begins), list(o) FILTER (begins)
            FROM edges WHERE ? < moment AND moment <= ? GROUP BY ALL
        """
        with self._intervals() as connection:
            return connection.execute(query, [after, through]).fetchall()

    def names_like(self, entity: str, most: int) -> list[tuple[str, bool]]:
        """The nearest first, and whether each has `entity` among its words."""
        query = """
            WITH names AS (SELECT subject_id AS id, subject AS name FROM visible
                           UNION SELECT object_id, object FROM visible)
            SELECT name, contains(' ' || id || ' ', ' ' || $name || ' ') AS has_it FROM names
            ORDER BY has_it DESC, jaro_winkler_similarity(id, $name) DESC, name LIMIT $most
        """
        with _connected(self._graph, _NAMES) as connection:
            return connection.execute(query, {"name": entity, "most": most}).fetchall()

    def first_start(self) -> int:
        """FOREVER if no fact has a date."""
        edge = f"if(valid_from > {BEGINNING}, valid_from, valid_to - (valid_to < {FOREVER})::INT)"
        with _connected(self._graph, (*_VISIBILITY, "valid_from", "valid_to")) as connection:
            ((first,),) = connection.execute(f"SELECT min({edge}) FROM visible").fetchall()
        return FOREVER if first is None else int(first)

    def contested(self) -> list[Family]:
        """The families that were ever `set`, and have ever had two values."""
        query = """
            SELECT coalesce(leader, subject_id), predicate_id
            FROM visible LEFT JOIN aliases ON name = subject_id
            GROUP BY ALL HAVING bool_or(verb = 'set') AND count(DISTINCT object_id) > 1
        """
        with _connected(self._graph, (*_NAMES, "predicate_id", "verb")) as connection:
            return connection.execute(query).fetchall()

    def events(self) -> list[FactEvent]:
        """In the order of folding."""
        query = "SELECT DISTINCT ON (recorded_at, event_id) * FROM visible ORDER BY 1, 2"
        with _connected(self._graph, None) as connection:
            return [FactEvent(**row) for row in connection.sql(query).to_arrow_table().to_pylist()]

    @contextmanager
    def _intervals(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with _connected(self._graph, _NEEDED) as connection:
            connection.execute(_INTERVALS)
            yield connection


@contextmanager
def _connected(graph: Graph, fields: Sequence[str] | None) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection whose view `visible` has these fields of the events.

    Create only TEMP tables and views on it: those are its own, and go when it closes.
    """
    text, number, aliases = pa.string(), pa.int64(), graph.aliases
    visibility, spellings = graph.visibility, graph.alias_spellings
    tables: dict[str, dict[str, Any]] = {
        "asked": {
            "known_at": ([visibility.when.known_at], number),
            "wings": ([graph.wings], pa.list_(text)),
        },
        "undone": {"operation": ([] if graph.undone_too else list(visibility.undone), text)},
        "erased": {
            "key": (list(visibility.erasures), text),
            "horizon": (list(visibility.erasures.values()), number),
        },
        "aliases": {
            "name": (list(aliases.leaders), text),
            "leader": (list(aliases.leaders.values()), text),
            "spelling": ([spellings.get(leader) for leader in aliases.leaders.values()], text),
        },
    }
    stored, database = graph.columns(fields), _database()
    if len(stored) > _FEW_EVENTS:
        _database.cache_clear()  # it gives its memory back only on closing
    try:
        with database.cursor() as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            connection.register("stored", stored)
            for name, columns in tables.items():
                arrays = {column: pa.array(*values) for column, values in columns.items()}
                connection.register(name, pa.table(arrays))
            connection.execute(_VISIBLE)
            yield connection
    except duckdb.OutOfMemoryException as error:
        raise StorageError("there is not enough memory to read the whole graph") from error
    except (duckdb.FatalException, duckdb.InternalException):
        _database.cache_clear()  # it may refuse every later query
        raise


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Empty, and kept because opening one takes 20 ms."""
    # Without a temporary folder, no text is ever spilled where erasure would not find it.
    return duckdb.connect(config={"temp_directory": "", "autoinstall_known_extensions": False})


if hasattr(os, "register_at_fork"):  # a forked child would wait for threads that it does not have
    os.register_at_fork(before=_database.cache_clear)
