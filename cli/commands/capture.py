"""Pause the saving of conversations, or turn it off for a project.

What is said meanwhile is left out for good, unless you mine the transcript yourself.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cli.output import one_line

if TYPE_CHECKING:
    from cli.hooks.capture import Capture
    from mnemolog import Memory


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", default="status", choices=("pause", "resume", "off", "on", "status")
    )
    parser.add_argument(
        "project",
        nargs="?",
        metavar="PROJECT",
        help="a folder or a folder's name; for off and on, else the current folder",
    )


def run(memory: Memory, arguments: Namespace) -> Capture:
    from cli.hooks.capture import switch_capture

    return switch_capture(memory, arguments.action, arguments.project)


def render(capture: Capture) -> Iterator[str]:
    yield (
        "capture is paused; `mnemolog capture resume` ends that"
        if capture.paused
        else "capture is on"
    )
    for project in capture.excluded_projects:
        yield one_line(f"{'and' if capture.paused else 'but'} off for {project}")
