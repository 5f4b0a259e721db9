"""What each client does in a session, and the run that each call must leave."""

import asyncio
import base64
import json
import secrets
from dataclasses import dataclass, field
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from clients import REPLY_TIMEOUT_SECONDS, Client, Operation
from relay import start_relay

SECRET = "made-up-s3cret"
# Many network reads long, and below the clients' limit of 1 MiB for an event.
LARGE_TEXT = "größe 回归 😀\n" * 20_000
LONG_TOOL = "trigger-long-running-operation"
TASK_TOOL = "simulate-research-query"
# A call that sends progress and never ends in the test's time.
ENDLESS_ARGUMENTS = {"duration": 3600, "steps": 7200}


def create_token(subject: str) -> str:
    """Returns a JWT with a random signature."""
    parts = [b'{"alg":"HS256"}', json.dumps({"sub": subject}).encode(), secrets.token_bytes(32)]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


@dataclass
class Session:
    client: Client
    # Unique. It is the client's name and the token's subject, so it identifies the session's runs.
    name: str
    url: str
    # The server's own URL, which equals `url` on the direct side.
    server_url: str
    # Everything that the client saw, without ids and times.
    view: list[Any] = field(default_factory=list)
    # The tool, outcome and HTTP status of each expected run.
    expected_runs: list[tuple[str, str, int]] = field(default_factory=list)

    async def connect(self, protocol_version: str, url: str | None = None) -> None:
        self.token = create_token(self.name)
        operation = self.client.start_operation(
            "connect", url=url or self.url, token=self.token, name=self.name
        )
        self.handle, connection = operation.id, await operation.read_result()
        self.session_id = connection.pop("session_id")
        assert connection["protocol_version"] == protocol_version, connection
        self.view.append(connection)

    def start_operation(self, operation: str, **parameters: Any) -> Operation:
        return self.client.start_operation(operation, session=self.handle, **parameters)

    def expect_run(self, tool: str, outcome: str, http_status: int = 200) -> None:
        self.expected_runs.append((tool, outcome, http_status))

    def start_call(self, tool: str, arguments: dict[str, Any], outcome: str) -> Operation:
        self.expect_run(tool, outcome)
        return self.start_operation("call", tool=tool, arguments=arguments)

    async def finish_call(self, call: Operation, text: str) -> dict[str, Any]:
        """Adds the reply, which must contain `text`, to the view."""
        reply = await call.read_reply()
        assert text in json.dumps(reply, ensure_ascii=False), f"{call.description}: {reply!s:.500}"
        self.view.append(reply)
        return reply

    async def call_tool(
        self, tool: str, arguments: dict[str, Any], outcome: str, text: str
    ) -> dict[str, Any]:
        return await self.finish_call(self.start_call(tool, arguments, outcome), text)

    async def cancel_after_progress(self, tool: str, arguments: dict[str, Any]) -> None:
        """The call has no result, so its progress arrives only if the stream is not buffered."""
        call = self.start_call(tool, arguments, "CancelledError")
        await call.read_progress()
        await self.start_operation("cancel", call=call.id).read_result()
        self.view.append((await call.read_reply())["error"])

    async def send_request(self, method: str, **params: Any) -> Any:
        return await self.start_operation("request", method=method, params=params).read_result()

    async def close(self) -> None:
        await self.start_operation("close").read_result()


async def run_calls(session: Session) -> None:
    await session.connect("2025-11-25")
    await session.cancel_after_progress(LONG_TOOL, ENDLESS_ARGUMENTS)
    await session.call_tool("echo", {"message": LARGE_TEXT, "api_key": SECRET}, "completed", "😀")
    await session.call_tool("get-tiny-image", {}, "completed", "image/png")
    await session.call_tool("get-sum", {"a": "not a number"}, "ToolError", '"isError": true')
    await session.call_tool("no-such-tool", {}, "ToolError", "not found")
    await session.call_tool("trigger-sampling-request", {"prompt": "p"}, "completed", "sampled")
    await session.call_tool("trigger-elicitation-request", {}, "completed", "decline")

    slow_call = session.start_call(LONG_TOOL, {"duration": 1, "steps": 2}, "completed")
    sums = [session.start_call("get-sum", {"a": a, "b": 100}, "completed") for a in range(10)]
    for a, call in enumerate(sums):
        await session.finish_call(call, f"is {a + 100}.")
    await session.finish_call(slow_call, '"progress": [1, 2]')
    await session.close()


