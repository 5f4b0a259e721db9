"""A fake Stata: reads commands on stdin and creates the logs that they name.

Two commands in the do-file have an effect: `sleep MILLISECONDS`, and `exit STATUS`,
which ends the process as a crash would.
"""

import re
import sys
import time
from pathlib import Path


def main() -> None:
    commands = sys.stdin.read()
    source = "".join(
        Path(path).read_text(encoding="utf-8")
        for path in re.findall(r'^\s*do "(.+)"', commands, re.MULTILINE)
    )
    for command, number in re.findall(r"^(sleep|exit) (\d+)", source, re.MULTILINE):
        if command == "exit":
            sys.exit(int(number))
        time.sleep(int(number) / 1000)
    for log in re.findall(r'log using "(.+?)"', commands):
        Path(log).write_text(source, encoding="utf-8")


if __name__ == "__main__":
    main()
