"""Both middlewares, with the official client."""

import asyncio
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import anyio
import auditline.fastmcp
import auditline.mcp
import fastmcp
import httpx2
import pytest
import uvicorn
from auditline import get_current_run
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.server import MCPServer, Server
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import (
    CallToolResult,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    ErrorData,
    Implementation,
    InputRequiredResult,
    RequestParams,
)

pytestmark = pytest.mark.anyio
each_mode = pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])

SECRET = "Xk29fLq0Zt7Hw"
SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}}
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


@dataclass
class Sdk:
    is_fastmcp: bool
    root: Any

    def create_server(self, **options):
        if self.is_fastmcp:
            middleware = auditline.fastmcp.AuditMiddleware(self.root, **options)
            return fastmcp.FastMCP("notes", middleware=[middleware])
        return MCPServer("notes", middleware=[auditline.mcp.AuditMiddleware(self.root, **options)])

    def connect(self, server, mode="legacy", **options):
        return Client(server._mcp_server if self.is_fastmcp else server, mode=mode, **options)

    def create_app(self, server, is_stateless):
        create = server.http_app if self.is_fastmcp else server.streamable_http_app
        return create(stateless_http=is_stateless)


@pytest.fixture(params=["mcp", "fastmcp"])
def sdk(request, trail):
    return Sdk(request.param == "fastmcp", trail.root)


@asynccontextmanager
async def serve_http(app):
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", ws="none"))
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    finally:
        server.should_exit = True
        await task


@asynccontextmanager
async def connect_stateless(server):
    """Yields a function that sends a 2026-07-28 request over HTTP, always with the id 1."""

    async def send_request(method, **params):
        name = params.get("name") or params["taskId"]
        headers = {"Mcp-Method": method, "Mcp-Name": name, "Mcp-Protocol-Version": "2026-07-28"}
        message = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": method,
            "params": {**params, "_meta": MODERN_META},
        }
        assert "result" in (await client.post(url, json=message, headers=headers)).json()

    async with (
        serve_http(server.streamable_http_app()) as url,
        httpx2.AsyncClient(trust_env=False, verify=False) as client,
    ):
        yield send_request


async def wait_until(condition):
    with anyio.fail_after(30):
        while not condition():
            await anyio.sleep(0.005)


async def answer_question(context, params):
    return ElicitResult(action="accept", content={"name": "Ann"})


@each_mode
async def test_reads_are_runs_even_as_the_first_request(sdk, trail, mode):
    server = sdk.create_server(actor=lambda request: request.tool)

    @server.resource("notes://{number}")
    def get_note(number: str) -> str:
        return get_current_run().id

    @server.prompt()
    def review(topic: str) -> str:
        return get_current_run().id

    async with sdk.connect(server, mode) as client:
        texts = [(await client.read_resource(f"notes://{n}")).contents[0].text for n in (1, 2)]
        texts.append((await client.get_prompt("review", {"topic": "a"})).messages[0].content.text)
        with pytest.raises(MCPError):
            await client.read_resource("absent://1")
    records = trail.find_records("audit/resources*") + trail.find_records("audit/prompts*")
    starts, ends = records[::2], records[1::2]
    assert [(start["actor"]["id"], start["source_reference"]) for start in starts] == [
        *(("resources/read", uri) for uri in ["notes://1", "notes://2", "absent://1"]),
        ("prompts/get", "review"),
    ]
    assert ends.pop(2)["event"] == "failed"
    assert [(end["run_id"], end["response"]["parts"][0]["size_bytes"]) for end in ends] == [
        (text, len(text)) for text in texts
    ]


@each_mode
async def test_calls_have_a_session_and_the_digest_of_their_definition(sdk, trail, mode):
    server = sdk.create_server(server_name="team-notes")

    @server.tool()
    def login(password: str) -> str:
        """Opens the account."""
        return "ok"

    async with sdk.connect(server, mode) as client:
        for _ in range(2):
            await client.list_tools(cache_mode="bypass")
            await client.call_tool("login", {"password": SECRET})
    (definition,) = trail.find_records("session/definitions.jsonl")
    assert definition["server"]["alias"] == "team-notes"
    assert definition["definition"]["inputSchema"]["properties"]["password"]["type"] == "string"
    starts = [run.started for run in trail.read_runs("login")]
    assert starts[-1]["definition_sha256"] == definition["sha256"]
    sessions = trail.find_records("session/sessions.jsonl")
    assert {record["session_id"] for record in sessions + starts} == {definition["session_id"]}


