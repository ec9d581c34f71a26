"""Commands for what an assistant is told at the start, and for its own journal."""

from typing import Annotated

from typer import Argument, Option

from cli import options
from cli.grammar import App, Invocation, Output, Report, TextCommand
from cli.render.receipts import receipt
from cli.render.terminal import bold, counted, dim, headed, indented, one_line, tell, wrapped
from mnemolog import InvalidInputError

app = App()
diary = App(name="diary", help="Write and read the journals of named agents.")
app.add_typer(diary)


@app.command()
def wake_up(
    call: Invocation,
    wing: options.Wing = None,
    branch: Annotated[str | None, Option(help="carry on the work of this git branch")] = None,
    budget: Annotated[int, Option(help="tokens")] = 900,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """Print what an assistant should know at the start of a conversation."""
    result = call.memory.wake_up(**call.params)
    yield Report(result, echo_dates=False)
    yield from wrapped(result.text or "nothing to say yet")


@app.command(cls=TextCommand)
def identity(
    call: Invocation,
    # One argument, or `identity set I am Ada` would store its "set".
    text: Annotated[str | None, Argument(help="a new one in quotes, or - for stdin")] = None,
    clear: Annotated[bool, Option("--clear", help="have none from now on")] = False,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """Show or set the text that every wake-up begins with."""
    if clear and text is not None:
        call.fail("give a text or --clear, not both")
    if text is None and not clear:
        result = call.memory.identity(as_of=as_of, known_at=known_at)
        yield Report(result)
        yield from wrapped(result.text or 'no identity is set; `mnemolog identity "TEXT"` sets one')
        return
    if as_of or known_at:
        raise InvalidInputError("--as-of and --known-at are for reading; a change holds from now")
    text = options.text_or_stdin(text or "")
    if not (text.strip() or clear):
        raise InvalidInputError("the text is empty; --clear removes the identity")
    if text in ("show", "get", "set", "clear"):
        raise InvalidInputError(f"{text!r} would become the identity; see `mnemolog identity -h`")
    verb = "cleared the identity" if clear else "set the identity"
    yield from receipt(verb, call.memory.set_identity(text))


@app.command()
def pin(call: Invocation, id: options.Id) -> Output:
    """Keep a memory in the wake-up of its wing."""
    return receipt("pinned", call.memory.pin(id))


@app.command()
def unpin(call: Invocation, id: options.Id) -> Output:
    """Take a memory's pin away."""
    return receipt("unpinned", call.memory.unpin(id))


@diary.command(cls=TextCommand)
def write(
    call: Invocation,
    agent: str,
    text: options.Text,
    topic: Annotated[str | None, Option(help="else general")] = None,
    wing: Annotated[str | None, options.wing("else general")] = None,
) -> Output:
    """Add an entry."""
    written = call.memory.diary_write(agent, options.text_or_stdin(text), topic=topic, wing=wing)
    return receipt("wrote", written)


@diary.command(cls=TextCommand)
def read(
    call: Invocation,
    agent: str,
    wing: options.Wing = None,
    limit: options.Limit = 10,
    offset: options.Offset = 0,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """Show an agent's latest entries."""
    result = call.memory.diary_read(**call.params)
    yield Report(result)
    focus = f"; focus: {result.focus}" if result.focus else ""
    yield one_line(f"{result.agent}: {counted(result.total, 'entry', 'entries')}{focus}")
    for entry in result.entries:
        heading = [bold(entry.date), one_line(entry.topic), one_line(entry.wing), dim(entry.id)]
        yield from ("", "  ".join(heading), *indented(entry.text))


@diary.command(cls=TextCommand)
def focus(
    call: Invocation,
    agent: str,
    text: Annotated[str, Argument(metavar="TEXT...", help="an empty one clears it")],
) -> Output:
    """Set the one line that says what an agent attends to."""
    written = call.memory.diary_focus(agent, options.text_or_stdin(text))
    return receipt("wrote" if written.chunks else "cleared", written)


@diary.command("agents", hidden=True)
@diary.command("list")
def agents(
    call: Invocation, as_of: options.AsOf = None, known_at: options.KnownAt = None
) -> Output:
    """List every agent."""
    result = call.memory.agents(**call.params)
    yield Report(result)
    rows = [
        (a.name, a.entries, a.last_at and call.day_of(a.last_at), a.focus) for a in result.agents
    ]
    yield from headed(rows, "agent entries latest focus", "no agent has a diary yet")


@app.command()
def compress(
    call: Invocation,
    ids: options.Ids = None,
    query: Annotated[str | None, Option(help="any text to search for")] = None,
    wing: options.Wing = None,
    room: options.Room = None,
    limit: Annotated[int, options.limit(help="at most this many chunks")] = 50,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
    tokenizer: Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="count the saving with a tokenizer.json, or download a model's, such as "
            "openai-community/gpt2; else it is estimated",
        ),
    ] = None,
) -> Output:
    """Print many memories in a lossy shorthand, with its legend.

    Takes the given ids, else the best hits of --query, else the latest chunks of --wing and --room.
    Nothing is stored or changed.
    """
    result = call.memory.compress(ids=ids or (), **call.without("ids"))
    yield Report(result)
    yield from wrapped(result.text or "nothing found")
    if result.ids:
        change = result.tokens / max(result.original_tokens, 1) - 1
        tell(
            f"{counted(len(result.ids), 'chunk')}: {result.tokens:,} tokens instead of "
            f"{result.original_tokens:,}, {abs(change):.0%} {'fewer' if change < 0 else 'more'} "
            f"({result.tokenizer or 'estimated'})"
        )
