"""A stdio server with one tool that does nothing. With ROOT, it has the audit middleware.

python python_server.py mcp|fastmcp [ROOT]
"""

import sys


async def echo(text: str) -> str:
    return text


def serve_mcp(roots: list[str]) -> None:
    from auditline.mcp import AuditMiddleware
    from mcp.server import MCPServer

    server = MCPServer("bench", middleware=[AuditMiddleware(root) for root in roots])
    server.tool()(echo)
    server.run()


def serve_fastmcp(roots: list[str]) -> None:
    import fastmcp
    from auditline.fastmcp import AuditMiddleware

    fastmcp.settings.check_for_updates = "off"
    server = fastmcp.FastMCP("bench", middleware=[AuditMiddleware(root) for root in roots])
    server.tool()(echo)
    server.run(show_banner=False, log_level="ERROR")


if __name__ == "__main__":
    {"mcp": serve_mcp, "fastmcp": serve_fastmcp}[sys.argv[1]](sys.argv[2:3])
