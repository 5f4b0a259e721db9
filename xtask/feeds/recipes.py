"""Runs the recipes of docs/feeds.md, and the servers that they send to."""

import json
import os
import re
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from evidence import HOSTS

PAGE = Path(__file__).resolve().parents[2] / "docs/feeds.md"
TIMEOUT_SECONDS = 300

T = TypeVar("T")


def read_recipe(name: str) -> str:
    """Returns the code block whose first line is a comment with `name`."""
    match = re.search(
        rf"\n(?:#|--) {re.escape(name)}\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL
    )
    assert match, f"{PAGE} has no code block for {name}"
    return match[1]


def run_recipe(name: str, host: str, expected_status: int = 0, **variables: str) -> str:
    """Runs a shell recipe on the root of `host`, and returns its output."""
    period = {"SINCE": "2h", "UNTIL": "9999-01-01"}
    environment = {**os.environ, "AUDITLINE_DIR": host, "HOSTNAME": host, **period, **variables}
    result = subprocess.run(
        ["bash", "-c", read_recipe(name)],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    output = result.stdout + result.stderr
    assert result.returncode == expected_status, f"{name}: status {result.returncode}\n{output}"
    return output


def export_feeds() -> None:
    Path("feeds").mkdir()
    for host in HOSTS:
        options = ["--host", host, "--output", f"feeds/{host}.ndjson"]
        subprocess.run(["auditline", "export", "ecs", host, *options], check=True)


def request_json(url: str, method: str = "GET", body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        return json.load(response)


def wait_until(get_value: Callable[[], T | None], description: str) -> T:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := get_value()):
        assert time.monotonic() < deadline, f"no {description} after {TIMEOUT_SECONDS} s"
        time.sleep(0.2)
    return value


@contextmanager
def start_server(command: list[str], ready_pattern: str, **options: Any) -> Iterator[str]:
    """Yields the address that `ready_pattern` captures in the server's output."""
    log = Path(f"{Path(command[0]).name}.log")
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)

    def find_address() -> str | None:
        assert process.poll() is None, f"{command[0]} exited:\n{log.read_text()}"
        match = re.search(ready_pattern, log.read_text(), re.DOTALL)
        return match[1] if match else None

    try:
        yield wait_until(find_address, f"address in the output of {command[0]}")
    finally:
        process.terminate()
        process.wait()
