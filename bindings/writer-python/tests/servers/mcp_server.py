"""A stdio server on the official SDK: python mcp_server.py ROOT"""

import sys

from auditline.mcp import AuditMiddleware
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from tools import add_tools

server = MCPServer(
    "notes", version="1.0", middleware=[AuditMiddleware(sys.argv[1])], log_level="ERROR"
)
add_tools(server, ToolError)
server.run()
