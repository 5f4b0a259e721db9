"""A stdio server on FastMCP: python fastmcp_server.py ROOT"""

import sys

import fastmcp
from auditline.fastmcp import AuditMiddleware
from fastmcp.exceptions import ToolError
from tools import add_tools

fastmcp.settings.check_for_updates = "off"
server = fastmcp.FastMCP("notes", version="1.0", middleware=[AuditMiddleware(sys.argv[1])])
add_tools(server, ToolError)
server.run(show_banner=False, log_level="CRITICAL")
