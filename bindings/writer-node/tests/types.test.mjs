import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { runNode } from "./support.mjs";

test("the declarations fit both SDKs under tsc --strict", async () => {
  const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  const options = "--strict --noEmit --skipLibCheck --module node16 --target es2023 --lib es2023".split(" ");
  const { status, stdout } = await runNode([tsc, ...options, "types/usage.mts", "types/require.cts"]);
  assert.deepEqual([status, stdout], [0, ""]);
});
