// The embedded console in Chromium: plugins that are made of an OpenAPI document or a remote server.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { useConsole } from "./support/browser.js";
import { until } from "./support/system.js";

const ui = useConsole({ withProvider: true, flags: ["--egress-allow-network", "127.0.0.1/32"] });
const admin = (...request) => ui.berth.admin(...request);
const region = (name) => ui.page.getByRole("region", { name });

const MARKUP = "<img src=x onerror=alert(1)>";
const tool = (name, description, properties = {}) => ({
  name,
  description,
  inputSchema: { type: "object", properties },
});

/** An MCP server. A test changes its `tools`, or sets a `failure` or the `token` that it wants. */
async function startUpstream(t, tools) {
  const upstream = { tools };
  function replyTo(method) {
    const serverInfo = { name: "upstream", version: "1" };
    if (method === "initialize")
      return { result: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo } };
    if (method !== "tools/list") return { error: { code: -32601, message: "Method not found" } };
    return upstream.failure
      ? { error: { code: -32603, message: upstream.failure } }
      : { result: { tools: upstream.tools } };
  }
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method } = await json(request);
    if (upstream.token && request.headers.authorization !== `Bearer ${upstream.token}`)
      return response.writeHead(401).end();
    if (id === undefined) return response.writeHead(202).end();
    response.writeHead(200, { "content-type": "application/json" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, ...replyTo(method) }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(upstream, { origin, url: `${origin}/mcp` });
}

async function makeServer(tenant, settings = {}) {
  await admin("PUT", `/tenants/${tenant}`, settings);
  await admin("PUT", `/tenants/${tenant}/servers/tools`, { auth: "none" });
  return `/tenants/${tenant}/servers/tools`;
}

/** Returns the path of a plugin for `upstream` whose changes wait for approval. */
async function pushHolding(server, upstream) {
  const path = `${server}/plugins/far`;
  await admin("PUT", `${path}/settings`, { refresh: { every_seconds: 0, hold: true } });
  await admin("PUT", `${path}?grant=true`, Buffer.from(upstream.url));
  return path;
}

function documentOf(origin, operations) {
  const responses = { 200: { description: "Done." } };
  const paths = operations.map((operation, index) => [`/things/${index}`, { get: { responses, ...operation } }]);
  const info = { title: "Things", version: "1" };
  return JSON.stringify({ openapi: "3.1.0", info, servers: [{ url: origin }], paths: Object.fromEntries(paths) });
}

async function chooseDocument(name, text) {
  await ui.field("Kind").selectOption("OpenAPI document");
  await ui.field("Document").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
}

test("a document is uploaded, with a grant only by choice, and a broken one shows the place", async (t) => {
  const { origin } = await startUpstream(t, []);
  const server = await makeServer("described");
  const path = `${server}/plugins/things`;
  const document = documentOf(origin, [{ operationId: "list_things" }]);
  await ui.open(server);
  await ui.button("Upload a plugin").click();
  assert.ok(await ui.field("Allowed hosts").isHidden());
  await chooseDocument("things.json", '{"openapi": "3.1.0",\n"paths": {]}');
  await ui.inDialog("Upload");
  assert.match(await ui.alert(), /Not accepted[^]+line 2/);
  await ui.fits("document-refused");

  await chooseDocument("things.json", document);
  await ui.field("Allowed hosts").selectOption("Leave them as they are");
  await ui.inDialog("Upload");
  await region("Warnings").getByText(origin).waitFor();
  await region("Source").getByText("OpenAPI document").waitFor();
  assert.equal(await ui.button("Read again").count(), 0);
  assert.deepEqual((await admin("GET", `${path}/settings`)).allowed_hosts, []);

  await ui.button("Upload a version").click();
  await ui.field("Document").waitFor();
  await chooseDocument("things.json", `${document}\n`);
  await ui.inDialog("Upload");
  await ui.sees(`Version 2 of things is active. Added to its allowed hosts: ${origin}`);
  await ui.sees("v2 active");
  assert.deepEqual((await admin("GET", `${path}/settings`)).allowed_hosts, [origin]);
  await ui.fits("document");
});

test("a remote server that wants a token gets its settings first", async (t) => {
  const upstream = await startUpstream(t, [tool("find", "Finds.")]);
  upstream.token = "hush";
  const server = await makeServer("guarded");
  const settings = `${server}/plugins/far/settings`;
  await admin("PUT", "/tenants/guarded/secrets/TOKEN", { value: upstream.token });
  await ui.open(server);
  await ui.button("Upload a plugin").click();
  await ui.field("Kind").selectOption("Remote MCP server");
  await ui.field("Name").fill("far");
  await ui.field("URL").fill("localhost/mcp");
  await ui.inDialog("Upload");
  assert.match(await ui.alert(), /must begin with https/);
  await ui.field("URL").fill(upstream.url);
  await ui.inDialog("Upload");
  assert.match(await ui.alert(), /401/);
  await ui.fits("remote-refused");

  await ui.inDialog("Settings first");
  await ui.heading("Plugin settings");
  await ui.field("Allowed hosts").fill(upstream.origin);
  await ui.add("secret header", { Secret: "TOKEN", Origin: upstream.origin });
  await ui.field("Read every").fill("1 h");
  await ui.field("Changes").selectOption("Wait for approval");
  await ui.save("Saved the settings.");
  await ui.fits("refresh-settings");
  const saved = await admin("GET", settings);
  assert.deepEqual(saved.refresh, { every_seconds: 3600, hold: true });

  await ui.follow("Versions");
  await ui.button("Upload a version").click();
  await ui.field("Kind").selectOption("Remote MCP server");
  await ui.field("URL").fill(upstream.url);
  await ui.inDialog("Upload");
  await ui.sees("Every 1 hour. Changes wait for approval.");

  await ui.follow("Settings");
  await ui.field("Prefix").fill("far_");
  await ui.save("Saved the settings.");
  assert.deepEqual(await admin("GET", settings), { ...saved, prefix: "far_" });

  await ui.field("Read every").clear();
  await ui.field("Changes").selectOption("Become active at once");
  await ui.button("Save").click();
  await until("the default refresh", async () => !("refresh" in (await admin("GET", settings))));
});

