// A reader protocol adapter: `auditline conformance --reader "node adapter.mjs"`.
import { createInterface } from "node:readline";
import { type Kind, read, stringify } from "auditline-records";

type Request = { id: number } & ({ op: "hello" } | { op: "read"; path: string; kind: Kind; set: object });

async function handleRequest(request: Request): Promise<object> {
  if (request.op === "hello") return { name: "auditline-records for TypeScript" };
  const lines = [];
  for await (const line of read(request.path, request.kind)) {
    if ("reason" in line) lines.push({ line: line.number, class: line.reason, message: line.message });
    else lines.push({ line: line.number, class: "record", json: stringify({ ...line.record, ...request.set }) });
  }
  return { lines };
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line) as Request;
  console.log(JSON.stringify({ id: request.id, ok: true, ...(await handleRequest(request)) }));
}
