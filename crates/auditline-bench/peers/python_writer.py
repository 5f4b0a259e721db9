"""Makes the calls of `stata_writer.py` through the Python package, which syncs each record.

python python_writer.py threads|asyncio ROOT CALLERS CALLS
"""

import asyncio
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from auditline import Writer


def create_arguments(number: int) -> dict[str, object]:
    return {"file_path": "/project/results.log", "lines": number, "token": "made-up"}


def run_threads(writer: Writer, caller_count: int, calls_per_caller: int) -> None:
    def make_calls(_caller: int) -> None:
        for number in range(calls_per_caller):
            writer.start("read_log", create_arguments(number)).finish()

    with ThreadPoolExecutor(caller_count) as pool:
        list(pool.map(make_calls, range(caller_count)))


def run_tasks(writer: Writer, caller_count: int, calls_per_caller: int) -> None:
    async def make_calls() -> None:
        for number in range(calls_per_caller):
            run = await writer.start_async("read_log", create_arguments(number))
            await run.finish_async()

    async def gather_callers() -> None:
        await asyncio.gather(*(make_calls() for _ in range(caller_count)))

    asyncio.run(gather_callers())


def main() -> None:
    run_callers = {"threads": run_threads, "asyncio": run_tasks}[sys.argv[1]]
    writer = Writer(sys.argv[2])
    caller_count, call_count = int(sys.argv[3]), int(sys.argv[4])
    start_time = time.perf_counter()
    run_callers(writer, caller_count, call_count // caller_count)
    print(time.perf_counter() - start_time)


if __name__ == "__main__":
    main()
