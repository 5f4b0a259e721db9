"""A temporary directory with a key and a copy of a real tree."""

import json
import shutil
import subprocess
from pathlib import Path

FIXTURE = Path(__file__).parents[3] / "auditline-check/tests/fixtures/ordinary"


def list_warnings(report):
    return {
        finding["fingerprint"] for finding in report["findings"] if finding["severity"] == "warning"
    }


class Project:
    def __init__(self, auditline, directory):
        self.auditline, self.directory = auditline, Path(directory)
        self.root, self.key = self.directory / "root", self.directory / "audit.key"
        shutil.copytree(FIXTURE, self.root)
        self.verifier_key = self.run("keygen", "--output", self.key).strip()
        self.known_warnings = list_warnings(
            json.loads(self.run("check", self.root, "--format", "json"))
        )

    def run(self, *arguments, expected_status=0):
        result = subprocess.run(
            [self.auditline, *arguments], capture_output=True, text=True, check=False
        )
        assert result.returncode == expected_status, (
            arguments,
            result.returncode,
            result.stdout,
            result.stderr,
        )
        return result.stdout

    def write(self, name, text):
        (self.directory / name).write_text(text)
        return self.directory / name

    def seal(self, name, *options):
        """Seals the tree, and returns the path of the saved checkpoint."""
        return self.write(name, self.run("seal", self.root, "--key", self.key, *options))

    def check(self, *options):
        """Requires a pass with the key, and returns the report."""
        return json.loads(
            self.run(
                "check",
                self.root,
                "--verifier-key",
                self.verifier_key,
                "--format",
                "json",
                *options,
            )
        )

    def check_at_rest(self, checkpoint):
        """Also requires that every line is sealed, and that each warning is one that the tree had at first."""
        report = self.check("--checkpoint", checkpoint)
        assert list_warnings(report) <= self.known_warnings, report
        assert report["seals"][0]["unsealed_lines"] == 0, report
        return report

    def list_runs(self, root=None):
        return json.loads(self.run("list", root or self.root, "--format", "json"))["runs"]

    def read_lines(self):
        """The non-blank lines of the evidence, whatever their files are named."""
        paths = [
            path
            for name in ("audit", "snapshot", "debug")
            for path in (self.root / name).glob("*.jsonl*")
        ]
        return sorted(
            line for path in paths for line in path.read_text().split("\n") if line.strip()
        )
