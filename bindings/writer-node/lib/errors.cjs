// The package's exception, and the recorded form of a user's exception.
"use strict";

const { types } = require("node:util");

/** @import { AuditErrorCode } from "./index.cjs" */

class AuditError extends Error {
  /**
   * @param {AuditErrorCode} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}
AuditError.prototype.name = "AuditError";

/** @type {Record<string, AuditErrorCode | undefined>} */
const CODES_BY_NATIVE_STATUS = {
  GenericFailure: "ERR_AUDIT_WRITE",
  InvalidArg: "ERR_AUDIT_INVALID_INPUT",
  Closing: "ERR_AUDIT_INVALID_STATE",
};

/** A message of the core about invalid input starts with the key, in snake case. */
const QUOTED_KEY = /^`\w+/;

/**
 * Converts an exception of the native addon to an `AuditError`, and returns any other unchanged.
 * @param {any} error
 * @returns {Error}
 */
function convertNativeError(error) {
  const code = CODES_BY_NATIVE_STATUS[error?.code];
  return code === undefined ? error : new AuditError(code, error.message.replace(QUOTED_KEY, convertToCamelCase));
}

/** @param {string} key */
function convertToCamelCase(key) {
  return key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
}

/** @param {string} message */
function createInputError(message) {
  return new AuditError("ERR_AUDIT_INVALID_INPUT", message);
}

/**
 * Returns the type and message to record for any thrown value. Never throws.
 * @param {any} error
 * @returns {{ type: string, message: string }}
 */
function describeException(error) {
  try {
    if (typeof error !== "object" || error === null) return { type: "Error", message: String(error) };
    const isError = types.isNativeError(error) || error instanceof Error;
    // A subclass inherits the name "Error" unless it sets its own.
    const type = isError && error.name === "Error" ? error.constructor.name : isError ? error.name : error.type;
    return { type: String(type ?? error.name ?? "") || "Error", message: String(error.message ?? "") };
  } catch {
    return { type: "Error", message: "the thrown value cannot be read" };
  }
}

module.exports = { AuditError, convertNativeError, createInputError, describeException };
