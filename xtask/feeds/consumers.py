"""Usage: consumers.py CONSUMER...

Runs each consumer's recipe, and compares what arrived with the recorded calls. A library is
imported where it is used, because each CI step installs only its own.
"""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from evidence import HOSTS, Call, write_evidence
from receivers import LokiReceiver, parse_trace_request, serve
from recipes import export_feeds, read_recipe, request_json, run_recipe, start_server, wait_until

ECS_OUTCOMES = {"completed": "success", "unfinished": "unknown"}


def check_documents(documents: list[Any], calls: list[Call]) -> None:
    assert sorted(it["event"]["id"] for it in documents) == sorted(call.run_id for call in calls)
    calls_by_id = {call.run_id: call for call in calls}
    for document in documents:
        call, fields = calls_by_id[document["event"]["id"]], document["auditline"]
        assert (document["host"]["name"], document["event"]["action"]) == (call.host, call.tool)
        if call.is_oversized:
            assert "auditline.input" in fields["truncated"], call
        else:
            assert json.loads(fields["input"]) == call.arguments, call


def test_loki(calls: list[Call]) -> None:
    loki = LokiReceiver()
    with serve("/loki/api/v1/push", loki.receive) as url:
        for host in HOSTS:
            run_recipe("send-to-loki.sh", host, LOKI=url)
        run_recipe("send-to-loki.sh", HOSTS[0], LOKI=url, SINCE="1s")
        run_recipe("send-to-loki.sh", HOSTS[0], 1, LOKI=f"{url}/wrong")
    check_documents([document for _, _, document in loki.entries], calls)
    expected = [(call.host, call.unix_micros * 1000) for call in calls]
    assert [(labels["host"], time) for labels, time, _ in loki.entries] == expected


def test_otlp(calls: list[Call]) -> None:
    requests = []

    def receive(body: bytes) -> object:
        requests.append(parse_trace_request(body))
        return {"partialSuccess": {}}

    with serve("/v1/traces", receive) as url:
        for host in HOSTS:
            run_recipe("send-to-collector.sh", host, OTEL_EXPORTER_OTLP_ENDPOINT=url)
        run_recipe("send-to-collector.sh", HOSTS[0], 1, OTEL_EXPORTER_OTLP_ENDPOINT=f"{url}/wrong")
    with serve("/v1/traces", lambda _: {"partialSuccess": {"rejectedSpans": "1"}}) as url:
        run_recipe("send-to-collector.sh", HOSTS[0], 1, OTEL_EXPORTER_OTLP_ENDPOINT=url)

    def read_attributes(owner: Any) -> dict[str, str]:
        return {pair.key: pair.value.string_value for pair in owner.attributes}

    calls_by_id, span_ids = {call.run_id: call for call in calls}, set()
    for group in (group for request in requests for group in request.resource_spans):
        resource = read_attributes(group.resource)
        for span in group.scope_spans[0].spans:
            call = calls_by_id.pop(read_attributes(span)["auditline.run_id"])
            assert (resource["host.name"], resource["service.name"]) == (call.host, call.server)
            assert (span.name, span.kind) == (f"tools/call {call.tool}", span.SPAN_KIND_SERVER)
            assert span.end_time_unix_nano >= span.start_time_unix_nano == call.unix_micros * 1000
            assert (len(span.trace_id), len(span.span_id)) == (16, 8)
            assert (span.trace_id.hex() if span.parent_span_id else None) == call.trace_id
            is_error = span.status.code == span.status.STATUS_CODE_ERROR
            assert is_error == (call.outcome in ("failed", "blocked")), call
            span_ids.add(span.span_id)
    assert not calls_by_id and len(span_ids) == len(calls)

    # The real server's evidence has decisions, which become span events.
    fixture = Path(__file__).resolve().parents[2] / "crates/auditline-check/tests/fixtures/ordinary"
    feed = subprocess.check_output(["auditline", "export", "otlp", fixture, "--arguments"])
    assert any(it.events for it in parse_trace_request(feed).resource_spans[0].scope_spans[0].spans)


def test_duckdb(calls: list[Call]) -> None:
    import duckdb

    export_feeds()
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    rows = connection.sql(read_recipe("runs.sql")).fetchall()
    runs = Counter((call.host, call.server, call.tool) for call in calls)
    denied = Counter((call.host, call.server, call.tool) for call in calls if call.is_denied)
    assert {row[:3]: row[3:5] for row in rows} == {key: (runs[key], denied[key]) for key in runs}


