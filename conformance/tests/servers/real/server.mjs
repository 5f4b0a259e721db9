// A server on the official TypeScript SDK that audits itself with the Node writer.
// Usage: node server.mjs ROOT NODE_MODULES

import { createRequire } from "node:module";
import { resolve } from "node:path";

import { Run } from "../../../adapters/node/audit.mjs";

const [root, nodeModules] = process.argv.slice(2);
const require = createRequire(resolve(nodeModules));
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");

const server = new McpServer({ name: "node-writer", version: "1" });
server.registerTool("ping", {}, () => ({ content: [] }));
const transport = new StdioServerTransport();
await server.connect(transport);

const dispatch = transport.onmessage;
const send = transport.send.bind(transport);
const runs = new Map();

function finishRun(id, ending) {
  runs.get(id)?.finish(ending, Date.now() * 1000);
  runs.delete(id);
}

// The transport delivers a message before its `params` are validated, so `Run` gets malformed calls.
transport.onmessage = (message) => {
  const { id, method, params } = message;
  if (method === "notifications/cancelled") finishRun(params.requestId, { outcome: "raised" });
  if (method === "tools/call" && id !== undefined) {
    const call = { tool: params?.name, arguments: params?.arguments, request_id: id };
    try {
      runs.set(id, new Run(root, call, Date.now() * 1000));
    } catch {
      return send({ jsonrpc: "2.0", id, error: { code: -32603, message: "cannot audit the call" } });
    }
  }
  return dispatch(message);
};

transport.send = (message) => {
  const { id, result } = message;
  finishRun(id, result ? { outcome: "returned", is_error: !!result.isError } : { outcome: "raised" });
  return send(message);
};
