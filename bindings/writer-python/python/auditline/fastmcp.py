"""The middleware for FastMCP.

FastMCP's hooks see neither the reply that the client gets nor a call that an earlier middleware
answers. So at a server's first message, the middleware also adds itself to the outermost position
of the SDK's chain. The FastMCP hook then records only the calls and lists that bypassed it.
"""

import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from ._completion import await_operation
from ._connections import CALL_METHOD, RUN_METHODS
from ._json import encode_value
from ._native import CallContext, WriteError
from ._run import Run, current_run
from ._sdk import require_sdk

with require_sdk("fastmcp", "4.2"):
    import anyio
    from fastmcp.exceptions import DisabledError, FastMCPError, NotFoundError
    from fastmcp.prompts import PromptResult
    from fastmcp.resources import ResourceResult
    from fastmcp.server.dependencies import bind_request_context, fastmcp_request_ctx
    from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
    from fastmcp.tools.base import InputRequiredToolResult, ToolResult
    from mcp_types import CallToolResult, PaginatedRequestParams, TextContent
    from mcp_types.methods import serialize_server_result

    from ._recorder import ProviderError, Recorder, describe_transport

__all__ = ["AuditMiddleware"]

# By method: FastMCP's handler, and the member of its result that has the definitions.
_LIST_HANDLERS = {
    "tools/list": ("_on_list_tools", "tools"),
    "prompts/list": ("_on_list_prompts", "prompts"),
}


@dataclass(slots=True)
class _ActiveCall:
    """A recorded request, during its dispatch."""

    server: object
    method: str
    params: Mapping[str, Any]
    # The ids of the servers whose FastMCP hook has already seen this call.
    visited_server_ids: set[int]

    def claim_dispatch(self, server: object, params: Mapping[str, Any]) -> bool:
        """Returns whether a dispatch is this call itself, and not a call that its tool makes."""
        if self.method != CALL_METHOD or id(server) in self.visited_server_ids:
            return False
        if server is not self.server:
            # A mounted server gets the same arguments, and the name without its namespace.
            is_same_tool = f"_{self.params.get('name')}".endswith(f"_{params.get('name')}")
            if not is_same_tool or (self.params.get("arguments") or {}) != params.get("arguments"):
                return False
        self.visited_server_ids.add(id(server))
        return True


# The innermost recorded call for each root.
_active_calls: ContextVar[Mapping[str, _ActiveCall]] = ContextVar("auditline_calls")
# While a list is converted to its wire form: its server, and its components.
_converted_list: ContextVar[tuple[object, Any]] = ContextVar("auditline_list")


