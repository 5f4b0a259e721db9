// Encodes any JavaScript value as JSON text for the core, which accepts NaN and Infinity.
// Collections keep their keys, because redaction depends on them.
"use strict";

const { types } = require("node:util");
const { createInputError } = require("./errors.cjs");

// A getter can generate an infinite value, and shared references an exponential one.
const MAX_VALUE_COUNT = 2 ** 21;
const MAX_TEXT_LENGTH = 2 ** 27;
const MAX_DEPTH = 100_000;
/** Objects above this depth keep their keys after a limit is reached, so a message keeps its method and tool. */
const ENVELOPE_DEPTH = 2;

const CIRCULAR = '"[CIRCULAR]"';
const TOO_LARGE = '"[TOO LARGE]"';
const UNREADABLE = '"[UNREADABLE]"';

class RawJson {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    Object.freeze(this);
  }
}

/** @param {string} text */
function rawJson(text) {
  if (typeof text !== "string") throw createInputError(`rawJson: \`text\` must be a string, not ${typeof text}`);
  try {
    JSON.parse(text);
  } catch {
    // The parser's message quotes the text, which may contain a secret.
    throw createInputError("rawJson: `text` is not valid JSON");
  }
  // The conversion to UTF-8 would replace an unescaped lone surrogate.
  return new RawJson(text.replace(/\p{Surrogate}/gu, (unit) => `\\u${unit.charCodeAt(0).toString(16)}`));
}

/**
 * An array or object that is being encoded.
 * @typedef {object} Frame
 * @property {unknown} source The value before conversion, by which a cycle is detected.
 * @property {any} container
 * @property {string[] | undefined} keys Undefined for an array.
 * @property {number} length
 * @property {number} index
 * @property {string} separator
 */

/**
 * Never throws, and uses no recursion.
 * @param {unknown} root
 * @returns {string}
 */
function encodeJson(root) {
  if (typeof root !== "object" || root === null) return encodePrimitive(root) ?? "null";
  /** @type {Frame[]} */
  const stack = [{ source: undefined, container: [root], keys: undefined, length: 1, index: 0, separator: "" }];
  const ancestors = new Set();
  let text = "";
  for (let valueCount = 0; ; valueCount++) {
    const frame = stack[stack.length - 1];
    const depth = stack.length - 1;
    if (frame.index >= frame.length) {
      if (depth === 0) return text;
      text += frame.keys ? "}" : "]";
      ancestors.delete(frame.source);
      stack.pop();
      continue;
    }
    const key = frame.keys ? frame.keys[frame.index++] : frame.index++;
    const isOverLimit = valueCount > MAX_VALUE_COUNT || text.length > MAX_TEXT_LENGTH;
    let encoded = /** @type {string | undefined} */ (TOO_LARGE);
    if (isOverLimit && !(frame.keys && depth <= ENVELOPE_DEPTH)) {
      frame.index = frame.length;
    } else if (depth <= MAX_DEPTH) {
      try {
        encoded = encodeOrPush(frame.container[key], stack, ancestors);
      } catch {
        encoded = UNREADABLE;
      }
    }
    if (encoded === undefined && frame.keys) continue;
    text += frame.separator + (frame.keys ? `${JSON.stringify(key)}:` : "") + (encoded ?? "null");
    frame.separator = ",";
  }
}

/**
 * Returns the text of a scalar, or pushes a container's frame and returns its opening bracket.
 * @param {unknown} source
 * @param {Frame[]} stack
 * @param {Set<unknown>} ancestors
 */
function encodeOrPush(source, stack, ancestors) {
  if (typeof source !== "object" || source === null) return encodePrimitive(source);
  if (source instanceof RawJson) return source.text;
  if (ancestors.has(source)) return CIRCULAR;
  const container = convertObject(source);
  if (typeof container !== "object" || container === null) return encodePrimitive(container);
  const keys = Array.isArray(container) ? undefined : Object.keys(container);
  stack.push({ source, container, keys, length: Number((keys ?? container).length) || 0, index: 0, separator: "" });
  ancestors.add(source);
  return keys ? "{" : "[";
}

/**
 * Returns undefined for a value that JSON omits.
 * @param {unknown} value
 * @returns {string | undefined}
 */
function encodePrimitive(value) {
  switch (typeof value) {
    case "string":
      return value.length > MAX_TEXT_LENGTH / 2 ? TOO_LARGE : JSON.stringify(value);
    case "symbol":
      return JSON.stringify(String(value));
    case "function":
    case "undefined":
      return undefined;
    default:
      return String(value);
  }
}

/**
 * Returns the primitive, array or plain object that represents `value`.
 * @param {any} value
 * @returns {any}
 */
function convertObject(value) {
  const prototype = Object.getPrototypeOf(value);
  const isPlain = prototype === Object.prototype || prototype === Array.prototype;
  // Bytes would carry a secret past the redactor, so only their number is recorded.
  if (!isPlain && (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value))) {
    return `[${value.constructor.name}: ${value.byteLength} bytes]`;
  }
  if (typeof value.toJSON === "function") {
    const result = value.toJSON();
    return typeof result === "object" && result !== null ? convertBuiltIn(result) : result;
  }
  return isPlain ? value : convertBuiltIn(value);
}

/** @param {any} value */
function convertBuiltIn(value) {
  if (ArrayBuffer.isView(value)) return convertObject(value);
  if (types.isBoxedPrimitive(value)) return value.valueOf();
  if (types.isRegExp(value)) return String(value);
  if (types.isSet(value)) return [...value];
  if (types.isNativeError(value) || value instanceof Error) {
    return { .../** @type {object} */ (value), name: value.name, message: value.message, cause: value.cause };
  }
  const hasEntries = types.isMap(value) || /^(Headers|URLSearchParams|FormData)$/.test(value[Symbol.toStringTag]);
  return hasEntries ? convertEntries([...value]) : value;
}

/**
 * Returns an object if the keys are distinct strings, and otherwise an array with one item for each entry.
 * @param {[unknown, unknown][]} entries
 */
function convertEntries(entries) {
  const stringKeys = new Set(entries.map(([key]) => key).filter((key) => typeof key === "string"));
  if (stringKeys.size === entries.length) return Object.fromEntries(entries);
  return entries.map(([key, value]) => (typeof key === "string" ? { [key]: value } : [key, value]));
}

/**
 * Encodes an object whose keys need no escapes. Each member has its own size limits.
 * @param {Record<string, unknown>} members
 */
function encodeMembers(members) {
  let text = "";
  for (const key in members) {
    const value = members[key];
    if (value === undefined) continue;
    // A function is encoded as null, which the core takes for an absent option. It rejects `[null]` by name.
    text += `${text && ","}"${key}":${typeof value === "function" ? "[null]" : encodeJson(value)}`;
  }
  return `{${text}}`;
}

module.exports = { encodeJson, encodeMembers, rawJson };
