"""The middleware logic of both SDKs: rebuilds the JSON-RPC messages, and passes them to the core."""

import inspect
import itertools
import json
import logging
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import anyio
import anyio.lowlevel
from mcp.server import OutgoingMiddleware
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.shared.exceptions import MCPError
from mcp.shared.jsonrpc_dispatcher import handler_exception_to_error_data
from mcp_types import ErrorData
from pydantic import BaseModel

from . import _native
from ._auditor import AuditorOwner
from ._completion import await_operation
from ._connections import CALL_METHOD, RUN_METHODS, ConnectionTable, TrackedConnection
from ._json import encode_message, encode_value
from ._run import Run, current_run, describe_exception
from ._types import Actor, ToolRequest

_T = TypeVar("_T")
RequestFunction = Callable[[ToolRequest], Awaitable[_T | None] | _T | None]
CallNext = Callable[[Any], Awaitable[Any]]

_INTERNAL_ERROR = -32603
_SESSION_METHODS = frozenset({"initialize", "server/discover", "notifications/cancelled"})
_LIST_METHODS = frozenset({"tools/list", "prompts/list"})
_TRACKED_METHODS = RUN_METHODS | _SESSION_METHODS | _LIST_METHODS

_logger = logging.getLogger("auditline")
_elicitation_ids = itertools.count()


class Recorder:
    """Records each call under the directory `root`, which is created at the first message.

    Args:
        server_name: Your name for the server, recorded as `server.alias`.
        actor: On whose behalf calls are made, or a function of the `ToolRequest` that returns it.
        fields: Further values for `started`, or a function of the `ToolRequest` that returns them.
        sync: Whether records are synced to the disk.
        keep_content: How many bytes of each response's text are recorded, after redaction.
        redact_keys: Further keys whose values are redacted.
        redact_patterns: Further regular expressions, in Rust's syntax, whose matches are redacted.
        argument_values: If false, only the names, types and sizes of arguments are recorded.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        server_name: str | None = None,
        actor: str | Actor | RequestFunction[str | Actor] | None = None,
        fields: Mapping[str, Any] | RequestFunction[Mapping[str, Any]] | None = None,
        sync: bool = True,
        keep_content: int | None = None,
        redact_keys: Sequence[str] = (),
        redact_patterns: Sequence[str] = (),
        argument_values: bool = True,
    ) -> None:
        options = {
            "server_name": server_name,
            "sync": sync,
            "keep_content": keep_content,
            "redact_keys": redact_keys,
            "redact_patterns": redact_patterns,
            "argument_values": argument_values,
        }
        self._owner = AuditorOwner(root, options)
        self._connections = ConnectionTable(self._owner)
        providers = {"actor": actor, "fields": fields}
        self._functions = {key: value for key, value in providers.items() if callable(value)}
        self._constants = {key: value for key, value in providers.items() if not callable(value)}
        # Reports an invalid constant now, instead of at each call.
        _native.CallContext(encode_value(self._constants))

    async def _record_message(
        self,
        context: Any,
        call_next: CallNext,
        server: Mapping[str, Any] | None = None,
        connection: TrackedConnection | None = None,
    ) -> Any:
        """Handles the message in `context`, a `ServerRequestContext`, by default in its session."""
        method = context.method
        if not (method in _TRACKED_METHODS or method.startswith("tasks/")):
            return await call_next(context)
        connection = connection or self._connections.get_connection(context)
        if method in _SESSION_METHODS and not connection.has_session:
            return await call_next(context)
        call_ids = {context.request_id} if method in RUN_METHODS else set()
        connection.open_call_ids |= call_ids
        try:
            result = await self._forward_request(connection, context, call_next, server)
            if isinstance(result, ErrorData):
                # The SDK does the same with an error that a later middleware returns.
                raise MCPError.from_error_data(result)
            members = _dump_model(result)
        except BaseException as error:
            with anyio.CancelScope(shield=True):
                await _record_exception(connection, context.request_id, error)
            raise
        else:
            if context.request_id is not None:
                self._connections.retain_for_task(connection, members)
                with anyio.CancelScope(shield=True):
                    await _send_message(connection, id=context.request_id, result=members or {})
            return result
        finally:
            connection.open_call_ids -= call_ids

    async def _forward_request(
        self,
        connection: TrackedConnection,
        context: Any,
        call_next: CallNext,
        server: Mapping[str, Any] | None,
    ) -> Any:
        call_context, failure, is_run = None, None, context.method in RUN_METHODS
        if is_run or context.request_id is not None:
            defaults = {**describe_transport(context), "server": server}
            values: Mapping[str, Any] = self._constants
            if is_run:
                values, failure = await self._resolve_providers(
                    context.method, context.params, context
                )
            call_context = _native.CallContext(encode_value({**defaults, **values}))
        message = {"jsonrpc": "2.0", "method": context.method}
        if context.request_id is not None:
            message["id"] = context.request_id
        if context.params is not None:
            message["params"] = context.params
        delivery = await await_operation(
            connection.native.receive(encode_message(message), call_context)
        )
        if isinstance(delivery, str):
            if not delivery:
                return None
            error = json.loads(delivery)["error"]
            raise _RefusalError(error["code"], error["message"])
        if failure is not None:
            raise failure
        if delivery is None:
            return await call_next(context)
        token = current_run.set(Run(delivery, self._owner))
        try:
            if _supports_elicitation(context):
                observer = OutgoingMiddleware(partial(_record_elicitation, connection))
                return await observer(context, call_next)
            return await call_next(context)
        finally:
            current_run.reset(token)

    async def _resolve_providers(
        self, method: str, params: Mapping[str, Any] | None, context: Any
    ) -> tuple[Mapping[str, Any], BaseException | None]:
        """Returns `actor` and `fields`, and the exception that must end the call if one failed."""
        if not self._functions:
            return self._constants, None
        request, values = _create_request(method, params or {}, context), dict(self._constants)
        try:
            for key, function in self._functions.items():
                value = function(request)
                values[key] = await value if inspect.isawaitable(value) else value
            _native.CallContext(encode_value(values))
        except Exception as error:
            _logger.exception("the actor or fields function failed; the tool is not called")
            return self._constants, ProviderError(error)
        except BaseException as error:  # noqa: BLE001 - raised once the call is recorded
            return self._constants, error
        return values, None


class _RefusalError(MCPError):
    """The core could not write `started`, so the call has no run."""


class ProviderError(MCPError):
    """Hides the exception of an `actor` or `fields` function from the client."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(_INTERNAL_ERROR, "Internal server error")
        self.cause = cause


