"""A Streamable HTTP server, which prints its URL: python http_server.py ROOT MODE

MODE is `sessions` or `stateless` for the official SDK, or `fastmcp`.
"""

import socket
import sys

import auditline.fastmcp
import auditline.mcp
import fastmcp
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from tools import add_tools

root, mode = sys.argv[1:]
if mode == "fastmcp":
    fastmcp.settings.check_for_updates = "off"
    server = fastmcp.FastMCP(mode, middleware=[auditline.fastmcp.AuditMiddleware(root)])
    add_tools(server, fastmcp.exceptions.ToolError)
    app = server.http_app()
else:
    server = MCPServer(mode, middleware=[auditline.mcp.AuditMiddleware(root)], log_level="ERROR")
    add_tools(server, ToolError)
    is_stateless = mode == "stateless"
    app = server.streamable_http_app(stateless_http=is_stateless, json_response=is_stateless)

listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="critical", ws="none")).run([listener])
