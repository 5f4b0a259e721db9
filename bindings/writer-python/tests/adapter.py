"""Speaks the writer protocol of `auditline conformance --writer` over the public API."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import auditline

CALL_KEYS = ("client", "protocol_version", "request_id")
VERDICT_KEYS = ("stage", "risk_type", "executed", "findings", "source_path", "source_sha256")


class Adapter:
    def __init__(self):
        self.writer = None
        self.runs = {}
        self.step = threading.local()

    def handle_request(self, request):
        self.step.now_us = request.get("now_us")
        return getattr(self, f"handle_{request['op']}")(request)

    def handle_open(self, request):
        if self.writer is not None:
            with suppress(auditline.WriteError):
                self.writer.flush()
        self.writer = auditline.Writer(request["root"], clock=lambda: self.step.now_us)
        self.runs = {}
        capabilities = ["clock", "security", "snapshot", "threads"]
        return {
            "name": "auditline-python",
            "version": auditline.__version__,
            "capabilities": capabilities,
        }

    def handle_start(self, request):
        options = {key: request[key] for key in CALL_KEYS if key in request}
        run = self.writer.start(request["tool"], request.get("arguments"), **options)
        self.runs[request["call"]] = run

    def handle_security(self, request):
        options = {key: request[key] for key in VERDICT_KEYS if key in request}
        self.runs[request["call"]].security(request["decision"], **options)

    def handle_snapshot(self, request):
        self.runs[request["call"]].snapshot(request["path"])

    def handle_finish(self, request):
        self.runs[request["call"]].finish(
            is_error=request.get("is_error", False),
            error=request.get("error"),
            interrupted=request["outcome"] == "interrupted",
            artifacts=request.get("artifacts"),
        )
        del self.runs[request["call"]]

    def handle_parallel(self, request):
        def handle_lane(lane):
            for step in lane:
                self.handle_request(step)

        with ThreadPoolExecutor(len(request["lanes"])) as pool:
            list(pool.map(handle_lane, request["lanes"]))


def main():
    # These limits apply to parsing the requests.
    sys.setrecursionlimit(20_000)
    sys.set_int_max_str_digits(0)
    adapter = Adapter()
    for line in sys.stdin.buffer:
        request = json.loads(line, parse_float=Decimal)
        try:
            reply = {"ok": True, **(adapter.handle_request(request) or {})}
        except (auditline.WriteError, ValueError) as error:
            reply = {"ok": False, "error": str(error)}
        print(json.dumps({"id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main()
