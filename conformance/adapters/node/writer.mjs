#!/usr/bin/env node
// Implements the writer protocol (docs/writer-protocol.md) on top of audit.mjs.
// To test audit code of your own, keep this file and change what `handleRequest` calls.

import { Run } from "./audit.mjs";

/**
 * @import { Call, Decision, Ending } from "./audit.mjs"
 * @typedef {{ call: string, now_us: number }} Step
 * @typedef {{ id: number } & (
 *   | { op: "open", root: string }
 *   | { op: "start" } & Step & Call
 *   | { op: "security" } & Step & Decision
 *   | { op: "snapshot", path: string } & Step
 *   | { op: "finish" } & Step & Ending
 * )} Request
 */

const WRITER_INFO = {
  name: "node-writer",
  version: "1.0.0",
  capabilities: ["clock", "security", "snapshot"],
};

let root = "";
/** @type {Map<string, Run>} */
const runs = new Map();

/**
 * Handles one request. An exception becomes a refusal.
 * @param {Request} request
 * @returns {object | void} The reply's fields other than `id` and `ok`.
 */
function handleRequest(request) {
  switch (request.op) {
    case "open":
      root = request.root;
      runs.clear();
      return WRITER_INFO;
    case "start":
      runs.set(request.call, new Run(root, request, request.now_us));
      return;
    case "security":
      return getRun(request).decide(request, request.now_us);
    case "snapshot":
      return getRun(request).snapshot(request.path);
    case "finish":
      getRun(request).finish(request, request.now_us);
      runs.delete(request.call);
      return;
    default:
      throw new Error("unknown operation");
  }
}

/** @param {Step} step */
function getRun({ call }) {
  const run = runs.get(call);
  if (!run) throw new Error(`no open call ${call}`);
  return run;
}

/**
 * Splits at line feeds only. `node:readline` may also split at a U+2028 inside a string.
 * @param {AsyncIterable<string>} chunks
 */
async function* readLines(chunks) {
  let pending = "";
  for await (const chunk of chunks) {
    const parts = chunk.split("\n");
    parts[0] = pending + parts[0];
    pending = parts.pop() ?? "";
    yield* parts;
  }
}

for await (const line of readLines(process.stdin.setEncoding("utf8"))) {
  /** @type {Request} */
  const request = JSON.parse(line);
  let reply;
  try {
    reply = { ok: true, ...(handleRequest(request) ?? {}) };
  } catch (error) {
    reply = { ok: false, error: String(error) };
  }
  console.log(JSON.stringify({ id: request.id, ...reply }));
}
