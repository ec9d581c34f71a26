"""Add, list and revoke the tokens that `serve` accepts."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cli.options import add_common_options
from cli.output import one_line, table

if TYPE_CHECKING:
    from cli.web.tokens import Grant
    from mnemolog import Memory


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser("add", help="make a token; it is shown only once")
    add.add_argument("name", metavar="NAME", help="recorded as the actor of its writes")
    add.add_argument("--write", action="store_true", help="else it can only read")
    add.add_argument("--wing", action="append", default=[], help="limit it to these; repeatable")
    revoke = actions.add_parser("revoke", help="end a token, also on a running server")
    revoke.add_argument("name", metavar="NAME")
    for each in (add, revoke, actions.add_parser("list", help="list the tokens' names and rights")):
        add_common_options(each)


def run(memory: Memory, arguments: Namespace) -> dict[str, Any]:
    from cli.web.tokens import Tokens

    tokens = Tokens(memory.path)
    if arguments.action == "add":
        token, grant = tokens.add(arguments.name, write=arguments.write, wings=arguments.wing)
        return {"token": token, "added": grant}
    if arguments.action == "revoke":
        return {"revoked": tokens.revoke(arguments.name)}
    return {"tokens": list(tokens.by_digest().values())}


def render(result: dict[str, Any]) -> Iterator[str]:
    if "token" in result:
        name, access, wings = _columns(result["added"])
        yield one_line(f"{name} may {access} {wings} with this token, which is not shown again:")
        yield result["token"]
    elif "revoked" in result:
        yield one_line(f"revoked {result['revoked'].name}")
    elif result["tokens"]:
        yield from table([("name", "access", "wings"), *map(_columns, result["tokens"])])
    else:
        yield "there are no tokens"


def _columns(grant: Grant) -> tuple[str, str, str]:
    return grant.name, grant.access, ", ".join(grant.wings) or "every wing"
