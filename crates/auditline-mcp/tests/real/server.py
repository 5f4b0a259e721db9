"""A server on the official Python SDK, which speaks the protocol version that has no handshake."""

from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Elicit, Resolve
from pydantic import BaseModel

server = MCPServer("calculator", log_level="CRITICAL")


@server.tool()
def divide(a: float, b: float) -> float:
    return a / b


class Approval(BaseModel):
    is_approved: bool


def request_approval() -> Elicit[Approval]:
    return Elicit("Clear the memory?", Approval)


@server.tool()
def clear_memory(approval: Annotated[Approval, Resolve(request_approval)]) -> bool:
    return approval.is_approved


server.run()
