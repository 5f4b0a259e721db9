"""Runs the real `stata-mcp` command, offline and without Stata.

    python launch.py PROJECT server
    python launch.py PROJECT tool do analysis.do

PROJECT is created if necessary and becomes the working directory, so the evidence
is written to PROJECT/.statamcp. The user's own settings are neither read nor changed.
"""

from __future__ import annotations

import json
import os
import shlex
import sys
from pathlib import Path


def prepare_home(home: Path) -> None:
    """Creates a home directory whose settings point STATA_CLI at fake_stata.py."""
    settings = home / ".statamcp"
    settings.mkdir(parents=True, exist_ok=True)
    fake_stata = Path(__file__).resolve().with_name("fake_stata.py")
    stata = home / "stata"
    stata.write_text(f"#!/bin/sh\nexec {shlex.join([sys.executable, str(fake_stata)])}\n")
    stata.chmod(0o755)
    quoted = json.dumps(str(stata), ensure_ascii=False)
    (settings / "config.toml").write_text(f"[STATA]\nSTATA_CLI = {quoted}\n", encoding="utf-8")


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    project = Path(sys.argv.pop(1)).resolve()
    home = project / ".home"
    prepare_home(home)
    os.environ["HOME"] = str(home)
    os.environ["STATA_MCP__CWD"] = str(project)
    os.chdir(project)

    # Importing the server asks PyPI for a newer version, and no setting turns that off.
    from stata_mcp.utils import update

    update.get_latest_version = lambda: (None, "off")

    from stata_mcp import cli

    cli.main()


if __name__ == "__main__":
    main()
