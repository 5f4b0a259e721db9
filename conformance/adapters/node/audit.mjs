// Records tool calls as an Audit v1 tree (docs/format.md).
// JSON.stringify leaves out a field that is `undefined`, which is how optional fields stay absent.

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";

import { appendLine, storeObject } from "./files.mjs";
import { redact, removeSecrets } from "./redact.mjs";

/**
 * The values come from the client and need not be validated, so each may have any type.
 * @typedef {object} Call
 * @property {unknown} [tool]
 * @property {unknown} [arguments]
 * @property {unknown} [client]
 * @property {unknown} [protocol_version]
 * @property {unknown} [request_id]
 */

/**
 * @typedef {object} Decision
 * @property {"blocked" | "warning"} decision
 * @property {string} stage
 * @property {string} risk_type
 * @property {boolean} executed
 * @property {{ line?: number | null, type?: string | null, rule_id?: string | null }[]} [findings]
 * @property {string} [source_path]
 * @property {string} [source_sha256]
 */

/**
 * @typedef {object} Ending
 * @property {"returned" | "raised" | "interrupted"} outcome
 * @property {boolean} [is_error]
 * @property {{ type: string, message: string }} [error]
 * @property {object} [artifacts]
 */

const TOOL_NAME_PATTERN = /^[A-Za-z0-9_.-]{1,128}$/;
const UNSAFE_NAME = /^(security|\.+|(con|prn|aux|nul|com[1-9]|lpt[1-9])(\..*)?)$/i;
const SOURCE_KEYS = ["dofile_path", "data_path", "file_path"];

/** One tool call, from its `started` event to its terminal event. Times are in microseconds. */
export class Run {
  #root;
  #tool;
  #id;
  #startedUs;
  #blocked = false;
  /** @type {string[]} */
  #securityIds = [];
  #snapshotArtifacts = {};
  /** @type {Set<string>} The values redacted from the arguments, which an error may repeat. */
  #secrets = new Set();

  /**
   * Writes `started`. If this throws, the tool must not run.
   * @param {string} root
   * @param {Call} call
   * @param {number} nowUs
   */
  constructor(root, call, nowUs) {
    const { tool, client, protocol_version } = call;
    if (typeof tool !== "string" || !TOOL_NAME_PATTERN.test(tool) || UNSAFE_NAME.test(tool)) {
      throw new Error("the tool's name is not safe as a file name");
    }
    this.#root = root;
    this.#tool = tool;
    this.#startedUs = nowUs;
    this.#id = `${formatTimestamp(nowUs).replace(/[-:.]/g, "")}_${randomBytes(8).toString("hex")}`;

    const sent = call.arguments ?? {};
    const input = isObject(sent) ? sent : { arguments: sent };
    const source = SOURCE_KEYS.map((key) => input[key]).find((value) => typeof value === "string");
    this.#write(`audit/${this.#tool}.jsonl`, {
      event: "started",
      timestamp: formatTimestamp(nowUs),
      interface: "mcp",
      source_reference: redact(source ?? tool),
      input: redact(input, this.#secrets),
      client: isObject(client) ? redact(client) : undefined,
      protocol_version: typeof protocol_version === "string" ? protocol_version : undefined,
      request_id: formatRequestId(call.request_id),
    });
  }

  /**
   * Records what a guard decided.
   * @param {Decision} guard
   * @param {number} nowUs
   */
  decide(guard, nowUs) {
    const id = `sec_${this.#id}_${this.#securityIds.length + 1}`;
    this.#write("audit/security.jsonl", {
      security_event_id: id,
      timestamp: formatTimestamp(nowUs),
      decision: guard.decision,
      stage: guard.stage,
      risk_type: guard.risk_type,
      executed: guard.executed,
      // An allowlist, because any other field of a finding may contain source text.
      findings: (guard.findings ?? []).map((finding) => ({
        line: finding.line ?? undefined,
        type: finding.type ?? undefined,
        rule_id: finding.rule_id ?? undefined,
      })),
      source_path: redact(guard.source_path),
      source_sha256: guard.source_sha256,
    });
    this.#securityIds.push(id);
    this.#blocked ||= guard.decision === "blocked";
  }

  /**
   * Stores the exact bytes of the file that the tool is about to run.
   * @param {string} path
   */
  snapshot(path) {
    const bytes = readFileSync(path);
    const object = storeObject(join(this.#root, "snapshot"), bytes);
    this.#write("snapshot/metadata.jsonl", {
      created_at: formatTimestamp(this.#startedUs),
      original_path: path,
      original_name: basename(path),
      snapshot_path: object.path,
      sha256: object.sha256,
      sha256_prefix: object.sha256.slice(0, 8),
      size_bytes: bytes.length,
      reused: object.reused,
    });
    this.#snapshotArtifacts = {
      snapshot_path: object.path,
      snapshot_sha256: object.sha256,
      snapshot_reused: object.reused,
    };
  }

  /**
   * Writes the terminal event.
   * @param {Ending} ending
   * @param {number} nowUs
   */
  finish(ending, nowUs) {
    const { error } = ending;
    this.#write(`audit/${this.#tool}.jsonl`, {
      event: this.#getTerminalEvent(ending),
      timestamp: formatTimestamp(nowUs),
      duration_ms: Math.max(0, nowUs - this.#startedUs) / 1000,
      output: ending.outcome === "returned" ? { is_error: ending.is_error } : undefined,
      error: error && redact({ ...error, message: removeSecrets(error.message, this.#secrets) }),
      artifacts: redact({ ...ending.artifacts, ...this.#snapshotArtifacts }),
      security_event_ids: this.#securityIds,
      executed: !this.#blocked,
    });
  }

  /** @param {Ending} ending */
  #getTerminalEvent({ outcome, is_error }) {
    if (this.#blocked) return "blocked";
    if (outcome === "interrupted") return "interrupted";
    return outcome === "raised" || is_error ? "failed" : "completed";
  }

  /**
   * @param {string} file
   * @param {object} fields
   */
  #write(file, fields) {
    const record = { schema_version: 1, run_id: this.#id, tool: this.#tool, ...fields };
    appendLine(join(this.#root, file), JSON.stringify(record));
  }
}

/**
 * Formats a time as ISO 8601 with microseconds. A `Date` has only millisecond precision.
 * @param {number} us
 */
function formatTimestamp(us) {
  const fraction = us % 1_000_000;
  const seconds = new Date((us - fraction) / 1000).toISOString().slice(0, 19);
  return `${seconds}.${String(fraction).padStart(6, "0")}Z`;
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Returns the id as a string, or undefined if it is invalid or JSON.parse may have rounded it.
 * @param {unknown} id
 */
function formatRequestId(id) {
  return typeof id === "string" || Number.isSafeInteger(id) ? String(id) : undefined;
}
