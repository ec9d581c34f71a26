"""Listens, says where, and serves until it is stopped."""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

import uvicorn
from msgspec import Struct

from cli.mcp.toolkit import Toolkit
from cli.web.app import build_app
from cli.web.guard import MCP_PATH, Guard, is_loopback
from cli.web.tokens import OWNER, Grant, Tokens, new_token
from mnemolog import InvalidInputError, Memory


class Listening(Struct, frozen=True):
    link: str  # signs the owner in
    mcp: str
    token: str  # the owner's, until the server stops


def serve(
    memory: Memory,
    toolkit: Toolkit,
    *,
    host: str,
    port: int,
    allowed_hosts: Sequence[str],
    announce: Callable[[Listening], None],
) -> None:
    tokens, beyond_loopback = Tokens(memory.path), not is_loopback(host)
    if not tokens.by_digest() and beyond_loopback:
        raise InvalidInputError(
            f"listening on {host or 'every address'} needs a token: run `mnemolog token add NAME`"
        )
    token = new_token()
    guard = Guard(
        build_app(memory, toolkit),
        tokens,
        owner=(token, Grant(name=OWNER, access="read" if memory.read_only else "write")),
        hosts=[host, *allowed_hosts],
        beyond_loopback=beyond_loopback,
    )
    with _listen(host, port) as listener:
        shown = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        base = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
        announce(Listening(f"{base}/?token={token}", base + MCP_PATH, token))
        # No access log: the sign-in link holds a token.
        config = uvicorn.Config(
            guard, log_level="warning", access_log=False, ws="none", server_header=False
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InvalidInputError(f"cannot listen on {host} port {port}: {cause}") from error
    # Connections inherit this; without it each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
