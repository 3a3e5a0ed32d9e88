"""A server on the official SDK, with instructions, a prompt, a hint and a question."""

from typing import Annotated

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from mcp_types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("shop", instructions="Look up the stock before you order.")


class Address(BaseModel):
    street: str


def address():
    return Elicit("Where to?", Address)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def stock() -> str:
    return "Three are left."


@server.tool()
def order(to: Annotated[Address, Resolve(address)]) -> str:
    return f"Sent to {to.street}."


@server.prompt()
def restock(item: str, why: str = "") -> str:
    """Orders more."""
    return f"Order more {item}, because {why}."


server.run()
