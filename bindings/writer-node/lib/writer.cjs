// The plain writer, for calls that no MCP transport carries.
"use strict";

const { convertNativeError, createInputError, describeException } = require("./errors.cjs");
const { encodeMembers } = require("./json.cjs");
const { getAddon } = require("./native.cjs");
const { COMMON_OPTION_KEYS, encodeAuditorOptions, resolveRoot, validateKeys } = require("./options.cjs");
const { Run, callNative, readClock, runStorage } = require("./run.cjs");

/** @import { Ending, StartOptions, WriterOptions } from "./index.cjs" */

const WRITER_OPTION_KEYS = [...COMMON_OPTION_KEYS, "clock"];
const START_OPTION_KEYS = ["client", "protocolVersion", "requestId", "interface", "actor", "fields", "unrecorded"];

class Writer {
  #auditor;
  #clock;

  /**
   * @param {string | URL} root
   * @param {WriterOptions} options
   */
  constructor(root, options = {}) {
    validateKeys("options", options, WRITER_OPTION_KEYS);
    if (options.clock !== undefined && typeof options.clock !== "function") {
      throw createInputError("`clock` must be a function");
    }
    this.#clock = options.clock;
    const { NativeAuditor } = getAddon();
    try {
      this.#auditor = new NativeAuditor(resolveRoot(root), encodeAuditorOptions(options, { actor: options.actor }));
    } catch (error) {
      throw convertNativeError(error);
    }
  }

  /**
   * @param {string} tool
   * @param {unknown} [args]
   * @param {StartOptions} options
   */
  async start(tool, args, options = {}) {
    validateKeys("options", options, START_OPTION_KEYS);
    const text = encodeMembers({
      tool,
      arguments: args,
      client: options.client,
      protocol_version: options.protocolVersion,
      request_id: options.requestId,
      interface: options.interface,
      actor: options.actor,
      fields: options.fields,
      unrecorded: options.unrecorded,
      now_us: readClock(this.#clock),
    });
    return new Run(await callNative(() => this.#auditor.start(text)), this.#clock);
  }

  /**
   * @template T
   * @param {string} tool
   * @param {unknown} args
   * @param {(run: Run) => T} callback
   * @param {StartOptions} [options]
   */
  async record(tool, args, callback, options) {
    if (typeof callback !== "function") throw createInputError("`callback` must be a function");
    const run = await this.start(tool, args, options);
    /** @type {Ending} */
    let ending = {};
    try {
      const result = await runStorage.run(run, callback, run);
      ending = { isError: /** @type {any} */ (result)?.isError === true };
      return result;
    } catch (error) {
      ending = { error: describeException(error) };
      throw error;
    } finally {
      // The tool has run, so its outcome stands. Either the callback finished the run itself, or the core holds
      // the event, warns and retries.
      await run.finish(ending).catch((error) => {
        if (error?.code !== "ERR_AUDIT_INVALID_STATE" && error?.code !== "ERR_AUDIT_WRITE") throw error;
      });
    }
  }

  async close() {
    await callNative(() => this.#auditor.close());
  }
}

module.exports = { Writer };
