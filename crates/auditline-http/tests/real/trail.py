"""Reads the runs of an evidence root."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Run:
    started: dict[str, Any]
    terminal: dict[str, Any] | None = None

    def get_outcome(self) -> str:
        """Returns `open`, the error's type, the result's type, or the terminal event."""
        if self.terminal is None:
            return "open"
        error_type = (self.terminal.get("error") or {}).get("type")
        return error_type or self.terminal.get("result_type") or self.terminal["event"]


def read_runs(root: Path) -> list[Run]:
    runs: dict[str, Run] = {}
    for ledger in sorted((root / "audit").glob("*.jsonl")):
        # While the proxy runs, the last line may be incomplete.
        for record in map(json.loads, ledger.read_bytes().split(b"\n")[:-1]):
            if record["event"] == "started":
                runs[record["run_id"]] = Run(record)
            else:
                runs[record["run_id"]].terminal = record
    return list(runs.values())


def assert_secrets_absent(root: Path, secrets: list[str]) -> None:
    for file in filter(Path.is_file, root.rglob("*")):
        content = bytes(file) + file.read_bytes()
        for secret in secrets:
            assert secret.encode() not in content, f"{file.name} contains the secret {secret}"
