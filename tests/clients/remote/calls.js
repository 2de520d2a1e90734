// What a call takes to the remote server, and what it brings back.

import assert from "node:assert/strict";
import { test } from "node:test";

import { handshaking, modern, v1 } from "../support/clients.js";
import { bundledPlugin } from "../support/daemon.js";
import { eventually } from "../support/programs.js";
import { assertFailed, textOf } from "./front.js";
import { HANDSHAKE, startMock, STATELESS, textResult, tool, VERSIONS } from "./mock.js";

const CALLS = process.env.FULL ? 2000 : 200;
const TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736";

export function testCalls(front) {
  for (const version of VERSIONS) {
    testPassing(front, version);
    testFailing(front, version);
  }

  test("a 2026-07-28 server gets the headers that mirror the body", async (t) => {
    const properties = {
      region: { type: "string", "x-mcp-header": "Region" },
      shard: { type: "integer", "x-mcp-header": "Shard" },
    };
    const mock = await startMock(t, STATELESS, { tools: [tool("echo", { inputSchema: { properties } })] });
    const server = await front.proxy(mock.endpoint, { prefix: "far_" });
    const client = await handshaking(t, server.url, { key: front.key });
    await client.callTool({ name: "far_echo", arguments: { region: "Zürich" } });
    const [{ headers }] = mock.received("tools/call");
    assert.equal(headers["mcp-name"], "echo");
    assert.equal(headers["mcp-param-region"], `=?base64?${Buffer.from("Zürich").toString("base64")}?=`);
    assert.equal(headers["mcp-param-shard"], undefined);
  });

  test("a -32602 that names missing capabilities reaches a 2026-07-28 client as -32021", async (t) => {
    const mock = await startMock(t, HANDSHAKE);
    const data = { requiredCapabilities: { sampling: {} } };
    mock.handlers["tools/call"] = (call) => call.finish({ error: { code: -32602, message: "no sampling", data } });
    const server = await front.proxy(mock.endpoint);
    const { error } = await server.request("tools/call", { name: "echo" });
    assert.equal(error.code, -32021);
    assert.deepEqual(error.data, data);
  });

  test("a large result comes whole", async (t) => {
    const mock = await startMock(t, STATELESS);
    const server = await front.proxy(mock.endpoint);
    const text = "⚓".repeat(300_000);
    mock.handlers["tools/call"] = (call) => {
      call.write(": as a stream\n\n");
      return textResult(text);
    };
    assert.ok(textOf(await server.call()) === text);
  });

  test("an endless message is cut off", { skip: !process.env.FULL && "only with FULL=1" }, async (t) => {
    const mock = await startMock(t, STATELESS);
    const server = await front.proxy(mock.endpoint);
    for (const type of ["application/json", "text/event-stream"]) {
      mock.handlers["tools/call"] = ({ response }) => {
        response.writeHead(200, { "content-type": type }).write(Buffer.alloc(33 << 20, "x"));
      };
      assertFailed(await server.call(), /over 32 MiB/);
    }
  });

  test("a stream that the server closes is resumed from its last event", async (t) => {
    const mock = await startMock(t, HANDSHAKE);
    mock.handlers["tools/call"] = (call) => {
      call.write("id: first\nretry: 10\ndata:\n\nid: cut\ndata: {");
      call.response.end();
    };
    mock.intercept = ({ headers }, response) => {
      if (headers["last-event-id"] !== "first") return false;
      const reply = { jsonrpc: "2.0", id: mock.received("tools/call")[0].id, result: textResult("resumed") };
      response.writeHead(200, { "content-type": "text/event-stream" }).write(`data: ${JSON.stringify(reply)}\n\n`);
      return true;
    };
    const server = await front.proxy(mock.endpoint);
    assert.equal(textOf(await server.call()), "resumed");
    assert.equal(mock.received("tools/call").length, 1);
  });

  test("a slow server leaves the tenant's other plugins alone", async (t) => {
    const permits = 8;
    const mock = await startMock(t, STATELESS, { tools: [tool("slow")] });
    const release = Promise.withResolvers();
    mock.handlers["tools/call"] = () => release.promise;
    await front.admin("PUT", "/tenants/small", { limits: { calls_in_flight: permits } });
    const path = "/tenants/small/servers/tools";
    await front.admin("PUT", path, { auth: "none" });
    await front.admin("PUT", `${path}/plugins/demo`, bundledPlugin("demo"));
    await front.admin("PUT", `${path}/plugins/far?grant=true`, Buffer.from(mock.endpoint));
    const client = await modern(t, new URL("/mcp/small/tools", front.origin), {});

    const slow = Array.from({ length: 3 * permits }, () => client.callTool({ name: "slow" }).catch((error) => error));
    await eventually("calls to be stuck", () => mock.received("tools/call").length >= permits / 4);
    for (let count = 0; count < 20; count++) {
      assert.equal(textOf(await client.callTool({ name: "echo", arguments: { text: "quick" } })), "quick");
    }
    assert.ok(mock.received("tools/call").length < permits);
    release.resolve(textResult("at last"));
    assert.ok((await Promise.all(slow)).some((result) => result.content?.[0].text === "at last"));
  });
}

