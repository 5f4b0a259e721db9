// A stdio server on @modelcontextprotocol/server, for every protocol version. The argument is the evidence root.
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { auditTransport } from "auditline";
import { registerTools } from "./tools.mjs";

serveStdio(() => registerTools(new McpServer({ name: "sdk2", version: "1.0.0" })), {
  transport: auditTransport(new StdioServerTransport(), process.argv[2]),
});
