// The classes of both SDK generations, under common names.
import * as client2 from "@modelcontextprotocol/client";
import { NodeStreamableHTTPServerTransport } from "@modelcontextprotocol/node";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import * as server2 from "@modelcontextprotocol/server";
import * as stdio2 from "@modelcontextprotocol/server/stdio";

export const SDKS = [
  {
    name: "sdk1",
    McpServer,
    Client,
    InMemoryTransport,
    StdioServerTransport,
    HttpServerTransport: StreamableHTTPServerTransport,
    HttpClientTransport: StreamableHTTPClientTransport,
    elicitMethod: ElicitRequestSchema,
    callTool: (client, params, options) => client.callTool(params, undefined, options),
    getRequestContext: (extra) => ({ signal: extra.signal, notify: extra.sendNotification, _meta: extra._meta }),
  },
  {
    name: "sdk2",
    McpServer: server2.McpServer,
    Client: client2.Client,
    InMemoryTransport: server2.InMemoryTransport,
    StdioServerTransport: stdio2.StdioServerTransport,
    HttpServerTransport: NodeStreamableHTTPServerTransport,
    HttpClientTransport: client2.StreamableHTTPClientTransport,
    elicitMethod: "elicitation/create",
    callTool: (client, params, options) => client.callTool(params, options),
    getRequestContext: (context) => context.mcpReq,
  },
];
