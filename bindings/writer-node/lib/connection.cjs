// Holds each message of one transport until the core has recorded it.
"use strict";

const { setImmediate: waitForImmediate } = require("node:timers/promises");
const { encodeCallContext, getHttpRequest } = require("./context.cjs");
const { convertNativeError, describeException } = require("./errors.cjs");
const { encodeJson } = require("./json.cjs");
const { OrderedQueue } = require("./queue.cjs");
const { Run, runStorage } = require("./run.cjs");

/** @import { Transport, TransportOptions } from "./index.cjs" */
/** @import { NativeConnection, NativeRun } from "./native.cjs" */

/**
 * The core sees every message, but only one with such a method, or a response after one, waits for it. The rest
 * stay synchronous, because the SDK derives an HTTP status from whether an error is sent during dispatch.
 */
const RECORDED_METHOD = /call|task|resources.*read|prompts.*get/i;
/** The requests that are runs. */
const CALL_METHODS = ["tools/call", "resources/read", "prompts/get"];
/** The requests that lead to a record of a session or a definition. */
const SESSION_METHODS = ["initialize", "tools/list", "prompts/list"];

const INTERNAL_ERROR = { code: -32603, message: "Internal error" };
const DROPPED_CALL_EXCEPTION = { type: "InvalidRequest", message: "the transport dropped the message without a reply" };

class AuditedConnection {
  #native;
  #transport;
  #options;
  #sendToClient;
  #inbound = new OrderedQueue();
  #outbound = new OrderedQueue();
  #mayHaveRuns = false;
  #hasSession = false;
  /** @type {Buffer | undefined} The stdio line that is being parsed, until its message is received. */
  #currentLine;
  /** @type {Promise<unknown> | undefined} */
  #closeOperation;

  /**
   * @param {NativeConnection} native
   * @param {Transport} transport
   * @param {TransportOptions} options
   */
  constructor(native, transport, options) {
    this.#native = native;
    this.#transport = transport;
    this.#options = options;
    this.#sendToClient = transport.send.bind(transport);
  }

