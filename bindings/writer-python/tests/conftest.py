"""Fixtures. The variable AUDITLINE names the `auditline` command."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"


@dataclass
class RecordedRun:
    started: dict
    terminal: dict


@dataclass
class Trail:
    root: Path

    def read_records(self, tool):
        path = self.root / "audit" / f"{tool}.jsonl"
        lines = path.read_bytes().splitlines() if path.is_file() else []
        return [json.loads(line, parse_int=parse_integer) for line in lines]

    def read_runs(self, tool):
        """Returns the tool's runs in the order of their start. Each must have two events."""
        events = {}
        for record in self.read_records(tool):
            events.setdefault(record["run_id"], []).append(record)
        return [RecordedRun(*records) for records in events.values()]

    def find_records(self, pattern):
        """Returns the records of the ledgers whose paths in the root match `pattern`."""
        texts = [path.read_text("utf-8") for path in self.root.glob(pattern)]
        return [json.loads(line) for text in texts for line in text.splitlines()]

    def read_text(self):
        return "".join(path.read_text("utf-8") for path in self.root.rglob("*.jsonl"))

    def block_ledger(self, tool):
        (self.root / "audit" / f"{tool}.jsonl").mkdir(parents=True)

    @contextmanager
    def lock_ledger(self, tool):
        """Makes each write to the tool's existing ledger wait."""
        fcntl = pytest.importorskip("fcntl")
        with open(self.root / "audit" / f"{tool}.jsonl") as ledger:
            fcntl.flock(ledger, fcntl.LOCK_EX)
            yield

    def check_strictly(self):
        command = [os.environ["AUDITLINE"], "check", "--strict", self.root]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        assert result.returncode == 0, result.stdout + result.stderr


def parse_integer(text):
    """Returns the text of an integer that is too long for `int`."""
    return int(text) if len(text) < 1000 else text


@pytest.fixture
def trail(tmp_path):
    """An evidence root, which must pass `check --strict` after the test if it has runs."""
    trail = Trail(tmp_path / "trail")
    yield trail
    if any(path.is_file() for path in trail.root.glob("audit/*.jsonl")):
        trail.check_strictly()


@pytest.fixture
def run_script(trail):
    """Runs Python source in a new process whose directory contains the root `trail`."""

    def run_source(source, *arguments):
        path = trail.root.with_name("script.py")
        path.write_text(source, "utf-8")
        # Python 3.12 warns of any fork in a process with threads.
        command = [sys.executable, "-Werror", "-Wignore:This process", path, *arguments]
        result = subprocess.run(
            command, cwd=path.parent, capture_output=True, encoding="utf-8", check=False, timeout=60
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run_source


@pytest.fixture
def anyio_backend():
    return "asyncio"
