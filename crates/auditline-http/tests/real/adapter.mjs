// Runs the operations of `clients.py` on an official TypeScript client.
//
// node adapter.mjs SDK_MAJOR_VERSION

import { createInterface } from "node:readline";

import { z } from "zod";

const IS_SDK1 = process.argv[2] === "1";
const { Client, StreamableHTTPClientTransport, ...types } = IS_SDK1
  ? {
      ...(await import("sdk1/client/index.js")),
      ...(await import("sdk1/client/streamableHttp.js")),
      ...(await import("sdk1/types.js")),
    }
  : {
      ...(await import("@modelcontextprotocol/client")),
      ...(await import("@modelcontextprotocol/client/ext/tasks")),
    };

const sessions = new Map();
/** @type {Map<number, AbortController>} */
const calls = new Map();

/** @param {object} message */
function send(message) {
  console.log(JSON.stringify(message));
}

/** @type {Record<string, (command: any) => Promise<unknown>>} */
const OPERATIONS = {
  async connect({ id, url, token, name }) {
    const tasks = IS_SDK1 ? undefined : new types.TasksClientExtension();
    const client = new Client(
      { name, version: "1" },
      {
        capabilities: { sampling: {}, elicitation: {} },
        ...(tasks && { versionNegotiation: { mode: "auto" }, extensions: [tasks] }),
      },
    );
    client.setRequestHandler(IS_SDK1 ? types.CreateMessageRequestSchema : "sampling/createMessage", () => ({
      role: "assistant",
      content: { type: "text", text: "sampled" },
      model: "none",
    }));
    client.setRequestHandler(IS_SDK1 ? types.ElicitRequestSchema : "elicitation/create", () => ({ action: "decline" }));
    const requestInit = { headers: { Authorization: `Bearer ${token}` } };
    const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit });
    await client.connect(transport);
    sessions.set(id, { client, transport, tasks });
    const { tools } = await client.listTools();
    return {
      session_id: transport.sessionId ?? null,
      protocol_version: transport.protocolVersion,
      tools: tools.map((tool) => tool.name),
    };
  },

  call({ id, session, tool, arguments: input }) {
    calls.set(id, new AbortController());
    const options = { signal: calls.get(id).signal, onprogress: ({ progress }) => send({ id, progress }) };
    const [{ client }, params] = [sessions.get(session), { name: tool, arguments: input }];
    return IS_SDK1 ? client.callTool(params, undefined, options) : client.callTool(params, options);
  },

  async cancel({ call }) {
    calls.get(call).abort();
  },

  request({ session, method, params }) {
    return sessions.get(session).client.request({ method, params }, z.looseObject({}));
  },

  /** Uses the tasks extension of 2026-07-28, which only this SDK has a client for. Declines each input request. */
  async run_task({ session, tool, arguments: input, should_cancel }) {
    const { tasks } = sessions.get(session);
    const { taskId } = (await tasks.callTool({ name: tool, arguments: input })).task;
    if (should_cancel) await tasks.cancel(taskId);
    const { status, result, error } = await tasks.waitFor(taskId, {
      async onUpdate({ inputRequests = {} }) {
        for (const key of Object.keys(inputRequests)) await tasks.update(taskId, { [key]: { action: "decline" } });
      },
    });
    return { status, result, error };
  },

  async close({ session }) {
    const { client, transport } = sessions.get(session);
    await transport.terminateSession();
    await client.close();
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line);
  const { id, operation } = command;
  OPERATIONS[operation](command).then(
    (result) => send({ id, result: result ?? null }),
    ({ code, message }) => send({ id, error: calls.get(id)?.signal.aborted ? "cancelled" : { code, message } }),
  );
}