@each_mode
async def test_records_what_the_client_gets(sdk, trail, mode):
    server = sdk.create_server(keep_content=100)

    @server.tool()
    def get_id() -> str:
        assert len(trail.read_records("get_id")) % 2 == 1
        return get_current_run().id

    @server.tool()
    async def fail() -> str:
        raise TimeoutError("too late")

    client_info = Implementation(name="editor", version="3")
    results = {"fail": [], "missing": [], "get_id": []}
    async with sdk.connect(server, mode, client_info=client_info) as client:
        for tool in [*results] * 2:
            results[tool].append(await client.call_tool(tool))
            assert len(trail.read_records(tool)) == 2 * len(results[tool])
    for tool, tool_results in results.items():
        for run, result in zip(trail.read_runs(tool), tool_results, strict=True):
            assert run.started["client"] == {"name": "editor", "version": "3"}
            assert run.started["protocol_version"] == {"legacy": "2025-11-25"}.get(mode, mode)
            assert {**run.started, **run.terminal}["server"]["name"] == "notes"
            assert run.terminal["event"] == ("completed" if tool == "get_id" else "failed")
            if result.is_error:
                assert run.terminal["error"]["message"] == result.content[0].text
            else:
                assert run.started["run_id"] == result.content[0].text
                assert run.terminal["response"]["parts"][0]["content"] == result.content[0].text


@each_mode
async def test_unrecorded_call_is_refused(sdk, trail, mode):
    server, calls = sdk.create_server(), []
    server.tool(name="tool")(lambda: calls.append(1))
    trail.block_ledger("tool")
    async with sdk.connect(server, mode) as client:
        with pytest.raises(MCPError, match="audit record could not be written"):
            await client.call_tool("tool")
    assert calls == []


async def test_actor_and_fields_come_from_functions(sdk, trail):
    async def get_fields(request):
        return {"tool": request.tool, "trace": request.meta["trace"]}

    server = sdk.create_server(actor=lambda request: request.arguments["user"], fields=get_fields)
    calls = []

    @server.tool()
    async def tool(user: Any = None) -> None:
        calls.append(user)

    async with sdk.connect(server) as client:
        await client.call_tool("tool", {"user": "ann"}, meta={"trace": 7})
        for arguments in [{}, {"user": ["not an actor"]}]:
            with pytest.raises(MCPError, match="^Internal server error$"):
                await client.call_tool("tool", arguments, meta={"trace": 7})
    valid, *invalid = trail.read_runs("tool")
    assert valid.started["actor"] == {"id": "ann"}
    assert valid.started["fields"] == {"tool": "tool", "trace": 7}
    assert [run.terminal["error"]["type"] for run in invalid] == ["KeyError", "ValueError"]
    assert calls == ["ann"]


async def test_cancellation_ends_the_run(sdk, trail):
    server, is_running = sdk.create_server(), anyio.Event()

    @server.tool()
    async def wait() -> None:
        is_running.set()
        await anyio.sleep_forever()

    async with sdk.connect(server) as client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "wait")
            await is_running.wait()
            tasks.cancel_scope.cancel()
        await wait_until(lambda: len(trail.read_records("wait")) == 2)
    (run,) = trail.read_runs("wait")
    assert run.terminal["error"]["type"] == "CancelledError"
    assert "caller cancelled" in run.terminal["error"]["message"]
    assert run.terminal["cancel_requested"] is True


@each_mode
async def test_cancellation_during_start_ends_the_run(sdk, trail, mode):
    requests, calls = [], []
    server = sdk.create_server(actor=requests.append)
    server.tool(name="tool")(lambda: calls.append(1))
    async with sdk.connect(server, mode) as client:
        await client.call_tool("tool")
        with trail.lock_ledger("tool"):
            task = asyncio.create_task(client.call_tool("tool"))
            await wait_until(lambda: len(requests) == 2)
            task.cancel()
            await anyio.sleep(0.05)
        await wait_until(lambda: len(trail.read_records("tool")) == 4)
    assert trail.read_runs("tool")[1].terminal["error"]["type"] == "CancelledError"
    assert calls == [1]


async def test_elicitation_and_progress_pass_through(sdk, trail):
    server, progress = sdk.create_server(), []

    @server.tool()
    async def ask(context: fastmcp.Context if sdk.is_fastmcp else Context) -> str:
        await context.report_progress(1, 2)
        return (await context.session.elicit_form("Who?", SCHEMA)).content["name"]

    async def store_progress(done, total, message):
        progress.append((done, total))

    async with sdk.connect(server, elicitation_callback=answer_question) as client:
        result = await client.call_tool("ask", progress_callback=store_progress)
    assert (result.content[0].text, progress) == ("Ann", [(1, 2)])
    (run,) = trail.read_runs("ask")
    assert [
        question["params"]["message"] for question in run.terminal["input_requests"].values()
    ] == ["Who?"]
    assert [answer["content"] for answer in run.terminal["input_responses"].values()] == [
        {"name": "Ann"}
    ]


