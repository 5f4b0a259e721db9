"""Tests that the HTTP recorder is transparent. `cargo xtask ci transparency` runs it.

python main.py AUDITLINE NODE NODE_MODULES PYTHON_SDK1 PYTHON_SDK2 [TEST...]
"""

import asyncio
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from official_clients import test_official_clients
from official_suite import test_official_suite
from processes import Environment
from server_conformance import test_server_conformance

TESTS = {
    "suite": test_official_suite,
    "clients": test_official_clients,
    "conformance": test_server_conformance,
}
TEST_TIMEOUT_SECONDS = 600


def print_error(error: BaseException) -> None:
    """Omits the tracebacks of exception groups, which show only the nesting of task groups."""
    if not isinstance(error, BaseExceptionGroup):
        return traceback.print_exception(error, limit=-3)
    for inner_error in error.exceptions:
        print_error(inner_error)
    for note in getattr(error, "__notes__", []):
        print(note, file=sys.stderr)


async def run_test(name: str, environment: Environment) -> bool:
    try:
        async with asyncio.timeout(TEST_TIMEOUT_SECONDS):
            await TESTS[name](environment)
    except Exception as error:  # noqa: BLE001
        print(f"test `{name}` failed:", file=sys.stderr)
        print_error(error)
        return False
    return True


async def main(directory: Path) -> bool:
    # Cancellation stops the child processes. `asyncio.run` does the same for SIGINT.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    auditline, node, node_modules, *pythons = (Path(path).absolute() for path in sys.argv[1:6])
    # An ES module finds packages only in a `node_modules` above its own file.
    (directory / "node_modules").symlink_to(node_modules)
    for file in Path(__file__).parent.glob("*.mjs"):
        shutil.copy(file, directory)
    environment = Environment(auditline, node, *pythons, directory)
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(run_test(name, environment)) for name in sys.argv[6:] or TESTS]
    return all(task.result() for task in tasks)


with tempfile.TemporaryDirectory() as temp_directory:
    sys.exit(0 if asyncio.run(main(Path(temp_directory).resolve())) else 1)
