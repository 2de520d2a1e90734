import assert from "node:assert/strict";
import { it } from "node:test";

import { eventually, textOf } from "../support/clients.ts";
import { BYTES, type Subject } from "./subject.ts";

export function tools(s: Subject): void {
  it("derives a tool's definition from its types and comments", async () => {
    const echo = (await s.client.listTools()).tools.find((tool) => tool.name === "echo");
    assert.deepEqual(echo, {
      name: "echo",
      title: "Echo",
      description: "Returns its text.",
      inputSchema: {
        type: "object",
        properties: { text: { type: "string", description: "What to return." } },
        required: ["text"],
      },
      annotations: { readOnlyHint: true, idempotentHint: true, destructiveHint: false, openWorldHint: false },
    });
    assert.equal(s.client.getInstructions(), "A fixture.");
  });

  it("passes any text through unchanged", async () => {
    for (const text of ["", 'é "😀" \\ \n \u0000 \u2028', "long ".repeat(100_000)]) {
      assert.deepEqual((await s.call("echo", { text })).content, [{ type: "text", text }]);
    }
  });

  const items = [
    { name: "a", count: 2 },
    { name: "b", count: 3 },
  ];

  it("takes nested and optional arguments, and gives structured output", async () => {
    const order = (await s.client.listTools()).tools.find((tool) => tool.name === "order");
    assert.deepEqual(order?.outputSchema?.required, ["total", "summary"]);
    const result = await s.call("order", { items, speed: "fast", unknown: "is ignored" });
    assert.deepEqual(result.structuredContent, { total: 5, summary: "fast, no note" });
    assert.deepEqual(JSON.parse(textOf(result) ?? ""), result.structuredContent);
    const noted = await s.call("order", { items: [], speed: "slow", note: "ring" });
    assert.deepEqual(noted.structuredContent, { total: 0, summary: "slow, ring" });
  });

  it("has the host refuse what the types rule out", async () => {
    const withItem = (item: object): Record<string, unknown> => ({ items: [item], speed: "fast" });
    const wrong = [{ items }, { items, speed: "warp" }, withItem({ count: 1 })];
    for (const args of [...wrong, withItem({ name: "a", count: 0 }), withItem({ name: "a", count: 1.5 })]) {
      assert.equal((await s.call("order", args)).isError, true, JSON.stringify(args));
    }
  });

  it("returns every kind of content", async () => {
    assert.deepEqual((await s.call("blocks")).content, [
      { type: "text", text: "text", annotations: { priority: 0.5 } },
      { type: "image", data: BYTES, mimeType: "image/png" },
      { type: "audio", data: BYTES, mimeType: "audio/wav" },
      { type: "resource", resource: { uri: "fixture://text", mimeType: "text/plain", text: "embedded" } },
      { type: "resource_link", uri: "fixture://bytes", name: "bytes", mimeType: "image/png" },
    ]);
  });

  it("tells a tool's error from a protocol error", async () => {
    const failed = await s.call("fail", { how: "tool" });
    assert.deepEqual([failed.isError, textOf(failed)], [true, "it failed"]);
    const full = await s.call("fail", { how: "result" });
    assert.deepEqual([full.isError, textOf(full), full._meta?.["example.com/mark"]], [true, "in full", 1]);
    await assert.rejects(s.call("fail", { how: "rpc" }), { code: 4000, data: { why: "asked to" } });
  });

  it("logs a bug with its place, and carries on", async () => {
    assert.equal((await s.call("fail", { how: "bug" })).isError, true);
    const logs = await eventually("the log", async () => /^[^]*a bug[^]*$/.exec(await s.logs())?.[0]);
    assert.match(logs, /app\.py", line \d+|(src\/index\.ts|\.rs):\d+/);
    assert.equal(textOf(await s.call("echo", { text: "alive" })), "alive");
  });
}
