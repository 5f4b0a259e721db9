"""Mounted servers, in-process calls and other middleware of FastMCP."""

import mcp
import pytest
from auditline import get_current_run
from auditline.fastmcp import AuditMiddleware
from fastmcp import Client, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import Middleware

pytestmark = pytest.mark.anyio


def create_server(root):
    server = FastMCP("notes", middleware=[AuditMiddleware(root)] if root else [])

    @server.tool
    async def count_down(number: int) -> str:
        if number < 0:
            raise ToolError("negative")
        if number > 0:
            await server.call_tool("count_down", {"number": number - 1})
        return get_current_run().id

    return server


@pytest.mark.parametrize(
    ("is_parent_audited", "is_child_audited", "tool"),
    [
        (True, False, "child_count_down"),
        (True, True, "child_count_down"),
        (False, True, "count_down"),
    ],
)
async def test_mounted_call_is_one_run(trail, is_parent_audited, is_child_audited, tool):
    parent = create_server(is_parent_audited and trail.root)
    parent.mount(create_server(is_child_audited and trail.root), namespace="child")
    async with Client(parent) as client:
        result = await client.call_tool("child_count_down", {"number": 0})
    assert [path.stem for path in (trail.root / "audit").iterdir()] == [tool]
    (run,) = trail.read_runs(tool)
    assert (run.started["run_id"], run.terminal["event"]) == (result.data, "completed")


async def test_mounted_server_keeps_its_own_root(trail, tmp_path):
    parent = create_server(tmp_path / "parent")
    parent.mount(create_server(trail.root), namespace="child")
    async with Client(parent) as client:
        await client.call_tool("child_count_down", {"number": 0})
    assert len(trail.read_runs("count_down")) == 1
    assert (tmp_path / "parent/audit/child_count_down.jsonl").is_file()


@pytest.mark.parametrize("is_parent_audited", [True, False])
async def test_mounted_read_is_one_run_and_its_tool_call_another(trail, is_parent_audited):
    parent, child = create_server(is_parent_audited and trail.root), create_server(trail.root)

    @child.resource("notes://1")
    async def get_note() -> str:
        await child.call_tool("count_down", {"number": 0})
        return "text"

    parent.mount(child, namespace="child")
    async with Client(parent) as client:
        await client.read_resource("notes://child/1")
    started, terminal = trail.find_records("audit/resources*")
    assert (started["source_reference"], terminal["event"]) == ("notes://child/1", "completed")
    (call,) = trail.read_runs("count_down")
    assert call.started["fields"]["parent_run_id"] == started["run_id"]


async def test_nested_calls_name_their_parents(trail):
    async with Client(create_server(trail.root)) as client:
        await client.call_tool("count_down", {"number": 2})
    starts = [run.started for run in trail.read_runs("count_down")]
    assert [start["interface"] for start in starts] == ["mcp", "in-process", "in-process"]
    assert len({(start["session_id"], start["server"]["name"]) for start in starts}) == 1
    parent_ids = [start.get("fields", {}).get("parent_run_id") for start in starts]
    assert parent_ids == [None, starts[0]["run_id"], starts[1]["run_id"]]


async def test_call_without_client_is_recorded(trail):
    server = create_server(trail.root)
    await server.call_tool("count_down", {"number": 0})
    with pytest.raises(ToolError):
        await server.call_tool("count_down", {"number": -1})
    completed, failed = trail.read_runs("count_down")
    assert completed.terminal["event"] == "completed"
    assert failed.terminal["error"] == {"type": "ToolError", "message": "negative"}


async def test_call_that_an_earlier_middleware_rejects_is_recorded(trail):
    class RejectCalls(Middleware):
        async def on_call_tool(self, context, call_next):
            raise ToolError("rate limit exceeded")

    server = create_server(trail.root)
    server.middleware.insert(0, RejectCalls())
    async with Client(server) as client:
        await client.call_tool("count_down", {"number": 0}, raise_on_error=False)
    (run,) = trail.read_runs("count_down")
    assert run.terminal["error"]["message"] == "rate limit exceeded"


@pytest.mark.parametrize("argument_values", [True, False])
async def test_validation_error_repeats_no_part_of_a_password(trail, argument_values):
    middleware = AuditMiddleware(trail.root, argument_values=argument_values)
    server = FastMCP("notes", middleware=[middleware])

    @server.tool
    def login(host: str, password: str, port: int) -> str:
        return "ok"

    arguments = {"host": "database.internal.example.org", "password": "Qx7Lm2Vb9Rt4Zk8Wp3Ny6Hs1"}
    async with Client(server) as client:
        result = await client.call_tool("login", arguments, raise_on_error=False)
    assert "...7Lm2Vb9" in result.content[0].text
    assert "...[REDACTED]" in trail.read_runs("login")[0].terminal["error"]["message"]
    assert "Ny6Hs1" not in trail.read_text()


async def list_definitions(server):
    """Lists the prompts and tools twice, in a protocol version that has no handshake."""
    async with mcp.Client(server._mcp_server, mode="2026-07-28") as client:
        for _ in range(2):
            await client.list_tools(cache_mode="bypass")
            await client.list_prompts(cache_mode="bypass")


async def test_list_that_is_the_first_message_is_recorded(trail):
    server = create_server(trail.root)
    async with mcp.Client(server._mcp_server, mode="2026-07-28") as client:
        await client.list_tools()
    (first,) = trail.find_records("session/definitions.jsonl")
    assert (first["name"], first["server"]["name"]) == ("count_down", "notes")
    # A later list takes another path, and must have the same digest.
    await list_definitions(server)
    assert trail.find_records("session/definitions.jsonl") == [first]


@pytest.mark.parametrize("is_parent_audited", [True, False])
async def test_mounted_definitions_are_those_of_its_runs(trail, is_parent_audited):
    middleware = [AuditMiddleware(trail.root)] if is_parent_audited else []
    parent, child = FastMCP("parent", middleware=middleware), create_server(trail.root)
    child.prompt(lambda: "Hello", name="greet")
    parent.mount(child, namespace="child")
    await list_definitions(parent)
    async with Client(parent) as client:
        await client.call_tool("child_count_down", {"number": 0})
    tool, prompt = trail.find_records("session/definitions.jsonl")
    prefix = "child_" if is_parent_audited else ""
    assert (tool["name"], prompt["name"]) == (f"{prefix}count_down", f"{prefix}greet")
    (run,) = trail.read_runs(tool["name"])
    assert run.started["definition_sha256"] == tool["sha256"]
