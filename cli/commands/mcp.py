"""Serve the memory to an assistant over MCP on standard input and output."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mnemolog import Memory


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--wing", help="confine every tool to this wing")
    parser.add_argument("--read-only", action="store_true", help="offer no tool that writes")
    parser.add_argument(
        "--tools",
        choices=("native", "mempalace"),
        default="native",
        help="mempalace offers MemPalace's tools in place of mnemolog's own",
    )


def run(memory: Memory, arguments: Namespace) -> None:
    from cli.mcp.native import NATIVE
    from cli.mcp.server import serve_stdio
    from mnemolog import InvalidInputError

    if arguments.wing is not None and not arguments.wing.strip():  # as from an unset variable
        raise InvalidInputError("--wing is empty; leave it out to serve every wing")
    toolkit = NATIVE
    if arguments.tools == "mempalace":
        from cli.mcp.mempalace.tools import MEMPALACE

        toolkit = MEMPALACE
    serve_stdio(memory.restricted(wing=arguments.wing, read_only=arguments.read_only), toolkit)
