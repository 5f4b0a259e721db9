// What a transport and its options add to a call: the actor, the fields, and the credentials to redact.
"use strict";

const { createInputError } = require("./errors.cjs");
const { encodeMembers } = require("./json.cjs");

/** @import { CallRequest, PerRequest, RequestExtra, TransportOptions } from "./index.cjs" */

/**
 * Encodes the options that do not depend on a request.
 * @param {TransportOptions} options
 */
function encodeConstantContext({ actor, fields, server }) {
  return encodeMembers({
    actor: typeof actor === "function" ? undefined : actor,
    fields: typeof fields === "function" ? undefined : fields,
    server,
  });
}

/**
 * SDK 2 has `request`, with a Headers object. SDK 1 has `requestInfo`, with a plain one.
 * @param {any} messageExtra The second argument of `onmessage`.
 */
function getHttpRequest(messageExtra) {
  return messageExtra?.request ?? messageExtra?.requestInfo;
}

/**
 * Throws what an option's function throws.
 * @param {TransportOptions} options
 * @param {CallRequest} request
 * @param {any} messageExtra The second argument of `onmessage`.
 * @param {string | undefined} sessionId
 * @param {{ type: string, message: string }} [rejection]
 */
function encodeCallContext(options, request, messageExtra, sessionId, rejection) {
  const httpRequest = getHttpRequest(messageExtra);
  const rawHeaders = httpRequest?.headers ?? {};
  const headers = Symbol.iterator in rawHeaders ? Object.fromEntries(rawHeaders) : rawHeaders;
  const authInfo = messageExtra?.authInfo;
  const extra = { headers, authInfo, sessionId };
  return encodeMembers({
    actor: evaluateOption("actor", options.actor, request, extra),
    fields: evaluateOption("fields", options.fields, request, extra),
    server: options.server,
    protocol_version: headers["mcp-protocol-version"],
    // A session id is a credential, which its header's name does not show.
    unrecorded: messageExtra && { headers, url: httpRequest?.url, token: [authInfo?.token, sessionId] },
    rejection,
  });
}

/**
 * @param {string} name
 * @param {PerRequest<unknown>} option
 * @param {CallRequest} request
 * @param {RequestExtra} extra
 */
function evaluateOption(name, option, request, extra) {
  const value = typeof option === "function" ? option(request, extra) : option;
  if (typeof value?.then === "function") {
    // The call fails here, so a later rejection must not also crash the process.
    value.then(undefined, () => {});
    throw createInputError(`the \`${name}\` function returned a promise; it must be synchronous`);
  }
  return value;
}

module.exports = { encodeCallContext, encodeConstantContext, getHttpRequest };
