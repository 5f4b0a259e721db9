"""Runs each official client directly and through the proxy, and checks its view and its runs."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path

import scripts
from clients import Client, start_client
from processes import Environment, run_process
from scripts import Session
from trail import Run, assert_secrets_absent, read_runs

Script = Callable[[Session], Awaitable[None]]

SESSION_SCRIPTS = [scripts.run_calls, scripts.run_resumption, scripts.run_session_end]
# The scripts against server-everything, which has no 2026-07-28, and those against the fixture.
# Only version 1 of the SDKs has the tasks of 2025-11-25, and only version 2 has 2026-07-28.
SCRIPTS_BY_CLIENT: dict[str, tuple[list[Script], list[Script]]] = {
    "python-1": ([*SESSION_SCRIPTS, scripts.run_tasks], []),
    "typescript-1": ([*SESSION_SCRIPTS, scripts.run_tasks], []),
    "python-2": (SESSION_SCRIPTS, [scripts.run_stateless_calls]),
    "typescript-2": (SESSION_SCRIPTS, [scripts.run_stateless_calls, scripts.run_stateless_tasks]),
}
SOURCE_DIRECTORY = Path(__file__).parent


async def compare_views(client: Client, script: Script, proxy_url: str, url: str) -> Session:
    """Returns the session that went through the proxy."""
    name = f"{client.name} {script.__name__}"
    direct, proxied = (
        Session(client, f"{name} direct", url, url),
        Session(client, name, proxy_url, url),
    )
    async with asyncio.TaskGroup() as group:
        for session in (direct, proxied):
            group.create_task(script(session))
    for expected, actual in zip(direct.view, proxied.view, strict=True):
        assert actual == expected, f"{name}: expected {expected!s:.500}, got {actual!s:.500}"
    return proxied


def assert_session_runs(session: Session, runs: list[Run], server_name: str) -> str | None:
    """Returns the session's hash."""
    actual: Counter[tuple[str, str, int]] = Counter()
    for run in runs:
        actual[run.started["tool"], run.get_outcome(), run.terminal.get("http_status")] += 1
    expected = Counter(session.expected_runs)
    assert actual == expected, (
        f"{session.name}: missing runs {expected - actual}, unexpected runs {actual - expected}"
    )
    session_hash = runs[0].started["http"].get("session_hash")
    assert (session_hash is None) == (session.session_id is None), runs[0]
    # A call that the server refuses after the session's end carries the proxy's own session.
    accepted_runs = [run for run in runs if run.terminal["http_status"] == 200]
    assert len({run.started["session_id"] for run in accepted_runs}) == 1, accepted_runs
    for run in runs:
        started, http = run.started, run.started["http"]
        assert http["endpoint"] == session.server_url, run
        assert http["peer_address"] == "127.0.0.1", run
        assert http.get("session_hash") == session_hash, run
        assert started["actor"]["verified"] is False, run
        assert "doubt" not in started and "doubt" not in run.terminal, run
        if run.terminal["http_status"] == 200:
            assert started["client"]["name"] == session.name, run
        if run.get_outcome() == "completed":
            assert (run.terminal.get("server") or started["server"])["name"] == server_name, run
    return session_hash


async def test_server(
    environment: Environment,
    server: AbstractAsyncContextManager[str],
    server_name: str,
    cases: list[tuple[Client, Script]],
) -> None:
    root = environment.directory / "trails" / server_name
    async with (
        server as url,
        environment.start_proxy(url, root, "--actor-from-token", "--keep-content") as proxy_url,
        asyncio.TaskGroup() as group,
    ):
        tasks = [group.create_task(compare_views(*case, proxy_url, url)) for case in cases]
    await run_process(environment.auditline, "check", "--strict", root)

    sessions = [task.result() for task in tasks]
    runs_by_actor: dict[str, list[Run]] = {session.name: [] for session in sessions}
    for run in read_runs(root):
        assert run.started.get("actor", {}).get("id") in runs_by_actor, run
        runs_by_actor[run.started["actor"]["id"]].append(run)
    hashes = [assert_session_runs(s, runs_by_actor[s.name], server_name) for s in sessions]
    session_ids = [session.session_id for session in sessions if session.session_id]
    assert len(set(hashes) - {None}) == len(session_ids), f"sessions share a hash: {hashes}"
    token_parts = [part for session in sessions for part in session.token.split(".")]
    assert_secrets_absent(root, [scripts.SECRET, *session_ids, *token_parts])
    run_count = sum(map(len, runs_by_actor.values()))
    print(f"{server_name}: equal views in {len(sessions)} sessions, and {run_count} correct runs")


async def test_official_clients(environment: Environment) -> None:
    adapter = environment.directory / "adapter.mjs"
    commands = {
        "python-1": [environment.python_sdk1, SOURCE_DIRECTORY / "adapter.py"],
        "typescript-1": [environment.node, adapter, "1"],
        "python-2": [environment.python_sdk2, SOURCE_DIRECTORY / "adapter.py"],
        "typescript-2": [environment.node, adapter, "2"],
    }
    async with AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(start_client(name, *command))
            for name, command in commands.items()
        ]
        group = await stack.enter_async_context(asyncio.TaskGroup())
        servers = {
            "mcp-servers/everything": environment.start_everything(),
            "fixture": environment.start_fixture(environment.directory / "clients.calls"),
        }
        for index, (server_name, server) in enumerate(servers.items()):
            cases = [
                (client, script)
                for client in clients
                for script in SCRIPTS_BY_CLIENT[client.name][index]
            ]
            group.create_task(test_server(environment, server, server_name, cases))