function testPassing(front, version) {
  test(`${version}: prompts, resources and completions are passed on under the server's own names`, async (t) => {
    const mock = await startMock(t, version, {
      prompts: [{ name: "plan" }],
      resourceTemplates: [{ name: "page", uriTemplate: "far://pages/{id}" }],
    });
    Object.assign(mock.handlers, {
      "prompts/get": ({ params }) => {
        return { messages: [{ role: "user", content: { type: "text", text: params.name + params.arguments.day } }] };
      },
      "resources/read": ({ params }) => ({ contents: [{ uri: params.uri, text: "page" }] }),
      "completion/complete": ({ params: { ref, argument } }) => {
        return { completion: { values: [ref.name ?? ref.uri, argument.value] } };
      },
    });
    const server = await front.proxy(mock.endpoint, { prefix: "far_" });
    for (const connect of [modern, handshaking]) {
      const client = await connect(t, server.url, { key: front.key });
      const prompt = await client.getPrompt({ name: "far_plan", arguments: { day: "7" } });
      assert.equal(prompt.messages[0].content.text, "plan7");
      const { contents } = await client.readResource({ uri: "far://pages/7" });
      assert.deepEqual(contents, [{ uri: "far://pages/7", text: "page" }]);
      const complete = async (ref) => (await client.complete({ ref, argument: { name: "id", value: "v" } })).completion;
      assert.deepEqual((await complete({ type: "ref/prompt", name: "far_plan" })).values, ["plan", "v"]);
      const uri = "far://pages/{id}";
      assert.deepEqual((await complete({ type: "ref/resource", uri })).values, [uri, "v"]);
    }
  });

  test(`${version}: progress and log messages arrive before the result`, async (t) => {
    const mock = await startMock(t, version);
    const server = await front.proxy(mock.endpoint);
    mock.handlers["tools/call"] = (call) => {
      call.notify("progress", { progressToken: "another call's", progress: 9 });
      call.notify("progress", { progressToken: call.params._meta.progressToken, progress: 1, total: 2, message: "m" });
      call.notify("message", { level: "debug", data: "too low" });
      call.notify("message", { level: "error", logger: "db", data: { rows: 3 } });
      return textResult("done");
    };
    const _meta = { progressToken: 5, "io.modelcontextprotocol/logLevel": "info" };
    const { result, notifications } = await server.request("tools/call", { name: "echo", _meta });
    assert.equal(textOf(result), "done");
    assert.deepEqual(
      notifications.map(({ params }) => params),
      [
        { progressToken: 5, progress: 1, total: 2, message: "m" },
        { level: "error", logger: "db", data: { rows: 3 } },
      ],
    );
  });

  test(`${version}: a resource update on a call's stream reaches subscribers`, async (t) => {
    const uri = "far://readme";
    const mock = await startMock(t, version, { resources: [{ name: "readme", uri }] });
    mock.handlers["tools/call"] = (call) => {
      call.notify("resources/updated", { uri: "" });
      call.notify("resources/updated", { uri });
      return textResult("done");
    };
    const server = await front.proxy(mock.endpoint);
    const updates = [];
    const client = await handshaking(t, server.url, { key: front.key, updates });
    await client.subscribeResource({ uri });
    assert.equal(textOf(await server.call()), "done");
    await eventually("the update", () => updates.includes(uri));
  });

  test(`${version}: the trace and the caller's own _meta are passed on, and its token is not`, async (t) => {
    const mock = await startMock(t, version);
    mock.handlers["tools/call"] = () => ({ ...textResult("done"), _meta: { "test.far/cost": 2 } });
    const server = await front.proxy(mock.endpoint);
    const _meta = {
      traceparent: `00-${TRACE_ID}-00f067aa0ba902b7-01`,
      tracestate: "a=b",
      "test.near/ticket": { id: 7 },
      "io.modelcontextprotocol/clientInfo": { name: "private-client", version: "1" },
    };
    const result = await server.call({ _meta }, { headers: { cookie: "private-cookie" } });
    assert.equal(result._meta["test.far/cost"], 2);
    const [{ params }] = mock.received("tools/call");
    assert.match(params._meta.traceparent, new RegExp(`^00-${TRACE_ID}-`));
    assert.equal(params._meta.tracestate, "a=b");
    assert.deepEqual(params._meta["test.near/ticket"], { id: 7 });
    for (const unwanted of [front.key, "authorization", "private-"]) {
      assert.ok(!JSON.stringify(mock.requests).includes(unwanted), unwanted);
    }
  });

  test(`${version}: ${CALLS} calls each run once, and get their own result`, async (t) => {
    const mock = await startMock(t, version);
    mock.handlers["tools/call"] = (call) => {
      if (call.params.arguments.n % 2) call.write(": as a stream\n\n");
      return textResult(`${call.params.arguments.n}`);
    };
    const server = await front.proxy(mock.endpoint, { refresh: { every_seconds: 0 } });
    mock.requests = [];
    const numbers = Array(CALLS).keys();
    const work = async () => {
      for (const n of numbers) assert.equal(textOf(await server.call({ arguments: { n } })), `${n}`);
    };
    await Promise.all(Array.from({ length: 8 }, work));
    const ids = mock.received("tools/call").map(({ id }) => id);
    assert.equal(ids.length, CALLS);
    assert.equal(new Set(ids).size, CALLS);
    assert.equal(mock.sessions.size, version === HANDSHAKE ? 1 : 0);
    // The first calls may each open a session. All but one of those are ended.
    const opened = mock.received("initialize").length;
    assert.ok(opened <= 8, `${opened} sessions`);
  });
}