  /**
   * Passes a client's message to `deliver`, unless it is a call that must not run.
   * @param {any} message
   * @param {unknown} extra
   * @param {(message: any) => void} deliver
   */
  receive(message, extra, deliver) {
    const text = this.#currentLine ?? encodeJson(message);
    this.#currentLine = undefined;
    this.#openSession(extra);
    const method = Array.isArray(message) ? "tools/call" : message?.method;
    /** @type {Promise<NativeRun | string | null> | undefined} */
    let admission;
    if (method !== undefined && RECORDED_METHOD.test(typeof method === "string" ? method : encodeJson(method))) {
      admission = this.#admit(text, message, extra);
    } else {
      const context = SESSION_METHODS.includes(method) ? this.#encodeContext(message, extra) : undefined;
      this.#native.receiveDetached(text, context);
    }
    this.#enqueueInbound(admission, (result) => {
      if (typeof result === "string") return this.#sendRefusal(result);
      const run = result ? new Run(result) : undefined;
      runStorage.run(run, deliver, bindToRun(message, run));
    });
  }

  /**
   * Gives `receive` the exact text of a stdio line, and records a call that the transport rejects.
   * @param {Buffer} line
   * @param {() => void} parseLine
   */
  receiveLine(line, parseLine) {
    this.#currentLine = line;
    parseLine();
    if (this.#currentLine === undefined) return;
    this.#currentLine = undefined;
    const message = parseJson(line);
    if (!CALL_METHODS.includes(message?.method)) return;
    this.#openSession(undefined);
    this.#enqueueInbound(this.#admit(line, message, undefined, DROPPED_CALL_EXCEPTION), () => {});
  }

  /**
   * @param {any} message
   * @param {unknown[]} sendArguments
   * @returns {Promise<void>}
   */
  send(message, sendArguments) {
    const recording = this.#recordServerMessage(message);
    return this.#outbound.enqueue(recording, () => this.#sendToClient(message, ...sendArguments));
  }

  /**
   * Closes the transport after the messages that it would already have handled without auditing.
   * @param {() => Promise<void>} closeTransport
   */
  async close(closeTransport) {
    if (!this.#inbound.isEmpty) {
      await this.#inbound.waitForTasks();
      // A tool that does no I/O replies before the next turn of the event loop.
      await waitForImmediate();
    }
    if (!this.#outbound.isEmpty) await this.#outbound.waitForTasks();
    await closeTransport();
    await this.#inbound.waitForTasks();
    await this.#closeOperation;
  }

  /**
   * Ends the open calls and calls `notifyServer`, after the messages that preceded the close.
   * @param {() => void} notifyServer
   */
  handleClose(notifyServer) {
    this.#enqueueInbound(undefined, () => {
      this.#closeOperation = this.#native.close().catch(this.#reportNativeError);
      notifyServer();
    });
  }

  /**
   * An HTTP transport without a session id serves one request, so its runs carry the session of the process.
   * @param {unknown} extra
   */
  #openSession(extra) {
    if (this.#hasSession || (this.#transport.sessionId === undefined && getHttpRequest(extra))) return;
    this.#hasSession = true;
    this.#native.openSession();
  }

  /**
   * Encodes the context of a request that is not a call, without calling an option's function.
   * @param {any} message
   * @param {unknown} extra
   */
  #encodeContext(message, extra) {
    const { actor, server } = this.#options;
    const options = { actor: typeof actor === "function" ? undefined : actor, server };
    return encodeCallContext(options, message, extra, this.#transport.sessionId);
  }

  /**
   * Resolves to the run of a call, to the error lines that replace it, or to null. Never rejects.
   * @param {string | Buffer} text
   * @param {any} message
   * @param {unknown} extra
   * @param {{ type: string, message: string }} [rejection] Ends the call as soon as it is recorded.
   */
  #admit(text, message, extra, rejection) {
    this.#mayHaveRuns = true;
    /** @param {unknown} error */
    const refuse = (error) => {
      this.#reportNativeError(error);
      return message.id === undefined ? "" : encodeJson({ jsonrpc: "2.0", id: message.id, error: INTERNAL_ERROR });
    };
    const { sessionId } = this.#transport;
    const constantOptions = { server: this.#options.server };
    const options = CALL_METHODS.includes(message.method) ? this.#options : constantOptions;
    try {
      return this.#native.receive(text, encodeCallContext(options, message, extra, sessionId, rejection)).catch(refuse);
    } catch (error) {
      // `actor` or `fields` failed, so the call is recorded without them and ends at once.
      this.#reportNativeError(error);
      const exception = describeException(convertNativeError(error));
      const context = encodeCallContext(constantOptions, message, extra, sessionId, exception);
      return this.#native.receive(text, context).catch(refuse);
    }
  }

  /**
   * Returns a promise if the message must wait for a record. It never rejects.
   * @param {any} message
   */
  #recordServerMessage(message) {
    let text;
    try {
      text = JSON.stringify(message);
    } catch (error) {
      // The transport fails in the same way, so the client gets no reply.
      if (message.method !== undefined) return undefined;
      return this.#native.raise(encodeJson(message.id), describeException(error)).catch(this.#reportNativeError);
    }
    if (message.method === undefined ? this.#mayHaveRuns : RECORDED_METHOD.test(message.method)) {
      return this.#native.send(text).catch(this.#reportNativeError);
    }
    this.#native.sendDetached(text);
    return undefined;
  }

  /** @param {string} lines */
  #sendRefusal(lines) {
    for (const line of lines.split("\n").filter(Boolean)) {
      this.#outbound.enqueue(undefined, async () => this.#sendToClient(JSON.parse(line))).catch(this.#reportError);
    }
  }

  /**
   * A deferred task has no caller to throw to, so its exception goes to `onerror`.
   * @template T
   * @param {Promise<T> | undefined} precondition
   * @param {(value: T | undefined) => void} task
   */
  #enqueueInbound(precondition, task) {
    const result = this.#inbound.enqueue(precondition, task);
    if (result instanceof Promise) result.catch(this.#reportError);
  }

  /** @param {any} error */
  #reportError = (error) => {
    try {
      this.#transport.onerror?.(error);
    } catch (handlerError) {
      // The queues must keep running.
      process.nextTick(() => {
        throw handlerError;
      });
    }
  };

  /** @param {unknown} error */
  #reportNativeError = (error) => this.#reportError(convertNativeError(error));
}

/**
 * Returns a copy of `message` that makes `run` current for the code that reads its `method`.
 *
 * `serveStdio` queues messages and dispatches them from one loop. Without this, a queued call would inherit the
 * asynchronous context, and so the run, of the message that started the loop.
 * @param {any} message
 * @param {Run | undefined} run
 */
function bindToRun(message, run) {
  let method = message?.method;
  if (method === undefined) return message;
  return {
    ...message,
    get method() {
      if (runStorage.getStore() !== run) runStorage.enterWith(run);
      return method;
    },
    set method(value) {
      method = value;
    },
  };
}

/**
 * Returns undefined if `line` is not JSON.
 * @param {Buffer} line
 */
function parseJson(line) {
  try {
    return JSON.parse(line.toString());
  } catch {
    return undefined;
  }
}

module.exports = { AuditedConnection };
