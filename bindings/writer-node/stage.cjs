// Prepares this directory for `npm pack`: copies the licences, and the addon that Cargo built for this platform.
// Usage: node stage.cjs [ADDON]
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { getAddonPath } = require("./lib/native.cjs");

for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) {
  fs.copyFileSync(path.join(__dirname, "..", "..", licence), path.join(__dirname, licence));
}
if (process.argv[2] !== undefined) fs.cpSync(process.argv[2], getAddonPath());
