"""The command that lists conversations, and gives one in brief."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from cli import options
from cli.grammar import App, Invocation, Output, Report
from cli.render.terminal import bold, counted, cut, dim, headed, indented, one_line, safe

if TYPE_CHECKING:
    from mnemolog.results import Brief, ConversationList
    from query.work.brief import Quote

app = App()
_SHORTEST_ID = 13  # Codex's ids begin with the time, so eight digits are often shared
_LONGEST_TITLE = 60


@app.command()
def conversations(
    call: Invocation,
    id: Annotated[
        str | None, Argument(help="a conversation's id or a message's, or the start of one")
    ] = None,
    wing: options.Wing = None,
    limit: options.Limit = 20,
    offset: options.Offset = 0,
    since: options.Since = None,
    until: options.Until = None,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """List the latest conversations, or tell in brief what happened in one."""
    if id is None:
        listed = call.memory.conversations(None, **call.without("id"))
        yield Report(listed)
        yield from _list(listed, offset)
    else:
        brief = call.memory.conversations(id, **call.without("id"))
        yield Report(brief)
        yield from _brief(brief)


def _list(listed: "ConversationList", offset: int) -> Iterator[str]:
    ids = [each.conversation for each in listed.conversations]

    def shortened(id: str) -> str:
        start = id[:_SHORTEST_ID]
        return start if len(id) >= 32 and sum(other.startswith(start) for other in ids) == 1 else id

    rows = [
        (
            *(shortened(each.conversation), each.date, each.wing, each.branch),
            *(each.messages, each.files or "", cut(each.title or "", _LONGEST_TITLE)),
        )
        for each in listed.conversations
    ]
    yield from headed(rows, "id ended wing branch messages files title", "no conversations")
    if listed.truncated:
        yield f"there are older ones; go on with --offset {offset + len(rows)}"


def _brief(brief: "Brief") -> Iterator[str]:
    place = (brief.assistant, brief.wing, brief.branch and f"branch {brief.branch}")
    counts = [counted(brief.messages, "message"), counted(brief.tool_calls, "tool call")]
    yield bold(one_line(brief.title or "untitled"))
    yield one_line(f"{', '.join(filter(None, place))}; {', '.join(counts)}; until {brief.date}")
    yield dim(one_line(brief.conversation))
    sections = {
        "asked": [(quote.text, quote.id) for quote in brief.asked],
        "decided": [(f"{quote.speaker}: {_judged(quote)}", quote.id) for quote in brief.decided],
        "instructed": [(_judged(quote), quote.id) for quote in brief.instructed],
        "changed": [(f"{f.path}, {counted(f.edits, 'edit')}", f.id) for f in brief.changed],
        "failed": [(str(each), each.id) for each in brief.failed],
        "ended": [(f"{quote.speaker}: {quote.text}", quote.id) for quote in brief.ended],
        "left": [(quote.text, quote.id) for quote in brief.left],
    }
    for heading, lines in sections.items():
        if lines:
            more = brief.omitted.get(heading)
            yield from ("", bold(heading) + (f" ({more:,} more not shown)" if more else ""))
        for text, id in lines:
            yield from indented(one_line(f"- {text} [{id}]"))
    if brief.resume:
        yield from ("", bold("resume"), f"    {safe(brief.resume)}")


def _judged(quote: "Quote") -> str:
    from query.work.brief import with_offer

    by = f": replaced by {quote.replaced_by}, inferred" if quote.replaced_by else ""
    return with_offer(quote.text, quote.answers) + f" (outdated{by})" * quote.outdated
