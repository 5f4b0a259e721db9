"""With the proxy in front, a server must pass `auditline conformance` as one that audits itself."""

import asyncio
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from processes import Environment, run_process

FIXTURE_CALLS = Path(__file__).with_name("fixture-calls.json")
EVERYTHING_CALLS = Path(__file__).parents[3] / "auditline-mcp/tests/real/calls.json"
# `http/disconnect` may wait this long, because the proxy waits for the client to resume the stream.
TIMEOUT_SECONDS = 30


async def run_conformance(
    environment: Environment,
    name: str,
    server: AbstractAsyncContextManager[str],
    *options: str | Path,
) -> None:
    root = environment.directory / "conformance" / name
    command = [environment.auditline, "conformance", "--strict", f"--timeout={TIMEOUT_SECONDS}"]
    async with server as url, environment.start_proxy(url, root) as proxy_url:
        output = await run_process(*command, "--server", proxy_url, "--root", root, *options)
    await run_process(environment.auditline, "check", "--strict", root)
    print(f"auditline conformance, {name}: {output.splitlines()[-1]}")


async def test_server_conformance(environment: Environment) -> None:
    async with asyncio.TaskGroup() as group:
        server, options = environment.start_everything(), ["--calls", EVERYTHING_CALLS]
        group.create_task(run_conformance(environment, "everything", server, *options))
        # server-everything skips the cases of 2026-07-28, which the filter `stateless` selects.
        server = environment.start_fixture(environment.directory / "conformance.calls")
        options = ["--calls", FIXTURE_CALLS, "stateless"]
        group.create_task(run_conformance(environment, "fixture", server, *options))
