// Makes the calls of `stata_writer.py` through the Node package, which syncs each record.
// Usage: node node_writer.cjs ROOT CALLERS CALLS
"use strict";

// The benchmark installs the package, so the type checker cannot resolve it.
const load = require;
const { Writer } = load("auditline");

const writer = new Writer(process.argv[2]);
const [callerCount, callCount] = process.argv.slice(3).map(Number);

async function makeCalls() {
  for (let number = 0; number < callCount / callerCount; number++) {
    const run = await writer.start("read_log", { file_path: "/project/results.log", lines: number, token: "made-up" });
    await run.finish();
  }
}

const startTime = performance.now();
Promise.all(Array.from({ length: callerCount }, makeCalls)).then(() => {
  console.log((performance.now() - startTime) / 1000);
});
