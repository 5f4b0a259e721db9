"""A small Audit v1 writer, and the adapter through which `auditline conformance` tests it.

For a server in Python or Node, install the `auditline` package from PyPI or npm instead: it adds
a trail in one line, and detects more kinds of secrets. This file is for porting to other languages.
It passes `--strict`. To test audit code of your own, keep `main` and replace `Run`.
"""

import json
import math
import os
import re
import sys
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

Message = dict[str, Any]

REDACTED = "[REDACTED]"
SOURCE_KEYS = ("dofile_path", "data_path", "file_path")
TOOL_NAME = re.compile(r"(?!security\Z)[A-Za-z0-9_.-]{1,128}", re.IGNORECASE | re.ASCII)
# Matches the end of a key: `access_token` and `X-API-Key`, but not `max_tokens` or `sort_key`.
CREDENTIAL_KEY = re.compile(
    r"(password|passwd|secret|token|authorization|cookie|(api|private)[_-]?key)\Z",
    re.IGNORECASE | re.ASCII,
)
# The user name and password (group 1) of a URL of any scheme, up to the last `@` before the host.
URL_CREDENTIALS = re.compile(r"://[^:/?#\s]*(?::([^/?#\s]*))?@")
# Group 1 or 2 is a URL without its query and fragment. Inside text, a quote also ends a URL.
HTTP_URL = re.compile(
    r"""\A(https?://[^?#\s]+)\S*|(https?://[^?#\s"'<>]+)[^\s"'<>]*""", re.IGNORECASE
)
# Groups: the key, the separator and the value of `"key": "value"`.
JSON_MEMBER = re.compile(r'"([\w-]+)"(\s*:\s*)"([^"\\]*(?:\\.[^"\\]*)*)"')


def redact(value: Any, secrets: set[str]) -> Any:
    """Returns a copy of `value` without credentials, and adds the removed ones to `secrets`."""
    if isinstance(value, dict):
        return {
            key: mask_secret(item, secrets) if CREDENTIAL_KEY.search(key) else redact(item, secrets)
            for key, item in value.items()
        }
    if isinstance(value, list):
        if is_credential_pair(value):
            return [value[0], mask_secret(value[1], secrets)]
        return [redact(item, secrets) for item in value]
    return redact_text(value, secrets) if isinstance(value, str) else value


def is_credential_pair(items: list[Any]) -> bool:
    """Whether `items` is a header such as `["Authorization", "Bearer abc"]`."""
    if len(items) != 2 or not all(isinstance(item, str) for item in items):
        return False
    return bool(re.fullmatch(r"[\w-]+", items[0]) and CREDENTIAL_KEY.search(items[0]))


def redact_text(text: str, secrets: set[str]) -> str:
    """Redacts the JSON and the URLs in `text`. Text without a credential keeps its formatting."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ArithmeticError, RecursionError, ValueError):
            document = json.loads(text, parse_float=Decimal)
            if (redacted := redact(document, secrets)) != document:
                return serialize_json(redacted)

    def redact_member(member: re.Match[str]) -> str:
        if not CREDENTIAL_KEY.search(member[1]):
            return member[0]
        return f'"{member[1]}"{member[2]}"{mask_secret(member[3], secrets)}"'

    mask_secret(URL_CREDENTIALS.findall(text), secrets)
    text = URL_CREDENTIALS.sub("://", JSON_MEMBER.sub(redact_member, text))
    return HTTP_URL.sub(r"\1\2", text)


def mask_secret(value: Any, secrets: set[str]) -> str:
    """Adds each string and integer in `value` to `secrets`, and returns the replacement."""
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            mask_secret(item, secrets)
    elif type(value) in (str, int):
        # An error message may repeat a token without its authentication scheme.
        secrets.add(re.sub(r"(?i)\A(basic|bearer) ", "", str(value)).strip())
    return REDACTED


def remove_secrets(text: str, secrets: set[str]) -> str:
    """Replaces `secrets`, longest first. One of under 6 characters must be a whole word."""
    patterns = [
        re.escape(secret) if len(secret) >= 6 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        for secret in sorted(secrets - {""}, key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), REDACTED, text, flags=re.ASCII) if patterns else text


def serialize_json(value: Any) -> str:
    """Like `json.dumps`, but writes a `Decimal` exactly, and NaN or infinity as a string."""
    if isinstance(value, dict):
        members = [f"{json.dumps(key)}:{serialize_json(item)}" for key, item in value.items()]
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(serialize_json, value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'"{value}"'
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


def append_line(path: Path, line: bytes) -> None:
    """Appends in one write, so that the lines of other processes cannot interleave with `line`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    with path.open("a+b", buffering=0) as ledger:
        ledger.seek(max(0, ledger.seek(0, os.SEEK_END) - 1))
        if ledger.read(1) not in (b"", b"\n"):  # A crash left a torn line.
            line = b"\n" + line
        if ledger.write(line) < len(line):
            raise OSError(f"short write to {path}; the disk may be full")


