import assert from "node:assert/strict";
import { test } from "node:test";

import { TestHost } from "berth-sdk/testing";

import plugin from "../src/index.ts";

// A TestHost also takes config, secrets, a function that answers HTTP requests, and answers to questions.
// It records logs, progress and requests.
test("greet uses the name", async () => {
  const host = new TestHost(plugin);
  const result = await host.callTool("greet", { name: "Ada" });
  assert.equal(result.text, "Hello, Ada!");
});
