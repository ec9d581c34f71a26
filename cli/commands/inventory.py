"""Commands that count and list what the store holds."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from typer import Argument, Option

from cli import options
from cli.grammar import App, Invocation, Output, Report, TextCommand
from cli.render import result_sets
from cli.render.terminal import (
    bold,
    counted,
    headed,
    one_line,
    safe,
    table,
    tallies,
    tally,
    tell_notices,
)
from eventlog.disk import storage_errors
from mnemolog import InvalidInputError

if TYPE_CHECKING:
    from mnemolog.results import Status

WINGS_SHOWN = 10

app = App()

Format = Literal["table", "csv", "json", "parquet"]


@app.command()
def status(call: Invocation) -> Output:
    """Show what the store holds."""
    from mnemolog.settings import MODEL_OFF
    from query.browse.census import NO_MODEL

    result = call.memory.status()
    yield Report(result)
    wings = [f"{name} {count:,}" for name, count in result.wings.items()]
    more = [f"and {len(wings) - WINGS_SHOWN} more"] * (len(wings) > WINGS_SHOWN)
    dates = [call.day_of(moment) for moment in (result.first_at, result.last_at) if moment]
    waiting = f"; {result.pending:,} wait for `mnemolog embed`" * bool(result.pending)
    is_unavailable = any(
        notice.startswith(NO_MODEL) and not notice.endswith(MODEL_OFF) for notice in result.notices
    )
    model = result.model or ("unavailable" if is_unavailable else "none")
    yield from table(
        [
            ("store", result.store),
            ("events", f"{result.events or 0:,}"),
            ("chunks", f"{result.chunks:,}" + f", from {' to '.join(dates)}" * bool(dates)),
            ("facts", f"{result.facts:,}"),
            ("embedded", f"{result.embedded:,}{waiting}"),
            ("model", model + f" ({result.provider})" * bool(result.provider)),
            ("wings", ", ".join(wings[:WINGS_SHOWN] + more) or "none"),
            ("timezone", result.timezone),
            *_hook_rows(result),
        ]
    )
    if not result.events:
        yield "The store is empty. `mnemolog init` finds what there is to mine."


@app.command()
def wings(call: Invocation, as_of: options.AsOf = None, known_at: options.KnownAt = None) -> Output:
    """List the wings."""
    result = call.memory.wings(**call.params)
    yield Report(result)
    rows = [
        (w.wing, f"{w.chunks:,}", call.day_of(w.last_at), tally(w.rooms, 4)) for w in result.wings
    ]
    yield from headed(rows, "wing chunks latest rooms", "no wings")


@app.command()
def rooms(
    call: Invocation,
    name: Annotated[
        str | None,
        Argument(metavar="WING", help="the same as --wing", autocompletion=options.wing_names),
    ] = None,
    wing: options.Wing = None,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """List the rooms of one wing, or of all."""
    result = call.memory.rooms(wing or name, as_of=as_of, known_at=known_at)
    yield Report(result)
    rows = [
        (room.wing, room.room, f"{room.chunks:,}", call.day_of(room.last_at), tally(room.halls))
        for room in sorted(result.rooms, key=lambda room: room.wing)
    ]
    yield from headed(rows, "wing room chunks latest halls", "no rooms")


@app.command()
def taxonomy(
    call: Invocation,
    wing: options.Wing = None,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """Show each wing's rooms, halls, people and projects."""
    result = call.memory.taxonomy(**call.params)
    yield Report(result)
    for each in result.wings:
        yield f"{bold(one_line(each.wing))}  {counted(each.chunks, 'chunk')}"
        yield from tallies(
            rooms=each.rooms, halls=each.halls, people=each.people, projects=each.projects
        )
    totals = {"chunk": result.chunks, "wing": len(result.wings), "room": len(result.rooms)}
    yield ", ".join(counted(count, noun) for noun, count in totals.items())


@app.command(cls=TextCommand)
def sql(
    call: Invocation,
    query: Annotated[str, Argument(metavar="QUERY", help="in quotes, or - for standard input")],
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
    limit: options.LimitOrAll = None,
    format: Annotated[
        Format | None, Option(help="else by the ending of --output, or table")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="else standard output")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="how long it may take")] = 30,
    memory_mb: Annotated[int, Option(metavar="MB", help="how much memory it may take")] = 1024,
) -> Output:
    """Run one SELECT over what the store holds.

    The views are chunks, facts, tunnels, conversations, tool_calls, usage, commits and events. The
    dialect is DuckDB's. `DESCRIBE chunks` lists a view's columns.
    """
    path = None if output is None else Path(output)
    form = _format(call, format, path)
    query, given = options.text_or_stdin(query), call.without("query", "format", "output")
    if form == "parquet":
        file = call.memory.sql_parquet(query, **given)
        content, count = file.content, file.row_count
        columns, truncated, notices = file.columns, file.truncated, file.notices
    else:
        result = call.memory.sql(query, **given)
        if path is None and form != "csv":
            call.meta["json"] = form == "json"
            yield Report(result)
            yield from result_sets.rows(result)
            return
        content, count = result_sets.encoded(result, form), len(result.rows)
        columns, truncated, notices = result.columns, result.truncated, result.notices
    notices = notices + [f"only the first {counted(count, 'row')}"] * truncated
    if path is None:
        if sys.stdout.isatty():
            print(safe(content.decode()), end="")
        else:
            sys.stdout.buffer.write(content)
        tell_notices(notices)
        return
    with storage_errors(f"write {path}"):
        path.write_bytes(content)
    yield Report(result_sets.SavedRows(str(path), form, columns, count, truncated, notices))
    yield f"wrote {counted(count, 'row')} to {one_line(path)}"


def _format(call: Invocation, given: str | None, path: Path | None) -> str:
    store = call.memory.path
    if path is None:
        form = given or ("json" if call.wants_json else "table")
        if call.wants_json and form != "json":
            raise InvalidInputError(f"--json with --format {form} needs --output FILE")
        if form == "parquet" and sys.stdout.isatty():
            raise InvalidInputError("Parquet is binary: give --output FILE")
        return form
    if path.resolve().is_relative_to(store.resolve()):
        raise InvalidInputError(f"{path} is inside the store; write the result elsewhere")
    form = given or path.suffix.lower().removeprefix(".")
    if form not in get_args(Format):
        raise InvalidInputError(f"give --format, or end {path} with .csv, .json or .parquet")
    return form


def _hook_rows(status: "Status") -> Iterator[tuple[str, str]]:
    if status.hooks is None:
        return
    if saved := status.hooks["last_saved_at"]:
        yield "last save", saved
    if queued := status.hooks["queued"]:
        yield "queued", counted(queued, "transcript")
    for failure in status.hooks["failures"]:
        times = f" ({failure['count']:,} times)" * (failure["count"] > 1)
        line = f"{failure['at']} {failure['hook']}: {failure['reason']}{times}"
        yield "hook failed", one_line(line)
