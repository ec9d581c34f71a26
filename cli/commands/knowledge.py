"""Commands that record facts and ask about them."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from cli import options
from cli.grammar import App, Invocation, Output, Report, TextCommand
from cli.render.receipts import redacted
from cli.render.terminal import bold, counted, dim, indented, one_line, table

if TYPE_CHECKING:
    from mnemolog.results import Fact, Facts, FactWritten

app = App()
kg = App(name="kg", help="Record facts with their dates, and ask what was true when.")
app.add_typer(kg)

Entity = Annotated[str | None, Argument(metavar="ENTITY...", help="else every one")]
Predicate = Annotated[str | None, Option(help="only facts with this predicate")]
Direction = Literal["both", "outgoing", "incoming"]


@kg.command("retract", cls=TextCommand, help="Say that a fact was never true.")
@kg.command("end", cls=TextCommand, help="Say that a fact has stopped being true.")
@kg.command("set", cls=TextCommand, help="Make a fact the only value, until one that starts later.")
@kg.command("add", cls=TextCommand, help="Make a fact true, beside any other values.")
def write(
    call: Invocation,
    subject: str,
    predicate: str,
    object: str,
    valid_from: Annotated[
        str | None,
        options.date("--from", help="its start; else unbounded, or for `set` now; not for `end`"),
    ] = None,
    valid_to: Annotated[
        str | None, options.date("--to", help="its last year, month or day, included")
    ] = None,
    ended: Annotated[
        str | None, options.date(help="like --to, but a period that contains now means now")
    ] = None,
    source: options.Sources = None,
    confidence: Annotated[float | None, Option(metavar="0..1", help="how sure it is")] = None,
    wing: Annotated[str | None, options.wing("else it acts on the facts of every wing")] = None,
) -> Output:
    if call.info_name == "end" and call.params.pop("valid_from") is not None:
        call.fail("`end` takes its date in --to or --ended")
    return _written(getattr(call.memory, f"kg_{call.info_name}")(**call.params))


@kg.command(cls=TextCommand)
def alias(
    call: Invocation, name: str, entity: Annotated[str, Argument(help="the name that results show")]
) -> Output:
    """Make one name another name of an entity."""
    return _written(call.memory.kg_alias(name, entity))


@kg.command()
def load(
    call: Invocation,
    file: Annotated[str, Argument(help="or - for standard input")],
    wing: Annotated[str | None, options.wing("for rows that name none")] = None,
    source: Annotated[str | None, Option(help="for rows that name none")] = None,
) -> Output:
    """Add the facts of a CSV, TSV or JSON Lines file."""
    rows = sys.stdin.buffer if file == "-" else file
    result = call.memory.kg_load(rows, wing=wing, source=source, progress=call.progress)
    yield Report(result, failed=result.problems)
    for problem in result.problems:
        yield f"line {problem.line}: {one_line(problem.reason)}"
    operation = f" (operation {result.operation})" * result.changed
    yield (
        f"{counted(result.rows, 'row')}: {result.added:,} added, {result.unchanged:,} already "
        f"known, {len(result.problems):,} refused{redacted(result.redactions)}{operation}"
    )


@kg.command()
def extract(
    call: Invocation,
    apply: options.Apply = False,
    wing: options.Wing = None,
    since: options.Since = None,
    endpoint: Annotated[
        str | None, Option(metavar="URL", help="send the messages to this OpenAI-compatible server")
    ] = None,
    chat_model: Annotated[str | None, Option(metavar="MODEL", help="the one to ask there")] = None,
) -> Output:
    """Propose facts from what was said."""
    result = call.memory.kg_extract(**call.params, progress=call.progress)
    yield Report(result)
    for each in result.proposals:
        replacing = f", replacing {each.replaces}" * bool(each.replaces)
        fact = f"{each.verb} {each.subject} {each.predicate} {each.object}{replacing}"
        yield f"{call.day_of(each.at)}  {one_line(fact)}"
        yield from map(dim, indented(f"{each.source}: {one_line(each.sentence)}"))
    summary = (
        f"{counted(len(result.proposals), 'fact')} {'written' if result.applied else 'proposed'} "
        f"from {counted(result.messages, 'message')}"
        + f", {result.known:,} already known" * bool(result.known)
        + f", {result.skipped:,} skipped" * bool(result.skipped)
    )
    if result.changed:
        summary += f" (operation {result.operation})"
    yield summary + "; --apply writes them" * bool(result.proposals and not result.applied)


@kg.command(cls=TextCommand)
def query(
    call: Invocation,
    entity: Entity = None,
    predicate: Predicate = None,
    direction: Direction = "both",
    hops: Annotated[int, Option(help="follow facts this far")] = 1,
    wing: options.Wing = None,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
    limit: options.LimitOrAll = None,
    offset: options.Offset = 0,
) -> Output:
    """Show the facts that hold, about an entity or all."""
    return _listed(call.memory.kg_query(**call.params))


@kg.command(cls=TextCommand)
def timeline(
    call: Invocation,
    entity: Entity = None,
    predicate: Predicate = None,
    direction: Direction = "both",
    wing: options.Wing = None,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
    limit: options.LimitOrAll = None,
    offset: options.Offset = 0,
) -> Output:
    """Show an entity's facts in order of time."""
    return _listed(call.memory.kg_timeline(**call.params))