function testFailing(front, version) {
  test(`${version}: a JSON-RPC error keeps its code and data`, async (t) => {
    const mock = await startMock(t, version, { resourceTemplates: [{ name: "page", uriTemplate: "far://{id}" }] });
    const error = { code: 4711, message: "out of stock", data: { item: 3 } };
    mock.handlers["tools/call"] = (call) => call.finish({ error });
    const missing = { code: version === STATELESS ? -32602 : -32002, message: "gone", data: { uri: "far://a" } };
    mock.handlers["resources/read"] = (call) => call.finish({ error: missing });
    const server = await front.proxy(mock.endpoint);

    const { error: passed } = await server.request("tools/call", { name: "echo" });
    assert.deepEqual([passed.code, passed.message, passed.data.item], [4711, "out of stock", 3]);
    assert.equal((await server.request("resources/read", { uri: "far://a" })).error.code, -32602);
    const client = await v1(t, server.url, { key: front.key });
    await assert.rejects(client.readResource({ uri: "far://a" }), { code: -32002 });
  });

  test(`${version}: a call that may have run fails with its cause, and is not sent again`, async (t) => {
    const mock = await startMock(t, version);
    const server = await front.proxy(mock.endpoint);
    const cases = [
      [({ response }) => response.destroy(), /a request to .* failed/],
      [({ response }) => response.writeHead(502).end("<html>"), /answered HTTP 502/],
      [({ response }) => response.writeHead(400).end("no"), /answered HTTP 400/],
      [({ response }) => response.writeHead(401).end(), /401.*bearer_secret/],
      [({ response }) => response.writeHead(202).end(), /HTTP 202 with no message/],
      [(call) => [call.write(": hello\n\n"), call.response.end()], /without a reply/],
      [(call) => call.write("data: nonsense\n\n"), /not JSON-RPC/],
      [(call) => call.finish({ id: "another", result: textResult("not yours") }), /without a reply/],
      [(call) => call.finish({ result: { content: "text" } }), /content/],
    ];
    for (const [misbehave, cause] of cases) {
      mock.handlers["tools/call"] = (call) => void misbehave(call);
      assertFailed(await server.call(), cause);
    }
    assert.equal(mock.received("tools/call").length, cases.length);
  });

  test(`${version}: a server that never answers costs one deadline, and its connection is closed`, async (t) => {
    const mock = await startMock(t, version);
    const server = await front.proxy(mock.endpoint, { refresh: { every_seconds: 0 } });
    await server.call();
    await server.configure({ allowed_hosts: [mock.url], limits: { timeout_ms: 2000 } });
    let isClosed = false;
    mock.handlers["tools/call"] = ({ response }) => void response.on("close", () => (isClosed = true));
    assertFailed(await server.call(), /2 ?s|2000/);
    await eventually("the connection to close", () => isClosed);
  });
}