def test_spark(calls: list[Call]) -> None:
    from pyspark.sql import SparkSession

    export_feeds()
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    with builder.config("spark.sql.shuffle.partitions", "1").getOrCreate() as spark:
        Path("runs.py").write_text(read_recipe("runs.py"))
        variables = runpy.run_path("runs.py", {"spark": spark})
        counts = {row[:4]: row[4] for row in variables["counts"].collect()}
    assert counts == Counter(
        (call.host, call.server, call.tool, ECS_OUTCOMES.get(call.outcome, "failure"))
        for call in calls
    )


def test_opensearch(calls: list[Call]) -> None:
    # OpenSearch writes into its home directory, and refuses to run as root.
    home, user = Path("opensearch").resolve(), "nobody" if os.geteuid() == 0 else None
    shutil.copytree(Path(shutil.which("opensearch") or "").resolve().parents[1], home)
    (home / "plugins").mkdir(exist_ok=True)
    if user:
        Path.cwd().chmod(0o711)
        for path in [home, *home.rglob("*")]:
            shutil.chown(path, user)
    settings = (
        "discovery.type=single-node network.host=127.0.0.1 http.port=0 transport.port=0 "
        "cluster.routing.allocation.disk.threshold_enabled=false"
    )
    command = [str(home / "bin/opensearch"), *(f"-E{setting}" for setting in settings.split())]
    ready_pattern = r"HttpServerTransport[^\n]*publish_address \{([\d.:]+)\}.*\] started"
    with start_server(command, ready_pattern, user=user) as address:
        url, recipe = f"http://{address}", "send-to-elasticsearch.sh"
        # An index that is older than the template has inferred mappings, and rejects documents.
        request_json(f"{url}/auditline", "PUT")
        assert "mapper_parsing_exception" in run_recipe(recipe, HOSTS[0], 1, ELASTICSEARCH=url)
        request_json(f"{url}/auditline", "DELETE")
        for host in [*HOSTS, HOSTS[0]]:
            run_recipe(recipe, host, ELASTICSEARCH=url)
        request_json(f"{url}/auditline/_refresh", "POST")
        hits = request_json(f"{url}/auditline/_search?size=10000")["hits"]["hits"]
        check_documents([hit["_source"] for hit in hits], calls)
        for query, expected in [
            ("event.type:denied", sum(call.is_denied for call in calls)),
            ("service.version:1.2.3", sum(call.server == "wiki" for call in calls)),
            ("trace.id:*", sum(call.trace_id is not None for call in calls)),
            ("auditline.input:content", sum("content" in call.arguments for call in calls)),
            ("auditline.evidence_limits.unfinished_runs:>0", len(calls)),
        ]:
            count = request_json(f"{url}/auditline/_count?q={quote(query)}")["count"]
            assert count == expected, f"{query} matches {count} documents; expected {expected}"


def test_prometheus(calls: list[Call]) -> None:
    run_recipe("export-metrics.sh", HOSTS[0], TEXTFILE_DIRECTORY=".")
    run_recipe("write-rules.sh", HOSTS[0])
    listen, listening = "--web.listen-address=127.0.0.1:0", r'Listening on" address=([\d.:]+)\n'
    collectors = ["disable-defaults", "textfile", "textfile.directory=."]
    exporter = ["prometheus-node-exporter", listen, *(f"--collector.{it}" for it in collectors)]
    with start_server(exporter, listening) as target:
        configuration = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["auditline.rules.yml"],
            "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [target]}]}],
        }
        Path("prometheus.yml").write_text(json.dumps(configuration))
        server = ["prometheus", listen, "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
        with start_server(server, f"{listening}.*Server is ready") as address:

            def query_series(query: str) -> Any:
                url = f"http://{address}/api/v1/query?query={quote(query)}"
                return wait_until(lambda: request_json(url)["data"]["result"], query)

            series = query_series("sum by (server, outcome) (auditline_runs_total) > 0")
            assert {
                (it["metric"]["server"], it["metric"]["outcome"]): int(it["value"][1])
                for it in series
            } == Counter(
                (call.server, call.outcome)
                for call in calls
                if call.host == HOSTS[0] and call.outcome != "unfinished"
            )
            alerts = query_series('ALERTS{alertname="AuditlineToolBlocked",alertstate="firing"}')
            blocked = {(call.server, call.tool) for call in calls if call.outcome == "blocked"}
            assert len(alerts) == len(blocked)


def main() -> None:
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        calls = write_evidence(Path(directory))
        for consumer in sys.argv[1:]:
            globals()[f"test_{consumer}"](calls)
            print(f"{consumer}: passed")


if __name__ == "__main__":
    main()
