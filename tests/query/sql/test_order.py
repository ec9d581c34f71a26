"""A query gives its rows in one order, so that the pages of a result hold each row once."""

import io
import time

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from projections.visibility import OWNER
from query.sql.engine import execute
from query.sql.supervisor import Limits, SqlRequest
from query.sql.views import LazyView
from query.timeframe import ask

# Enough rows for DuckDB to share the work among threads.
NUMBERS = pa.table({"n": range(400_000)})


def first_rows(query, limit, form="rows", read=None):
    limits = Limits(rows=limit, result_bytes=None, seconds=20, megabytes=500)
    request = SqlRequest(
        query=query, form=form, limits=limits, asked=ask("UTC"), access=OWNER, store=b"", rooms={}
    )
    batches = [NUMBERS.slice(start, 10_000) for start in range(0, len(NUMBERS), 10_000)]
    reply = execute(request, {"numbers": LazyView(NUMBERS.schema, read or (lambda _: batches))})
    if form == "rows":
        return [row[0] for row in msgspec.json.decode(reply.content)], reply.truncated
    return pq.read_table(io.BytesIO(reply.content))[0].to_pylist(), reply.truncated


@pytest.mark.parametrize(
    "query",
    [
        "FROM numbers WHERE n % 97 = 0",
        "FROM numbers WHERE n % 97 = 0 ORDER BY n % 3",
        "FROM (FROM numbers WHERE n % 97 = 0 ORDER BY n % 3)",
        "FROM numbers ORDER BY n % 3 LIMIT 4000 OFFSET 5",
        "SELECT n // 97 FROM numbers GROUP BY ALL",
        "SELECT n // 97 FROM numbers GROUP BY ALL ORDER BY count(*) DESC",
        "SELECT DISTINCT n // 97 FROM numbers",
        "SELECT a.n FROM numbers a JOIN numbers b ON a.n = b.n * 97",
        "FROM numbers QUALIFY row_number() OVER (PARTITION BY n // 97) = 1",
    ],
)
def test_the_order_does_not_depend_on_the_limit(query):
    whole, _ = first_rows(query, None)
    for limit, form in ((7, "rows"), (2048, "parquet"), (3000, "rows"), (len(whole), "parquet")):
        assert first_rows(query, limit, form) == (whole[:limit], limit < len(whole))


@pytest.mark.parametrize("form", ["rows", "parquet"])
def test_a_limit_ends_an_endless_query(form):
    assert first_rows("FROM range(1_000_000_000_000_000)", 3, form) == ([0, 1, 2], True)


def test_two_scans_never_read_at_once():
    reading, most = [], []

    def read(_):
        for start in range(5):
            reading.append(start)
            time.sleep(0.01)
            most.append(len(reading))
            reading.pop()
            yield NUMBERS.slice(start, 1)

    query = "SELECT count(*) FROM numbers a JOIN numbers b USING (n) JOIN numbers c USING (n)"
    assert first_rows(query, 1, read=read) == ([5], False)
    assert set(most) == {1}
