import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { createDirectory, listEvents, runNode, verifyTree } from "./support.mjs";

/** Runs the result of `createSource` as a CommonJS program, after a prelude that defines `Writer` and `root`. */
async function runProgram(createSource) {
  const root = createDirectory();
  const prelude = `const { Writer } = require("auditline"); const root = ${JSON.stringify(root)};`;
  return { root, ...(await runNode(["-e", prelude + createSource(prelude)])) };
}

const START_RUN = `new Writer(root).start("tool").then((run) => (globalThis.run = run))`;
const WORKER_THREADS = `const { Worker, parentPort } = require("node:worker_threads");`;

function createWorkerSource(prelude, workerSource, mainSource) {
  const workerProgram = JSON.stringify(prelude + WORKER_THREADS + workerSource);
  return `${WORKER_THREADS} const worker = new Worker(${workerProgram}, { eval: true }); ${mainSource}`;
}

const IDLE_WORKER = `${START_RUN}.then(() => { parentPort.postMessage(0); setInterval(() => {}, 1000); })`;

describe("an open run is ended by", { concurrency: 2 }, () => {
  const cases = [
    ["an empty event loop", 0, () => START_RUN],
    ["process.exit", 3, () => `${START_RUN}.then(() => process.exit(3))`],
    ["process.exit while start is pending", 3, () => `${START_RUN}; process.exit(3)`],
    ["an uncaught exception", 1, () => `${START_RUN}.then(() => setImmediate(() => { throw new Error("e"); }))`],
    ["a worker's exit", 0, (prelude) => createWorkerSource(prelude, START_RUN, "")],
    [
      "worker.terminate",
      0,
      (prelude) => createWorkerSource(prelude, IDLE_WORKER, `worker.on("message", () => worker.terminate())`),
    ],
    [
      "the main thread's exit while a worker runs",
      3,
      (prelude) => createWorkerSource(prelude, IDLE_WORKER, `worker.on("message", () => process.exit(3))`),
    ],
  ];
  for (const [name, expectedStatus, createSource] of cases) {
    test(name, async () => {
      const { root, status, stderr } = await runProgram(createSource);
      assert.equal(status, expectedStatus, stderr);
      assert.deepEqual(listEvents(root, "tool"), ["started", "failed Abandoned"]);
    });
  }
});

test("terminating a busy worker leaves a valid tree, and the main thread's run open", async () => {
  const busyWorker = `
    const writer = new Writer(root);
    const loop = () => writer.record("tool", {}, () => parentPort.postMessage(0)).then(loop);
    for (let lane = 0; lane < 50; lane++) loop();`;
  const main = `
    new Writer(root).record("main", {}, () => new Promise((resolve) => worker.on("exit", resolve)));
    worker.once("message", () => worker.terminate());`;
  const { root, status, stderr } = await runProgram((prelude) => createWorkerSource(prelude, busyWorker, main));
  assert.deepEqual([status, stderr], [0, ""]);
  assert.deepEqual(listEvents(root, "main"), ["started", "completed"]);
  await verifyTree(root);
});

test("cluster workers share one root", async () => {
  const { root, status, stderr } = await runProgram(
    () => `
      const cluster = require("node:cluster");
      const writer = new Writer(root);
      const runs = Promise.all(Array.from({ length: 20 }, () => writer.record("tool", {}, () => {})));
      if (cluster.isWorker) runs.then(() => cluster.worker.disconnect());
      else for (const index of [1, 2]) cluster.setupPrimary({ exec: String(index) }), cluster.fork();`,
  );
  assert.equal(status, 0, stderr);
  assert.equal(listEvents(root, "tool").filter((event) => event === "completed").length, 60);
  await verifyTree(root);
});

test("a platform without an addon gets an error that names it", async () => {
  const { status, stderr } = await runProgram(
    () => `Object.defineProperty(process, "platform", { value: "aix" }); new Writer(root);`,
  );
  assert.equal(status, 1);
  assert.match(stderr, new RegExp(`no native addon for aix-${process.arch} .* has addons for .*${process.platform}`));
});
