// Evidence roots, and child processes that use the package.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const scratchDirectory = fs.mkdtempSync(path.join(os.tmpdir(), "auditline-node-"));
process.on("exit", () => fs.rmSync(scratchDirectory, { recursive: true, force: true }));

export function getRequiredVariable(name) {
  return process.env[name] ?? assert.fail(`the environment variable ${name} is not set`);
}

export function createDirectory() {
  return fs.mkdtempSync(path.join(scratchDirectory, "case-"));
}

/** Returns a root in which the ledger of `tool` cannot be written. */
export function createUnwritableRoot(tool) {
  const root = createDirectory();
  fs.mkdirSync(path.join(root, "audit", `${tool}.jsonl`), { recursive: true });
  return root;
}

export function readLedger(root, name) {
  return fs.readFileSync(path.join(root, "audit", `${name}.jsonl`), "utf8");
}

export function readRecords(root, name) {
  return readLedger(root, name).split("\n").filter(Boolean).map(JSON.parse);
}

/** Returns the records of every ledger in `directory` of `root` whose name starts with `prefix`. */
export function findRecords(root, directory, prefix) {
  const names = fs.readdirSync(path.join(root, directory)).filter((name) => name.startsWith(prefix));
  return names.flatMap((name) => readRecords(root, path.join("..", directory, path.basename(name, ".jsonl"))));
}

/** Returns the event and error type of each record, such as "failed TypeError". */
export function listEvents(root, tool) {
  return readRecords(root, tool).map(({ event, error }) => (error ? `${event} ${error.type}` : event));
}

export async function verifyTree(root) {
  await promisify(execFile)(getRequiredVariable("AUDITLINE"), ["check", "--strict", root]).catch((error) =>
    assert.fail(`${error.message}${error.stdout}`),
  );
}

export async function waitUntil(condition) {
  for (let attempt = 0; !condition(); attempt++) {
    assert.ok(attempt < 3000, `timed out waiting for ${condition}`);
    await sleep(10);
  }
}

/** Runs Node with `input` as its whole stdin. By default, the working directory resolves the package. */
export async function runNode(nodeArguments, { input = "", cwd = new URL(".", import.meta.url) } = {}) {
  const child = spawn(process.execPath, nodeArguments, { cwd, timeout: 60_000 });
  child.stdin.end(input);
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  return { stdout, stderr, status };
}

export function createCall(id, name, args = {}) {
  return { jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: args } };
}

export const IMPLEMENTATION = { name: "test", version: "1" };

export const INITIALIZE = {
  jsonrpc: "2.0",
  id: "init",
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: IMPLEMENTATION },
};

export const MODERN_METADATA = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};

export function formatLines(...messages) {
  return messages.map((message) => `${typeof message === "string" ? message : JSON.stringify(message)}\n`).join("");
}

export function createGate() {
  let open;
  const promise = new Promise((resolve) => (open = resolve));
  return { promise, open };
}
