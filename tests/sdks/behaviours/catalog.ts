import assert from "node:assert/strict";
import { it } from "node:test";

import { eventually, textOf } from "../support/clients.ts";
import { BYTES, type Subject } from "./subject.ts";

export function catalog(s: Subject): void {
  it("lists and reads resources", async () => {
    const { resources } = await s.client.listResources();
    const listed = resources.find(({ name }) => name === "bytes");
    assert.deepEqual(listed, { uri: "fixture://bytes", name: "bytes", mimeType: "image/png" });
    const { contents, ttlMs } = await s.wire.request("resources/read", { uri: "fixture://bytes" });
    assert.deepEqual([contents, ttlMs], [[{ uri: "fixture://bytes", mimeType: "image/png", blob: BYTES }], 5000]);
  });

  it("matches templates, and prefers a fixed URI", async () => {
    const { resourceTemplates } = await s.client.listResourceTemplates();
    assert.deepEqual(resourceTemplates.map(({ uriTemplate }) => uriTemplate).sort(), [
      "code://{project}/files{/path*}",
      "map://area{.format}{;x,y}{?tag*}{&page}{#part}",
      "note://{name}",
      "tree://{+path}{?depth}",
      "wiki://über/{a,b}{/c}",
    ]);
    assert.equal(await s.read("tree://a/b%20c"), "a/b c all");
    assert.equal(await s.read("tree://a/b?depth=2"), "a/b 2");
    assert.equal(await s.read("note://fixed"), "fixed");
    await assert.rejects(s.read("note://none"), { code: -32602, data: { uri: "note://none" } });
  });

  it("lists and fills in prompts", async () => {
    const named = [
      { name: "code", description: "What to review.", required: true },
      { name: "tone", required: false },
    ];
    const { prompts } = await s.client.listPrompts();
    assert.deepEqual(prompts, [{ name: "review", description: "Asks for a review.", arguments: named }]);
    assert.deepEqual((await s.client.getPrompt({ name: "review", arguments: { code: "x" } })).messages, [
      { role: "user", content: { type: "text", text: "Review x" } },
      { role: "assistant", content: { type: "text", text: "I will be kind" } },
    ]);
  });

  it("completes arguments, 100 at most", async () => {
    const argument = { name: "tone", value: "k" };
    const { completion } = await s.client.complete({
      ref: { type: "ref/prompt", name: "review" },
      argument,
      context: { arguments: { code: "x" } },
    });
    const { values, total, hasMore } = completion;
    assert.deepEqual([values[0], values.length, total, hasMore], ["tone k x 0", 100, 150, true]);
    const other = await s.client.complete({ ref: { type: "ref/resource", uri: "note://{name}" }, argument });
    assert.deepEqual(other.completion.values, []);
  });

  it("serves a skill and its files", async () => {
    const { skills } = await s.wire.request("skills/list");
    const described = (skills as { frontmatter: unknown }[]).map(({ frontmatter }) => frontmatter);
    assert.deepEqual(described, [{ name: "guide", description: "How to use the fixture." }]);
    assert.equal(await s.read("skill://guide/references/steps.md"), "Call echo.\n");
    const uri = "skill://guide/logo.png";
    assert.deepEqual(await s.read(uri), { uri, mimeType: "image/png", blob: BYTES });
  });

  it("announces a changed resource", async () => {
    let updated: string | undefined;
    s.client.setNotificationHandler("notifications/resources/updated", ({ params }) => void (updated = params.uri));
    const subscription = await s.client.listen({ resourceSubscriptions: ["note://news"] });
    await s.call("save", { name: "news", text: "é" });
    assert.equal(await eventually("the notification", () => updated), "note://news");
    assert.equal(await s.read("note://news"), "é");
    await subscription.close();
  });

  it("changes its catalog", async () => {
    const offered = async (): Promise<boolean[]> => [
      JSON.stringify(await s.wire.request("tools/list")).includes('"hidden"'),
      JSON.stringify(await s.wire.request("resources/list")).includes('"note://first"'),
    ];
    assert.deepEqual(await offered(), [false, false]);
    await s.call("unlock");
    assert.deepEqual(await offered(), [true, true]);
    assert.equal(textOf(await s.call("hidden")), "found");
    await s.call("save", { name: "first", text: "listed" });
    assert.equal(await s.read("note://first"), "listed");
  });

  it("filters requests and results", async (t) => {
    await s.daemon.admin("PUT", `/servers/${s.server}`, { filters: ["fixture"] });
    t.after(() => s.daemon.admin("PUT", `/servers/${s.server}`, {}));
    assert.equal(textOf(await s.call("echo", { text: "plain" })), "plain");
    assert.equal(textOf(await s.call("echo", { text: "rewrite" })), "rewritten");
    assert.equal(textOf(await s.call("echo", { text: "classified" })), "masked in tools/call");
    await assert.rejects(s.call("echo", { text: "forbidden" }), { code: 4003, message: /echo is refused/ });
  });
}
