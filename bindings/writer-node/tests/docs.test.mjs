// Runs each code block of the package's documents as written.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, describe, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import {
  INITIALIZE,
  createCall,
  createDirectory,
  formatLines,
  getRequiredVariable,
  listEvents,
  readRecords,
  runNode,
  verifyTree,
} from "./support.mjs";

// The examples must be inside the project to resolve its packages.
const exampleDirectory = fs.mkdtempSync(fileURLToPath(new URL("examples-", import.meta.url)));
after(() => fs.rmSync(exampleDirectory, { recursive: true }));

function extractExamples(document) {
  const markdown = fs.readFileSync(path.join(getRequiredVariable("AUDITLINE_REPOSITORY"), document), "utf8");
  return [...markdown.matchAll(/^```js\r?\n(.*?)^```/gms)].map(([, source], index) => {
    const file = path.join(exampleDirectory, `${path.basename(document)}-${index}.mjs`);
    fs.writeFileSync(file, source);
    return file;
  });
}

async function runExample(nodeArguments, input) {
  const cwd = createDirectory();
  const { status, stdout, stderr } = await runNode(nodeArguments, { cwd, input });
  assert.deepEqual([status, stderr], [0, ""]);
  const root = path.join(cwd, "trail");
  await verifyTree(root);
  return { root, stdout };
}

describe("documents", { concurrency: 2 }, () => {
  const [readmeServer, stdioServer, httpHandler, plainWriter, ...untestedExamples] = [
    ...extractExamples("bindings/writer-node/README.md"),
    ...extractExamples("docs/node.md"),
  ];

  test("every example has a test", () => assert.deepEqual(untestedExamples, []));

  test("the README's server answers a call that precedes the end of stdin, and exits", async () => {
    const { root, stdout } = await runExample([readmeServer], formatLines(INITIALIZE, createCall(1, "list_notes")));
    assert.match(stdout, /no notes/);
    assert.deepEqual(listEvents(root, "list_notes"), ["started", "completed"]);
  });

  test("the stdio server records a blocked call", async () => {
    const { root } = await runExample([stdioServer], formatLines(INITIALIZE, createCall(1, "delete_notes")));
    const [started, terminal] = readRecords(root, "delete_notes");
    assert.deepEqual([started.actor, terminal.event], [{ id: "alice" }, "blocked"]);
  });

  test("the HTTP handler records the actor and fields", async () => {
    const headers = {
      "accept": "application/json, text/event-stream",
      "content-type": "application/json",
      "x-tenant": "acme",
    };
    const init = { method: "POST", headers, body: JSON.stringify(createCall(1, "list_notes")) };
    const client = `
      import handler from ${JSON.stringify(pathToFileURL(httpHandler))};
      const request = new Request("http://127.0.0.1/", ${JSON.stringify(init)});
      await (await handler.fetch(request, { authInfo: { token: "t", clientId: "alice", scopes: [] } })).text();`;
    const { root } = await runExample(["--input-type=module", "-e", client]);
    const [started, terminal] = readRecords(root, "list_notes");
    assert.deepEqual([started.actor.id, started.fields, terminal.event], ["alice", { tenant: "acme" }, "completed"]);
  });

  test("the plain writer records two runs", async () => {
    const { root } = await runExample([plainWriter]);
    assert.deepEqual(listEvents(root, "add"), ["started", "completed"]);
    const [started, completed] = readRecords(root, "run_script");
    assert.deepEqual([started.input.password, completed.artifacts.exit_code], ["[REDACTED]", 0]);
  });
});
