// A stdio server on @modelcontextprotocol/sdk. The argument is the evidence root.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { auditTransport } from "auditline";
import { registerTools } from "./tools.mjs";

const server = registerTools(new McpServer({ name: "sdk1", version: "1.0.0" }));
await server.connect(auditTransport(new StdioServerTransport(), process.argv[2]));
