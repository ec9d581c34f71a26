"""Commands that find and read what is stored."""

import os
from typing import Annotated, Literal

from typer import Argument, Option

from cli import options
from cli.grammar import App, Invocation, Output, Report, TextCommand
from cli.render.passages import heading, hit_lines, origin, patch_lines
from cli.render.terminal import bold, clock, dim, indented, one_line, wrapped

app = App()


@app.command(cls=TextCommand)
def search(
    call: Invocation,
    query: Annotated[str, Argument(metavar="QUERY...", help="any text")],
    limit: Annotated[int, options.limit("--results")] = 10,
    wing: options.Wing = None,
    room: options.Room = None,
    hall: options.Hall = None,
    speaker: Annotated[str | None, Option(help="user, assistant, tool or a name")] = None,
    person: Annotated[str | None, Option(help="someone named or speaking")] = None,
    project: Annotated[str | None, Option(help="a project named in the text")] = None,
    kind: Annotated[str | None, Option(help="message, note, file, commit, tool_call, ...")] = None,
    source: Annotated[str | None, Option(help="a file, as results name it")] = None,
    conversation: options.Conversation = None,
    since: options.Since = None,
    until: options.Until = None,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
    mode: Literal["hybrid", "keyword", "vector"] = "hybrid",
    recent: Annotated[bool, Option("--recent", help="prefer newer memories")] = False,
    explain: Annotated[bool, Option("--explain", help="show each hit's signals")] = False,
    rerank: Annotated[
        str | None, Option(metavar="MODEL", help="a cross-encoder, or a chat model")
    ] = None,
    rerank_endpoint: Annotated[
        str | None, Option(metavar="URL", help="where that chat model answers")
    ] = None,
) -> Output:
    """Find what was said or written, today or as of any date."""
    # A search uses no BLAS threads, and starting them costs a tenth of its time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    result = call.memory.search(**call.params)
    yield Report(result)
    if result.read_as:
        yield ""  # below the dates
    if result.facts:
        yield bold("facts")
        for fact in result.facts:
            rivals = ", ".join(fact.conflicts_with)
            yield from indented(one_line(str(fact) + f"; conflicts with {rivals}" * bool(rivals)))
        yield ""
    if not result.results:
        yield "no text found" if result.facts else "nothing found"
    elif result.weak:
        yield "no good match; the nearest are:"
    for number, hit in enumerate(result.results, 1):
        if number > 1:
            yield ""
        yield from hit_lines(number, hit)


@app.command(cls=TextCommand)
def timeline(
    call: Invocation,
    topic: Annotated[str, Argument(metavar="TOPIC...", help="a question, or a few words")],
    wing: options.Wing = None,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """Show how the answer to a question changed."""
    result = call.memory.timeline(**call.params)
    yield Report(result)
    if result.facts:
        yield bold("facts")
        yield from (line for fact in result.facts for line in indented(one_line(str(fact))))
    for number, step in enumerate(result.steps):
        if number or result.facts:
            yield ""
        yield heading(step)
        yield from indented(one_line(step.words))
        if step.kind == "file":
            yield from origin(step)
        how = " (inferred)" * (step.replaced_how == "inferred")
        yield dim(f"    held until {step.until_date}{how}" if step.until else "    still holds")
    if not (result.steps or result.facts):
        yield "nothing answers that; `search` shows what comes nearest"


@app.command()
def show(
    call: Invocation,
    id: options.Id,
    context: Annotated[int, Option(help="messages each side")] = 0,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """Print the whole message, note or file that a hit is part of, or a commit's changes."""
    result = call.memory.show(**call.params)
    yield Report(result)
    for neighbour in result.before:
        yield from (heading(neighbour), *indented(neighbour.text), "")
    yield heading(result)
    yield from origin(result)
    if result.valid_to:
        by = f" by {result.replaced_by}" if result.replaced_by else ""
        yield f"    replaced{by} at {clock(result.valid_to)}"
    yield from ("", *wrapped(result.text))
    for patch in result.patches:
        yield from ("", *patch_lines(patch))
    for neighbour in result.after:
        yield from ("", heading(neighbour), *indented(neighbour.text))


@app.command()
def recall(
    call: Invocation,
    wing: options.Wing = None,
    room: options.Room = None,
    hall: options.Hall = None,
    limit: options.Limit = 10,
    offset: options.Offset = 0,
    since: options.Since = None,
    until: options.Until = None,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """Read the latest memories of a wing or room."""
    result = call.memory.recall(**call.params)
    yield Report(result)
    for chunk in result.results:
        yield from (heading(chunk), *indented(chunk.text), *origin(chunk), "")
    shown = result.offset + len(result.results)
    if not result.results:
        yield "nothing found"
    elif shown < result.total:
        yield f"{result.total - shown:,} older; go on with --offset {shown}"
