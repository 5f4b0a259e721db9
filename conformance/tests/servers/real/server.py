"""A server on the official Python SDK that audits itself with the Python template.

Usage: python server.py ROOT
"""

import sys
from datetime import UTC, datetime
from pathlib import Path

from mcp.server import MCPServer

sys.path.insert(0, str(Path(__file__).parents[3] / "adapters" / "python"))

from writer import Run


async def audit_call(context, call_next):
    """The middleware runs before validation, so it passes malformed calls to `Run`."""
    if context.method != "tools/call":
        return await call_next(context)
    params = context.params or {}
    call = {
        "tool": params.get("name"),
        "arguments": params.get("arguments"),
        "request_id": context.request_id,
    }
    run = Run(Path(sys.argv[1]), call, datetime.now(UTC))
    ending = {"outcome": "raised"}
    try:
        result = await call_next(context)
        ending = {"outcome": "returned", "is_error": bool((result or {}).get("isError"))}
        return result
    finally:
        run.finish(ending, datetime.now(UTC))


server = MCPServer("python-template", log_level="CRITICAL", middleware=[audit_call])


@server.tool()
def ping() -> str:
    return "pong"


server.run()
