// The tools, prompts and resources that the scenarios of the official conformance suite name.

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import {
  McpServer,
  ResourceTemplate,
  acceptedContent,
  createRequestStateCodec,
  fromJsonSchema,
  inputRequired,
} from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension, declaresTasksExtension } from "@modelcontextprotocol/server/ext/tasks";

/** @typedef {import("@modelcontextprotocol/server").ServerContext} Context */
/** @typedef {(input: any, context: Context) => unknown} Handler */

const STRING = { type: "string" };
const IMAGE = { type: "image", mimeType: "image/png", data: btoa("\x89PNG\r\n\x1a\n") };
const AUDIO = { type: "audio", mimeType: "audio/wav", data: btoa("RIFF\0\0\0\0WAVE") };
const SAMPLING = inputRequired.createMessage({ messages: [createMessage(createText("Say a word."))], maxTokens: 100 });
const ROOTS = inputRequired.listRoots();
const NAME_FORM = createForm({ name: STRING });
const CONFIRMATION_FORM = createForm({ ok: { type: "boolean" } });

const stateCodec = createRequestStateCodec({ key: randomBytes(32) });
const taskStore = new InMemoryTaskStore();
const tasks = new TasksExtension(taskStore);
/** The cancellation of each `wait_for_cancellation` call, by `key`. @type {Map<string, Promise<unknown>>} */
const cancellations = new Map();

/** @param {string} text */
function createText(text) {
  return { type: "text", text };
}

/** @param {object} content */
function createMessage(content) {
  return { role: "user", content };
}

/** @param {string} uri */
function createResource(uri) {
  return { type: "resource", resource: { uri, mimeType: "text/plain", text: "größe 回归" } };
}

/** @param {string} text */
function createResult(text) {
  return { content: [createText(text)] };
}

/** @param {Record<string, object>} properties */
function createForm(properties) {
  return inputRequired.elicit({ message: "Fill in the form.", requestedSchema: { type: "object", properties } });
}

/** @param {Record<string, object>} properties @param {object} [keywords] */
function createSchema(properties, keywords = {}) {
  return fromJsonSchema({ type: "object", properties, ...keywords });
}

/** @param {Context} context @param {number} progress */
async function sendProgress({ mcpReq }, progress) {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return;
  await mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress, total: 100 } });
}

/**
 * Returns a handler that asks for `inputRequests` until it has every response. In a session, the SDK sends them as
 * requests of the server.
 * @param {Record<string, object>} inputRequests @param {{hasState?: boolean}} [options] @returns {Handler}
 */
function requireInput(inputRequests, { hasState = false } = {}) {
  return async (_input, { mcpReq }) => {
    const responses = mcpReq.inputResponses ?? {};
    if (Object.keys(inputRequests).every((key) => key in responses)) {
      return createResult(`${mcpReq.requestState() ?? "stateless"}: ${JSON.stringify(responses)}`);
    }
    return inputRequired({ inputRequests, ...(hasState && { requestState: await stateCodec.mint("state-ok") }) });
  };
}

/**
 * Creates a task, and completes it with the result of `run`.
 * @param {Context} context @param {(handle: any) => Promise<object>} run
 */
async function startTask(context, run) {
  const task = await tasks.create(context, { ttlMs: 600_000, pollIntervalMs: 100 });
  const handle = taskStore.handle(task.taskId);
  run(handle).then(
    (result) => handle.complete(result),
    (error) => handle.fail({ code: -32603, message: error.message }),
  );
  return task;
}

/** @param {Record<string, object>} inputRequests @returns {Handler} */
function requireTaskInput(inputRequests) {
  return (_input, context) =>
    startTask(context, async (handle) => createResult(JSON.stringify(await handle.requireInput(inputRequests))));
}

/** @type {Handler} */
async function sendLogMessages(_input, { mcpReq }) {
  for (const index of [1, 2, 3]) await mcpReq.log("info", `message ${index}`);
  return createResult("logged");
}

const OPTIONS = ["option1", "option2", "option3"];
const TITLED_OPTIONS = OPTIONS.map((option) => ({ const: option, title: option.toUpperCase() }));

