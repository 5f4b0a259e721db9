// The writer protocol (docs/writer-protocol.md) over the package's public API.
import { createRequire } from "node:module";
import { Writer, rawJson } from "auditline";

const { version } = createRequire(import.meta.url)("auditline/package.json");
const CAPABILITIES = ["clock", "security", "snapshot", "threads"];

let writer;
let nowUs;
const runs = new Map();

/** Returns the texts of an array's items, or of an object's keys and values in turn. */
function splitContainer(text) {
  const parts = [];
  let depth = 0;
  let start = text.search(/[[{]/) + 1;
  for (let index = start; depth >= 0; index++) {
    const character = text[index];
    if (character === '"') {
      while (text[++index] !== '"') if (text[index] === "\\") index++;
    } else if (character === "[" || character === "{") depth++;
    else if (character === "]" || character === "}") depth--;
    if (depth < 0 || (depth === 0 && (character === "," || character === ":"))) {
      parts.push(text.slice(start, index).trim());
      start = index + 1;
    }
  }
  return parts.filter(Boolean);
}

/** Returns the exact text of a member, since a double cannot hold every number that the suite sends. */
function getRawMember(text, key) {
  const parts = splitContainer(text);
  const keyIndex = parts.findIndex((part, index) => index % 2 === 0 && JSON.parse(part) === key);
  return keyIndex === -1 ? undefined : rawJson(parts[keyIndex + 1]);
}

async function handleRequest(text) {
  const request = JSON.parse(text);
  const run = runs.get(request.call);
  // Each method reads the clock before it returns its promise, so lanes do not interfere.
  nowUs = request.now_us;
  switch (request.op) {
    case "open":
      await writer?.close().catch((error) => console.error(error.message));
      runs.clear();
      writer = new Writer(request.root, { clock: () => nowUs });
      return { name: "auditline-node", version, capabilities: CAPABILITIES };
    case "start": {
      const started = writer.start(request.tool, getRawMember(text, "arguments"), {
        client: getRawMember(text, "client"),
        protocolVersion: request.protocol_version,
        requestId: getRawMember(text, "request_id"),
      });
      runs.set(request.call, await started);
      return {};
    }
    case "security":
      await run.security({
        decision: request.decision,
        stage: request.stage,
        riskType: request.risk_type,
        executed: request.executed,
        findings: request.findings?.map((finding) => ({ ...finding, ruleId: finding.rule_id })),
        sourcePath: request.source_path,
        sourceSha256: request.source_sha256,
      });
      return {};
    case "snapshot":
      await run.snapshot(request.path);
      return {};
    case "finish":
      await run.finish({
        outcome: request.outcome,
        isError: request.is_error,
        error: request.error,
        artifacts: getRawMember(text, "artifacts"),
      });
      runs.delete(request.call);
      return {};
    case "parallel": {
      const lanes = splitContainer(getRawMember(text, "lanes").text).map(async (lane) => {
        for (const step of splitContainer(lane)) await handleRequest(step);
      });
      await Promise.allSettled(lanes);
      await Promise.all(lanes);
      return {};
    }
    default:
      throw new Error(`unknown op ${request.op}`);
  }
}

let partialLine = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = chunk.split("\n");
  lines[0] = partialLine + lines[0];
  partialLine = lines.pop();
  for (const line of lines) {
    const reply = await handleRequest(line).then(
      (members) => ({ ok: true, ...members }),
      (error) => ({ ok: false, error: error.message }),
    );
    console.log(JSON.stringify({ id: JSON.parse(line).id, ...reply }));
  }
}
