"""A reader protocol adapter: `auditline conformance --reader "python adapter.py"`."""

import json
import sys
from importlib.metadata import version
from typing import Any

from auditline_records import Problem, dumps, read


def read_lines(request: Any) -> list[dict[str, Any]]:
    lines = []
    for line in read(request["path"], request["kind"]):
        if isinstance(line, Problem):
            lines.append({"line": line.number, "class": line.reason, "message": line.message})
        else:
            edited = line.record.model_copy(update=request["set"])
            lines.append({"line": line.number, "class": "record", "json": dumps(edited)})
    return lines


for request in map(json.loads, sys.stdin.buffer):
    reply = {"id": request["id"], "ok": True}
    if request["op"] == "hello":
        reply |= {"name": "auditline-records for Python", "version": version("auditline-records")}
    else:
        reply["lines"] = read_lines(request)
    print(json.dumps(reply), flush=True)
