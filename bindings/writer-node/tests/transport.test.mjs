import assert from "node:assert/strict";
import { PassThrough } from "node:stream";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { auditServer, auditTransport, getCurrentRun } from "auditline";
import { z } from "zod";
import { SDKS } from "./sdks.mjs";
import { createTextResult, registerTools } from "./servers/tools.mjs";
import {
  IMPLEMENTATION,
  INITIALIZE,
  MODERN_METADATA,
  createCall,
  createDirectory,
  createGate,
  createUnwritableRoot,
  findRecords,
  formatLines,
  listEvents,
  readLedger,
  readRecords,
  verifyTree,
  waitUntil,
} from "./support.mjs";

/** Connects a client to an audited server whose one tool is `handler`, named "tool". */
async function connectClient(sdk, handler, { root = createDirectory(), ...options } = {}) {
  const server = new sdk.McpServer(IMPLEMENTATION);
  const errors = [];
  server.server.onerror = (error) => errors.push(error);
  server.registerTool("tool", { inputSchema: z.looseObject({}) }, (args, context) =>
    handler({ args, server, root, ...sdk.getRequestContext(context) }),
  );
  const [clientTransport, serverTransport] = sdk.InMemoryTransport.createLinkedPair();
  await server.connect(auditTransport(serverTransport, root, options));
  const client = new sdk.Client(IMPLEMENTATION, { capabilities: { elicitation: { form: {} } } });
  await client.connect(clientTransport);
  const callTool = (args = {}, callOptions) => sdk.callTool(client, { name: "tool", arguments: args }, callOptions);
  return { root, server, client, errors, callTool };
}

function createStdioTransport(sdk, options) {
  const [stdin, stdout] = [new PassThrough(), new PassThrough({ encoding: "utf8" })];
  const replies = [];
  stdout.on("data", (lines) => replies.push(...lines.split("\n").filter(Boolean).map(JSON.parse)));
  return { stdin, replies, transport: new sdk.StdioServerTransport(stdin, stdout, options) };
}

async function connectStdio(sdk, transportOptions) {
  const root = createDirectory();
  const stdio = createStdioTransport(sdk, transportOptions);
  const server = registerTools(new sdk.McpServer(IMPLEMENTATION));
  await server.connect(auditTransport(stdio.transport, root));
  stdio.stdin.write(formatLines(INITIALIZE));
  await waitUntil(() => stdio.replies.length === 1);
  stdio.replies.pop();
  return { root, server, ...stdio };
}

