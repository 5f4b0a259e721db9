// Ledger appends and snapshot objects. Both are synced to disk before the function returns.

import { createHash, randomUUID } from "node:crypto";
import fs from "node:fs";
import { dirname, join } from "node:path";

const LINE_FEED = 0x0a;

/**
 * Appends a line in one write, so that lines from other processes cannot interleave with it.
 * @param {string} path
 * @param {string} line
 */
export function appendLine(path, line) {
  writeAndSync(path, "a+", (file) => `${endsWithTornLine(file) ? "\n" : ""}${line}\n`);
}

/**
 * Stores bytes under their digest, unless that object already exists.
 * @param {string} directory The tree's `snapshot` directory.
 * @param {Buffer} bytes
 */
export function storeObject(directory, bytes) {
  const sha256 = createHash("sha256").update(bytes).digest("hex");
  const path = join(directory, "objects", `${sha256}.do`);
  const reused = fs.existsSync(path);
  if (!reused) {
    // Written to a temporary file and renamed, so that no partial object is visible.
    const tempPath = join(directory, `.${randomUUID()}.tmp`);
    writeAndSync(tempPath, "wx", () => bytes);
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    fs.renameSync(tempPath, path);
  } else if (!fs.readFileSync(path).equals(bytes)) {
    throw new Error(`${path} does not match its digest`);
  }
  return { path, sha256, reused };
}

/**
 * Writes to a file that only its owner can read, and syncs it.
 * @param {string} path
 * @param {string} flags
 * @param {(file: number) => string | Buffer} content
 */
function writeAndSync(path, flags, content) {
  fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const file = fs.openSync(path, flags, 0o600);
  try {
    fs.writeFileSync(file, content(file));
    fs.fsyncSync(file);
  } finally {
    fs.closeSync(file);
  }
}

/**
 * Whether a crash left the last line without its line feed.
 * @param {number} file
 */
function endsWithTornLine(file) {
  const { size } = fs.fstatSync(file);
  const last = Buffer.alloc(1);
  return size > 0 && fs.readSync(file, last, 0, 1, size - 1) === 1 && last[0] !== LINE_FEED;
}