async def run_tasks(session: Session) -> None:
    await session.connect("2025-11-25")
    session.expect_run(TASK_TOOL, "completed")
    arguments = {"topic": "python", "ambiguous": True}
    created = await session.send_request("tools/call", name=TASK_TOOL, arguments=arguments, task={})
    task_id = created["task"]["taskId"]
    result = await session.send_request("tasks/result", taskId=task_id)
    assert "User declined" in result["content"][0]["text"], result
    status = (await session.send_request("tasks/get", taskId=task_id))["status"]
    session.view += [result["content"], status]

    session.expect_run(TASK_TOOL, "CancelledError")
    # The task waits for an elicitation that only `tasks/result` delivers, so it cannot end first.
    created = await session.send_request("tools/call", name=TASK_TOOL, arguments=arguments, task={})
    task = await session.send_request("tasks/cancel", taskId=created["task"]["taskId"])
    assert task["status"] == "cancelled", task
    await session.close()


async def run_resumption(session: Session) -> None:
    step_seconds, disconnect = 0.5, asyncio.Event()
    timer = Session(session.client, "timer", session.server_url, session.server_url)
    await timer.connect("2025-11-25")
    async with start_relay(session.url, disconnect) as relay_url:
        await session.connect("2025-11-25", relay_url)
        arguments = {"duration": 2 * step_seconds, "steps": 2}
        call = session.start_call(LONG_TOOL, arguments, "completed")
        await call.read_progress()
        # server-everything replays only the events that it has stored by the time of the GET. Its
        # timers fire in order, so the result is stored when a later call of one step returns.
        await timer.call_tool(LONG_TOOL, {"duration": step_seconds, "steps": 1}, "completed", "")
        assert call.messages.empty(), "the relay did not break the stream"
        disconnect.set()
        await session.finish_call(call, "operation completed")
        await session.close()
    await timer.close()


def post_call(session: Session) -> tuple[int, bytes]:
    """Returns the HTTP status and body for a call that no SDK would send after `close`."""
    call = {"jsonrpc": "2.0", "id": "late", "method": "tools/call", "params": {"name": "echo"}}
    headers = {
        "Accept": "application/json, text/event-stream",
        "Authorization": f"Bearer {session.token}",
        "Content-Type": "application/json",
        "Mcp-Session-Id": session.session_id,
    }
    request = Request(session.url, json.dumps(call).encode(), headers)
    try:
        response = build_opener(ProxyHandler({})).open(request, timeout=REPLY_TIMEOUT_SECONDS)
    except HTTPError as error:
        response = error
    with response:
        return response.status, response.read()


async def run_session_end(session: Session) -> None:
    await session.connect("2025-11-25")
    await session.start_call(LONG_TOOL, ENDLESS_ARGUMENTS, "OutcomeUnknown").read_progress()
    await session.close()
    # The server's error has no id, so it is not a reply to the call.
    session.expect_run("echo", "HttpError", 400)
    status, body = await asyncio.to_thread(post_call, session)
    assert status == 400, f"expected status 400 in an ended session, got {status}: {body!r}"
    session.view.append(body)


async def run_stateless_calls(session: Session) -> None:
    await session.connect("2026-07-28")
    await session.cancel_after_progress("wait_for_cancellation", {"key": session.name})
    await session.call_tool("confirm_cancellation", {"key": session.name}, "completed", "cancelled")
    await session.call_tool("greet", {"name": LARGE_TEXT, "api_key": SECRET}, "completed", "😀")
    # The server refuses this call unless the header `Mcp-Param-Region` equals the argument.
    await session.call_tool("echo_region", {"region": "Zürich"}, "completed", "Zürich")
    await session.call_tool("test_error_handling", {}, "ToolError", '"isError": true')
    await session.call_tool("no-such-tool", {}, "JsonRpcError", '"code": -32602')
    await session.call_tool("test_tool_with_progress", {}, "completed", "[0, 50, 100]")
    for tool, text in [("test_sampling", "sampled"), ("test_elicitation", "decline")]:
        session.expect_run(tool, "input_required")
        await session.call_tool(tool, {}, "completed", text)
    await session.close()


async def run_stateless_tasks(session: Session) -> None:
    await session.connect("2026-07-28")
    for tool, arguments, outcome, text in [
        ("slow_compute", {"seconds": 0.2}, "completed", "computed"),
        ("slow_compute", {"seconds": 3600}, "CancelledError", '"status": "cancelled"'),
        ("confirm_delete", {}, "completed", "decline"),
        ("failing_job", {}, "ToolError", '"isError": true'),
        ("protocol_error_job", {}, "JsonRpcError", '"status": "failed"'),
    ]:
        session.expect_run(tool, outcome)
        task = session.start_operation(
            "run_task", tool=tool, arguments=arguments, should_cancel=outcome == "CancelledError"
        )
        await session.finish_call(task, text)
    await session.close()
