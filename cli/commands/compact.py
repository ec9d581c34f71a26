"""Merge the log's small files now. It also happens by itself."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cli.output import counted, one_line

if TYPE_CHECKING:
    from eventlog.compaction import Compaction
    from mnemolog import Memory


def configure(parser: ArgumentParser) -> None:
    pass


def run(memory: Memory, arguments: Namespace) -> Compaction:
    return memory.compact()


def render(result: Compaction) -> Iterator[str]:
    yield from map(one_line, result.problems)
    yield f"{counted(result.segments_before, 'segment')} before, {result.segments_after:,} now"


def failed(result: Compaction) -> bool:
    return bool(result.problems)
