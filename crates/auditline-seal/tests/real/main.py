"""Tests `seal` and `prune` against other programs. Usage: main.py AUDITLINE GO_VERIFIER WRITER_COMMAND..."""

import sys
import tempfile

from crashes import test_killed_prune, test_killed_seal
from go_verifier import test_go_verifier
from project import Project
from stata_writer import test_live_stata_mcp

auditline, verifier, *writer_command = sys.argv[1:]
for test, *arguments in [
    (test_go_verifier, verifier),
    (test_live_stata_mcp, writer_command),
    (test_killed_seal,),
    (test_killed_prune,),
]:
    with tempfile.TemporaryDirectory() as directory:
        test(Project(auditline, directory), *arguments)
    print(f"{test.__name__} passed", flush=True)
