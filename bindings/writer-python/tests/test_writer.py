"""The plain writer. The conformance suite covers the content of its records."""

import asyncio
import hashlib
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio
from auditline import WriteError, Writer, get_current_run


class ReaderlessLoop(asyncio.SelectorEventLoop):
    """Lacks `add_reader`, like the proactor loop of Windows."""

    def add_reader(self, *arguments):
        raise NotImplementedError


def run_on_loop(loop, coroutine):
    try:
        return loop.run_until_complete(coroutine)
    finally:
        loop.close()


@pytest.mark.parametrize(
    ("error", "event", "kind"),
    [
        (ValueError("bad value"), "failed", "ValueError"),
        (KeyboardInterrupt(), "interrupted", "KeyboardInterrupt"),
        (type("ReadTimeout", (TimeoutError,), {})("late"), "failed", "TimeoutError"),
    ],
)
def test_block_records_its_exception(trail, error, event, kind):
    with pytest.raises(type(error)), Writer(trail.root).start("tool"):
        raise error
    (run,) = trail.read_runs("tool")
    assert (run.terminal["event"], run.terminal["error"]["type"]) == (event, kind)


def test_block_sets_current_run_and_keeps_explicit_finish(trail):
    with Writer(trail.root).start("tool") as run:
        assert get_current_run() is run
        run.finish(is_error=True)
    with pytest.raises(LookupError):
        get_current_run()
    with pytest.raises(RuntimeError, match="already ended"):
        run.finish()
    (recorded,) = trail.read_runs("tool")
    assert (recorded.started["run_id"], recorded.terminal["event"]) == (run.id, "failed")


def test_options_apply(trail):
    writer = Writer(trail.root, actor="ann", redact_keys=["iban"], redact_patterns=[r"P-\d+"])
    writer.start("tool", {"iban": "DE02", "note": "P-17"}, fields={"tenant": 7}).finish()
    writer.start("tool", actor={"id": "bob", "role": "admin"}).finish()
    first, second = (run.started for run in trail.read_runs("tool"))
    assert first["input"] == {"iban": "[REDACTED]", "note": "[REDACTED]"}
    assert (first["actor"], first["fields"]) == ({"id": "ann"}, {"tenant": 7})
    assert second["actor"] == {"id": "bob", "role": "admin"}


def test_invalid_option_is_named(trail):
    with pytest.raises(ValueError, match="redact_keys"):
        Writer(trail.root, redact_keys="iban")


def test_unwritable_ledger_raises_os_error(trail):
    trail.block_ledger("tool")
    writer = Writer(trail.root)
    with pytest.raises(OSError, match="tool.jsonl"):
        writer.start("tool")
    with pytest.raises(WriteError, match="tool.jsonl"):
        asyncio.run(writer.start_async("tool"))


@pytest.mark.parametrize(
    "run_function",
    [
        lambda function: asyncio.run(function()),
        lambda function: run_on_loop(ReaderlessLoop(), function()),
        trio.run,
    ],
    ids=["asyncio", "without-add-reader", "trio"],
)
def test_awaitable_methods_work_on_several_loops(trail, tmp_path, run_function):
    writer, source = Writer(trail.root), tmp_path / "source.do"
    source.write_bytes(b"list")

    async def make_calls():
        for _ in range(5):
            async with await writer.start_async("tool") as run:
                await run.security_async("warning", stage="guard", risk_type="none")
                snapshot = await run.snapshot_async(source)
                assert snapshot.sha256 == hashlib.sha256(b"list").hexdigest()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run_function, [make_calls] * 3))
    assert [run.terminal["event"] for run in trail.read_runs("tool")] == ["completed"] * 15


def test_cancelled_start_ends_its_run(trail):
    writer = Writer(trail.root)

    async def cancel_start():
        task = asyncio.create_task(writer.start_async("cancelled"))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        # The worker handles operations in order.
        for _ in range(2):
            await (await writer.start_async("tool")).finish_async()
        (run,) = trail.read_runs("cancelled")
        assert run.terminal["event"] != "completed"

    asyncio.run(cancel_start())


def test_waiting_blocks_neither_threads_nor_the_loop(trail):
    writer = Writer(trail.root)
    writer.start("tool").finish()

    async def start_while_locked():
        with trail.lock_ledger("tool"):
            thread = threading.Thread(target=lambda: writer.start("tool").finish())
            thread.start()
            task = asyncio.create_task(writer.start_async("tool"))
            await asyncio.sleep(0.05)
            assert thread.is_alive() and not task.done()
        await (await task).finish_async()
        thread.join()

    asyncio.run(start_while_locked())
    assert [run.terminal["event"] for run in trail.read_runs("tool")] == ["completed"] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_closed_loops_leak_no_descriptors(trail):
    writer = Writer(trail.root)

    async def make_call():
        await (await writer.start_async("tool")).finish_async()

    asyncio.run(make_call())
    descriptor_count = len(os.listdir("/proc/self/fd"))
    for _ in range(20):
        asyncio.run(make_call())
    assert len(os.listdir("/proc/self/fd")) <= descriptor_count + 2
