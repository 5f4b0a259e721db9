// The tools of calls.json and of the tests, for an McpServer of either SDK generation.
import { setTimeout as sleep } from "node:timers/promises";
import { getCurrentRun } from "auditline";
import { z } from "zod";

export function createTextResult(text) {
  return { content: [{ type: "text", text }] };
}

export function registerTools(server) {
  server.registerTool("echo", { inputSchema: z.object({ text: z.string() }) }, ({ text }) => createTextResult(text));
  server.registerTool("fail", { inputSchema: z.object({ text: z.string() }) }, ({ text }) => {
    throw new Error(text);
  });
  server.registerTool("blocked", {}, async () => {
    const findings = [{ line: 1, type: "command", ruleId: "shell" }];
    await getCurrentRun().security({ decision: "blocked", stage: "guard", riskType: "shell_command", findings });
    return { ...createTextResult("blocked by the guard"), isError: true };
  });
  server.registerTool("snapshot", {}, async () => {
    const { sha256 } = await getCurrentRun().snapshot(new URL(import.meta.url));
    return createTextResult(sha256);
  });
  server.registerTool("slow", {}, async () => createTextResult(await sleep(1100, "done")));
  server.registerTool("endless", {}, () => new Promise(() => {}));
  return server;
}
