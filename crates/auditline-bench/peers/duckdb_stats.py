"""Prints the metrics of `auditline stats` for an evidence root, computed by DuckDB.

It is given the schema, reads each ledger once, and leaves the snapshot records unread.
"""

import json
import sys
from pathlib import Path
from typing import Any

import duckdb

RUNS_QUERY = """
CREATE TEMP TABLE runs AS
SELECT run_id, any_value(tool) AS tool, any_value(duration_ms) AS ms,
    coalesce(any_value(event) FILTER (event <> 'started'), 'unfinished') AS outcome,
    any_value(timestamp) FILTER (event = 'started') AS started, any_value(error.type) AS error
FROM read_ndjson(?, columns = {
    run_id: 'VARCHAR', tool: 'VARCHAR', event: 'VARCHAR', timestamp: 'VARCHAR',
    duration_ms: 'DOUBLE', error: 'STRUCT(type VARCHAR)'})
GROUP BY run_id
"""
# DuckDB's percentile is at index ceil(p n) - 1, so adding 1e-9 to p gives floor(p n).
METRICS_QUERY = """
SELECT tool, count(*), histogram(outcome), min(started), max(started),
    histogram(coalesce(error, upper(outcome[1]) || outcome[2:])) FILTER (outcome <> 'completed'),
    avg(ms), quantile_disc(ms, [0, 0.500000001, 0.950000001, 0.990000001, 1]::DOUBLE[]),
    arg_max(run_id, ms, 5)
FROM runs GROUP BY ROLLUP (tool)
"""
DECISIONS_QUERY = """
SELECT tool, count(*) FROM read_ndjson(?, columns = {
    tool: 'VARCHAR', decision: 'VARCHAR', stage: 'VARCHAR', risk_type: 'VARCHAR'})
GROUP BY decision, stage, risk_type, ROLLUP (tool)
"""
METRIC_NAMES = ("runs", "outcomes", "first", "last", "errors", "mean", "percentiles", "slowest")


def main(root: Path) -> None:
    security = root / "audit/security.jsonl"
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    database.execute(
        RUNS_QUERY, [[str(path) for path in root.glob("audit/*.jsonl") if path != security]]
    )
    metrics: dict[str, dict[str, Any]] = {
        tool or "": dict(zip(METRIC_NAMES, row, strict=True), decisions=0)
        for tool, *row in database.execute(METRICS_QUERY).fetchall()
    }
    for tool, count in database.execute(DECISIONS_QUERY, [str(security)]).fetchall():
        metrics[tool or ""]["decisions"] += count
    json.dump(metrics, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