async def test_retry_with_input_is_linked(sdk, trail):
    server = sdk.create_server()

    @server.tool()
    async def ask(
        context: fastmcp.Context if sdk.is_fastmcp else Context,
    ) -> str | InputRequiredResult:
        if context.input_responses:
            return "done"
        question = ElicitRequest(
            params=ElicitRequestFormParams(message="Who?", requested_schema=SCHEMA)
        )
        return InputRequiredResult(input_requests={"who": question}, request_state="step 1")

    async with sdk.connect(server, "auto", elicitation_callback=answer_question) as client:
        await client.call_tool("ask")
    first, retry = trail.read_runs("ask")
    assert first.terminal["result_type"] == "input_required"
    assert retry.started["retry_of"] == first.started["run_id"]


@pytest.mark.parametrize(
    ("mode", "is_stateless"), [("legacy", False), ("legacy", True), ("2026-07-28", True)]
)
async def test_http_clients_with_equal_request_ids_get_their_own_runs(
    sdk, trail, mode, is_stateless
):
    server = sdk.create_server(actor=lambda request: request.headers["x-user"], keep_content=200)
    users, run_ids = ["ann", "bob", "eve"], {}

    @server.tool()
    async def greet(user: str) -> str:
        run_ids[user] = get_current_run().id
        await wait_until(lambda: len(run_ids) == len(users))
        return f"{user} sent {SECRET}"

    async def call_as(user):
        headers = {"X-User": user, "Authorization": f"Bearer {SECRET}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, verify=False) as http_client,
            Client(streamable_http_client(url, http_client=http_client), mode=mode) as client,
        ):
            await client.call_tool("greet", {"user": user})

    async with serve_http(sdk.create_app(server, is_stateless)) as url:
        await asyncio.gather(*map(call_as, users))
    runs = trail.read_runs("greet")
    assert {run.started["actor"]["id"]: run.started["run_id"] for run in runs} == run_ids
    assert len({run.started["request_id"] for run in runs}) == 1
    for run in runs:
        expected = f"{run.started['actor']['id']} sent [REDACTED]"
        assert run.terminal["response"]["parts"][0]["content"] == expected
        assert "doubt" not in run.terminal


async def test_task_over_stateless_http_is_one_run(trail):
    task = {"taskId": "t1", "createdAt": "2026-08-30T08:30:16Z", "ttlMs": 60_000}

    async def create_task(context, params):
        return {**task, "resultType": "task", "status": "working"}

    async def get_task(context, params):
        return {**task, "status": "completed", "result": {"content": [], "isError": True}}

    server = Server("notes", on_call_tool=create_task)
    server.add_request_handler("tasks/get", RequestParams, get_task)
    server.middleware.append(auditline.mcp.AuditMiddleware(trail.root))
    async with connect_stateless(server) as send_request:
        await send_request("tools/call", name="job")
        for _ in range(2):
            await send_request("tasks/get", taskId="t1")
    (run,) = trail.read_runs("job")
    assert (run.terminal["task_id"], run.terminal["error"]["type"]) == ("t1", "ToolError")
    assert [path.name for path in (trail.root / "audit").iterdir()] == ["job.jsonl"]


async def test_retry_over_stateless_http_is_linked(trail):
    async def ask(context, params):
        if params.request_state:
            return CallToolResult(content=[])
        return InputRequiredResult(request_state=params.arguments["state"])

    server = Server("notes", on_call_tool=ask)
    server.middleware.append(auditline.mcp.AuditMiddleware(trail.root))
    async with connect_stateless(server) as send_request:
        for state in ["unique", "shared", "shared"]:
            await send_request("tools/call", name="ask", arguments={"state": state})
        for state in ["unique", "shared"]:
            await send_request(
                "tools/call", name="ask", arguments={"state": state}, requestState=state
            )
    first, _, _, unique_retry, shared_retry = (run.started for run in trail.read_runs("ask"))
    assert (unique_retry["retry_of"], unique_retry.get("doubt")) == (first["run_id"], None)
    assert "several runs asked for input" in shared_retry["doubt"]


async def test_error_that_a_later_middleware_returns_is_a_failure(trail):
    async def reject_calls(context, call_next):
        if context.method == "tools/call":
            return ErrorData(code=-32000, message="denied")
        return await call_next(context)

    server = Sdk(False, trail.root).create_server()
    server.middleware.append(reject_calls)
    async with Client(server) as client:
        with pytest.raises(MCPError, match="denied"):
            await client.call_tool("tool")
    (run,) = trail.read_runs("tool")
    assert (run.terminal["event"], run.terminal["error_code"]) == ("failed", -32000)


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_official_sdk_works_on_trio(trail, anyio_backend):
    server = Sdk(False, trail.root).create_server()

    @server.tool()
    async def guard() -> None:
        await get_current_run().security_async("blocked", stage="guard", risk_type="test")
        raise ToolError("blocked")

    async with Client(server, mode="legacy") as client:
        await client.call_tool("guard")
    assert [run.terminal["event"] for run in trail.read_runs("guard")] == ["blocked"]
