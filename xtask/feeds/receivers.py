"""Test servers for Loki's push API and for OTLP over HTTP."""

import base64
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

MAX_REQUEST_BYTES = 4 << 20
# Loki's defaults for `max_line_size`, and for half of `max_chunk_age`.
MAX_LINE_BYTES = 256_000
MAX_LATENESS_NS = 3600 * 10**9


@contextmanager
def serve(path: str, receive: Callable[[bytes], object]) -> Iterator[str]:
    """Yields a server's URL. It answers with the result of `receive`, or 400 if an assertion fails."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            try:
                assert (self.path, self.headers["Content-Type"]) == (path, "application/json")
                assert len(body) <= MAX_REQUEST_BYTES, f"the request has {len(body)} bytes"
                status, answer = 200, receive(body)
            except AssertionError as error:
                status, answer = 400, {"message": repr(error)}
            content = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, format: str, *args: Any) -> None:
            """Omits the access log."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class LokiReceiver:
    def __init__(self) -> None:
        self.entries: list[tuple[dict[str, str], int, Any]] = []
        self.latest_times: dict[str, int] = {}

    def receive(self, body: bytes) -> None:
        for stream in json.loads(body)["streams"]:
            key = json.dumps(stream["stream"], sort_keys=True)
            for time, line in stream["values"]:
                latest = self.latest_times[key] = max(int(time), self.latest_times.get(key, 0))
                assert latest - int(time) <= MAX_LATENESS_NS, "entry too far behind"
                assert len(line.encode()) <= MAX_LINE_BYTES, "line too long"
                self.entries.append((stream["stream"], int(time), json.loads(line)))


def parse_trace_request(body: bytes) -> Any:
    """Parses OTLP JSON with the official classes, which reject an unknown field."""
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    def convert_span(members: dict[str, Any]) -> dict[str, Any]:
        # OTLP differs from protobuf's JSON mapping: ids are hexadecimal, and enums are integers.
        for key in members.keys() & {"traceId", "spanId", "parentSpanId"}:
            members[key] = base64.b64encode(bytes.fromhex(members[key])).decode()
        assert all(isinstance(members[key], int) for key in members.keys() & {"kind", "code"})
        return members

    return ParseDict(json.loads(body, object_hook=convert_span), ExportTraceServiceRequest())
