// Serves the fixture over Streamable HTTP: 2026-07-28 without sessions, and earlier versions with resumable sessions.
//
// node fixture.mjs CALL_LOG
//
// Appends the tool and request id of each call to CALL_LOG, before any validation.

import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import {
  NodeStreamableHTTPServerTransport,
  localhostHostValidation,
  localhostOriginValidation,
  toNodeHandler,
  toWebRequest,
} from "@modelcontextprotocol/node";
import { createMcpHandler, isLegacyRequest } from "@modelcontextprotocol/server";

import { createFixture } from "./fixture_features.mjs";

const callLog = process.argv[2];
const handler = createMcpHandler(() => createFixture(handler.notify), { legacy: "reject" });
const serveStateless = toNodeHandler(handler);
const guards = [localhostHostValidation(), localhostOriginValidation()];
/** @type {Map<string, NodeStreamableHTTPServerTransport>} */
const sessions = new Map();

/** The events of one session. An event's id is its index. */
class EventStore {
  /** @type {{streamId: string, message: object}[]} */
  events = [];

  /** @param {string} streamId @param {object} message */
  async storeEvent(streamId, message) {
    return String(this.events.push({ streamId, message }) - 1);
  }

  /** @param {string} lastEventId @param {{send: (id: string, message: object) => Promise<void>}} stream */
  async replayEventsAfter(lastEventId, { send }) {
    const { streamId } = this.events[Number(lastEventId)];
    for (const [index, event] of this.events.entries()) {
      if (index > Number(lastEventId) && event.streamId === streamId) await send(String(index), event.message);
    }
    return streamId;
  }
}

async function createSession() {
  const transport = new NodeStreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    eventStore: new EventStore(),
    retryInterval: 100,
    onsessioninitialized: (sessionId) => sessions.set(sessionId, transport),
    onsessionclosed: (sessionId) => sessions.delete(sessionId),
  });
  await createFixture(handler.notify).connect(transport);
  return transport;
}

const server = createServer(async (request, response) => {
  const body = request.method === "POST" ? await json(request).catch(() => null) : undefined;
  if (["tools/call", "resources/read", "prompts/get"].includes(body?.method)) {
    const tool = body.method === "tools/call" ? body.params?.name : body.method;
    appendFileSync(callLog, `${JSON.stringify([tool, String(body.id)])}\n`);
  }
  if (!guards.every((guard) => guard(request, response))) return;
  if (request.url !== "/mcp") return response.writeHead(404).end();
  if (body === null) return response.writeHead(400).end();
  if (!(await isLegacyRequest(await toWebRequest(request, body)))) return serveStateless(request, response, body);

  const sessionId = request.headers["mcp-session-id"];
  const transport = sessionId === undefined ? await createSession() : sessions.get(sessionId);
  return transport ? transport.handleRequest(request, response, body) : response.writeHead(404).end();
});
// Under load, the default of 5 seconds would close connections that a client is about to reuse.
server.keepAliveTimeout = 0;
server.listen(0, "127.0.0.1", () => console.error(`http://127.0.0.1:${server.address().port}/mcp`));
