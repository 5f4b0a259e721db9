"""Writes the evidence of three hosts, and lists the calls that each consumer must receive."""

import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

HOSTS = ["lab-1", "lab-2", "lab-3"]
CALLS_PER_HOST = 900
# A consumer that infers types takes the first version for a date.
SERVERS = {"files": "2026-01-15", "wiki": "1.2.3", 'Büro "2"\\': "nightly"}
TOOLS = ["read_file", "search", "2026-01-15", "a.b c", 'tab\t"quote"\\\n', "读取😀", "=1+1"]
LARGE_TEXT = 'größe,"7",读\n' * 6000
START_SECOND = int(time.time()) - 5400


@dataclass(frozen=True)
class Call:
    host: str
    index: int

    @property
    def unix_micros(self) -> int:
        # The first host is 80 minutes ahead of the last, which one shared stream would reject.
        return (START_SECOND + 4800 - 2400 * HOSTS.index(self.host)) * 10**6 + self.index * 100_001

    @property
    def start_time(self) -> datetime:
        seconds, micros = divmod(self.unix_micros, 10**6)
        return datetime.fromtimestamp(seconds, UTC).replace(microsecond=micros)

    @property
    def run_id(self) -> str:
        return f"{self.start_time:%Y%m%dT%H%M%S%f}Z_{self.index:016x}"

    @property
    def server(self) -> str:
        return list(SERVERS)[self.index % len(SERVERS)]

    @property
    def tool(self) -> str:
        return TOOLS[self.index % len(TOOLS)]

    @property
    def outcome(self) -> str:
        return {3: "failed", 4: "failed", 5: "blocked", 6: "unfinished"}.get(
            self.index % 11, "completed"
        )

    @property
    def is_denied(self) -> bool:
        return self.index % 11 in (4, 5)

    @property
    def is_oversized(self) -> bool:
        return self.index == 500

    @property
    def trace_id(self) -> str | None:
        return f"{self.unix_micros:032x}" if self.index % 2 else None

    @property
    def arguments(self) -> dict[str, Any]:
        if self.index % 20 == 0:
            return {"path": "/data/a.csv", "content": LARGE_TEXT * (10 if self.is_oversized else 1)}
        # One key has several types, and one string has a lone surrogate.
        values = [7, "2026-01-15", {"deep": [None]}, "\ud83d\x7f"]
        return {"query": f"größe {self.index}", "value": values[self.index % len(values)]}

    def create_records(self) -> list[dict[str, Any]]:
        common = {
            "schema_version": 1,
            "run_id": self.run_id,
            "tool": self.tool,
            "timestamp": self.start_time.isoformat(),
        }
        started = common | {
            "event": "started",
            "interface": "mcp",
            "source_reference": self.tool,
            "input": self.arguments,
            "request_id": str(self.index),
            "client": {"name": "desk", "version": SERVERS[self.server]},
            "server": {"alias": self.server, "version": SERVERS[self.server], "program": "npx"},
            "actor": {"id": f"analyst-{self.index % 5}"},
            "session_id": f"{self.index // 50:016x}",
            "invocation": {"user_intent": "Compare the wages", "model": "model-4"},
        }
        if self.trace_id:
            started["context"] = {"traceparent": f"00-{self.trace_id}-{self.index:016x}-01"}
        if self.outcome == "unfinished":
            return [started]
        duration_ms = 1e300 if self.is_oversized else self.index / 8
        ended = common | {"event": self.outcome, "duration_ms": duration_ms}
        if self.outcome != "completed":
            message = "Access denied" if self.is_denied else "no row in " + "größe " * 9000
            ended["error"] = {"type": "ToolError", "message": message}
        return [started, ended]


def write_evidence(directory: Path) -> list[Call]:
    """Writes one root for each host, named after it."""
    calls = [Call(host, index) for host in HOSTS for index in range(CALLS_PER_HOST)]
    for host in HOSTS:
        records = (it for call in calls if call.host == host for it in call.create_records())
        lines = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        (directory / host / "audit").mkdir(parents=True)
        (directory / host / "audit/calls.jsonl").write_text(lines, "utf-8", "backslashreplace")
    return calls
