// Loads the native addon of this platform, at first use.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

/** @import { Snapshot } from "./index.cjs" */

/**
 * The classes of `src/`. Their string parameters are JSON text, except paths.
 * @typedef {object} NativeRun
 * @property {() => string} getId
 * @property {(verdict: string) => Promise<string>} security
 * @property {(path: string, nowUs: number | undefined) => Promise<Snapshot>} snapshot
 * @property {(ending: string) => Promise<void>} finish
 *
 * @typedef {object} NativeConnection
 * @property {() => void} openSession
 * @property {(message: string | Uint8Array, context?: string) => Promise<NativeRun | string | null>} receive
 * @property {(message: string | Uint8Array, context?: string) => void} receiveDetached
 * @property {(message: string) => Promise<void>} send
 * @property {(message: string) => void} sendDetached
 * @property {(requestId: string, exception: { type: string, message: string }) => Promise<void>} raise
 * @property {() => Promise<void>} close
 *
 * @typedef {object} NativeAuditor
 * @property {(call: string) => Promise<NativeRun>} start
 * @property {() => NativeConnection} connect
 * @property {() => Promise<void> | null} close
 *
 * @typedef {object} Addon
 * @property {new (root: string, options: string) => NativeAuditor} NativeAuditor
 * @property {(context: string) => void} validateContext
 * @property {() => void} flushAll
 * @property {() => void} flushAllAtTeardown
 */

const NATIVE_DIRECTORY = path.join(__dirname, "..", "native");

/** @type {Addon | undefined} */
let addon;

function getAddon() {
  if (addon === undefined) {
    const loaded = loadAddon();
    process.on("exit", () => loaded.flushAll());
    loaded.flushAllAtTeardown();
    addon = loaded;
  }
  return addon;
}

function getPlatform() {
  return `${process.platform}-${process.arch}${isMusl() ? "-musl" : ""}`;
}

function getAddonPath() {
  return path.join(NATIVE_DIRECTORY, `${getPlatform()}.node`);
}

/** @returns {Addon} */
function loadAddon() {
  const file = getAddonPath();
  if (fs.existsSync(file)) return require(file);
  const files = fs.existsSync(NATIVE_DIRECTORY) ? fs.readdirSync(NATIVE_DIRECTORY) : [];
  const platforms = files.map((name) => path.basename(name, ".node")).join(", ");
  throw new Error(
    `auditline has no native addon for ${getPlatform()} in ${NATIVE_DIRECTORY}. ` +
      (platforms ? `It has addons for ${platforms}.` : 'If you use a bundler, mark "auditline" as external.'),
  );
}

/** Reads the process's own mappings, because a system may have both C libraries. */
function isMusl() {
  if (process.platform !== "linux") return false;
  try {
    return fs.readFileSync("/proc/self/maps", "latin1").includes("/ld-musl-");
  } catch {
    return fs.existsSync("/etc/alpine-release");
  }
}

module.exports = { getAddon, getAddonPath };
