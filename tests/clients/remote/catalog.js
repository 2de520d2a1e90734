// Pushing a URL, and what berth makes of the server's lists.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { scratchDirectory } from "../support/programs.js";
import { assertFailed, textOf } from "./front.js";
import { HANDSHAKE, startMock, STATELESS, tool, VERSIONS } from "./mock.js";

const JSON_TYPE = { "content-type": "application/json" };

export function testCatalog(front) {
  for (const version of [...VERSIONS, "2025-06-18", "2025-03-26"]) {
    test(`all pages of a ${version} server are served, also once it is dead`, async (t) => {
      const mock = await startMock(t, version, {
        pageSize: 2,
        tools: ["e", "d", "c", "b", "a"].map((name) => tool(name)),
        prompts: [{ name: "plan", arguments: [{ name: "topic", required: true }] }],
        resources: [{ name: "readme", uri: "far://readme" }],
        resourceTemplates: [{ name: "page", uriTemplate: "far://pages/{id}" }],
      });
      const server = await front.newServer();
      const pushed = await server.push(`\ufeff${mock.endpoint}\r\n`);
      assert.deepEqual(pushed.granted, [mock.url]);
      assert.deepEqual(pushed.warnings, []);
      assert.equal(pushed.source.kind, "remote");
      assert.equal(pushed.source.live, true);
      assert.equal(mock.sessions.size, 0);

      mock.stop();
      const result = async (method) => (await server.request(method)).result;
      assert.deepEqual(await server.tools(), mock.tools.toReversed());
      assert.deepEqual((await result("prompts/list")).prompts, mock.prompts);
      assert.deepEqual((await result("resources/list")).resources, mock.resources);
      assert.deepEqual((await result("resources/templates/list")).resourceTemplates, mock.resourceTemplates);
      assert.match((await result("server/discover")).instructions, /Use with care/);
      assertFailed(await server.call({ name: "a" }), /connection/);
    });
  }

  test("what berth cannot serve is left out with a warning", async (t) => {
    const withProperty = (name, a) => tool(name, { inputSchema: { type: "object", properties: { a } } });
    const mock = await startMock(t, STATELESS, {
      tools: [
        { name: "good" },
        tool("two words"),
        tool("twice", { title: "One" }),
        tool("twice", { title: "Two" }),
        tool("numbered", { description: 7 }),
        withProperty("linked", { $ref: "https://schemas.invalid/a.json" }),
        withProperty("mistyped", { type: "int" }),
        withProperty("marked", { type: "number", "x-mcp-header": "A" }),
      ],
      prompts: [{ name: "nameless", arguments: [{}] }],
      resources: [{ name: "broken", uri: "far://a\nb" }],
      resourceTemplates: [{ name: "open", uriTemplate: "far://{id" }],
    });
    const server = await front.proxy(mock.endpoint);
    assert.deepEqual(await server.tools(), [tool("good")]);
    const { warnings } = await server.view();
    const named = warnings.map((warning) => warning.match(/^left out \w+ "(.+?)": ./)[1]);
    const tools = ["linked", "marked", "mistyped", "numbered", "twice", "two words"];
    assert.deepEqual(named.toSorted(), ["far://a\\nb", "far://{id", "nameless", ...tools].toSorted());
  });

  for (const version of VERSIONS) {
    test(`a ${version} server need not have every list`, async (t) => {
      const mock = await startMock(t, version);
      mock.handlers["resources/templates/list"] = false;
      mock.handlers["prompts/list"] = () => ({ prompts: null });
      assert.equal((await (await front.proxy(mock.endpoint)).tools()).length, 1);
    });
  }

  testRefusals(front);
  testWaysToPush(front);
}