/** @type {Record<string, Handler>} */
const TOOLS = {
  test_simple_text: () => createResult("text"),
  test_image_content: () => ({ content: [IMAGE] }),
  test_audio_content: () => ({ content: [AUDIO] }),
  test_embedded_resource: () => ({ content: [createResource("test://embedded-resource")] }),
  test_multiple_content_types: () => ({ content: [createText("text"), IMAGE, createResource("test://mixed")] }),
  test_error_handling: () => ({ ...createResult("expected failure"), isError: true }),
  test_tool_with_logging: sendLogMessages,
  test_logging_tool: sendLogMessages,
  async test_tool_with_progress(_input, context) {
    for (const progress of [0, 50, 100]) {
      await sendProgress(context, progress);
      await sleep(50);
    }
    return createResult("done");
  },
  async test_reconnection(_input, { http }) {
    http?.closeSSE?.();
    await sleep(100);
    return createResult("resumed");
  },
  json_schema_2020_12_tool: () => createResult("valid"),
  greet: ({ name }) => createResult(`Hello, ${name}!`),
  echo_region: ({ region }) => createResult(region),

  test_sampling: requireInput({ completion: SAMPLING }),
  test_missing_capability: requireInput({ completion: SAMPLING }),
  test_elicitation: requireInput({ user: createForm({ username: STRING, email: STRING }) }),
  test_streaming_elicitation: requireInput({ user_name: NAME_FORM }),
  test_elicitation_sep1034_defaults: requireInput({
    form: createForm({
      name: { ...STRING, default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { ...STRING, enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  }),
  test_elicitation_sep1330_enums: requireInput({
    form: createForm({
      untitledSingle: { ...STRING, enum: OPTIONS },
      titledSingle: { ...STRING, oneOf: TITLED_OPTIONS },
      legacyEnum: { ...STRING, enum: OPTIONS, enumNames: TITLED_OPTIONS.map(({ title }) => title) },
      untitledMulti: { type: "array", items: { ...STRING, enum: OPTIONS } },
      titledMulti: { type: "array", items: { anyOf: TITLED_OPTIONS } },
    }),
  }),
  test_input_required_result_elicitation: requireInput({ user_name: NAME_FORM }),
  test_input_required_result_sampling: requireInput({ capital_question: SAMPLING }),
  test_input_required_result_list_roots: requireInput({ client_roots: ROOTS }),
  test_input_required_result_request_state: requireInput({ confirm: CONFIRMATION_FORM }, { hasState: true }),
  test_input_required_result_tampered_state: requireInput({ confirm: CONFIRMATION_FORM }, { hasState: true }),
  test_input_required_result_multiple_inputs: requireInput(
    { user_name: NAME_FORM, greeting: SAMPLING, client_roots: ROOTS },
    { hasState: true },
  ),
  async test_input_required_result_multi_round(_input, { mcpReq }) {
    const round = (mcpReq.requestState() ?? 0) + 1;
    if (round > 2) return createResult("done");
    const inputRequests = { [`step${round}`]: round === 1 ? NAME_FORM : createForm({ color: STRING }) };
    return inputRequired({ inputRequests, requestState: await stateCodec.mint(round) });
  },
  test_input_required_result_capabilities(input, context) {
    const { sampling, elicitation } = context.mcpReq.envelope["io.modelcontextprotocol/clientCapabilities"];
    return requireInput({ ...(sampling && { SAMPLING }), ...(elicitation && { NAME_FORM }) })(input, context);
  },

  slow_compute({ seconds }, context) {
    const compute = (/** @type {{signal: AbortSignal}} */ { signal }) =>
      sleep(seconds * 1000, createResult("computed"), { signal });
    return declaresTasksExtension(context) ? startTask(context, compute) : compute(context.mcpReq);
  },
  failing_job: (input, context) => startTask(context, async () => TOOLS.test_error_handling(input, context)),
  protocol_error_job: (_input, context) => startTask(context, () => Promise.reject(new Error("expected failure"))),
  confirm_delete: requireTaskInput({ confirm: CONFIRMATION_FORM }),
  multi_input: requireTaskInput({ user_name: NAME_FORM, confirm: CONFIRMATION_FORM }),
  test_tool_with_task(_input, context) {
    const user = acceptedContent(context.mcpReq.inputResponses, "user_name");
    if (!user) return inputRequired({ inputRequests: { user_name: NAME_FORM } });
    return startTask(context, async () => createResult(`Hello, ${user.name}!`));
  },

  // The suite does not use these two. They show a client that its cancellation reached the server.
  async wait_for_cancellation({ key }, context) {
    cancellations.set(key, new Promise((resolve) => context.mcpReq.signal.addEventListener("abort", resolve)));
    await sendProgress(context, 0);
    return TOOLS.confirm_cancellation({ key }, context);
  },
  confirm_cancellation: ({ key }) => cancellations.get(key).then(() => createResult("cancelled")),
};

const ANY_OBJECT = createSchema({});
const INPUT_SCHEMAS = {
  echo_region: createSchema({ region: { ...STRING, "x-mcp-header": "Region" } }, { required: ["region"] }),
  json_schema_2020_12_tool: createSchema(
    { address: { $ref: "#/$defs/address" }, phone: STRING, email: STRING },
    {
      $schema: "https://json-schema.org/draft/2020-12/schema",
      $defs: { address: { $anchor: "addressDef", type: "object" } },
      allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
      if: { required: ["address"] },
      then: { required: ["phone"] },
      else: { required: ["email"] },
      additionalProperties: false,
    },
  ),
};

/** The arguments' schema, and a function that returns the content of each message. */
const PROMPTS = {
  test_simple_prompt: [ANY_OBJECT, () => [createText("text")]],
  test_prompt_with_image: [ANY_OBJECT, () => [IMAGE, createText("Describe it.")]],
  test_prompt_with_arguments: [
    createSchema({ arg1: STRING, arg2: STRING }),
    ({ arg1, arg2 }) => [createText(`${arg1} ${arg2}`)],
  ],
  test_prompt_with_embedded_resource: [
    createSchema({ resourceUri: STRING }),
    ({ resourceUri }) => [createResource(resourceUri)],
  ],
};

const RESOURCES = {
  "test://static-text": { mimeType: "text/plain", text: "text" },
  "test://static-binary": { mimeType: IMAGE.mimeType, blob: IMAGE.data },
  "test://watched-resource": { mimeType: "text/plain", text: "constant" },
};

/** @param {{toolsChanged(): void, promptsChanged(): void}} notifier Publishes to `subscriptions/listen` streams. */
export function createFixture(notifier) {
  const server = new McpServer(
    { name: "fixture", version: "1" },
    {
      capabilities: { logging: {}, completions: {}, resources: { subscribe: true } },
      requestState: { verify: stateCodec.verify },
      extensions: [tasks],
    },
  );
  const tools = {
    ...TOOLS,
    test_trigger_tool_change: () => createResult(notifier.toolsChanged() ?? "published"),
    test_trigger_prompt_change: () => createResult(notifier.promptsChanged() ?? "published"),
  };
  for (const [name, handler] of Object.entries(tools)) {
    server.registerTool(name, { description: name, inputSchema: INPUT_SCHEMAS[name] ?? ANY_OBJECT }, handler);
  }

  for (const [name, [argsSchema, getContents]] of Object.entries(PROMPTS)) {
    server.registerPrompt(name, { description: name, argsSchema }, (input) => ({
      messages: getContents(input).map(createMessage),
    }));
  }
  server.registerPrompt("test_input_required_result_prompt", { description: "Asks for its text." }, ({ mcpReq }) => {
    const form = acceptedContent(mcpReq.inputResponses, "user_context");
    if (!form) return inputRequired({ inputRequests: { user_context: createForm({ context: STRING }) } });
    return { messages: [createMessage(createText(JSON.stringify(form)))] };
  });

  for (const [uri, content] of Object.entries(RESOURCES)) {
    server.registerResource(uri, uri, { description: uri }, () => ({ contents: [{ uri, ...content }] }));
  }
  const template = new ResourceTemplate("test://template/{id}/data", { list: undefined });
  server.registerResource("template", template, { description: "Returns its id." }, (uri, { id }) => ({
    contents: [{ uri: uri.href, mimeType: "application/json", text: JSON.stringify({ id }) }],
  }));

  // No resource ever changes, so a subscription needs no state.
  server.server.setRequestHandler("resources/subscribe", () => ({}));
  server.server.setRequestHandler("resources/unsubscribe", () => ({}));
  server.server.setRequestHandler("completion/complete", () => ({ completion: { values: [] } }));
  return server;
}
