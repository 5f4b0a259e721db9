"""Runs the official conformance suite directly and through the proxy, and compares each check."""

import asyncio
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

from processes import Environment, run_process
from trail import read_runs

# The number of checks that the fixture passes, by requirement set.
MIN_PASSED_COUNTS = {"2025-11-25": 84, "2026-07-28": 196}
# These scenarios fail a check if a reply takes over 0.5 to 2 seconds, which a loaded machine
# causes on either side. No other scenario is repeated.
TIMED_SCENARIOS = {"server-stateless", "server-sse-multiple-streams"}
MAX_REPEAT_COUNT = 3

# The number of checks with each id and status, by scenario.
Results = dict[str, Counter[tuple[str, str]]]


async def run_suite(environment: Environment, url: str, *options: str) -> Results:
    output_directory = Path(tempfile.mkdtemp(dir=environment.directory))
    suite = [environment.node, environment.get_package("conformance"), "server"]
    # The exit status is 1 if a check fails.
    log = await run_process(*suite, "--url", url, "-o", output_directory, *options, statuses=(0, 1))
    results = {}
    for file in output_directory.glob("*/checks.json"):
        scenario = re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1]
        checks = json.loads(file.read_bytes())
        results[scenario] = Counter((check["id"], check["status"]) for check in checks)
    assert results, f"the suite wrote no results:\n{log}"
    return results


async def run_requirement_set(environment: Environment, url: str, version: str) -> Results:
    results = await run_suite(environment, url, "--requirements", version)
    for scenario in TIMED_SCENARIOS & results.keys():
        for _ in range(MAX_REPEAT_COUNT):
            if not any(status in ("FAILURE", "WARNING") for _, status in results[scenario]):
                break
            print(f"{version}: repeating {scenario} against {url}")
            options = ["--scenario", scenario, "--spec-version", version]
            results |= await run_suite(environment, url, *options)
    return results


async def compare_results(environment: Environment, urls: list[str], version: str) -> None:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(run_requirement_set(environment, url, version)) for url in urls]
    direct, proxied = (
        Counter(
            (name, *check) for name, checks in task.result().items() for check in checks.elements()
        )
        for task in tasks
    )
    differences = [f"only directly: {check}" for check in direct - proxied]
    differences += [f"only through the proxy: {check}" for check in proxied - direct]
    assert not differences, f"{version}: the results differ\n" + "\n".join(sorted(differences))

    statuses = Counter(status for *_, status in proxied.elements())
    assert statuses["SUCCESS"] >= MIN_PASSED_COUNTS[version], (
        f"{version}: expected {MIN_PASSED_COUNTS[version]} passed checks, got {statuses}: "
        f"{[check for check in proxied if check[-1] in ('FAILURE', 'WARNING')]}"
    )
    print(f"official suite, {version}: equal results for each check: {dict(statuses)}")


def assert_one_run_per_call(root: Path, call_log: Path) -> None:
    calls = Counter(tuple(json.loads(line)) for line in call_log.read_bytes().splitlines())
    runs = [run for run in read_runs(root) if run.started["interface"] != "mcp-follow-up"]
    recorded = Counter((run.started["tool"], run.started["request_id"]) for run in runs)
    assert not calls - recorded, f"calls without a run: {calls - recorded}"
    # If the suite times out and disconnects, a recorded call may never reach the fixture.
    unanswered = Counter(
        (run.started["tool"], run.started["request_id"])
        for run in runs
        if "http_status" not in run.terminal
    )
    surplus = recorded - calls - unanswered
    assert not surplus, f"runs without a call: {surplus}"
    print(f"official suite: one run for each of {calls.total()} calls")


async def test_official_suite(environment: Environment) -> None:
    root, call_log = environment.directory / "suite", environment.directory / "suite.calls"
    async with (
        environment.start_fixture(environment.directory / "direct.calls") as direct_url,
        environment.start_fixture(call_log) as upstream_url,
        environment.start_proxy(upstream_url, root) as proxy_url,
        asyncio.TaskGroup() as group,
    ):
        for version in MIN_PASSED_COUNTS:
            group.create_task(compare_results(environment, [direct_url, proxy_url], version))
    await run_process(environment.auditline, "check", "--strict", root)
    assert_one_run_per_call(root, call_log)
