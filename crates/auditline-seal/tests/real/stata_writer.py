"""The real stata-mcp, which takes no lock, appends while `seal --follow` runs and `prune` removes its runs."""

import json
import signal
import subprocess
import threading
import time

ERASURE_COUNT = 4


def test_live_stata_mcp(project, writer_command):
    writer = subprocess.Popen(
        writer_command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )

    def request(**fields):
        print(
            json.dumps({"id": 1, "now_us": time.time_ns() // 1000, **fields}),
            file=writer.stdin,
            flush=True,
        )
        return json.loads(writer.stdout.readline())["ok"]

    def call(name, source):
        path = str(project.write("a.do", source))
        assert request(
            op="start", call="a", tool="stata_do", arguments={"dofile_path": path, "by": name}
        )
        # It fails if `prune` moves the object between the writer's test for it and its read.
        has_snapshot = request(op="snapshot", call="a", path=path)
        assert request(op="finish", call="a", outcome="returned", is_error=not has_snapshot)

    def call_until_stopped():
        while not is_stopped.is_set():
            # These runs keep reusing objects that an erasure is about to remove.
            call("colleague", f"list {len(acknowledged) // 40 % (2 * ERASURE_COUNT)}\n")
            acknowledged.append(True)
            time.sleep(0.01)

    assert request(op="open", protocol=1, root=str(project.root))
    kept_count, acknowledged, is_stopped = len(project.list_runs()), [], threading.Event()
    for index in range(ERASURE_COUNT):
        call(f"person{index}@example.org", f"list {index + 1}\n")
    checkpoints = project.directory / "checkpoints"
    with checkpoints.open("w") as output:
        follow = [
            project.auditline,
            "seal",
            project.root,
            "--key",
            project.key,
            "--follow",
            "--interval=0.1",
        ]
        sealer = subprocess.Popen(follow, stdout=output)
    caller = threading.Thread(target=call_until_stopped)
    caller.start()
    try:
        for index in range(ERASURE_COUNT):
            options = ["--erasure", "--reason=request", "--key", project.key, "--yes"]
            project.run("prune", project.root, f"--grep=person{index}@", *options)
            project.check()
        assert caller.is_alive()
    finally:
        is_stopped.set()
        caller.join()
        writer.communicate()
        sealer.send_signal(signal.SIGTERM)
    assert sealer.wait() == 0
    report = project.check_at_rest(checkpoints)
    assert len(acknowledged) >= ERASURE_COUNT
    assert report["summary"]["runs"] == kept_count + len(acknowledged)
    assert not any(
        b"@example.org" in path.read_bytes() for path in project.root.rglob("*") if path.is_file()
    )
