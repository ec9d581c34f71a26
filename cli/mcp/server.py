"""Serves a toolkit through the official SDK."""

import json
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from importlib.metadata import version
from typing import Any

import anyio
import anyio.to_thread
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from cli.mcp.callers import Caller
from cli.mcp.embedding import BackgroundEmbedding
from cli.mcp.pipelining import Replies, Requests, Turns
from cli.mcp.toolkit import Tool, Toolkit
from mnemolog import Memory, MnemologError

Context = ServerRequestContext[Any]


def build_server(
    toolkit: Toolkit,
    caller_of: Callable[[Context], Caller],
    embedding: BackgroundEmbedding,
    turns: Turns | None = None,
) -> Server[Any]:
    """`caller_of` says whose request it is. `turns` keeps a single client's calls in order."""

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        writable = not caller_of(context).memory.read_only
        offered = [tool for tool in toolkit.tools.values() if writable or tool.access == "read"]
        return types.ListToolsResult(tools=[_describe(tool) for tool in offered])

    async def call_tool(
        context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            tool = toolkit.find(call.name)
            async with turns.take(writes=tool.access != "read") if turns else nullcontext():
                result = await anyio.to_thread.run_sync(run, caller_of(context), tool, call)
        except MnemologError as error:
            if toolkit.errors_as_results:
                return _reply({"success": False, "error": str(error)})
            return types.CallToolResult(content=[_text(str(error))], is_error=True)
        return _reply(result)

    def run(caller: Caller, tool: Tool, call: types.CallToolRequestParams) -> Any:
        result = caller.call(tool, call.arguments or {})
        if tool.access != "read" or (isinstance(result, dict) and result.get("vectors_behind")):
            embedding.request()
        return result

    return Server(
        "mnemolog",
        version=version("mnemolog"),
        instructions=toolkit.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_stdio(memory: Memory, toolkit: Toolkit) -> None:
    def as_client(context: Context) -> Caller:
        client = context.session.client_params
        actor = f"mcp:{client.client_info.name[:60]}" if client else "mcp"
        return Caller(memory.restricted(actor=actor))

    async def serve() -> None:
        async with stdio_server() as (reading, writing):
            # The SDK diverts the descriptor only while it runs; Python's buffer would outlast that.
            with redirect_stdout(sys.stderr), BackgroundEmbedding(memory) as embedding:
                server = build_server(toolkit, as_client, embedding, Turns())
                requests = Requests(reading, writing)
                replies = Replies(writing, requests)
                await server.run(requests, replies, server.create_initialization_options())

    anyio.run(serve)


def _describe(tool: Tool) -> types.Tool:
    reads = tool.access == "read"
    annotations = types.ToolAnnotations(
        read_only_hint=reads, destructive_hint=tool.access == "destructive", open_world_hint=False
    )
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema(),
        output_schema={"type": "object"},
        annotations=annotations,
    )


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text.encode(errors="replace").decode())


def _reply(result: Any) -> types.CallToolResult:
    text = _text(json.dumps(result, ensure_ascii=False, separators=(",", ":")))
    structured = result if isinstance(result, dict) else {"result": result}
    return types.CallToolResult(content=[text], structured_content=structured)
