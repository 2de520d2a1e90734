// An MCP server of either era on loopback, which records what it gets and does what a test tells it.

import { randomUUID } from "node:crypto";
import { text as readText } from "node:stream/consumers";

import { Site } from "../support/site.js";

export const STATELESS = "2026-07-28";
export const HANDSHAKE = "2025-11-25";
export const VERSIONS = [STATELESS, HANDSHAKE];

const LISTS = {
  "tools/list": "tools",
  "prompts/list": "prompts",
  "resources/list": "resources",
  "resources/templates/list": "resourceTemplates",
};

export function tool(name, more = {}) {
  return { name, inputSchema: { type: "object" }, ...more };
}

export function textResult(text) {
  return { content: [{ type: "text", text }] };
}

/** One request, and the means to answer it. */
class Exchange {
  #mock;

  constructor(mock, message, response) {
    this.#mock = mock;
    this.id = message.id;
    this.params = message.params;
    this.response = response;
  }

  /** Makes the response an event stream. */
  write(text) {
    if (!this.response.headersSent) this.response.writeHead(200, { "content-type": "text/event-stream" });
    this.response.write(text);
  }

  send(message) {
    this.write(`event: message\r\ndata: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\r\n\r\n`);
  }

  notify(name, params) {
    this.send({ method: `notifications/${name}`, params });
  }

  /** Resolves to the whole message that answers it. */
  ask(method, params) {
    const id = randomUUID();
    this.send({ id, method, params });
    return new Promise((resolve) => this.#mock.unanswered.set(id, resolve));
  }

  finish(members, status = 200) {
    const message = { jsonrpc: "2.0", id: this.id, ...members };
    if (this.response.headersSent) {
      this.send(message);
      this.response.end();
    } else {
      this.response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(message));
    }
  }
}

export class Mock extends Site {
  capabilities = { tools: {}, prompts: {}, resources: {}, completions: {}, logging: {} };
  instructions = "Use with care.";
  tools = [tool("echo", { description: "Repeats." })];
  prompts = [];
  resources = [];
  resourceTemplates = [];
  pageSize = 100;
  /** By method. Each gets an `Exchange`, and returns the result unless it answers by itself. */
  handlers = { "tools/call": ({ params }) => textResult(JSON.stringify(params.arguments)) };
  /** Sees each HTTP request first, and returns something if it has dealt with it. */
  intercept = () => false;

  /** Each HTTP request, as `{ verb, headers, method, id, params }`. */
  requests = [];
  /** The capabilities of each open session, by its id. */
  sessions = new Map();
  unanswered = new Map();

  constructor(version) {
    super();
    this.version = version;
  }

  get endpoint() {
    return `${this.url}/mcp`;
  }

  received(method) {
    return this.requests.filter((request) => request.method === method);
  }

  async answer(request, response) {
    const body = await readText(request).catch(() => "");
    const message = body ? JSON.parse(body) : {};
    const received = { ...message, verb: request.method, headers: request.headers };
    this.requests.push(received);
    if (this.intercept(received, response)) return;
    const exchange = new Exchange(this, message, response);
    const isAdmitted = this.version === STATELESS ? this.#checkHeaders : this.#checkSession;
    if (!isAdmitted.call(this, received, exchange)) return;

    if (message.id === undefined || !message.method) {
      this.unanswered.get(message.id)?.(message);
      response.writeHead(202).end();
      return;
    }
    const handler = this.handlers[message.method] ?? this.#builtIn(message.method);
    if (!handler) {
      exchange.finish({ error: { code: -32601, message: "no such method" } }, this.version === STATELESS ? 404 : 200);
      return;
    }
    const result = await handler(exchange);
    if (result) exchange.finish({ result });
  }

  #checkHeaders({ headers, method, params }, exchange) {
    const versions = [headers["mcp-protocol-version"], params?._meta?.["io.modelcontextprotocol/protocolVersion"]];
    if (headers["mcp-method"] === method && versions.every((version) => version === STATELESS)) return true;
    exchange.finish({ error: { code: -32020, message: "the headers do not match" } }, 400);
  }

  #checkSession({ verb, headers, method, params }, { response }) {
    const session = headers["mcp-session-id"];
    if (method === "initialize") {
      const id = randomUUID();
      this.sessions.set(id, params.capabilities);
      response.setHeader("mcp-session-id", id);
      return true;
    }
    if (!session || headers["mcp-protocol-version"] !== this.version) {
      response.writeHead(400).end();
    } else if (!this.sessions.has(session)) {
      response.writeHead(404).end();
    } else if (verb === "DELETE") {
      this.sessions.delete(session);
      response.end();
    } else {
      return true;
    }
  }

  #builtIn(method) {
    const { capabilities, instructions, version } = this;
    if (method in LISTS) return ({ params }) => this.#page(LISTS[method], params);
    if (version === STATELESS) {
      return method === "server/discover" && (() => ({ supportedVersions: [version], capabilities, instructions }));
    }
    if (method === "initialize") return () => ({ protocolVersion: version, capabilities, instructions });
    return method === "logging/setLevel" && (() => ({}));
  }

  #page(member, params) {
    const start = Number(params?.cursor ?? 0);
    const end = start + this.pageSize;
    const nextCursor = end < this[member].length ? `${end}` : undefined;
    return { [member]: this[member].slice(start, end), nextCursor };
  }
}

/** A mock for the length of a test. */
export async function startMock(t, version, fields = {}) {
  const mock = Object.assign(new Mock(version), fields);
  await mock.start();
  t.after(() => mock.stop());
  return mock;
}
