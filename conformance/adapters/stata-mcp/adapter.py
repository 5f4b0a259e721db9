"""Drives stata-mcp's own AuditMiddleware through the writer protocol.

The adapter simulates the MCP server around the middleware and the tool inside it.
It contains no audit logic.
"""

from __future__ import annotations

import asyncio
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, tzinfo
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from stata_mcp import audit

Message = dict[str, Any]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class FakeClock(threading.local):
    """Replaces the `time` module and `datetime.now` in stata_mcp.audit."""

    now_us = 0

    def time_ns(self) -> int:
        return self.now_us * 1000

    def now(self, zone: tzinfo) -> datetime:
        return (EPOCH + timedelta(microseconds=self.now_us)).astimezone(zone)

    def install(self) -> None:
        audit.run_id.time = self
        audit.store.time = self
        audit.security.datetime = self


class Call:
    """One tool call, held open inside the middleware until it is finished."""

    def __init__(self, middleware: audit.AuditMiddleware, request: Message) -> None:
        context = SimpleNamespace(
            method="tools/call",
            params={"name": request["tool"], "arguments": request.get("arguments")},
            request_id=request.get("request_id"),
            protocol_version=request.get("protocol_version"),
            session=SimpleNamespace(
                client_params=SimpleNamespace(client_info=request.get("client"))
            ),
        )
        self.requests: asyncio.Queue[Message] = asyncio.Queue()
        self.results: asyncio.Queue[Exception | None] = asyncio.Queue()
        self.raised: BaseException | None = None
        self.task = asyncio.create_task(self.serve(middleware, context))

    async def serve(self, middleware: audit.AuditMiddleware, context: object) -> None:
        failure = None
        try:
            await middleware(context, self.run_tool)
        except (Exception, KeyboardInterrupt) as error:
            # The tool's own exception passes through; any other is the middleware's.
            if error is not self.raised:
                if not isinstance(error, Exception):
                    raise
                failure = error
        self.results.put_nowait(failure)

    async def run_tool(self, _context: object) -> Message:
        self.results.put_nowait(None)
        while (request := await self.requests.get())["op"] != "finish":
            try:
                STEP_HANDLERS[request["op"]](request)
                self.results.put_nowait(None)
            except Exception as error:  # noqa: BLE001 - any failure is a refusal
                self.results.put_nowait(error)

        artifacts = audit.current_audit_context().artifacts
        # As `stata_do` does, the tool keeps the keys of its snapshot.
        artifacts.update(request.get("artifacts", {}) | artifacts)
        if request["outcome"] == "returned":
            return {"isError": request["is_error"]}
        base = KeyboardInterrupt if request["outcome"] == "interrupted" else Exception
        error_type: type[BaseException] = type(request["error"]["type"], (base,), {})
        self.raised = error_type(request["error"]["message"])
        raise self.raised

    async def wait_for_step(self) -> None:
        if (error := await self.results.get()) is not None:
            raise error


def record_decision(request: Message) -> None:
    """Reports a decision as stata-mcp's guards do."""
    required = ("decision", "stage", "risk_type", "executed")
    optional = ("findings", "source_path", "source_sha256")
    audit.record_security_event(**{key: request.get(key) for key in required + optional})


def take_snapshot(request: Message) -> None:
    """Takes a snapshot and reports it as the stata_do tool does."""
    context = audit.current_audit_context()
    snapshot = context.store.snapshot_dofile(context.run, Path(request["path"]))
    context.artifacts["snapshot_path"] = snapshot.path.as_posix()
    context.artifacts["snapshot_sha256"] = snapshot.sha256
    context.artifacts["snapshot_reused"] = snapshot.reused


STEP_HANDLERS = {"security": record_decision, "snapshot": take_snapshot}


class Adapter:
    """Routes each request to its call."""

    def __init__(self, clock: FakeClock, middleware: audit.AuditMiddleware | None = None) -> None:
        self.clock = clock
        self.middleware = middleware
        self.calls: dict[str, Call] = {}

    async def handle(self, request: Message) -> Message:
        if request["op"] == "open":
            return await self.open(Path(request["root"]))
        if request["op"] == "parallel":
            with ThreadPoolExecutor(len(request["lanes"])) as threads:
                list(threads.map(self.serve_lane, request["lanes"]))
            return {}
        self.clock.now_us = request["now_us"]
        if request["op"] == "start":
            self.calls[request["call"]] = Call(self.middleware, request)
        elif self.calls[request["call"]].task.done():
            raise RuntimeError("the middleware has already returned from this call")
        else:
            self.calls[request["call"]].requests.put_nowait(request)
        await self.calls[request["call"]].wait_for_step()
        return {}

    def serve_lane(self, requests: list[Message]) -> None:
        """Handles requests on this thread's own event loop, through the shared middleware."""
        lane = Adapter(self.clock, self.middleware)
        with asyncio.Runner() as runner:
            for request in requests:
                runner.run(lane.handle(request))

    async def open(self, root: Path) -> Message:
        # A server that shuts down cancels its open calls.
        tasks = [call.task for call in self.calls.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self.calls.clear()
        self.middleware = audit.AuditMiddleware(audit.AuditStore(root))
        return {
            "name": "stata-mcp",
            "version": version("stata-mcp"),
            "capabilities": ["clock", "security", "snapshot", "threads"],
        }


async def main() -> None:
    clock = FakeClock()
    clock.install()
    adapter = Adapter(clock)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            reply = {"ok": True, **await adapter.handle(request)}
        except Exception as error:  # noqa: BLE001 - any failure is a refusal
            reply = {"ok": False, "error": f"{type(error).__name__}: {error}"}
        print(json.dumps({"id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
