"""Forks, and the interpreter's exit."""

import multiprocessing
import os

import pytest

FORK_SCRIPT = """
import asyncio, os, sys
from auditline import Writer

writer = Writer("trail")

async def call_async(tool):
    await (await writer.start_async(tool)).finish_async()

def make_calls(tool):
    for _ in range(10):
        writer.start(tool).finish()
        asyncio.run(call_async(tool))

def fork_child():
    if (process_id := os.fork()) == 0:
        make_calls("child")
        sys.exit()
    make_calls("parent")
    assert os.waitpid(process_id, 0)[1] == 0

fork_child()
# The child leaves this block too.
with writer.start("open"):
    fork_child()
"""

MULTIPROCESSING_SCRIPT = """
import multiprocessing, sys, threading
from auditline import Writer

writer, open_runs = Writer("trail"), []

def make_calls():
    open_runs.append(writer.start("unfinished"))
    threading.Timer(0.05, writer.start("child").finish).start()

if __name__ == "__main__":
    with writer.start("open"):
        child = multiprocessing.get_context(sys.argv[1]).Process(target=make_calls)
        child.start()
        child.join()
    assert child.exitcode == 0
"""

EXIT_SCRIPT = """
import asyncio, threading
from auditline import Writer

writer, busy_writer, is_busy = Writer("trail"), Writer("busy"), threading.Barrier(3)

def call_forever():
    is_busy.wait()
    while True:
        try:
            busy_writer.start("tool").finish()
        except RuntimeError:
            pass

for _ in range(2):
    threading.Thread(target=call_forever, daemon=True).start()
is_busy.wait()
open_runs = [writer.start("unfinished"), asyncio.run(writer.start_async("unfinished"))]
Writer("trail").start("unfinished")
"""


def list_events(trail, tool):
    return [run.terminal["event"] for run in trail.read_runs(tool)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_before_and_after_first_use(trail, run_script):
    run_script(FORK_SCRIPT)
    assert list_events(trail, "parent") == list_events(trail, "child") == ["completed"] * 40
    assert list_events(trail, "open") == ["completed"]


@pytest.mark.parametrize("start_method", multiprocessing.get_all_start_methods())
def test_multiprocessing_child_ends_only_its_own_runs(trail, run_script, start_method):
    run_script(MULTIPROCESSING_SCRIPT, start_method)
    assert list_events(trail, "open") == list_events(trail, "child") == ["completed"]
    assert [run.terminal["error"]["type"] for run in trail.read_runs("unfinished")] == ["Abandoned"]


def test_exit_ends_open_runs_while_daemon_threads_write(trail, run_script):
    run_script(EXIT_SCRIPT)
    kinds = [run.terminal["error"]["type"] for run in trail.read_runs("unfinished")]
    assert kinds == ["Abandoned"] * 3


@pytest.mark.parametrize("name", ["mcp", "fastmcp"])
def test_missing_sdk_is_named(run_script, name):
    source = f"""
import sys
sys.modules["{name}"] = None
try:
    import auditline.{name}
except ImportError as error:
    print(error)
"""
    assert run_script(source).startswith(f"auditline.{name} needs {name} ")
