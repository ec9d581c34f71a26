"""Exchange memories with a folder or S3 bucket that other machines sync with too.

S3 credentials come from the usual AWS variables or profile. Safe to interrupt and to repeat.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cli.output import counted, one_line
from cli.progress import ProgressDisplay

if TYPE_CHECKING:
    from mnemolog import Memory
    from mnemolog.syncing import Synced

CONFLICTS_SHOWN = 20


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("remote", metavar="REMOTE", help="a folder, or s3://bucket/prefix")
    parser.add_argument("--init", action="store_true", help="start a new remote there")
    parser.add_argument("--endpoint", metavar="URL", help="an S3 server; else AWS_ENDPOINT_URL")


def run(memory: Memory, arguments: Namespace) -> Synced:
    with ProgressDisplay() as progress:
        return memory.sync(
            arguments.remote, init=arguments.init, endpoint=arguments.endpoint, progress=progress
        )


def render(result: Synced) -> Iterator[str]:
    for problem in result.problems:
        yield one_line(f"problem: {problem}")
    for conflict in result.conflicts[:CONFLICTS_SHOWN]:
        values = " or ".join(f"{fact.object} ({fact.when})" for fact in conflict.facts)
        yield one_line(f"conflict: {conflict.subject} {conflict.predicate} {values}")
    if result.conflicts:
        rest = "; --json lists all" * (len(result.conflicts) > CONFLICTS_SHOWN)
        yield (
            f"settle {counted(len(result.conflicts), 'conflict')} "
            f"with `kg set`, `kg end` or `kg retract`{rest}"
        )
    yield one_line(
        f"{result.remote}: added {_amount(result.added, result.vectors_added)}, "
        f"sent {_amount(result.sent, result.vectors_sent)}"
    )


def failed(result: Synced) -> bool:
    return bool(result.problems)


def _amount(events: int, vectors: int) -> str:
    return counted(events, "event") + f" and {counted(vectors, 'vector')}" * bool(vectors)
