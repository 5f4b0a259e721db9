// Lossless JSON parsing and serialization.
import { RawNumber } from "./number.js";

export class RepeatedKeyError extends Error {}

/** Builds the value of `text`, which `JSON.parse` has accepted, with each number from `toNumber`. */
export function parseLossless(text: string, toNumber: (text: string) => unknown): unknown {
  const root: unknown[] = [];
  const open: object[] = [root];
  let key: string | undefined;
  for (const token of tokenize(text)) {
    const parent = open[open.length - 1];
    if (token === "}" || token === "]") {
      open.pop();
    } else if (key === undefined && !Array.isArray(parent)) {
      key = JSON.parse(token) as string;
      if (Object.hasOwn(parent, key)) throw new RepeatedKeyError();
    } else {
      const child = token === "{" ? {} : token === "[" ? [] : undefined;
      const value = child ?? (/^[-\d]/.test(token) ? toNumber(token) : (JSON.parse(token) as unknown));
      // Assigning to `__proto__` would change the prototype, and lose the field.
      if (key !== undefined) Object.defineProperty(parent, key, { value, ...DATA_PROPERTY });
      else (parent as unknown[]).push(value);
      if (child) open.push(child);
      key = undefined;
    }
  }
  return root[0];
}

const DATA_PROPERTY = { enumerable: true, writable: true, configurable: true };

/** Yields brackets and scalars. Commas and colons are skipped, as `text` is valid JSON. */
function* tokenize(text: string): Generator<string> {
  const start = /["{}[\]]|[-+.\w]+/g;
  for (let match = start.exec(text); match; match = start.exec(text)) {
    if (match[0] === '"') {
      let index = start.lastIndex;
      while (text[index] !== '"') index += text[index] === "\\" ? 2 : 1;
      start.lastIndex = index + 1;
    }
    yield text.slice(match.index, start.lastIndex);
  }
}

/** Serializes a record, or any value inside one, as one line of JSON with no line feed. */
export function stringify(value: unknown): string {
  if (typeof value === "bigint" || value instanceof RawNumber) return value.toString();
  if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError("JSON has finite numbers only");
  if (Array.isArray(value)) return `[${Array.from(value, (item) => stringify(item ?? null)).join(",")}]`;
  if (typeof value !== "object" || value === null || value instanceof Date) return JSON.stringify(value);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${stringify(member)}`).join(",")}}`;
}
