"""Controls an official client through its adapter, so that all clients run the same scripts.

An adapter reads one JSON command a line, with `id` and `operation`, and runs the commands
concurrently. It writes lines with that `id`: any number with `progress`, then one with `result`
or `error`. A session is identified by the `id` of its `connect` command.
"""

import asyncio
import itertools
import json
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from processes import start_process

REPLY_TIMEOUT_SECONDS = 60


class Operation:
    def __init__(self, id: int, description: str) -> None:
        self.id, self.description = id, description
        self.messages: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

    async def read_message(self) -> dict[str, Any]:
        try:
            async with asyncio.timeout(REPLY_TIMEOUT_SECONDS):
                return await self.messages.get()
        except TimeoutError:
            raise AssertionError(
                f"no message in {REPLY_TIMEOUT_SECONDS} seconds for {self.description}"
            ) from None

    async def read_progress(self) -> None:
        message = await self.read_message()
        assert "progress" in message, f"expected progress for {self.description}, got {message}"

    async def read_reply(self) -> dict[str, Any]:
        """Returns `result` or `error`, and as `progress` the unread values that preceded it."""
        progress = []
        while "progress" in (message := await self.read_message()):
            progress.append(message["progress"])
        return {**message, "progress": progress}

    async def read_result(self) -> Any:
        reply = await self.read_reply()
        assert "result" in reply, f"expected a result for {self.description}, got {reply}"
        return reply["result"]


class Client:
    def __init__(self, name: str, process: Process) -> None:
        self.name, self.process = name, process
        self.ids = itertools.count()
        self.operations: dict[int, Operation] = {}

    def start_operation(self, operation: str, **parameters: Any) -> Operation:
        id = next(self.ids)
        command = json.dumps({"id": id, "operation": operation, **parameters})
        self.process.stdin.write(f"{command}\n".encode())
        self.operations[id] = Operation(id, f"{self.name} {command:.200}")
        return self.operations[id]

    async def dispatch_messages(self) -> None:
        async for line in self.process.stdout:
            message = json.loads(line)
            self.operations[message.pop("id")].messages.put_nowait(message)
        raise AssertionError(f"the adapter of {self.name} exited")


@asynccontextmanager
async def start_client(name: str, *command: str | Path) -> AsyncIterator[Client]:
    async with (
        start_process(*command, stdin=PIPE, stdout=PIPE) as process,
        asyncio.TaskGroup() as group,
    ):
        client = Client(name, process)
        dispatcher = group.create_task(client.dispatch_messages())
        yield client
        dispatcher.cancel()
