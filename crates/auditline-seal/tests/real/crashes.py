"""Sends SIGKILL at each system call by which `seal` or `prune` changes the tree, and then runs the command again."""

import itertools
import shutil
import signal
import subprocess

# strace counts each system call separately. A name with `?` may be absent on this architecture.
SYSTEM_CALLS = ["write", "?rename", "?renameat", "renameat2", "?unlink", "?mkdir", "?rmdir"]


def iterate_crashes(project, arguments):
    """Yields after each kill. The tree is restored before the next one."""
    backup = shutil.copytree(project.root, project.directory / "backup")
    for name in SYSTEM_CALLS:
        for count in itertools.count(1):
            strace = [
                "strace",
                "-f",
                "-o/dev/null",
                f"-etrace={name}",
                f"-einject={name}:signal=KILL:when={count}",
            ]
            # An open descriptor makes `prune` overwrite the lines of this ledger, while it rewrites the other files.
            with (project.root / "snapshot/metadata.jsonl").open("a"):
                result = subprocess.run(
                    [*strace, project.auditline, *arguments], capture_output=True, check=False
                )
            if result.returncode != 0:
                assert result.returncode == -signal.SIGKILL, result
                yield f"{name} {count}"
            shutil.rmtree(project.root)
            shutil.rmtree(project.directory / "archive", ignore_errors=True)
            shutil.copytree(backup, project.root)
            if result.returncode == 0:
                break
    shutil.rmtree(backup)


def test_killed_seal(project):
    points = []
    for point in iterate_crashes(project, ["seal", project.root, "--key", project.key]):
        project.run("check", project.root)
        project.check_at_rest(project.seal("checkpoint"))
        points.append(point)
    assert len(points) >= 8, points


def test_killed_prune(project):
    checkpoint, archive, all_lines = (
        project.seal("checkpoint"),
        project.directory / "archive",
        project.read_lines(),
    )
    arguments = [
        "prune",
        project.root,
        "--tool=stata_do",
        "--outcome=completed",
        "--erasure",
        "--reason=test",
    ]
    arguments += ["--key", project.key, "--archive", archive, "--yes"]
    removed = [
        run["run_id"]
        for run in project.list_runs()
        if run["tool"] == "stata_do" and run["outcome"] == "completed"
    ]
    named_lines = [line for line in all_lines if any(run_id in line for run_id in removed)]
    kept_lines = [line for line in all_lines if line not in named_lines and "run_id" in line]
    assert removed and kept_lines
    points = []
    for point in iterate_crashes(project, arguments):
        assert set(kept_lines) <= set(project.read_lines()), point
        project.check("--checkpoint", checkpoint)
        project.seal("later")
        project.run(*arguments)
        rules = [finding["rule"] for finding in project.check_at_rest(checkpoint)["findings"]]
        assert rules.count("removed") == 1, (point, rules)
        assert [line for line in project.read_lines() if "run_id" in line] == kept_lines, point
        assert [run["run_id"] for run in project.list_runs(archive)] == removed, point
        assert not list((project.root / "snapshot").glob("removing*")), point
        points.append(point)
    assert len(points) >= 30, points
