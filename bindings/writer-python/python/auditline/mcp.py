"""The middleware for the official SDK, `mcp`."""

from typing import Any

from ._sdk import require_sdk

with require_sdk("mcp", "2.4"):
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

    from ._recorder import Recorder

__all__ = ["AuditMiddleware"]


class AuditMiddleware(Recorder):
    """Records the calls of an `MCPServer` or a low-level `Server`. List it first."""

    async def __call__(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        result: HandlerResult = await self._record_message(ctx, call_next)
        return result
