import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { test } from "node:test";
import * as auditline from "auditline";
import { createDirectory, createUnwritableRoot, listEvents, readLedger, readRecords, verifyTree } from "./support.mjs";

const { AuditError, Writer, getCurrentRun, rawJson } = auditline;
const SECRET = "c0rrect-h0rse-battery";

/** Returns the `started` line of a run with these arguments, from a tree that passes `check`. */
async function recordArguments(args, options) {
  const root = createDirectory();
  const writer = new Writer(root, options);
  await writer.record("tool", args, () => {});
  await writer.close();
  await verifyTree(root);
  return readLedger(root, "tool").split("\n")[0];
}

async function recordInput(args, options) {
  return JSON.parse(await recordArguments(args, options)).input;
}

test("require and import give the same exports", () => {
  const { default: required, ...imported } = auditline;
  delete imported["module.exports"];
  assert.equal(required, createRequire(import.meta.url)("auditline"));
  assert.deepEqual(imported, required);
});

test("a run records its options, decision, snapshot and ending", async () => {
  const root = createDirectory();
  const source = path.join(createDirectory(), "script.txt");
  fs.writeFileSync(source, "display 1");
  const writer = new Writer(root, { actor: "default" });
  const options = { requestId: 2n ** 64n, protocolVersion: "2026-07-28", actor: { id: "alice", role: "admin" } };
  const run = await writer.start("tool", {}, { ...options, fields: { tenant: "acme" } });
  const findings = [{ line: 3, ruleId: "R1", content: SECRET }];
  const securityId = await run.security({ decision: "warning", stage: "guard", riskType: "shell", findings });
  const snapshot = await run.snapshot(source);
  await run.finish({ artifacts: { log: "a.log" } });

  const [started, completed] = readRecords(root, "tool");
  assert.equal(started.run_id, run.id);
  assert.deepEqual([started.actor, started.fields], [options.actor, { tenant: "acme" }]);
  assert.equal(started.request_id, "18446744073709551616");
  assert.deepEqual(completed.security_event_ids, [securityId]);
  assert.deepEqual(readRecords(root, "security")[0].findings, [{ line: 3, rule_id: "R1" }]);
  const sha256 = createHash("sha256").update("display 1").digest("hex");
  assert.deepEqual(snapshot, { path: completed.artifacts.snapshot_path, sha256, sizeBytes: 9, reused: false });
  assert.equal(completed.artifacts.log, "a.log");
  await assert.rejects(run.finish(), { name: "AuditError", code: "ERR_AUDIT_INVALID_STATE" });
  await verifyTree(root);
});

test("record settles as its callback does, and records the outcome", async () => {
  class QuotaError extends Error {}
  const root = createDirectory();
  const writer = new Writer(root);
  assert.equal(await writer.record("tool", {}, async (run) => run === getCurrentRun()), true);
  assert.throws(getCurrentRun, { code: "ERR_AUDIT_INVALID_STATE" });
  await writer.record("tool", {}, () => ({ isError: true }));
  await writer.record("tool", {}, (run) => run.finish({ error: { type: "Custom", message: "m" } }));
  for (const thrown of [new QuotaError("over"), new DOMException("late", "TimeoutError"), undefined]) {
    const result = writer.record("tool", {}, () => Promise.reject(thrown));
    await assert.rejects(result, (error) => error === thrown);
  }
  const terminalEvents = readRecords(root, "tool").filter(({ event }) => event !== "started");
  assert.deepEqual(
    terminalEvents.map(({ event }) => event === "completed"),
    [true, false, false, false, false, false],
  );
  assert.deepEqual(
    terminalEvents.slice(2).map(({ error }) => `${error.type}: ${error.message}`),
    ["Custom: m", "QuotaError: over", "TimeoutError: late", "Error: undefined"],
  );
  await verifyTree(root);
});

test("record does not call its callback if started cannot be written", async () => {
  const result = new Writer(createUnwritableRoot("tool")).record("tool", {}, () => assert.fail("the tool ran"));
  await assert.rejects(result, (error) => error instanceof AuditError && error.code === "ERR_AUDIT_WRITE");
});

test("close ends the open runs and refuses new ones", async () => {
  const root = createDirectory();
  const writer = new Writer(root);
  const pendingStart = writer.start("tool");
  await writer.close();
  await writer.close();
  assert.deepEqual(listEvents(root, "tool"), ["started", "failed Abandoned"]);
  await assert.rejects((await pendingStart).finish(), { code: "ERR_AUDIT_INVALID_STATE" });
  await assert.rejects(writer.start("tool"), { code: "ERR_AUDIT_INVALID_STATE", message: "the writer is closed" });
});

