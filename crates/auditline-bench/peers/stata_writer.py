"""The peer of our writer: MCP-for-Stata's own, which syncs each record.

python stata_writer.py ROOT THREADS CALLS
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stata_mcp.audit import AuditStore


def main() -> None:
    store = AuditStore(Path(sys.argv[1]))
    threads, calls = int(sys.argv[2]), int(sys.argv[3])

    def make_calls(_thread: int) -> None:
        for number in range(calls // threads):
            arguments = {"file_path": "/project/results.log", "lines": number, "token": "made-up"}
            run = store.start_run("read_log", "/project/results.log", arguments, interface="mcp")
            store.finish_run(run, "completed", output={"is_error": False}, executed=True)

    start_time = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(make_calls, range(threads)))
    print(time.perf_counter() - start_time)


if __name__ == "__main__":
    main()
