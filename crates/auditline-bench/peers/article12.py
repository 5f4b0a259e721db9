"""Writes the document of `auditline export article12` for the benchmark's typical tree.

It is the plain script that a user would write: join in a dictionary, sort, redact, dump. The fields
around the interactions come from a template, and it validates nothing.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Record = dict[str, Any]
Line = tuple[str, Record, Record]

SECRET_KEYS = {"password", "secret", "token", "authorization", "api_key"}
PERSONAL_KEYS = {"email", "phone", "first_name", "last_name", "surname", "address", "user", "iban"}
PERSONAL_DATA_PATTERN = re.compile(
    r"(?P<EMAIL>\b[\w.+-]+@[\w-]+\.[\w.-]+)"
    r"|(?P<CARD>\b(?:\d[ -]?){13,19}\b)"
    r"|(?P<PHONE>\+\d[\d -]{7,}\d)"
    r"|(?P<ACCOUNT>\b[A-Z]{2}\d\d[A-Z0-9]{11,30}\b)"
    r"|(?P<USER>(?<=/home/)[^/]+|(?<=/Users/)[^/]+)"
)
CONTENT_KEYS = {"vars_list", "cmd"}
PROGRAM_PATTERN = re.compile(r"[a-z][a-z0-9_.-]*")
COMMON_WORDS = {"export"}
STATUS_CODES = {"completed": 200, "blocked": 403, "interrupted": 499, "failed": 500, "timeout": 504}
COMMON_KEYS = {"schema_version", "run_id", "tool"}
MAPPED_KEYS = {
    "started": COMMON_KEYS | {"event", "timestamp", "input"},
    "terminal": COMMON_KEYS | {"timestamp", "duration_ms"},
}


def withhold(text: str) -> str:
    return f"[WITHHELD {len(text.encode())} bytes]"


def redact(value: Any, known: set[str]) -> Any:
    """Removes personal forms, and the path segments that are in `known`."""
    if isinstance(value, str):
        if known and value.startswith("/"):
            value = "/".join(withhold(part) if part in known else part for part in value.split("/"))
        return PERSONAL_DATA_PATTERN.sub(lambda match: f"[{match.lastgroup}]", value)
    if isinstance(value, list):
        return [redact(item, known) for item in value]
    if isinstance(value, dict):
        return {key: redact_member(key.lower(), item, known) for key, item in value.items()}
    return value


def redact_member(key: str, value: Any, known: set[str]) -> Any:
    if key in SECRET_KEYS:
        return "[REDACTED]"
    if key in CONTENT_KEYS:
        if isinstance(value, list):
            return [withhold(item) for item in value]
        return value if PROGRAM_PATTERN.fullmatch(value) else withhold(value)
    return "[PERSONAL]" if key in PERSONAL_KEYS else redact(value, known)


def read_runs(root: Path) -> list[list[Line]]:
    runs: dict[str, list[Line]] = defaultdict(list)
    security = root / "audit/security.jsonl"
    files = [(path, "") for path in root.glob("audit/*.jsonl") if path != security]
    for path, kind in [
        *files,
        (security, "security"),
        (root / "snapshot/metadata.jsonl", "snapshot"),
    ]:
        name = path.relative_to(root).as_posix()
        with path.open(encoding="utf-8") as lines:
            for number, line in enumerate(lines, 1):
                record = json.loads(line)
                role = kind or ("started" if record["event"] == "started" else "terminal")
                runs[record["run_id"]].append((role, {"file": name, "line": number}, record))
    return [runs[run_id] for run_id in sorted(runs)]


def build_interaction(lines: list[Line], gaps: list[str]) -> Record:
    (_, source, start), (_, _, end), *rest = lines
    known = set(start["input"].get("vars_list", ())) - COMMON_WORDS
    error = None
    if "error" in end:
        error = f"{end['error']['type']}: {end['error']['message']}"
    elif end["event"] == "blocked":
        error = f"Blocked: {rest[0][2]['risk_type']} ({rest[0][2]['stage']})"
    return {
        "interaction_id": start["run_id"],
        "timestamp": start["timestamp"].replace("+00:00", "Z"),
        "actor": {"type": None, "id": None, "role": None},
        "target_server": {"name": None, "version": None, "endpoint": None},
        "request": {
            "tool": start["tool"],
            "arguments": redact(start["input"], known),
            "context": {},
        },
        "response": {
            "timestamp": end["timestamp"].replace("+00:00", "Z"),
            "content": [],
            "status_code": STATUS_CODES[end["event"]],
            "status_code_derived": True,
        },
        "metrics": {"latency_ms": end["duration_ms"], "tokens_used": {}},
        "error": redact(error, known),
        "outcome": end["event"],
        "gaps": gaps,
        "source": source,
        "records": [
            {
                "kind": kind,
                "source": position,
                "fields": select_unmapped_fields(record, MAPPED_KEYS.get(kind, COMMON_KEYS), known),
            }
            for kind, position, record in lines
        ],
    }


def select_unmapped_fields(record: Record, mapped_keys: set[str], known: set[str]) -> Any:
    return redact({key: value for key, value in record.items() if key not in mapped_keys}, known)


def main(root: Path, template: Path) -> None:
    header, footer = template.read_text(encoding="utf-8").splitlines()
    gaps = [gap["field"] for gap in json.loads(header + footer)["gaps"]]
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    with open(sys.stdout.fileno(), "w", encoding="utf-8", buffering=1 << 18) as out:
        out.write(header)
        separator = "\n"
        for lines in read_runs(root):
            out.write(separator + encode(build_interaction(lines, gaps)))
            separator = ",\n"
        out.write(f"\n{footer}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