for (const sdk of SDKS) {
  describe(sdk.name, () => {
    test("a connection is a session, and its calls have the digest of their definition", async () => {
      const { root, client, server, callTool } = await connectClient(sdk, () => createTextResult(""), {
        serverName: "notes",
        actor: "analyst-1",
      });
      await client.listTools();
      await callTool();
      await server.close();
      const [started] = readRecords(root, "tool");
      const [definition] = findRecords(root, "session", "definitions");
      assert.deepEqual([definition.sha256, definition.server.alias], [started.definition_sha256, "notes"]);
      assert.deepEqual(
        findRecords(root, "session", "sessions").map((it) => [it.session_id, it.event, it.actor.id, it.client.name]),
        ["session_started", "session_ended"].map((event) => [started.session_id, event, "analyst-1", "test"]),
      );
    });

    test("a read of a resource or a prompt is recorded before its handler runs", async () => {
      const root = createDirectory();
      const server = new sdk.McpServer(IMPLEMENTATION);
      const getText = (prefix) => findRecords(root, "audit", prefix)[0].run_id + getCurrentRun().id;
      server.registerResource("note", "notes://1", {}, () => ({
        contents: [{ uri: "notes://1", text: getText("resources") }],
      }));
      server.registerPrompt("review", {}, () => ({
        messages: [{ role: "user", content: { type: "text", text: getText("prompts") } }],
      }));
      const [clientTransport, serverTransport] = sdk.InMemoryTransport.createLinkedPair();
      await server.connect(auditTransport(serverTransport, root, { actor: ({ method }) => method }));
      const client = new sdk.Client(IMPLEMENTATION);
      await client.connect(clientTransport);
      const { contents } = await client.readResource({ uri: "notes://1" });
      const { messages } = await client.getPrompt({ name: "review" });
      for (const [prefix, method, text] of [
        ["resources", "resources/read", contents[0].text],
        ["prompts", "prompts/get", messages[0].content.text],
      ]) {
        const [started, terminal] = findRecords(root, "audit", prefix);
        assert.deepEqual([started.actor.id, text], [method, started.run_id.repeat(2)]);
        assert.equal(terminal.response.parts[0].size_bytes, text.length);
      }
      await verifyTree(root);
    });

    test("started precedes the tool, and the terminal event precedes the reply", async () => {
      const { root, callTool } = await connectClient(sdk, ({ root }) =>
        createTextResult(listEvents(root, "tool").join()),
      );
      assert.deepEqual((await callTool()).content, createTextResult("started").content);
      assert.deepEqual(listEvents(root, "tool"), ["started", "completed"]);
    });

    test("a call that cannot be recorded is refused", async () => {
      let callCount = 0;
      const { client, callTool } = await connectClient(sdk, () => callCount++, { root: createUnwritableRoot("tool") });
      await assert.rejects(callTool(), { code: -32603 });
      await client.ping();
      assert.equal(callCount, 0);
    });

    test("concurrent tools each get their own run", async () => {
      const { root, callTool } = await connectClient(sdk, async ({ args }) => {
        await sleep(args.index % 5);
        await assert.rejects(getCurrentRun().finish(), { code: "ERR_AUDIT_INVALID_STATE" });
        return createTextResult(getCurrentRun().id);
      });
      const results = await Promise.all(Array.from({ length: 30 }, (_, index) => callTool({ index })));
      const startedEvents = readRecords(root, "tool").filter(({ event }) => event === "started");
      assert.deepEqual(
        results.map(({ content }, index) => [index, content[0].text]),
        startedEvents.map(({ input, run_id }) => [input.index, run_id]),
      );
      assert.throws(getCurrentRun, { code: "ERR_AUDIT_INVALID_STATE" });
      await verifyTree(root);
    });

    test("progress and elicitation pass in order", async () => {
      const { root, client, callTool } = await connectClient(sdk, async ({ server, notify, _meta }) => {
        const { progressToken } = _meta;
        await notify({ method: "notifications/progress", params: { progressToken, progress: 1 } });
        const requestedSchema = { type: "object", properties: {} };
        const { action } = await server.server.elicitInput({ message: "Proceed?", requestedSchema });
        await notify({ method: "notifications/progress", params: { progressToken, progress: 2 } });
        return createTextResult(action);
      });
      const steps = [];
      client.setRequestHandler(sdk.elicitMethod, () => (steps.push("question"), { action: "decline" }));
      const { content } = await callTool({}, { onprogress: ({ progress }) => steps.push(progress) });
      assert.deepEqual([...steps, content[0].text], [1, "question", 2, "decline"]);
      assert.deepEqual(Object.values(readRecords(root, "tool")[1].input_responses), [{ action: "decline" }]);
    });

    test("a cancellation that is sent while started is synced reaches the tool", async () => {
      const aborted = createGate();
      const { root, server, callTool } = await connectClient(sdk, async ({ signal }) => {
        await waitUntil(() => signal.aborted);
        aborted.open();
        return createTextResult("late");
      });
      const controller = new AbortController();
      const result = callTool({}, { signal: controller.signal });
      // Only microtasks run here, so the sync cannot complete.
      for (let step = 0; step < 100; step++) await undefined;
      controller.abort();
      await assert.rejects(result);
      await aborted.promise;
      await server.close();
      assert.deepEqual(listEvents(root, "tool"), ["started", "failed CancelledError"]);
    });

    test("actor and fields are computed for each call", async () => {
      const { root, callTool } = await connectClient(sdk, () => createTextResult("reply"), {
        actor: ({ params }) => ({ id: params.arguments.user, type: "human" }),
        fields: { region: "eu", password: "hunter2-hunter2" },
        keepContent: 100,
      });
      await callTool({ user: "alice" });
      const [started, completed] = readRecords(root, "tool");
      assert.deepEqual(started.actor, { id: "alice", type: "human" });
      assert.deepEqual(started.fields, { region: "eu", password: "[REDACTED]" });
      assert.equal(completed.response.parts[0].content, "reply");
    });

    test("a call whose actor cannot be computed fails without running", async () => {
      const actors = [() => JSON.parse("private detail"), async () => "alice", () => ["alice"]];
      let callCount = 0;
      const actor = ({ params }) => actors[params.arguments.index]();
      const { root, errors, callTool } = await connectClient(sdk, () => callCount++, { actor });
      for (const index of actors.keys()) {
        await assert.rejects(callTool({ index }), { code: -32603, message: /Internal error$/ });
      }
      assert.equal(callCount, 0);
      const types = ["SyntaxError", "AuditError", "AuditError"];
      assert.deepEqual(
        errors.map(({ name }) => name),
        types,
      );
      assert.deepEqual(
        listEvents(root, "tool"),
        types.flatMap((type) => ["started", `failed ${type}`]),
      );
      await verifyTree(root);
    });

    test("handlers that are set before and after auditing are each called once", async () => {
      const root = createDirectory();
      const { stdin, replies, transport } = createStdioTransport(sdk);
      const calls = [];
      transport.onmessage = ({ id }) => calls.push(`before ${id}`);
      assert.equal(auditTransport(transport, root), transport);
      transport.onclose = () => calls.push("close");
      await registerTools(new sdk.McpServer(IMPLEMENTATION)).connect(transport);
      const previousHandler = transport.onmessage;
      transport.onmessage = (message, extra) => {
        calls.push(`after ${listEvents(root, "echo")}`);
        previousHandler(message, extra);
      };
      stdin.write(formatLines(createCall(1, "echo", { text: "a" })));
      await waitUntil(() => replies.length === 1);
      await transport.close();
      assert.deepEqual(calls, ["after started", "before 1", "close"]);
      assert.deepEqual(listEvents(root, "echo"), ["started", "completed"]);
    });

    test("a close during the sync still answers a fast call, and ends an endless one", async () => {
      const { root, server, stdin, replies } = await connectStdio(sdk);
      stdin.emit("data", Buffer.from(formatLines(createCall(1, "echo", { text: "a" }), createCall(2, "endless"))));
      await server.close();
      assert.deepEqual(listEvents(root, "echo"), ["started", "completed"]);
      assert.deepEqual(listEvents(root, "endless"), ["started", "failed OutcomeUnknown"]);
      await waitUntil(() => replies.length > 0);
      assert.equal(replies[0].id, 1);
    });

    test("a stdio line is recorded exactly, however it is split", async () => {
      const { root, stdin, replies } = await connectStdio(sdk);
      const line = JSON.stringify(createCall(1, "echo", { text: "é", n: 0 })).replace(":0", ":12345678901234567891");
      for (const byte of Buffer.from(`${line}\r\n`)) stdin.write(Buffer.of(byte));
      await waitUntil(() => replies.length === 1);
      assert.equal(replies[0].result.content[0].text, "é");
      assert.match(readLedger(root, "echo"), /"input":\{"text":"é","n":12345678901234567891\}/);
    });

    test("a call that the stdio transport drops is recorded, and takes no other call's reply", async () => {
      const { root, stdin, replies } = await connectStdio(sdk);
      const call = createCall(1, "echo", { text: "a" });
      const unsafeId = JSON.stringify(call).replace('"id":1', '"id":9007199254740993');
      stdin.write(formatLines({ ...call, unknownMember: 1 }, unsafeId, "not JSON", "null", call));
      await waitUntil(() => replies.length === 1);
      const endings = listEvents(root, "echo").filter((event) => event !== "started");
      assert.deepEqual(endings, ["failed InvalidRequest", "failed InvalidRequest", "completed"]);
      await verifyTree(root);
    });

    test("no line is handled after one over the stdio size limit", async () => {
      const { root, server, stdin } = await connectStdio(sdk, { maxBufferSize: 300 });
      const closed = createGate();
      server.server.onclose = closed.open;
      const calls = ["first", "x".repeat(300), "third"].map((text, id) => createCall(id, "echo", { text }));
      stdin.write(formatLines(...calls));
      await closed.promise;
      assert.deepEqual(listEvents(root, "echo").sort(), ["completed", "failed InvalidRequest", "started", "started"]);
      assert.doesNotMatch(readLedger(root, "echo"), /third/);
    });

    test("a result that cannot be serialized is not recorded as completed", async () => {
      const root = createDirectory();
      const { stdin, transport } = createStdioTransport(sdk);
      const server = auditServer(new sdk.McpServer(IMPLEMENTATION), root);
      server.registerTool("tool", {}, () => ({ content: [], structuredContent: { count: 1n } }));
      const failed = createGate();
      server.server.onerror = failed.open;
      await server.connect(transport);
      stdin.write(formatLines(createCall(1, "tool")));
      assert.match((await failed.promise).message, /BigInt/);
      assert.deepEqual(listEvents(root, "tool"), ["started", "failed TypeError"]);
    });

    test("misuse is rejected at once", async () => {
      const root = createDirectory();
      const { transport } = createStdioTransport(sdk);
      const server = new sdk.McpServer(IMPLEMENTATION);
      assert.throws(() => auditTransport(server, root), /`transport` must be an MCP transport/);
      assert.throws(() => auditServer(transport, root), /`server` must be an MCP server/);
      assert.throws(() => auditTransport(transport, root, { actor: { name: "alice" } }), /`actor`: unknown key `name`/);
      await server.connect(auditTransport(transport, root));
      assert.throws(() => auditTransport(transport, root), /already audited/);
      assert.throws(() => auditServer(server, root), /already connected/);
    });
  });
}

