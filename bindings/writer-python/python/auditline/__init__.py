"""Records tool calls as an Audit v1 trail.

`auditline.mcp` and `auditline.fastmcp` have an `AuditMiddleware` for each SDK. `Writer` records the
calls of any other program.
"""

from ._native import WriteError, __version__
from ._run import Run, Snapshot, get_current_run
from ._types import Actor, ErrorInfo, Finding, ToolRequest
from ._writer import Writer

__all__ = [
    "Actor",
    "ErrorInfo",
    "Finding",
    "Run",
    "Snapshot",
    "ToolRequest",
    "WriteError",
    "Writer",
    "__version__",
    "get_current_run",
]