class AuditMiddleware(Recorder, Middleware):
    """Records the calls of a `FastMCP` server and of its mounted servers. List it first."""

    async def __call__(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        if context.fastmcp_context is None:
            return await call_next(context)
        server = context.fastmcp_context.fastmcp
        chain = server._mcp_server.middleware
        if not any(isinstance(hook, _SdkHook) and hook.middleware is self for hook in chain):
            chain.insert(0, _SdkHook(self, server))
        if context.method not in RUN_METHODS and context.method not in _LIST_HANDLERS:
            return await call_next(context)
        converted_server, components = _converted_list.get((None, None))
        if context.method in _LIST_HANDLERS and converted_server is server:
            return components
        wrapper = fastmcp_request_ctx.get()
        request = None if wrapper is None else wrapper._srctx
        outer_call = _active_calls.get({}).get(self._owner.root)
        if context.method != CALL_METHOD:
            # A read or list that a tool or the server's own code makes is not recorded.
            if outer_call is not None or request is None or request.method != context.method:
                return await call_next(context)
            with self._activate_call(_ActiveCall(server, request.method, {}, set())):
                if context.method in _LIST_HANDLERS:
                    return await self._record_list(server, request, await call_next(context))
                return await self._record_read(server, request, context, call_next)

        # The message of a malformed call is a mapping.
        params = context.message
        if not isinstance(params, Mapping):
            params = {"name": params.name, "arguments": params.arguments}
        if outer_call is not None and outer_call.claim_dispatch(server, params):
            return await call_next(context)
        with self._activate_call(_ActiveCall(server, CALL_METHOD, params, {id(server)})):
            if outer_call is None and request is not None and request.method == CALL_METHOD:
                request = replace(request, params={**(request.params or {}), **params})
                return await self._record_request(server, request, context, call_next)
            return await self._record_in_process_call(server, params, request, context, call_next)

    @contextmanager
    def _activate_call(self, call: _ActiveCall) -> Iterator[None]:
        token = _active_calls.set({**_active_calls.get({}), self._owner.root: call})
        try:
            yield
        finally:
            _active_calls.reset(token)

    async def _record_list(self, server: Any, request: Any, components: Any) -> Any:
        """Records the definitions of `components`, and returns them."""

        async def convert_list(_request: Any) -> Any:
            token = _converted_list.set((server, components))
            try:
                return await _request_all_pages(server, request)
            finally:
                _converted_list.reset(token)

        # A connection has one server name, and the mounted servers of a session may share `self`.
        connection = self._connections.create_connection()
        first_page_request = replace(request, params=None)
        await self._record_message(
            first_page_request, convert_list, _describe_server(server), connection
        )
        return components

    async def _record_read(
        self, server: Any, request: Any, context: Any, call_next: CallNext[Any, Any]
    ) -> Any:
        """Like `_record_request`, for a resource or a prompt."""
        result: Any = None

        async def read_component(_request: Any) -> Any:
            nonlocal result
            result = await call_next(context)
            if (question := getattr(result, "input_required", None)) is not None:
                return question
            if isinstance(result, ResourceResult):
                return result.to_mcp_result(context.message.uri)
            return result.to_mcp_prompt_result() if isinstance(result, PromptResult) else result

        await self._record_message(request, read_component, _describe_server(server))
        return result

    async def _record_request(
        self, server: Any, request: Any, context: Any, call_next: CallNext[Any, Any]
    ) -> Any:
        """Records a server's first request, or one that a parent server without audit passes on."""
        result: Any = None
        tool_error: Exception | None = None

        async def call_tool(_request: Any) -> Any:
            nonlocal result, tool_error
            try:
                result = await call_next(context)
            except (DisabledError, NotFoundError, FastMCPError) as error:
                tool_error = error
                is_unknown = isinstance(error, DisabledError | NotFoundError)
                text = f"Unknown tool: {request.params.get('name')!r}" if is_unknown else str(error)
                return CallToolResult(content=[TextContent(type="text", text=text)], is_error=True)
            return _convert_result(result)

        await self._record_message(request, call_tool, _describe_server(server))
        if tool_error is not None:
            raise tool_error
        return result

    async def _record_in_process_call(
        self,
        server: Any,
        params: Mapping[str, Any],
        request: Any,
        context: Any,
        call_next: CallNext[Any, Any],
    ) -> Any:
        values, failure = await self._resolve_providers(CALL_METHOD, params, request)
        call = {"tool": params.get("name"), "arguments": params.get("arguments"), **values}
        call["interface"] = "in-process"
        if request is not None:
            call.update(describe_transport(request))
        if (parent_run := current_run.get(None)) is not None:
            call["fields"] = {**(call.get("fields") or {}), "parent_run_id": parent_run.id}
        connection = self._connections.get_session_connection(request).native
        call_context = CallContext(encode_value({"server": _describe_server(server)}))
        handle = await await_operation(connection.start(encode_value(call), call_context))
        run = Run(handle, self._owner)
        token = current_run.set(run)
        try:
            if failure is not None:
                raise failure
            result = await call_next(context)
        except BaseException as error:
            await _finish_run(run, error=error.cause if isinstance(error, ProviderError) else error)
            raise
        finally:
            current_run.reset(token)
        await _finish_run(run, is_error=bool(getattr(result, "is_error", False)))
        return result


class _SdkHook:
    """The middleware's entry in the SDK's chain of one server."""

    def __init__(self, middleware: AuditMiddleware, server: Any) -> None:
        self.middleware = middleware
        self._server = weakref.ref(server)
        self._description = _describe_server(server)

    async def __call__(self, ctx: Any, call_next: Any) -> Any:
        if ctx.method not in RUN_METHODS and ctx.method not in _LIST_HANDLERS:
            return await self.middleware._record_message(ctx, call_next, self._description)
        call = _ActiveCall(self._server(), ctx.method, ctx.params or {}, set())
        # The binding lets `actor` and `fields` functions use `fastmcp.server.dependencies`.
        with self.middleware._activate_call(call), bind_request_context(ctx):
            return await self.middleware._record_message(ctx, call_next, self._description)


async def _request_all_pages(server: Any, request: Any) -> Mapping[str, Any]:
    """Returns the list as the server sends it, so that its digests are those of any other list."""
    handler_name, key = _LIST_HANDLERS[request.method]
    items: list[Any] = []
    cursor = None
    while True:
        page = await getattr(server, handler_name)(request, PaginatedRequestParams(cursor=cursor))
        members = page.model_dump(by_alias=True, mode="json", exclude_none=True)
        items += serialize_server_result(request.method, request.protocol_version, members)[key]
        if (cursor := page.next_cursor) is None:
            return {key: items}


async def _finish_run(run: Run, **ending: Any) -> None:
    # The core holds an event that it cannot write, and warns. The result is returned regardless.
    with anyio.CancelScope(shield=True), suppress(WriteError):
        await run.finish_async(**ending)


def _describe_server(server: Any) -> Mapping[str, Any]:
    return {"name": server.name, "version": server.version}


def _convert_result(result: Any) -> Any:
    """Returns the MCP result that FastMCP sends for the result of its middleware chain."""
    if isinstance(result, InputRequiredToolResult):
        return result.input_required
    if not isinstance(result, ToolResult):
        return result
    converted = result.to_mcp_result()
    if isinstance(converted, CallToolResult):
        return converted
    return CallToolResult(content=result.content, structured_content=result.structured_content)
