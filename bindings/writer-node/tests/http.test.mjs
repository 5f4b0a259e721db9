import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import { describe, test } from "node:test";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { auditServer, auditTransport, getCurrentRun } from "auditline";
import { z } from "zod";
import { SDKS } from "./sdks.mjs";
import { createTextResult, registerTools } from "./servers/tools.mjs";
import {
  IMPLEMENTATION,
  MODERN_METADATA,
  createCall,
  createDirectory,
  createGate,
  createUnwritableRoot,
  findRecords,
  listEvents,
  readLedger,
  readRecords,
  verifyTree,
  waitUntil,
} from "./support.mjs";

const USERS = ["alice", "bob", "carol"];
const userStorage = new AsyncLocalStorage();

function createMcpServer(sdk) {
  const server = registerTools(new sdk.McpServer(IMPLEMENTATION));
  server.registerTool("whoami", { inputSchema: z.object({}) }, () =>
    createTextResult(`${userStorage.getStore()} ${getCurrentRun().id}`),
  );
  return server;
}

/** Serves `sdk` with a transport for each session, or for each request. Returns a function that connects a client. */
async function listen(t, sdk, root, { isStateful, enableJsonResponse }) {
  const sessions = new Map();
  const httpServer = createServer(async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      transport = new sdk.HttpServerTransport({
        enableJsonResponse,
        sessionIdGenerator: isStateful ? randomUUID : undefined,
        onsessioninitialized: (sessionId) => sessions.set(sessionId, transport),
      });
      if (!isStateful) response.on("close", () => transport.close());
      const options = { actor: (_, { authInfo }) => authInfo.clientId, server: IMPLEMENTATION };
      await createMcpServer(sdk).connect(auditTransport(transport, root, options));
    }
    const user = request.headers["x-user"];
    request.auth = { token: `Vf7q2Lm9Xz${user}`, clientId: user, scopes: [] };
    await userStorage.run(user, () => transport.handleRequest(request, response));
  });
  await once(httpServer.listen(0, "127.0.0.1"), "listening");
  t.after(() => httpServer.close().closeAllConnections());
  return async (headers) => {
    const url = new URL(`http://127.0.0.1:${httpServer.address().port}/`);
    const client = new sdk.Client(IMPLEMENTATION);
    await client.connect(new sdk.HttpClientTransport(url, { requestInit: { headers } }));
    t.after(() => client.close());
    return client;
  };
}

for (const sdk of SDKS) {
  describe(sdk.name, () => {
    for (const [name, mode] of Object.entries({
      "sessions": { isStateful: true },
      "sessions with JSON responses": { isStateful: true, enableJsonResponse: true },
      "stateless": { isStateful: false },
      "stateless with JSON responses": { isStateful: false, enableJsonResponse: true },
    })) {
      test(`${name}: calls with equal ids keep their run, actor and asynchronous context`, async (t) => {
        const root = createUnwritableRoot("echo");
        const connect = await listen(t, sdk, root, mode);
        const clients = await Promise.all(USERS.map((user) => connect({ "x-user": user })));
        const results = await Promise.all(clients.map((client) => client.callTool({ name: "whoami", arguments: {} })));
        const startedEvents = readRecords(root, "whoami").filter(({ event }) => event === "started");
        assert.deepEqual(
          results.map(({ content }) => content[0].text),
          startedEvents.map(({ actor, run_id }) => `${actor.id} ${run_id}`).sort(),
        );
        assert.equal(new Set(startedEvents.map(({ request_id }) => request_id)).size, 1);
        const sessionIds = new Set(findRecords(root, "session", "sessions").map(({ session_id }) => session_id));
        assert.deepEqual(new Set(startedEvents.map(({ session_id }) => session_id)), sessionIds);
        assert.equal(sessionIds.size, mode.isStateful ? USERS.length : 1);
        assert.deepEqual([startedEvents[0].protocol_version, startedEvents[0].server.name], ["2025-11-25", "test"]);
        assert.equal(listEvents(root, "whoami").filter((event) => event === "completed").length, USERS.length);
        await assert.rejects(clients[0].callTool({ name: "echo", arguments: { text: "a" } }), { code: -32603 });
      });
    }

    test("the request's credentials are redacted where a run repeats them", async (t) => {
      const root = createDirectory();
      const connect = await listen(t, sdk, root, { isStateful: true });
      const [bearer, cookie] = ["Bk29fLq0ZtR4", "Cw83hNp1YsT6"];
      const client = await connect({ "x-user": "alice", authorization: `Bearer ${bearer}`, cookie: `sid=${cookie}` });
      const secrets = [bearer, cookie, "Vf7q2Lm9Xzalice", client.transport.sessionId];
      await client.callTool({ name: "fail", arguments: { text: `denied ${secrets.join(" and ")}` } });
      assert.deepEqual(
        secrets.filter((secret) => readLedger(root, "fail").includes(secret)),
        [],
      );
      assert.match(readRecords(root, "fail")[1].error.message, /^denied \[REDACTED\]/);
      await verifyTree(root);
    });

    test("deleting a session ends its open call", async (t) => {
      const root = createDirectory();
      const client = await (await listen(t, sdk, root, { isStateful: true }))({ "x-user": "alice" });
      client.callTool({ name: "endless" }).catch(() => {});
      await waitUntil(() => fs.existsSync(`${root}/audit/endless.jsonl`));
      await client.transport.terminateSession();
      await waitUntil(() => listEvents(root, "endless").length === 2);
      assert.deepEqual(listEvents(root, "endless"), ["started", "failed OutcomeUnknown"]);
    });
  });
}

