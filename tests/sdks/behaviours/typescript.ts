// What only the TypeScript SDK has: zod, axios, source maps, and a `fetch` that is compared with Node's.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { before, it } from "node:test";

import { eventually, type Result, textOf } from "../support/clients.ts";
import { Site } from "../support/site.ts";
import type { Subject } from "./subject.ts";

const FIXTURE = join(import.meta.dirname, "../fixtures/typescript-libraries");

// Imported by its path, since it is checked with the types of the web, not Node's.
const { FETCH_CASES } = (await import(join(FIXTURE, "fetch.ts"))) as {
  FETCH_CASES: Record<string, (origin: string) => Promise<unknown>>;
};

export function libraries(s: Subject): void {
  const site = new Site();
  before(async () => {
    await site.start();
    await s.configure({ allowed_hosts: [site.origin] });
  });

  for (const [name, run] of Object.entries(FETCH_CASES)) {
    it(`fetches as Node does: ${name}`, async () => {
      const inPlugin = await s.text("fetch_case", { name, origin: site.origin });
      await eventually("the plugin's requests to end", () => site.open.size === 0);
      assert.deepEqual(JSON.parse(inPlugin), JSON.parse(JSON.stringify(await run(site.origin))));
    });
  }

  it("uses axios", async () => {
    const outcomes = JSON.parse(await s.text("axios", { origin: site.origin })) as unknown;
    assert.deepEqual(outcomes, ['{"a":1}', "unpacked é", "ERR_BAD_REQUEST", "ETIMEDOUT"]);
    for (let call = 0; call < 200; call += 1) {
      assert.equal(await s.text("axios_get", { url: `${site.origin}/hello` }), "hello");
    }
  });

  it("tells the model why axios was denied", async () => {
    const denied = new Site();
    await denied.start();
    assert.match(await s.error("axios_get", { url: denied.origin }), /allowed_hosts/);
  });

  it("lists zod's own schemas, also for a handler that is only typed with one", async () => {
    const { tools } = await s.client.listTools();
    const tool = (name: string): (typeof tools)[number] | undefined => tools.find((listed) => listed.name === name);
    const { properties, required } = tool("search")?.inputSchema ?? {};
    assert.deepEqual(properties?.limit, { default: 10, type: "integer", minimum: -(2 ** 53 - 1), maximum: 100 });
    assert.deepEqual(properties.query, { type: "string", description: "What to find." });
    assert.deepEqual(required, ["query", "tags"]);
    assert.deepEqual(tool("inferred")?.inputSchema, tool("search")?.inputSchema);
    assert.match(JSON.stringify(tool("search")?.outputSchema), /"limit":\{"type":"number","minimum":1\}/);
    assert.deepEqual(tool("old")?.inputSchema.properties, { n: { type: "integer", maximum: 100, default: 3 } });
  });

  it("runs zod's defaults, transforms and refinements", async () => {
    const found = await s.call("search", { query: " a ", tags: "x,y" });
    assert.deepEqual(found.structuredContent, { query: "a", limit: 10, tags: ["x", "y"] });
    assert.equal(await s.text("inferred", { query: "", tags: "x,y" }), "10 2");
    assert.match(await s.error("inferred", { query: "", tags: "banned" }), /tags: that tag is banned/);
    assert.match(await s.error("search", { query: "", tags: "", limit: 101 }), /limit/);
    assert.match(await s.error("search", { query: "", tags: "", from: ".a@example.com" }), /from/);
    assert.match(await s.error("search", { query: "", tags: "", limit: 0 }), /result of search .*limit/);
    assert.deepEqual((await s.call("old")).structuredContent, { result: [3] });
    assert.match(await s.error("old", { n: 7 }), /not 7/);
  });

  it("asks with a zod form, and parses the answer", async () => {
    const asked = await s.wire.request("tools/call", { name: "book" });
    assert.match(JSON.stringify(asked.inputRequests?.booking?.params), /"seats":\{"default":2,"type":"integer"/);
    const answer = (content: object): Promise<Result> =>
      s.wire.answer("book", asked, { booking: { action: "accept", content } });
    assert.equal(textOf(await answer({ code: "ab" })), "2 AB");
    await assert.rejects(answer({ code: "ab", seats: 0 }), { code: -32602, message: /seats/ });
  });

  it("logs an exception with the author's file and line", async () => {
    const lines = readFileSync(join(FIXTURE, "index.ts"), "utf8").split("\n");
    const line = lines.findIndex((text) => text.includes("thrown on purpose")) + 1;
    assert.equal(await s.error("throw"), "Error: thrown on purpose");
    await eventually("the stack in the log", async () => (await s.logs()).includes(`@src/index.ts:${line}\n`));
  });

  it("collects garbage before memory runs out", async () => {
    assert.equal(await s.text("garbage"), "400");
  });

  it("draws other random numbers in each instance", async () => {
    const drawn = new Set<string | undefined>();
    for (const instance of ["1", "2", "3"]) {
      await s.configure({ config: { instance } });
      drawn.add((await s.text("random")).split(",")[1]);
    }
    assert.equal(drawn.size, 3);
  });

  it("gives top-level code the instance's environment, not the build's", async () => {
    assert.equal(await s.text("greeting"), "no greeting");
    await s.configure({ config: { GREETING: "from the settings" } });
    assert.equal(await s.text("greeting"), "from the settings");
  });
}
