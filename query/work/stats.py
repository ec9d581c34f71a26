"""`stats`: tokens, their cost, tools and files. docs/sql.md gives the query behind each table."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cache

from msgspec import Struct

from eventlog import times
from eventlog.details import Request
from projections.catalog.records import Filters
from projections.catalog.work import ToolCall, Usage
from projections.reader import Reader
from query.answers import DatedAnswer, unknown_names
from query.work.places import in_any_checkout
from query.work.prices import Price

UNKNOWN_MODEL = "unknown"


class TokenCount(Struct, frozen=True, kw_only=True):
    name: str  # of a wing or a model, or the date of a week's Monday
    requests: int
    input_tokens: int  # not cached
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    tokens: int
    cost: float | None  # of the requests that have a price, if any has
    unpriced_requests: int


class ToolCount(Struct, frozen=True, kw_only=True):
    tool: str
    calls: int
    failures: int


class EditCount(Struct, frozen=True, kw_only=True):
    path: str
    wing: str
    edits: int
    conversations: int


class Stats(DatedAnswer, frozen=True):
    total: TokenCount
    tool_calls: int
    failures: int
    wings: list[TokenCount]
    models: list[TokenCount]
    weeks: list[TokenCount]  # the latest first
    tools: list[ToolCount]
    failing_tools: list[ToolCount]
    files: list[EditCount]
    left_out: dict[str, int]  # how many rows the limit took from each table


def stats(reader: Reader, filters: Filters, prices: Mapping[str, Price], limit: int) -> Stats:
    usage, calls = reader.work.usage(filters), list(reader.work.calls(filters))
    price_of = cache(lambda model: _price_of(model, prices))

    def cost_of(request: Request) -> float | None:
        price = price_of(request.model or UNKNOWN_MODEL)
        return price.of(request) if price else None

    def tokens_by(name_of: Callable[[Usage], str]) -> list[TokenCount]:
        groups = defaultdict(list)
        for each in usage:
            groups[name_of(each)].append(each.request)
        counts = (_token_count(name, requests, cost_of) for name, requests in groups.items())
        return sorted(counts, key=lambda count: (-count.tokens, count.name))

    wings = tokens_by(lambda each: each.wing)
    models = tokens_by(lambda each: each.request.model or UNKNOWN_MODEL)
    weeks = tokens_by(lambda each: _monday(each.at, reader.zone))
    weeks.sort(key=lambda week: week.name, reverse=True)
    tools, files = _tool_counts(calls), _edit_counts(calls)
    failing = sorted((t for t in tools if t.failures), key=lambda t: (-t.failures, t.tool))
    sizes = {"wings": len(wings), "models": len(models), "weeks": len(weeks)}
    sizes |= {"tools": len(tools), "failing_tools": len(failing), "files": len(files)}
    notices = [] if usage or calls else unknown_names(reader, filters)
    if calls and not usage:
        notices.append(
            "no token counts are stored: not every source has them, and what an older mnemolog "
            "mined gains them, and its calls' failures, when it is mined again"
        )
    if prices and (unpriced := [model for model in models if model.unpriced_requests]):
        lacking = ", ".join(_lacking(model, price_of(model.name)) for model in unpriced)
        notices.append(f"costs leave out what has no price in the settings: {lacking}")
    return Stats(
        total=_token_count("total", [each.request for each in usage], cost_of),
        tool_calls=len(calls),
        failures=sum(tool.failures for tool in tools),
        wings=wings[:limit],
        models=models[:limit],
        weeks=weeks[:limit],
        tools=tools[:limit],
        failing_tools=failing[:limit],
        files=files[:limit],
        left_out={table: size - limit for table, size in sizes.items() if size > limit},
        read_as=reader.when.read_as,
        notices=notices,
    )


def _price_of(model: str, prices: Mapping[str, Price]) -> Price | None:
    """That of its own name, else of the longest pattern that fits."""
    fitting = [pattern for pattern in prices if _fits(model, pattern)]
    return prices.get(model) or prices.get(max(fitting, key=len, default=model))


def _lacking(model: TokenCount, price: Price | None) -> str:
    """Its name, with the kinds of tokens if only those lack a price."""
    used = {"cache_read": model.cache_read_tokens, "cache_write": model.cache_write_tokens}
    kinds = [kind for kind in used if price and used[kind] and getattr(price, kind) is None]
    return model.name + f" ({' and '.join(kinds)})" * bool(kinds)


def _fits(model: str, pattern: str) -> bool:
    """Only `*` is special: a model's name may end in `[1m]`."""
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), model))


def _monday(at: int, zone: str) -> str:
    day = times.to_local(at, zone).date()
    return (day - timedelta(day.weekday())).isoformat()


def _token_count(
    name: str, requests: Sequence[Request], cost_of: Callable[[Request], float | None]
) -> TokenCount:
    costs = [cost for cost in map(cost_of, requests) if cost is not None]
    return TokenCount(
        name=name,
        requests=len(requests),
        input_tokens=sum(request.input_tokens for request in requests),
        output_tokens=sum(request.output_tokens for request in requests),
        cache_read_tokens=sum(request.cache_read_tokens for request in requests),
        cache_write_tokens=sum(request.cache_write_tokens for request in requests),
        tokens=sum(request.tokens for request in requests),
        cost=round(sum(costs), 6) if costs else None,
        unpriced_requests=len(requests) - len(costs),
    )


def _tool_counts(calls: Sequence[ToolCall]) -> list[ToolCount]:
    failures = Counter(call.tool for call in calls if call.failed)
    used = Counter(call.tool for call in calls)
    counts = (ToolCount(tool=tool, calls=n, failures=failures[tool]) for tool, n in used.items())
    return sorted(counts, key=lambda count: (-count.calls, count.tool))


def _edit_counts(calls: Iterable[ToolCall]) -> list[EditCount]:
    edits = defaultdict(list)
    for call in calls:
        for path in call.changed:
            wing = call.span.wing
            edits[wing, in_any_checkout(path, wing)].append((path, call.span.conversation))
    counts = (
        EditCount(
            path=min((path for path, _ in own), key=lambda path: (len(path), path)),
            wing=wing,
            edits=len(own),
            conversations=len({conversation for _, conversation in own}),
        )
        for (wing, _), own in edits.items()
    )
    return sorted(counts, key=lambda count: (-count.edits, count.path, count.wing))
