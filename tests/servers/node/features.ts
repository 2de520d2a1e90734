// What MCP has, from servers on each SDK and transport, to clients of each era.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { before, describe, it } from "node:test";

import type { Client } from "@modelcontextprotocol/client";

import { buildFixture } from "./support/fixtures.ts";
import { sendJson } from "./support/internet.ts";
import { FIXTURES, IS_FULL, type Rig, textOf } from "./support/rig.ts";

const SECRETS = { NOTES_TOKEN: "a-token-for-notes" };
const CALLS = IS_FULL ? 1000 : 100;

async function call(client: Client, name: string, args: Record<string, unknown> = {}): Promise<string> {
  return textOf(await client.callTool({ name, arguments: args }));
}

function behaviours(rig: Rig, fixture: string, transport: string): void {
  const server = `${fixture}-${transport}`;
  let client: Client;
  before(async () => {
    await buildFixture(rig, fixture);
    await rig.push(server, fixture, { TRANSPORT: transport }, SECRETS);
    client = await rig.connect(server);
  });

  it("answers many calls, of any size", async () => {
    for (let a = 0; a < CALLS; a++) {
      const result = await client.callTool({ name: "add", arguments: { a, b: 0.5 } });
      assert.deepEqual(result.structuredContent, { sum: a + 0.5 });
    }
    const name = "Zoë 😀 ".repeat(20_000);
    assert.equal(await call(client, "greet", { name }), `Hello, ${name}!`);
  });

  it("has resources, templates, prompts and completion", async () => {
    for (const [uri, text] of Object.entries({ "notes://version": "1.2.3", "notes://pages/7": "page 7" })) {
      assert.deepEqual((await client.readResource({ uri })).contents, [{ uri, text }]);
    }
    const { messages } = await client.getPrompt({ name: "review", arguments: { topic: "go" } });
    assert.deepEqual(messages[0]?.content, { type: "text", text: "Review go" });
    const topics = await client.complete({
      ref: { type: "ref/prompt", name: "review" },
      argument: { name: "topic", value: "ru" },
    });
    assert.deepEqual(topics.completion.values, ["rust", "ruby"]);
    const pages = await client.complete({
      ref: { type: "ref/resource", uri: "notes://pages/{page}" },
      argument: { name: "page", value: "p" },
    });
    assert.deepEqual(pages.completion.values, ["p-1"]);
  });

  it("passes on progress and log messages", async () => {
    const listener = await rig.connect(server, "2025");
    const progress: number[] = [];
    const logs: unknown[] = [];
    listener.setNotificationHandler("notifications/message", ({ params }) => void logs.push(params.data));
    await listener.setLoggingLevel("warning");
    await listener.callTool({ name: "work", arguments: {} }, { onprogress: (step) => progress.push(step.progress) });
    assert.deepEqual(progress, [1, 2, 3]);
    assert.deepEqual(logs, ["step 1", "step 2", "step 3"]);
  });

  it("sends what a tool has not waited for before its result", async () => {
    for (const fails of [false, true]) {
      for (const turns of [0, 1, 2]) {
        const progress: number[] = [];
        const onprogress = (step: { progress: number }): void => void progress.push(step.progress);
        const result = await client.callTool({ name: "hurry", arguments: { turns, fails } }, { onprogress });
        assert.deepEqual([textOf(result), progress], [fails ? "too fast" : "hurried", [turns]]);
      }
    }
  });

  it("sees its secrets, arguments and files, and nothing of the build's environment", async () => {
    const expected = { version: "1.2.3", token: SECRETS.NOTES_TOKEN, built: null, args: ["--flag", "two words"] };
    assert.deepEqual(JSON.parse(await call(client, "about")), expected);
    assert.equal(await call(client, "save", { path: "/tmp/note" }), "saved");
    assert.match(await call(client, "save", { path: "package.json" }), /^EROFS: read-only file system/);
    await call(client, "greet", { name: "Ada" });
    assert.match(await rig.cli(["logs", `acme/${server}/main`]), /greeting Ada/);
  });

  it("still has its SDK check a result that is not plain", async () => {
    await assert.rejects(call(client, "malformed"), /Invalid tools\/call result/);
  });

  it("is told which setting would allow a request", async () => {
    assert.match(await call(client, "get", { url: "https://other.example.test/" }), /allowed_hosts/);
  });

  it("fails a call with the server's uncaught error, and then goes on", async () => {
    const outcome = await call(client, "crash").catch((error: Error) => error.message);
    assert.match(outcome, /the server threw SyntaxError/);
    const line = readFileSync(join(FIXTURES, "features.js"), "utf8").split('"crash"')[0]!.split("\n").length;
    assert.ok((await rig.cli(["logs", `acme/${server}/main`])).includes(`(/app/src/features.js:${line})`));
    assert.equal(await call(client, "greet", { name: "Ada" }), "Hello, Ada!");
  });

  for (const isolation of ["plugin", "call"]) {
    it(`sends a POST before two questions once, with isolation by ${isolation}`, async () => {
      await rig.changeSettings(server, { isolation });
      const { internet } = rig;
      internet.respond = (_, response) => sendJson(response, { id: internet.received.length });
      for (const era of ["2026", "2025"] as const) {
        internet.received = [];
        const asker = await rig.connect(server, era);
        for (let id = 1; id <= (IS_FULL ? 20 : 2); id++) {
          const name = `an answer to "Who gets order ${id}?"`;
          const thanks = 'a reply to {"type":"text","text":"Thank for tea"}';
          assert.equal(await call(asker, "order", { item: "tea" }), JSON.stringify({ id, name, thanks }));
          assert.equal(internet.received.length, id);
        }
        assert.equal(internet.received[0]?.authorization, `Bearer ${SECRETS.NOTES_TOKEN}`);
      }
    });
  }

  it("draws other random numbers in each instance", async () => {
    await rig.changeSettings(server, { isolation: "call" });
    const draws = [await call(client, "random"), await call(client, "random")];
    assert.equal(new Set(draws.flatMap((text) => JSON.parse(text) as unknown[])).size, 6);
  });
}

