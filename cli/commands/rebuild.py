"""Build every index again from the log, or change the embedding model."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from cli.output import counted, one_line
from cli.progress import ProgressDisplay

if TYPE_CHECKING:
    from mnemolog import Memory
    from mnemolog.upkeep import Rebuilt


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME|FOLDER", help="switch to this model, or to none")
    parser.add_argument("--endpoint", metavar="URL", help="an OpenAI-compatible server with it")
    parser.add_argument("--no-embed", action="store_true", help="leave the vectors as they are")
    parser.add_argument("--ray", metavar="ADDRESS", help="embed on this cluster: HOST:PORT or auto")


def run(memory: Memory, arguments: Namespace) -> Rebuilt:
    # Ray prints news of the cluster, such as a lost node, where the result goes.
    with ProgressDisplay() as progress, redirect_stdout(sys.stderr):
        return memory.rebuild(
            model=arguments.model,
            endpoint=arguments.endpoint,
            embed=not arguments.no_embed,
            ray=arguments.ray,
            progress=progress,
        )


def render(result: Rebuilt) -> Iterator[str]:
    yield f"rebuilt from {counted(result.events, 'event')}"
    if result.model:
        yield f"embedded {counted(result.embedded, 'new text')} with {one_line(result.model)}"
