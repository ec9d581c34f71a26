"""Commands that write, correct and remove single memories."""

import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cli import options
from cli.grammar import App, Invocation, Output, Report, TextCommand
from cli.render.passages import members
from cli.render.receipts import receipt
from cli.render.terminal import bold, counted, cut, table, tell_notices
from mnemolog import InvalidInputError

if TYPE_CHECKING:
    from mnemolog.results import Erasure

MATCHES_SHOWN = 30
CHARACTERS_SHOWN = 160
_PLURALS = {"diary": "diary entries", "alias": "alias entries", "summary": "summaries"}

app = App()


@app.command(cls=TextCommand)
def add(
    call: Invocation,
    text: options.Text,
    wing: Annotated[str | None, options.wing("else general")] = None,
    room: Annotated[str | None, options.room("else derived from the text")] = None,
    at: Annotated[str | None, options.date(help="when it was said; else now")] = None,
    speaker: Annotated[str | None, Option(help="who said it")] = None,
    source: Annotated[str | None, Option(help="where it comes from")] = None,
    supersedes: Annotated[
        str | None, Option(metavar="ID", help="id of the memory that this one replaces")
    ] = None,
) -> Output:
    """Store a note."""
    return receipt("added", call.memory.add(options.text_or_stdin(text), **call.without("text")))


@app.command(cls=TextCommand)
def edit(
    call: Invocation,
    id: options.Id,
    text: Annotated[
        str, Argument(metavar="TEXT...", help="the whole new text, or - for standard input")
    ],
) -> Output:
    """Correct a message or note. Its history keeps the old text."""
    return receipt("edited", call.memory.edit(id, options.text_or_stdin(text)))


@app.command()
def forget(call: Invocation, id: options.Id) -> Output:
    """Hide a message, note or file. The log keeps it; `erase` removes it."""
    return receipt("forgot", call.memory.forget(id))


@app.command()
def dismiss(
    call: Invocation,
    id: options.Id,
    by: Annotated[
        str | None, Option(metavar="ID", help="only its replacement by this memory")
    ] = None,
) -> Output:
    """Say that a hit was wrongly inferred to be outdated.

    Without --by, nothing recorded so far replaces it, but a later change is still noticed.
    """
    verb = "dismissed the replacement of" if by else "dismissed every replacement so far of"
    return receipt(verb, call.memory.dismiss(id, by=by))


@app.command()
def erase(
    call: Invocation,
    ids: options.Ids = None,
    source: options.FromPath = None,
    conversation: options.Conversation = None,
    fact: Annotated[
        tuple[str, str, str] | None, Option(metavar="SUBJECT PREDICATE OBJECT", help="one fact")
    ] = None,
    text: Annotated[
        str | None, Option(help="whatever contains it, in any case; - reads standard input")
    ] = None,
    wing: Annotated[
        str | None, options.wing("a whole wing; with another option, only within it")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="do not ask")] = False,
    dry_run: options.DryRun = False,
) -> Output:
    """Remove memories for good: from the log, every index and both time axes.

    It shows what matches and asks first. To hide a memory and keep its history, use `forget`.
    """
    if text == "-":
        call.params["text"] = options.text_or_stdin(text).rstrip("\r\n")
    erase = partial(call.memory.erase, *ids or (), **call.without("ids", "yes", "dry_run"))
    preview = None if yes or dry_run else erase(dry_run=True)
    if preview and preview.matches:
        print(*_erasure(preview), sep="\n", file=sys.stderr)
        tell_notices(preview.notices)
        if not (sys.stdin and sys.stdin.isatty()) or text == "-":
            raise InvalidInputError("nothing was erased: without a terminal, confirm with --yes")
        print("This cannot be undone. Erase? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InvalidInputError("nothing was erased")
    result = erase(dry_run=dry_run, previewed=preview)
    yield Report(result)
    yield from _erasure(result)


@app.command()
def dedup(
    call: Invocation,
    apply: options.Apply = False,
    wing: options.Wing = None,
    limit: Annotated[int, options.limit(help="groups to list")] = 20,
) -> Output:
    """Find memories that say the same, and let search show each group once.

    Nothing is removed. Texts that differ in a number, a name or a negation are never duplicates.
    """
    result = call.memory.dedup(**call.params)
    yield Report(result)
    for group in result.groups:
        text = cut(group.text, CHARACTERS_SHOWN)
        yield bold(f"{group.size} {'exact' if group.exact else 'near'} copies") + f"  {text}"
        yield from members(group.members, group.size)
        yield ""
    groups = counted(result.total_groups, "group")
    groups += f" ({len(result.groups)} listed)" * result.truncated
    if result.changed:
        marked = counted(result.marked, "duplicate")
        yield f"marked {marked} in {groups} (operation {result.operation})"
    elif result.duplicates:
        yield f"{counted(result.duplicates, 'duplicate')} in {groups}; --apply marks them"
    else:
        yield "no unmarked duplicates, so nothing changed"


def _erasure(result: "Erasure") -> Iterator[str]:
    kinds = Counter(match.kind.replace("_", " ") for match in result.matches)
    summary = ", ".join(counted(count, kind, _PLURALS.get(kind)) for kind, count in kinds.items())
    if result.dry_run:
        shown = result.matches[:MATCHES_SHOWN]
        yield from table((m.id, m.kind, m.wing, m.source, m.excerpt) for m in shown)
        if more := len(result.matches) - len(shown):
            yield f"and {more:,} more; --dry-run --json lists them all"
    yield f"{'would erase' if result.dry_run else 'erased'} {summary or 'nothing'}"
