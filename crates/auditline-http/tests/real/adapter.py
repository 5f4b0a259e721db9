"""Runs the operations of `clients.py` on the official Python client of this environment."""

import asyncio
import json
import logging
import sys
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import mcp
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel

IS_SDK1 = version("mcp").startswith("1.")
if IS_SDK1:
    from httpx import AsyncClient, Response
else:
    from httpx2 import AsyncClient, Response

sessions: dict[int, Any] = {}
close_requests: dict[int, asyncio.Event] = {}
operations: dict[int, asyncio.Task[None]] = {}
request_ids: dict[int, int] = {}


class AnyResult(BaseModel, extra="allow"):
    pass


def send(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def dump_model(model: BaseModel) -> Any:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def answer_sampling(_context: Any, _params: Any) -> types.CreateMessageResult:
    content = types.TextContent(type="text", text="sampled")
    return types.CreateMessageResult(role="assistant", content=content, model="none")


async def answer_elicitation(_context: Any, _params: Any) -> types.ElicitResult:
    return types.ElicitResult(action="decline")


@asynccontextmanager
async def open_client(transport: Any, name: str) -> AsyncIterator[tuple[Any, str]]:
    """Yields the client and its protocol version."""
    options = {
        "sampling_callback": answer_sampling,
        "elicitation_callback": answer_elicitation,
        "client_info": types.Implementation(name=name, version="1"),
    }
    if IS_SDK1:
        async with transport as streams, mcp.ClientSession(*streams[:2], **options) as session:
            yield session, (await session.initialize()).protocolVersion
    else:
        async with mcp.Client(transport, **options) as client:
            yield client, client.protocol_version


async def connect(id: int, url: str, token: str, name: str) -> None:
    """Replies when connected, and returns when closed: one task must enter and exit a client."""
    headers: dict[str, str] = {}

    async def keep_headers(response: Response) -> None:
        headers.update(response.headers)

    http_client = AsyncClient(
        headers={"Authorization": f"Bearer {token}"},
        event_hooks={"response": [keep_headers]},
        timeout=None,
        trust_env=False,
    )
    transport = streamable_http_client(url, http_client=http_client)
    async with http_client, open_client(transport, name) as (client, protocol_version):
        sessions[id], close_requests[id] = client, asyncio.Event()
        result = {
            "session_id": headers.get("mcp-session-id"),
            "protocol_version": protocol_version,
            "tools": [tool.name for tool in (await client.list_tools()).tools],
        }
        send(id=id, result=result)
        await close_requests[id].wait()


async def call(id: int, session: int, tool: str, arguments: dict[str, Any]) -> Any:
    async def send_progress(progress: float, _total: float | None, _message: str | None) -> None:
        send(id=id, progress=round(progress))

    client = sessions[session]
    if IS_SDK1:
        request_ids[id] = client._request_id
    return dump_model(await client.call_tool(tool, arguments, progress_callback=send_progress))


async def cancel(id: int, session: int, call: int) -> None:
    operations[call].cancel()
    # Version 1 leaves the notification to the application.
    if IS_SDK1:
        params = types.CancelledNotificationParams(requestId=request_ids[call])
        notification = types.ClientNotification(types.CancelledNotification(params=params))
        await sessions[session].send_notification(notification)


async def request(id: int, session: int, method: str, params: dict[str, Any]) -> Any:
    message = types.Request[dict[str, Any], str](method=method, params=params)
    return dump_model(await sessions[session].send_request(message, AnyResult))


async def close(id: int, session: int) -> None:
    close_requests[session].set()
    await operations[session]


async def run_operation(id: int, operation: str, **parameters: Any) -> None:
    function = {f.__name__: f for f in (connect, call, cancel, request, close)}[operation]
    try:
        result = await function(id, **parameters)
        if function is not connect:
            send(id=id, result=result)
    except asyncio.CancelledError:
        send(id=id, error="cancelled")
    except Exception as error:  # noqa: BLE001
        is_protocol_error = hasattr(error, "error")
        send(id=id, error=dump_model(error.error) if is_protocol_error else traceback.format_exc())


async def main() -> None:
    while line := await asyncio.to_thread(sys.stdin.readline):
        command = json.loads(line)
        operations[command["id"]] = asyncio.create_task(run_operation(**command))


# The SDK logs the stream errors that the scripts cause. A failed operation has its own reply.
logging.disable()
asyncio.run(main())
