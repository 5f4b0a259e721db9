// Reads a file of records. A malformed line is reported, and reading continues.
import { isUtf8 } from "node:buffer";
import { Ajv2020, type ValidateFunction } from "ajv/dist/2020.js";
import type { Checkpoint } from "./generated/checkpoint.js";
import { schemas } from "./generated/schemas.js";
import type { SecurityEvent } from "./generated/security-event.js";
import type { Snapshot } from "./generated/snapshot.js";
import type { Span } from "./generated/span.js";
import type { ToolEvent } from "./generated/tool-event.js";
import { RepeatedKeyError, parseLossless } from "./json.js";
import { readLines } from "./lines.js";
import { parseExactNumber, toValidationProxy } from "./number.js";

/** The type of each kind of record. */
export interface Records {
  "tool-event": ToolEvent;
  "security-event": SecurityEvent;
  snapshot: Snapshot;
  checkpoint: Checkpoint;
  span: Span;
}

export type Kind = keyof Records;

export type Reason =
  | "torn"
  | "not-utf8"
  | "not-json"
  | "repeated-key"
  | "not-an-object"
  | "unsupported-version"
  | "invalid-record";

/** A line with a valid version 1 record. Lines count from 1. */
export interface Entry<R> {
  number: number;
  record: R;
}

/** A line without a valid record. `message` never quotes it, and `text` is the line itself. */
export interface Problem {
  number: number;
  reason: Reason;
  message: string;
  text: string;
}

type LineError = Pick<Problem, "reason" | "message">;

const NOT_UTF8: LineError = { reason: "not-utf8", message: "the line is not valid UTF-8" };
const TORN: LineError = { reason: "torn", message: "the last line is truncated" };

const ajv = new Ajv2020({ strict: true, schemas });

/** Yields an `Entry` or a `Problem` for each non-blank line. Content errors never throw. */
export async function* read<K extends Kind>(path: string | URL, kind: K): AsyncGenerator<Entry<Records[K]> | Problem> {
  if (!Object.hasOwn(schemas, kind)) {
    throw new RangeError(`unknown kind; expected one of ${Object.keys(schemas).join(", ")}`);
  }
  let number = 0;
  for await (const { bytes, hasLineFeed } of readLines(path)) {
    number += 1;
    const text = bytes.toString().replace(/^\uFEFF|\r$/g, "");
    if (!/[^ \t\r]/.test(text)) continue;
    const lineError = isUtf8(bytes) ? findLineError(text, kind) : NOT_UTF8;
    const isTorn = !hasLineFeed && (lineError?.reason === "not-utf8" || lineError?.reason === "not-json");
    yield lineError
      ? { number, ...(isTorn ? TORN : lineError), text }
      : { number, record: parseLossless(text, parseExactNumber) as Records[K] };
  }
}

function findLineError(text: string, kind: Kind): LineError | undefined {
  let value;
  try {
    JSON.parse(text);
    value = parseLossless(text, toValidationProxy);
  } catch (error) {
    // The engine's own message quotes the line, which may hold a secret.
    if (!(error instanceof RepeatedKeyError)) return { reason: "not-json", message: "the line is not JSON" };
    return { reason: "repeated-key", message: "a key is repeated, so readers would disagree on its value" };
  }
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    return { reason: "not-an-object", message: "the line is not a JSON object" };
  }
  const fields = value as Record<string, unknown>;
  if (fields.schema_version !== 1) return { reason: "unsupported-version", message: "`schema_version` is not 1" };
  // Validates against one variant, since the union would also report the errors of the other.
  const variantPointer =
    kind !== "tool-event" ? "" : fields.event === "started" ? "#/$defs/Started" : "#/$defs/Terminal";
  const validate = ajv.getSchema(kind + variantPointer) as ValidateFunction;
  const error = validate(fields) ? undefined : validate.errors?.[0];
  if (!error) return undefined;
  const detail = ["pattern", "not"].includes(error.keyword) ? "does not match the required pattern" : error.message;
  return { reason: "invalid-record", message: `${error.instancePath || "the record"} ${detail}` };
}
