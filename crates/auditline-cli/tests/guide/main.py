"""Runs each command of the operator's guide, and compares its output with the one shown there.

python main.py PAGE FILESYSTEM_SERVER, with auditline on PATH
"""

import asyncio
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from trail import record_live_call, record_trail

BLOCK = re.compile(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```\n)?", re.DOTALL)
# What differs between two recordings. A doc's value stands for the actual one in later commands.
IDENTIFIER = re.compile(r"(?<![0-9a-f])[0-9a-f]{12,64}\b")
TIME_OR_DURATION = re.compile(r"\d{8}T\d{12}Z|\d{4}-\d\d-\d\d|\d\d:\d\d:[\d.]+|\d+\.\d+\b(?!%)")
ELLIPSIS = "…"


def normalize_lines(text):
    masked = IDENTIFIER.sub("ID", TIME_OR_DURATION.sub("TIME", text))
    return [" ".join(line.split()) for line in masked.splitlines()]


def follow_one_call(command):
    with subprocess.Popen(
        ["sh", "-c", f"exec {command}"], stdout=subprocess.PIPE, text=True
    ) as child:
        output = child.stdout.readline()
        asyncio.run(record_live_call())
        child.send_signal(signal.SIGINT)
        output += child.stdout.read()
    assert child.returncode == 0, child.returncode
    # A call that takes a second is listed twice.
    return re.sub(r".* unfinished .*\n", "", output)


def run_block(commands):
    if "list --follow" in commands:
        return follow_one_call(commands)
    return subprocess.run(
        ["sh", "-ec", commands], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def run_page(page, data_directory):
    actual_ids, mismatch_count = {}, 0
    blocks = BLOCK.findall(page)
    assert blocks, "the page has no commands"
    for commands, shown in blocks:
        for shown_id, actual_id in actual_ids.items():
            commands = commands.replace(shown_id, actual_id).replace(shown_id[:8], actual_id[:8])
        output = run_block(commands).replace(str(data_directory), "/srv")
        actual, expected = normalize_lines(output), normalize_lines(shown)
        if not shown or expected[-1] == ELLIPSIS:
            expected = expected[:-1]
            actual = actual[: len(expected)]
        if actual != expected:
            mismatch_count += 1
            print(f"the guide does not show this output:\n{commands}{output}")
        actual_ids.update(zip(IDENTIFIER.findall(shown), IDENTIFIER.findall(output), strict=False))
    print(f"{len(blocks) - mismatch_count} of {len(blocks)} blocks of the guide match")
    return mismatch_count


def main():
    page = Path(sys.argv[1]).read_text()
    with tempfile.TemporaryDirectory() as name:
        data_directory = Path(name).resolve()
        os.chdir(data_directory)
        os.environ["AUDITLINE_DIR"] = str(data_directory / "audit")
        asyncio.run(record_trail(data_directory, sys.argv[2]))
        sys.exit(min(run_page(page, data_directory), 1))


main()