describe("createMcpHandler", () => {
  const sdk = SDKS[1];

  function createRequest(message, signal) {
    const params = { ...message.params, _meta: MODERN_METADATA };
    const headers = {
      "accept": "application/json, text/event-stream",
      "content-type": "application/json",
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": message.method,
      ...(params.name && { "mcp-name": params.name }),
    };
    const body = JSON.stringify({ ...message, params });
    return new Request("http://127.0.0.1/", { method: "POST", headers, body, signal });
  }

  test("auditServer records both protocol eras", async () => {
    const root = createDirectory();
    const handler = createMcpHandler(() => auditServer(createMcpServer(sdk), root));
    const fetch = (url, init) => userStorage.run("alice", () => handler.fetch(new Request(url, init)));
    for (const mode of ["legacy", { pin: "2026-07-28" }]) {
      const client = new sdk.Client(IMPLEMENTATION, { versionNegotiation: { mode } });
      await client.connect(new sdk.HttpClientTransport(new URL("http://127.0.0.1/"), { fetch }));
      const { content } = await client.callTool({ name: "whoami", arguments: {} });
      assert.equal(content[0].text, `alice ${readRecords(root, "whoami").at(-1).run_id}`);
      await client.close();
    }
    const [legacy, , modern] = readRecords(root, "whoami");
    assert.deepEqual([legacy.protocol_version, modern.protocol_version], ["2025-11-25", "2026-07-28"]);
    assert.deepEqual([legacy.server.name, modern.server.name], ["test", "test"]);
    await verifyTree(root);
  });

  test("an unknown method keeps its HTTP status", async () => {
    const root = createDirectory();
    const handler = createMcpHandler(() => auditServer(createMcpServer(sdk), root));
    const response = await handler.fetch(createRequest({ jsonrpc: "2.0", id: 1, method: "prompts/list" }));
    assert.equal(response.status, 404);
  });

  test("a disconnect aborts the tool and ends its run", async () => {
    const root = createDirectory();
    const [controller, aborted] = [new AbortController(), createGate()];
    const handler = createMcpHandler(() => {
      const server = auditServer(new sdk.McpServer(IMPLEMENTATION), root);
      server.registerTool("tool", {}, ({ mcpReq }) => {
        mcpReq.signal.addEventListener("abort", aborted.open);
        controller.abort();
        return aborted.promise.then(() => createTextResult("late"));
      });
      return server;
    });
    const response = await handler.fetch(createRequest(createCall(1, "tool"), controller.signal));
    assert.equal(response.status, 499);
    await aborted.promise;
    await waitUntil(() => listEvents(root, "tool").length === 2);
    assert.deepEqual(listEvents(root, "tool"), ["started", "failed OutcomeUnknown"]);
  });

  test("requests with different actors share one thread", { skip: process.platform !== "linux" }, async () => {
    const countThreads = () =>
      fs
        .readdirSync("/proc/self/task")
        .filter((id) => fs.readFileSync(`/proc/self/task/${id}/comm`, "utf8") === "auditline\n").length;
    const root = createDirectory();
    const initialCount = countThreads();
    const handler = createMcpHandler(() => auditServer(createMcpServer(sdk), root, { actor: randomUUID() }));
    await Promise.all(Array.from({ length: 10 }, () => handler.fetch(createRequest(createCall(1, "whoami")))));
    assert.equal(listEvents(root, "whoami").length, 20);
    assert.equal(countThreads(), initialCount + 1);
  });
});
