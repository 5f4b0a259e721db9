// An open run, and the asynchronous context that makes it current.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { AuditError, convertNativeError, createInputError, describeException } = require("./errors.cjs");
const { encodeMembers } = require("./json.cjs");
const { resolvePath, validateKeys } = require("./options.cjs");

/** @import { Ending, Finding, Verdict } from "./index.cjs" */
/** @import { NativeRun } from "./native.cjs" */

const VERDICT_KEYS = ["decision", "stage", "riskType", "executed", "findings", "sourcePath", "sourceSha256", "fields"];
const ENDING_KEYS = ["outcome", "isError", "error", "artifacts", "fields"];

/** @type {AsyncLocalStorage<Run | undefined>} */
const runStorage = new AsyncLocalStorage();

function getCurrentRun() {
  const run = runStorage.getStore();
  if (run !== undefined) return run;
  throw new AuditError("ERR_AUDIT_INVALID_STATE", "getCurrentRun() was called outside a recorded tool call");
}

class Run {
  #nativeRun;
  #clock;

  /**
   * @param {NativeRun} nativeRun
   * @param {() => number} [clock]
   */
  constructor(nativeRun, clock) {
    this.#nativeRun = nativeRun;
    this.#clock = clock;
  }

  get id() {
    return this.#nativeRun.getId();
  }

  /** @param {Verdict} verdict */
  async security(verdict) {
    validateKeys("verdict", verdict, VERDICT_KEYS);
    const text = encodeMembers({
      decision: verdict.decision,
      stage: verdict.stage,
      risk_type: verdict.riskType,
      executed: verdict.executed,
      findings: Array.isArray(verdict.findings) ? verdict.findings.map(convertFinding) : verdict.findings,
      source_path: verdict.sourcePath,
      source_sha256: verdict.sourceSha256,
      fields: verdict.fields,
      now_us: readClock(this.#clock),
    });
    return callNative(() => this.#nativeRun.security(text));
  }

  /** @param {string | URL} path */
  async snapshot(path) {
    const absolutePath = resolvePath("path", path);
    const nowUs = readClock(this.#clock);
    return callNative(() => this.#nativeRun.snapshot(absolutePath, nowUs));
  }

  /** @param {Ending} ending */
  async finish(ending = {}) {
    validateKeys("ending", ending, ENDING_KEYS);
    const hasError = ending.error !== undefined && ending.error !== null;
    const text = encodeMembers({
      outcome: ending.outcome ?? (hasError ? "raised" : "returned"),
      is_error: ending.isError,
      error: hasError ? describeException(ending.error) : undefined,
      artifacts: ending.artifacts,
      fields: ending.fields,
      now_us: readClock(this.#clock),
    });
    await callNative(() => this.#nativeRun.finish(text));
  }
}

/** @param {Finding} finding */
function convertFinding(finding) {
  if (typeof finding !== "object" || finding === null) return finding;
  return { line: finding.line, type: finding.type, rule_id: finding.ruleId };
}

/** @param {(() => number) | undefined} clock */
function readClock(clock) {
  if (clock === undefined) return undefined;
  const nowUs = clock();
  if (!Number.isInteger(nowUs)) {
    throw createInputError(`\`clock\` returned ${String(nowUs)}; expected an integer number of microseconds`);
  }
  return nowUs;
}

/**
 * Calls `operation` synchronously, so that operations are submitted in program order.
 * @template T
 * @param {() => T} operation
 */
async function callNative(operation) {
  try {
    return await operation();
  } catch (error) {
    throw convertNativeError(error);
  }
}

module.exports = { Run, callNative, getCurrentRun, readClock, runStorage };
