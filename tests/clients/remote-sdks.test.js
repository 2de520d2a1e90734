// Servers on the official SDKs behind berth, used by the official clients.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { accept, Front, textOf } from "./remote/front.js";
import { VERSIONS } from "./remote/mock.js";
import { TypeScript1 } from "./remote/servers/typescript-1.js";
import { TypeScript2 } from "./remote/servers/typescript-2.js";
import { CLIENTS, v1 } from "./support/clients.js";
import { freePort, Program, runToEnd } from "./support/programs.js";

const front = new Front();
const typescript1 = new TypeScript1();
const typescript2 = new TypeScript2();
let python, pythonUrl;

const ENDPOINTS = {
  "TypeScript 1.x": () => typescript1.url,
  "TypeScript 2.x": () => typescript2.url,
  "Python on 2026-07-28": () => `${pythonUrl}/mcp`,
  "Python on 2025-11-25": () => `${pythonUrl}/old`,
};
/** berth's server in front of each. */
const servers = {};

before(async () => {
  const port = await freePort();
  pythonUrl = `http://127.0.0.1:${port}`;
  python = new Program("python", ["remote/servers/server.py", `${port}`]);
  await Promise.all([front.start(), typescript1.start(), typescript2.start(), python.untilItServes(pythonUrl)]);
  for (const [name, endpoint] of Object.entries(ENDPOINTS)) {
    servers[name] = await front.proxy(endpoint(), { server: { auth: "none" } });
  }
});

after(async () => {
  await Promise.all([front.stop(), python?.stop()]);
  typescript1.stop();
  typescript2.stop();
});

for (const name of Object.keys(ENDPOINTS)) {
  for (const [clientName, connect] of CLIENTS) {
    test(`${name} serves the client ${clientName}`, async (t) => {
      const client = await connect(t, servers[name].url, { onElicit: () => accept("Ada") });
      const { tools } = await client.listTools();
      const names = tools.map((tool) => tool.name).filter((name) => name !== "brew");
      assert.deepEqual(names, ["add", "count", "fail", "greet"]);
      const added = await client.callTool({ name: "add", arguments: { a: 1, b: 2 } });
      assert.deepEqual(added.structuredContent, { sum: 3 });
      assert.equal(textOf(await client.callTool({ name: "greet" })), "Hello, Ada");

      const failed = await client.callTool({ name: "fail" });
      assert.ok(failed.isError);
      assert.match(failed.content[0].text, /out of stock/);

      const prompt = await client.getPrompt({ name: "plan", arguments: { topic: "a trip" } });
      assert.equal(prompt.messages[0].content.text, "Plan a trip");
      assert.equal((await client.readResource({ uri: "far://pages/7" })).contents[0].text, "Page 7");
      const asked = { ref: { type: "ref/prompt", name: "plan" }, argument: { name: "topic", value: "sail" } };
      assert.deepEqual((await client.complete(asked)).completion.values, ["sailing"]);
    });
  }

  test(`${name} reports progress, and is the same at a second reading`, async () => {
    const server = servers[name];
    const { notifications } = await server.request("tools/call", { name: "count", _meta: { progressToken: "p" } });
    assert.deepEqual(notifications.map(({ params }) => params.progress), [1, 2]);
    await server.refresh();
    assert.equal((await front.admin("GET", `${server.plugin}/versions`)).items.length, 1);
  });
}

test("a task of TypeScript 1.x is followed to its result", async (t) => {
  const client = await v1(t, servers["TypeScript 1.x"].url, {});
  const stream = client.experimental.tasks.callToolStream({ name: "brew" }, undefined, { task: {} });
  const last = (await Array.fromAsync(stream)).at(-1);
  assert.equal(last.type, "result", last.error);
  assert.equal(textOf(last.result), "brewed");
});

test("all of them serve the Python client, in both eras", async () => {
  const urls = Object.values(servers).map((server) => server.url.href);
  const { status, output } = await runToEnd("python", ["remote/client.py", ...urls]);
  assert.equal(status, 0, output);
  const expected = { sum: 3, greeting: "Hello, Ada", page: "Page 7", prompt: "Plan a trip", progress: [1, 2] };
  assert.deepEqual(
    output.match(/^\{.+/gm).map((line) => JSON.parse(line)),
    urls.flatMap(() => VERSIONS.map((version) => ({ version, ...expected }))),
  );
});
