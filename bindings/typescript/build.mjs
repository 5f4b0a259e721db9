// Generates the types from schema/v1, and compiles the package. npm runs this as the `prepare`
// script: before it packs this directory, and when it installs from it.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const KINDS = ["tool-event", "security-event", "snapshot", "checkpoint", "span"];
const REPOSITORY = "../..";

const load = createRequire(import.meta.url);
process.chdir(fileURLToPath(new URL(".", import.meta.url)));

/** @param {string} message */
function exitWithError(message) {
  console.error(`cannot build auditline-records: ${message}`);
  process.exit(1);
}

function checkPrerequisites() {
  if (!fs.existsSync(`${REPOSITORY}/schema/v1`)) {
    exitWithError(`${REPOSITORY}/schema/v1 does not exist; build in a full checkout of auditline`);
  }
  const { version, dependencies, devDependencies } = load("./package.json");
  const workspaceVersion = /^version = "(.+)"/m.exec(fs.readFileSync(`${REPOSITORY}/Cargo.toml`, "utf8"))?.[1];
  if (version !== workspaceVersion) {
    exitWithError(`package.json has version ${version}; expected ${workspaceVersion}, as in Cargo.toml`);
  }
  // `npm install DIRECTORY` only links the directory, and installs none of its dependencies.
  for (const name of Object.keys({ ...dependencies, ...devDependencies })) {
    if (!load.resolve.paths(name)?.some((directory) => fs.existsSync(`${directory}/${name}`))) {
      exitWithError(`${name} is not installed; run \`npm install\` in ${process.cwd()} first`);
    }
  }
}

/**
 * Types numeric fields as `JsonNumber`. The default, `number`, cannot represent a span's nanoseconds.
 * @param {string} _key
 * @param {any} schema
 */
function widenNumber(_key, schema) {
  const isNumber = ["integer", "number"].includes(schema?.type) && !("const" in schema);
  return isNumber ? { ...schema, tsType: "JsonNumber" } : schema;
}

async function generateSources() {
  const { compile } = load("json-schema-to-typescript");
  const bannerComment = 'import type { JsonNumber } from "../number.js";';
  /** @type {Record<string, object>} */
  const schemas = {};
  fs.mkdirSync("src/generated");
  for (const kind of KINDS) {
    const text = fs.readFileSync(`${REPOSITORY}/schema/v1/${kind}.schema.json`, "utf8");
    schemas[kind] = JSON.parse(text);
    fs.writeFileSync(`src/generated/${kind}.ts`, await compile(JSON.parse(text, widenNumber), kind, { bannerComment }));
  }
  const source = `export const schemas: Record<string, object> = ${JSON.stringify(schemas, null, 2)};\n`;
  fs.writeFileSync("src/generated/schemas.ts", source);
}

checkPrerequisites();
for (const directory of ["dist", "src/generated"]) fs.rmSync(directory, { recursive: true, force: true });
await generateSources();
execFileSync(process.execPath, [load.resolve("typescript/bin/tsc")], { stdio: "inherit" });
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) fs.copyFileSync(`${REPOSITORY}/${licence}`, licence);
