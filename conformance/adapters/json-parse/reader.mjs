// A naive `JSON.parse` reader. It implements the reader protocol, and is expected to fail the suite.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

/** @param {{path: string, set: object}} request */
function readLines({ path, set }) {
  const lines = [];
  for (const [index, text] of readFileSync(path, "utf8").split("\n").entries()) {
    if (!text.trim()) continue;
    try {
      lines.push({ line: index + 1, class: "record", json: JSON.stringify({ ...JSON.parse(text), ...set }) });
    } catch (error) {
      lines.push({ line: index + 1, class: "not-json", message: String(error) });
    }
  }
  return lines;
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const reply = request.op === "hello" ? { name: "JSON.parse" } : { lines: readLines(request) };
  console.log(JSON.stringify({ id: request.id, ok: true, ...reply }));
}
