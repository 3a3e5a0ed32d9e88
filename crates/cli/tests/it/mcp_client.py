"""Drives a toolyard server with the official client: `mcp_client.py MODE (URL TOKEN | BINARY)`."""

import asyncio
import os
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client


async def main(mode: Any, target: str, token: str = "") -> None:
    asked: list[str] = []

    async def approve(_context: Any, params: Any) -> types.ElicitResult:
        asked.append(params.message)
        return types.ElicitResult(action="accept", content={"allow": True})

    server: Any
    if token:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60)
        server = streamable_http_client(target, http_client=http)
    else:
        server = StdioServerParameters(command=target, args=["serve"], env=dict(os.environ))

    async with Client(server, mode=mode, elicitation_callback=approve) as client:

        async def call(tool: str, **arguments: Any) -> str:
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return "".join(block.text for block in result.content if isinstance(block, types.TextContent))

        hints: dict[str, Any] = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        assert [hints[name].read_only_hint for name in ("Bash", "Edit", "Grep", "Read")] == [False, False, True, True]
        assert "a.txt" in await call("Grep", pattern="ALPHA")
        assert "ALPHA" in await call("Read", file_path="a.txt")
        await call("Edit", file_path="a.txt", old_string="ALPHA", new_string="BETA")
        print(client.protocol_version, len(asked), (await call("Bash", command="cat a.txt")).strip())


asyncio.run(main(*sys.argv[1:]))
