"""Compute the vectors that are still missing."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cli.output import counted, one_line
from cli.progress import ProgressDisplay

if TYPE_CHECKING:
    from mnemolog import Memory
    from mnemolog.upkeep import Embedding


def configure(parser: ArgumentParser) -> None:
    pass


def run(memory: Memory, arguments: Namespace) -> Embedding:
    with ProgressDisplay() as progress:
        return memory.embed(progress=progress)


def render(result: Embedding) -> Iterator[str]:
    yield f"embedded {counted(result.embedded, 'text')} with {one_line(result.model)}"
