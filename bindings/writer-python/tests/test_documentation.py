"""Runs each Python block of the package's README and manual as written."""

import re
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

PACKAGE_DIRECTORY = Path(__file__).parents[1]
PAGES = [PACKAGE_DIRECTORY / "README.md", PACKAGE_DIRECTORY / "../../docs/python.md"]


def list_blocks():
    for page in PAGES:
        blocks = re.findall(
            r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
        )
        assert blocks, f"{page} has no Python block"
        for index, source in enumerate(blocks):
            yield pytest.param(source, id=f"{page.name}-{index}")


async def call_echo(source, directory):
    parameters = StdioServerParameters(
        command=sys.executable,
        args=["-c", source],
        cwd=directory,
        env={"FASTMCP_CHECK_FOR_UPDATES": "off"},
    )
    async with Client(parameters, mode="legacy") as client:
        assert (await client.call_tool("echo", {"text": "hello"})).content[0].text == "hello"
        if "security" in source:
            assert (await client.call_tool("echo", {"text": "!ls"})).is_error


@pytest.mark.parametrize("source", list(list_blocks()))
def test_block_records_a_call(trail, run_script, source):
    if "server.run()" in source:
        anyio.run(call_echo, source, trail.root.parent)
    else:
        run_script(source)
    expected = ["completed", "blocked"] if "security" in source else ["completed"]
    assert [run.terminal["event"] for run in trail.read_runs("echo")] == expected
