"""Go's sumdb packages accept our checkpoints, log and proofs, and reject altered ones."""

import json
import subprocess


def test_go_verifier(project, verifier):
    def verify(key, mode, *paths):
        return (
            subprocess.run(
                [verifier, key, mode, *paths], capture_output=True, check=False
            ).returncode
            == 0
        )

    def prove_all():
        run_ids = [run["run_id"] for run in project.list_runs()]
        return [
            project.write(f"{run_id}.json", project.run("prove", run_id, project.root))
            for run_id in run_ids
        ]

    key, log = project.verifier_key, project.root / "seal/log"
    checkpoints = [project.seal("first")]
    project.run(
        "prune",
        project.root,
        "--tool=help",
        "--erasure",
        "--reason=test",
        "--key",
        project.key,
        "--yes",
    )
    checkpoints.append(project.seal("second"))
    proofs = prove_all()
    assert len(proofs) > 3
    assert verify(key, "log", log, *checkpoints)
    assert verify(key, "proof", *proofs)

    previous_key, project.key = project.key, project.directory / "new.key"
    new_key = project.run("keygen", "--output", project.key, "--name", "example.org/audit").strip()
    assert not verify(new_key, "proof", proofs[0])
    assert verify(new_key, "log", log, project.seal("third", "--previous-key", previous_key))
    proofs = prove_all()
    assert verify(key, "proof", *proofs)
    assert verify(new_key, "proof", *proofs)

    document = json.loads(proofs[0].read_text())
    document["lines"][0]["text"] += " "
    assert not verify(key, "proof", project.write("altered.json", json.dumps(document)))
    altered = bytearray(log.read_bytes())
    altered[40] ^= 1
    log.write_bytes(altered)
    assert not verify(key, "log", log, checkpoints[0])