test("a task stays one run, which its background work can reach", async () => {
  const [sdk] = SDKS;
  const root = createDirectory();
  const taskStore = new InMemoryTaskStore();
  const capabilities = { tasks: { requests: { tools: { call: {} } } } };
  const server = new sdk.McpServer(IMPLEMENTATION, { capabilities, taskStore });
  server.experimental.tasks.registerToolTask(
    "tool",
    { execution: { taskSupport: "required" } },
    {
      async createTask(extra) {
        const task = await extra.taskStore.createTask({ pollInterval: 5 });
        setTimeout(async () => {
          await getCurrentRun().security({ decision: "warning", stage: "guard", riskType: "slow" });
          await extra.taskStore.storeTaskResult(task.taskId, "completed", createTextResult("done"));
        }, 20);
        return { task };
      },
      getTask: (extra) => extra.taskStore.getTask(extra.taskId),
      getTaskResult: (extra) => extra.taskStore.getTaskResult(extra.taskId),
    },
  );
  const [clientTransport, serverTransport] = sdk.InMemoryTransport.createLinkedPair();
  await server.connect(auditTransport(serverTransport, root));
  const client = new sdk.Client(IMPLEMENTATION);
  await client.connect(clientTransport);
  let lastMessage;
  for await (lastMessage of client.experimental.tasks.callToolStream({ name: "tool" }, undefined, { task: {} }));
  assert.equal(lastMessage.result?.content[0].text, "done", lastMessage.error);
  const [, completed, ...otherRecords] = readRecords(root, "tool");
  assert.deepEqual([completed.event, completed.security_event_ids.length, otherRecords], ["completed", 1, []]);
  await verifyTree(root);
});

test("calls that serveStdio queues behind its factory each get their own run", async () => {
  const sdk = SDKS[1];
  const root = createDirectory();
  const { stdin, replies, transport } = createStdioTransport(sdk);
  const createServer = async () => {
    await waitUntil(() => listEvents(root, "tool").length === 3);
    await sleep(50);
    const server = new sdk.McpServer(IMPLEMENTATION);
    server.registerTool("tool", {}, () => createTextResult(getCurrentRun().id));
    return server;
  };
  serveStdio(createServer, { transport: auditTransport(transport, root) });
  const params = { name: "tool", _meta: MODERN_METADATA };
  stdin.write(formatLines(...[0, 1, 2].map((id) => ({ ...createCall(id), params }))));
  await waitUntil(() => replies.length === 3);
  const startedEvents = readRecords(root, "tool").slice(0, 3);
  assert.deepEqual(
    replies.map(({ id, result }) => [String(id), result.content[0].text]),
    startedEvents.map(({ request_id, run_id }) => [request_id, run_id]),
  );
});
