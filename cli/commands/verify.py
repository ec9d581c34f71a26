"""Check every event of the log against its checksums and the hash chain."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cli.output import counted, one_line

if TYPE_CHECKING:
    from eventlog.verification import Verification
    from mnemolog import Memory


def configure(parser: ArgumentParser) -> None:
    pass


def run(memory: Memory, arguments: Namespace) -> Verification:
    return memory.verify()


def render(result: Verification) -> Iterator[str]:
    for fault in result.problems:
        events = f"events {fault.first_seq} to {fault.last_seq or 'the last'}"
        yield one_line(f"origin {fault.origin}, {events}: {fault.reason}")
    verdict = "ok" if result.ok else counted(len(result.problems), "problem")
    yield (
        f"{verdict}: {counted(result.events, 'event')} read from "
        f"{counted(result.segments, 'segment')} of {counted(result.origins, 'origin')}"
    )


def failed(result: Verification) -> bool:
    return not result.ok
