// Compiled, not run. Each `@ts-expect-error` fails the compilation if its line is accepted.
import { NodeStreamableHTTPServerTransport } from "@modelcontextprotocol/node";
import { McpServer as McpServer1 } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport as StdioServerTransport1 } from "@modelcontextprotocol/sdk/server/stdio.js";
import * as webStandard from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { AuditError, Writer, auditServer, auditTransport, getCurrentRun, rawJson, type Run } from "auditline";

const implementation = { name: "notes", version: "1" };

await new McpServer1(implementation).connect(auditTransport(new StdioServerTransport1(), "trail"));
const httpTransport = auditTransport(new webStandard.WebStandardStreamableHTTPServerTransport(), "trail");
await httpTransport.handleRequest(new Request("http://127.0.0.1/"));
auditServer(new McpServer1(implementation), "trail").registerTool("tool", {}, () => ({ content: [] }));

await new McpServer(implementation).connect(auditTransport(new NodeStreamableHTTPServerTransport(), "trail"));
serveStdio(() => new McpServer(implementation), { transport: auditTransport(new StdioServerTransport(), "trail") });
createMcpHandler(() =>
  auditServer(new McpServer(implementation), new URL("file:///trail"), {
    actor: (_request, { authInfo }) => authInfo?.clientId,
    fields: (request, { headers }) => ({ tenant: headers["x-tenant"], tool: request.params?.name }),
  }),
);

const writer = new Writer("trail", { clock: () => 0, redactKeys: ["pin"] });
const run: Run = await writer.start("tool", rawJson("{}"), { requestId: 1n, actor: { id: "alice" } });
(await run.snapshot("a.do")).sizeBytes satisfies number;
(await writer.record("tool", {}, async ({ id }) => id)) satisfies string;
await getCurrentRun().security({ decision: "warning", stage: "guard", riskType: "shell", findings: [{ line: 1 }] });
await run.finish({ error: new Error() }).catch((error) => error instanceof AuditError && error.code);

// @ts-expect-error A server is not a transport.
auditTransport(new McpServer(implementation), "trail");
// @ts-expect-error The function must be synchronous.
auditTransport(new StdioServerTransport(), "trail", { actor: async () => "alice" });
// @ts-expect-error The function must be synchronous.
auditTransport(new StdioServerTransport(), "trail", { fields: async () => ({}) });
// @ts-expect-error The decision is unknown.
await run.security({ decision: "allowed", stage: "guard", riskType: "shell" });