export function features(rig: Rig): void {
  // The conformance suite has the 2.x SDK on node:http.
  const transports = { sdk1: ["stdio", "http"], sdk2: ["stdio", "hono", ...(IS_FULL ? ["http"] : [])] };
  for (const [fixture, list] of Object.entries(transports)) {
    for (const transport of list) describe(`${fixture} over ${transport}`, () => behaviours(rig, fixture, transport));
  }

  it("reports the variables and the limits, and leaves the project as it was", async () => {
    const report = await buildFixture(rig, "sdk1");
    assert.match(report, /from src\/index\.ts/);
    assert.match(report, /server reads.*\n {2}CALLER_KEY, GREETING, NOTES_TOKEN, ONLY_AT_BUILD, TRANSPORT\n/);
    assert.match(report, /Memory and \/tmp are per instance/);
    assert.deepEqual(readdirSync(join(rig.folder, "sdk1")), ["package.json", "src"]);
  });

  it("fails the upload of a server that cannot start with its own message", async () => {
    await buildFixture(rig, "sdk1");
    await assert.rejects(rig.push("tokenless", "sdk1"), /exited with code 2\s+Set NOTES_TOKEN to an API token\./);
  });

  it("gives a server that checks its callers an Authorization header", async () => {
    await buildFixture(rig, "sdk1");
    const config = { TRANSPORT: "http", CALLER_KEY: "a-caller-key" };
    await assert.rejects(rig.push("guarded", "sdk1", config, SECRETS), /HTTP 401[^]*BERTH_AUTHORIZATION/);
    await rig.push("guarded", "sdk1", config, { ...SECRETS, BERTH_AUTHORIZATION: "Bearer a-caller-key" });
    assert.equal(await call(await rig.connect("guarded"), "greet", { name: "Ada" }), "Hello, Ada!");
  });

  for (const fixture of ["sdk1", "sdk2"]) {
    it(`lets a server on ${fixture} change its output`, async () => {
      await buildFixture(rig, fixture);
      await rig.push(`${fixture}-output`, fixture, { TRANSPORT: "stdio" }, SECRETS);
      assert.equal(await call(await rig.connect(`${fixture}-output`), "watch_output"), "watched");
    });
  }

  it("lets a server change its input, pause it, and parse calls by its own schema", async () => {
    await buildFixture(rig, "low-level");
    await rig.push("low-level", "low-level");
    const client = await rig.connect("low-level");
    const echo = async (text: string): Promise<unknown> => JSON.parse(await call(client, "echo", { text }));
    assert.deepEqual(await echo("a secret"), { text: "a ******" });
    for (const text of ["é😀\r\n", "pause", "after", "own schema"]) assert.deepEqual(await echo(text), { text });
    assert.deepEqual(await echo("last"), { text: "last", extra: 7 });
  });

  for (const transport of ["http-stateless", "http-2026"]) {
    it(`passes on the questions of a server on ${transport}`, async () => {
      await buildFixture(rig, "sdk2");
      await rig.push(transport, "sdk2", { TRANSPORT: transport, SCENARIOS: "1" });
      for (const era of ["2026", "2025"] as const) {
        const client = await rig.connect(transport, era);
        assert.match(await call(client, "test_input_required_result_elicitation"), /user_name.*What is your name/);
        assert.equal(await call(client, "test_param_header", { region: "é west" }), "é west");
      }
    });
  }

  for (const transport of ["stdio", "http"]) {
    it(`runs fastmcp over ${transport}`, async () => {
      await buildFixture(rig, "fastmcp");
      await rig.push(`fastmcp-${transport}`, "fastmcp", { TRANSPORT: transport });
      const client = await rig.connect(`fastmcp-${transport}`);
      for (let a = 0; a < CALLS; a++) assert.equal(await call(client, "add", { a, b: 1 }), `${a + 1}`);
    });
  }
}
