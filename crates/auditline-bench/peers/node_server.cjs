// A stdio server with one tool that does nothing. With ROOT, its transport is audited.
// Usage: node node_server.cjs [ROOT]
"use strict";

// The benchmark installs these packages, so the type checker cannot resolve them.
const load = require;
const { McpServer } = load("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = load("@modelcontextprotocol/sdk/server/stdio.js");
const { auditTransport } = load("auditline");
const { z } = load("zod");

/** @param {{ text: string }} input */
function echo({ text }) {
  return { content: [{ type: "text", text }] };
}

const root = process.argv[2];
const server = new McpServer({ name: "bench", version: "1" });
server.registerTool("echo", { inputSchema: z.object({ text: z.string() }) }, echo);
const transport = new StdioServerTransport();
server.connect(root === undefined ? transport : auditTransport(transport, root));