function testRefusals(front) {
  const answer = (status, headers, body) => (mock) => {
    mock.intercept = (_, response) => response.writeHead(status, headers).end(body);
  };
  const list = (handler) => (mock) => (mock.handlers["tools/list"] = handler);
  const oldTransport = (verbs) => (mock) => {
    mock.intercept = ({ verb }, response) => {
      if (!verbs.includes(verb)) return response.writeHead(405).end();
      response.writeHead(200, { "content-type": "text/event-stream" }).write("event: endpoint\ndata: /messages\n\n");
      return true;
    };
  };
  const cases = [
    ["a closed port", (mock) => mock.stop(), /connection was refused/],
    ["a 401", answer(401), /401.*bearer_secret.*secret_headers.*user_credentials/],
    ["a 503", answer(503), /answered HTTP 503/],
    ["a web page", answer(200, { "content-type": "text/html" }, "<html>"), /not that of an MCP server.*text\/html/],
    ["a REST API", answer(200, JSON_TYPE, '{"ok":true}'), /not that of an MCP server.*not JSON-RPC/],
    ["a wrong path", answer(404), /not that of an MCP server.*HTTP 404/],
    ["HTTP+SSE", oldTransport(["GET"]), /old HTTP\+SSE transport/],
    ["HTTP+SSE that takes any method", oldTransport(["GET", "POST"]), /old HTTP\+SSE transport/],
    ["an unknown revision", (mock) => (mock.version = "2023-01-01"), /speaks MCP .*2023-01-01/],
    ["a cursor that loops", list(() => ({ tools: [], nextCursor: "again" })), /repeats a cursor of tools\/list/],
    ["a list that fails", list((call) => call.finish({ error: { code: 1, message: "no" } })), /tools\/list failed/],
  ];
  const slowCases = [
    ["endless pages", list(({ id }) => ({ tools: [], nextCursor: id })), /over 1000 pages/],
    ["endless bytes", list(({ id }) => ({ tools: ["x".repeat(1 << 20)], nextCursor: id })), /over 16 MiB/],
  ];
  if (process.env.FULL) cases.push(...slowCases);
  for (const [name, prepare, cause] of cases) {
    test(`the push of ${name} is refused with its cause`, async (t) => {
      const mock = await startMock(t, HANDSHAKE);
      prepare(mock);
      await assert.rejects(front.proxy(mock.endpoint), new RegExp(`: 422 .*${cause.source}`));
      if (mock.version === HANDSHAKE) assert.equal(mock.sessions.size, 0);
    });
  }

  test("a password in the URL is refused before anything is sent", async (t) => {
    const mock = await startMock(t, STATELESS);
    await assert.rejects(front.proxy(mock.endpoint.replace("//", "//me:hunter2@")), ({ message }) => {
      return /: 422 .*password/.test(message) && !message.includes("hunter2");
    });
    assert.deepEqual(mock.requests, []);
  });

  test("a wrong config value is refused at the push", async (t) => {
    const { endpoint } = await startMock(t, STATELESS);
    await assert.rejects(front.proxy(endpoint, { config: { bearer_secret: "UNSET" } }), /must name a secret/);
    await assert.rejects(front.proxy(endpoint, { config: { max_sessions: "0" } }), /max_sessions must be/);
  });
}

function testWaysToPush(front) {
  const requiring = (header, value) => ({
    intercept: ({ headers }, response) => headers[header] !== value && response.writeHead(401).end(),
  });

  test("one command pushes a URL with its token", async (t) => {
    const mock = await startMock(t, HANDSHAKE, requiring("authorization", "Bearer sesame"));
    const server = await front.newServer();
    const args = ["push", server.name, mock.endpoint, "--secret-from-env", "TOKEN", "--config", "bearer_secret=TOKEN"];
    const { status, output } = await front.command(args, { TOKEN: "sesame" });
    assert.equal(status, 0, output);
    assert.ok(output.includes(`granted ${mock.url}`), output);
    assert.equal(textOf(await server.call()), "{}");
  });

  test("apply takes a URL with secret_headers, and then has nothing to do", async (t) => {
    const mock = await startMock(t, STATELESS, requiring("x-api-key", "sesame"));
    const server = await front.newServer();
    await front.admin("PUT", "/tenants/acme/secrets/API_KEY", { value: "sesame" });
    const table = `tenants.acme.servers.${server.name.split("/")[1]}`;
    const file = join(scratchDirectory(), "berth.toml");
    const lines = [
      `[${table}.plugins.far]`,
      `source = "${mock.endpoint}"`,
      `allowed_hosts = ["${mock.url}"]`,
      `secret_headers = [{ secret = "API_KEY", origin = "${mock.url}", header = "X-Api-Key" }]`,
    ];
    writeFileSync(file, lines.join("\n"));
    for (const flags of [[], ["--check"]]) {
      const { status, output } = await front.command(["apply", "-f", file, ...flags, server.name]);
      assert.equal(status, 0, output);
    }
    assert.equal(textOf(await server.call()), "{}");
  });

  test("without a grant the server is not contacted", async (t) => {
    const mock = await startMock(t, STATELESS);
    const server = await front.newServer();
    await assert.rejects(front.admin("PUT", server.plugin, Buffer.from(mock.endpoint)), /: 422 .*allowed_hosts/);
    assert.deepEqual(mock.requests, []);
  });
}
