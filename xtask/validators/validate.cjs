// Reads lines of `[schema file, JSON text]`, and prints the verdict of Ajv in strict mode on each.
const { readFileSync } = require("node:fs");
// @ts-expect-error The step that runs this installs Ajv, so it has no types here.
const Ajv = require("ajv/dist/2020");

const ajv = new Ajv({ strict: true });
/** @type {Map<string, (value: unknown) => boolean>} */
const validators = new Map();

for (const line of readFileSync(0, "utf8").trimEnd().split("\n")) {
  const [file, text] = JSON.parse(line);
  const isValid = validators.get(file) ?? ajv.compile(JSON.parse(readFileSync(file, "utf8")));
  validators.set(file, isValid);
  console.log(String(isValid(JSON.parse(text))));
}
