// nginx as it comes, and with deploy/nginx/berth.conf. By default it buffers answers and speaks HTTP/1.0 upstream. The
// streaming tests wait for an event on a stream that is still open, so none can pass if events are held back.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:http2";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { call, CONFIRMED, modern, recordingFetch, v1 } from "./support/clients.js";
import { bundledPlugin, Daemon } from "./support/daemon.js";
import { RelayProgram, startNginx } from "./support/nginx.js";
import { eventually, freePort, scratchDirectory } from "./support/programs.js";

const MIB = 1 << 20;
const PUBLIC_HOST = "mcp.example.com";
/** These tests run in a copy of their folder, and PLUGINS is in the repository. */
const SHIPPED = join(process.env.PLUGINS, "../../deploy/nginx/berth.conf");

const daemon = new Daemon();
let relay, direct, key;

before(async () => {
  await daemon.start("--trusted-proxy", "127.0.0.1/32", "--public-url", `https://${PUBLIC_HOST}`);
  direct = await daemon.host("acme", "demo");
  ({ key } = await daemon.newKey("acme"));
  relay = new RelayProgram(daemon.origin);
  await relay.untilReady();
});
after(() => Promise.all([relay?.stop(), daemon.stop()]));

const onPort = (port) => new URL(direct.pathname, `http://127.0.0.1:${port}`);

/** `front.url` is set by the time that they run. */
function streamingTests(front) {
  test("a listen stream delivers a change", async (t) => {
    const [updates, name] = [[], randomUUID()];
    const client = await modern(t, front.url, { key, updates });
    await client.listen({ resourceSubscriptions: [`note://${name}`] });
    await call(client, "note_set", { name, text: "changed" });
    await eventually("the update", () => updates.includes(`note://${name}`));
  });

  test("progress arrives while its call is running", async (t) => {
    const client = await modern(t, front.url, { key });
    const [reports, cancel] = [[], new AbortController()];
    function onprogress({ message }) {
      reports.push(message);
      cancel.abort("seen enough");
    }
    const countdown = { name: "countdown", arguments: { steps: 2, interval_ms: 10_000 } };
    await assert.rejects(client.callTool(countdown, { onprogress, signal: cancel.signal }), /seen enough/);
    assert.deepEqual(reports, ["2 to go"]);
  });

  test("a handshake-era client gets a question on its call's stream, and a change on its own", async (t) => {
    const [updates, name] = [[], randomUUID()];
    const client = await v1(t, front.url, { key, updates, onElicit: () => CONFIRMED });
    await client.subscribeResource({ uri: `note://${name}` });
    assert.equal(await call(client, "note_delete", { name }), `deleted ${name}`);
    await eventually("the update", () => updates.includes(`note://${name}`));
  });
}

for (const [name, origin] of [["a node", () => daemon.origin], ["the relay", () => relay.url("mcp")]]) {
  describe(`default settings in front of ${name}`, () => {
    const front = {};
    before(async () => {
      front.url = onPort(await freePort());
      const settings = `server { listen ${front.url.host}; location / { proxy_pass ${origin()}; } }`;
      front.nginx = await startNginx(settings, front.url);
    });
    after(() => front.nginx?.stop());
    streamingTests(front);
  });
}

/** The demo plugin, with a custom section of `size` bytes. */
function padded(size) {
  const length = [0, 7, 14, 21].map((shift) => ((size >> shift) & 0x7f) | (shift < 21 ? 0x80 : 0));
  const section = Buffer.alloc(size);
  section.write("\x07padding");
  return Buffer.concat([bundledPlugin("demo"), Buffer.from([0, ...length]), section]);
}

