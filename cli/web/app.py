"""The routes. `Guard` stands in front of all of them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio.to_thread
import msgspec
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from cli.mcp.callers import Caller
from cli.mcp.embedding import BackgroundEmbedding
from cli.mcp.server import Context, build_server
from cli.mcp.toolkit import Toolkit
from cli.web.api import PAGE
from cli.web.guard import MCP_PATH
from cli.web.tokens import Grant
from mnemolog import InvalidInputError, Memory, MnemologError, NotFoundError

LONGEST_REQUEST = 1_000_000


def build_app(memory: Memory, toolkit: Toolkit) -> Starlette:
    def caller_of(request: Request) -> Caller:
        grant: Grant = request.scope["grant"]
        reads_only = grant.access == "read"
        return Caller(memory.restricted(read_only=reads_only, actor=grant.name), grant.wings)

    def mcp_caller(context: Context) -> Caller:
        assert isinstance(context.request, Request)
        return caller_of(context.request)

    async def whoami(request: Request) -> Response:
        return _json(request.scope["grant"])

    async def call(request: Request) -> Response:
        try:
            tool, arguments = PAGE.find(request.path_params["tool"]), await _arguments(request)
            return _json(await anyio.to_thread.run_sync(caller_of(request).call, tool, arguments))
        except MnemologError as error:
            return _json({"error": str(error)}, _status_of(error))

    embedding = BackgroundEmbedding(memory)
    # Without sessions, every request stands on its own token.
    sessions = StreamableHTTPSessionManager(
        build_server(toolkit, mcp_caller, embedding), json_response=True, stateless=True
    )

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with embedding:
            async with sessions.run():
                yield

    routes = [
        Route(MCP_PATH, StreamableHTTPASGIApp(sessions)),
        Route("/api/whoami", whoami),
        Route("/api/{tool}", call, methods=["POST"]),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
    ]
    return Starlette(routes=routes, lifespan=lifespan)


async def _arguments(request: Request) -> dict[str, Any]:
    body = b""
    async for block in request.stream():
        body += block
        if len(body) > LONGEST_REQUEST:
            raise InvalidInputError(f"the request is longer than {LONGEST_REQUEST} bytes")
    try:
        return msgspec.json.decode(body or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidInputError(f"the request is not a JSON object: {error}") from error


def _status_of(error: MnemologError) -> int:
    if isinstance(error, NotFoundError):
        return 404
    return 400 if isinstance(error, InvalidInputError) else 500


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")