class Run:
    """One tool call: `started` now, and one terminal event later."""

    def __init__(self, root: Path, call: Message, now: datetime) -> None:
        """Writes `started`; if this raises, the tool must not run. `call` may be unvalidated."""
        self.secrets = set[str]()
        tool, arguments = call.get("tool"), redact(call.get("arguments"), self.secrets)
        if not isinstance(tool, str) or not TOOL_NAME.fullmatch(tool):
            raise ValueError("the tool's name is not safe as the name of a file")
        if not isinstance(arguments, dict):
            arguments = {} if arguments is None else {"arguments": arguments}
        self.tool, self.started_at = tool, now
        self.id = f"{now:%Y%m%dT%H%M%S%f}Z_{os.urandom(8).hex()}"
        self.ledger = root / "audit" / f"{self.tool}.jsonl"
        paths = (arguments[key] for key in SOURCE_KEYS if isinstance(arguments.get(key), str))
        fields: Message = {
            key: redact(call[key], set())
            for key, expected_type in (("client", dict), ("protocol_version", str))
            if isinstance(call.get(key), expected_type)
        }
        if type(call.get("request_id")) in (str, int):
            fields["request_id"] = str(call["request_id"])
        self.append(
            "started",
            now,
            interface="mcp",
            source_reference=next(paths, self.tool),
            input=arguments,
            **fields,
        )

    def finish(self, ending: Message, now: datetime) -> None:
        fields: Message = {key: ending[key] for key in ("error", "artifacts") if key in ending}
        if error := fields.get("error"):
            fields["error"] = {**error, "message": remove_secrets(error["message"], self.secrets)}
        fields = redact(fields, set())
        event = "interrupted" if ending["outcome"] == "interrupted" else "failed"
        if ending["outcome"] == "returned":
            fields["output"] = {"is_error": ending["is_error"]}
            event = "failed" if ending["is_error"] else "completed"
        self.append(
            event,
            now,
            duration_ms=max(0, (now - self.started_at) / timedelta(milliseconds=1)),
            **fields,
        )

    def append(self, event: str, now: datetime, **fields: Any) -> None:
        common = {
            "schema_version": 1,
            "run_id": self.id,
            "tool": self.tool,
            "timestamp": now.isoformat(),
        }
        record = serialize_json({**common, "event": event, **fields})
        append_line(self.ledger, record.encode() + b"\n")


def main() -> None:
    """Answers each request on stdin with one line on stdout."""
    root, runs = Path(), dict[str, Run]()
    for line in sys.stdin.buffer:
        request = json.loads(line, parse_float=Decimal)
        reply = {"id": request["id"], "ok": True}
        now = datetime.fromtimestamp(0, timezone.utc) + timedelta(
            microseconds=request.get("now_us", 0)
        )
        try:
            if request["op"] == "open":
                root = Path(request["root"])
                # Add "security" and "snapshot" once the writer handles those requests.
                reply |= {"name": "python-writer", "version": "1.0", "capabilities": ["clock"]}
            elif request["op"] == "start":
                runs[request["call"]] = Run(root, request, now)
            else:
                runs[request["call"]].finish(request, now)
                del runs[request["call"]]
        except (OSError, RecursionError, ValueError) as error:
            reply |= {"ok": False, "error": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
