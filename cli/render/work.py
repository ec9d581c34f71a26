"""The tables of `stats`, and the changes that `blame` finds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cli.render.terminal import bold, counted, cut, dim, indented, one_line, table

if TYPE_CHECKING:
    from query.work.blame import Blame, Touch
    from query.work.stats import Stats, TokenCount

BAR_WIDTH = 10
LONGEST_SUBJECT = 200
_EIGHTHS = " ▏▎▍▌▋▊▉"

Row = tuple[int, Sequence[str]]  # the length of its bar, then its name and its numbers


def stats_lines(stats: Stats) -> Iterator[str]:
    total, left_out = stats.total, stats.left_out
    if not (total.requests or stats.tool_calls):
        yield "no token counts or tool calls found"
        return
    cost = f", costing {_cost(total)}" if total.cost is not None else ""
    yield (
        f"{counted(total.tokens, 'token')} in {counted(total.requests, 'request')}{cost}; "
        f"{counted(stats.tool_calls, 'tool call')}, {stats.failures:,} failed"
    )
    columns = ["requests", "input", "output", "cache read", "cache write", *["cost"] * bool(cost)]
    for name, counts in (("wing", stats.wings), ("model", stats.models), ("week", stats.weeks)):
        rows = [(count.tokens, _token_cells(count)[: 1 + len(columns)]) for count in counts]
        yield from _barred([name, *columns], rows, left_out.get(f"{name}s"))
    used = [(t.calls, (t.tool, f"{t.calls:,}")) for t in stats.tools]
    yield from _barred(["most used", "calls"], used, left_out.get("tools"))
    failing = [
        (t.failures, (t.tool, f"{t.failures:,}", f"{t.failures / t.calls:.0%}"))
        for t in stats.failing_tools
    ]
    yield from _barred(["most failing", "failures", "rate"], failing, left_out.get("failing_tools"))
    edited = [
        (f.edits, (_from_wing(f.path, f.wing), f"{f.edits:,}", f"{f.conversations:,}"))
        for f in stats.files
    ]
    yield from _barred(["most edited", "edits", "conversations"], edited, left_out.get("files"))


def _token_cells(count: TokenCount) -> list[str]:
    cached = count.cache_read_tokens, count.cache_write_tokens
    numbers = count.requests, count.input_tokens, count.output_tokens, *cached
    return [count.name, *(f"{number:,}" for number in numbers), _cost(count)]


def _cost(count: TokenCount) -> str:
    return "-" if count.cost is None else f"{count.cost:,.2f}" + "+" * bool(count.unpriced_requests)


def _from_wing(path: str, wing: str) -> str:
    """Without the folders above the one that the wing is named after."""
    _, named, rest = path.partition(f"/{wing}/")
    return f"{wing}/{rest}" if named else path


def _barred(headings: Sequence[str], rows: Sequence[Row], left_out: int | None) -> Iterator[str]:
    if not rows:
        return
    longest = max(length for length, _ in rows)
    lines = [[*headings, ""], *([*cells, _bar(length, longest)] for length, cells in rows)]
    heading, *body = table(lines, numbers=range(1, len(headings)))
    yield from ("", bold(heading), *body)
    if left_out:
        yield dim(f"and {left_out:,} more")


def _bar(length: int, longest: int) -> str:
    eighths = max(1, round(8 * BAR_WIDTH * length / longest)) if length else 0
    return "█" * (eighths // 8) + _EIGHTHS[eighths % 8].strip()


def blame_lines(blame: Blame) -> Iterator[str]:
    if not blame.files:
        yield "nothing found"
    for file in blame.files:
        counts = f"{counted(file.edits, 'edit')}, {counted(file.commits, 'commit')}"
        yield f"{bold(one_line(file.path))} in {one_line(file.wing)}: {counts}"
        if file.earlier_paths:
            yield dim(f"earlier {one_line(', '.join(file.earlier_paths))}")
    for change in blame.changes:
        says_where = len(blame.files) > 1 or change.path != blame.files[0].path
        yield ""
        yield from _touch_lines(change, says_where=says_where)


def _touch_lines(change: Touch, *, says_where: bool) -> Iterator[str]:
    if change.commit:
        what = f"commit {change.commit[:10]} by {change.author}"
    else:
        what = f"{counted(change.edits, 'edit')} by {change.assistant}"
    where = f"  {one_line(change.path)} in {one_line(change.wing)}" * says_where
    yield f"{bold(change.date)}  {one_line(what)}{where}  {dim(change.id)}"
    if change.message:
        yield from indented(cut(change.message.strip().partition("\n")[0], LONGEST_SUBJECT))
    if request := change.request:
        asked = "probably asked" if change.request_inferred else "asked"
        yield from indented(f"{asked}: {one_line(request.text)} [{request.id}]")
    if change.conversation:
        yield dim(f"    conversation {one_line(change.conversation)}")
