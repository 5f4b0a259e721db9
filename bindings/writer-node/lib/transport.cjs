// Installs an `AuditedConnection` on a transport.
//
// The transport is modified in place, not wrapped. It keeps its class and optional members, which the SDK detects,
// and no reference to it bypasses the trail.
"use strict";

const path = require("node:path");
const { AuditedConnection } = require("./connection.cjs");
const { encodeConstantContext } = require("./context.cjs");
const { AuditError, convertNativeError, createInputError } = require("./errors.cjs");
const { getAddon } = require("./native.cjs");
const { COMMON_OPTION_KEYS, encodeAuditorOptions, resolveRoot, validateKeys } = require("./options.cjs");
const { interceptLines } = require("./stdio.cjs");

/** @import { Server, Transport, TransportOptions } from "./index.cjs" */
/** @import { NativeAuditor } from "./native.cjs" */

const TRANSPORT_OPTION_KEYS = [...COMMON_OPTION_KEYS, "fields", "keepContent", "server", "serverName"];

/** @type {Map<string, NativeAuditor>} By root and options. The actor and fields belong to a call, not to this key. */
const sharedAuditors = new Map();
const auditedObjects = new WeakSet();

/**
 * @template {Transport} T
 * @param {T} transport
 * @param {string | URL} root
 * @param {TransportOptions} options
 */
function auditTransport(transport, root, options = {}) {
  if (typeof transport?.send !== "function" || typeof transport.close !== "function") {
    throw createInputError("`transport` must be an MCP transport, with the methods `send` and `close`");
  }
  installConnection(transport, getSharedAuditor(root, options), { ...options });
  return transport;
}

/**
 * @template {Server} T
 * @param {T} server
 * @param {string | URL} root
 * @param {TransportOptions} options
 */
function auditServer(server, root, options = {}) {
  // An McpServer connects through its `server`, which users can also connect directly.
  const protocol = /** @type {any} */ (server)?.server ?? server;
  if (typeof protocol?.connect !== "function") {
    throw createInputError("`server` must be an MCP server, with the method `connect`");
  }
  if (protocol.transport !== undefined) {
    throw new AuditError("ERR_AUDIT_INVALID_STATE", "`server` is already connected; call auditServer before `connect`");
  }
  const auditor = getSharedAuditor(root, options);
  markAudited("server", protocol);
  const { name, version } = protocol._serverInfo ?? {};
  const connectionOptions = { ...options, server: options.server ?? (name ? { name, version } : undefined) };
  const connect = protocol.connect.bind(protocol);
  protocol.connect = async (/** @type {Transport} */ transport, /** @type {unknown[]} */ ...rest) => {
    installConnection(transport, auditor, connectionOptions);
    return connect(transport, ...rest);
  };
  return server;
}

/**
 * Validates the options, and returns the one auditor of `root` with those options.
 * @param {string | URL} root
 * @param {TransportOptions} options
 */
function getSharedAuditor(root, options) {
  validateKeys("options", options, TRANSPORT_OPTION_KEYS);
  const resolvedRoot = resolveRoot(root);
  const members = { keep_content: options.keepContent, server_name: options.serverName };
  const optionsText = encodeAuditorOptions(options, members);
  const key = optionsText + path.resolve(resolvedRoot);
  const addon = getAddon();
  try {
    addon.validateContext(encodeConstantContext(options));
    const auditor = sharedAuditors.get(key) ?? new addon.NativeAuditor(resolvedRoot, optionsText);
    sharedAuditors.set(key, auditor);
    return auditor;
  } catch (error) {
    throw convertNativeError(error);
  }
}

/**
 * @param {string} parameterName
 * @param {object} object
 */
function markAudited(parameterName, object) {
  if (auditedObjects.has(object)) {
    const message = `\`${parameterName}\` is already audited, so each call would be recorded twice`;
    throw new AuditError("ERR_AUDIT_INVALID_STATE", message);
  }
  auditedObjects.add(object);
}

/**
 * @param {Transport} transport
 * @param {NativeAuditor} auditor
 * @param {TransportOptions} options
 */
function installConnection(transport, auditor, options) {
  markAudited("transport", transport);
  const connection = new AuditedConnection(auditor.connect(), transport, options);
  const close = transport.close.bind(transport);
  transport.close = () => connection.close(close);
  transport.send = (message, ...rest) => connection.send(message, rest);
  interceptHandler(transport, "onclose", (handler) => connection.handleClose(() => handler?.call(transport)), true);
  interceptHandler(transport, "onmessage", (handler, message, extra) =>
    connection.receive(message, extra, (delivered) => handler?.call(transport, delivered, extra)),
  );
  interceptLines(transport, (line, parseLine) => connection.receiveLine(line, parseLine));
}

/**
 * Routes the calls of the handler `transport[name]`, and of each one assigned later, through `intercept`.
 * @param {any} transport
 * @param {"onclose" | "onmessage"} name
 * @param {(handler: Function | undefined, ...handlerArguments: any[]) => void} intercept
 * @param {boolean} interceptsWithoutHandler Otherwise the property stays undefined, so a transport can queue messages.
 */
function interceptHandler(transport, name, intercept, interceptsWithoutHandler = false) {
  const initialHandler = transport[name];
  // Node's HTTP transport has accessors that delegate to an inner transport.
  const inheritedSetter = transport.__lookupSetter__?.(name);
  /** @type {Function | undefined} */
  let currentInterceptor;
  Object.defineProperty(transport, name, {
    configurable: true,
    enumerable: true,
    get: () => currentInterceptor,
    set(handler) {
      // The SDK's handler calls the one that it replaced, which must not intercept the same event again.
      /** @type {(...handlerArguments: unknown[]) => void} */
      const interceptor = (...handlerArguments) =>
        interceptor === currentInterceptor
          ? intercept(handler, ...handlerArguments)
          : handler?.apply(transport, handlerArguments);
      currentInterceptor = handler || interceptsWithoutHandler ? interceptor : undefined;
      inheritedSetter?.call(transport, currentInterceptor);
    },
  });
  transport[name] = initialHandler;
}

module.exports = { auditServer, auditTransport };
