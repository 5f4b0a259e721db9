// A Streamable HTTP server, which prints its URL: node http.mjs ROOT MODE
// MODE is `sessions` or `json` for @modelcontextprotocol/sdk, or `handler` for @modelcontextprotocol/server.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import * as sdk2 from "@modelcontextprotocol/server";
import { auditServer } from "auditline";
import { registerTools } from "./tools.mjs";

const [root, mode] = process.argv.slice(2);
const sessions = new Map();

function createAuditedServer(ServerClass) {
  return auditServer(registerTools(new ServerClass({ name: mode, version: "1.0.0" })), root);
}

async function handleInSession(request, response) {
  let transport = sessions.get(request.headers["mcp-session-id"]);
  if (!transport) {
    transport = new StreamableHTTPServerTransport({
      enableJsonResponse: mode === "json",
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (sessionId) => sessions.set(sessionId, transport),
    });
    await createAuditedServer(McpServer).connect(transport);
  }
  await transport.handleRequest(request, response);
}

const handler = sdk2.createMcpHandler(() => createAuditedServer(sdk2.McpServer));
const server = createServer(mode === "handler" ? toNodeHandler(handler) : handleInSession);
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/mcp`));
