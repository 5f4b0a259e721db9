"""A server with a resource, and a tool whose description is its argument."""

import sys

from mcp.server import MCPServer

server = MCPServer("crm", log_level="CRITICAL")


@server.tool(description=sys.argv[1])
def find_customer(query: str) -> str:
    return f"1 customer matches {query}"


@server.resource("crm://customers")
def list_customers() -> str:
    return "id,name\n" + "".join(f"{number},Customer {number}\n" for number in range(5000))


server.run()
