// The connection to a server that listens for Streamable HTTP: its client, in memory.

import { nextTick } from "../engine/jobs.ts";
import { stop } from "../engine/stop.ts";
import type { HeaderList } from "../node/http/messages.ts";
import { listening, type Server } from "../node/http/server.ts";
import { TextDecoder } from "../web/encoding.ts";
import { HEADER_MISMATCH, type Message, routingHeaders, type Schema } from "./routing.ts";

interface Reply {
  status: number;
  headers: Record<string, string>;
  /** The body, unless it is a stream of events. */
  text: string;
}

interface Endpoint {
  server: Server;
  path: string;
}

const MEANS_WRONG_PATH = [404, 405];

function parse(text: string): Message | undefined {
  try {
    return (JSON.parse(text) as Message | null) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Takes a stream of server-sent events piece by piece. */
function eventReader(onData: (data: string) => void): (text: string) => void {
  let rest = "";
  return (text) => {
    const events = (rest + text).replaceAll("\r\n", "\n").split("\n\n");
    rest = events.pop()!;
    for (const event of events) {
      const lines = event.split("\n").filter((line) => line.startsWith("data:"));
      const data = lines.map((line) => line.slice(5).trim()).join("");
      if (data !== "") onData(data);
    }
  };
}

export class HttpConnection {
  readonly #onMessage: (message: string) => void;
  readonly #paths: string[];
  readonly #authorization: HeaderList;
  /** Where the server may be, until one has answered. Then only that one. */
  #endpoints: Endpoint[];
  #isFound = false;
  readonly #session: HeaderList = [];
  readonly #queue: string[] = [];
  #isHeldUp = false;
  readonly #schemas = new Map<string, Schema>();

  /** `authorization` is for a server that checks its callers itself. */
  constructor(paths: string[], authorization: string | undefined, onMessage: (message: string) => void) {
    this.#authorization = authorization ? [["authorization", authorization]] : [];
    this.#onMessage = onMessage;
    this.#paths = paths;
    this.#endpoints = paths.flatMap((path) => [...listening].map((server) => ({ server, path })));
  }

  send(text: string): void {
    this.#queue.push(text);
    this.#sendQueued();
  }

  /** A notification or an answer must have been taken before the next message is sent, or that could overtake it. */
  #sendQueued(): void {
    while (!this.#isHeldUp && this.#queue.length > 0) {
      const text = this.#queue.shift()!;
      const message = JSON.parse(text) as Message;
      if (message.method !== undefined && message.id !== undefined) {
        this.#request(text, message);
        continue;
      }
      this.#isHeldUp = true;
      this.#post(text, message, this.#onMessage, () => {
        if (message.method === "notifications/initialized") this.#listen();
        this.#isHeldUp = false;
        this.#sendQueued();
      });
    }
  }

  #request(text: string, request: Message, isRepeated = false): void {
    const onEvent = (data: string): void => {
      const version = request.method === "initialize" && parse(data)?.result?.protocolVersion;
      if (version) this.#session.push(["mcp-protocol-version", version]);
      this.#onMessage(data);
    };
    this.#post(text, request, onEvent, ({ status, headers, text: body }) => {
      if (status === 200 && headers["content-type"]?.startsWith("text/event-stream")) return;
      const answer = this.#isFound && status === 200 ? undefined : parse(body);
      if (status === 200 && (this.#isFound || answer?.id === request.id)) {
        this.#isFound = true;
        return onEvent(body);
      }
      if (!this.#isFound && (status === 200 || MEANS_WRONG_PATH.includes(status))) {
        this.#endpoints.shift();
        if (this.#endpoints.length > 0) return this.#request(text, request);
        return stop(`the server listens for HTTP, but not for Streamable HTTP at ${this.#paths.join(" or ")}`);
      }
      if (!this.#isFound && (status === 401 || status === 403)) {
        const advice = "Its Authorization header comes from the plugin's secret BERTH_AUTHORIZATION.";
        return stop(`the server refused berth with HTTP ${status}: ${body.slice(0, 200)}\n${advice}`);
      }
      if (answer?.error?.code === HEADER_MISMATCH && request.method === "tools/call" && !isRepeated) {
        return this.#readSchemas({ _meta: request.params?._meta }, () => this.#request(text, request, true));
      }
      const isRpcError = typeof answer?.error === "object" && "code" in answer.error;
      const error = isRpcError ? answer.error : { code: -32603, message: `HTTP ${status}: ${body.slice(0, 500)}` };
      this.#onMessage(JSON.stringify({ jsonrpc: "2.0", id: request.id, error }));
    });
  }

  /** The host's list of tools may have come from another instance, so this one asks for its own. */
  #readSchemas(params: Message["params"], onDone: () => void): void {
    const request = { jsonrpc: "2.0", id: "schemas", method: "tools/list", params };
    let result: Message["result"];
    const take = (data: string): void => void (result ??= parse(data)?.result);
    this.#post(JSON.stringify(request), request, take, ({ text }) => {
      take(text);
      for (const { name, inputSchema } of result?.tools ?? []) this.#schemas.set(name, inputSchema);
      if (result?.nextCursor) this.#readSchemas({ ...params, cursor: result.nextCursor }, onDone);
      else onDone();
    });
  }

  #post(text: string, message: Message, onEvent: (data: string) => void, onEnd: (reply: Reply) => void): void {
    const body = Buffer.from(text);
    const headers: HeaderList = [
      ["accept", "application/json, text/event-stream"],
      ["content-type", "application/json"],
      ["content-length", String(body.length)],
      ...routingHeaders(message, this.#schemas),
    ];
    this.#exchange("POST", headers, body, onEvent, onEnd);
  }

  /** Opens the stream for messages that belong to no request. A server without sessions has none to send. */
  #listen(): void {
    if (!this.#session.some(([name]) => name === "mcp-session-id")) return;
    this.#exchange("GET", [["accept", "text/event-stream"]], Buffer.alloc(0), this.#onMessage, () => {});
  }

  #exchange(
    method: string,
    headers: HeaderList,
    body: Buffer,
    onEvent: (data: string) => void,
    onEnd: (reply: Reply) => void,
  ): void {
    const { server, path } = this.#endpoints[0]!;
    const reply: Reply = { status: 0, headers: {}, text: "" };
    const decoder = new TextDecoder();
    let take = (text: string): void => void (reply.text += text);
    server.accept(method, path, [...headers, ...this.#session, ...this.#authorization], body, {
      onHead: (head) => {
        reply.status = head.status;
        reply.headers = Object.fromEntries(head.headers);
        const id = reply.headers["mcp-session-id"];
        if (id && this.#session.length === 0) this.#session.push(["mcp-session-id", id]);
        if (!reply.headers["content-type"]?.startsWith("text/event-stream")) return;
        this.#isFound = true;
        take = eventReader(onEvent);
      },
      onData: (bytes) => take(decoder.decode(bytes, { stream: true })),
      onEnd: () => nextTick(() => onEnd(reply)),
      onError: (error) => nextTick(() => onEnd({ status: 500, headers: {}, text: error.message })),
    });
  }
}
