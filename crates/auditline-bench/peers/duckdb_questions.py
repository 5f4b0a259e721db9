"""Answers one question about a recorder's trail with DuckDB, and prints the rows as JSON.

Usage: ROOT list CONDITION, or ROOT by EXPRESSION. DuckDB is given the schema, and reads each
ledger once. It neither validates nor redacts a record.
"""

import json
import sys
from pathlib import Path

import duckdb

EVENTS = """read_ndjson(?, columns = {
    run_id: 'VARCHAR', tool: 'VARCHAR', event: 'VARCHAR', timestamp: 'VARCHAR', input: 'JSON',
    duration_ms: 'DOUBLE', session_id: 'VARCHAR', actor: 'STRUCT(id VARCHAR)',
    server: 'STRUCT(alias VARCHAR)', client: 'STRUCT(name VARCHAR)'})"""
# The condition drops `started` events before the join. A condition on the outcome follows it.
LIST_QUERY = """
SELECT run_id, any_value(timestamp) FILTER (event = 'started') AS started, any_value(actor.id),
    any_value(server.alias), any_value(tool), any_value(event) FILTER (event <> 'started'),
    any_value(duration_ms), any_value(input ->> ['path', 'url', 'query', 'repo_path'])
FROM {events} WHERE CASE WHEN event = 'started' THEN {start} ELSE {end} END
GROUP BY run_id HAVING count(*) = 2 ORDER BY started
"""
GROUP_QUERY = """
SELECT name, count(*), histogram(outcome), avg(ms), quantile_disc(ms, [0.5, 0.95, 0.99]),
    arg_max(run_id, ms)
FROM (
    SELECT run_id, any_value({key}) FILTER (event = 'started') AS name,
        any_value(event) FILTER (event <> 'started') AS outcome, any_value(duration_ms) AS ms
    FROM {events} GROUP BY run_id)
GROUP BY name
"""


def main(root: Path, mode: str, expression: str) -> None:
    if mode == "by":
        query = GROUP_QUERY.format(events=EVENTS, key=expression)
    else:
        start = "true" if expression.startswith("event") else expression
        end = expression if expression.startswith(("event", "tool")) else "true"
        query = LIST_QUERY.format(events=EVENTS, start=start, end=end)
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    rows = database.execute(query, [str(root / "audit/*.jsonl")]).fetchall()
    sys.stdout.write(json.dumps(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3])