describe("the shipped settings", () => {
  const front = {};

  // Only addresses and paths are replaced. MCP also gets a port without TLS, for clients that use `fetch`.
  before(async () => {
    const directory = scratchDirectory();
    const identity = ["-subj", `/CN=${PUBLIC_HOST}`, "-addext", `subjectAltName=DNS:${PUBLIC_HOST}`];
    const request = ["req", "-x509", "-nodes", "-newkey", "ed25519", "-keyout", "tls.key", "-out", "tls.crt"];
    execFileSync("openssl", [...request, ...identity], { cwd: directory, stdio: "pipe" });
    front.certificate = readFileSync(join(directory, "tls.crt"));

    const ports = new Set();
    while (ports.size < 3) ports.add(await freePort());
    const [mcp, secureMcp, secureAdmin] = ports;
    Object.assign(front, { url: onPort(mcp), secureMcp, secureAdmin });
    let settings = readFileSync(SHIPPED, "utf8");
    for (const [shipped, here] of Object.entries({
      "listen 443": `listen 127.0.0.1:${mcp}; listen 127.0.0.1:${secureMcp}`,
      "listen 127.0.0.1:8443": `listen 127.0.0.1:${secureAdmin}`,
      "server 127.0.0.1:7400": `server ${direct.host}`,
      "server 127.0.0.1:7401": `server ${new URL(daemon.program.output.match(/^admin +(\S+)/m)[1]).host}`,
      "server 127.0.0.1:7410": `server ${new URL(relay.url("mcp")).host}`,
      "/etc/berth": directory,
    })) {
      assert.ok(settings.includes(shipped), shipped);
      settings = settings.replaceAll(shipped, here);
    }
    front.nginx = await startNginx(settings, front.url);
  });
  after(() => front.nginx?.stop());

  /** Over TLS and HTTP/2, to the public name. Returns once the answer's head has come. */
  async function secureRequest(t, port, headers, body) {
    const session = connect(`https://127.0.0.1:${port}`, { ca: front.certificate, servername: PUBLIC_HOST });
    t.after(() => session.destroy());
    const stream = session.request({ ":authority": PUBLIC_HOST, ...headers }).on("error", () => {});
    stream.end(body);
    const [head] = await once(stream, "response");
    return { status: head[":status"], stream };
  }

  const streams = (kind) => relay.metric(`berth_relay_streams{kind="${kind}"`);
  const isIdle = async () => (await relay.metric("berth_relay_streams{")) === 0;
  const untilRelayIsIdle = () => eventually("the earlier streams to close", isIdle);

  streamingTests(front);

  test("calls bypass the relay", async (t) => {
    await untilRelayIsIdle();
    const before = await relay.metric("berth_relay_requests_total");
    const client = await modern(t, front.url, { key });
    assert.equal(await call(client, "echo", { text: "direct" }), "direct");
    await fetch(new URL(`/.well-known/oauth-protected-resource${direct.pathname}`, front.url));
    assert.equal(await relay.metric("berth_relay_requests_total"), before);

    // The counter would have shown them.
    await call(await modern(t, new URL(direct.pathname, relay.url("mcp")), { key }), "echo", { text: "relayed" });
    await eventually("the count", async () => (await relay.metric("berth_relay_requests_total")) > before);
  });

  test("a listen stream over TLS and HTTP/2, for the public name, goes through the relay", async (t) => {
    await untilRelayIsIdle();
    const [method, version] = ["subscriptions/listen", "2026-07-28"];
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": version,
      "io.modelcontextprotocol/clientCapabilities": {},
    };
    const params = { notifications: { toolsListChanged: true }, _meta };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const { status, stream } = await secureRequest(t, front.secureMcp, {
      ":method": "POST",
      ":path": direct.pathname,
      "authorization": `Bearer ${key}`,
      "content-type": "application/json",
      "accept": "application/json, text/event-stream",
      "mcp-protocol-version": version,
      "mcp-method": method,
    }, body);
    assert.equal(status, 200);
    let events = "";
    stream.on("data", (chunk) => (events += chunk));
    await eventually("the acknowledgement", () => events.includes("acknowledged"));
    assert.equal(await streams("listen"), 1);
  });

  test("a request may be as large as berth allows", async () => {
    async function post(size) {
      const headers = { "authorization": `Bearer ${key}`, "content-type": "application/json" };
      const response = await fetch(front.url, { method: "POST", headers, body: "{}".padEnd(size) });
      return [response.status, response.headers.get("content-type")];
    }
    assert.deepEqual(await post(4 * MIB), [400, "application/json"]);
    assert.deepEqual(await post(4 * MIB + 1), [413, "text/html"]);
  });

  test("a large upload passes", async (t) => {
    const server = "/tenants/acme/servers/large";
    await daemon.admin("PUT", server, {});
    const { key: token } = await daemon.admin("POST", "/tenants/acme/keys", { name: "uploads", role: "admin" });
    const headers = { ":method": "PUT", ":path": `/v1${server}/plugins/demo`, "authorization": `Bearer ${token}` };
    const { status, stream } = await secureRequest(t, front.secureAdmin, headers, padded(40 * MIB));
    assert.equal(status, 200, `${await stream.toArray()}`);
    const client = await modern(t, new URL("/mcp/acme/large", front.url), { key });
    assert.equal(await call(client, "echo", { text: "large" }), "large");
  });

  test("streams of both eras survive a SIGKILL of the node", async (t) => {
    await untilRelayIsIdle();
    const [listening, session] = [0, 1].map(() => ({ updates: [], wire: recordingFetch() }));
    const options = ({ updates, wire }) => ({ key, updates, fetch: wire.fetch });
    const client = await modern(t, front.url, options(listening));
    await client.listen({ resourceSubscriptions: ["note://survived"] });
    await (await v1(t, front.url, options(session))).subscribeResource({ uri: "note://survived" });
    await eventually("both streams", async () => (await streams("listen")) === 1 && (await streams("session")) === 1);

    await daemon.stop("SIGKILL");
    await daemon.startAgain();
    await daemon.setNote("survived", "after the crash");

    for (const { updates } of [listening, session]) {
      await eventually("the update", () => updates.includes("note://survived"));
    }
    assert.equal(listening.wire.count("subscriptions/listen"), 1);
    // A GET has no JSON-RPC method.
    assert.equal(session.wire.count(undefined), 1);
  });

  describe("while the relay is down", () => {
    before(() => relay.stop());
    streamingTests(front);
  });
});
