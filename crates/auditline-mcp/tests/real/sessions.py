"""Runs sessions of the official Python client with and without the recorder, and compares them.

python sessions.py AUDITLINE NODE_BIN
"""

import asyncio
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters, types
from mcp.shared.exceptions import MCPError

AUDITLINE, NODE_BIN = sys.argv[1], Path(sys.argv[2])
SECRET = "made-up-s3cret"
LARGE = "größe 回归 😀\n" * 200_000


async def sample(_context, _params):
    content = types.TextContent(type="text", text="sampled")
    return types.CreateMessageResult(role="assistant", content=content, model="none")


async def elicit(_context, _params):
    return types.ElicitResult(action="decline")


async def call_tool(client, tool, arguments, **options):
    try:
        return (await client.call_tool(tool, arguments, **options)).model_dump(mode="json")
    except MCPError as error:
        return f"error {error.code}"


async def run_everything(client, _directory):
    steps = []

    async def record_progress(done, total, _message):
        steps.append((done, total))

    long_tool = "trigger-long-running-operation"
    replies = [
        await call_tool(client, "echo", {"message": LARGE, "api_key": SECRET}),
        await call_tool(client, "get-tiny-image", {}),
        await call_tool(client, "get-structured-content", {"location": "Chicago"}),
        await call_tool(client, "get-sum", {"a": "not a number"}),
        await call_tool(client, "no-such-tool", {}),
        await call_tool(client, "trigger-sampling-request", {"prompt": "p"}),
        await call_tool(client, "trigger-elicitation-request", {}),
        # The client times out and cancels.
        await call_tool(client, long_tool, {"duration": 3, "steps": 1}, read_timeout_seconds=0.3),
    ]
    slow = call_tool(
        client, long_tool, {"duration": 1, "steps": 2}, progress_callback=record_progress
    )
    replies += await asyncio.gather(
        slow, *(call_tool(client, "get-sum", {"a": a, "b": 1}) for a in range(20))
    )
    assert steps[0] == (1, 2), steps
    return replies


async def run_filesystem(client, directory):
    file = str(directory / "notes.txt")
    return [
        await call_tool(client, "write_file", {"path": file, "content": LARGE}),
        await call_tool(client, "read_text_file", {"path": file}),
        await call_tool(client, "read_text_file", {"path": str(directory / "missing.txt")}),
        await call_tool(client, "list_directory", {"path": str(directory)}),
    ]


async def run_stateless(client, _directory):
    assert client.protocol_version == "2026-07-28", client.protocol_version
    replies = [await call_tool(client, "divide", {"a": 1, "b": b}) for b in (2, 0)]
    return [*replies, await call_tool(client, "clear_memory", {})]


async def run_session(script, command, directory):
    server = StdioServerParameters(command=command[0], args=command[1:])
    async with Client(server, sampling_callback=sample, elicitation_callback=elicit) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        return tools, await script(client, directory)


def read_records(ledger):
    return [json.loads(line) for line in ledger.read_bytes().splitlines()]


def compare_sessions(script, command, directory, server_name, outcomes):
    root = directory.with_name(script.__name__)
    direct = asyncio.run(run_session(script, command, directory))
    recorded = asyncio.run(
        run_session(script, [AUDITLINE, "record", "--dir", str(root), "--", *command], directory)
    )
    assert recorded == direct, f"{script.__name__}: the recorder changed the session"

    subprocess.run([AUDITLINE, "check", "--strict", root], check=True)
    ledgers = {path.stem: path.read_text(encoding="utf-8") for path in (root / "audit").iterdir()}
    assert not any(SECRET in ledger for ledger in ledgers.values())
    actual = {}
    records_by_tool = {
        tool: [json.loads(line) for line in ledger.split("\n") if line]
        for tool, ledger in ledgers.items()
    }
    for tool, records in records_by_tool.items():
        actual[tool] = sorted(record["event"] for record in records if record["event"] != "started")
        assert {
            record["server"]["name"] for record in records if "name" in record.get("server", {})
        } == {server_name}
    assert actual == outcomes, actual

    start, end = read_records(root / "session/sessions.jsonl")
    assert (end["reason"], end["server"]["name"]) == ("client_closed", server_name), end
    digests = {it["name"]: it["sha256"] for it in read_records(root / "session/definitions.jsonl")}
    assert list(digests) == direct[0], digests
    for tool, (started, *_) in records_by_tool.items():
        assert started["session_id"] == start["session_id"], started
        assert started.get("definition_sha256") == digests.get(tool), started
    return records_by_tool


def assert_declined(requests, responses):
    assert [request["method"] for request in requests.values()] == ["elicitation/create"]
    assert [responses[key]["action"] for key in requests] == ["decline"], responses


def main(directory):
    directory.mkdir()
    completed, failed = ["completed"], ["failed"]
    outcomes = {
        "echo": completed,
        "get-tiny-image": completed,
        "get-structured-content": completed,
        "get-sum": completed * 20 + failed,
        "no-such-tool": failed,
        "trigger-sampling-request": completed,
        "trigger-elicitation-request": completed,
        "trigger-long-running-operation": completed + failed,
    }
    records = compare_sessions(
        run_everything,
        [str(NODE_BIN / "mcp-server-everything")],
        directory,
        "mcp-servers/everything",
        outcomes,
    )
    _, end = records["trigger-elicitation-request"]
    assert_declined(end["input_requests"], end["input_responses"])

    outcomes = {
        "write_file": completed,
        "read_text_file": completed + failed,
        "list_directory": completed,
    }
    command = [str(NODE_BIN / "mcp-server-filesystem"), str(directory)]
    compare_sessions(run_filesystem, command, directory, "secure-filesystem-server", outcomes)

    command = [sys.executable, str(Path(__file__).with_name("server.py"))]
    outcomes = {"divide": completed + failed, "clear_memory": completed + failed}
    records = compare_sessions(run_stateless, command, directory, "calculator", outcomes)
    _, question, retry, end = records["clear_memory"]
    assert question["result_type"] == "input_required"
    assert retry["retry_of"] == question["run_id"]
    assert_declined(question["input_requests"], retry["input_responses"])
    assert end["error"]["type"] == "ToolError", end


with tempfile.TemporaryDirectory() as temp_directory:
    main(Path(temp_directory).resolve() / "files")
