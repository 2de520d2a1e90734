// A daemon in front of remote servers. Each test has a server of its own in the tenant acme.

import assert from "node:assert/strict";

import { Daemon } from "../support/daemon.js";
import { STATELESS } from "./mock.js";

export const LOOPBACK = ["--egress-allow-network", "127.0.0.1/32"];

export class Front extends Daemon {
  #servers = 0;

  async start(...flags) {
    await super.start(...LOOPBACK, ...flags);
    // The deadline allows for a debug build on a busy machine.
    await this.admin("PUT", "/tenants/acme", { limits: { servers: 1000, call_timeout_ms: 300_000 } });
    ({ key: this.key } = await this.newKey("acme"));
  }

  /** A server with the plugin `far` still to be pushed. */
  async newServer(settings = {}) {
    const server = new Server(this, `s${++this.#servers}`);
    await this.admin("PUT", server.path, settings);
    return server;
  }

  /** A server whose plugin `far` is the remote server at `endpoint`. */
  async proxy(endpoint, { server: serverSettings, ...settings } = {}) {
    const server = await this.newServer(serverSettings);
    await server.configure(settings);
    await server.push(endpoint);
    return server;
  }
}

class Server {
  constructor(front, name) {
    this.front = front;
    this.name = `acme/${name}`;
    this.path = `/tenants/acme/servers/${name}`;
    this.plugin = `${this.path}/plugins/far`;
    this.url = new URL(`/mcp/${this.name}`, front.origin);
  }

  push(text) {
    return this.front.admin("PUT", `${this.plugin}?grant=true`, Buffer.from(text));
  }

  configure(settings) {
    return this.front.admin("PUT", `${this.plugin}/settings`, settings);
  }

  view() {
    return this.front.admin("GET", this.plugin);
  }

  refresh() {
    return this.front.admin("POST", `${this.plugin}/refresh`, {});
  }

  /** One 2026-07-28 request. Returns its `result` or `error`, and the `notifications` before that. */
  async request(method, params = {}, { key = this.front.key, capabilities = {}, headers, origin } = {}) {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": STATELESS,
      "io.modelcontextprotocol/clientCapabilities": capabilities,
      ...params._meta,
    };
    const name = params.name ?? params.uri ?? params.taskId;
    const response = await fetch(new URL(this.url.pathname, origin ?? this.url), {
      method: "POST",
      headers: {
        authorization: `Bearer ${key}`,
        accept: "application/json, text/event-stream",
        "content-type": "application/json",
        "mcp-protocol-version": STATELESS,
        "mcp-method": method,
        ...(name && { "mcp-name": name }),
        ...headers,
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } }),
    });
    const text = await response.text();
    const isStream = response.headers.get("content-type").includes("event-stream");
    const texts = isStream ? [...text.matchAll(/^data: ?(.+)$/gm)].map((match) => match[1]) : [text];
    const messages = texts.map((message) => JSON.parse(message));
    return { ...messages.pop(), notifications: messages };
  }

  /** The result of a call of the tool `echo`, unless `params` names another. */
  async call(params, options) {
    const { result, error } = await this.request("tools/call", { name: "echo", ...params }, options);
    assert.ok(result, JSON.stringify(error));
    return result;
  }

  async tools() {
    return (await this.request("tools/list")).result.tools;
  }
}

/** The text of a tool's result, which must not be an error. */
export function textOf(result) {
  assert.ok(result.content && !result.isError, JSON.stringify(result));
  return result.content[0].text;
}

export function assertFailed(result, pattern) {
  assert.equal(result.isError, true, JSON.stringify(result));
  assert.match(result.content[0].text, pattern);
}

export const CAN_ANSWER = { capabilities: { elicitation: {}, sampling: {}, roots: {} } };
export const FORM = { message: "Who?", requestedSchema: { type: "object", properties: { name: { type: "string" } } } };

export function accept(name) {
  return { action: "accept", content: { name } };
}

/** The parameters that give each of a result's questions the same answer. */
export function answering({ inputRequests, requestState }, answer) {
  const inputResponses = Object.fromEntries(Object.keys(inputRequests).map((key) => [key, answer]));
  return { inputResponses, requestState };
}