test("a held version shows its changes as text, and only the one that was shown is approved", async (t) => {
  const upstream = await startUpstream(t, [tool("find", "Finds a note by its title."), tool("old", "Goes.")]);
  const path = await pushHolding(await makeServer("holding"), upstream);
  await ui.open(path);
  await ui.button("Read again").click();
  await ui.sees("Nothing has changed.");

  const find = tool("find", `Finds a ${MARKUP}\u200b by its title.`, { token: { type: "string" } });
  upstream.tools = [find, tool("new", "Comes.")];
  await ui.button("Read again").click();
  await ui.sees("1 changed, 1 added, 1 removed");
  const marked = (mark) => ui.entry("tool find").locator(mark).allInnerTexts();
  assert.equal((await marked("del"))[0], "note");
  const [description, schema] = await marked("ins");
  assert.equal(description, `${MARKUP}[U+200B]`);
  assert.match(schema, /"token"/);
  assert.match(await ui.entry("tool old").innerText(), /removed[^]+Goes\.[^]+Not set/);
  await ui.fits("held");

  upstream.tools = [find];
  await admin("POST", `${path}/refresh`);
  await ui.button("Approve").click();
  await ui.inDialog("Approve");
  assert.match(await ui.alert(), /Somebody else changed this/);
  assert.equal((await admin("GET", path)).version, 1);
  await ui.inDialog("Load the current values");
  await ui.heading("Version 3 waits for approval");
  await ui.button("Approve").click();
  await ui.inDialog("Approve");
  await region("waits for approval").waitFor({ state: "detached" });
  assert.deepEqual((await admin("GET", path)).offers.tools, ["find"]);

  upstream.failure = MARKUP;
  await ui.button("Read again").click();
  await region("Source").getByText(MARKUP).waitFor();
  await ui.fits("reading-failed");
  await ui.follow("tools");
  await ui.row("far").getByText("Reading failed").waitFor();
});

test("a viewer sees a held version, and a deployer approves it but grants nothing", async (t) => {
  const upstream = await startUpstream(t, [tool("find", "Finds.")]);
  const roles = [ui.provider.binding("viewer", "tenant-viewer"), ui.provider.binding("deployer", "deployer")];
  const path = await pushHolding(await makeServer("staffed", { roles }), upstream);
  upstream.tools = [tool("find", "Finds more.")];
  await admin("POST", `${path}/refresh`);
  await ui.signIn("tenant-viewer", path);
  await ui.entry("tool find").waitFor();
  assert.deepEqual(await ui.page.locator("main button:visible").allInnerTexts(), []);

  await ui.button("Sign out").click();
  await ui.page.context().clearCookies();
  await ui.signIn("deployer", path);
  await ui.button("Upload a version").click();
  await ui.field("URL").waitFor();
  assert.equal(await ui.field("Allowed hosts").count(), 0);
  await ui.inDialog("Close");
  await ui.button("Approve").click();
  await ui.inDialog("Approve");
  await ui.row("v1").getByRole("button", { name: "Roll back" }).waitFor();
  await ui.button("Read again").click();
  await ui.sees("Nothing has changed.");
});

test("1,200 tools and hundreds of warnings come in portions, and can be searched", async (t) => {
  const { origin } = await startUpstream(t, []);
  const server = await makeServer("large");
  const path = `${server}/plugins/things`;
  const numbered = (length, make) => Array.from({ length }, (_, index) => make(String(index).padStart(4, "0")));
  const operations = [
    { operationId: "a".repeat(64) },
    ...numbered(1199, (number) => ({ operationId: `thing_${number}` })),
    ...numbered(300, (number) => ({ operationId: `broken_${number}`, parameters: [{ $ref: "other.json#/id" }] })),
  ];
  const { warnings } = await admin("PUT", `${path}?grant=true`, Buffer.from(documentOf(origin, operations)));
  assert.ok(warnings.length >= 300);
  await ui.open(path);
  await ui.sees("60 of 1,200");
  await ui.fits("large");
  await region("offers").getByRole("button", { name: "Show more" }).click();
  await ui.sees("120 of 1,200");
  await ui.field("Find a tool").fill("G_1198");
  assert.deepEqual(await region("offers").locator(".badge").allInnerTexts(), ["thing_1198"]);

  await ui.page.getByText(`All ${warnings.length} warnings`).click();
  assert.equal(await region("Warnings").getByRole("listitem").count(), 25);
  await ui.fits("large-warnings");
  await ui.field("Find a warning").fill("broken_0299");
  const wanted = warnings.find((warning) => warning.includes("broken_0299"));
  assert.deepEqual(await region("Warnings").getByRole("listitem").allInnerTexts(), [wanted]);

  await ui.go(`${server}/tools`);
  await ui.field("Search").fill("thing_1198");
  await ui.button("thing_1198").click();
  await ui.heading("thing_1198");
});