@kg.command()
def stats(
    call: Invocation,
    wing: options.Wing = None,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """Count entities, facts and predicates."""
    result = call.memory.kg_stats(**call.params)
    yield Report(result)
    states = f"{result.current:,} current, {result.ended:,} ended, {result.future:,} future"
    predicates = ", ".join(f"{name} {count:,}" for name, count in result.predicates.items())
    rows = [("entities", f"{result.entities:,}"), ("facts", f"{result.facts:,}: {states}")]
    rows += [("aliases", f"{result.aliases:,}")] if result.aliases is not None else []
    yield from table([*rows, ("predicates", predicates or "none")])


@app.command(cls=TextCommand)
def check(
    call: Invocation,
    text: options.Text,
    wing: Annotated[str | None, options.wing('only this wing; "we" then means the wing')] = None,
    as_of: options.AsOf = None,
    known_at: options.KnownAt = None,
) -> Output:
    """Compare a statement with the facts."""
    result = call.memory.check(options.text_or_stdin(text), **call.without("text"))
    yield Report(result)
    for finding in result.findings:
        yield f"{bold(finding.verdict)}: {one_line(finding.sentence)}"
        yield from indented(one_line(finding.message))
        if sources := [source for fact in finding.facts for source in fact.sources]:
            yield f"    source {one_line(', '.join(dict.fromkeys(sources)))}"
    if not result.findings:
        yield "cannot tell: the text makes no plain statement that a fact bears on"
    elif result.unchecked:
        yield f"cannot tell about {counted(result.unchecked, 'other sentence')}"


def _written(result: "FactWritten") -> Output:
    yield Report(result)
    yield from (f"- {one_line(fact)}" for fact in result.made_false)
    yield from (f"+ {one_line(fact)}" for fact in result.made_true)
    if result.changed:
        yield dim(f"operation {result.operation}{redacted(result.redactions)}")


def _listed(result: "Facts") -> Output:
    yield Report(result)
    yield from table((f.subject, f.predicate, f.object, f.when, _remarks(f)) for f in result.facts)
    if len(result.facts) < result.total:
        yield f"{len(result.facts):,} of {counted(result.total, 'fact')}; --offset shows others"
    elif not result.facts:
        yield "no facts"


def _remarks(fact: "Fact") -> str:
    remarks = [
        fact.conflicts_with and f"CONFLICTS with {', '.join(fact.conflicts_with)}",
        fact.wing and f"wing {fact.wing}",
        fact.confidence is not None and f"confidence {fact.confidence:g}",
        fact.sources and f"source {', '.join(fact.sources)}",
    ]
    return "; ".join(remark for remark in remarks if isinstance(remark, str))
