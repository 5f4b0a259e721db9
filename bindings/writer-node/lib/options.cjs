// Validates option objects and paths, and converts them for the core.
"use strict";

const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { createInputError } = require("./errors.cjs");
const { encodeMembers } = require("./json.cjs");

/** @import { CommonOptions, Actor } from "./index.cjs" */

const COMMON_OPTION_KEYS = ["sync", "redactKeys", "redactPatterns", "argumentValues", "actor"];

/**
 * Rejects an unknown key, because a misspelled `redactKeys` would leak what it names.
 * @param {string} parameterName
 * @param {unknown} options
 * @param {readonly string[]} allowedKeys
 */
function validateKeys(parameterName, options, allowedKeys) {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw createInputError(`\`${parameterName}\` must be an object`);
  }
  const unknownKey = Object.keys(options).find((key) => !allowedKeys.includes(key));
  if (unknownKey !== undefined) {
    throw createInputError(
      `\`${parameterName}\` has the unknown key \`${unknownKey}\`; expected one of ${allowedKeys.join(", ")}`,
    );
  }
}

/**
 * Returns an absolute path, so that a later `process.chdir` has no effect.
 * @param {string} parameterName
 * @param {unknown} value
 */
function resolvePath(parameterName, value) {
  if (value instanceof URL) return fileURLToPath(value);
  if (typeof value !== "string" || value === "") {
    throw createInputError(`\`${parameterName}\` must be a non-empty string or a file URL`);
  }
  return path.resolve(value);
}

/**
 * The core expands a leading `~`, and rejects a variable that no shell expanded.
 * @param {unknown} root
 */
function resolveRoot(root) {
  return typeof root === "string" && /^~|[$%]/.test(root) ? root : resolvePath("root", root);
}

/**
 * @param {CommonOptions} options
 * @param {{ actor?: Actor | undefined, keep_content?: number | undefined, server_name?: string | undefined }} members
 */
function encodeAuditorOptions(options, members) {
  // The encoder would turn a RegExp into a pattern with literal slashes, which matches no secret.
  if (Array.isArray(options.redactPatterns) && options.redactPatterns.some((item) => typeof item !== "string")) {
    throw createInputError("`redactPatterns` must contain only strings; for a RegExp, pass its `source`");
  }
  return encodeMembers({
    sync: options.sync,
    redact_keys: options.redactKeys,
    redact_patterns: options.redactPatterns,
    argument_values: options.argumentValues,
    program: path.basename(process.argv[1] ?? process.execPath),
    ...members,
  });
}

module.exports = { COMMON_OPTION_KEYS, encodeAuditorOptions, resolvePath, resolveRoot, validateKeys };