def describe_transport(context: Any) -> dict[str, Any]:
    """Returns the client, the protocol version and the credentials of a `ServerRequestContext`."""
    description: dict[str, Any] = {}
    if (client_params := context.session.client_params) is not None:
        description["client"] = _dump_model(client_params.client_info)
    # Before the handshake of a stream, the SDK's version is only a default.
    if client_params is not None or context.request is not None:
        description["protocol_version"] = context.protocol_version
    if context.request is not None:
        token, headers = get_access_token(), _get_headers(context)
        description["unrecorded"] = {
            "headers": [{name: value} for name, value in headers.items()],
            "url": str(getattr(context.request, "url", "")),
            # A session id is a credential, which its header's name does not show.
            "token": [token and token.token, headers.get("mcp-session-id")],
        }
    return description


def _get_headers(context: Any) -> Mapping[str, str]:
    return getattr(getattr(context, "request", None), "headers", None) or {}


def _create_request(method: str, params: Mapping[str, Any], context: Any) -> ToolRequest:
    name, arguments, meta = params.get("name"), params.get("arguments"), params.get("_meta")
    if method != CALL_METHOD:
        name, arguments = method, {key: value for key, value in params.items() if key != "_meta"}
    return ToolRequest(
        tool=name if isinstance(name, str) else "",
        arguments=arguments if isinstance(arguments, Mapping) else {},
        meta=meta if isinstance(meta, Mapping) else {},
        headers=_get_headers(context),
        access_token=get_access_token(),
    )


def _dump_model(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, mode="json", exclude_none=True)
    return value


def _supports_elicitation(context: Any) -> bool:
    capabilities = context.session.client_capabilities
    is_declared = capabilities is not None and capabilities.elicitation is not None
    return is_declared and bool(context.session.can_send_request)


async def _record_elicitation(
    connection: TrackedConnection, message: Any, call_next: CallNext
) -> Any:
    if message.method != "elicitation/create":
        return await call_next(message)
    # The SDK assigns the request's id after this hook.
    request_id = next(_elicitation_ids)
    await _send_message(connection, id=request_id, method=message.method, params=message.params)
    result = await call_next(message)
    response = {"jsonrpc": "2.0", "id": request_id, "result": _dump_model(result)}
    await await_operation(connection.native.receive(encode_message(response), None))
    return result


async def _send_message(connection: TrackedConnection, **members: Any) -> None:
    # The core holds an event that it cannot write, and warns. The message is sent regardless.
    with suppress(_native.WriteError):
        await await_operation(connection.native.send(encode_message({"jsonrpc": "2.0", **members})))


async def _record_exception(
    connection: TrackedConnection, request_id: object, error: BaseException
) -> None:
    if request_id is None or isinstance(error, _RefusalError):
        return
    if isinstance(error, ProviderError):
        error = error.cause
    elif (reply := handler_exception_to_error_data(error)) is not None:
        return await _send_message(connection, id=request_id, error=_dump_model(reply))
    description = describe_exception(error)
    if isinstance(error, anyio.get_cancelled_exc_class()):
        # The SDK cancels the handler before it passes on the client's notification, whose reason
        # the core records in place of an empty message.
        description = {"type": "CancelledError", "message": ""}
        await anyio.lowlevel.checkpoint()
    is_interrupt = isinstance(error, KeyboardInterrupt)
    operation = connection.native.record_exception(
        encode_value(request_id), description["type"], description["message"], is_interrupt
    )
    with suppress(_native.WriteError):
        await await_operation(operation)
