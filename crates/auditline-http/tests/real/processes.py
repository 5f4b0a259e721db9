"""Starts child processes, and stops them when their context ends."""

import asyncio
import os
import re
import shlex
import signal
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

STOP_TIMEOUT_SECONDS = 20
MAX_LINE_BYTES = 1 << 24
MAX_LOG_LENGTH = 2000


def send_signal(process: Process, number: int) -> None:
    """`Process.send_signal` may reap the child, and asyncio then loses its exit status."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.kill(process.pid, number)


@asynccontextmanager
async def start_process(*command: str | Path, **options: Any) -> AsyncIterator[Process]:
    process = await asyncio.create_subprocess_exec(*command, limit=MAX_LINE_BYTES, **options)
    try:
        yield process
    finally:
        try:
            send_signal(process, signal.SIGTERM)
            await asyncio.wait_for(process.wait(), STOP_TIMEOUT_SECONDS)
        finally:
            send_signal(process, signal.SIGKILL)


async def run_process(*command: str | Path, statuses: tuple[int, ...] = (0,)) -> str:
    """Returns the output of `command`, whose exit status must be one of `statuses`."""
    async with start_process(*command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT) as process:
        output = (await process.communicate())[0].decode()
    assert process.returncode in statuses, (
        f"exit status {process.returncode} of {shlex.join(map(str, command))}:\n{output}"
    )
    return output


@asynccontextmanager
async def start_server(
    *command: str | Path, exit_status: int = -signal.SIGTERM
) -> AsyncIterator[str]:
    """Yields the URL in the first line of the server's stderr. A failure shows the last lines."""
    async with start_process(*command, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE) as process:
        line = (await process.stderr.readline()).decode()
        log = asyncio.create_task(process.stderr.read())
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/mcp", line)
            assert url, f"expected a URL in the first line of {command[0]}, got {line!r}"
            yield url[0]
            assert process.returncode is None, f"{command[0]} exited with {process.returncode}"
        except Exception as error:
            send_signal(process, signal.SIGTERM)
            await asyncio.wait([log], timeout=STOP_TIMEOUT_SECONDS)
            if log.done() and log.result():
                error.add_note(
                    f"stderr of {command[0]}:\n{log.result().decode()[-MAX_LOG_LENGTH:]}"
                )
            raise
    assert process.returncode == exit_status, (
        f"expected exit status {exit_status} of {command[0]} after SIGTERM, "
        f"got {process.returncode}:\n{(await log).decode()}"
    )


@dataclass
class Environment:
    auditline: Path
    node: Path
    python_sdk1: Path
    python_sdk2: Path
    # A temporary directory with the JavaScript files and `node_modules`.
    directory: Path

    def get_package(self, name: str) -> Path:
        return self.directory / "node_modules/@modelcontextprotocol" / name / "dist/index.js"

    def start_fixture(self, call_log: Path) -> AbstractAsyncContextManager[str]:
        return start_server(self.node, self.directory / "fixture.mjs", call_log)

    def start_everything(self) -> AbstractAsyncContextManager[str]:
        shim, server = self.directory / "loopback.mjs", self.get_package("server-everything")
        return start_server(self.node, "--import", shim, server, "streamableHttp")

    def start_proxy(
        self, upstream: str, root: Path, *options: str
    ) -> AbstractAsyncContextManager[str]:
        address = ["--listen", "127.0.0.1:0", "--upstream", upstream]
        return start_server(
            self.auditline, "record", "--dir", root, *address, *options, exit_status=0
        )