test("invalid input is rejected with the name of its key", async () => {
  const root = createDirectory();
  const expectInputError = (message) => ({ code: "ERR_AUDIT_INVALID_INPUT", message });
  assert.throws(() => new Writer(""), expectInputError(/`root`/));
  assert.throws(() => new Writer("$HOME/trail"), expectInputError(/unexpanded variable/));
  assert.throws(() => new Writer(root, { redactKey: ["pin"] }), expectInputError(/unknown key `redactKey`/));
  assert.throws(() => new Writer(root, { redactKeys: "pin" }), expectInputError(/`redactKeys` must be a list/));
  assert.throws(() => new Writer(root, { redactKeys: () => [] }), expectInputError(/`redactKeys`/));
  assert.throws(() => new Writer(root, { redactPatterns: [/pin/] }), expectInputError(/`redactPatterns`/));
  assert.throws(() => new Writer(root, { redactPatterns: ["("] }), expectInputError(/`redactPatterns\[0\]`/));
  assert.throws(() => new Writer(root, { actor: () => "alice" }), expectInputError(/`actor`/));
  assert.throws(() => rawJson(`1,"tool":"${SECRET}"`), expectInputError("rawJson: `text` is not valid JSON"));
  await assert.rejects(new Writer(root, { clock: () => 0.5 }).start("tool"), expectInputError(/`clock`/));
  await assert.rejects(new Writer(root).start(7), expectInputError(/`tool`/));
  await new Writer(root).record("tool", {}, (run) =>
    assert.rejects(run.security({ decision: "blocked", stage: "guard" }), expectInputError(/`riskType`/)),
  );
});

test("redaction options apply", async () => {
  const options = { redactKeys: ["iban"], redactPatterns: ["ACME-[0-9]+"] };
  assert.deepEqual(await recordInput({ iban: "DE89", note: "see ACME-42" }, options), {
    iban: "[REDACTED]",
    note: "see [REDACTED]",
  });
  assert.deepEqual(await recordInput({ note: "abc" }, { argumentValues: false }), {
    note: { type: "string", size_bytes: 3 },
  });
});

test("values that JSON lacks leave a valid record", async () => {
  const shared = { a: 1 };
  const cycle = { name: "cycle" };
  cycle.self = cycle;
  const { proxy: revoked, revoke } = Proxy.revocable({}, {});
  revoke();
  const input = await recordInput({
    numbers: [NaN, -Infinity, 7n],
    surrogate: "a\ud800",
    omitted: undefined,
    holes: [undefined, () => {}],
    symbol: Symbol("s"),
    set: new Set([1]),
    date: new Date(0),
    pattern: /a/g,
    boxed: Object("text"),
    bytes: Buffer.from(SECRET),
    shared: [shared, shared],
    cycle,
    revoked,
    get getter() {
      throw new Error(SECRET);
    },
    failingToJson: { toJSON: () => assert.fail(SECRET) },
    wrappingToJson: {
      toJSON() {
        return { inner: this };
      },
    },
  });
  assert.deepEqual(input, {
    numbers: ["NaN", "-Infinity", 7],
    surrogate: "a\ud800",
    holes: [null, null],
    symbol: "Symbol(s)",
    set: [1],
    date: "1970-01-01T00:00:00.000Z",
    pattern: "/a/g",
    boxed: "text",
    bytes: "[Buffer: 21 bytes]",
    shared: [{ a: 1 }, { a: 1 }],
    cycle: { name: "cycle", self: "[CIRCULAR]" },
    revoked: "[UNREADABLE]",
    getter: "[UNREADABLE]",
    failingToJson: "[UNREADABLE]",
    wrappingToJson: { inner: "[CIRCULAR]" },
  });
});

test("a secret inside a collection or an error is redacted", async () => {
  const input = await recordInput({
    map: new Map([["password", `${SECRET}1`]]),
    mixedMap: new Map().set(1, "one").set("token", `${SECRET}2`),
    headers: new Headers({ authorization: `Bearer ${SECRET}3` }),
    query: new URLSearchParams(`api_key=${SECRET}4&api_key=${SECRET}5`),
    error: Object.assign(new TypeError("denied", { cause: { secret: `${SECRET}6` } }), { password: `${SECRET}7` }),
    url: new URL(`https://user:${SECRET}8@example.com/`),
  });
  assert.doesNotMatch(JSON.stringify(input), new RegExp(SECRET));
  assert.deepEqual(input.map, { password: "[REDACTED]" });
  assert.deepEqual(input.mixedMap, [[1, "one"], { token: "[REDACTED]" }]);
  assert.deepEqual(input.error, {
    name: "TypeError",
    message: "denied",
    cause: { secret: "[REDACTED]" },
    password: "[REDACTED]",
  });
});

test("infinite and huge values are truncated", async () => {
  const createInfiniteList = () => ({
    get next() {
      return createInfiniteList();
    },
  });
  let deep = { password: SECRET };
  for (let depth = 0; depth < 20_000; depth++) deep = [deep];
  const input = await recordInput({ deep, infinite: createInfiniteList(), last: 1 });
  assert.doesNotMatch(JSON.stringify(input), new RegExp(SECRET));
  assert.deepEqual(Object.keys(input), ["deep", "infinite", "last"]);

  // An omitted value counts toward the limit, and keeps this record small.
  const hollow = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`key${index}`, undefined]));
  const huge = await recordInput({ items: Array(5000).fill(hollow), last: 1 });
  assert.ok(huge.items.length < 5000);
  assert.deepEqual([huge.items.at(-1), huge.last], ["[TOO LARGE]", 1]);
});

test("rawJson keeps numbers and lone surrogates exact", async () => {
  const line = await recordArguments(rawJson('{"n":12345678901234567890.10,"s":"\ud800","password":"x"}'));
  assert.ok(line.includes(String.raw`{"n":12345678901234567890.10,"s":"\ud800","password":"[REDACTED]"}`), line);
});
