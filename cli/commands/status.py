"""Show what the store holds."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cli.output import counted, one_line, table

if TYPE_CHECKING:
    from mnemolog import Memory
    from mnemolog.status import Status

WINGS_SHOWN = 10


def configure(parser: ArgumentParser) -> None:
    pass


def run(memory: Memory, arguments: Namespace) -> Status:
    return memory.status()


def render(status: Status) -> Iterator[str]:
    wings = [f"{name} {count:,}" for name, count in status.wings.items()]
    more = [f"and {len(wings) - WINGS_SHOWN} more"] * (len(wings) > WINGS_SHOWN)
    dates = [moment.date().isoformat() for moment in (status.first_at, status.last_at) if moment]
    waiting = f"; {status.pending:,} wait for `mnemolog embed`" * bool(status.pending)
    yield from table(
        [
            ("store", status.store),
            ("events", f"{status.events or 0:,}"),
            ("chunks", f"{status.chunks:,}" + f", from {' to '.join(dates)}" * bool(dates)),
            ("facts", f"{status.facts:,}"),
            ("embedded", f"{status.embedded:,}{waiting}"),
            ("model", status.model or "none"),
            ("wings", ", ".join(wings[:WINGS_SHOWN] + more) or "none"),
            ("timezone", status.timezone),
            *_hook_rows(status),
        ]
    )
    if not status.events:
        yield "The store is empty. `mnemolog init` finds what there is to mine."


def _hook_rows(status: Status) -> Iterator[tuple[str, str]]:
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
